/* Device matrices of small integers, whose products are exact, each with a host copy to compute answers from.
 */
#ifndef CUDASHIM_TESTS_CPU_BLAS_OPERANDS_H
#define CUDASHIM_TESTS_CPU_BLAS_OPERANDS_H

#include "cpu/blas/scalar.h"
#include "support/unit.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

struct operand {
    int rows, columns, ld;
    cudaDataType type;
    void *device;
    scalar *host; /* with the padding */
};

extern cublasHandle_t handle;

/* For cmocka's group: make the handle, and destroy it. */
int set_up(void **state);
int tear_down(void **state);

int pick(int least, int most);

/* Its leading dimension is padded. It lives until the next call of free_operands. */
struct operand new_operand(cudaDataType type, int rows, int columns);
void free_operands(void);
void upload(const struct operand *m);

static inline scalar *at(const struct operand *m, int row, int column) {
    return &m->host[row + (size_t)column * m->ld];
}

static inline scalar entry(const struct operand *m, cublasOperation_t operation, int row, int column) {
    scalar value = operation ? *at(m, column, row) : *at(m, row, column);
    return operation == CUBLAS_OP_C ? conj(value) : value;
}

/* On the host copies: C = alpha op(A) op(B) + beta C. */
void reference_gemm(scalar alpha, const struct operand *a, cublasOperation_t transa, const struct operand *b,
                    cublasOperation_t transb, scalar beta, const struct operand *c);

/* The device matrix, padding included, is the host copy rounded to its type, within `tolerance`. */
void assert_device_matches(const struct operand *m, double tolerance);

#define assert_ok(call) assert_int_equal(call, 0)

#endif
