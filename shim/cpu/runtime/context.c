#include "cpu/runtime/context.h"

#include "cpu/runtime/allocation.h"
#include "cpu/runtime/capture.h"

#include <cuda_profiler_api.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STACK_BYTES (512 << 10)

struct context primary_context = {.object = {.kind = OBJECT_CONTEXT, .handle = &primary_context}};

static atomic_uint reset_count;

static const size_t default_limits[LIMIT_COUNT] = {
    [cudaLimitStackSize] = 1024,
    [cudaLimitPrintfFifoSize] = 1 << 20,
    [cudaLimitMallocHeapSize] = 8 << 20,
    [cudaLimitDevRuntimeSyncDepth] = 2,
    [cudaLimitDevRuntimePendingLaunchCount] = 2048,
    [cudaLimitMaxL2FetchGranularity] = 64,
};

struct context *context_find(CUcontext handle) {
    return handle == primary_context.object.handle ? &primary_context : object_find(handle, OBJECT_CONTEXT);
}

void context_activate(struct context *context) {
    static unsigned long long count;
    if (context->active)
        return;
    context->active = true;
    context->id = ++count;
    context->cache_config = cudaFuncCachePreferNone;
    memcpy(context->limits, default_limits, sizeof default_limits);
}

void context_clear(struct context *context) {
    CUcontext handle = context->object.handle;
    context->active = context->held_by_cudart = false;
    objects_destroy_in(handle);
    allocations_free_in(handle);
    state_clear_sticky();
    if (context == &primary_context) {
        context->flags = 0;
        reset_count++;
    }
}

cudaError_t context_bind(void) {
    if (!this_thread()->context && this_thread()->in_driver)
        return cudaSuccess;
    if (!this_thread()->context)
        this_thread()->context = primary_context.object.handle;
    struct context *context = context_find(this_thread()->context);
    if (!context || (!context->active && this_thread()->in_driver))
        return cudaErrorContextIsDestroyed;
    if (!this_thread()->in_driver) {
        context->held_by_cudart = true;
        context_activate(context);
    }
    return cudaSuccess;
}

cudaError_t context_push(CUcontext handle) {
    if (this_thread()->context) {
        struct pushed_context *entry = malloc(sizeof *entry);
        if (!entry)
            return cudaErrorMemoryAllocation;
        *entry = (struct pushed_context){.below = this_thread()->pushed, .context = this_thread()->context};
        this_thread()->pushed = entry;
    }
    this_thread()->context = handle;
    return cudaSuccess;
}

void context_pop(void) {
    struct pushed_context *entry = this_thread()->pushed;
    this_thread()->context = entry ? entry->context : NULL;
    this_thread()->pushed = entry ? entry->below : NULL;
    free(entry);
}

bool context_flags_valid(unsigned flags) {
    unsigned schedule = flags & cudaDeviceScheduleMask;
    return !(flags & ~CU_CTX_FLAGS_MASK) && !(schedule & (schedule - 1));
}

unsigned runtime_reset_count(void) {
    return reset_count;
}

static struct context *current(void) {
    return context_find(this_thread()->context);
}

size_t runtime_limit(enum cudaLimit limit) {
    state_lock();
    size_t value = current() && current()->active ? current()->limits[limit] : default_limits[limit];
    state_unlock();
    return value;
}

cudaError_t cudaDeviceReset(void) {
    if (state_refusal())
        return runtime_result(state_refusal());
    state_lock();
    stream_await_idle();
    context_clear(&primary_context);
    return state_leave(cudaSuccess);
}

cudaError_t cudaDeviceSynchronize(void) {
    cudaError_t error = state_enter();
    if (error || (error = capture_refuse_all()))
        return state_leave(error);
    stream_await_begun(NULL);
    return state_leave(state_sticky());
}

cudaError_t cudaSetDevice(int device) {
    if (device != 0)
        return runtime_result(cudaErrorInvalidDevice);
    state_lock();
    this_thread()->context = primary_context.object.handle;
    return state_leave(context_bind());
}

cudaError_t cudaInitDevice(int device, unsigned int deviceFlags, unsigned int flags) {
    if (device != 0)
        return runtime_result(cudaErrorInvalidDevice);
    if ((flags & ~cudaInitDeviceFlagsAreValid) || (flags && !context_flags_valid(deviceFlags)))
        return runtime_result(cudaErrorInvalidValue);
    state_lock();
    context_activate(&primary_context);
    if (flags)
        primary_context.flags = deviceFlags & ~cudaDeviceMapHost;
    return state_leave(cudaSuccess);
}

cudaError_t cudaSetDeviceFlags(unsigned int flags) {
    if (!context_flags_valid(flags))
        return runtime_result(cudaErrorInvalidValue);
    state_lock();
    primary_context.flags = flags & ~cudaDeviceMapHost;
    return state_leave(cudaSuccess);
}

cudaError_t cudaGetDeviceFlags(unsigned int *flags) {
    state_lock();
    return state_leave(ANSWER(flags, (current() ? current() : &primary_context)->flags | cudaDeviceMapHost));
}

static cudaError_t set_limit(enum cudaLimit limit, size_t value) {
    if ((unsigned)limit >= LIMIT_COUNT)
        return cudaErrorInvalidValue;
    if ((limit == cudaLimitStackSize && value > MAX_STACK_BYTES) ||
        (limit == cudaLimitMaxL2FetchGranularity && value > 128))
        return cudaErrorInvalidValue;
    current()->limits[limit] = limit == cudaLimitStackSize ? (value + 15) / 16 * 16 : value;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    RETURN_LOCKED(set_limit(limit, value));
}

cudaError_t cudaDeviceGetLimit(size_t *pValue, enum cudaLimit limit) {
    RETURN_LOCKED((unsigned)limit < LIMIT_COUNT ? ANSWER(pValue, current()->limits[limit])
                                                : cudaErrorInvalidValue);
}

cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache cacheConfig) {
    if ((unsigned)cacheConfig > cudaFuncCachePreferEqual)
        return runtime_result(cudaErrorInvalidValue);
    RETURN_LOCKED((current()->cache_config = cacheConfig, cudaSuccess));
}

cudaError_t cudaDeviceGetCacheConfig(enum cudaFuncCache *pCacheConfig) {
    RETURN_LOCKED(ANSWER(pCacheConfig, current()->cache_config));
}

/* As on every GPU since Maxwell, the bank size is fixed and a request for another is ignored. */
cudaError_t cudaDeviceSetSharedMemConfig(enum cudaSharedMemConfig config) {
    RETURN_LOCKED((unsigned)config <= cudaSharedMemBankSizeEightByte ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGetSharedMemConfig(enum cudaSharedMemConfig *pConfig) {
    RETURN_LOCKED(ANSWER(pConfig, cudaSharedMemBankSizeFourByte));
}

/* No cache line is ever set aside, so there is nothing to give back. */
cudaError_t cudaCtxResetPersistingL2Cache(void) {
    RETURN_LOCKED(cudaSuccess);
}

/* As on a GPU with no profiler attached, these two only need a working context. */
cudaError_t cudaProfilerStart(void) {
    RETURN_LOCKED(cudaSuccess);
}

cudaError_t cudaProfilerStop(void) {
    RETURN_LOCKED(cudaSuccess);
}
