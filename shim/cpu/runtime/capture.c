#include "cpu/runtime/capture.h"

#include "cpu/runtime/graph.h"

#include <stdlib.h>

static struct capture *captures;

struct capture *capture_find(unsigned long long id) {
    struct capture *capture = captures;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

cudaError_t capture_invalidate(struct capture *capture, cudaError_t error) {
    capture->invalidated = true;
    return error;
}

static bool blocks_legacy_stream(const struct capture *capture) {
    for (const struct stream *stream = capture->streams; stream; stream = stream->next_in_capture)
        if (!(stream->flags & cudaStreamNonBlocking))
            return true;
    return false;
}

cudaError_t capture_check_use(struct stream *stream) {
    cudaError_t error = cudaSuccess;
    if (stream == &legacy_stream)
        for (struct capture *capture = captures; capture; capture = capture->next)
            if (blocks_legacy_stream(capture))
                error = capture_invalidate(capture, cudaErrorStreamCaptureImplicit);
    return stream->capture && stream->capture->invalidated ? cudaErrorStreamCaptureInvalidated : error;
}

cudaError_t capture_refuse_stream(cudaStream_t handle) {
    struct stream *stream;
    cudaError_t error = stream_find(handle, &stream);
    if (error)
        return error;
    return stream->capture ? capture_invalidate(stream->capture, cudaErrorStreamCaptureUnsupported)
                           : capture_check_use(stream);
}

cudaError_t capture_refuse_unsafe_call(void) {
    cudaError_t error = cudaSuccess;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        enum cudaStreamCaptureMode mine = this_thread()->capture_mode;
        bool forbids =
            capture->thread == thread_id()
                ? capture->mode != cudaStreamCaptureModeRelaxed && mine != cudaStreamCaptureModeRelaxed
                : capture->mode == cudaStreamCaptureModeGlobal && mine == cudaStreamCaptureModeGlobal;
        if (forbids)
            error = capture_invalidate(capture, cudaErrorStreamCaptureUnsupported);
    }
    return error;
}

cudaError_t capture_refuse_all(void) {
    for (struct capture *capture = captures; capture; capture = capture->next)
        capture->invalidated = true;
    return captures ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t capture_add(struct stream *stream, struct kept_work *work) {
    cudaGraphNode_t node;
    cudaError_t error =
        graph_add(&node, graph_of(stream->capture->graph), stream->frontier, work->work.type, work);
    if (!error) {
        stream->frontier.count = 0;
        error = node_list_merge(&stream->frontier, (struct node_list){&node, 1});
    }
    return error ? capture_invalidate(stream->capture, error) : cudaSuccess;
}

cudaError_t capture_join(struct stream *stream, struct capture *capture, struct node_list nodes) {
    if (stream == &legacy_stream)
        return capture_invalidate(capture, cudaErrorStreamCaptureImplicit);
    if (stream->capture && stream->capture != capture) {
        capture->invalidated = true;
        return capture_invalidate(stream->capture, cudaErrorStreamCaptureMerge);
    }
    if (!stream->capture) {
        stream->capture = capture;
        stream->next_in_capture = capture->streams;
        capture->streams = stream;
    }
    cudaError_t error = node_list_merge(&stream->frontier, nodes);
    return error ? capture_invalidate(capture, error) : cudaSuccess;
}

static void leave_capture(struct stream *stream) {
    struct stream **link = &stream->capture->streams;
    while (*link != stream)
        link = &(*link)->next_in_capture;
    *link = stream->next_in_capture;
    stream->capture = NULL;
    node_list_clear(&stream->frontier);
}

static void finish(struct capture *capture, bool succeeded) {
    while (capture->streams)
        leave_capture(capture->streams);
    if (!succeeded && capture->owns_graph && graph_of(capture->graph))
        graph_destroy(graph_of(capture->graph));
    struct capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    free(capture);
}

void capture_abandon(struct stream *stream) {
    if (stream->capture && stream->capture->origin == stream)
        finish(stream->capture, false);
    else if (stream->capture)
        leave_capture(stream);
}

/* Makes a graph if `graph` is NULL. */
static cudaError_t begin(cudaStream_t handle, struct graph *graph, struct node_list after,
                         enum cudaStreamCaptureMode mode) {
    static unsigned long long count;
    struct stream *stream;
    cudaError_t error = stream_find(handle, &stream);
    if (error)
        return error;
    if ((unsigned)mode > cudaStreamCaptureModeRelaxed)
        return cudaErrorInvalidValue;
    if (stream == &legacy_stream)
        return cudaErrorStreamCaptureUnsupported;
    if (stream->capture)
        return cudaErrorIllegalState;
    bool owns_graph = !graph;
    struct capture *capture = malloc(sizeof *capture);
    if (!capture || (owns_graph && !(graph = graph_create()))) {
        free(capture);
        return cudaErrorMemoryAllocation;
    }
    *capture = (struct capture){.next = captures,
                                .id = ++count,
                                .thread = thread_id(),
                                .mode = mode,
                                .owns_graph = owns_graph,
                                .graph = graph->object.handle,
                                .origin = stream};
    captures = capture;
    error = capture_join(stream, capture, after);
    if (error)
        finish(capture, false);
    return error;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    RETURN_LOCKED(begin(stream, NULL, (struct node_list){0}, mode));
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t *dependencies,
                                          const cudaGraphEdgeData *dependencyData, size_t numDependencies,
                                          enum cudaStreamCaptureMode mode) {
    (void)dependencyData; /* Waiting for the whole of a node satisfies every kind of edge. */
    struct node_list after = {(cudaGraphNode_t *)dependencies, numDependencies};
    RETURN_LOCKED(graph_has_all(graph_of(graph), after) ? begin(stream, graph_of(graph), after, mode)
                                                        : cudaErrorInvalidValue);
}

static cudaError_t check_joined(const struct capture *capture) {
    struct graph *graph = graph_of(capture->graph);
    if (capture->invalidated || !graph)
        return cudaErrorStreamCaptureInvalidated;
    graph_mark_ancestors(graph, capture->origin->frontier);
    for (const struct stream *stream = capture->streams; stream; stream = stream->next_in_capture)
        for (size_t i = 0; i < stream->frontier.count; i++) {
            const struct node *node = node_of(stream->frontier.nodes[i]);
            if (node && !node->mark)
                return cudaErrorStreamCaptureUnjoined;
        }
    return cudaSuccess;
}

static cudaError_t end(cudaStream_t handle, cudaGraph_t *graph) {
    struct stream *stream;
    cudaError_t error = stream_find(handle, &stream);
    if (error)
        return error;
    struct capture *capture = stream->capture;
    if (graph)
        *graph = NULL;
    if (!capture)
        return cudaErrorIllegalState;
    if (capture->origin != stream)
        return capture_invalidate(capture, cudaErrorStreamCaptureUnmatched);
    if (capture->mode != cudaStreamCaptureModeRelaxed && capture->thread != thread_id())
        error = cudaErrorStreamCaptureWrongThread;
    else
        error = check_joined(capture);
    if (!error && graph)
        *graph = capture->graph;
    finish(capture, !error && graph);
    return error;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    RETURN_LOCKED(end(stream, pGraph));
}

static cudaError_t get_status(const struct stream *stream, enum cudaStreamCaptureStatus *status) {
    for (const struct capture *capture = captures; capture && stream == &legacy_stream;
         capture = capture->next)
        if (blocks_legacy_stream(capture))
            return cudaErrorStreamCaptureImplicit;
    return ANSWER(status, !stream->capture               ? cudaStreamCaptureStatusNone
                          : stream->capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                                         : cudaStreamCaptureStatusActive);
}

/* The answer must stay valid after the call. */
static const cudaGraphEdgeData *default_edges(size_t count) {
    static cudaGraphEdgeData *by_size[64];
    int size_class = 64 - __builtin_clzll(count | 1);
    if (!by_size[size_class])
        by_size[size_class] = calloc((size_t)1 << size_class, sizeof(cudaGraphEdgeData));
    return by_size[size_class];
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *captureStatus_out,
                                     unsigned long long *id_out, cudaGraph_t *graph_out,
                                     const cudaGraphNode_t **dependencies_out,
                                     const cudaGraphEdgeData **edgeData_out, size_t *numDependencies_out) {
    struct stream *found;
    cudaError_t error = state_enter();
    if (error || (error = stream_find(stream, &found)) || (error = get_status(found, captureStatus_out)) ||
        *captureStatus_out != cudaStreamCaptureStatusActive)
        return state_leave(error);
    if (id_out)
        *id_out = found->capture->id;
    if (graph_out)
        *graph_out = found->capture->graph;
    if (dependencies_out)
        *dependencies_out = found->frontier.nodes;
    if (numDependencies_out)
        *numDependencies_out = found->frontier.count;
    if (edgeData_out && !(*edgeData_out = default_edges(found->frontier.count)))
        error = cudaErrorMemoryAllocation;
    return state_leave(error);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus) {
    return cudaStreamGetCaptureInfo(stream, pCaptureStatus, NULL, NULL, NULL, NULL, NULL);
}

static cudaError_t update_frontier(cudaStream_t handle, struct node_list nodes, unsigned flags) {
    struct stream *stream;
    cudaError_t error = stream_find_usable(handle, &stream);
    if (error)
        return error;
    if (!stream->capture)
        return cudaErrorIllegalState;
    if (flags > cudaStreamSetCaptureDependencies || !graph_has_all(graph_of(stream->capture->graph), nodes))
        return cudaErrorInvalidValue;
    /* `nodes` may be the frontier itself, as cudaStreamGetCaptureInfo gave it. */
    struct node_list updated = {0};
    if ((flags == cudaStreamAddCaptureDependencies && node_list_merge(&updated, stream->frontier)) ||
        node_list_merge(&updated, nodes)) {
        node_list_clear(&updated);
        return cudaErrorMemoryAllocation;
    }
    node_list_clear(&stream->frontier);
    stream->frontier = updated;
    return cudaSuccess;
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t *dependencies,
                                                const cudaGraphEdgeData *dependencyData,
                                                size_t numDependencies, unsigned int flags) {
    (void)dependencyData;
    RETURN_LOCKED(update_frontier(stream, (struct node_list){dependencies, numDependencies}, flags));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    if (!mode || (unsigned)*mode > cudaStreamCaptureModeRelaxed)
        return runtime_result(cudaErrorInvalidValue);
    enum cudaStreamCaptureMode previous = this_thread()->capture_mode;
    this_thread()->capture_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}
