#include "cpu/dnn/tile.h"

#define CACHE_LINE 64

static const int image_axis[BOX_RANK] = {0, 2, 3, 4};

struct window window_of_one(void) {
    return (struct window){{1, 1, 1, 1}, {1, 1, 1, 1}, {1, 1, 1, 1}, {0}};
}

int64_t volume(const int64_t *size) {
    return size[0] * size[1] * size[2] * size[3];
}

int64_t dot(const int64_t *a, const int64_t *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

void position_of(int64_t index, const int64_t *size, int64_t *position) {
    for (int axis = BOX_RANK - 1; axis >= 0; axis--) {
        position[axis] = index % size[axis];
        index /= size[axis];
    }
}

void list_offsets(int32_t *offsets, const int64_t *size, const int64_t *step) {
    for (int64_t n = 0; n < size[0]; n++)
        for (int64_t d = 0; d < size[1]; d++)
            for (int64_t h = 0; h < size[2]; h++)
                for (int64_t w = 0; w < size[3]; w++)
                    *offsets++ = (int32_t)(n * step[0] + d * step[1] + h * step[2] + w * step[3]);
}

struct tiling tiling_of(const struct view *image, int64_t pixels) {
    struct tiling tiling = {.count = 1};
    for (int axis = BOX_RANK - 1; axis >= 0; axis--) {
        int64_t whole = image->dim[image_axis[axis]], pieces = divide_up(whole, larger(pixels, 1));
        tiling.whole[axis] = whole;
        tiling.extent[axis] = divide_up(whole, pieces);
        tiling.count *= divide_up(whole, tiling.extent[axis]);
        pixels /= whole;
    }
    return tiling;
}

struct box tile_at(const struct tiling *tiling, int64_t index) {
    struct box box;
    for (int axis = BOX_RANK - 1; axis >= 0; axis--) {
        int64_t pieces = divide_up(tiling->whole[axis], tiling->extent[axis]);
        box.first[axis] = index % pieces * tiling->extent[axis];
        box.size[axis] = smaller(tiling->extent[axis], tiling->whole[axis] - box.first[axis]);
        index /= pieces;
    }
    return box;
}

int64_t pitch_for(const struct arithmetic *arithmetic, int64_t count) {
    int64_t line = CACHE_LINE / arithmetic->size;
    return count < 4 * line ? count : (divide_up(count, line) | 1) * line;
}

struct layout layout_channels_last(const int64_t *extent, int64_t pitch) {
    struct layout layout = {.channel_step = 1, .size = pitch};
    for (int axis = BOX_RANK - 1; axis >= 0; axis--) {
        layout.step[axis] = layout.size;
        layout.size *= extent[axis];
    }
    return layout;
}

struct layout layout_planar(const struct arithmetic *arithmetic, const int64_t *extent, int64_t channels) {
    struct layout layout = layout_channels_last(extent, 1);
    layout.channel_step = pitch_for(arithmetic, layout.size);
    layout.size = layout.channel_step * channels;
    return layout;
}

struct view image_box(const struct view *image, const struct box *box) {
    struct view part = *image;
    for (int axis = 0; axis < BOX_RANK; axis++)
        view_narrow(&part, image_axis[axis], box->first[axis], box->size[axis]);
    return part;
}

struct view layout_view(const struct arithmetic *arithmetic, const struct layout *layout, void *buffer,
                        const struct view *shape) {
    struct view view = *shape;
    view.data = buffer;
    view.type = arithmetic->type;
    view.stride[1] = layout->channel_step;
    for (int axis = 0; axis < BOX_RANK; axis++)
        view.stride[image_axis[axis]] = layout->step[axis];
    return view;
}

void copy_in(const struct arithmetic *arithmetic, const struct layout *layout, void *buffer,
             const struct view *image, const struct box *box) {
    struct view from = image_box(image, box), to = layout_view(arithmetic, layout, buffer, &from);
    arithmetic->blend(&to, &from, 1, 0);
}

void copy_out(const struct arithmetic *arithmetic, const struct layout *layout, void *buffer,
              const struct view *image, const struct box *box, double alpha, double beta) {
    struct view to = image_box(image, box), from = layout_view(arithmetic, layout, buffer, &to);
    arithmetic->blend(&to, &from, alpha, beta);
}

static int64_t footprint(const struct window *window, int axis, int64_t outputs) {
    return (outputs - 1) * window->stride[axis] + (window->size[axis] - 1) * window->dilation[axis] + 1;
}

struct slab slab_for(const struct arithmetic *arithmetic, const struct window *window, const int64_t *extent,
                     int64_t channels, int64_t pitch) {
    struct slab slab;
    int64_t length[BOX_RANK];
    for (int axis = 0; axis < BOX_RANK; axis++) {
        int64_t whole = footprint(window, axis, extent[axis]);
        length[axis] = smaller(whole, window->size[axis] * extent[axis]);
        slab.per_tap[axis] = length[axis] < whole;
    }
    slab.layout = pitch ? layout_channels_last(length, pitch) : layout_planar(arithmetic, length, channels);
    for (int axis = 0; axis < BOX_RANK; axis++) {
        int64_t step = slab.layout.step[axis];
        slab.pixel_step[axis] = step * (slab.per_tap[axis] ? 1 : window->stride[axis]);
        slab.tap_step[axis] = step * (slab.per_tap[axis] ? extent[axis] : window->dilation[axis]);
    }
    return slab;
}

static bool reaches_padding(const struct view *input, const struct window *window,
                            const struct box *outputs) {
    for (int axis = 0; axis < BOX_RANK; axis++) {
        int64_t first = outputs->first[axis] * window->stride[axis] - window->pad[axis];
        if (first < 0 || first + footprint(window, axis, outputs->size[axis]) > input->dim[image_axis[axis]])
            return true;
    }
    return false;
}

static void gather_piece(const struct arithmetic *arithmetic, const struct slab *slab, void *buffer,
                         const struct view *input, const struct window *window, const struct box *outputs,
                         const int64_t *tap) {
    struct view from = *input;
    int64_t offset = dot(tap, slab->tap_step);
    for (int axis = 0; axis < BOX_RANK; axis++) {
        int along = image_axis[axis];
        int64_t step = slab->per_tap[axis] ? window->stride[axis] : 1;
        int64_t size =
            slab->per_tap[axis] ? outputs->size[axis] : footprint(window, axis, outputs->size[axis]);
        int64_t origin = outputs->first[axis] * window->stride[axis] + tap[axis] * window->dilation[axis] -
                         window->pad[axis];
        int64_t first = larger(0, divide_up(-origin, step));
        int64_t end = smaller(size, divide_up(input->dim[along] - origin, step));
        if (first >= end)
            return;
        view_narrow(&from, along, origin + first * step, end - first);
        from.stride[along] *= end - first > 1 ? step : 0;
        offset += first * slab->layout.step[axis];
    }
    struct view to = layout_view(arithmetic, &slab->layout, real_at(arithmetic, buffer, offset), &from);
    arithmetic->blend(&to, &from, 1, 0);
}

void slab_gather(const struct arithmetic *arithmetic, const struct slab *slab, void *buffer,
                 const struct view *input, const struct window *window, const struct box *outputs,
                 double padding) {
    if (reaches_padding(input, window, outputs))
        arithmetic->fill(buffer, slab->layout.size, padding);
    int64_t pieces[BOX_RANK], tap[BOX_RANK];
    for (int axis = 0; axis < BOX_RANK; axis++)
        pieces[axis] = slab->per_tap[axis] ? window->size[axis] : 1;
    for (int64_t piece = 0; piece < volume(pieces); piece++) {
        position_of(piece, pieces, tap);
        gather_piece(arithmetic, slab, buffer, input, window, outputs, tap);
    }
}

bool outputs_meeting(const struct window *window, const struct view *output, const struct box *inputs,
                     const struct box *taps, struct box *outputs) {
    for (int axis = 0; axis < BOX_RANK; axis++) {
        int64_t start = inputs->first[axis] + window->pad[axis] - taps->first[axis] * window->dilation[axis];
        int64_t reach = (taps->size[axis] - 1) * window->dilation[axis];
        int64_t end = divide_up(start + inputs->size[axis], window->stride[axis]);
        outputs->first[axis] = larger(0, divide_up(start - reach, window->stride[axis]));
        outputs->size[axis] = smaller(end, output->dim[image_axis[axis]]) - outputs->first[axis];
        if (outputs->size[axis] <= 0)
            return false;
    }
    return true;
}

void outputs_extent(const struct window *window, const struct view *output, const int64_t *inputs,
                    int64_t *extent) {
    for (int axis = 0; axis < BOX_RANK; axis++)
        extent[axis] =
            smaller(output->dim[image_axis[axis]],
                    divide_up(inputs[axis] + footprint(window, axis, 1) - 1, window->stride[axis]));
}

int64_t meeting_offset(const struct window *window, const struct box *outputs, const int64_t *tap,
                       const struct box *inputs, const struct layout *layout) {
    int64_t position[BOX_RANK];
    for (int axis = 0; axis < BOX_RANK; axis++)
        position[axis] = outputs->first[axis] * window->stride[axis] + tap[axis] * window->dilation[axis] -
                         window->pad[axis] - inputs->first[axis];
    return dot(position, layout->step);
}
