/* Graph nodes that launch a kernel. */
#include "cpu/runtime/driver.h"

#include "cpu/module.h"
#include "cpu/runtime/node.h"

#include <string.h>

static struct built build_launch(const struct cudaKernelNodeParams *launch) {
    if (!launch)
        return (struct built){.error = cudaErrorInvalidValue};
    if (launch->extra) {
        cpu_report(CPU_REPORT_UNSUPPORTED, "cudaGraphAddKernelNode", "arguments packed in `extra`");
        return (struct built){.error = cudaErrorNotSupported};
    }
    return BUILD(cudaGraphNodeTypeKernel,
                 cudaLaunchKernel(launch->func, launch->gridDim, launch->blockDim, launch->kernelParams,
                                  launch->sharedMemBytes, STREAM_COLLECTOR));
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaKernelNodeParams *pNodeParams) {
    return node_add(pGraphNode, graph, pDependencies, numDependencies, build_launch(pNodeParams));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const struct cudaKernelNodeParams *pNodeParams) {
    return node_set(node, build_launch(pNodeParams));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *pNodeParams) {
    return node_set_in(hGraphExec, node, build_launch(pNodeParams));
}

static struct built build_old_launch(const CUDA_KERNEL_NODE_PARAMS_v1 *launch) {
    if (!launch)
        return (struct built){.error = cudaErrorInvalidValue};
    return BUILD(cudaGraphNodeTypeKernel,
                 (cudaError_t)cuLaunchKernel(launch->func, launch->gridDimX, launch->gridDimY,
                                             launch->gridDimZ, launch->blockDimX, launch->blockDimY,
                                             launch->blockDimZ, launch->sharedMemBytes, STREAM_COLLECTOR,
                                             launch->kernelParams, launch->extra));
}

/* The newer parameters begin as the older do. */
static struct built build_new_launch(const CUDA_KERNEL_NODE_PARAMS *launch) {
    if (!launch)
        return build_old_launch(NULL);
    CUDA_KERNEL_NODE_PARAMS_v1 old;
    memcpy(&old, launch, sizeof old);
    old.func = launch->func ? launch->func : (CUfunction)launch->kern;
    return build_old_launch(&old);
}

CUresult cuGraphAddKernelNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                              size_t numDependencies, const CUDA_KERNEL_NODE_PARAMS_v1 *nodeParams) {
    RETURN_FORWARDED(NEEDS_INIT, node_add(phGraphNode, hGraph, dependencies, numDependencies,
                                          build_old_launch(nodeParams)));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS_v1 *nodeParams) {
    RETURN_FORWARDED(NEEDS_INIT, node_set(hNode, build_old_launch(nodeParams)));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS_v1 *nodeParams) {
    RETURN_FORWARDED(NEEDS_INIT, node_set_in(hGraphExec, hNode, build_old_launch(nodeParams)));
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                                 size_t numDependencies, const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    RETURN_FORWARDED(NEEDS_INIT, node_add(phGraphNode, hGraph, dependencies, numDependencies,
                                          build_new_launch(nodeParams)));
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    RETURN_FORWARDED(NEEDS_INIT, node_set(hNode, build_new_launch(nodeParams)));
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec hGraphExec, CUgraphNode hNode,
                                           const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    RETURN_FORWARDED(NEEDS_INIT, node_set_in(hGraphExec, hNode, build_new_launch(nodeParams)));
}
