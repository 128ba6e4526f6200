/* What the rotations share with the rest of level 1. */
#ifndef CUDASHIM_CPU_BLAS_LEVEL1_H
#define CUDASHIM_CPU_BLAS_LEVEL1_H

#include "cpu/blas/call.h"
#include "cpu/blas/ranges.h"

/* Checks the types of an Ex function's vectors. */
void plan_vector_types(struct plan *plan, const struct call *call, bool has_y, bool has_execution);

/* Shares the n elements of x and y among the threads. */
void for_elements(const struct call *call, range_task *task, const void *context);

#endif
