/* What convolution and pooling share: a window, the boxes of pixels that make tasks, and local copies of
 * them.
 *
 * Images are views of rank 5 (N, C, D, H, W). Boxes have the four axes N, D, H and W. */
#ifndef CUDASHIM_CPU_DNN_TILE_H
#define CUDASHIM_CPU_DNN_TILE_H

#include "cpu/dnn/arithmetic.h"

#define IMAGE_RANK 5
#define BOX_RANK 4

/* Output o and tap t meet input o * stride + t * dilation - pad. Axis 0 is the batch, with a window of 1. */
struct window {
    int64_t size[BOX_RANK], stride[BOX_RANK], dilation[BOX_RANK], pad[BOX_RANK];
};

struct box {
    int64_t first[BOX_RANK], size[BOX_RANK];
};

struct tiling {
    int64_t whole[BOX_RANK], extent[BOX_RANK];
    int64_t count;
};

/* How a local copy of some pixels lies in its buffer. */
struct layout {
    int64_t step[BOX_RANK], channel_step;
    int64_t size;
};

/* A local copy of all the input that a tile of outputs reads, padding included. */
struct slab {
    struct layout layout;
    int64_t pixel_step[BOX_RANK], tap_step[BOX_RANK];
    bool per_tap[BOX_RANK]; /* taps are far apart along this axis, so each has a copy of its own */
};

struct window window_of_one(void);
int64_t volume(const int64_t *size);
int64_t dot(const int64_t *a, const int64_t *b);
void position_of(int64_t index, const int64_t *size, int64_t *position);

/* The offset of each position of a box, with the last axis fastest. */
void list_offsets(int32_t *offsets, const int64_t *size, const int64_t *step);

/* Tiles of at most `pixels`. */
struct tiling tiling_of(const struct view *image, int64_t pixels);
struct box tile_at(const struct tiling *tiling, int64_t index);

/* At least `count`, and such that rows of this pitch do not crowd into a few sets of the cache. */
int64_t pitch_for(const struct arithmetic *arithmetic, int64_t count);

struct layout layout_channels_last(const int64_t *extent, int64_t pitch);
struct layout layout_planar(const struct arithmetic *arithmetic, const int64_t *extent, int64_t channels);

struct view image_box(const struct view *image, const struct box *box);

/* A buffer, seen as an image of the same shape as another. */
struct view layout_view(const struct arithmetic *arithmetic, const struct layout *layout, void *buffer,
                        const struct view *shape);

void copy_in(const struct arithmetic *arithmetic, const struct layout *layout, void *buffer,
             const struct view *image, const struct box *box);
void copy_out(const struct arithmetic *arithmetic, const struct layout *layout, void *buffer,
              const struct view *image, const struct box *box, double alpha, double beta);

/* With a pitch of 0 the slab is planar. */
struct slab slab_for(const struct arithmetic *arithmetic, const struct window *window, const int64_t *extent,
                     int64_t channels, int64_t pitch);
void slab_gather(const struct arithmetic *arithmetic, const struct slab *slab, void *buffer,
                 const struct view *input, const struct window *window, const struct box *outputs,
                 double padding);

/* The outputs that meet a box of inputs through some of a box of taps. False if there is none. */
bool outputs_meeting(const struct window *window, const struct view *output, const struct box *inputs,
                     const struct box *taps, struct box *outputs);

/* The largest box of outputs that any tile of inputs meets. */
void outputs_extent(const struct window *window, const struct view *output, const int64_t *inputs,
                    int64_t *extent);

/* Where the first output of a box meets a tap, in a local copy of `inputs`. */
int64_t meeting_offset(const struct window *window, const struct box *outputs, const int64_t *tap,
                       const struct box *inputs, const struct layout *layout);

static inline void *real_at(const struct arithmetic *arithmetic, const void *reals, int64_t offset) {
    return (char *)reals + offset * arithmetic->size;
}

#endif
