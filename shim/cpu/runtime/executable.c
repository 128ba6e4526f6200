/* Instantiated graphs. A launch runs the nodes one after another, in an order that respects every edge. */
#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/capture.h"
#include "cpu/runtime/graph.h"

#include <stdlib.h>

#define INSTANTIATE_FLAGS                                                                                    \
    (cudaGraphInstantiateFlagAutoFreeOnLaunch | cudaGraphInstantiateFlagUpload |                             \
     cudaGraphInstantiateFlagDeviceLaunch | cudaGraphInstantiateFlagUseNodePriority)

/* Never changed once made, so that a launch is not disturbed by an update or by the executable's end. */
struct plan {
    struct kept_work **steps;
    size_t count;
};

struct executable {
    struct object object;
    struct graph *graph; /* its own copy */
    unsigned long long flags;
    struct kept_work *plan; /* NULL after a change */
};

static cudaError_t run_plan(void *payload) {
    const struct plan *plan = payload;
    for (size_t i = 0; i < plan->count && !state_sticky(); i++)
        runtime_set_sticky(plan->steps[i]->work.run(plan->steps[i]->work.payload));
    return cudaSuccess;
}

static void free_plan(void *payload) {
    struct plan *plan = payload;
    for (size_t i = 0; i < plan->count; i++)
        work_drop_unlocked(plan->steps[i]);
    free(plan->steps);
}

static void enqueue(struct node ***tail, struct node *node) {
    node->next_to_visit = NULL;
    **tail = node;
    *tail = &node->next_to_visit;
}

static cudaError_t add_steps(struct plan *plan, const struct graph *graph) {
    struct node *first = NULL, **tail = &first;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = node_of(graph->nodes.nodes[i]);
        if (!(node->mark = node->dependencies.count))
            enqueue(&tail, node);
    }
    size_t visited = 0;
    for (struct node *node = first; node; node = node->next_to_visit, visited++) {
        cudaError_t error = node->child ? add_steps(plan, node->child) : cudaSuccess;
        if (error)
            return error;
        if (node->work && !node->disabled) {
            if (!array_reserve(&plan->steps, plan->count, sizeof *plan->steps))
                return cudaErrorMemoryAllocation;
            plan->steps[plan->count++] = work_share(node->work);
        }
        for (size_t i = 0; i < node->dependents.count; i++)
            if (--node_of(node->dependents.nodes[i])->mark == 0)
                enqueue(&tail, node_of(node->dependents.nodes[i]));
    }
    bool has_cycle = visited < graph->nodes.count;
    return has_cycle ? cudaErrorInvalidValue : cudaSuccess;
}

static void forget_plan(struct executable *executable) {
    work_drop(executable->plan);
    executable->plan = NULL;
}

static cudaError_t make_plan(struct executable *executable) {
    if (executable->plan)
        return cudaSuccess;
    struct plan empty = {0};
    executable->plan = work_keep(
        (struct work){.run = run_plan, .release = free_plan, .payload = &empty, .copy_size = sizeof empty});
    if (!executable->plan)
        return cudaErrorMemoryAllocation;
    cudaError_t error = add_steps(executable->plan->work.payload, executable->graph);
    if (error)
        forget_plan(executable);
    return error;
}

static void destroy_executable(struct object *object) {
    struct executable *executable = (struct executable *)object;
    forget_plan(executable);
    if (executable->graph)
        graph_destroy(executable->graph);
    object_free(object);
}

static struct executable *executable_of(cudaGraphExec_t handle) {
    return object_find(handle, OBJECT_EXECUTABLE);
}

static cudaError_t instantiate(cudaGraphExec_t *handle, const struct graph *graph, unsigned long long flags) {
    if (!handle || !graph || (flags & ~INSTANTIATE_FLAGS))
        return cudaErrorInvalidValue;
    struct executable *executable = object_create(OBJECT_EXECUTABLE, sizeof *executable, destroy_executable);
    if (!executable)
        return cudaErrorMemoryAllocation;
    executable->flags = flags & ~cudaGraphInstantiateFlagUpload;
    executable->graph = graph_clone(graph, 0);
    cudaError_t error = executable->graph ? make_plan(executable) : cudaErrorMemoryAllocation;
    if (error)
        destroy_executable(&executable->object);
    else
        *handle = executable->object.handle;
    return error;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long flags) {
    if (flags & cudaGraphInstantiateFlagDeviceLaunch) {
        cpu_report(CPU_REPORT_UNSUPPORTED, __func__, "a graph that kernels launch");
        return runtime_result(cudaErrorNotSupported);
    }
    RETURN_LOCKED(instantiate(pGraphExec, graph_of(graph), flags));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags) {
    return cudaGraphInstantiate(pGraphExec, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                           cudaGraphInstantiateParams *instantiateParams) {
    if (!instantiateParams)
        return runtime_result(cudaErrorInvalidValue);
    cudaError_t error = cudaGraphInstantiate(pGraphExec, graph, instantiateParams->flags);
    instantiateParams->errNode_out = NULL;
    instantiateParams->result_out = error ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return error;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    RETURN_LOCKED(executable_of(graphExec)
                      ? (destroy_executable(&executable_of(graphExec)->object), cudaSuccess)
                      : cudaErrorInvalidValue);
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t graphExec, unsigned long long *flags) {
    RETURN_LOCKED(executable_of(graphExec) ? ANSWER(flags, executable_of(graphExec)->flags)
                                           : cudaErrorInvalidValue);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream) {
    cudaError_t error = state_enter();
    if (error || (error = capture_refuse_stream(stream)))
        return state_leave(error);
    return state_leave(executable_of(graphExec) ? make_plan(executable_of(graphExec))
                                                : cudaErrorInvalidValue);
}

static bool has_unfreed_allocation(const struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        const struct work *work = &plan->steps[i]->work;
        if (work->type == cudaGraphNodeTypeMemAlloc && ((struct allocation *)work->payload)->in_use)
            return true;
    }
    return false;
}

static cudaError_t run_shared_plan(void *payload) {
    return run_plan(((struct kept_work *)payload)->work.payload);
}

static void drop_shared_plan(void *payload) {
    work_drop_unlocked(payload);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    cudaError_t error = state_enter();
    struct executable *executable = executable_of(graphExec);
    if (error || (error = capture_refuse_stream(stream)) ||
        (error = executable ? make_plan(executable) : cudaErrorInvalidValue))
        return state_leave(error);
    if (!(executable->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) &&
        has_unfreed_allocation(executable->plan->work.payload))
        return state_leave(cudaErrorInvalidValue);
    struct work work = {.type = cudaGraphNodeTypeGraph,
                        .run = run_shared_plan,
                        .release = drop_shared_plan,
                        .payload = work_share(executable->plan)};
    state_unlock();
    return runtime_result(runtime_submit(stream, work));
}

struct node *executable_edit(cudaGraphExec_t handle, cudaGraphNode_t original) {
    struct executable *executable = executable_of(handle);
    if (!executable)
        return NULL;
    forget_plan(executable);
    return graph_find_clone(executable->graph, node_of(original));
}

static bool can_be_disabled(const struct node *node) {
    return node && node->type <= cudaGraphNodeTypeMemset;
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                    unsigned int isEnabled) {
    cudaError_t error = state_enter();
    struct node *node = executable_edit(hGraphExec, hNode);
    if (error || !can_be_disabled(node))
        return state_leave(error ? error : cudaErrorInvalidValue);
    node->disabled = !isEnabled;
    return state_leave(cudaSuccess);
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                    unsigned int *isEnabled) {
    cudaError_t error = state_enter();
    const struct node *node = executable_edit(hGraphExec, hNode);
    return state_leave(error                   ? error
                       : can_be_disabled(node) ? ANSWER(isEnabled, !node->disabled)
                                               : cudaErrorInvalidValue);
}

/* Nodes are paired in the order in which they were added. */
static cudaGraphExecUpdateResultInfo compare(const struct graph *old, const struct graph *new) {
    if (old->nodes.count != new->nodes.count)
        return (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateErrorTopologyChanged};
    for (size_t i = 0; i < old->nodes.count; i++) {
        const struct node *before = node_of(old->nodes.nodes[i]), *after = node_of(new->nodes.nodes[i]);
        cudaGraphExecUpdateResultInfo info = {cudaGraphExecUpdateErrorTopologyChanged, new->nodes.nodes[i],
                                              NULL};
        if (before->dependencies.count != after->dependencies.count)
            return info;
        for (size_t j = 0; j < before->dependencies.count; j++) {
            info.errorFromNode = after->dependencies.nodes[j];
            if (node_of(before->dependencies.nodes[j])->index != node_of(info.errorFromNode)->index)
                return info;
        }
        if (before->type != after->type || !before->child != !after->child)
            return (cudaGraphExecUpdateResultInfo){cudaGraphExecUpdateErrorNodeTypeChanged, info.errorNode,
                                                   NULL};
        if (before->child && (info = compare(before->child, after->child)).result)
            return info;
    }
    return (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateSuccess};
}

static void take_work(struct graph *old, const struct graph *new) {
    for (size_t i = 0; i < old->nodes.count; i++) {
        struct node *before = node_of(old->nodes.nodes[i]), *after = node_of(new->nodes.nodes[i]);
        work_drop(before->work);
        before->work = work_share(after->work);
        if (before->child)
            take_work(before->child, after->child);
    }
}

static cudaError_t update(struct executable *executable, const struct graph *graph,
                          cudaGraphExecUpdateResultInfo *info) {
    if (!executable || !graph || !info)
        return cudaErrorInvalidValue;
    if ((*info = compare(executable->graph, graph)).result)
        return cudaErrorGraphExecUpdateFailure;
    forget_plan(executable);
    take_work(executable->graph, graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t hGraphExec, cudaGraph_t hGraph,
                                cudaGraphExecUpdateResultInfo *resultInfo) {
    RETURN_LOCKED(update(executable_of(hGraphExec), graph_of(hGraph), resultInfo));
}
