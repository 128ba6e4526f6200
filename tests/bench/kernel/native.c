/* The workloads as one would write them for a CPU. -ffast-math lets the compiler use libm's vector expf. */
#include "workloads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NATIVE(name)                                                                                         \
    static void native_##name(__attribute__((unused)) int rows, int n, const float *restrict x,              \
                              __attribute__((unused)) const float *restrict w, float *restrict out)

NATIVE(saxpy) {
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        out[i] += 2 * x[i];
}

NATIVE(stencil) {
#pragma omp parallel for
    for (int row = 1; row < n - 1; row++)
        for (int i = row * n + 1; i < row * n + n - 1; i++)
            out[i] = 0.5F * x[i] + 0.125F * (x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
}

enum { TILE = 64 };

static void multiply_tiles(int n, const float *a, const float *b, float *restrict c, bool adds) {
    for (int i = 0; i < TILE; i++) {
        float sums[TILE];
        for (int j = 0; j < TILE; j++)
            sums[j] = adds ? c[i * n + j] : 0;
        for (int k = 0; k < TILE; k++)
            for (int j = 0; j < TILE; j++)
                sums[j] += a[i * n + k] * b[k * n + j];
        for (int j = 0; j < TILE; j++)
            c[i * n + j] = sums[j];
    }
}

NATIVE(matmul) {
#pragma omp parallel for collapse(2)
    for (int row = 0; row < n; row += TILE)
        for (int column = 0; column < n; column += TILE)
            for (int depth = 0; depth < n; depth += TILE)
                multiply_tiles(n, &x[row * n + depth], &w[depth * n + column], &out[row * n + column], depth);
}

static float sum_of(int n, const float *x) {
    float sum = 0;
#pragma omp simd simdlen(32) reduction(+ : sum)
    for (int i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

NATIVE(sums) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++)
        out[row] = sum_of(n, x + (size_t)row * n);
}

NATIVE(histogram) {
    const unsigned char *bytes = (const unsigned char *)x;
    unsigned counts[256] = {0};
#pragma omp parallel for reduction(+ : counts)
    for (int i = 0; i < rows * n; i++)
        counts[bytes[i]]++;
    memcpy(out, counts, sizeof counts);
}

NATIVE(softmax) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        const float *in = x + (size_t)row * n;
        float *result = out + (size_t)row * n, most = in[0], sum = 0;
        for (int i = 0; i < n; i++)
            most = fmaxf(most, in[i]);
        for (int i = 0; i < n; i++)
            sum += result[i] = expf(in[i] - most);
        for (int i = 0; i < n; i++)
            result[i] *= 1 / sum;
    }
}

NATIVE(layer_norm) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        const float *in = x + (size_t)row * n;
        float mean = sum_of(n, in) / (float)n, squares = 0;
        for (int i = 0; i < n; i++)
            squares += (in[i] - mean) * (in[i] - mean);
        float scale = 1 / sqrtf(squares / (float)n + 1e-5F);
        for (int i = 0; i < n; i++)
            out[row * n + i] = (in[i] - mean) * scale * w[i] + w[n + i];
    }
}

/* The host's names for those in kernels.cu. */
extern const char saxpy, stencil, matmul16, matmul32, row_sums, block_sums, histogram, softmax, layer_norm;
#define KERNEL(name) #name, &(name)

const struct workload workloads[] = {
    {"saxpy 16M", KERNEL(saxpy), native_saxpy, 1, 1 << 24, {1 << 16, 1}, {256, 1}, 1 << 24, false},
    {"saxpy 256K", KERNEL(saxpy), native_saxpy, 1, 1 << 18, {1 << 10, 1}, {256, 1}, 1 << 18, false},
    {"stencil 2048x2048", KERNEL(stencil), native_stencil, 2048, 2048, {64, 256}, {32, 8}, 1 << 22, false},
    {"matmul 512, tiles of 16",
     KERNEL(matmul16),
     native_matmul,
     512,
     512,
     {32, 32},
     {16, 16},
     1 << 18,
     false},
    {"matmul 512, tiles of 32",
     KERNEL(matmul32),
     native_matmul,
     512,
     512,
     {16, 16},
     {32, 32},
     1 << 18,
     false},
    {"warp sums 16Kx256",
     KERNEL(row_sums),
     native_sums,
     1 << 14,
     256,
     {1 << 11, 1},
     {256, 1},
     1 << 14,
     false},
    {"block sums 4Kx4K", KERNEL(block_sums), native_sums, 4096, 4096, {4096, 1}, {256, 1}, 4096, false},
    {"histogram 16M", KERNEL(histogram), native_histogram, 256, 1 << 16, {256, 1}, {256, 1}, 256, true},
    {"softmax 4Kx1K", KERNEL(softmax), native_softmax, 4096, 1024, {4096, 1}, {256, 1}, 1 << 22, false},
    {"layer norm 8Kx768",
     KERNEL(layer_norm),
     native_layer_norm,
     8192,
     768,
     {1024, 1},
     {256, 1},
     768 << 13,
     false},
};
const size_t workload_count = sizeof workloads / sizeof workloads[0];
