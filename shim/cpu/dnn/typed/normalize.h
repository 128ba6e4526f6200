/* Batch normalisation. A task finishes its channels in two passes, the second while they are still cached. */
#ifndef CUDASHIM_CPU_DNN_TYPED_NORMALIZE_H
#define CUDASHIM_CPU_DNN_TYPED_NORMALIZE_H

#include "cpu/dnn/typed/pointwise.h"
#include "cpu/dnn/typed/reduce.h"

#define UNCACHED_BYTES (16 << 20)

enum {
    NORM_X,
    NORM_Y,
    NORM_Z, /* dz in the backward pass */
    NORM_SCALE,
    NORM_BIAS, /* dbias in the backward pass */
    NORM_SAVED_MEAN,
    NORM_SAVED_INVERSE,
    NORM_MEAN,
    NORM_VARIANCE,
    NORM_DY,
    NORM_DX,
    NORM_DSCALE,
    NORM_VIEWS
};

struct statistics {
    double mean[SWEEP_LANES], variance[SWEEP_LANES], inverse[SWEEP_LANES];
};

static void derive_statistics(const struct group *group, double epsilon, const real *origins,
                              const double *sums, const double *squares, struct statistics *statistics) {
    double length = (double)group->sweep->length;
    for (int lane = 0; lane < group->lanes; lane++) {
        double shift = sums[lane] / length, variance = squares[lane] / length - shift * shift;
        statistics->mean[lane] = origins[lane] + shift;
        statistics->variance[lane] = variance < 0 ? 0 : variance;
        statistics->inverse[lane] = 1 / sqrt(statistics->variance[lane] + epsilon);
    }
}

/* One pass suffices: the sums are in f64, and of the distances from each lane's first value. */
static void measure(const struct group *group, double epsilon, struct statistics *statistics) {
    real buffer[SWEEP_BLOCK], origins[SWEEP_BLOCK];
    double sums[SWEEP_BLOCK], squares[SWEEP_BLOCK];
    for (int lane = 0; lane < group->lanes; lane++)
        origins[lane] = (real)lane_get(group, NORM_X, lane);
    repeat_lanes(group, origins);
    clear_sums(group, sums);
    clear_sums(group, squares);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, NORM_X, 1, buffer);
        SIMD for (int i = 0; i < block.rows * block.columns; i++) {
            double distance = (double)x[i] - origins[i];
            sums[i] += distance;
            squares[i] += distance * distance;
        }
    }
    fold_sums(group, sums);
    fold_sums(group, squares);
    derive_statistics(group, epsilon, origins, sums, squares, statistics);
}

static void publish(const struct normalization *job, const struct group *group,
                    const struct statistics *statistics) {
    double length = (double)group->sweep->length, factor = job->average_factor;
    double unbiased = length > 1 ? length / (length - 1) : 1;
    for (int lane = 0; lane < group->lanes; lane++) {
        lane_blend(group, NORM_MEAN, lane, factor, statistics->mean[lane], 1 - factor);
        lane_blend(group, NORM_VARIANCE, lane, factor, statistics->variance[lane] * unbiased, 1 - factor);
        lane_blend(group, NORM_SAVED_MEAN, lane, 1, statistics->mean[lane], 0);
        lane_blend(group, NORM_SAVED_INVERSE, lane, 1, statistics->inverse[lane], 0);
    }
}

static bool is_unfused(const struct normalization *job) {
    return job->x.type == REAL_TYPE && job->alpha == 1 && job->beta == 0 &&
           job->activation.mode == CUDNN_POINTWISE_IDENTITY && !job->z.rank && !job->dz.rank;
}

/* A plain array of one channel needs no blocks: it is done a row at a time, with its coefficients in
 * registers. Gives the row's length, or 0 if some view is not so plain. */
static int64_t plain_row_length(const struct normalization *job, const struct group *group) {
    const struct sweep *sweep = group->sweep;
    const struct sweep_axis *row = sweep->reduced.axis;
    if (sweep->across || sweep->reduced.count > 2 || row->size < 8 * LANES || !is_unfused(job))
        return 0;
    bool plain = job->pass == NORMALIZE_BACKWARD ? row->stride[NORM_DY] == 1 && row->stride[NORM_DX] == 1
                                                 : row->stride[NORM_Y] == 1;
    return plain && row->stride[NORM_X] == 1 ? row->size : 0;
}

static real *row_of(const struct group *group, int view, int64_t row) {
    return (real *)group->sweep->views[view]->data + group->offset[view] +
           row * group->sweep->reduced.axis[1].stride[view];
}

/* out = (x - mean) slope + offset, plus dy gain if there is a dy. A result that the cache cannot hold
 * bypasses it, which saves reading its old contents. */
SPECIALIZED void write_rows(const struct group *group, int view, int64_t length, const bool backward,
                            real mean, real slope, real offset, real gain) {
    bool bypass = view_count(group->sweep->views[view]) * (int64_t)sizeof(real) > UNCACHED_BYTES &&
                  row_of(group, view, 0) != row_of(group, NORM_X, 0);
    for (int64_t row = 0; row * length < group->sweep->length; row++) {
        const real *x = row_of(group, NORM_X, row), *dy = backward ? row_of(group, NORM_DY, row) : x;
        real *out = row_of(group, view, row);
        for (int64_t i = 0; i < length;) {
            for (; i + LANES <= length && (uintptr_t)(out + i) % VECTOR_BYTES == 0; i += LANES) {
                vector result = (*(const vector *)(x + i) - mean) * slope + offset;
                store_aligned(out + i, backward ? result + gain * *(const vector *)(dy + i) : result, bypass);
            }
            if (i < length) {
                real result = (x[i] - mean) * slope + offset;
                out[i] = backward ? result + gain * dy[i] : result;
                i++;
            }
        }
    }
    if (bypass)
        finish_bypassing();
}

/* Short sums in the working precision, added up in f64. */
static void sum_rows(const struct group *group, int64_t length, real mean, double *sum, double *moment) {
    *sum = *moment = 0;
    for (int64_t row = 0; row * length < group->sweep->length; row++) {
        const real *x = row_of(group, NORM_X, row), *dy = row_of(group, NORM_DY, row);
        for (int64_t first = 0; first < length; first += SWEEP_BLOCK) {
            int64_t end = smaller(length, first + SWEEP_BLOCK), i = first;
            vector sums = {0}, moments = {0};
            for (; i + LANES <= end; i += LANES) {
                sums += *(const vector *)(dy + i);
                moments += *(const vector *)(dy + i) * (*(const vector *)(x + i) - mean);
            }
            for (int lane = 0; lane < LANES; lane++, i++) {
                *sum += i < end ? sums[lane] + dy[i] : sums[lane];
                *moment += i < end ? moments[lane] + dy[i] * (x[i] - mean) : moments[lane];
            }
        }
    }
}

static void forward_coefficients(const struct normalization *job, const struct group *group,
                                 const struct statistics *statistics, real *means, real *gains,
                                 real *biases) {
    if (job->pass == NORMALIZE_TRAINING)
        publish(job, group, statistics);
    for (int lane = 0; lane < group->lanes; lane++) {
        bool measured = job->pass == NORMALIZE_TRAINING;
        double inverse = measured ? statistics->inverse[lane]
                                  : 1 / sqrt(lane_get(group, NORM_VARIANCE, lane) + job->epsilon);
        means[lane] = (real)(measured ? statistics->mean[lane] : lane_get(group, NORM_MEAN, lane));
        gains[lane] = (real)(lane_get(group, NORM_SCALE, lane) * inverse);
        biases[lane] = (real)lane_get(group, NORM_BIAS, lane);
    }
}

static void normalize_forward_group(const void *context, const struct group *group) {
    const struct normalization *job = context;
    struct statistics statistics;
    if (job->pass == NORMALIZE_TRAINING)
        measure(group, job->epsilon, &statistics);
    real buffers[2][SWEEP_BLOCK], means[SWEEP_BLOCK], gains[SWEEP_BLOCK], biases[SWEEP_BLOCK];
    forward_coefficients(job, group, &statistics, means, gains, biases);
    int64_t plain_length = plain_row_length(job, group);
    if (plain_length) {
        write_rows(group, NORM_Y, plain_length, false, means[0], gains[0], biases[0], 0);
        return;
    }
    repeat_lanes(group, means);
    repeat_lanes(group, gains);
    repeat_lanes(group, biases);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, NORM_X, 1, buffers[0]);
        struct output y = output_for(group, &block, NORM_Y, job->alpha, job->beta, buffers[0]);
        int count = block.rows * block.columns;
        if (job->z.rank) {
            const real *z = load(group, &block, NORM_Z, 1, buffers[1]);
            SIMD for (int i = 0; i < count; i++) y.values[i] =
                (x[i] - means[i]) * gains[i] + biases[i] + z[i];
        } else {
            SIMD for (int i = 0; i < count; i++) y.values[i] = (x[i] - means[i]) * gains[i] + biases[i];
        }
        if (job->activation.mode != CUDNN_POINTWISE_IDENTITY)
            apply(&job->activation, count, y.values, (const void *[]){y.values, y.values, y.values});
        store(&y, &block);
    }
}

/* dy, taken back through the fused activation if there is one. */
static const real *load_gradient(const struct normalization *job, const struct group *group,
                                 const struct block *block, real *buffer) {
    const real *dy = load(group, block, NORM_DY, 1, buffer);
    if (!job->y.rank)
        return dy;
    real spare[SWEEP_BLOCK];
    const real *y = load(group, block, NORM_Y, 1, spare);
    apply(&job->activation, block->rows * block->columns, buffer, (const void *[]){dy, y, y});
    return buffer;
}

static void sum_blocks(const struct normalization *job, const struct group *group, real *means, double *sums,
                       double *moments) {
    real buffers[2][SWEEP_BLOCK];
    repeat_lanes(group, means);
    clear_sums(group, sums);
    clear_sums(group, moments);
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, NORM_X, 1, buffers[0]);
        const real *dy = load_gradient(job, group, &block, buffers[1]);
        SIMD for (int i = 0; i < block.rows * block.columns; i++) {
            sums[i] += dy[i];
            moments[i] += dy[i] * (x[i] - means[i]);
        }
    }
    fold_sums(group, sums);
    fold_sums(group, moments);
}

static void write_input_gradients(const struct normalization *job, const struct group *group,
                                  const real *means, const real *gains, const real *slopes,
                                  const real *offsets) {
    real buffers[2][SWEEP_BLOCK];
    for (int64_t index = 0; index < group->blocks; index++) {
        struct block block = group_block(group, index);
        const real *x = load(group, &block, NORM_X, 1, buffers[0]);
        const real *dy = load_gradient(job, group, &block, buffers[1]);
        struct output dx = output_for(group, &block, NORM_DX, job->alpha, job->beta, buffers[0]);
        if (job->dz.rank)
            store(&(struct output){(real *)dy, block_plane(group, &block, NORM_Z), 1, 0}, &block);
        SIMD for (int i = 0; i < block.rows * block.columns; i++) {
            dx.values[i] = (x[i] - means[i]) * slopes[i] + offsets[i] + dy[i] * gains[i];
        }
        store(&dx, &block);
    }
}

/* dx = (x - mean) slope + offset + dy gain. Without statistics, the saved ones count. */
static void backward_coefficients(const struct normalization *job, const struct group *group,
                                  const struct statistics *statistics, const double *sums,
                                  const double *moments, real *gains, real *slopes, real *offsets) {
    double length = (double)group->sweep->length;
    for (int lane = 0; lane < group->lanes; lane++) {
        double inverse = statistics ? statistics->inverse[lane] : lane_get(group, NORM_SAVED_INVERSE, lane);
        gains[lane] = (real)(lane_get(group, NORM_SCALE, lane) * inverse);
        slopes[lane] = (real)(-gains[lane] * moments[lane] * inverse * inverse / length);
        offsets[lane] = (real)(-gains[lane] * sums[lane] / length);
        lane_blend(group, NORM_DSCALE, lane, job->parameter_alpha, moments[lane] * inverse,
                   job->parameter_beta);
        lane_blend(group, NORM_BIAS, lane, job->parameter_alpha, sums[lane], job->parameter_beta);
    }
}

static void normalize_backward_group(const void *context, const struct group *group) {
    const struct normalization *job = context;
    struct statistics statistics;
    if (!job->saved_mean.rank)
        measure(group, job->epsilon, &statistics);
    real means[SWEEP_BLOCK], gains[SWEEP_BLOCK], slopes[SWEEP_BLOCK], offsets[SWEEP_BLOCK];
    double sums[SWEEP_BLOCK], moments[SWEEP_BLOCK];
    for (int lane = 0; lane < group->lanes; lane++)
        means[lane] =
            (real)(job->saved_mean.rank ? lane_get(group, NORM_SAVED_MEAN, lane) : statistics.mean[lane]);
    int64_t plain_length = plain_row_length(job, group);
    if (plain_length)
        sum_rows(group, plain_length, means[0], sums, moments);
    else
        sum_blocks(job, group, means, sums, moments);
    backward_coefficients(job, group, job->saved_mean.rank ? NULL : &statistics, sums, moments, gains, slopes,
                          offsets);
    if (plain_length) {
        write_rows(group, NORM_DX, plain_length, true, means[0], slopes[0], offsets[0], gains[0]);
        return;
    }
    repeat_lanes(group, gains);
    repeat_lanes(group, slopes);
    repeat_lanes(group, offsets);
    write_input_gradients(job, group, means, gains, slopes, offsets);
}

#endif
