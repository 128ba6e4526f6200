#include "cpu/blas/gemm.h"
#include "cpu/operation.h"

#include <cublas_v2.h>
#include <stdlib.h>

struct cublasContext {
    cudaStream_t stream;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

struct gemm_call {
    size_t size;
    bool ta, tb;
    int m, n, k, lda, ldb, ldc;
    double alpha, beta;
    const void *a, *b;
    void *c;
};

static enum operation_status gemm_body(const void *arguments) {
    const struct gemm_call *g = arguments;
    bool done = g->size == sizeof(float)
                    ? gemm_f32(GEMM_ALL_THREADS, g->ta, g->tb, g->m, g->n, g->k, g->alpha, g->a, g->lda, g->b,
                               g->ldb, g->beta, g->c, g->ldc)
                    : gemm_f64(GEMM_ALL_THREADS, g->ta, g->tb, g->m, g->n, g->k, g->alpha, g->a, g->lda, g->b,
                               g->ldb, g->beta, g->c, g->ldc);
    return done ? OPERATION_DONE : OPERATION_NO_MEMORY;
}

static size_t span(size_t rows, size_t columns, size_t ld) {
    return rows && columns ? (columns - 1) * ld + rows : 0;
}

static cublasStatus_t submit_gemm(const char *name, cublasHandle_t handle, struct gemm_call g) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    int a_rows = g.ta ? g.k : g.m, b_rows = g.tb ? g.n : g.k;
    if (g.m < 0 || g.n < 0 || g.k < 0 || g.lda < a_rows || g.ldb < b_rows || g.ldc < g.m)
        return CUBLAS_STATUS_INVALID_VALUE;
    struct operand operands[] = {{&g.a, g.size * span(a_rows, g.ta ? g.m : g.k, g.lda), ACCESS_READ, 0},
                                 {&g.b, g.size * span(b_rows, g.tb ? g.k : g.n, g.ldb), ACCESS_READ, 0},
                                 {&g.c, g.size * span(g.m, g.n, g.ldc), ACCESS_UPDATE, 0}};
    struct operation operation = {name, handle->stream, gemm_body, &g, sizeof g, operands, 3, false};
    return operation_submit(&operation) == OPERATION_DONE ? CUBLAS_STATUS_SUCCESS
                                                          : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                              int m, int n, int k, const float *alpha, const float *A, int lda,
                              const float *B, int ldb, const float *beta, float *C, int ldc) {
    return submit_gemm(
        __func__, handle,
        (struct gemm_call){sizeof *C, transa, transb, m, n, k, lda, ldb, ldc, *alpha, *beta, A, B, C});
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                              int m, int n, int k, const double *alpha, const double *A, int lda,
                              const double *B, int ldb, const double *beta, double *C, int ldc) {
    return submit_gemm(
        __func__, handle,
        (struct gemm_call){sizeof *C, transa, transb, m, n, k, lda, ldb, ldc, *alpha, *beta, A, B, C});
}
