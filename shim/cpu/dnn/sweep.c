#include "cpu/dnn/sweep.h"

#include "cpu/parallel.h"

#include <stdlib.h>

/* Less work than this is not worth handing to another thread. */
#define TASK_ELEMENTS 32768
#define TRANSPOSED_COLUMNS 64

static struct sweep_axis axis_of(const struct sweep *sweep, int axis) {
    struct sweep_axis result = {.size = sweep->views[0]->dim[axis], .step = 1};
    for (int v = 0; v < sweep->view_count; v++)
        if (sweep->views[v]->rank && sweep->views[v]->dim[axis] > 1)
            result.stride[v] = sweep->views[v]->stride[axis];
    return result;
}

static void append_axis(struct sweep_axes *axes, const struct sweep_axis *next, int view_count) {
    bool continues = axes->count > 0;
    struct sweep_axis *last = &axes->axis[continues ? axes->count - 1 : 0];
    for (int v = 0; continues && v < view_count; v++)
        continues = next->stride[v] == last->stride[v] * last->size;
    if (continues)
        last->size *= next->size;
    else
        axes->axis[axes->count++] = *next;
}

static void sort_axes(struct sweep *sweep, const struct view *const *views, int count, unsigned reduced) {
    const struct view *lead = views[0];
    int order[VIEW_RANK], rank = 0;
    for (int axis = lead->rank - 1; axis >= 0; axis--) {
        if (lead->dim[axis] == 1)
            continue;
        int place = rank++;
        for (; place > 0 && llabs(lead->stride[order[place - 1]]) > llabs(lead->stride[axis]); place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    sweep->views = views;
    sweep->view_count = count;
    sweep->kept.count = sweep->reduced.count = 0;
    sweep->across = rank > 0 && !(reduced >> order[0] & 1);
    sweep->length = 1;
    for (int i = 0; i < rank; i++) {
        struct sweep_axis next = axis_of(sweep, order[i]);
        bool is_reduced = reduced >> order[i] & 1;
        append_axis(is_reduced ? &sweep->reduced : &sweep->kept, &next, count);
        sweep->length *= is_reduced ? next.size : 1;
    }
    while (sweep->reduced.count < 2)
        sweep->reduced.axis[sweep->reduced.count++] = (struct sweep_axis){.size = 1, .step = 1};
}

/* If some view is contiguous along another axis than the columns, that axis becomes the rows. */
static bool choose_transposed_rows(struct sweep *sweep) {
    struct sweep_axis *axis = sweep->reduced.axis;
    for (int v = 1; v < sweep->view_count; v++) {
        for (int i = 1; llabs(axis[0].stride[v]) > 1 && i < sweep->reduced.count; i++) {
            if (axis[i].stride[v] == 1) {
                struct sweep_axis rows = axis[i];
                for (; i > 1; i--)
                    axis[i] = axis[i - 1];
                axis[1] = rows;
                return true;
            }
        }
    }
    return false;
}

static void count_pieces(struct sweep_axes *axes) {
    axes->pieces = 1;
    for (int i = 0; i < axes->count; i++)
        axes->pieces *= axes->axis[i].pieces = divide_up(axes->axis[i].size, axes->axis[i].step);
}

void sweep_plan(struct sweep *sweep, const struct view *const *views, int count, unsigned reduced_axes) {
    sort_axes(sweep, views, count, reduced_axes);
    struct sweep_axis *columns = sweep->across ? sweep->kept.axis : sweep->reduced.axis;
    struct sweep_axis *rows = &sweep->reduced.axis[!sweep->across];
    int64_t widest = SWEEP_BLOCK;
    if (sweep->across)
        widest = smaller(SWEEP_LANES, round_up(divide_up(columns->size, parallel_workers()), 16));
    else if (choose_transposed_rows(sweep))
        widest = larger(TRANSPOSED_COLUMNS, SWEEP_BLOCK / rows->size);
    columns->step = smaller(columns->size, widest);
    rows->step = smaller(rows->size, SWEEP_BLOCK / columns->step);
    count_pieces(&sweep->kept);
    count_pieces(&sweep->reduced);
}

void sweep_plan_planes(struct sweep *sweep, const struct view *const *views, int count) {
    sort_axes(sweep, views, count, SWEEP_ALL_AXES);
    choose_transposed_rows(sweep);
}

/* Adds the position of a piece to the offsets, and gives its size along the first two axes. */
static void locate(const struct sweep_axes *axes, int64_t index, int view_count, int64_t *offset, int *size) {
    for (int i = 0; i < axes->count; i++) {
        const struct sweep_axis *axis = &axes->axis[i];
        int64_t first = 0;
        if (index && axis->pieces > 1) {
            int64_t outer = index < axis->pieces ? 0 : index / axis->pieces;
            first = (index - outer * axis->pieces) * axis->step;
            index = outer;
            for (int v = 0; v < view_count; v++)
                offset[v] += first * axis->stride[v];
        }
        if (i < 2)
            size[i] = (int)smaller(axis->step, axis->size - first);
    }
}

struct group sweep_group(const struct sweep *sweep, int64_t index) {
    struct group group = {.sweep = sweep, .blocks = sweep->reduced.pieces};
    int size[2] = {1, 1};
    locate(&sweep->kept, index, sweep->view_count, group.offset, size);
    group.lanes = size[0];
    group.span = (int)(group.lanes * sweep->reduced.axis[0].step * sweep->reduced.axis[1].step);
    return group;
}

struct block group_block(const struct group *group, int64_t index) {
    const struct sweep *sweep = group->sweep;
    struct block block;
    int size[2] = {1, 1};
    for (int v = 0; v < SWEEP_VIEWS; v++)
        block.offset[v] = group->offset[v];
    locate(&sweep->reduced, index, sweep->view_count, block.offset, size);
    block.columns = sweep->across ? group->lanes : size[0];
    block.rows = size[!sweep->across];
    return block;
}

static int64_t row_stride(const struct sweep *sweep, int view) {
    return sweep->reduced.axis[!sweep->across].stride[view];
}

static int64_t column_stride(const struct sweep *sweep, int view) {
    return (sweep->across ? &sweep->kept : &sweep->reduced)->axis[0].stride[view];
}

struct plane block_plane(const struct group *group, const struct block *block, int view) {
    const struct sweep *sweep = group->sweep;
    return (struct plane){view_at(sweep->views[view], block->offset[view]), sweep->views[view]->type,
                          row_stride(sweep, view), column_stride(sweep, view)};
}

int64_t block_offset(const struct group *group, const struct block *block, int view, int index) {
    return block->offset[view] + index / block->columns * row_stride(group->sweep, view) +
           index % block->columns * column_stride(group->sweep, view);
}

static void *lane_address(const struct group *group, int view, int lane) {
    return view_at(group->sweep->views[view], group->offset[view] + lane * column_stride(group->sweep, view));
}

double lane_get(const struct group *group, int view, int lane) {
    return element_get(group->sweep->views[view]->type, lane_address(group, view, lane));
}

void lane_blend(const struct group *group, int view, int lane, double alpha, double value, double beta) {
    if (!group->sweep->views[view]->rank)
        return;
    value *= alpha;
    if (beta != 0)
        value += beta * lane_get(group, view, lane);
    element_set(group->sweep->views[view]->type, lane_address(group, view, lane), value);
}

struct sweep_run {
    const struct sweep *sweep;
    const void *context;
    int64_t pieces, pieces_per_task;
    void (*group_work)(const void *, const struct group *);
    void (*block_work)(const void *, const struct group *, const struct block *);
};

static void run_task(void *context, size_t task, int worker) {
    const struct sweep_run *run = context;
    (void)worker;
    int64_t first = (int64_t)task * run->pieces_per_task;
    struct group whole = sweep_group(run->sweep, 0);
    for (int64_t piece = first; piece < smaller(first + run->pieces_per_task, run->pieces); piece++) {
        if (run->group_work) {
            struct group group = sweep_group(run->sweep, piece);
            run->group_work(run->context, &group);
        } else {
            struct block block = group_block(&whole, piece);
            run->block_work(run->context, &whole, &block);
        }
    }
}

static void run_tasks(struct sweep_run *run) {
    run->pieces_per_task = divide_up(TASK_ELEMENTS, divide_up(view_count(run->sweep->views[0]), run->pieces));
    parallel_for((size_t)divide_up(run->pieces, run->pieces_per_task), run_task, run);
}

void sweep_each_group(const struct sweep *sweep, void (*work)(const void *, const struct group *),
                      const void *context) {
    run_tasks(&(struct sweep_run){sweep, context, sweep->kept.pieces, .group_work = work});
}

void sweep_each_block(const struct sweep *sweep,
                      void (*work)(const void *, const struct group *, const struct block *),
                      const void *context) {
    run_tasks(&(struct sweep_run){sweep, context, sweep->reduced.pieces, .block_work = work});
}

unsigned axes_of_size_one(const struct view *part) {
    unsigned axes = 0;
    for (int axis = 0; axis < part->rank; axis++)
        axes |= (unsigned)(part->dim[axis] == 1) << axis;
    return axes;
}
