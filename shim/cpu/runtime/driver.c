/* The driver API: starting, the device, error texts and entry points. driver_forwards.txt has the simple
 * functions. */
#include "cpu/runtime/driver.h"

#include <stdio.h>
#include <string.h>

CUresult driver_result(cudaError_t error) {
    switch (error) {
    case cudaErrorInvalidChannelDescriptor:
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidDevicePointer:
    case cudaErrorInvalidMemcpyDirection:
    case cudaErrorInvalidPitchValue: return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_INVALID_HANDLE;
    case cudaErrorInvalidSymbol: return CUDA_ERROR_NOT_FOUND;
    default: return (CUresult)error;
    }
}

CUresult driver_enter(enum need need) {
    if (!state_initialized())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (state_refusal())
        return driver_result(state_refusal());
    if (need == NEEDS_CONTEXT && !this_thread()->context)
        return CUDA_ERROR_INVALID_CONTEXT;
    this_thread()->in_driver++;
    cudaError_t error = need == NEEDS_CONTEXT ? runtime_begin() : cudaSuccess;
    return error ? driver_leave(error) : CUDA_SUCCESS;
}

CUresult driver_leave(cudaError_t error) {
    this_thread()->in_driver--;
    return driver_result(error);
}

CUresult driver_begin(void) {
    RETURN_FORWARDED(NEEDS_CONTEXT, cudaSuccess);
}

CUresult cuInit(unsigned int Flags) {
    if (Flags)
        return CUDA_ERROR_INVALID_VALUE;
    state_initialize();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    return driver_result(ANSWER(driverVersion, CUDA_VERSION));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    RETURN_FORWARDED(NEEDS_INIT, ordinal ? cudaErrorInvalidDevice : ANSWER(device, 0));
}

static cudaError_t get_name(char *name, int size) {
    if (!name || size <= 0)
        return cudaErrorInvalidValue;
    snprintf(name, size, "%s", runtime_device()->name);
    return cudaSuccess;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    RETURN_FORWARDED(NEEDS_INIT, dev ? cudaErrorInvalidDevice : get_name(name, len));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
    RETURN_FORWARDED(NEEDS_INIT, dev ? cudaErrorInvalidDevice : ANSWER(uuid, runtime_device()->uuid));
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) {
    return cuDeviceGetUuid_v2(uuid, dev);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev) {
    RETURN_FORWARDED(NEEDS_INIT,
                     dev ? cudaErrorInvalidDevice : ANSWER(bytes, runtime_device()->totalGlobalMem));
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice dev) {
    CUresult result = cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, dev);
    return result ? result : cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, dev);
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph, CUgraphNode *hErrorNode_out,
                           CUgraphExecUpdateResult *updateResult_out) {
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult result = cuGraphExecUpdate_v2(hGraphExec, hGraph, &info);
    if (hErrorNode_out)
        *hErrorNode_out = info.errorNode;
    if (updateResult_out)
        *updateResult_out = info.result;
    return result;
}

CUresult cuGraphInstantiate_v2(CUgraphExec *phGraphExec, CUgraph hGraph, CUgraphNode *phErrorNode,
                               char *logBuffer, size_t bufferSize) {
    if (phErrorNode)
        *phErrorNode = NULL;
    if (logBuffer && bufferSize)
        *logBuffer = '\0';
    return cuGraphInstantiateWithFlags(phGraphExec, hGraph, 0);
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, CUgraphNode *phErrorNode,
                            char *logBuffer, size_t bufferSize) {
    return cuGraphInstantiate_v2(phGraphExec, hGraph, phErrorNode, logBuffer, bufferSize);
}

/* The table ends with an entry that has no names. */
static const struct error_text *find_text(int code) {
    const struct error_text *text = error_texts;
    while (text->description && text->code != code)
        text++;
    return text;
}

#define UNKNOWN_CODE "unrecognized error code"

const char *cudaGetErrorName(cudaError_t error) {
    return find_text(error)->runtime_name ? find_text(error)->runtime_name : UNKNOWN_CODE;
}

const char *cudaGetErrorString(cudaError_t error) {
    return find_text(error)->runtime_name ? find_text(error)->description : UNKNOWN_CODE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    if (pStr)
        *pStr = find_text(error)->driver_name;
    return pStr && *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    CUresult result = cuGetErrorName(error, pStr);
    if (!result)
        *pStr = find_text(error)->description;
    return result;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus) {
    if (!symbol || !pfn || cudaVersion > CUDA_VERSION ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *pfn = NULL;
    for (const struct entry_point *entry = entry_points; entry->name; entry++) {
        if (strcmp(entry->name, symbol) != 0)
            continue;
        if (entry->since > cudaVersion) {
            status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
            break;
        }
        *pfn = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? entry->per_thread : entry->legacy;
    }
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : status;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags) {
    CUresult result = cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, NULL);
    return result || *pfn ? result : CUDA_ERROR_NOT_FOUND;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr, unsigned int cudaVersion,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    if (flags == cudaEnableDefault && this_thread()->default_is_per_thread)
        flags = cudaEnablePerThreadDefaultStream;
    return runtime_result((cudaError_t)cuGetProcAddress_v2(symbol, funcPtr, (int)cudaVersion, flags,
                                                           (CUdriverProcAddressQueryResult *)driverStatus));
}

cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus) {
    return cudaGetDriverEntryPointByVersion(symbol, funcPtr, CUDART_VERSION, flags, driverStatus);
}
