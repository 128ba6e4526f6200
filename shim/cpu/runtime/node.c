#include "cpu/runtime/node.h"

#include "cpu/module.h"
#include "cpu/runtime/copy.h"
#include "cpu/runtime/graph.h"

#define INVALID ((struct built){.error = cudaErrorInvalidValue})

struct built node_collect(enum cudaGraphNodeType type, cudaError_t error) {
    struct built built = {error, type, this_thread()->collected};
    this_thread()->collecting = false;
    this_thread()->collected = NULL;
    /* A stream accepts a copy of nothing; a graph does not. */
    return error || built.work ? built : INVALID;
}

/* Takes the lock, as state_enter does, and drops the work if there is an error. */
static cudaError_t enter_with(struct built built) {
    cudaError_t error = state_enter();
    if (error || (error = built.error))
        work_drop(built.work);
    return error;
}

cudaError_t node_add(cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                     size_t count, struct built built) {
    struct node_list after = {(cudaGraphNode_t *)dependencies, count};
    cudaError_t error = enter_with(built);
    return state_leave(error ? error : graph_add(added, graph_of(graph), after, built.type, built.work));
}

static cudaError_t replace_work(struct node *node, struct built built) {
    if (!node || node->type != built.type) {
        work_drop(built.work);
        return cudaErrorInvalidValue;
    }
    work_drop(node->work);
    node->work = built.work;
    return cudaSuccess;
}

cudaError_t node_set(cudaGraphNode_t node, struct built built) {
    cudaError_t error = enter_with(built);
    return state_leave(error ? error : replace_work(node_of(node), built));
}

cudaError_t node_set_in(cudaGraphExec_t executable, cudaGraphNode_t node, struct built built) {
    cudaError_t error = enter_with(built);
    return state_leave(error ? error : replace_work(executable_edit(executable, node), built));
}

static struct built build_copy(const struct cudaMemcpy3DParms *copy) {
    return BUILD(cudaGraphNodeTypeMemcpy, cudaMemcpy3DAsync(copy, STREAM_COLLECTOR));
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaMemcpy3DParms *pCopyParams) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies, build_copy(pCopyParams));
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const struct cudaMemcpy3DParms *pNodeParams) {
    return node_set(node, build_copy(pNodeParams));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                             const struct cudaMemcpy3DParms *pNodeParams) {
    return node_set_in(hGraphExec, node, build_copy(pNodeParams));
}

static struct built build_linear_copy(void *to, const void *from, size_t count, enum cudaMemcpyKind kind) {
    return BUILD(cudaGraphNodeTypeMemcpy, cudaMemcpyAsync(to, from, count, kind, STREAM_COLLECTOR));
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                     const cudaGraphNode_t *pDependencies, size_t numDependencies, void *dst,
                                     const void *src, size_t count, enum cudaMemcpyKind kind) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies,
                    build_linear_copy(dst, src, count, kind));
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *dst, const void *src, size_t count,
                                           enum cudaMemcpyKind kind) {
    return node_set(node, build_linear_copy(dst, src, count, kind));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t hGraphExec, cudaGraphNode_t node, void *dst,
                                               const void *src, size_t count, enum cudaMemcpyKind kind) {
    return node_set_in(hGraphExec, node, build_linear_copy(dst, src, count, kind));
}

static struct built build_fill(const struct cudaMemsetParams *fill) {
    if (!fill)
        return INVALID;
    return BUILD(cudaGraphNodeTypeMemset,
                 fill_submit((struct block){fill->dst, fill->pitch, fill->height}, fill->value,
                             fill->elementSize, (struct cudaExtent){fill->width, fill->height, 1},
                             STREAM_COLLECTOR));
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaMemsetParams *pMemsetParams) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies, build_fill(pMemsetParams));
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const struct cudaMemsetParams *pNodeParams) {
    return node_set(node, build_fill(pNodeParams));
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                             const struct cudaMemsetParams *pNodeParams) {
    return node_set_in(hGraphExec, node, build_fill(pNodeParams));
}

static struct built build_call(const struct cudaHostNodeParams *call) {
    return call ? BUILD(cudaGraphNodeTypeHost, cudaLaunchHostFunc(STREAM_COLLECTOR, call->fn, call->userData))
                : INVALID;
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                 const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                 const struct cudaHostNodeParams *pNodeParams) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies, build_call(pNodeParams));
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node, const struct cudaHostNodeParams *pNodeParams) {
    return node_set(node, build_call(pNodeParams));
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                           const struct cudaHostNodeParams *pNodeParams) {
    return node_set_in(hGraphExec, node, build_call(pNodeParams));
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                  const cudaGraphNode_t *pDependencies, size_t numDependencies) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies,
                    (struct built){.type = cudaGraphNodeTypeEmpty});
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                        const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                        cudaEvent_t event) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies,
                    BUILD(cudaGraphNodeTypeEventRecord,
                          cudaEventRecordWithFlags(event, STREAM_COLLECTOR, cudaEventRecordExternal)));
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                      const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                      cudaEvent_t event) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies,
                    BUILD(cudaGraphNodeTypeWaitEvent,
                          cudaStreamWaitEvent(STREAM_COLLECTOR, event, cudaEventWaitExternal)));
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                     const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                     struct cudaMemAllocNodeParams *nodeParams) {
    if (!nodeParams || nodeParams->poolProps.allocType != cudaMemAllocationTypePinned ||
        nodeParams->poolProps.handleTypes ||
        nodeParams->poolProps.location.type != cudaMemLocationTypeDevice || nodeParams->poolProps.location.id)
        return runtime_result(cudaErrorInvalidValue);
    return node_add(pGraphNode, graph, pDependencies, numDependencies,
                    BUILD(cudaGraphNodeTypeMemAlloc,
                          cudaMallocAsync(&nodeParams->dptr, nodeParams->bytesize, STREAM_COLLECTOR)));
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                    const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                    void *dptr) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies,
                    BUILD(cudaGraphNodeTypeMemFree, cudaFreeAsync(dptr, STREAM_COLLECTOR)));
}

static unsigned levels_inside(const struct graph *graph) {
    unsigned most = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct graph *child = node_of(graph->nodes.nodes[i])->child;
        unsigned levels = child ? 1 + levels_inside(child) : 0;
        most = levels > most ? levels : most;
    }
    return most;
}

static cudaError_t add_child(cudaGraphNode_t *added, struct graph *graph, struct node_list after,
                             const struct graph *original) {
    if (!graph || !original)
        return cudaErrorInvalidValue;
    if (graph->depth + levels_inside(original) >= GRAPH_MOST_DEPTH)
        return cudaErrorNotSupported;
    struct graph *child = graph_clone(original, graph->depth + 1);
    if (!child)
        return cudaErrorMemoryAllocation;
    cudaError_t error = graph_add(added, graph, after, cudaGraphNodeTypeGraph, NULL);
    if (error)
        graph_destroy(child);
    else
        node_of(*added)->child = child;
    return error;
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                       const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                       cudaGraph_t childGraph) {
    struct node_list after = {(cudaGraphNode_t *)pDependencies, numDependencies};
    cudaError_t error = state_enter();
    error = state_leave(error ? error : add_child(pGraphNode, graph_of(graph), after, graph_of(childGraph)));
    if (error == cudaErrorNotSupported)
        cpu_report(CPU_REPORT_UNSUPPORTED, __func__, "child graphs more than %d deep", GRAPH_MOST_DEPTH);
    return error;
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t *pGraph) {
    RETURN_LOCKED(node_of(node) && node_of(node)->child ? ANSWER(pGraph, node_of(node)->child->object.handle)
                                                        : cudaErrorInvalidValue);
}
