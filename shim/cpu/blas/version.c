/* Versions and the names of statuses, which cuBLAS and cuBLASLt share. */
#include "cpu/blas/plan.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>

cublasStatus_t cublasGetVersion(int *version) {
    if (!version)
        return refuse_argument(__func__, "the version's pointer is NULL");
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version) {
    (void)handle;
    return cublasGetVersion(version);
}

size_t cublasLtGetVersion(void) {
    return CUBLAS_VERSION;
}

size_t cublasGetCudartVersion(void) {
    return CUDART_VERSION;
}

size_t cublasLtGetCudartVersion(void) {
    return CUDART_VERSION;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    if (!value || (unsigned)type > PATCH_LEVEL)
        return refuse_argument(__func__, "the property is unknown, or its pointer is NULL");
    *value = type == MAJOR_VERSION   ? CUBLAS_VER_MAJOR
             : type == MINOR_VERSION ? CUBLAS_VER_MINOR
                                     : CUBLAS_VER_PATCH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int *value) {
    return cublasGetProperty(type, value);
}

struct status_text {
    const char *name, *meaning;
};

static struct status_text text_of(cublasStatus_t status) {
#define TEXT(status, meaning) [status] = { #status, meaning }
    static const struct status_text texts[] = {
        TEXT(CUBLAS_STATUS_SUCCESS, "success"),
        TEXT(CUBLAS_STATUS_NOT_INITIALIZED, "the library was not initialized"),
        TEXT(CUBLAS_STATUS_ALLOC_FAILED, "the resource allocation failed"),
        TEXT(CUBLAS_STATUS_INVALID_VALUE, "an unsupported value or parameter was passed to the function"),
        TEXT(CUBLAS_STATUS_ARCH_MISMATCH,
             "the function requires an architectural feature absent from the device"),
        TEXT(CUBLAS_STATUS_MAPPING_ERROR, "an access to GPU memory space failed"),
        TEXT(CUBLAS_STATUS_EXECUTION_FAILED, "the function failed to launch on the GPU"),
        TEXT(CUBLAS_STATUS_INTERNAL_ERROR, "an internal operation failed"),
        TEXT(CUBLAS_STATUS_NOT_SUPPORTED, "the requested functionality is not supported"),
        TEXT(CUBLAS_STATUS_LICENSE_ERROR, "the license check failed"),
    };
    if ((unsigned)status < sizeof texts / sizeof *texts && texts[status].name)
        return texts[status];
    return (struct status_text){"unrecognized status", "unrecognized status"};
}

const char *cublasGetStatusName(cublasStatus_t status) {
    return text_of(status).name;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return text_of(status).meaning;
}

const char *cublasLtGetStatusName(cublasStatus_t status) {
    return text_of(status).name;
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return text_of(status).meaning;
}
