/* Stream capture. */
#ifndef CUDASHIM_CPU_RUNTIME_CAPTURE_H
#define CUDASHIM_CPU_RUNTIME_CAPTURE_H

#include "cpu/runtime/stream.h"

struct capture {
    struct capture *next;
    unsigned long long id, thread;
    enum cudaStreamCaptureMode mode;
    bool invalidated, owns_graph;
    cudaGraph_t graph;
    struct stream *origin, *streams;
};

struct capture *capture_find(unsigned long long id);
/* Returns `error`. */
cudaError_t capture_invalidate(struct capture *capture, cudaError_t error);

/* Each gives the error that a call must fail with, if any, and invalidates the captures that the call breaks.
 * In order, the call: uses a stream; cannot be captured; allocates or waits; waits for the whole device. */
cudaError_t capture_check_use(struct stream *stream);
cudaError_t capture_refuse_stream(cudaStream_t handle);
cudaError_t capture_refuse_unsafe_call(void);
cudaError_t capture_refuse_all(void);

/* Takes the work over. */
cudaError_t capture_add(struct stream *stream, struct kept_work *work);
/* Makes the stream part of the capture, after these nodes. */
cudaError_t capture_join(struct stream *stream, struct capture *capture, struct node_list nodes);
/* The stream is being destroyed. */
void capture_abandon(struct stream *stream);

#endif
