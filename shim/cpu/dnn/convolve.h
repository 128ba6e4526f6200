/* Convolution and pooling on host memory. The functions that return bool fail only for want of memory. */
#ifndef CUDASHIM_CPU_DNN_CONVOLVE_H
#define CUDASHIM_CPU_DNN_CONVOLVE_H

#include "cpu/dnn/tile.h"

enum pass { PASS_FORWARD, PASS_DATA, PASS_FILTER, PASS_COUNT };

/* All views have rank 5. The pass says which of x, w and y is written, as alpha result + beta old. */
struct convolution {
    enum pass pass;
    struct view x, w, y;
    struct window window;
    int64_t groups;
    bool flip;
    bool exact_integers; /* sums of 8-bit products can outgrow f32 */
    double alpha, beta;

    /* With a bias, y = activation(alpha result + z_scale z + bias). Both have the shape of y. */
    struct view bias, z;
    double z_scale;
    struct function activation;
};

struct pooling {
    cudnnPoolingMode_t mode;
    bool propagate_nan;
    struct window window;
    struct view x, y, dx; /* with dx, the pass is backward and y holds dy */
    double alpha, beta;
};

static inline bool pooling_takes_maximum(cudnnPoolingMode_t mode) {
    return mode == CUDNN_POOLING_MAX || mode == CUDNN_POOLING_MAX_DETERMINISTIC;
}

bool convolve(const struct convolution *job);
bool pool(const struct pooling *job);

/* The ways to do it, which take the filter as already flipped. */
bool convolve_forward(const struct arithmetic *arithmetic, const struct convolution *job);
bool convolve_data(const struct arithmetic *arithmetic, const struct convolution *job);
bool convolve_filter(const struct arithmetic *arithmetic, const struct convolution *job);
bool convolve_depthwise(const struct arithmetic *arithmetic, const struct convolution *job);
bool convolve_winograd(const struct arithmetic *arithmetic, const struct convolution *job);
bool winograd_suits(const struct convolution *job);

/* With strides of 1, dx is the forward convolution of dy by the flipped filter. The caller must still
 * exchange the filter's input and output channels. */
struct convolution data_pass_as_forward(const struct convolution *job);

/* The channels of each group, cut into slices so that there are tasks enough. */
struct slicing {
    int64_t channels, width, per_group, count;
};

struct slice {
    int64_t group, first, size; /* `first` counts from the start of the group */
};

struct slicing slicing_of(int64_t groups, int64_t channels, int64_t wanted_per_group, int64_t multiple);
struct slice slice_at(const struct slicing *slicing, int64_t index);

/* Keeps one group's channels, or a slice of them. */
struct view group_channels(const struct view *view, int axis, int64_t groups, int64_t group);
struct view slice_channels(const struct view *view, int axis, int64_t groups, const struct slice *slice);

/* How many output pixels make a tile, when each needs `reals_per_pixel` of working memory. */
int64_t tile_pixels(const struct arithmetic *arithmetic, int64_t reals_per_pixel, int64_t pixels,
                    int64_t other_tasks);

/* Packs one panel of a matrix whose columns are axes 0 and 1 of `from`, and whose rows are the other axes. */
void pack_panel(const struct arithmetic *arithmetic, void *packed, const struct view *from, int64_t index);

/* Lists where each weight of one output channel meets a slab: channels outermost if it is planar. */
void list_weight_offsets(int32_t *offsets, const struct slab *slab, const struct window *window,
                         int64_t channels);

/* Blends a finished tile into the given channels of y, through the bias and activation if there are any. */
void finish_tile(const struct arithmetic *arithmetic, const struct convolution *job,
                 const struct layout *layout, void *tile, const struct box *box, int64_t first_channel,
                 int64_t channels);

#endif
