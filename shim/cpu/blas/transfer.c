/* cublasSetVector and its kin: two-dimensional copies by whichever runtime owns device memory. */
#include "cpu/blas/cudart.h"
#include "cpu/blas/plan.h"

/* Takes the place of a stream in the blocking forms. */
#define BLOCKING NULL

#define KIND_Set cudaMemcpyHostToDevice
#define KIND_Get cudaMemcpyDeviceToHost

static cublasStatus_t copy_matrix(const char *name, enum cudaMemcpyKind kind, int64_t rows, int64_t columns,
                                  int64_t size, const void *from, int64_t from_ld, void *to, int64_t to_ld,
                                  const cudaStream_t *stream) {
    if (rows < 0 || columns < 0 || size <= 0 || from_ld <= 0 || to_ld <= 0)
        return refuse_argument(name, "a size is negative, or the element size or a stride is not positive");
    if (!rows || !columns)
        return CUBLAS_STATUS_SUCCESS;
    if (saturating(extent(rows, columns, larger(from_ld, to_ld)), size, 0) > PTRDIFF_MAX)
        return refuse_argument(name, "an operand is larger than any memory");
    if (columns == 1 || (from_ld == rows && to_ld == rows))
        from_ld = to_ld = rows *= columns, columns = 1;
    size_t width = rows * size;
    cudaError_t error;
    if (columns == 1)
        error = stream ? CUDART(cudaMemcpyAsync, to, from, width, kind, *stream)
                       : CUDART(cudaMemcpy, to, from, width, kind);
    else if (stream)
        error =
            CUDART(cudaMemcpy2DAsync, to, to_ld * size, from, from_ld * size, width, columns, kind, *stream);
    else
        error = CUDART(cudaMemcpy2D, to, to_ld * size, from, from_ld * size, width, columns, kind);
    return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

/* A vector is a matrix of one row. */
#define TRANSFERS(direction, suffix, index)                                                                  \
    cublasStatus_t cublas##direction##Vector##suffix(index n, index size, const void *x, index incx,         \
                                                     void *y, index incy) {                                  \
        return copy_matrix(__func__, KIND_##direction, 1, n, size, x, incx, y, incy, BLOCKING);              \
    }                                                                                                        \
    cublasStatus_t cublas##direction##VectorAsync##suffix(index n, index size, const void *x, index incx,    \
                                                          void *y, index incy, cudaStream_t stream) {        \
        return copy_matrix(__func__, KIND_##direction, 1, n, size, x, incx, y, incy, &stream);               \
    }                                                                                                        \
    cublasStatus_t cublas##direction##Matrix##suffix(index rows, index columns, index size, const void *a,   \
                                                     index lda, void *b, index ldb) {                        \
        return copy_matrix(__func__, KIND_##direction, rows, columns, size, a, lda, b, ldb, BLOCKING);       \
    }                                                                                                        \
    cublasStatus_t cublas##direction##MatrixAsync##suffix(index rows, index columns, index size,             \
                                                          const void *a, index lda, void *b, index ldb,      \
                                                          cudaStream_t stream) {                             \
        return copy_matrix(__func__, KIND_##direction, rows, columns, size, a, lda, b, ldb, &stream);        \
    }

TRANSFERS(Set, , int)
TRANSFERS(Get, , int)
TRANSFERS(Set, _64, int64_t)
TRANSFERS(Get, _64, int64_t)
