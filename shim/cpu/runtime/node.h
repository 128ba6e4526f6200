/* Nodes made from parameters. Each is made by the stream call that does the same, sent to STREAM_COLLECTOR,
 * so that a node is checked and run exactly as that call is. These functions take the lock themselves. */
#ifndef CUDASHIM_CPU_RUNTIME_NODE_H
#define CUDASHIM_CPU_RUNTIME_NODE_H

#include "cpu/runtime/stream.h"

struct built {
    cudaError_t error;
    enum cudaGraphNodeType type;
    struct kept_work *work;
};

/* BUILD(type, call) makes the call, whose stream must be STREAM_COLLECTOR, and gives its work. */
#define BUILD(type, call) (this_thread()->collecting = true, node_collect(type, call))
struct built node_collect(enum cudaGraphNodeType type, cudaError_t error);

cudaError_t node_add(cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                     size_t count, struct built built);
cudaError_t node_set(cudaGraphNode_t node, struct built built);
cudaError_t node_set_in(cudaGraphExec_t executable, cudaGraphNode_t node, struct built built);

#endif
