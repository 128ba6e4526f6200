/* dx from dy and w. For each tap, the pixels of dy that meet a tile of dx are multiplied by that tap's
 * weights and added where they land, so no work is spent on padding or on the holes that a stride leaves.
 *
 * When the channels do not fill whole vectors, a row of taps is done as one run: in a channels-last tile
 * their targets are adjacent. The tile then has margins, for what falls outside it. */
#include "cpu/dnn/convolve.h"
#include "cpu/dnn/scratch.h"
#include "cpu/parallel.h"

#define WIDEST_SLICE 512
#define LAST (BOX_RANK - 1)

struct backward {
    const struct arithmetic *arithmetic;
    const struct convolution *job;
    struct tiling tiling;
    struct slicing slicing;
    struct layout gradient;
    int64_t run, runs[BOX_RANK]; /* taps in a run, and runs along each axis */
    int64_t depth, panels, packed_size;
    struct scratch scratch;
    struct scratch_array packed, channel_offsets, input, output, input_rows, output_rows;
};

static void *packed_slice(const struct backward *plan, int64_t slice) {
    return real_at(plan->arithmetic, scratch_at(&plan->scratch, plan->packed, 0), slice * plan->packed_size);
}

static void pack_task(void *context, size_t task, int worker) {
    const struct backward *plan = context;
    (void)worker;
    int64_t index = (int64_t)task / plan->panels;
    struct slice slice = slice_at(&plan->slicing, index);
    struct view w = group_channels(&plan->job->w, 0, plan->job->groups, slice.group);
    view_narrow(&w, 1, slice.first, slice.size);
    view_split(&w, 4, plan->run);
    w = view_permute(&w, IMAGE_RANK + 1, (int[]){5, 1, 2, 3, 4, 0});
    pack_panel(plan->arithmetic, packed_slice(plan, index), &w, (int64_t)task % plan->panels);
}

static struct layout result_layout(const struct backward *plan, int64_t channels) {
    const int64_t *extent = plan->tiling.extent;
    int64_t pitch =
        plan->run > 1 ? channels : pitch_for(plan->arithmetic, round_up(channels, plan->arithmetic->lanes));
    return layout_channels_last((int64_t[]){extent[0], extent[1], extent[2], extent[3] + 2 * (plan->run - 1)},
                                pitch);
}

/* Runs of neighbouring pixels overlap, and reading what was just written at another alignment stalls the
 * processor; going down the columns keeps them apart. */
static void list_rows(const struct backward *plan, int32_t *rows, const int64_t *size, const int64_t *step) {
    if (plan->run > 1)
        list_offsets(rows, (int64_t[]){size[0], size[1], size[3], size[2]},
                     (int64_t[]){step[0], step[1], step[3], step[2]});
    else
        list_offsets(rows, size, step);
}

static void add_runs(const struct backward *plan, struct product product, const struct layout *result,
                     const struct box *box, const struct box *gathered, int worker) {
    const struct window *window = &plan->job->window;
    const void *input = product.a;
    void *output = product.c;
    int32_t *input_rows = scratch_at(&plan->scratch, plan->input_rows, worker);
    int32_t *output_rows = scratch_at(&plan->scratch, plan->output_rows, worker);
    product.a_rows = input_rows;
    product.c_rows = output_rows;
    struct box taps = {.size = {1, 1, 1, plan->run}}, met;
    for (int64_t run = 0; run < volume(plan->runs); run++) {
        position_of(run, plan->runs, taps.first);
        if (!outputs_meeting(window, &plan->job->y, box, &taps, &met))
            continue;
        int64_t step[BOX_RANK];
        for (int axis = 0; axis < BOX_RANK; axis++)
            step[axis] = result->step[axis] * window->stride[axis];
        list_rows(plan, input_rows, met.size, plan->gradient.step);
        list_rows(plan, output_rows, met.size, step);
        product.a = real_at(plan->arithmetic, input,
                            dot(met.first, plan->gradient.step) - dot(gathered->first, plan->gradient.step));
        product.c = real_at(plan->arithmetic, output, meeting_offset(window, &met, taps.first, box, result));
        product.rows = volume(met.size);
        product.first_depth = run * product.depth;
        plan->arithmetic->multiply(&product);
    }
}

static void tile_task(void *context, size_t task, int worker) {
    const struct backward *plan = context;
    const struct arithmetic *arithmetic = plan->arithmetic;
    const struct convolution *job = plan->job;
    int64_t index = (int64_t)task / plan->tiling.count;
    struct slice slice = slice_at(&plan->slicing, index);
    struct box box = tile_at(&plan->tiling, (int64_t)task % plan->tiling.count), all_taps = {0}, gathered;
    struct layout result = result_layout(plan, slice.size);
    void *input = scratch_at(&plan->scratch, plan->input, worker);
    void *output = scratch_at(&plan->scratch, plan->output, worker);
    arithmetic->fill(output, result.size + arithmetic->lanes, 0);
    output = real_at(arithmetic, output, (plan->run - 1) * result.step[LAST]);
    for (int axis = 0; axis < BOX_RANK; axis++)
        all_taps.size[axis] = job->window.size[axis];
    if (outputs_meeting(&job->window, &job->y, &box, &all_taps, &gathered)) {
        struct view dy = group_channels(&job->y, 1, job->groups, slice.group);
        copy_in(arithmetic, &plan->gradient, input, &dy, &gathered);
        struct product product = {.a = input,
                                  .a_depth = scratch_at(&plan->scratch, plan->channel_offsets, 0),
                                  .b = packed_slice(plan, index),
                                  .b_depth = plan->depth,
                                  .c = output,
                                  .depth = dy.dim[1],
                                  .columns = plan->run * slice.size,
                                  .add = true};
        add_runs(plan, product, &result, &box, &gathered, worker);
    }
    struct view dx = slice_channels(&job->x, 1, job->groups, &slice);
    copy_out(arithmetic, &result, output, &dx, &box, job->alpha, job->beta);
}

bool convolve_data(const struct arithmetic *arithmetic, const struct convolution *job) {
    struct backward plan = {.arithmetic = arithmetic, .job = job};
    const struct window *window = &job->window;
    int64_t inputs = job->w.dim[1], outputs = job->y.dim[1] / job->groups, lanes = arithmetic->lanes;
    int64_t pixels = view_count(&job->y) / job->y.dim[1], spread = 1, extent[BOX_RANK];
    for (int axis = 0; axis < BOX_RANK; axis++) {
        spread *= smaller(window->stride[axis], 4);
        plan.runs[axis] = window->size[axis];
    }
    plan.tiling =
        tiling_of(&job->x, spread * tile_pixels(arithmetic, spread * inputs + outputs, pixels, job->groups));
    int64_t slices = divide_up(parallel_workers(), plan.tiling.count * job->groups);
    plan.slicing =
        slicing_of(job->groups, inputs, larger(slices, divide_up(inputs, WIDEST_SLICE)), 2 * lanes);
    plan.run = window->dilation[LAST] == 1 && plan.slicing.width % lanes ? window->size[LAST] : 1;
    plan.runs[LAST] /= plan.run;
    outputs_extent(window, &job->y, plan.tiling.extent, extent);
    plan.gradient = view_is_channels_last(&job->y)
                        ? layout_channels_last(extent, pitch_for(arithmetic, outputs))
                        : layout_planar(arithmetic, extent, outputs);
    int64_t columns = round_up(plan.run * plan.slicing.width, lanes);
    plan.depth = outputs * volume(plan.runs);
    plan.panels = panel_count(lanes, columns);
    plan.packed_size = plan.depth * columns;

    struct scratch *scratch = &plan.scratch;
    plan.packed = scratch_shared(scratch, plan.slicing.count * plan.packed_size, arithmetic->size);
    plan.channel_offsets = scratch_shared(scratch, outputs, sizeof(int32_t));
    plan.input = scratch_per_worker(scratch, plan.gradient.size, arithmetic->size);
    plan.output =
        scratch_per_worker(scratch, result_layout(&plan, plan.slicing.width).size + lanes, arithmetic->size);
    plan.input_rows = scratch_per_worker(scratch, volume(extent), sizeof(int32_t));
    plan.output_rows = scratch_per_worker(scratch, volume(extent), sizeof(int32_t));
    if (!scratch_take(scratch))
        return false;
    list_offsets(scratch_at(scratch, plan.channel_offsets, 0), (int64_t[]){1, 1, 1, outputs},
                 (int64_t[]){0, 0, 0, plan.gradient.channel_step});
    parallel_for((size_t)(plan.slicing.count * plan.panels), pack_task, &plan);
    parallel_for((size_t)(plan.slicing.count * plan.tiling.count), tile_task, &plan);
    scratch_give_back(scratch);
    return true;
}
