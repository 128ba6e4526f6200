/* Matrix products on host memory, for the module's other parts. */
#ifndef CUDASHIM_CPU_BLAS_GEMM_H
#define CUDASHIM_CPU_BLAS_GEMM_H

#include <stdbool.h>
#include <stddef.h>

/* Comes first, outside any task. False: there are no products, and that has been reported. */
bool gemm_start(const char *function);

/* GEMM_ONE_THREAD is for use inside a parallel_for task. */
enum gemm_threads { GEMM_ONE_THREAD, GEMM_ALL_THREADS };

/* C (m by n) = alpha op(A) op(B) + beta C, column-major. C is not read when beta is 0. Any size may be 0.
 * The caller vouches for the leading dimensions. False: out of memory, and C is unchanged. */
bool gemm_f32(enum gemm_threads threads, bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k,
              float alpha, const float *a, size_t lda, const float *b, size_t ldb, float beta, float *c,
              size_t ldc);
bool gemm_f64(enum gemm_threads threads, bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k,
              double alpha, const double *a, size_t lda, const double *b, size_t ldb, double beta, double *c,
              size_t ldc);

#endif
