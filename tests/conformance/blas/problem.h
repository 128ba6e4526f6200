/* The arguments of any computing function of cuBLAS, and the generated tables of those functions. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_BLAS_PROBLEM_H
#define CUDASHIM_TESTS_CONFORMANCE_BLAS_PROBLEM_H

#include <library_types.h>
#include <stdbool.h>
#include <stdint.h>

enum filling { FILL_NUMBERS, FILL_ZERO, FILL_ONE, FILL_NAN };

struct slot {
    void *data;
    int64_t ld, stride;
    cudaDataType type;
    enum filling filling;
};

struct problem {
    void *handle;
    bool device_scalars, without_handle, without_pivots;
    int transa, transb, uplo, diag, side;
    int execution, compute, algo;
    int64_t m, n, k, kl, ku, batch;
    struct slot a, b, c, x, y, alpha, beta, result, pivots, info, item_info;
};

struct function {
    const char *name, *family;
    const char *fields; /* those of the problem that it takes, each between spaces */
    int (*call)(const struct problem *problem);
    enum { CALLER_HANDLE, CALLER_LEGACY, CALLER_XT } api;
    enum { ITEMS_NONE, ITEMS_POINTERS, ITEMS_STRIDED, ITEMS_GROUPED } items;
    bool extended;
    struct problem types; /* where the prototype fixes them */
};

/* Each ends with an entry that has no name. */
extern const struct function handle_functions[], legacy_functions[], xt_functions[];

/* Observes the functions of a table whose family is one of `families` (each between spaces), or all for NULL.
 */
void observe_functions(const struct function *table, const char *families);

#endif
