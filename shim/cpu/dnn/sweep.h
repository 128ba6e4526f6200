/* Cuts views of one shape into small rectangular blocks, in an order that suits their memory.
 *
 * Positions that differ only along the reduced axes belong to one lane, and a group is a few lanes that one
 * task works on. Element i of any block of a group is in lane i % lanes. */
#ifndef CUDASHIM_CPU_DNN_SWEEP_H
#define CUDASHIM_CPU_DNN_SWEEP_H

#include "cpu/dnn/view.h"

#define SWEEP_VIEWS 12
#define SWEEP_BLOCK 1024
#define SWEEP_LANES 128
#define SWEEP_ALL_AXES (~0u)

struct sweep_axis {
    int64_t size;
    int64_t step; /* how many positions one block or group takes */
    int64_t pieces;
    int64_t stride[SWEEP_VIEWS];
};

struct sweep_axes {
    int count;
    int64_t pieces;
    struct sweep_axis axis[VIEW_RANK + 2]; /* innermost first */
};

struct sweep {
    int view_count;
    const struct view *const *views;
    struct sweep_axes kept, reduced;
    bool across;    /* a block's columns are lanes; otherwise a group is one lane */
    int64_t length; /* positions in a lane */
};

struct block {
    int rows, columns;
    int64_t offset[SWEEP_VIEWS];
};

struct group {
    const struct sweep *sweep;
    int64_t blocks;
    int lanes;
    int span; /* elements in the largest block, which is the first */
    int64_t offset[SWEEP_VIEWS];
};

/* A rectangle of elements. */
struct plane {
    void *data;
    cudnnDataType_t type;
    int64_t row_stride, column_stride;
};

/* The first view gives the shape and the order. Another may be absent, or of size 1 along any axis. */
void sweep_plan(struct sweep *sweep, const struct view *const *views, int count, unsigned reduced_axes);

/* Plans an elementwise pass that is not cut up: the first two reduced axes make whole planes. */
void sweep_plan_planes(struct sweep *sweep, const struct view *const *views, int count);

struct group sweep_group(const struct sweep *sweep, int64_t index);
struct block group_block(const struct group *group, int64_t index);
struct plane block_plane(const struct group *group, const struct block *block, int view);

/* The offset in a view of element `index` of a block. */
int64_t block_offset(const struct group *group, const struct block *block, int view, int index);

/* For views that have one value a lane. Setting one that is absent does nothing. */
double lane_get(const struct group *group, int view, int lane);
void lane_blend(const struct group *group, int view, int lane, double alpha, double value, double beta);

/* Run `work` on all threads: for each group, or for each block of a sweep with all axes reduced. */
void sweep_each_group(const struct sweep *sweep, void (*work)(const void *, const struct group *),
                      const void *context);
void sweep_each_block(const struct sweep *sweep,
                      void (*work)(const void *, const struct group *, const struct block *),
                      const void *context);

/* The axes along which `part` has size 1. */
unsigned axes_of_size_one(const struct view *part);

#endif
