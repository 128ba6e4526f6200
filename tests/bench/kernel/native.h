/* The peers of the benchmark's kernels: plain C on all cores, built with -O3 -march=native. */
#ifndef CUDASHIM_TESTS_BENCH_NATIVE_H
#define CUDASHIM_TESTS_BENCH_NATIVE_H

#ifdef __cplusplus
extern "C" {
#endif

void native_saxpy(int n, float a, const float *x, float *y);
void native_matmul(int n, const float *a, const float *b, float *c); /* n is a multiple of 64 */
void native_row_sums(int rows, int n, const float *x, float *sums);

#ifdef __cplusplus
}
#endif

#endif
