#include "cpu/runtime/capture.h"
#include "cpu/runtime/graph.h"
#include "os/workers.h"

#define EVENT_FLAGS (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess)

struct event {
    struct object object;
    unsigned flags;
    bool recorded;
    uint64_t nanoseconds;
    unsigned long long capture; /* not 0 if its last record was captured */
    struct node_list nodes;     /* what that record stands for */
};

static void destroy_event(struct object *object) {
    node_list_clear(&((struct event *)object)->nodes);
    object_free(object);
}

static cudaError_t create_event(cudaEvent_t *handle, unsigned flags) {
    if (!handle || (flags & ~EVENT_FLAGS) ||
        ((flags & cudaEventInterprocess) && !(flags & cudaEventDisableTiming)))
        return cudaErrorInvalidValue;
    struct event *event = object_create(OBJECT_EVENT, sizeof *event, destroy_event);
    if (!event)
        return cudaErrorMemoryAllocation;
    event->flags = flags;
    *handle = event->object.handle;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags) {
    RETURN_LOCKED(create_event(event, flags));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

/* Goes on from the result of taking the lock. */
static cudaError_t find_event(cudaError_t error, cudaEvent_t handle, struct event **event) {
    *event = object_find(handle, OBJECT_EVENT);
    return error ? error : *event ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    struct event *found;
    cudaError_t error = find_event(state_enter(), event, &found);
    if (!error)
        destroy_event(&found->object);
    return state_leave(error);
}

static void stamp(struct event *event) {
    event->recorded = true;
    event->capture = 0;
    event->nanoseconds = os_steady_nanoseconds();
}

static cudaError_t run_record_node(void *payload) {
    state_lock();
    struct event *event = object_find(*(cudaEvent_t *)payload, OBJECT_EVENT);
    if (event)
        stamp(event);
    state_unlock();
    return cudaSuccess;
}

/* Whatever an event stands for is complete by the time that it is recorded. */
static cudaError_t run_wait_node(void *payload) {
    (void)payload;
    return cudaSuccess;
}

/* Starts under the lock, and drops it. */
static cudaError_t submit_node(cudaStream_t stream, cudaEvent_t event, enum cudaGraphNodeType type) {
    state_unlock();
    return runtime_result(runtime_submit(
        stream, (struct work){.type = type,
                              .run = type == cudaGraphNodeTypeEventRecord ? run_record_node : run_wait_node,
                              .payload = &event,
                              .copy_size = sizeof event}));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned int flags) {
    struct event *found;
    struct stream *target;
    cudaError_t error = find_event(stream_enter_settled(stream), event, &found);
    if (error || (error = stream_find_usable(stream, &target)))
        return state_leave(error);
    if (flags > cudaEventRecordExternal)
        return state_leave(cudaErrorInvalidValue);
    if (flags)
        return stream_keeps_work(target) ? submit_node(stream, event, cudaGraphNodeTypeEventRecord)
                                         : state_leave(cudaErrorIllegalState);
    if (!target->capture) {
        stamp(found);
        return state_leave(cudaSuccess);
    }
    found->capture = target->capture->id;
    found->nodes.count = 0;
    error = node_list_merge(&found->nodes, target->frontier);
    return state_leave(error ? capture_invalidate(target->capture, error) : cudaSuccess);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags) {
    struct event *found;
    struct stream *target;
    cudaError_t error = find_event(state_enter(), event, &found);
    if (error || (error = stream_find_usable(stream, &target)))
        return state_leave(error);
    if (flags > cudaEventWaitExternal)
        return state_leave(cudaErrorInvalidValue);
    if (flags)
        return stream_keeps_work(target) ? submit_node(stream, event, cudaGraphNodeTypeWaitEvent)
                                         : state_leave(cudaErrorIllegalState);
    if (found->capture) {
        struct capture *capture = capture_find(found->capture);
        error = capture ? capture_join(target, capture, found->nodes) : cudaErrorInvalidValue;
    } else if (target->capture && found->recorded) {
        error = capture_invalidate(target->capture, cudaErrorStreamCaptureIsolation);
    }
    return state_leave(error);
}

static cudaError_t refuse_captured(const struct event *event) {
    if (!event->capture)
        return cudaSuccess;
    struct capture *capture = capture_find(event->capture);
    return capture ? capture_invalidate(capture, cudaErrorCapturedEvent) : cudaErrorInvalidValue;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    struct event *found;
    cudaError_t error = find_event(state_enter(), event, &found);
    if (!error)
        error = refuse_captured(found);
    return state_leave(error ? error : capture_refuse_unsafe_call());
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return cudaEventQuery(event);
}

static cudaError_t measure(float *milliseconds, const struct event *start, const struct event *end) {
    if (!milliseconds)
        return cudaErrorInvalidValue;
    if (!start || !end)
        return cudaErrorInvalidResourceHandle;
    cudaError_t error = refuse_captured(start);
    if (error || (error = refuse_captured(end)))
        return error;
    if (!start->recorded || !end->recorded || ((start->flags | end->flags) & cudaEventDisableTiming))
        return cudaErrorInvalidResourceHandle;
    *milliseconds = (float)((double)(int64_t)(end->nanoseconds - start->nanoseconds) / 1e6);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    RETURN_LOCKED(measure(ms, object_find(start, OBJECT_EVENT), object_find(end, OBJECT_EVENT)));
}
