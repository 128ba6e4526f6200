#include "cpu/runtime/stream.h"

#include "cpu/runtime/capture.h"

#include <stdlib.h>

struct stream legacy_stream = {
    .object.handle = cudaStreamLegacy, .id = 1, .synchronization_policy = cudaSyncPolicyAuto};
static struct stream collector = {.object.handle = STREAM_COLLECTOR};

/* Those being served and those waiting, the latest first. */
static struct turn *turns;
static unsigned long long turn_count;

static void destroy_stream(struct object *object) {
    struct stream *stream = (struct stream *)object;
    capture_abandon(stream);
    object_retire(object);
    if (!stream->users)
        free(stream);
}

static cudaError_t create_stream(cudaStream_t *handle, unsigned flags, int priority) {
    static unsigned long long last_id = 1;
    if (!handle || (flags & ~cudaStreamNonBlocking))
        return cudaErrorInvalidValue;
    struct stream *stream = object_create(OBJECT_STREAM, sizeof *stream, destroy_stream);
    if (!stream)
        return cudaErrorMemoryAllocation;
    stream->flags = flags;
    stream->priority = priority;
    stream->id = ++last_id;
    stream->synchronization_policy = cudaSyncPolicyAuto;
    *handle = stream->object.handle;
    return cudaSuccess;
}

cudaError_t stream_find(cudaStream_t handle, struct stream **stream) {
    if (!handle || handle == STREAM_AT_ONCE)
        handle = this_thread()->default_is_per_thread ? cudaStreamPerThread : cudaStreamLegacy;
    if ((handle == cudaStreamPerThread || handle == cudaStreamLegacy) && !this_thread()->context)
        return cudaErrorDeviceUninitialized;
    if (handle == cudaStreamPerThread) {
        if (!object_find(this_thread()->stream, OBJECT_STREAM) && create_stream(&this_thread()->stream, 0, 0))
            return cudaErrorMemoryAllocation;
        handle = this_thread()->stream;
    }
    if (handle == cudaStreamLegacy)
        *stream = &legacy_stream;
    else if (handle == STREAM_COLLECTOR && this_thread()->collecting)
        *stream = &collector;
    else
        *stream = object_find(handle, OBJECT_STREAM);
    return *stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t stream_find_usable(cudaStream_t handle, struct stream **stream) {
    cudaError_t error = stream_find(handle, stream);
    if (error)
        return error;
    if (handle == STREAM_AT_ONCE && (*stream)->capture)
        return capture_invalidate((*stream)->capture, cudaErrorStreamCaptureUnsupported);
    return capture_check_use(*stream);
}

bool stream_keeps_work(const struct stream *stream) {
    return stream->capture || stream == &collector;
}

static bool are_ordered(const struct stream *a, const struct stream *b) {
    return a == b ||
           ((a == &legacy_stream || b == &legacy_stream) && !((a->flags | b->flags) & cudaStreamNonBlocking));
}

static bool must_wait(const struct turn *turn) {
    for (const struct turn *earlier = turn->next; earlier; earlier = earlier->next)
        if (are_ordered(turn->stream, earlier->stream))
            return true;
    return false;
}

void stream_take_turn(struct stream *stream, struct turn *turn) {
    /* Work that submits work, as a log callback may, would wait for itself. */
    if (this_thread()->has_turn) {
        turn->stream = NULL;
        return;
    }
    this_thread()->has_turn = true;
    *turn = (struct turn){.stream = stream, .next = turns, .number = ++turn_count, .thread = this_thread()};
    turns = turn;
    stream->users++;
    while (must_wait(turn))
        state_wait();
}

static void remove_turn(struct turn **link) {
    struct stream *stream = (*link)->stream;
    *link = (*link)->next;
    if (--stream->users == 0 && !stream->object.handle)
        free(stream);
}

void stream_end_turn(struct turn *turn) {
    if (!turn->stream)
        return;
    this_thread()->has_turn = false;
    struct turn **link = &turns;
    while (*link != turn)
        link = &(*link)->next;
    remove_turn(link);
    state_wake();
}

void stream_await_idle(void) {
    while (turns && !this_thread()->has_turn)
        state_wait();
}

/* The stream is only compared, as it may have been freed. */
static bool has_work(const struct stream *stream, unsigned long long last_turn) {
    for (const struct turn *turn = this_thread()->has_turn ? NULL : turns; turn; turn = turn->next)
        if (turn->number <= last_turn && (!stream || turn->stream == stream ||
                                          (stream == &legacy_stream && are_ordered(stream, turn->stream))))
            return true;
    return false;
}

void stream_await_begun(const struct stream *stream) {
    for (unsigned long long last_turn = turn_count; turns && has_work(stream, last_turn);)
        state_wait();
}

cudaError_t stream_enter_settled(cudaStream_t handle) {
    struct stream *stream;
    cudaError_t error = state_enter();
    if (error || !turns || stream_find(handle, &stream) || stream_keeps_work(stream))
        return error;
    stream_await_begun(stream);
    return state_sticky();
}

void stream_forget_other_threads(void) {
    for (struct turn **link = &turns; *link;) {
        if ((*link)->thread == this_thread())
            link = &(*link)->next;
        else
            remove_turn(link);
    }
}

static cudaError_t destroy_by_handle(cudaStream_t handle) {
    struct object *object = object_find(handle, OBJECT_STREAM);
    if (!object)
        return cudaErrorInvalidResourceHandle;
    destroy_stream(object);
    return cudaSuccess;
}

void stream_end_thread(void) {
    destroy_by_handle(this_thread()->stream);
}

static int clamp_priority(int priority) {
    return priority > 0 ? 0 : priority < STREAM_GREATEST_PRIORITY ? STREAM_GREATEST_PRIORITY : priority;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned int flags, int priority) {
    RETURN_LOCKED(create_stream(pStream, flags, clamp_priority(priority)));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    return cudaStreamCreateWithPriority(pStream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream) {
    return cudaStreamCreateWithPriority(pStream, cudaStreamDefault, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    RETURN_LOCKED(destroy_by_handle(stream));
}

/* Work whose call has returned is complete, so only another thread's can be unfinished. */
static cudaError_t query(cudaStream_t handle, bool waits) {
    struct stream *stream;
    cudaError_t error = capture_refuse_stream(handle);
    if (error || (error = capture_refuse_unsafe_call()) || (error = stream_find(handle, &stream)))
        return error;
    if (!waits)
        return has_work(stream, turn_count) ? cudaErrorNotReady : cudaSuccess;
    stream_await_begun(stream);
    return state_sticky();
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    RETURN_LOCKED(query(stream, false));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    RETURN_LOCKED(query(stream, true));
}

cudaError_t stream_enter(cudaStream_t handle, struct stream **stream) {
    cudaError_t error = state_enter();
    return error ? error : stream_find(handle, stream);
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned int *flags) {
    struct stream *stream;
    cudaError_t error = stream_enter(hStream, &stream);
    return state_leave(error ? error : ANSWER(flags, stream->flags));
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int *priority) {
    struct stream *stream;
    cudaError_t error = stream_enter(hStream, &stream);
    return state_leave(error ? error : ANSWER(priority, stream->priority));
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long *streamId) {
    struct stream *stream;
    cudaError_t error = stream_enter(hStream, &stream);
    return state_leave(error ? error : ANSWER(streamId, stream->id));
}

cudaError_t cudaStreamGetDevice(cudaStream_t hStream, int *device) {
    struct stream *stream;
    cudaError_t error = stream_enter(hStream, &stream);
    return state_leave(error ? error : ANSWER(device, 0));
}

static cudaError_t get_attribute(const struct stream *stream, cudaStreamAttrID id,
                                 cudaStreamAttrValue *value) {
    switch (id) {
    case cudaLaunchAttributeAccessPolicyWindow: value->accessPolicyWindow = stream->access_policy; break;
    case cudaLaunchAttributeSynchronizationPolicy: value->syncPolicy = stream->synchronization_policy; break;
    case cudaLaunchAttributeMemSyncDomain: value->memSyncDomain = stream->domain; break;
    case cudaLaunchAttributeMemSyncDomainMap: value->memSyncDomainMap = stream->domain_map; break;
    case cudaLaunchAttributePriority: value->priority = stream->priority; break;
    default: return cudaErrorInvalidValue;
    }
    return cudaSuccess;
}

static cudaError_t set_attribute(struct stream *stream, cudaStreamAttrID id,
                                 const cudaStreamAttrValue *value) {
    switch (id) {
    case cudaLaunchAttributeAccessPolicyWindow:
        if (!(value->accessPolicyWindow.hitRatio >= 0 && value->accessPolicyWindow.hitRatio <= 1))
            return cudaErrorInvalidValue;
        stream->access_policy = value->accessPolicyWindow;
        break;
    case cudaLaunchAttributeSynchronizationPolicy:
        if (value->syncPolicy < cudaSyncPolicyAuto || value->syncPolicy > cudaSyncPolicyBlockingSync)
            return cudaErrorInvalidValue;
        stream->synchronization_policy = value->syncPolicy;
        break;
    case cudaLaunchAttributeMemSyncDomain: stream->domain = value->memSyncDomain; break;
    case cudaLaunchAttributeMemSyncDomainMap: stream->domain_map = value->memSyncDomainMap; break;
    case cudaLaunchAttributePriority: stream->priority = clamp_priority(value->priority); break;
    default: return cudaErrorInvalidValue;
    }
    return cudaSuccess;
}

cudaError_t cudaStreamGetAttribute(cudaStream_t hStream, cudaStreamAttrID attr,
                                   cudaStreamAttrValue *value_out) {
    struct stream *stream;
    cudaError_t error = stream_enter(hStream, &stream);
    return state_leave(error       ? error
                       : value_out ? get_attribute(stream, attr, value_out)
                                   : cudaErrorInvalidValue);
}

cudaError_t cudaStreamSetAttribute(cudaStream_t hStream, cudaStreamAttrID attr,
                                   const cudaStreamAttrValue *value) {
    struct stream *stream;
    cudaError_t error = stream_enter(hStream, &stream);
    return state_leave(error ? error : value ? set_attribute(stream, attr, value) : cudaErrorInvalidValue);
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t dst, cudaStream_t src) {
    struct stream *to, *from;
    cudaError_t error = stream_enter(dst, &to);
    if (error || (error = stream_find(src, &from)))
        return state_leave(error);
    to->access_policy = from->access_policy;
    to->synchronization_policy = from->synchronization_policy;
    to->domain = from->domain;
    to->domain_map = from->domain_map;
    to->priority = from->priority;
    return state_leave(cudaSuccess);
}
