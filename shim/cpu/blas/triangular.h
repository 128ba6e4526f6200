/* Products with a triangular matrix or its inverse, in place. */
#ifndef CUDASHIM_CPU_BLAS_TRIANGULAR_H
#define CUDASHIM_CPU_BLAS_TRIANGULAR_H

#include "cpu/blas/matrix.h"

/* B (m by n) = alpha T B, or alpha B T, where T is A or its inverse. Both are of one native type. */
struct triangular {
    int64_t m, n;
    scalar alpha;
    struct matrix a, b;
    enum triangle stored_triangle;
    bool inverse, on_right, unit_diagonal, one_thread;
};

/* False: out of memory. */
bool triangular_run(struct triangular job);

#endif
