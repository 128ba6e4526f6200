#include "support.h"

static cudaGraph_t graph;
static cudaGraphExec_t executable;
static cudaGraphNode_t fill, copy, call, empty;
static int calls, other_calls;

static struct cudaMemsetParams fill_of(unsigned value) {
    return (struct cudaMemsetParams){device, 64, value, 4, 5, 3};
}

static struct cudaMemcpy3DParms copy_to(size_t offset) {
    return (struct cudaMemcpy3DParms){.srcPtr = {device, 100, 100, 1},
                                      .dstPtr = {device + offset, 100, 100, 1},
                                      .extent = {100, 1, 1},
                                      .kind = cudaMemcpyDeviceToDevice};
}

/* The copy is added first but runs second. */
static void build(void) {
    struct cudaMemsetParams filling = fill_of(0x01020304);
    struct cudaMemcpy3DParms copying = copy_to(1000);
    REQUIRE(cudaGraphCreate(&graph, 0));
    REQUIRE(cudaGraphAddMemcpyNode(&copy, graph, NULL, 0, &copying));
    REQUIRE(cudaGraphAddMemsetNode(&fill, graph, NULL, 0, &filling));
    REQUIRE(cudaGraphAddDependencies(graph, &fill, &copy, NULL, 1));
    REQUIRE(cudaGraphAddHostNode(&call, graph, &fill, 1, &(struct cudaHostNodeParams){count_call, &calls}));
    REQUIRE(cudaGraphAddEmptyNode(&empty, graph, (cudaGraphNode_t[]){copy, call}, 2));
}

static cudaError_t run_once(cudaGraph_t which) {
    cudaGraphExec_t once;
    cudaError_t error = cudaGraphInstantiateWithFlags(&once, which, 0);
    if (!error && !(error = cudaGraphLaunch(once, stream)))
        error = cudaGraphExecDestroy(once);
    return error;
}

static void structure_cases(void) {
    cudaGraphNode_t nodes[8], targets[8], found = NULL;
    enum cudaGraphNodeType type;
    cudaGraph_t clone;
    size_t count = 8;
    begin_case("graph structure");
    build();
    OBSERVE_ANSWER(cudaGraphGetNodes(graph, nodes, &count), count);
    OBSERVE(nodes[0] == copy && nodes[3] == empty && !nodes[7]);
    for (size_t i = 0; i < count; i++)
        OBSERVE_ANSWER(cudaGraphNodeGetType(nodes[i], &type), type);
    OBSERVE_ANSWER(cudaGraphGetEdges(graph, nodes, targets, NULL, &count), count);
    OBSERVE_ANSWER(cudaGraphNodeGetDependentNodes(fill, nodes, NULL, &count), count);
    OBSERVE_ANSWER(cudaGraphNodeGetDependencies(copy, nodes, NULL, &count), nodes[0] == fill);
    OBSERVE_ANSWER(cudaGraphGetRootNodes(graph, nodes, &count), nodes[0] == fill);
    OBSERVE(cudaGraphClone(&clone, graph));
    OBSERVE_ANSWER(cudaGraphNodeFindInClone(&found, fill, clone), found != fill);
    OBSERVE(cudaGraphDestroyNode(found));
    OBSERVE_EFFECT(run_once(clone));
    OBSERVE_EFFECT(run_once(graph));
    OBSERVE(calls);

    begin_case("bad structure");
    OBSERVE(cudaGraphCreate(&clone, 1));
    OBSERVE(cudaGraphAddDependencies(graph, &fill, &copy, NULL, 1));
    OBSERVE(cudaGraphAddDependencies(graph, &fill, &fill, NULL, 1));
    OBSERVE(cudaGraphRemoveDependencies(graph, &fill, &empty, NULL, 1));
    OBSERVE(cudaGraphAddEmptyNode(&found, graph, (cudaGraphNode_t[]){copy, copy}, 2));
    OBSERVE(cudaGraphAddEmptyNode(&found, clone, &copy, 1));
    OBSERVE(cudaGraphAddEmptyNode(&found, graph, NULL, 1));
    OBSERVE(
        cudaGraphAddMemsetNode(&found, graph, NULL, 0, &(struct cudaMemsetParams){device, 0, 0, 3, 1, 1}));
    OBSERVE(
        cudaGraphAddMemsetNode(&found, graph, NULL, 0, &(struct cudaMemsetParams){device, 0, 0, 1, 0, 1}));
    OBSERVE(cudaGraphAddMemcpyNode1D(&found, graph, NULL, 0, device, pinned, 0, cudaMemcpyDefault));
    OBSERVE(cudaGraphAddMemcpyNode1D(&found, graph, NULL, 0, device, pinned, 5000, cudaMemcpyDefault));
    OBSERVE(cudaGraphAddDependencies(graph, &empty, &fill, NULL, 1));
    OBSERVE(run_once(graph));
    OBSERVE(cudaGraphRemoveDependencies(graph, &empty, &fill, NULL, 1));
    OBSERVE(cudaGraphDestroy(NULL));
    OBSERVE(cudaGraphLaunch(NULL, stream));
    OBSERVE(cudaGraphExecDestroy(NULL));
}

static void update_cases(void) {
    struct cudaMemsetParams filling = fill_of(7);
    struct cudaMemcpy3DParms copying = copy_to(2000);
    struct cudaHostNodeParams calling = {count_call, &other_calls};
    cudaGraphExecUpdateResultInfo result;
    unsigned long long flags = 9;
    unsigned enabled = 9;
    begin_case("update of a graph");
    build();
    cudaGraphInstantiateParams parameters = {.result_out = 9};
    OBSERVE_ANSWER(cudaGraphInstantiateWithParams(&executable, graph, &parameters), parameters.result_out);
    OBSERVE_ANSWER(cudaGraphExecGetFlags(executable, &flags), flags);
    OBSERVE(cudaGraphUpload(executable, stream));
    OBSERVE(cudaGraphMemsetNodeSetParams(fill, &filling));
    OBSERVE(cudaGraphMemcpyNodeSetParams(copy, &copying));
    OBSERVE(cudaGraphHostNodeSetParams(call, &calling));
    OBSERVE(cudaGraphMemsetNodeSetParams(copy, &filling));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    OBSERVE_ANSWER(cudaGraphExecUpdate(executable, graph, &result), result.result);
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    OBSERVE(other_calls);
    OBSERVE(cudaGraphMemcpyNodeSetParams1D(copy, device + 500, other_device, 9, cudaMemcpyDeviceToDevice));
    OBSERVE_EFFECT(run_once(graph));

    begin_case("update of an executable");
    filling.value = 8;
    copying = copy_to(3000);
    calling.userData = &calls;
    OBSERVE(cudaGraphExecMemsetNodeSetParams(executable, fill, &filling));
    OBSERVE(cudaGraphExecMemcpyNodeSetParams(executable, copy, &copying));
    OBSERVE(cudaGraphExecHostNodeSetParams(executable, call, &calling));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    OBSERVE(calls);
    OBSERVE(cudaGraphExecMemcpyNodeSetParams1D(executable, copy, device, other_device, 9,
                                               cudaMemcpyDeviceToDevice));
    OBSERVE(cudaGraphNodeSetEnabled(executable, fill, 0));
    OBSERVE_ANSWER(cudaGraphNodeGetEnabled(executable, fill, &enabled), enabled);
    OBSERVE(cudaGraphNodeSetEnabled(executable, call, 0));
    REQUIRE(cudaMemset(device, 0, 500));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));

    begin_case("update refused");
    cudaGraphNode_t added;
    OBSERVE(cudaGraphExecMemsetNodeSetParams(executable, copy, &filling));
    REQUIRE(cudaGraphAddEmptyNode(&added, graph, NULL, 0));
    OBSERVE_ANSWER(cudaGraphExecUpdate(executable, graph, &result), result.result);
    build();
    REQUIRE(cudaGraphDestroyNode(empty));
    REQUIRE(cudaGraphAddHostNode(&added, graph, (cudaGraphNode_t[]){copy, call}, 2, &calling));
    OBSERVE_ANSWER(cudaGraphExecUpdate(executable, graph, &result), result.result);
}

static void other_node_cases(void) {
    cudaGraph_t parent, child = NULL;
    cudaGraphNode_t nodes[3];
    cudaEvent_t events[2];
    float milliseconds = -1;
    size_t count = 0;
    begin_case("child graph and events");
    build();
    REQUIRE(cudaGraphCreate(&parent, 0));
    REQUIRE(cudaEventCreate(&events[0]));
    REQUIRE(cudaEventCreate(&events[1]));
    REQUIRE(cudaEventRecord(events[0], stream));
    OBSERVE(cudaGraphAddEventWaitNode(&nodes[0], parent, NULL, 0, events[0]));
    OBSERVE(cudaGraphAddChildGraphNode(&nodes[1], parent, &nodes[0], 1, graph));
    OBSERVE(cudaGraphAddEventRecordNode(&nodes[2], parent, &nodes[1], 1, events[1]));
    REQUIRE(cudaGraphDestroy(graph));
    OBSERVE(cudaGraphChildGraphNodeGetGraph(nodes[1], &child));
    OBSERVE_ANSWER(cudaGraphGetNodes(child, NULL, &count), count);
    OBSERVE(cudaGraphChildGraphNodeGetGraph(nodes[0], &child));
    OBSERVE_EFFECT(run_once(parent));
    OBSERVE_ANSWER(cudaEventElapsedTime(&milliseconds, events[0], events[1]), milliseconds >= 0);

    begin_case("allocation nodes");
    struct cudaMemAllocNodeParams allocation = {
        .poolProps = {.allocType = cudaMemAllocationTypePinned,
                      .location = {.type = cudaMemLocationTypeDevice, .id = 0}},
        .bytesize = 100};
    REQUIRE(cudaGraphCreate(&graph, 0));
    OBSERVE(cudaGraphAddMemAllocNode(&nodes[0], graph, NULL, 0, &allocation));
    OBSERVE(cudaGraphAddMemcpyNode1D(&nodes[1], graph, &nodes[0], 1, allocation.dptr, pinned, 100,
                                     cudaMemcpyDefault));
    OBSERVE(cudaGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, device, allocation.dptr, 100,
                                     cudaMemcpyDefault));
    OBSERVE(cudaGraphAddMemFreeNode(&nodes[0], graph, &nodes[2], 1, allocation.dptr));
    OBSERVE(cudaGraphAddMemFreeNode(&nodes[0], graph, &nodes[2], 1, device));
    OBSERVE_EFFECT(run_once(graph));
}

void graph_cases(void) {
    structure_cases();
    update_cases();
    other_node_cases();
}
