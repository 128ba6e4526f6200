/* The state of the API that has no handle. */
#include <cublas.h>

#include "cpu/blas/call.h"
#include "cpu/blas/cudart.h"

#include <stdatomic.h>

static _Atomic cudaStream_t kernel_stream;
static _Atomic cublasStatus_t last_status;

/* The letter's place in a list of capitals. Not toupper, which depends on the locale. */
static int position_in(const char *letters, char letter) {
    for (int i = 0; letters[i]; i++)
        if (letters[i] == (letter & ~0x20))
            return i;
    return -1;
}

int legacy_trans(char letter) {
    return position_in("NTC", letter);
}

int legacy_uplo(char letter) {
    return position_in("LU", letter);
}

int legacy_diag(char letter) {
    return position_in("NU", letter);
}

int legacy_side(char letter) {
    return position_in("LR", letter);
}

cudaStream_t legacy_kernel_stream(void) {
    return kernel_stream;
}

cublasStatus_t legacy_keep(cublasStatus_t status) {
    last_status = status;
    return status;
}

cublasStatus_t cublasGetError(void) {
    return atomic_exchange(&last_status, CUBLAS_STATUS_SUCCESS);
}

cublasStatus_t cublasSetKernelStream(cudaStream_t stream) {
    kernel_stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasInit(void) {
    return CUDART(cudaFree, NULL) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasShutdown(void) {
    kernel_stream = NULL;
    return legacy_keep(CUBLAS_STATUS_SUCCESS);
}

cublasStatus_t cublasAlloc(int n, int element_size, void **pointer) {
    if (n <= 0 || element_size <= 0 || !pointer)
        return refuse_argument(__func__, "a size is not positive, or the result's pointer is NULL");
    return CUDART(cudaMalloc, pointer, (size_t)n * element_size) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                                : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasFree(void *pointer) {
    return CUDART(cudaFree, pointer) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INTERNAL_ERROR;
}
