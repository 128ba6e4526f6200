/* Batch normalisation of plain channels-last arrays. Sharing out the channels would give each thread a part
 * of every cache line, so the threads share out the pixels instead, and meet between the two passes. */
#ifndef CUDASHIM_CPU_DNN_TYPED_NORMALIZE_PIXELS_H
#define CUDASHIM_CPU_DNN_TYPED_NORMALIZE_PIXELS_H

#include "cpu/dnn/typed/normalize.h"
#include "cpu/parallel.h"

#include <stdlib.h>

#define FEWEST_PIXELS_A_PART 64
#define PIXELS_A_SHORT_SUM 32

struct pixelwise {
    const struct normalization *job;
    int64_t pixels, channels, parts;
    const real *x, *dy; /* forward, dy is NULL */
    real *out;
    real *means, *slopes, *offsets, *gains; /* for each channel, as write_rows takes them */
    double *sums;                           /* for each part, two rows of channels */
};

static void sum_pixels_task(void *context, size_t part, int worker) {
    const struct pixelwise plan = *(const struct pixelwise *)context;
    (void)worker;
    int64_t end = plan.pixels * ((int64_t)part + 1) / plan.parts;
    double *sums = plan.sums + 2 * (int64_t)part * plan.channels, *moments = sums + plan.channels;
    for (int64_t first = plan.pixels * (int64_t)part / plan.parts; first < end; first += PIXELS_A_SHORT_SUM) {
        int64_t last = smaller(end, first + PIXELS_A_SHORT_SUM) * plan.channels;
        for (int64_t c = 0; c < plan.channels; c += LANES) {
            vector mean = *(const vector *)(plan.means + c), sum = {0}, moment = {0};
            for (int64_t i = first * plan.channels + c; i < last; i += plan.channels) {
                vector distance = *(const vector *)(plan.x + i) - mean;
                vector term = plan.dy ? *(const vector *)(plan.dy + i) : distance;
                __builtin_prefetch(plan.x + i + PIXELS_A_SHORT_SUM * plan.channels);
                __builtin_prefetch((plan.dy ? plan.dy : plan.x) + i + PIXELS_A_SHORT_SUM * plan.channels);
                sum += term;
                moment += term * distance;
            }
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                sums[c + lane] += sum[lane];
                moments[c + lane] += moment[lane];
            }
        }
    }
}

static void write_pixels_task(void *context, size_t part, int worker) {
    const struct pixelwise plan = *(const struct pixelwise *)context;
    (void)worker;
    bool bypass = plan.pixels * plan.channels * (int64_t)sizeof(real) > UNCACHED_BYTES && plan.out != plan.x;
    int64_t end = plan.pixels * ((int64_t)part + 1) / plan.parts * plan.channels;
    for (int64_t i = plan.pixels * (int64_t)part / plan.parts * plan.channels; i < end;) {
        for (int64_t c = 0; c < plan.channels; c += LANES, i += LANES) {
            vector result = (*(const vector *)(plan.x + i) - *(const vector *)(plan.means + c)) *
                                *(const vector *)(plan.slopes + c) +
                            *(const vector *)(plan.offsets + c);
            if (plan.dy)
                result += *(const vector *)(plan.gains + c) * *(const vector *)(plan.dy + i);
            store_aligned(plan.out + i, result, bypass);
        }
    }
    finish_bypassing();
}

static void find_coefficients(const struct pixelwise *plan, const struct group *group) {
    int64_t c = group->offset[NORM_X];
    const double *sums = plan->sums + c, *moments = sums + plan->channels;
    struct statistics statistics;
    if (plan->dy) {
        backward_coefficients(plan->job, group, NULL, sums, moments, plan->gains + c, plan->slopes + c,
                              plan->offsets + c);
        return;
    }
    if (plan->job->pass == NORMALIZE_TRAINING)
        derive_statistics(group, plan->job->epsilon, plan->means + c, sums, moments, &statistics);
    forward_coefficients(plan->job, group, &statistics, plan->means + c, plan->slopes + c, plan->offsets + c);
}

/* False if the job is not of this kind or there is no memory; nothing has been written then. */
static bool normalize_pixels(const struct normalization *job, const struct sweep *sweep) {
    bool backward = job->pass == NORMALIZE_BACKWARD;
    const struct view *out = backward ? &job->dx : &job->y;
    const struct sweep_axis *channels = sweep->kept.axis, *pixels = sweep->reduced.axis;
    if (!sweep->across || sweep->kept.count != 1 || pixels->size != sweep->length || channels->size % LANES ||
        !is_unfused(job) || (backward && !job->saved_mean.rank) || (uintptr_t)out->data % VECTOR_BYTES)
        return false;
    const int arrays[] = {NORM_X, backward ? NORM_DY : NORM_Y, backward ? NORM_DX : NORM_Y};
    for (int i = 0; i < 3; i++)
        if (channels->stride[arrays[i]] != 1 || pixels->stride[arrays[i]] != channels->size)
            return false;
    struct pixelwise plan = {job,
                             pixels->size,
                             channels->size,
                             smaller(4 * parallel_workers(), pixels->size / FEWEST_PIXELS_A_PART),
                             .x = job->x.data,
                             .dy = job->dy.data,
                             .out = out->data};
    if (plan.parts < 2 ||
        !(plan.sums = calloc((size_t)plan.channels, (2 * (size_t)plan.parts + 4) * sizeof(double))))
        return false;
    plan.means = (real *)(plan.sums + 2 * plan.parts * plan.channels);
    plan.slopes = plan.means + plan.channels;
    plan.offsets = plan.slopes + plan.channels;
    plan.gains = plan.offsets + plan.channels;
    for (int64_t c = 0; c < plan.channels; c++)
        plan.means[c] = backward ? ((const real *)job->saved_mean.data)[c * channels->stride[NORM_SAVED_MEAN]]
                                 : plan.x[c];
    if (job->pass != NORMALIZE_INFERENCE)
        parallel_for((size_t)plan.parts, sum_pixels_task, &plan);
    for (int64_t part = 1; part < plan.parts; part++)
        for (int64_t i = 0; i < 2 * plan.channels; i++)
            plan.sums[i] += plan.sums[2 * part * plan.channels + i];
    for (int64_t index = 0; index < sweep->kept.pieces; index++) {
        struct group group = sweep_group(sweep, index);
        find_coefficients(&plan, &group);
    }
    parallel_for((size_t)plan.parts, write_pixels_task, &plan);
    free(plan.sums);
    return true;
}

static void normalize(const struct normalization *job) {
    bool backward = job->pass == NORMALIZE_BACKWARD;
    const struct view *views[NORM_VIEWS] = {&job->x,
                                            &job->y,
                                            backward ? &job->dz : &job->z,
                                            &job->scale,
                                            backward ? &job->dbias : &job->bias,
                                            &job->saved_mean,
                                            &job->saved_inverse,
                                            &job->mean,
                                            &job->variance,
                                            &job->dy,
                                            &job->dx,
                                            &job->dscale};
    struct sweep sweep;
    sweep_plan(&sweep, views, NORM_VIEWS, axes_of_size_one(&job->scale));
    if (!normalize_pixels(job, &sweep))
        sweep_each_group(&sweep, backward ? normalize_backward_group : normalize_forward_group, job);
}

#endif
