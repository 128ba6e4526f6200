/* 3 by 3 convolutions of stride 1, by Winograd's F(2x2, 3x3): a square of 2 by 2 outputs takes 16 products
 * for each pair of channels instead of 36. Its only constants are 1 and 1/2, so it is as accurate as the
 * direct sum, which the larger variants are not. The 16 are independent matrix products over the channels or,
 * for dw, the squares. */
#include "cpu/dnn/convolve.h"
#include "cpu/dnn/scratch.h"
#include "cpu/parallel.h"

#define POINTS 16
#define FEWEST_CHANNELS 24
#define FEWEST_SQUARES 32
#define FILTER_CHANNELS_AT_ONCE 64
#define FINISHED_TOGETHER 8

struct winograd {
    const struct arithmetic *arithmetic;
    struct convolution job;
    struct tiling tiling; /* counts squares, not pixels */
    struct slicing slicing;
    struct slab slab;
    struct layout pixels;
    int64_t inputs, outputs; /* the channels of a task, in whole vectors */
    int64_t input_pitch, output_pitch, panels, parts;
    struct scratch scratch;
    struct scratch_array filter, image, spread_image, spread_outputs, results, offsets[3], spare;
};

static struct view squares_of(const struct view *y) {
    struct view squares = *y;
    squares.dim[1] = 1;
    squares.dim[3] = divide_up(y->dim[3], 2);
    squares.dim[4] = divide_up(y->dim[4], 2);
    return squares;
}

bool winograd_suits(const struct convolution *job) {
    const struct window *window = &job->window;
    const struct view *result = job->pass == PASS_DATA ? &job->x : &job->y;
    struct view squares = squares_of(result);
    return window->size[1] == 1 && window->pad[1] == 0 && window->size[2] == 3 && window->size[3] == 3 &&
           window->stride[1] == 1 && window->stride[2] == 1 && window->stride[3] == 1 &&
           window->dilation[2] == 1 && window->dilation[3] == 1 &&
           smaller(job->w.dim[1], job->y.dim[1] / job->groups) >= FEWEST_CHANNELS &&
           smaller(result->dim[3], result->dim[4]) >= 4 && view_count(&squares) >= FEWEST_SQUARES;
}

static void *array(const struct winograd *plan, struct scratch_array array, int worker, int64_t offset) {
    return real_at(plan->arithmetic, scratch_at(&plan->scratch, array, worker), offset);
}

static const int32_t *list_steps(const struct winograd *plan, int which, int worker, int64_t count,
                                 int64_t step) {
    int32_t *offsets = array(plan, plan->offsets[which], worker, 0);
    list_offsets(offsets, (int64_t[]){1, 1, 1, count}, (int64_t[]){0, 0, 0, step});
    return offsets;
}

static const int32_t *list_squares(const struct winograd *plan, int worker, const struct box *squares,
                                   const int64_t *step) {
    int32_t *offsets = array(plan, plan->offsets[0], worker, 0);
    list_offsets(offsets, squares->size, (int64_t[]){step[0], step[1], 2 * step[2], 2 * step[3]});
    return offsets;
}

/* With `clipped`, without the outputs beyond an odd edge. */
static struct box pixels_of(const struct winograd *plan, struct box box, bool clipped) {
    for (int axis = 2; axis < BOX_RANK; axis++) {
        box.first[axis] *= 2;
        box.size[axis] =
            smaller(2 * box.size[axis], clipped ? plan->job.y.dim[axis + 1] - box.first[axis] : INT64_MAX);
    }
    return box;
}

/* The 16 points of a square lie together, and squares are a little further apart to spread over the cache. */
static int64_t square_pitch(const struct winograd *plan, int64_t point_pitch) {
    return pitch_for(plan->arithmetic, POINTS * point_pitch);
}

static void spread_input(const struct winograd *plan, const struct view *x, const struct box *squares,
                         int worker) {
    void *image = array(plan, plan->image, worker, 0);
    struct box box = pixels_of(plan, *squares, false);
    const int64_t *step = plan->slab.layout.step;
    if (x->dim[1] < plan->inputs)
        plan->arithmetic->fill(image, plan->slab.layout.size, 0);
    slab_gather(plan->arithmetic, &plan->slab, image, x, &plan->job.window, &box, 0);
    plan->arithmetic->change_basis(&(struct basis_change){
        BASIS_INPUT, .from = image, .to = array(plan, plan->spread_image, worker, 0),
        .starts = list_squares(plan, worker, squares, plan->slab.pixel_step), .count = volume(squares->size),
        .pitch = square_pitch(plan, plan->input_pitch), .width = plan->inputs,
        .from_step = {step[2], step[3]}, .to_step = {4 * plan->input_pitch, plan->input_pitch}});
}

static void spread_filter_task(void *context, size_t task, int worker) {
    const struct winograd *plan = context;
    int64_t index = (int64_t)task / plan->panels, lanes = plan->arithmetic->lanes,
            channels = plan->job.w.dim[1];
    struct slice slice = slice_at(&plan->slicing, index);
    if ((int64_t)task % plan->panels >= panel_count(lanes, slice.size))
        return;
    struct panel panel = panel_at(lanes, slice.size, (int64_t)task % plan->panels);
    void *taps = array(plan, plan->spare, worker, 0);
    for (int64_t first = 0; first < channels; first += FILTER_CHANNELS_AT_ONCE) {
        struct view w = slice_channels(&plan->job.w, 0, plan->job.groups, &slice);
        view_narrow(&w, 0, panel.first, smaller(panel.width, slice.size - panel.first));
        view_narrow(&w, 1, first, smaller(FILTER_CHANNELS_AT_ONCE, channels - first));
        int64_t count = w.dim[1], point = channels * panel.width;
        view_raise_rank(&w, 0, IMAGE_RANK + 1);
        pack_panel(plan->arithmetic, taps, &w, 0);
        int64_t start = (index * plan->outputs + panel.first) * POINTS * channels + first * panel.width;
        plan->arithmetic->change_basis(&(struct basis_change){
            BASIS_FILTER, .from = taps, .to = array(plan, plan->filter, 0, start),
            .starts = list_steps(plan, 0, worker, count, 9 * panel.width), .count = count,
            .pitch = panel.width, .width = panel.width, .from_step = {3 * panel.width, panel.width},
            .to_step = {4 * point, point}});
    }
}

static void forward_task(void *context, size_t task, int worker) {
    const struct winograd *plan = context;
    int64_t index = (int64_t)task / plan->tiling.count, channels = plan->job.w.dim[1];
    struct slice slice = slice_at(&plan->slicing, index);
    struct box squares = tile_at(&plan->tiling, (int64_t)task % plan->tiling.count);
    struct view x = group_channels(&plan->job.x, 1, plan->job.groups, slice.group);
    int64_t count = volume(squares.size), pitch = square_pitch(plan, plan->output_pitch);
    spread_input(plan, &x, &squares, worker);
    struct product product = {.a_rows =
                                  list_steps(plan, 0, worker, count, square_pitch(plan, plan->input_pitch)),
                              .a_depth = list_steps(plan, 1, worker, channels, 1),
                              .b = array(plan, plan->filter, 0, index * plan->outputs * POINTS * channels),
                              .b_depth = POINTS * channels,
                              .c_rows = list_steps(plan, 2, worker, count, pitch),
                              .rows = count,
                              .depth = channels,
                              .columns = slice.size};
    for (int64_t point = 0; point < POINTS; point++) {
        product.a = array(plan, plan->spread_image, worker, point * plan->input_pitch);
        product.c = array(plan, plan->spread_outputs, worker, point * plan->output_pitch);
        product.first_depth = point * channels;
        plan->arithmetic->multiply(&product);
    }
    void *results = array(plan, plan->results, worker, 0);
    plan->arithmetic->change_basis(&(struct basis_change){
        BASIS_OUTPUT, .back = true, .from = array(plan, plan->spread_outputs, worker, 0), .to = results,
        .starts = list_squares(plan, worker, &squares, plan->pixels.step), .count = count, .pitch = pitch,
        .width = round_up(slice.size, plan->arithmetic->lanes),
        .from_step = {4 * plan->output_pitch, plan->output_pitch},
        .to_step = {plan->pixels.step[2], plan->pixels.step[3]}});
    struct box box = pixels_of(plan, squares, true);
    finish_tile(plan->arithmetic, &plan->job, &plan->pixels, results, &box,
                slice.group * plan->slicing.channels + slice.first, slice.size);
}

/* Sums lie by input channel, then point, then output channel. */
static void *sums_of(const struct winograd *plan, int64_t task, int64_t channel) {
    return array(plan, plan->filter, 0,
                 (task * plan->slicing.width + channel) * square_pitch(plan, plan->output_pitch));
}

static void spread_gradient(const struct winograd *plan, const struct view *dy, const struct box *squares,
                            int worker) {
    void *pixels = array(plan, plan->results, worker, 0);
    struct box box = pixels_of(plan, *squares, true);
    int64_t count = volume(squares->size), lanes = plan->arithmetic->lanes;
    if (volume(box.size) < 4 * count || dy->dim[1] < plan->outputs)
        plan->arithmetic->fill(pixels, plan->pixels.size, 0);
    copy_in(plan->arithmetic, &plan->pixels, pixels, dy, &box);
    const int32_t *starts = list_squares(plan, worker, squares, plan->pixels.step);
    for (int64_t index = 0; index < plan->panels; index++) {
        struct panel panel = panel_at(lanes, plan->outputs, index);
        plan->arithmetic->change_basis(&(struct basis_change){
            BASIS_OUTPUT, .from = real_at(plan->arithmetic, pixels, panel.first),
            .to = array(plan, plan->spread_outputs, worker, panel.first * POINTS * count), .starts = starts,
            .count = count, .pitch = panel.width, .width = panel.width,
            .from_step = {plan->pixels.step[2], plan->pixels.step[3]},
            .to_step = {4 * count * panel.width, count * panel.width}});
    }
}

static void gradient_task(void *context, size_t task, int worker) {
    const struct winograd *plan = context;
    int64_t part = (int64_t)task % plan->parts, first = plan->tiling.count * part / plan->parts;
    struct slice slice = slice_at(&plan->slicing, (int64_t)task / plan->parts);
    struct view x = slice_channels(&plan->job.x, 1, plan->job.groups, &slice);
    struct view dy = group_channels(&plan->job.y, 1, plan->job.groups, slice.group);
    for (int64_t tile = first; tile < plan->tiling.count * (part + 1) / plan->parts; tile++) {
        struct box squares = tile_at(&plan->tiling, tile);
        int64_t count = volume(squares.size);
        spread_input(plan, &x, &squares, worker);
        spread_gradient(plan, &dy, &squares, worker);
        struct product product = {
            .a_rows = list_steps(plan, 0, worker, slice.size, 1),
            .a_depth = list_steps(plan, 1, worker, count, square_pitch(plan, plan->input_pitch)),
            .b = array(plan, plan->spread_outputs, worker, 0),
            .b_depth = POINTS * count,
            .c_rows = list_steps(plan, 2, worker, slice.size, square_pitch(plan, plan->output_pitch)),
            .rows = slice.size,
            .depth = count,
            .columns = dy.dim[1],
            .add = tile > first};
        for (int64_t point = 0; point < POINTS; point++) {
            product.a = array(plan, plan->spread_image, worker, point * plan->input_pitch);
            product.c =
                real_at(plan->arithmetic, sums_of(plan, (int64_t)task, 0), point * plan->output_pitch);
            product.first_depth = point * count;
            plan->arithmetic->multiply(&product);
        }
    }
}

static void finish_gradient_task(void *context, size_t task, int worker) {
    const struct winograd *plan = context;
    int64_t chunks = divide_up(plan->slicing.width, FINISHED_TOGETHER), index = (int64_t)task / chunks;
    int64_t first = (int64_t)task % chunks * FINISHED_TOGETHER, pitch = plan->output_pitch;
    struct slice slice = slice_at(&plan->slicing, index);
    int64_t count = smaller(FINISHED_TOGETHER, slice.size - first);
    if (count <= 0)
        return;
    struct view total = {sums_of(plan, index * plan->parts, first),
                         plan->arithmetic->type,
                         3,
                         {count, POINTS, plan->outputs},
                         {square_pitch(plan, pitch), pitch, 1}},
                addend = total;
    for (int64_t part = 1; part < plan->parts; part++) {
        addend.data = sums_of(plan, index * plan->parts + part, first);
        plan->arithmetic->blend(&total, &addend, 1, 1);
    }
    struct view dw = group_channels(&plan->job.w, 0, plan->job.groups, slice.group);
    view_narrow(&dw, 1, slice.first + first, count);
    struct view taps = {array(plan, plan->spare, worker, 0),
                        total.type,
                        IMAGE_RANK,
                        {dw.dim[0], count, 1, 3, 3},
                        {1, 9 * pitch, 0, 3 * pitch, pitch}};
    plan->arithmetic->change_basis(&(struct basis_change){
        BASIS_FILTER, .back = true, .from = total.data, .to = taps.data,
        .starts = list_steps(plan, 0, worker, count, 9 * pitch), .count = count, .pitch = total.stride[0],
        .width = plan->outputs, .from_step = {4 * pitch, pitch}, .to_step = {3 * pitch, pitch}});
    plan->arithmetic->blend(&dw, &taps, plan->job.alpha, plan->job.beta);
}

/* Small tiles stay in the cache; with many channels none would, and large ones pass over the filter less
 * often. */
static void plan_tasks(struct winograd *plan) {
    const struct convolution *job = &plan->job;
    struct view squares = squares_of(&job->y);
    int64_t inputs = job->w.dim[1], outputs = job->w.dim[0] / job->groups, lanes = plan->arithmetic->lanes;
    int64_t workers = divide_up(parallel_workers(), job->groups), size = inputs + outputs > 256 ? 128 : 64;
    plan->tiling = tiling_of(&squares, smaller(size, larger(FEWEST_SQUARES, view_count(&squares) / workers)));
    if (job->pass == PASS_FILTER) {
        plan->slicing = slicing_of(job->groups, inputs, larger(1, smaller(workers, inputs / 96)), lanes);
        plan->parts = smaller(plan->tiling.count, divide_up(workers, plan->slicing.per_group));
        inputs = plan->slicing.width;
    } else {
        plan->slicing = slicing_of(job->groups, outputs, divide_up(workers, plan->tiling.count), 2 * lanes);
        outputs = plan->slicing.width;
    }
    plan->inputs = round_up(inputs, lanes);
    plan->outputs = round_up(outputs, lanes);
    plan->input_pitch = pitch_for(plan->arithmetic, plan->inputs);
    plan->output_pitch = pitch_for(plan->arithmetic, plan->outputs);
    plan->panels = panel_count(lanes, outputs);
    const int64_t *extent = plan->tiling.extent,
                  pixels[] = {extent[0], extent[1], 2 * extent[2], 2 * extent[3]};
    plan->slab = slab_for(plan->arithmetic, &job->window, pixels, inputs, plan->input_pitch);
    plan->pixels = layout_channels_last(pixels, plan->output_pitch);
}

static bool run(const struct arithmetic *arithmetic, const struct convolution *job) {
    struct winograd plan = {.arithmetic = arithmetic, .job = *job};
    plan_tasks(&plan);
    struct scratch *scratch = &plan.scratch;
    int64_t squares = volume(plan.tiling.extent), size = arithmetic->size, slices = plan.slicing.count;
    int64_t pitch = square_pitch(&plan, plan.output_pitch), filter = plan.inputs * pitch;
    scratch->too_large = filter > INT32_MAX;
    plan.filter = scratch_shared(scratch, filter, slices * larger(plan.parts, 1) * size);
    plan.image = scratch_per_worker(scratch, plan.slab.layout.size, size);
    plan.spread_image = scratch_per_worker(scratch, squares * square_pitch(&plan, plan.input_pitch), size);
    plan.spread_outputs = scratch_per_worker(scratch, squares * pitch, size);
    plan.results = scratch_per_worker(scratch, plan.pixels.size, size);
    plan.spare = scratch_per_worker(
        scratch,
        9 * larger(FILTER_CHANNELS_AT_ONCE * 3 * arithmetic->lanes, FINISHED_TOGETHER * plan.output_pitch),
        size);
    for (int i = 0; i < 3; i++)
        plan.offsets[i] = scratch_per_worker(scratch, larger(squares, plan.inputs), sizeof(int32_t));
    if (!scratch_take(scratch))
        return false;
    if (job->pass == PASS_FILTER) {
        parallel_for((size_t)(slices * plan.parts), gradient_task, &plan);
        parallel_for((size_t)(slices * divide_up(plan.slicing.width, FINISHED_TOGETHER)),
                     finish_gradient_task, &plan);
    } else {
        parallel_for((size_t)(slices * plan.panels), spread_filter_task, &plan);
        parallel_for((size_t)(slices * plan.tiling.count), forward_task, &plan);
    }
    scratch_give_back(scratch);
    return true;
}

bool convolve_winograd(const struct arithmetic *arithmetic, const struct convolution *job) {
    if (job->pass != PASS_DATA)
        return run(arithmetic, job);
    struct convolution all = data_pass_as_forward(job), one = all;
    one.groups = 1;
    for (int64_t group = 0; group < job->groups; group++) {
        struct view w = group_channels(&all.w, 0, job->groups, group);
        one.w = view_permute(&w, IMAGE_RANK, (int[]){1, 0, 2, 3, 4});
        one.x = group_channels(&all.x, 1, job->groups, group);
        one.y = group_channels(&all.y, 1, job->groups, group);
        if (!run(arithmetic, &one))
            return false;
    }
    return true;
}
