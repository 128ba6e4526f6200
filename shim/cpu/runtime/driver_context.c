#include "cpu/runtime/driver.h"

#include "cpu/module.h"
#include "cpu/runtime/context.h"

#define CONTEXT_API_VERSION 3020

static cudaError_t retain_primary(CUcontext *handle, CUdevice device) {
    if (device || !handle)
        return device ? cudaErrorInvalidDevice : cudaErrorInvalidValue;
    context_activate(&primary_context);
    primary_context.retains++;
    *handle = primary_context.object.handle;
    return cudaSuccess;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, retain_primary(pctx, dev));
}

static cudaError_t reset_primary(CUdevice device) {
    if (device)
        return cudaErrorInvalidDevice;
    stream_await_idle();
    context_clear(&primary_context);
    return cudaSuccess;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, reset_primary(dev));
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    return cuDevicePrimaryCtxReset_v2(dev);
}

static cudaError_t release_primary(CUdevice device) {
    if (device || !primary_context.retains)
        return device ? cudaErrorInvalidDevice : cudaErrorDeviceUninitialized;
    return --primary_context.retains || primary_context.held_by_cudart ? cudaSuccess : reset_primary(device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, release_primary(dev));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    return cuDevicePrimaryCtxRelease_v2(dev);
}

static cudaError_t set_flags(struct context *context, unsigned flags) {
    if (!context)
        return cudaErrorContextIsDestroyed;
    if (!context_flags_valid(flags))
        return cudaErrorInvalidValue;
    context->flags = flags;
    return cudaSuccess;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned int flags) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, dev ? cudaErrorInvalidDevice : set_flags(&primary_context, flags));
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned int flags) {
    return cuDevicePrimaryCtxSetFlags_v2(dev, flags);
}

static cudaError_t describe_primary(unsigned *flags, int *active) {
    cudaError_t error = ANSWER(flags, primary_context.flags);
    return error ? error : ANSWER(active, primary_context.active);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, dev ? cudaErrorInvalidDevice : describe_primary(flags, active));
}

static cudaError_t create(CUcontext *handle, unsigned flags, CUdevice device) {
    if (device || !handle || !context_flags_valid(flags))
        return device ? cudaErrorInvalidDevice : cudaErrorInvalidValue;
    struct context *context = object_create(OBJECT_CONTEXT, sizeof *context, NULL);
    if (!context)
        return cudaErrorMemoryAllocation;
    if (context_push(context->object.handle)) {
        object_free(&context->object);
        return cudaErrorMemoryAllocation;
    }
    context->flags = flags;
    context_activate(context);
    *handle = context->object.handle;
    return cudaSuccess;
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned int flags,
                        CUdevice dev) {
    if (ctxCreateParams && (ctxCreateParams->numExecAffinityParams || ctxCreateParams->cigParams)) {
        cpu_report(CPU_REPORT_UNSUPPORTED, "cuCtxCreate", "execution affinity, or sharing with graphics");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, create(pctx, flags, dev));
}

CUresult cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams, unsigned int flags,
                        CUdevice dev) {
    return cuCtxCreate_v4(pctx, &(CUctxCreateParams){paramsArray, numParams, NULL}, flags, dev);
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned int flags, CUdevice dev) {
    return cuCtxCreate_v4(pctx, NULL, flags, dev);
}

static cudaError_t destroy(CUcontext handle) {
    if (!handle)
        return cudaErrorInvalidValue;
    stream_await_idle();
    struct context *context = object_find(handle, OBJECT_CONTEXT);
    if (!context)
        return cudaErrorDeviceUninitialized;
    context_clear(context);
    object_free(&context->object);
    if (this_thread()->context == handle)
        context_pop();
    return cudaSuccess;
}

CUresult cuCtxDestroy_v2(CUcontext ctx) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, destroy(ctx));
}

static cudaError_t push(CUcontext handle) {
    return context_find(handle) ? context_push(handle)
           : handle             ? cudaErrorDeviceUninitialized
                                : cudaErrorInvalidValue;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, push(ctx));
}

static cudaError_t pop(CUcontext *popped) {
    if (!this_thread()->context)
        return cudaErrorDeviceUninitialized;
    if (popped)
        *popped = this_thread()->context;
    context_pop();
    return cudaSuccess;
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, pop(pctx));
}

static cudaError_t set_current(CUcontext handle) {
    if (!handle)
        context_pop();
    else if (context_find(handle))
        this_thread()->context = handle;
    else
        return cudaErrorDeviceUninitialized;
    return cudaSuccess;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, set_current(ctx));
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    return state_initialized() ? driver_result(ANSWER(pctx, this_thread()->context))
                               : CUDA_ERROR_NOT_INITIALIZED;
}

/* NULL stands for the current context. */
static struct context *named(CUcontext handle) {
    return context_find(handle ? handle : this_thread()->context);
}

/* The body of a query about a context. */
#define RETURN_ANSWER(handle, destination, value)                                                            \
    RETURN_FORWARDED_LOCKED(NEEDS_INIT,                                                                      \
                            named(handle) ? ANSWER(destination, value) : cudaErrorDeviceUninitialized)

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx) {
    RETURN_ANSWER(ctx, device, 0);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetFlags(unsigned int *flags) {
    RETURN_ANSWER(NULL, flags, named(NULL)->flags);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    RETURN_ANSWER(ctx, ctxId, named(ctx)->id);
}

CUresult cuCtxGetApiVersion(CUcontext ctx, unsigned int *version) {
    RETURN_ANSWER(ctx, version, CONTEXT_API_VERSION);
}

CUresult cuCtxSetFlags(unsigned int flags) {
    RETURN_FORWARDED_LOCKED(NEEDS_CONTEXT, set_flags(named(NULL), flags));
}

CUresult cuCtxSynchronize_v2(CUcontext ctx) {
    CUdevice device;
    CUresult result = cuCtxGetDevice_v2(&device, ctx);
    if (result)
        return result;
    RETURN_FORWARDED(NEEDS_INIT, cudaDeviceSynchronize());
}

static cudaError_t get_stream_context(CUstream handle, CUcontext *context) {
    struct stream *stream;
    cudaError_t error = stream_find(handle, &stream);
    return error ? error
                 : ANSWER(context, stream->object.context ? stream->object.context : this_thread()->context);
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, get_stream_context(hStream, pctx));
}

static cudaError_t copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                             size_t size, CUstream stream) {
    state_lock();
    bool known = context_find(to_context) && context_find(from_context);
    state_unlock();
    return known ? cudaMemcpyAsync((void *)to, (void *)from, size, cudaMemcpyDeviceToDevice, stream)
                 : cudaErrorDeviceUninitialized;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream) {
    RETURN_FORWARDED(NEEDS_INIT, copy_peer(dstDevice, dstContext, srcDevice, srcContext, ByteCount, hStream));
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount) {
    return cuMemcpyPeerAsync(dstDevice, dstContext, srcDevice, srcContext, ByteCount, STREAM_AT_ONCE);
}
