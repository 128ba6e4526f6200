/* Stream-ordered allocation: from pools, and by the nodes of graphs. */
#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/capture.h"

#include <stdlib.h>

/* A pool only keeps accounts: malloc does the caching. */
struct pool {
    struct object object;
    int reuse[cudaMemPoolReuseAllowInternalDependencies + 1];
    uint64_t release_threshold, max_size, used, used_high, reserved_high;
};

static cudaMemPool_t default_pool, current_pool;

static cudaError_t create_pool(cudaMemPool_t *handle, size_t max_size) {
    struct pool *pool = object_create(OBJECT_POOL, sizeof *pool, NULL);
    if (!pool)
        return cudaErrorMemoryAllocation;
    *pool = (struct pool){.object = pool->object, .reuse = {0, 1, 1, 1}, .max_size = max_size};
    *handle = pool->object.handle;
    return cudaSuccess;
}

static cudaError_t get_pool(cudaMemPool_t *handle, int device, cudaMemPool_t chosen) {
    if (device != 0)
        return cudaErrorInvalidDevice;
    cudaError_t error = default_pool ? cudaSuccess : create_pool(&default_pool, 0);
    return error ? error : ANSWER(handle, object_find(chosen, OBJECT_POOL) ? chosen : default_pool);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *memPool, int device) {
    RETURN_LOCKED(get_pool(memPool, device, NULL));
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *memPool, int device) {
    RETURN_LOCKED(get_pool(memPool, device, current_pool));
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t memPool) {
    if (device != 0)
        return runtime_result(cudaErrorInvalidDevice);
    RETURN_LOCKED(object_find(memPool, OBJECT_POOL) ? (current_pool = memPool, cudaSuccess)
                                                    : cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *memPool, const struct cudaMemPoolProps *poolProps) {
    if (!memPool || !poolProps || !poolProps->allocType || !poolProps->location.type ||
        (poolProps->location.type == cudaMemLocationTypeDevice && poolProps->location.id != 0))
        return runtime_result(cudaErrorInvalidValue);
    if (poolProps->handleTypes || poolProps->allocType != cudaMemAllocationTypePinned ||
        poolProps->location.type != cudaMemLocationTypeDevice) {
        cpu_report(CPU_REPORT_UNSUPPORTED, __func__, "a pool of shareable, host or managed memory");
        return runtime_result(cudaErrorNotSupported);
    }
    RETURN_LOCKED(create_pool(memPool, poolProps->maxSize));
}

static cudaError_t destroy_pool(cudaMemPool_t handle) {
    struct pool *pool = object_find(handle, OBJECT_POOL);
    if (!pool || handle == default_pool)
        return cudaErrorInvalidValue;
    object_free(&pool->object);
    return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t memPool) {
    RETURN_LOCKED(destroy_pool(memPool));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep) {
    (void)minBytesToKeep; /* A pool never holds more than is in use. */
    RETURN_LOCKED(object_find(memPool, OBJECT_POOL) ? cudaSuccess : cudaErrorInvalidValue);
}

static cudaError_t access_attribute(cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value,
                                    bool set) {
    struct pool *pool = object_find(handle, OBJECT_POOL);
    if (!pool || !value || attribute < cudaMemPoolReuseFollowEventDependencies ||
        attribute > cudaMemPoolAttrUsedMemHigh)
        return cudaErrorInvalidValue;
    if (attribute <= cudaMemPoolReuseAllowInternalDependencies) {
        if (set)
            pool->reuse[attribute] = *(int *)value != 0;
        else
            *(int *)value = pool->reuse[attribute];
        return cudaSuccess;
    }
    uint64_t *number = value;
    uint64_t *field = attribute == cudaMemPoolAttrReleaseThreshold  ? &pool->release_threshold
                      : attribute == cudaMemPoolAttrUsedMemHigh     ? &pool->used_high
                      : attribute == cudaMemPoolAttrReservedMemHigh ? &pool->reserved_high
                                                                    : &pool->used;
    if (!set)
        *number = *field;
    else if (field == &pool->release_threshold)
        *field = *number;
    else if (field == &pool->used || *number != 0)
        return cudaErrorInvalidValue;
    else
        *field = pool->used;
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value) {
    RETURN_LOCKED(access_attribute(memPool, attr, value, true));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value) {
    RETURN_LOCKED(access_attribute(memPool, attr, value, false));
}

cudaError_t pool_free(struct allocation *allocation) {
    if (allocation->origin == ORIGIN_GRAPH) {
        if (!allocation->in_use)
            return cudaErrorInvalidValue;
        allocation->in_use = false;
    } else if (allocation->origin > ORIGIN_POOL) {
        return cudaErrorInvalidValue;
    }
    struct pool *pool = object_find(allocation->owner, OBJECT_POOL);
    if (pool)
        pool->used -= allocation->region.size;
    if (!allocation->holds)
        allocation_free(allocation);
    return cudaSuccess;
}

static cudaError_t run_allocation_node(void *payload) {
    struct allocation *allocation = payload;
    state_lock();
    allocation->in_use = true;
    state_unlock();
    return cudaSuccess;
}

static cudaError_t run_free_node(void *payload) {
    state_lock();
    cudaError_t error = pool_free(payload);
    state_unlock();
    return error;
}

static void drop_hold(void *payload) {
    struct allocation *allocation = payload;
    state_lock();
    if (--allocation->holds == 0 && !allocation->in_use)
        allocation_free(allocation);
    state_unlock();
}

/* Starts under the lock, and drops it. */
static cudaError_t submit_node(cudaStream_t stream, struct allocation *allocation,
                               enum cudaGraphNodeType type) {
    allocation->holds++;
    state_unlock();
    return runtime_result(runtime_submit(
        stream, (struct work){.type = type,
                              .run = type == cudaGraphNodeTypeMemAlloc ? run_allocation_node : run_free_node,
                              .release = drop_hold,
                              .payload = allocation}));
}

static cudaError_t allocate_from(struct pool *pool, size_t size, void **pointer) {
    if (pool->max_size && size > pool->max_size - pool->used)
        return cudaErrorMemoryAllocation;
    struct allocation *allocation = allocation_create(size, ORIGIN_POOL);
    if (!allocation)
        return cudaErrorMemoryAllocation;
    allocation->owner = pool->object.handle;
    pool->used += size;
    pool->used_high = pool->used > pool->used_high ? pool->used : pool->used_high;
    pool->reserved_high = pool->used > pool->reserved_high ? pool->used : pool->reserved_high;
    *pointer = allocation->region.base;
    return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void **ptr, size_t size, cudaMemPool_t memPool, cudaStream_t stream) {
    struct stream *found;
    cudaError_t error = state_enter();
    if (error || (error = stream_find_usable(stream, &found)))
        return state_leave(error);
    struct pool *pool = object_find(memPool, OBJECT_POOL);
    if (!ptr || !pool)
        return state_leave(cudaErrorInvalidValue);
    *ptr = NULL;
    if (!size)
        return state_leave(cudaSuccess);
    if (!stream_keeps_work(found))
        return state_leave((error = capture_refuse_unsafe_call()) ? error : allocate_from(pool, size, ptr));
    struct allocation *allocation = allocation_create(size, ORIGIN_GRAPH);
    if (!allocation)
        return state_leave(cudaErrorMemoryAllocation);
    void *base = allocation->region.base;
    error = submit_node(stream, allocation, cudaGraphNodeTypeMemAlloc);
    *ptr = error ? NULL : base;
    return error;
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream) {
    cudaMemPool_t pool = NULL;
    cudaError_t error = cudaDeviceGetMemPool(&pool, 0);
    return error ? error : cudaMallocFromPoolAsync(devPtr, size, pool, hStream);
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream) {
    struct stream *stream;
    cudaError_t error = stream_enter_settled(hStream);
    if (error || (error = stream_find_usable(hStream, &stream)) || !devPtr)
        return state_leave(error);
    struct allocation *allocation = allocation_at(devPtr);
    if (!allocation || allocation->origin == ORIGIN_PINNED)
        return state_leave(cudaErrorInvalidValue);
    if (!stream_keeps_work(stream))
        return state_leave((error = capture_refuse_unsafe_call()) ? error : pool_free(allocation));
    if (allocation->origin != ORIGIN_GRAPH)
        return state_leave(cudaErrorInvalidValue);
    return submit_node(hStream, allocation, cudaGraphNodeTypeMemFree);
}
