/* Pooling and depthwise convolution, where each channel keeps to itself. A task copies a tile of a few
 * channels into channels-last order, so that one vector does them all whatever the layout, stride or window.
 */
#include "cpu/dnn/convolve.h"
#include "cpu/dnn/scratch.h"
#include "cpu/parallel.h"

#include <math.h>

#define TILE_BYTES (128 << 10)
#define WIDEST_SLICE 64

struct channelwise {
    const struct arithmetic *arithmetic;
    const struct convolution *convolution; /* one of these two */
    const struct pooling *pooling;
    const struct window *window;
    const struct view *x, *y, *dx; /* x is NULL if it is not read, dx if it is not written */
    double alpha, beta;

    struct tiling tiling; /* of dx if there is one, or else of y */
    struct slicing slicing;
    int64_t width, taps, parts;
    struct slab slab;
    struct layout inputs;
    struct scratch scratch;
    struct scratch_array tap_offsets, sums, image, starts, results, winners, weights, gradient;
};

static bool takes_maximum(const struct channelwise *plan) {
    return plan->pooling && pooling_takes_maximum(plan->pooling->mode);
}

/* A buffer for a slice. Lanes beyond the slice are computed too, and stale bits there could be slow
 * denormals. */
static void *clean_buffer(const struct channelwise *plan, struct scratch_array array, int worker,
                          int64_t size, const struct slice *slice) {
    void *buffer = scratch_at(&plan->scratch, array, worker);
    if (slice->size < plan->width)
        plan->arithmetic->fill(buffer, size, 0);
    return buffer;
}

/* The filter of a slice as an image: one pixel for each tap. */
static struct view slice_filter(const struct channelwise *plan, const struct slice *slice) {
    struct view w = slice_channels(&plan->convolution->w, 0, 1, slice);
    return view_permute(&w, IMAGE_RANK, (int[]){1, 0, 2, 3, 4});
}

static struct box all_taps(const struct channelwise *plan) {
    const int64_t *size = plan->window->size;
    return (struct box){.size = {size[0], size[1], size[2], size[3]}};
}

static const void *load_weights(const struct channelwise *plan, const struct slice *slice, int worker) {
    if (!plan->convolution)
        return NULL;
    struct box taps = all_taps(plan);
    struct layout layout = layout_channels_last(taps.size, plan->width);
    struct view w = slice_filter(plan, slice);
    void *weights = clean_buffer(plan, plan->weights, worker, layout.size, slice);
    copy_in(plan->arithmetic, &layout, weights, &w, &taps);
    return weights;
}

static struct windows gather_windows(const struct channelwise *plan, const struct slice *slice,
                                     const struct box *outputs, int worker) {
    struct view x = slice_channels(plan->x, 1, 1, slice);
    void *image = clean_buffer(plan, plan->image, worker, plan->slab.layout.size, slice);
    int32_t *starts = scratch_at(&plan->scratch, plan->starts, worker);
    slab_gather(plan->arithmetic, &plan->slab, image, &x, plan->window, outputs,
                takes_maximum(plan) ? -INFINITY : 0);
    list_offsets(starts, outputs->size, plan->slab.pixel_step);
    return (struct windows){.image = image,
                            .starts = starts,
                            .taps = scratch_at(&plan->scratch, plan->tap_offsets, 0),
                            .count = volume(outputs->size),
                            .tap_count = plan->taps,
                            .width = plan->width,
                            .out = scratch_at(&plan->scratch, plan->results, worker)};
}

static void *load_outputs(const struct channelwise *plan, const struct slice *slice, const struct box *box,
                          int worker) {
    struct layout layout = layout_channels_last(box->size, plan->width);
    struct view y = slice_channels(plan->y, 1, 1, slice);
    void *results = clean_buffer(plan, plan->results, worker, layout.size, slice);
    copy_in(plan->arithmetic, &layout, results, &y, box);
    return results;
}

static int64_t counted_taps(const struct channelwise *plan, int axis, int64_t output) {
    const struct window *window = plan->window;
    int64_t margin =
        plan->pooling->mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING ? window->pad[axis] : 0;
    int64_t first = output * window->stride[axis] - window->pad[axis];
    int64_t end = smaller(first + window->size[axis], plan->pooling->x.dim[axis + 1] + margin);
    return larger(1, end - larger(first, -margin));
}

static void average(const struct channelwise *plan, void *sums, const struct box *box, int worker) {
    int32_t *divisors = scratch_at(&plan->scratch, plan->starts, worker), *next = divisors;
    for (int64_t n = 0; n < box->size[0]; n++) {
        for (int64_t d = 0; d < box->size[1]; d++) {
            for (int64_t h = 0; h < box->size[2]; h++) {
                int64_t rows =
                    counted_taps(plan, 1, box->first[1] + d) * counted_taps(plan, 2, box->first[2] + h);
                for (int64_t w = 0; w < box->size[3]; w++)
                    *next++ = (int32_t)(rows * counted_taps(plan, 3, box->first[3] + w));
            }
        }
    }
    plan->arithmetic->divide_pixels(sums, divisors, volume(box->size), plan->width);
}

/* Tasks follow memory: an image's slices come before the next image. */
static struct box task_tile(const struct channelwise *plan, int64_t task, struct slice *slice) {
    int64_t images = divide_up(plan->tiling.whole[0], plan->tiling.extent[0]);
    int64_t bands = plan->tiling.count / images, slices = plan->slicing.count;
    *slice = slice_at(&plan->slicing, task / bands % slices);
    return tile_at(&plan->tiling, task / bands / slices * bands + task % bands);
}

static void forward_task(void *context, size_t task, int worker) {
    const struct channelwise *plan = context;
    const struct arithmetic *arithmetic = plan->arithmetic;
    struct slice slice;
    struct box box = task_tile(plan, (int64_t)task, &slice);
    struct windows windows = gather_windows(plan, &slice, &box, worker);
    struct layout layout = layout_channels_last(box.size, plan->width);
    if (takes_maximum(plan))
        arithmetic->max_windows(&windows, NULL, plan->pooling->mode, plan->pooling->propagate_nan);
    else
        arithmetic->sum_windows(&windows, load_weights(plan, &slice, worker), false);
    if (plan->convolution) {
        finish_tile(arithmetic, plan->convolution, &layout, windows.out, &box, slice.first, slice.size);
        return;
    }
    if (!takes_maximum(plan))
        average(plan, windows.out, &box, worker);
    struct view y = slice_channels(plan->y, 1, 1, &slice);
    copy_out(arithmetic, &layout, windows.out, &y, &box, plan->alpha, plan->beta);
}

static void scatter_taps(const struct channelwise *plan, const struct slice *slice, const struct box *box,
                         const struct box *outputs, void *gradient, int worker) {
    const struct arithmetic *arithmetic = plan->arithmetic;
    void *dy = load_outputs(plan, slice, outputs, worker), *winners = NULL;
    const void *weights = load_weights(plan, slice, worker);
    if (takes_maximum(plan)) {
        struct windows windows = gather_windows(plan, slice, outputs, worker);
        winners = scratch_at(&plan->scratch, plan->winners, worker);
        arithmetic->max_windows(&windows, winners, plan->pooling->mode, plan->pooling->propagate_nan);
    } else if (plan->pooling) {
        average(plan, dy, outputs, worker);
    }
    struct layout layout = layout_channels_last(outputs->size, plan->width);
    struct box tap = {.size = {1, 1, 1, 1}}, met;
    for (int64_t index = 0; index < plan->taps; index++) {
        position_of(index, plan->window->size, tap.first);
        if (!outputs_meeting(plan->window, plan->y, box, &tap, &met))
            continue;
        int64_t offset = dot(met.first, layout.step) - dot(outputs->first, layout.step);
        struct scatter scatter = {
            .to = real_at(arithmetic, gradient,
                          meeting_offset(plan->window, &met, tap.first, box, &plan->inputs)),
            .from = real_at(arithmetic, dy, offset),
            .weight = weights ? real_at(arithmetic, weights, index * plan->width) : NULL,
            .winners = winners ? real_at(arithmetic, winners, offset) : NULL,
            .width = plan->width,
            .tap = index};
        for (int axis = 0; axis < BOX_RANK; axis++) {
            scatter.size[axis] = met.size[axis];
            scatter.from_step[axis] = layout.step[axis];
            scatter.to_step[axis] = plan->inputs.step[axis] * plan->window->stride[axis];
        }
        arithmetic->scatter(&scatter);
    }
}

/* The slab of x becomes that of dx, if it holds the whole tile in one piece. This is the usual case, and then
 * the cost of sending each gradient to its maximum does not depend on the window. */
static bool route_within_slab(const struct channelwise *plan, const struct slice *slice,
                              const struct box *box, const struct box *outputs, int worker) {
    const struct window *window = plan->window;
    for (int axis = 0; axis < BOX_RANK; axis++) {
        int64_t first = outputs->first[axis] * window->stride[axis] - window->pad[axis];
        int64_t end = first + (outputs->size[axis] - 1) * window->stride[axis] + window->size[axis];
        if (plan->slab.per_tap[axis] || first > box->first[axis] || end < box->first[axis] + box->size[axis])
            return false;
    }
    const struct arithmetic *arithmetic = plan->arithmetic;
    struct windows windows = gather_windows(plan, slice, outputs, worker);
    void *winners = scratch_at(&plan->scratch, plan->winners, worker), *slab = (void *)windows.image;
    arithmetic->max_windows(&windows, winners, plan->pooling->mode, plan->pooling->propagate_nan);
    arithmetic->fill(slab, plan->slab.layout.size, 0);
    arithmetic->route(&windows, slab, winners, load_outputs(plan, slice, outputs, worker));
    struct view dx = slice_channels(plan->dx, 1, 1, slice);
    int64_t corner = meeting_offset(window, outputs, (int64_t[BOX_RANK]){0}, box, &plan->slab.layout);
    copy_out(arithmetic, &plan->slab.layout, real_at(arithmetic, slab, -corner), &dx, box, plan->alpha,
             plan->beta);
    return true;
}

static void backward_task(void *context, size_t task, int worker) {
    const struct channelwise *plan = context;
    struct slice slice;
    struct box box = task_tile(plan, (int64_t)task, &slice), taps = all_taps(plan), outputs;
    bool met = outputs_meeting(plan->window, plan->y, &box, &taps, &outputs);
    if (met && takes_maximum(plan) && route_within_slab(plan, &slice, &box, &outputs, worker))
        return;
    void *gradient = scratch_at(&plan->scratch, plan->gradient, worker);
    plan->arithmetic->fill(gradient, plan->inputs.size, 0);
    if (met)
        scatter_taps(plan, &slice, &box, &outputs, gradient, worker);
    struct view dx = slice_channels(plan->dx, 1, 1, &slice);
    copy_out(plan->arithmetic, &plan->inputs, gradient, &dx, &box, plan->alpha, plan->beta);
}

static void *sums_of(const struct channelwise *plan, int64_t task) {
    return real_at(plan->arithmetic, scratch_at(&plan->scratch, plan->sums, 0),
                   task * plan->taps * plan->width);
}

/* Each tap is a window whose "taps" are the pixels, weighted by dy. */
static void filter_task(void *context, size_t task, int worker) {
    const struct channelwise *plan = context;
    struct slice slice = slice_at(&plan->slicing, (int64_t)task / plan->parts);
    int64_t part = (int64_t)task % plan->parts, first = plan->tiling.count * part / plan->parts;
    for (int64_t tile = first; tile < plan->tiling.count * (part + 1) / plan->parts; tile++) {
        struct box box = tile_at(&plan->tiling, tile);
        struct windows pixels = gather_windows(plan, &slice, &box, worker);
        struct windows taps = {pixels.image,
                               pixels.taps,
                               pixels.starts,
                               pixels.tap_count,
                               pixels.count,
                               pixels.width,
                               sums_of(plan, (int64_t)task)};
        plan->arithmetic->sum_windows(&taps, load_outputs(plan, &slice, &box, worker), tile > first);
    }
}

static void finish_filter(const struct channelwise *plan) {
    struct box taps = all_taps(plan);
    struct layout layout = layout_channels_last(taps.size, plan->width);
    for (int64_t index = 0; index < plan->slicing.count; index++) {
        void *total = sums_of(plan, index * plan->parts);
        for (int64_t part = 1; part < plan->parts; part++)
            plan->arithmetic->apply(
                &(struct function){.mode = CUDNN_POINTWISE_ADD}, layout.size, total,
                (const void *[]){total, sums_of(plan, index * plan->parts + part), total});
        struct slice slice = slice_at(&plan->slicing, index);
        struct view dw = slice_filter(plan, &slice);
        copy_out(plan->arithmetic, &layout, total, &dw, &taps, plan->alpha, plan->beta);
    }
}

static void plan_tiles(struct channelwise *plan, int64_t *outputs) {
    const struct view *input = plan->dx ? plan->dx : plan->x;
    int64_t channels = input->dim[1], lanes = plan->arithmetic->lanes;
    int64_t widest = view_is_channels_last(input) ? WIDEST_SLICE : lanes;
    plan->slicing = slicing_of(1, channels, divide_up(channels, widest), lanes);
    plan->width = round_up(plan->slicing.width, lanes);
    plan->taps = volume(plan->window->size);
    int64_t pixels = TILE_BYTES / plan->arithmetic->size / plan->width;
    int64_t shares = divide_up(2 * parallel_workers(), plan->slicing.count);
    pixels = smaller(pixels, larger(pixels / 8, view_count(input) / channels / shares));
    /* A tile of dx that is small beside the window would mostly repeat its neighbours' work. */
    if (plan->dx)
        pixels = larger(pixels, 2 * plan->taps / plan->window->size[BOX_RANK - 1] * input->dim[4]);
    else
        pixels /= larger(1, smaller(plan->taps, view_count(input) / view_count(plan->y)));
    plan->tiling = tiling_of(plan->dx ? plan->dx : plan->y, pixels);
    for (int axis = 0; axis < BOX_RANK; axis++)
        outputs[axis] = plan->tiling.extent[axis];
    if (plan->dx) {
        outputs_extent(plan->window, plan->y, plan->tiling.extent, outputs);
        plan->inputs = layout_channels_last(plan->tiling.extent, plan->width);
    }
    if (plan->x)
        plan->slab = slab_for(plan->arithmetic, plan->window, outputs, plan->width, plan->width);
}

static bool run(struct channelwise *plan, bool filter_pass) {
    int64_t outputs[BOX_RANK], size = plan->arithmetic->size;
    plan_tiles(plan, outputs);
    if (filter_pass)
        plan->parts = smaller(plan->tiling.count, divide_up(2 * parallel_workers(), plan->slicing.count));
    struct scratch *scratch = &plan->scratch;
    int64_t results = volume(outputs) * plan->width, weights = plan->taps * plan->width;
    plan->tap_offsets = scratch_shared(scratch, plan->taps, sizeof(int32_t));
    plan->sums = scratch_shared(scratch, plan->slicing.count * plan->parts, weights * size);
    plan->image = scratch_per_worker(scratch, plan->slab.layout.size, size);
    plan->starts = scratch_per_worker(scratch, volume(outputs), sizeof(int32_t));
    plan->results = scratch_per_worker(scratch, results, size);
    plan->winners = scratch_per_worker(scratch, plan->dx && takes_maximum(plan) ? results : 0, size);
    plan->weights = scratch_per_worker(scratch, plan->convolution ? weights : 0, size);
    plan->gradient = scratch_per_worker(scratch, plan->inputs.size, size);
    if (!scratch_take(scratch))
        return false;
    list_offsets(scratch_at(scratch, plan->tap_offsets, 0), plan->window->size, plan->slab.tap_step);
    if (filter_pass) {
        parallel_for((size_t)(plan->slicing.count * plan->parts), filter_task, plan);
        finish_filter(plan);
    } else {
        parallel_for((size_t)(plan->slicing.count * plan->tiling.count),
                     plan->dx ? backward_task : forward_task, plan);
    }
    scratch_give_back(scratch);
    return true;
}

bool convolve_depthwise(const struct arithmetic *arithmetic, const struct convolution *job) {
    const int64_t *stride = job->window.stride;
    if (job->pass == PASS_DATA && stride[1] == 1 && stride[2] == 1 && stride[3] == 1) {
        struct convolution forward = data_pass_as_forward(job);
        return convolve_depthwise(arithmetic, &forward);
    }
    struct channelwise plan = {.arithmetic = arithmetic,
                               .convolution = job,
                               .window = &job->window,
                               .y = &job->y,
                               .alpha = job->alpha,
                               .beta = job->beta};
    *(job->pass == PASS_DATA ? &plan.dx : &plan.x) = &job->x;
    return run(&plan, job->pass == PASS_FILTER);
}

bool pool(const struct pooling *job) {
    struct channelwise plan = {.arithmetic = arithmetic_for(job->x.type, job->y.type),
                               .pooling = job,
                               .window = &job->window,
                               .y = &job->y,
                               .alpha = job->alpha,
                               .beta = job->beta};
    plan.dx = job->dx.rank ? &job->dx : NULL;
    plan.x = !plan.dx || takes_maximum(&plan) ? &job->x : NULL;
    return run(&plan, false);
}
