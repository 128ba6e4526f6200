/* A strided array in memory: what every operation reads and writes. */
#ifndef CUDASHIM_CPU_DNN_VIEW_H
#define CUDASHIM_CPU_DNN_VIEW_H

#include "cpu/dnn/element.h"
#include "cpu/numbers.h"

#include <stdint.h>

#define VIEW_RANK CUDNN_DIM_MAX

/* No view has more elements than this, so products of its sizes and strides cannot overflow. */
#define VIEW_LIMIT 0x1p46

/* Strides count elements. A view of rank 0 stands for an operand that is absent. */
struct view {
    void *data;
    cudnnDataType_t type;
    int rank;
    int64_t dim[VIEW_RANK];
    int64_t stride[VIEW_RANK];
};

void *view_at(const struct view *view, int64_t offset);
int64_t view_count(const struct view *view);

/* Elements from the first to the last, gaps included. */
int64_t view_span(const struct view *view);

bool view_within_limit(const struct view *view);

/* Whether the elements fill their span, each at an address of its own. */
bool view_is_dense(const struct view *view);

/* Whether axis 1 varies faster in memory than the axes after it, as in NHWC. */
bool view_is_channels_last(const struct view *view);

bool view_same_shape(const struct view *a, const struct view *b);

/* Gives the view the strides of a dense NCHW or NHWC array. */
void view_pack(struct view *view, bool channels_last);

/* Repeats the axes of size 1 to match `shape`. False if another axis differs. */
bool view_broadcast(struct view *view, const struct view *shape);

/* Keeps `size` positions of one axis. */
void view_narrow(struct view *view, int axis, int64_t first, int64_t size);

/* Inserts axes of size 1 before `axis` until the view has `rank`. */
void view_raise_rank(struct view *view, int axis, int rank);

/* Makes two axes of one, the inner of size `inner`. */
void view_split(struct view *view, int axis, int64_t inner);

/* Axis i of the result is axis order[i] of the view. */
struct view view_permute(const struct view *view, int rank, const int *order);

#endif
