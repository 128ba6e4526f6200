/* Each works on managed memory and gives a CUDA status. */
#ifndef CUDASHIM_TESTS_CUB_ALGORITHMS_H
#define CUDASHIM_TESTS_CUB_ALGORITHMS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef int algorithm(const unsigned *in, unsigned *out, int count);
algorithm cub_sum, cub_scan, cub_sort, thrust_sum, thrust_scan, thrust_sort;

#ifdef __cplusplus
}
#endif

#endif
