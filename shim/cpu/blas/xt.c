/* cublasXt's handle. Its settings share work between GPUs and the CPU, so here they change nothing. */
#include <cublasXt.h>

#include "cpu/blas/call.h"
#include "cpu/blas/cudart.h"

#include <stdlib.h>

#define XT_MAGIC 0x424c5874u

struct cublasXtContext {
    unsigned magic;
    int block_order;
    cublasXtPinnedMemMode_t pinning;
};

bool xt_handle_is_valid(const void *handle) {
    return handle && ((const struct cublasXtContext *)handle)->magic == XT_MAGIC;
}

static cublasStatus_t check(const char *name, cublasXtHandle_t handle, bool is_valid) {
    if (!xt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return is_valid ? CUBLAS_STATUS_SUCCESS
                    : refuse_argument(name, "a value is out of range, or a pointer is NULL");
}

cublasStatus_t cublasXtCreate(cublasXtHandle_t *handle) {
    if (!handle)
        return refuse_argument(__func__, "the handle's pointer is NULL");
    *handle = malloc(sizeof **handle);
    if (!*handle)
        return CUBLAS_STATUS_ALLOC_FAILED;
    **handle = (struct cublasXtContext){XT_MAGIC, 1024, CUBLASXT_PINNING_DISABLED};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasXtDestroy(cublasXtHandle_t handle) {
    if (!xt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *(volatile unsigned *)&handle->magic = 0;
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

static bool are_devices(int count, const int *devices) {
    int present = 0;
    bool valid = count > 0 && devices && CUDART(cudaGetDeviceCount, &present) == cudaSuccess;
    for (int i = 0; valid && i < count; i++)
        valid = devices[i] >= 0 && devices[i] < present;
    return valid;
}

cublasStatus_t cublasXtDeviceSelect(cublasXtHandle_t handle, int count, int devices[]) {
    return check(__func__, handle, are_devices(count, devices));
}

cublasStatus_t cublasXtGetNumBoards(int count, int devices[], int *boards) {
    if (!boards || !are_devices(count, devices))
        return refuse_argument(__func__, "a device is unknown, or a pointer is NULL");
    *boards = count;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasXtMaxBoards(int *boards) {
    if (!boards)
        return refuse_argument(__func__, "the result's pointer is NULL");
    return CUDART(cudaGetDeviceCount, boards) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                             : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasXtSetBlockDim(cublasXtHandle_t handle, int order) {
    cublasStatus_t status = check(__func__, handle, order > 0);
    if (status == CUBLAS_STATUS_SUCCESS)
        handle->block_order = order;
    return status;
}

cublasStatus_t cublasXtGetBlockDim(cublasXtHandle_t handle, int *order) {
    cublasStatus_t status = check(__func__, handle, order);
    if (status == CUBLAS_STATUS_SUCCESS)
        *order = handle->block_order;
    return status;
}

cublasStatus_t cublasXtSetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t mode) {
    cublasStatus_t status = check(__func__, handle, (unsigned)mode <= CUBLASXT_PINNING_ENABLED);
    if (status == CUBLAS_STATUS_SUCCESS)
        handle->pinning = mode;
    return status;
}

cublasStatus_t cublasXtGetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t *mode) {
    cublasStatus_t status = check(__func__, handle, mode);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = handle->pinning;
    return status;
}

static bool is_routine(cublasXtBlasOp_t routine, cublasXtOpType_t type) {
    return (unsigned)routine < CUBLASXT_ROUTINE_MAX && (unsigned)type <= CUBLASXT_DOUBLECOMPLEX;
}

cublasStatus_t cublasXtSetCpuRoutine(cublasXtHandle_t handle, cublasXtBlasOp_t routine, cublasXtOpType_t type,
                                     void *function) {
    (void)function;
    return check(__func__, handle, is_routine(routine, type));
}

cublasStatus_t cublasXtSetCpuRatio(cublasXtHandle_t handle, cublasXtBlasOp_t routine, cublasXtOpType_t type,
                                   float ratio) {
    (void)ratio;
    return check(__func__, handle, is_routine(routine, type));
}
