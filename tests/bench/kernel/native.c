#include "native.h"

enum { TILE = 64 };

void native_saxpy(int n, float a, const float *restrict x, float *restrict y) {
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] += a * x[i];
}

void native_matmul(int n, const float *restrict a, const float *restrict b, float *restrict c) {
#pragma omp parallel for collapse(2)
    for (int row = 0; row < n; row += TILE)
        for (int column = 0; column < n; column += TILE)
            for (int depth = 0; depth < n; depth += TILE)
                for (int i = row; i < row + TILE; i++) {
                    float sums[TILE];
                    for (int j = 0; j < TILE; j++)
                        sums[j] = depth ? c[i * n + column + j] : 0;
                    for (int k = depth; k < depth + TILE; k++)
                        for (int j = 0; j < TILE; j++)
                            sums[j] += a[i * n + k] * b[k * n + column + j];
                    for (int j = 0; j < TILE; j++)
                        c[i * n + column + j] = sums[j];
                }
}

void native_row_sums(int rows, int n, const float *x, float *sums) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < n; i++)
            sum += x[row * n + i];
        sums[row] = sum;
    }
}
