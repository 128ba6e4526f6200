/* Running and keeping work. */
#include "cpu/runtime/capture.h"

#include <stdlib.h>
#include <string.h>

static void dispose(struct deferred *disposal) {
    struct kept_work *kept = (struct kept_work *)disposal;
    if (kept->work.release)
        kept->work.release(kept->work.payload);
    free(kept);
}

struct kept_work *work_keep(struct work work) {
    struct kept_work *kept = malloc(sizeof *kept + work.copy_size);
    if (!kept)
        return NULL;
    *kept = (struct kept_work){.disposal.run = dispose, .references = 1, .work = work};
    if (work.copy_size)
        kept->work.payload = memcpy(kept->copied_payload, work.payload, work.copy_size);
    return kept;
}

struct kept_work *work_share(struct kept_work *kept) {
    if (kept)
        kept->references++;
    return kept;
}

void work_drop(struct kept_work *kept) {
    if (kept && --kept->references == 0)
        state_defer(&kept->disposal);
}

void work_drop_unlocked(struct kept_work *kept) {
    if (kept && --kept->references == 0)
        dispose(&kept->disposal);
}

/* Takes the payload over, unless memory runs out. */
static cudaError_t keep_for_graph(struct stream *stream, struct work *work) {
    struct kept_work *kept = work_keep(*work);
    if (!kept)
        return stream->capture ? capture_invalidate(stream->capture, cudaErrorMemoryAllocation)
                               : cudaErrorMemoryAllocation;
    work->release = NULL;
    if (stream->capture)
        return capture_add(stream, kept);
    work_drop(this_thread()->collected);
    this_thread()->collected = kept;
    return cudaSuccess;
}

static cudaError_t run_in_turn(struct stream *stream, const struct work *work) {
    struct turn turn;
    stream_take_turn(stream, &turn);
    state_unlock();
    cudaError_t error = state_sticky();
    if (!error)
        error = work->run(work->payload);
    state_lock();
    stream_end_turn(&turn);
    return error;
}

cudaError_t runtime_submit(cudaStream_t handle, struct work work) {
    struct stream *stream;
    cudaError_t error = state_enter();
    if (!error)
        error = stream_find_usable(handle, &stream);
    if (!error)
        error = stream_keeps_work(stream) ? keep_for_graph(stream, &work) : run_in_turn(stream, &work);
    state_unlock();
    if (work.release)
        work.release(work.payload);
    return error;
}

struct callback {
    cudaHostFn_t function;
    cudaStreamCallback_t stream_function;
    cudaStream_t stream;
    void *data;
};

static cudaError_t run_callback(void *payload) {
    const struct callback *callback = payload;
    this_thread()->in_callback = true;
    if (callback->function)
        callback->function(callback->data);
    else
        callback->stream_function(callback->stream, cudaSuccess, callback->data);
    this_thread()->in_callback = false;
    return cudaSuccess;
}

static cudaError_t submit_callback(struct callback callback) {
    if (!callback.function && !callback.stream_function)
        return cudaErrorInvalidValue;
    return runtime_submit(callback.stream, (struct work){.type = cudaGraphNodeTypeHost,
                                                         .run = run_callback,
                                                         .payload = &callback,
                                                         .copy_size = sizeof callback});
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData) {
    return runtime_result(
        submit_callback((struct callback){.function = fn, .stream = stream, .data = userData}));
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *userData,
                                  unsigned int flags) {
    if (flags)
        return runtime_result(cudaErrorInvalidValue);
    /* Like a query, and unlike a host function, it cannot be captured. */
    cudaError_t error = state_enter();
    error = state_leave(error ? error : capture_refuse_stream(stream));
    if (error)
        return error;
    return runtime_result(
        submit_callback((struct callback){.stream_function = callback, .stream = stream, .data = userData}));
}
