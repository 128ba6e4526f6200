/* Reductions and softmax. Each element of a block has a running result of its own, so the loops are plain and
 * vectorise in every layout; the results of a lane are folded at the end. Sums are kept in f64. */
#ifndef CUDASHIM_CPU_DNN_TYPED_REDUCE_H
#define CUDASHIM_CPU_DNN_TYPED_REDUCE_H

#include "cpu/dnn/typed/blend.h"

static void clear_sums(const struct group *group, double *sums) {
    memset(sums, 0, (size_t)group->span * sizeof *sums);
}

/* Leaves each lane's total in sums[lane]. */
static void fold_sums(const struct group *group, double *sums) {
    for (int rows = group->span / group->lanes; rows > 1; rows -= rows / 2) {
        const double *upper = sums + (rows - rows / 2) * group->lanes;
        int count = rows / 2 * group->lanes;
        SIMD for (int i = 0; i < count; i++) sums[i] += upper[i];
    }
}

/* Copies each lane's value to all the elements of that lane. */
static void repeat_lanes(const struct group *group, real *values) {
    if (group->lanes == 1)
        fill(values, group->span, values[0]);
    for (int done = group->lanes; done > 1 && done < group->span; done *= 2)
        memcpy(values + done, values, (size_t)smaller(done, group->span - done) * sizeof *values);
}

enum { REDUCE_IN, REDUCE_OUT, REDUCE_INDICES, REDUCE_POSITIONS, REDUCE_VIEWS };

static void sum_group(const void *context, const struct group *group) {
    const struct reduction *job = context;
    real buffer[SWEEP_BLOCK];
    double sums[SWEEP_BLOCK];
    clear_sums(group, sums);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, REDUCE_IN, 1, buffer);
        int count = block.rows * block.columns;
        if (job->squares || job->kind == CUDNN_REDUCE_TENSOR_NORM2) {
            SIMD for (int i = 0; i < count; i++) sums[i] += (double)x[i] * x[i];
        } else if (job->kind == CUDNN_REDUCE_TENSOR_NORM1) {
            SIMD for (int i = 0; i < count; i++) sums[i] += fabs((double)x[i]);
        } else {
            SIMD for (int i = 0; i < count; i++) sums[i] += x[i];
        }
    }
    fold_sums(group, sums);
    for (int lane = 0; lane < group->lanes; lane++) {
        double total = job->kind == CUDNN_REDUCE_TENSOR_NORM2 ? sqrt(sums[lane]) : sums[lane];
        if (job->kind == CUDNN_REDUCE_TENSOR_AVG)
            total /= (double)group->sweep->length;
        lane_blend(group, REDUCE_OUT, lane, job->alpha, total, job->beta);
    }
}

static void product_group(const void *context, const struct group *group) {
    const struct reduction *job = context;
    real buffer[SWEEP_BLOCK];
    double products[SWEEP_LANES];
    for (int lane = 0; lane < group->lanes; lane++)
        products[lane] = 1;
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, REDUCE_IN, 1, buffer);
        for (int row = 0; row < block.rows * block.columns; row += group->lanes)
            for (int lane = 0; lane < group->lanes; lane++)
                if (x[row + lane] != 0 || job->kind == CUDNN_REDUCE_TENSOR_MUL)
                    products[lane] *= x[row + lane];
    }
    for (int lane = 0; lane < group->lanes; lane++)
        lane_blend(group, REDUCE_OUT, lane, job->alpha, products[lane], job->beta);
}

/* MIN is the maximum of the negated values. Of equal values the lowest position wins. */
static void extreme_group(const void *context, const struct group *group) {
    const struct reduction *job = context;
    real buffer[SWEEP_BLOCK], best[SWEEP_LANES], sign = job->kind == CUDNN_REDUCE_TENSOR_MIN ? -1 : 1;
    int64_t where[SWEEP_LANES] = {0};
    fill(best, group->lanes, -INFINITY);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, REDUCE_IN, sign, buffer);
        for (int i = 0, lane = 0; i < block.rows * block.columns; i++) {
            real value = job->kind == CUDNN_REDUCE_TENSOR_AMAX ? REAL_MATH(fabs)(x[i]) : x[i];
            bool nan = job->propagate_nan && isnan(value);
            if (value >= best[lane] || nan) {
                int64_t position = job->indices.rank ? block_offset(group, &block, REDUCE_POSITIONS, i) : 0;
                bool tie = nan ? isnan(best[lane]) : value == best[lane];
                where[lane] = tie ? smaller(where[lane], position) : position;
                best[lane] = value;
            }
            lane = lane + 1 < group->lanes ? lane + 1 : 0;
        }
    }
    for (int lane = 0; lane < group->lanes; lane++) {
        lane_blend(group, REDUCE_OUT, lane, job->alpha, sign * best[lane], job->beta);
        lane_blend(group, REDUCE_INDICES, lane, 1, (double)where[lane], 0);
    }
}

static void reduce(const struct reduction *job) {
    /* A view without data, whose offsets number the positions of a lane. */
    struct view positions = {.rank = job->indices.rank};
    for (int axis = 0; axis < positions.rank; axis++)
        positions.dim[axis] = job->in.dim[axis] / job->out.dim[axis];
    view_pack(&positions, false);
    const struct view *views[REDUCE_VIEWS] = {&job->in, &job->out, &job->indices, &positions};
    struct sweep sweep;
    sweep_plan(&sweep, views, REDUCE_VIEWS, axes_of_size_one(&job->out));
    switch (job->kind) {
    case CUDNN_REDUCE_TENSOR_MIN:
    case CUDNN_REDUCE_TENSOR_MAX:
    case CUDNN_REDUCE_TENSOR_AMAX: sweep_each_group(&sweep, extreme_group, job); break;
    case CUDNN_REDUCE_TENSOR_MUL:
    case CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS: sweep_each_group(&sweep, product_group, job); break;
    default: sweep_each_group(&sweep, sum_group, job);
    }
}

enum { SOFTMAX_IN, SOFTMAX_DY, SOFTMAX_OUT, SOFTMAX_VIEWS };

static void find_peaks(const struct group *group, real *peaks, real *buffer) {
    fill(peaks, group->span, -INFINITY);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, SOFTMAX_IN, 1, buffer);
        SIMD for (int i = 0; i < block.rows * block.columns; i++) peaks[i] =
            x[i] > peaks[i] ? x[i] : peaks[i];
    }
    for (int rows = group->span / group->lanes; rows > 1; rows -= rows / 2) {
        const real *upper = peaks + (rows - rows / 2) * group->lanes;
        int count = rows / 2 * group->lanes;
        SIMD for (int i = 0; i < count; i++) peaks[i] = upper[i] > peaks[i] ? upper[i] : peaks[i];
    }
    repeat_lanes(group, peaks);
}

static void softmax_forward_group(const void *context, const struct group *group) {
    const struct softmax *job = context;
    real buffers[2][SWEEP_BLOCK], peaks[SWEEP_BLOCK], totals[SWEEP_BLOCK];
    double sums[SWEEP_BLOCK];
    find_peaks(group, peaks, buffers[0]);
    clear_sums(group, sums);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, SOFTMAX_IN, 1, buffers[0]);
        SIMD for (int i = 0; i < block.rows * block.columns; i++) sums[i] += exp_real(x[i] - peaks[i]);
    }
    fold_sums(group, sums);
    for (int lane = 0; lane < group->lanes; lane++)
        totals[lane] = (real)(job->logarithm ? log(sums[lane]) : sums[lane]);
    repeat_lanes(group, totals);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, SOFTMAX_IN, 1, buffers[0]);
        struct output y = output_for(group, &block, SOFTMAX_OUT, job->alpha, job->beta, buffers[1]);
        int count = block.rows * block.columns;
        if (job->logarithm) {
            SIMD for (int i = 0; i < count; i++) y.values[i] = x[i] - peaks[i] - totals[i];
        } else {
            SIMD for (int i = 0; i < count; i++) y.values[i] = exp_real(x[i] - peaks[i]) / totals[i];
        }
        store(&y, &block);
    }
}

static void softmax_backward_group(const void *context, const struct group *group) {
    const struct softmax *job = context;
    real buffers[3][SWEEP_BLOCK], totals[SWEEP_BLOCK];
    double sums[SWEEP_BLOCK];
    bool logarithm = job->logarithm;
    clear_sums(group, sums);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *y = load(group, &block, SOFTMAX_IN, 1, buffers[0]);
        const real *dy = load(group, &block, SOFTMAX_DY, 1, buffers[1]);
        SIMD for (int i = 0; i < block.rows * block.columns; i++) sums[i] += logarithm ? dy[i] : dy[i] * y[i];
    }
    fold_sums(group, sums);
    for (int lane = 0; lane < group->lanes; lane++)
        totals[lane] = (real)sums[lane];
    repeat_lanes(group, totals);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *y = load(group, &block, SOFTMAX_IN, 1, buffers[0]);
        const real *dy = load(group, &block, SOFTMAX_DY, 1, buffers[1]);
        struct output dx = output_for(group, &block, SOFTMAX_OUT, job->alpha, job->beta, buffers[2]);
        int count = block.rows * block.columns;
        if (logarithm) {
            SIMD for (int i = 0; i < count; i++) dx.values[i] = dy[i] - exp_real(y[i]) * totals[i];
        } else {
            SIMD for (int i = 0; i < count; i++) dx.values[i] = y[i] * (dy[i] - totals[i]);
        }
        store(&dx, &block);
    }
}

static void softmax(const struct softmax *job) {
    const struct view *views[SOFTMAX_VIEWS] = {&job->in, &job->dy, &job->out};
    struct sweep sweep;
    sweep_plan(&sweep, views, SOFTMAX_VIEWS, job->axes);
    sweep_each_group(&sweep, job->dy.rank ? softmax_backward_group : softmax_forward_group, job);
}

#endif
