/* The private OpenBLAS, as a library of plain kernels that start no thread and map no memory.
 * openblas_linked.c makes it so for a static archive, and openblas_loaded.c for a DLL. */
#ifndef CUDASHIM_CPU_BLAS_OPENBLAS_H
#define CUDASHIM_CPU_BLAS_OPENBLAS_H

#include <cblas.h>
#include <stdbool.h>
#include <stddef.h>

/* clang-format off */
#define OPENBLAS_ROUTINES(X)                                                                                 \
    X(sscal) X(dscal) X(cscal) X(zscal)   X(saxpy) X(daxpy) X(caxpy) X(zaxpy)                                \
    X(sdot) X(ddot) X(cdotc_sub) X(cdotu_sub) X(zdotc_sub) X(zdotu_sub)                                      \
    X(srot) X(drot) X(srotm) X(drotm)     X(sasum) X(dasum) X(isamax) X(idamax)                              \
    X(sgemv) X(dgemv) X(cgemv) X(zgemv)   X(sgemm) X(dgemm) X(cgemm) X(zgemm)                                \
    X(strmm) X(dtrmm) X(ctrmm) X(ztrmm)   X(strsm) X(dtrsm) X(ctrsm) X(ztrsm)
/* clang-format on */

/* The build defines OPENBLAS_PREFIX, as distributors rename the routines. */
#define OPENBLAS_PASTE(prefix, routine) prefix##routine
#define OPENBLAS_JOIN(prefix, routine) OPENBLAS_PASTE(prefix, routine)
#define OPENBLAS_SYMBOL(routine) OPENBLAS_JOIN(OPENBLAS_PREFIX, routine)

struct openblas {
#define MEMBER(routine)                                                                                      \
    __typeof__(OPENBLAS_SYMBOL(routine)) *routine; /* NOLINT(bugprone-macro-parentheses) */
    OPENBLAS_ROUTINES(MEMBER)
#undef MEMBER
    size_t most_threads; /* that should be inside it at once */
};
extern struct openblas openblas;

/* Comes before any routine. It may take the loader's lock. False: the process is ending, or a fault has been
 * reported for `function`. */
bool openblas_start(const char *function);

/* It packs a block of A (under 4 MB) and up to 1,024 rows of B. So that they fit, one call may have no more
 * columns than fill OPENBLAS_ROW_BYTES. */
enum { OPENBLAS_ROW_BYTES = 16 << 10, OPENBLAS_PACKING_BYTES = 20 << 20 };

/* Routines of levels 2 and 3 need an area of OPENBLAS_PACKING_BYTES for each thread that is inside them.
 * Each area is added once and never freed; a thread names the one that it holds before it calls. */
void openblas_add_area(void *area);
void openblas_hold_area(void *area);

#endif
