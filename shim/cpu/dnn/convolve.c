#include "cpu/dnn/convolve.h"

#include "cpu/parallel.h"

/* A tile's working memory should stay in the second-level cache, but each tile reads the whole filter. */
#define TILE_BYTES (256 << 10)
#define FEWEST_PIXELS 48
#define USUAL_PIXELS 200
#define MOST_PIXELS 1024
#define TASKS_PER_WORKER 4

static void flip_filter(struct view *w) {
    for (int axis = 2; axis < IMAGE_RANK; axis++) {
        w->data = view_at(w, (w->dim[axis] - 1) * w->stride[axis]);
        w->stride[axis] = -w->stride[axis];
    }
}

struct convolution data_pass_as_forward(const struct convolution *job) {
    struct convolution forward = *job;
    forward.pass = PASS_FORWARD;
    forward.x = job->y;
    forward.y = job->x;
    flip_filter(&forward.w);
    for (int axis = 0; axis < BOX_RANK; axis++)
        forward.window.pad[axis] =
            (job->window.size[axis] - 1) * job->window.dilation[axis] - job->window.pad[axis];
    return forward;
}

bool convolve(const struct convolution *given) {
    struct convolution job = *given;
    if (job.flip)
        flip_filter(&job.w);
    bool f64 = job.exact_integers || element_needs_f64(job.w.type);
    const struct arithmetic *arithmetic = arithmetic_for(f64 ? CUDNN_DATA_DOUBLE : job.x.type, job.y.type);
    if (job.groups > 1 && job.groups == job.x.dim[1] && job.groups == job.y.dim[1])
        return convolve_depthwise(arithmetic, &job);
    if (winograd_suits(&job))
        return convolve_winograd(arithmetic, &job);
    if (job.pass == PASS_FORWARD)
        return convolve_forward(arithmetic, &job);
    return job.pass == PASS_DATA ? convolve_data(arithmetic, &job) : convolve_filter(arithmetic, &job);
}

struct slicing slicing_of(int64_t groups, int64_t channels, int64_t wanted_per_group, int64_t multiple) {
    int64_t width = smaller(channels, round_up(divide_up(channels, wanted_per_group), multiple));
    int64_t per_group = divide_up(channels, width);
    return (struct slicing){channels, width, per_group, groups * per_group};
}

struct slice slice_at(const struct slicing *slicing, int64_t index) {
    int64_t first = index % slicing->per_group * slicing->width;
    return (struct slice){index / slicing->per_group, first,
                          smaller(slicing->width, slicing->channels - first)};
}

struct view group_channels(const struct view *view, int axis, int64_t groups, int64_t group) {
    return slice_channels(view, axis, groups, &(struct slice){group, 0, view->dim[axis] / groups});
}

struct view slice_channels(const struct view *view, int axis, int64_t groups, const struct slice *slice) {
    struct view part = *view;
    view_narrow(&part, axis, view->dim[axis] / groups * slice->group + slice->first, slice->size);
    return part;
}

int64_t tile_pixels(const struct arithmetic *arithmetic, int64_t reals_per_pixel, int64_t pixels,
                    int64_t other_tasks) {
    int64_t fitting = larger(USUAL_PIXELS, TILE_BYTES / arithmetic->size / reals_per_pixel);
    int64_t tiles =
        divide_up(parallel_workers() > 1 ? TASKS_PER_WORKER * parallel_workers() : 1, other_tasks);
    return smaller(smaller(fitting, MOST_PIXELS), larger(FEWEST_PIXELS + 1, divide_up(pixels, tiles)));
}

void pack_panel(const struct arithmetic *arithmetic, void *packed, const struct view *from, int64_t index) {
    int64_t run = from->dim[1], columns = from->dim[0] * run, depth = view_count(from) / columns;
    if (index >= panel_count(arithmetic->lanes, columns))
        return;
    struct panel panel = panel_at(arithmetic->lanes, columns, index);
    void *start = real_at(arithmetic, packed, panel.first * depth);
    int64_t end = smaller(columns, panel.first + panel.width);
    if (end < panel.first + panel.width)
        arithmetic->fill(start, depth * panel.width, 0);
    struct view to = *from;
    to.type = arithmetic->type;
    to.dim[0] = 1;
    to.dim[1] = panel.width;
    view_pack(&to, true);
    for (int64_t column = panel.first; column < end; column += to.dim[1]) {
        struct view part = *from;
        to.dim[1] = smaller(run - column % run, end - column);
        to.data = real_at(arithmetic, start, column - panel.first);
        view_narrow(&part, 0, column / run, 1);
        view_narrow(&part, 1, column % run, to.dim[1]);
        arithmetic->blend(&to, &part, 1, 0);
    }
}

void list_weight_offsets(int32_t *offsets, const struct slab *slab, const struct window *window,
                         int64_t channels) {
    const int64_t *size = window->size, *step = slab->tap_step;
    int64_t channel_step = slab->layout.channel_step;
    if (slab->layout.step[BOX_RANK - 1] == 1)
        list_offsets(offsets, (int64_t[]){channels, size[1], size[2], size[3]},
                     (int64_t[]){channel_step, step[1], step[2], step[3]});
    else
        list_offsets(offsets, (int64_t[]){size[1], size[2], size[3], channels},
                     (int64_t[]){step[1], step[2], step[3], channel_step});
}

static struct view channels_of_box(const struct view *image, const struct box *box, int64_t first,
                                   int64_t count) {
    struct view part = image_box(image, box);
    view_narrow(&part, 1, first, count);
    return part;
}

void finish_tile(const struct arithmetic *arithmetic, const struct convolution *job,
                 const struct layout *layout, void *tile, const struct box *box, int64_t first_channel,
                 int64_t channels) {
    struct view y = channels_of_box(&job->y, box, first_channel, channels);
    struct view result = layout_view(arithmetic, layout, tile, &y);
    if (!job->bias.rank) {
        arithmetic->blend(&y, &result, job->alpha, job->beta);
        return;
    }
    struct view bias = channels_of_box(&job->bias, box, first_channel, channels);
    if (job->alpha == 0)
        arithmetic->fill(tile, layout->size, 0);
    arithmetic->blend(&result, &bias, 1, job->alpha);
    if (job->z_scale != 0) {
        struct view z = channels_of_box(&job->z, box, first_channel, channels);
        arithmetic->blend(&result, &z, job->z_scale, 1);
    }
    arithmetic->apply(&job->activation, layout->size, tile, (const void *[]){tile, tile, tile});
    arithmetic->blend(&y, &result, 1, 0);
}
