/* The driver's memory functions that have no twin in cudart. */
#include "cpu/runtime/driver.h"

#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/node.h"

static cudaError_t get_range(CUdeviceptr *base, size_t *size, const struct allocation *allocation) {
    if (!allocation)
        return cudaErrorSymbolNotFound;
    if (base)
        *base = (CUdeviceptr)allocation->region.base;
    if (size)
        *size = allocation->region.size;
    return cudaSuccess;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr) {
    RETURN_FORWARDED_LOCKED(NEEDS_CONTEXT, get_range(pbase, psize, allocation_holding((void *)dptr)));
}

/* Asked in a list, an attribute that the pointer lacks has a default value instead of being an error. */
static cudaError_t get_attribute(void *data, CUpointer_attribute attribute, void *pointer, bool in_list) {
    static const struct allocation unknown;
    const struct allocation *allocation = allocation_holding(pointer);
    if (!data || (!allocation && !in_list))
        return cudaErrorInvalidValue;
    bool known = allocation;
    allocation = known ? allocation : &unknown;
    enum cudaMemoryType type = allocation->region.type;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)data = allocation->context; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = type == cudaMemoryTypeManaged ? cudaMemoryTypeDevice : type;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(void **)data = known ? pointer : NULL; break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        if (type == cudaMemoryTypeDevice && !in_list)
            return cudaErrorInvalidValue;
        *(void **)data = type == cudaMemoryTypeDevice ? NULL : pointer;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)data = allocation->id; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)data = type == cudaMemoryTypeManaged; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)data = known ? 0 : CU_DEVICE_INVALID; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(void **)data = allocation->region.base; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)data = allocation->region.size; break;
    case CU_POINTER_ATTRIBUTE_MAPPED: *(unsigned *)data = known; break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)data = allocation->origin == ORIGIN_POOL ? allocation->owner : NULL;
        break;
    default:
        return attribute > 0 && attribute <= CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE
                   ? cudaErrorNotSupported
                   : cudaErrorInvalidValue;
    }
    return cudaSuccess;
}

static cudaError_t ask(void *data, CUpointer_attribute attribute, void *pointer, bool in_list) {
    state_lock();
    cudaError_t error = state_leave(get_attribute(data, attribute, pointer, in_list));
    if (error == cudaErrorNotSupported)
        cpu_report(CPU_REPORT_UNSUPPORTED, "cuPointerGetAttribute", "attribute %d", attribute);
    return error;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    RETURN_FORWARDED(NEEDS_INIT, ask(data, attribute, (void *)ptr, false));
}

static cudaError_t get_attributes(unsigned count, const CUpointer_attribute *attributes, void **data,
                                  void *pointer) {
    cudaError_t error = attributes && data ? cudaSuccess : cudaErrorInvalidValue;
    for (unsigned i = 0; i < count && !error; i++)
        error = ask(data[i], attributes[i], pointer, true);
    return error;
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    RETURN_FORWARDED(NEEDS_INIT, get_attributes(numAttributes, attributes, data, (void *)ptr));
}

static struct side side_of(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array,
                           size_t pitch, size_t rows, struct cudaPos position) {
    char *base = type == CU_MEMORYTYPE_HOST                                      ? (char *)host
                 : type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED ? (char *)device
                                                                                 : NULL;
    return (struct side){
        type == CU_MEMORYTYPE_ARRAY ? (cudaArray_t)array : NULL, {base, pitch, rows}, position};
}

static cudaError_t copy_volume(const CUDA_MEMCPY3D *copy, CUstream stream) {
    if (!copy)
        return cudaErrorInvalidValue;
    struct side to =
        side_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray, copy->dstPitch,
                copy->dstHeight, (struct cudaPos){copy->dstXInBytes, copy->dstY, copy->dstZ});
    struct side from =
        side_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray, copy->srcPitch,
                copy->srcHeight, (struct cudaPos){copy->srcXInBytes, copy->srcY, copy->srcZ});
    return copy_between(to, from, (struct cudaExtent){copy->WidthInBytes, copy->Height, copy->Depth},
                        cudaMemcpyDefault, stream);
}

static cudaError_t copy_plane(const CUDA_MEMCPY2D *copy, CUstream stream) {
    if (!copy)
        return cudaErrorInvalidValue;
    struct side to = side_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray,
                             copy->dstPitch, 0, (struct cudaPos){copy->dstXInBytes, copy->dstY, 0});
    struct side from = side_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray,
                               copy->srcPitch, 0, (struct cudaPos){copy->srcXInBytes, copy->srcY, 0});
    return copy_between(to, from, (struct cudaExtent){copy->WidthInBytes, copy->Height, 1}, cudaMemcpyDefault,
                        stream);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *pCopy, CUstream hStream) {
    RETURN_FORWARDED(NEEDS_INIT, copy_plane(pCopy, hStream));
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *pCopy) {
    return cuMemcpy2DAsync_v2(pCopy, STREAM_AT_ONCE);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *pCopy) {
    return cuMemcpy2DAsync_v2(pCopy, STREAM_AT_ONCE);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *pCopy, CUstream hStream) {
    RETURN_FORWARDED(NEEDS_INIT, copy_volume(pCopy, hStream));
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *pCopy) {
    return cuMemcpy3DAsync_v2(pCopy, STREAM_AT_ONCE);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                              size_t numDependencies, const CUDA_MEMCPY3D *copyParams, CUcontext ctx) {
    (void)ctx; /* Contexts share their memory. */
    RETURN_FORWARDED(NEEDS_INIT,
                     node_add(phGraphNode, hGraph, dependencies, numDependencies,
                              BUILD(cudaGraphNodeTypeMemcpy, copy_volume(copyParams, STREAM_COLLECTOR))));
}

static cudaError_t create_array(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *description) {
    static const struct {
        int bits;
        enum cudaChannelFormatKind kind;
    } formats[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = {8, cudaChannelFormatKindUnsigned},
        [CU_AD_FORMAT_UNSIGNED_INT16] = {16, cudaChannelFormatKindUnsigned},
        [CU_AD_FORMAT_UNSIGNED_INT32] = {32, cudaChannelFormatKindUnsigned},
        [CU_AD_FORMAT_SIGNED_INT8] = {8, cudaChannelFormatKindSigned},
        [CU_AD_FORMAT_SIGNED_INT16] = {16, cudaChannelFormatKindSigned},
        [CU_AD_FORMAT_SIGNED_INT32] = {32, cudaChannelFormatKindSigned},
        [CU_AD_FORMAT_HALF] = {16, cudaChannelFormatKindFloat},
        [CU_AD_FORMAT_FLOAT] = {32, cudaChannelFormatKindFloat},
    };
    if (!description || description->NumChannels - 1 > 3)
        return cudaErrorInvalidValue;
    if ((unsigned)description->Format > CU_AD_FORMAT_FLOAT) {
        cpu_report(CPU_REPORT_UNSUPPORTED, "cuArrayCreate", "a planar, normalized or compressed format");
        return cudaErrorNotSupported;
    }
    int bits = formats[description->Format].bits;
    unsigned channels = description->NumChannels;
    struct cudaChannelFormatDesc format = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0,
                                           channels > 3 ? bits : 0, formats[description->Format].kind};
    return cudaMallocArray((cudaArray_t *)handle, &format, description->Width, description->Height, 0);
}

CUresult cuArrayCreate_v2(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray) {
    RETURN_FORWARDED(NEEDS_CONTEXT, create_array(pHandle, pAllocateArray));
}
