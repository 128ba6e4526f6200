/* cudart's ways to allocate, and what it says about a pointer. */
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/capture.h"
#include "cpu/runtime/copy.h"
#include "cpu/runtime/machine.h"

#define HOST_ALLOC_FLAGS (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined)
#define HOST_REGISTER_FLAGS                                                                                  \
    (cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterIoMemory | cudaHostRegisterReadOnly)

static cudaError_t allocate(void **pointer, size_t size, enum origin origin, unsigned flags) {
    if (!pointer)
        return cudaErrorInvalidValue;
    *pointer = NULL;
    if (!size)
        return cudaSuccess;
    cudaError_t error = capture_refuse_unsafe_call();
    if (error)
        return error;
    struct allocation *allocation = allocation_create(size, origin);
    if (!allocation)
        return cudaErrorMemoryAllocation;
    allocation->flags = flags;
    *pointer = allocation->region.base;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    RETURN_LOCKED(allocate(devPtr, size, ORIGIN_DEVICE, 0));
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned int flags) {
    bool valid = flags == cudaMemAttachGlobal || flags == cudaMemAttachHost;
    RETURN_LOCKED(valid ? allocate(devPtr, size, ORIGIN_MANAGED, flags) : cudaErrorInvalidValue);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags) {
    RETURN_LOCKED(flags & ~HOST_ALLOC_FLAGS ? cudaErrorInvalidValue
                                            : allocate(pHost, size, ORIGIN_PINNED, flags));
}

cudaError_t cudaMallocHost(void **ptr, size_t size) {
    return cudaHostAlloc(ptr, size, cudaHostAllocDefault);
}

static cudaError_t allocate_pitched(void **pointer, size_t *pitch, struct cudaExtent extent) {
    if (!pointer || !pitch)
        return cudaErrorInvalidValue;
    size_t row, size;
    if (__builtin_add_overflow(extent.width, -extent.width % ALLOCATION_ALIGNMENT, &row) ||
        __builtin_mul_overflow(row, extent.height, &size) ||
        __builtin_mul_overflow(size, extent.depth, &size))
        return cudaErrorMemoryAllocation;
    *pitch = size ? row : 0;
    return allocate(pointer, size, ORIGIN_DEVICE, 0);
}

cudaError_t cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height) {
    RETURN_LOCKED(allocate_pitched(devPtr, pitch, (struct cudaExtent){width, height, 1}));
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pitchedDevPtr, struct cudaExtent extent) {
    if (!pitchedDevPtr)
        return runtime_result(cudaErrorInvalidValue);
    *pitchedDevPtr = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    RETURN_LOCKED(allocate_pitched(&pitchedDevPtr->ptr, &pitchedDevPtr->pitch, extent));
}

static cudaError_t release(void *pointer, bool pinned) {
    cudaError_t error = capture_refuse_unsafe_call();
    if (error || !pointer)
        return error;
    /* As on a GPU, memory outlasts the work in progress, unless it is a pool's or a graph's. */
    struct allocation *allocation = allocation_at(pointer);
    if (allocation && allocation->origin < ORIGIN_POOL) {
        stream_await_begun(NULL);
        allocation = allocation_at(pointer);
    }
    if (!allocation || pinned != (allocation->origin == ORIGIN_PINNED))
        return cudaErrorInvalidValue;
    return pool_free(allocation);
}

cudaError_t cudaFree(void *devPtr) {
    RETURN_LOCKED(release(devPtr, false));
}

cudaError_t cudaFreeHost(void *ptr) {
    RETURN_LOCKED(release(ptr, true));
}

static cudaError_t register_host(void *pointer, size_t size, unsigned flags) {
    cudaError_t error = capture_refuse_unsafe_call();
    if (error)
        return error;
    if (!size || (flags & ~HOST_REGISTER_FLAGS) || !host_range_mapped(pointer, size))
        return cudaErrorInvalidValue;
    struct allocation *allocation = allocation_overlapping(pointer, size);
    if (allocation)
        return allocation->origin == ORIGIN_REGISTERED ? cudaErrorHostMemoryAlreadyRegistered
                                                       : cudaErrorInvalidValue;
    allocation = allocation_adopt((struct region){pointer, size, cudaMemoryTypeHost}, ORIGIN_REGISTERED);
    return allocation ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags) {
    RETURN_LOCKED(register_host(ptr, size, flags));
}

static cudaError_t unregister_host(void *pointer) {
    cudaError_t error = capture_refuse_unsafe_call();
    if (error)
        return error;
    stream_await_begun(NULL);
    struct allocation *allocation = allocation_holding(pointer);
    if (!allocation)
        return pointer ? cudaErrorHostMemoryNotRegistered : cudaErrorInvalidValue;
    if (allocation->origin != ORIGIN_REGISTERED || allocation->region.base != pointer)
        return cudaErrorInvalidValue;
    allocation_free(allocation);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *ptr) {
    RETURN_LOCKED(unregister_host(ptr));
}

static struct allocation *find_pinned(const void *pointer) {
    struct allocation *allocation = allocation_holding(pointer);
    return allocation && allocation->region.type == cudaMemoryTypeHost ? allocation : NULL;
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned int flags) {
    RETURN_LOCKED(!flags && find_pinned(pHost) ? ANSWER(pDevice, pHost) : cudaErrorInvalidValue);
}

cudaError_t cudaHostGetFlags(unsigned int *pFlags, void *pHost) {
    RETURN_LOCKED(
        find_pinned(pHost)
            ? ANSWER(pFlags, (find_pinned(pHost)->flags & cudaHostAllocWriteCombined) | cudaHostAllocMapped)
            : cudaErrorInvalidValue);
}

static struct cudaPointerAttributes describe_pointer(void *pointer) {
    struct allocation *allocation = allocation_holding(pointer);
    if (!allocation)
        return (struct cudaPointerAttributes){.device = cudaInvalidDeviceId, .hostPointer = pointer};
    enum cudaMemoryType type = allocation->region.type;
    return (struct cudaPointerAttributes){
        .type = type, .devicePointer = pointer, .hostPointer = type == cudaMemoryTypeDevice ? NULL : pointer};
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr) {
    RETURN_LOCKED(ANSWER(attributes, describe_pointer((void *)ptr)));
}

static cudaError_t describe_memory(size_t *free_bytes, size_t *total) {
    size_t used = allocation_device_bytes();
    if (free_bytes)
        *free_bytes = used < machine()->memory.available ? machine()->memory.available - used : 0;
    if (total)
        *total = machine()->memory.total;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    RETURN_LOCKED(describe_memory(free, total));
}
