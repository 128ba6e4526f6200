/* The one matrix product under GEMM, the rest of level 3 and cuBLASLt. */
#ifndef CUDASHIM_CPU_BLAS_PRODUCT_H
#define CUDASHIM_CPU_BLAS_PRODUCT_H

#include "cpu/blas/matrix.h"

enum { PRODUCT_MOST_ROWS = 1024 };

/* Takes the place of the store to C: `values` is up to PRODUCT_MOST_ROWS of a column of alpha A B, in the
 * working type, and may be overwritten. `row` is a multiple of 16. All calls for one row come from one
 * thread. */
typedef void product_sink(const void *context, int64_t row, int64_t column, int64_t count,
                          struct vector values);

/* C (m by n) = alpha A B + beta C, computed in type_working(a.type). */
struct product {
    int64_t m, n, k;
    scalar alpha, beta;
    struct matrix a, b, c;
    enum triangle triangle; /* of C, if only that is to be touched */
    bool one_thread;
    product_sink *sink;
    const void *sink_context;
};

/* False: out of memory, and nothing was written. */
bool product_run(const struct product *product);

/* A small real product without packing, where the CPU has a kernel that is quicker so. False: not done. */
bool product_run_small(const struct product *product);

#endif
