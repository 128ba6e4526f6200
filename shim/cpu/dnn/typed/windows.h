/* Pooling and depthwise convolution, with one channel in each lane of a vector. */
#ifndef CUDASHIM_CPU_DNN_TYPED_WINDOWS_H
#define CUDASHIM_CPU_DNN_TYPED_WINDOWS_H

#include "cpu/dnn/typed/real.h"

/* Windows in flight together, to hide the latency of each one's chain of operations. */
#define TOGETHER 4

SPECIALIZED void locate_windows(const struct windows *windows, int64_t first, int64_t channel,
                                const real **start) {
    UNROLLED for (int i = 0; i < TOGETHER; i++) {
        start[i] =
            (const real *)windows->image + channel + windows->starts[smaller(first + i, windows->count - 1)];
    }
}

/* Weights are tap_count by width; NULL stands for ones. */
static void sum_windows(const struct windows *job, const void *weights, bool add) {
    const struct windows windows = *job;
    for (int64_t first = 0; first < windows.count; first += TOGETHER) {
        for (int64_t channel = 0; channel < windows.width; channel += LANES) {
            const real *start[TOGETHER];
            vector sum[TOGETHER] = {{0}};
            locate_windows(&windows, first, channel, start);
            for (int64_t tap = 0; tap < windows.tap_count; tap++) {
                vector weight = weights
                                    ? *(const vector *)((const real *)weights + tap * windows.width + channel)
                                    : 1 + (vector){0};
                UNROLLED for (int i = 0; i < TOGETHER; i++) {
                    sum[i] += weight * *(const vector *)(start[i] + windows.taps[tap]);
                }
            }
            UNROLLED for (int i = 0; i < TOGETHER; i++) {
                if (first + i >= windows.count)
                    break;
                vector *out = (vector *)((real *)windows.out + (first + i) * windows.width + channel);
                *out = add ? *out + sum[i] : sum[i];
            }
        }
    }
}

SPECIALIZED vector_bits choose(vector_bits mask, vector_bits chosen, vector_bits otherwise) {
    return (mask & chosen) | (~mask & otherwise);
}

SPECIALIZED void find_maxima(const struct windows *job, real_bits *winners, real floor,
                             const bool propagate_nan) {
    const struct windows windows = *job;
    for (int64_t first = 0; first < windows.count; first += TOGETHER) {
        for (int64_t channel = 0; channel < windows.width; channel += LANES) {
            const real *start[TOGETHER];
            vector best[TOGETHER];
            vector_bits winner[TOGETHER], number = (real_bits)(windows.tap_count - 1) + (vector_bits){0};
            locate_windows(&windows, first, channel, start);
            UNROLLED for (int i = 0; i < TOGETHER; i++) {
                best[i] = floor + (vector){0};
                winner[i] = ~(vector_bits){0};
            }
            for (int64_t tap = windows.tap_count - 1; tap >= 0; tap--, number -= 1) {
                UNROLLED for (int i = 0; i < TOGETHER; i++) {
                    vector value = *(const vector *)(start[i] + windows.taps[tap]);
                    vector_bits better = value >= best[i];
                    if (propagate_nan)
                        better |= value != value; /* NOLINT(misc-redundant-expression) */
                    best[i] = (vector)choose(better, (vector_bits)value, (vector_bits)best[i]);
                    winner[i] = choose(better, number, winner[i]);
                }
            }
            UNROLLED for (int i = 0; i < TOGETHER; i++) {
                int64_t place = smaller(first + i, windows.count - 1) * windows.width + channel;
                if (winners)
                    *(vector_bits *)(winners + place) = winner[i];
                else
                    *(vector *)((real *)windows.out + place) = best[i];
            }
        }
    }
}

/* Gives each window's maximum or, with `winners`, the number of the first tap that holds it. As on a GPU, a
 * maximum is never below the lowest finite number, and only plain MAX sends a gradient to minus infinity. */
static void max_windows(const struct windows *windows, void *winners, cudnnPoolingMode_t mode,
                        bool propagate_nan) {
    real floor = winners && mode == CUDNN_POOLING_MAX ? -(real)INFINITY : -REAL_MAX;
    if (winners && propagate_nan)
        find_maxima(windows, winners, floor, true);
    else if (winners)
        find_maxima(windows, winners, floor, false);
    else if (propagate_nan)
        find_maxima(windows, NULL, floor, true);
    else
        find_maxima(windows, NULL, floor, false);
}

/* Adds each window's gradient to the tap that won it. */
static void route(const struct windows *job, void *image, const void *winners, const void *gradients) {
    const struct windows windows = *job;
    const real_bits *winner = winners;
    const real *gradient = gradients;
    for (int64_t i = 0; i < windows.count; i++) {
        real *start = (real *)image + windows.starts[i];
        for (int64_t channel = 0; channel < windows.width;
             channel += LANES, winner += LANES, gradient += LANES) {
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                if (winner[lane] >= 0)
                    start[windows.taps[winner[lane]] + channel + lane] += gradient[lane];
            }
        }
    }
}

static void divide_pixels(void *pixels, const int32_t *divisors, int64_t count, int64_t width) {
    vector *next = pixels;
    for (int64_t pixel = 0; pixel < count; pixel++)
        for (int64_t channel = 0; channel < width; channel += LANES)
            *next++ /= (real)divisors[pixel];
}

static void scatter_row(const struct scatter *job, int64_t to_offset, int64_t from_offset) {
    int64_t count = job->size[3], to_step = job->to_step[3], from_step = job->from_step[3];
    real_bits tap = (real_bits)job->tap;
    for (int64_t channel = 0; channel < job->width; channel += LANES) {
        real *to = (real *)job->to + to_offset + channel;
        const real *from = (const real *)job->from + from_offset + channel;
        if (job->winners) {
            const real_bits *winners = (const real_bits *)job->winners + from_offset + channel;
            for (int64_t i = 0; i < count; i++)
                *(vector *)(to + i * to_step) +=
                    (vector)(*(const vector_bits *)(from + i * from_step) &
                             (*(const vector_bits *)(winners + i * from_step) == tap));
        } else {
            vector weight =
                job->weight ? *(const vector *)((const real *)job->weight + channel) : 1 + (vector){0};
            for (int64_t i = 0; i < count; i++)
                *(vector *)(to + i * to_step) += weight * *(const vector *)(from + i * from_step);
        }
    }
}

static void scatter(const struct scatter *job) {
    const int64_t *to = job->to_step, *from = job->from_step;
    for (int64_t n = 0; n < job->size[0]; n++)
        for (int64_t d = 0; d < job->size[1]; d++)
            for (int64_t h = 0; h < job->size[2]; h++)
                scatter_row(job, n * to[0] + d * to[1] + h * to[2], n * from[0] + d * from[1] + h * from[2]);
}

#endif
