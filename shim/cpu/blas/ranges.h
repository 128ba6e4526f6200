/* Shares a loop among the threads when it is long enough to gain by it. */
#ifndef CUDASHIM_CPU_BLAS_RANGES_H
#define CUDASHIM_CPU_BLAS_RANGES_H

#include <stdint.h>

typedef void range_task(const void *context, int64_t first, int64_t count);

/* `item_elements` is about how many elements one index reads or writes. */
void for_ranges(int64_t count, double item_elements, range_task *task, const void *context);

/* The `item_elements` of a batch of m by n by k problems; 0 if they are better run in turn, each on all
 * threads. */
double batch_item_cost(int64_t batch, int64_t m, int64_t n, int64_t k);

#endif
