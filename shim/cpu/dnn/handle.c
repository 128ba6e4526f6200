/* Handles, versions and the names of statuses. */
#include "cpu/blas/gemm.h"
#include "cpu/dnn/call.h"
#include "cpu/dnn/scratch.h"

#include <stdatomic.h>

static atomic_int live_handles;

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    if (!gemm_start(__func__))
        return CUDNN_STATUS_NOT_INITIALIZED;
    cudnnStatus_t status = create_descriptor(__func__, handle, sizeof **handle, NULL);
    if (!status)
        live_handles++;
    return status;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    if (handle && --live_handles == 0)
        scratch_trim();
    return destroy_descriptor(handle);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
    if (!handle)
        return NULL_ARGUMENT();
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *streamId) {
    if (!handle || !streamId)
        return NULL_ARGUMENT();
    *streamId = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}

/* The only error that this ever reports is an overflow in the GPU's persistent batch normalisation. */
cudnnStatus_t cudnnQueryRuntimeError(cudnnHandle_t handle, cudnnStatus_t *rstatus, cudnnErrQueryMode_t mode,
                                     cudnnRuntimeTag_t *tag) {
    (void)tag;
    if (!handle || !rstatus || (unsigned)mode > CUDNN_ERRQUERY_BLOCKING)
        return BAD_PARAM("an argument is NULL, or the mode is unknown");
    *rstatus = CUDNN_STATUS_SUCCESS;
    return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion(void) {
    return CUDNN_VERSION;
}

size_t cudnnGetCudartVersion(void) {
    return CUDART_VERSION;
}

size_t cudnnGetMaxDeviceVersion(void) {
    return CUDNN_MAX_DEVICE_VERSION;
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value) {
    if (!value || (unsigned)type > PATCH_LEVEL)
        return refuse(__func__, CUDNN_STATUS_INVALID_VALUE, "the property is unknown, or the result is NULL");
    *value = (int[]){CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL}[type];
    return CUDNN_STATUS_SUCCESS;
}

/* The parts are one module here, so their versions cannot differ. */
cudnnStatus_t cudnnGraphVersionCheck(void) {
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnOpsVersionCheck(void) {
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCnnVersionCheck(void) {
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnAdvVersionCheck(void) {
    return CUDNN_STATUS_SUCCESS;
}

#define NAMED(suffix)                                                                                        \
    { CUDNN_STATUS_##suffix, "CUDNN_STATUS_" #suffix }

static const struct {
    cudnnStatus_t status;
    const char *name;
} status_names[] = {
    NAMED(SUCCESS),
    NAMED(NOT_INITIALIZED),
    NAMED(SUBLIBRARY_VERSION_MISMATCH),
    NAMED(SERIALIZATION_VERSION_MISMATCH),
    NAMED(DEPRECATED),
    NAMED(LICENSE_ERROR),
    NAMED(RUNTIME_IN_PROGRESS),
    NAMED(RUNTIME_FP_OVERFLOW),
    NAMED(SUBLIBRARY_LOADING_FAILED),
    NAMED(BAD_PARAM),
    NAMED(BAD_PARAM_NULL_POINTER),
    NAMED(BAD_PARAM_MISALIGNED_POINTER),
    NAMED(BAD_PARAM_NOT_FINALIZED),
    NAMED(BAD_PARAM_OUT_OF_BOUND),
    NAMED(BAD_PARAM_SIZE_INSUFFICIENT),
    NAMED(BAD_PARAM_STREAM_MISMATCH),
    NAMED(BAD_PARAM_SHAPE_MISMATCH),
    NAMED(BAD_PARAM_DUPLICATED_ENTRIES),
    NAMED(BAD_PARAM_ATTRIBUTE_TYPE),
    NAMED(BAD_PARAM_CUDA_GRAPH_MISMATCH),
    NAMED(BAD_PARAM_DESCRIPTOR_TYPE),
    NAMED(NOT_SUPPORTED),
    NAMED(NOT_SUPPORTED_GRAPH_PATTERN),
    NAMED(NOT_SUPPORTED_SHAPE),
    NAMED(NOT_SUPPORTED_DATA_TYPE),
    NAMED(NOT_SUPPORTED_LAYOUT),
    NAMED(NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER),
    NAMED(NOT_SUPPORTED_INCOMPATIBLE_CUDART),
    NAMED(NOT_SUPPORTED_ARCH_MISMATCH),
    NAMED(NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING),
    NAMED(NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE),
    NAMED(NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT),
    NAMED(NOT_SUPPORTED_PADDING),
    NAMED(NOT_SUPPORTED_BAD_LAUNCH_PARAM),
    NAMED(NOT_SUPPORTED_CUDA_GRAPH_NATIVE_API),
    NAMED(INTERNAL_ERROR),
    NAMED(INTERNAL_ERROR_COMPILATION_FAILED),
    NAMED(INTERNAL_ERROR_UNEXPECTED_VALUE),
    NAMED(INTERNAL_ERROR_HOST_ALLOCATION_FAILED),
    NAMED(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED),
    NAMED(INTERNAL_ERROR_BAD_LAUNCH_PARAM),
    NAMED(INTERNAL_ERROR_TEXTURE_CREATION_FAILED),
    NAMED(EXECUTION_FAILED),
    NAMED(EXECUTION_FAILED_CUDA_DRIVER),
    NAMED(EXECUTION_FAILED_CUBLAS),
    NAMED(EXECUTION_FAILED_CUDART),
    NAMED(EXECUTION_FAILED_CURAND),
    NAMED(INVALID_VALUE),
    NAMED(NOT_SUPPORTED_INVALID_DYNAMIC_SHAPE),
};

const char *cudnnGetErrorString(cudnnStatus_t status) {
    for (size_t i = 0; i < sizeof status_names / sizeof *status_names; i++)
        if (status_names[i].status == status)
            return status_names[i].name;
    return "CUDNN_UNKNOWN_STATUS";
}
