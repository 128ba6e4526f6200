#define __CUDA_API_VERSION_INTERNAL
#include "support.h"

#define DEVICE ((CUdeviceptr)device)

static CUevent event;
static int calls;

static void count_callback(CUstream called_for, CUresult status, void *counter) {
    *(int *)counter += called_for == stream && !status ? 10 : 100;
}

static void stream_and_event_cases(void) {
    CUstream created = NULL;
    CUcontext context = NULL, current = NULL;
    unsigned long long id = 0, other_id = 0;
    unsigned flags = 9;
    int number = 9;
    begin_case("driver's streams");
    REQUIRE(cuCtxGetCurrent(&current));
    OBSERVE(cuStreamCreate(&created, CU_STREAM_NON_BLOCKING));
    OBSERVE_ANSWER(cuStreamGetFlags(created, &flags), flags);
    OBSERVE(cuStreamDestroy_v2(created));
    OBSERVE(cuStreamCreateWithPriority(&created, 0, -1));
    OBSERVE_ANSWER(cuStreamGetPriority(created, &number), number);
    OBSERVE_ANSWER(cuStreamGetDevice(created, &number), number);
    OBSERVE_ANSWER(cuStreamGetCtx(created, &context), context == current);
    REQUIRE(cudaStreamGetId(created, &other_id));
    OBSERVE_ANSWER(cuStreamGetId(created, &id), id == other_id);
    CUstreamAttrValue value = {.syncPolicy = CU_SYNC_POLICY_SPIN};
    OBSERVE(cuStreamSetAttribute(created, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    OBSERVE(cuStreamCopyAttributes(stream, created));
    value.syncPolicy = 0;
    OBSERVE_ANSWER(cuStreamGetAttribute(stream, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value),
                   value.syncPolicy);
    OBSERVE(cuStreamQuery(created));
    OBSERVE(cuStreamAddCallback(stream, count_callback, &calls, 0));
    OBSERVE(cuLaunchHostFunc(stream, count_call, &calls));
    OBSERVE_ANSWER(cuStreamSynchronize(stream), calls);

    begin_case("driver's events");
    CUevent end = NULL;
    float milliseconds = -1;
    OBSERVE(cuEventCreate(&event, 0));
    OBSERVE(cuEventCreate(&end, CU_EVENT_BLOCKING_SYNC));
    OBSERVE(cuEventElapsedTime(&milliseconds, event, end));
    OBSERVE(cuEventRecord(event, stream));
    OBSERVE(cuStreamWaitEvent(created, event, 0));
    OBSERVE(cuEventRecordWithFlags(end, created, 0));
    OBSERVE(cuEventSynchronize(end));
    OBSERVE(cuEventQuery(event));
    OBSERVE_ANSWER(cuEventElapsedTime_v2(&milliseconds, event, end), milliseconds >= 0);
    OBSERVE(cuEventDestroy_v2(end));
}

static void replay_cases(void) {
    CUstreamCaptureStatus status = 9;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUgraphNode node = NULL;
    const CUgraphNode *frontier = NULL;
    cuuint64_t id = 0, flags = 9;
    size_t count = 9;
    unsigned enabled = 9;
    begin_case("driver's capture");
    OBSERVE_ANSWER(cuThreadExchangeStreamCaptureMode(&mode), mode);
    OBSERVE(cuStreamBeginCapture_v2(stream, mode));
    OBSERVE_ANSWER(cuStreamIsCapturing(stream, &status), status);
    OBSERVE_ANSWER(cuStreamGetCaptureInfo(stream, &status, &id), id != 0);
    OBSERVE_ANSWER(cuStreamGetCaptureInfo_v2(stream, &status, &id, &graph, &frontier, &count), count);
    OBSERVE(cuMemsetD16Async(DEVICE, 0x1234, 50, stream));
    OBSERVE(cuStreamUpdateCaptureDependencies(stream, NULL, 0, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    OBSERVE(cuStreamUpdateCaptureDependencies_v2(stream, NULL, NULL, 0, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    OBSERVE_ANSWER(cuStreamGetCaptureInfo_v3(stream, &status, &id, &graph, &frontier, NULL, &count), count);
    node = count ? frontier[0] : NULL;
    OBSERVE_EFFECT(cuStreamEndCapture(stream, &graph));
    OBSERVE(cuGraphInstantiate(&executable, graph, NULL, NULL, 0));
    OBSERVE(cuGraphExecDestroy(executable));
    OBSERVE(cuGraphInstantiate_v2(&executable, graph, NULL, NULL, 0));
    OBSERVE(cuGraphUpload(executable, stream));
    OBSERVE_EFFECT(cuGraphLaunch(executable, stream));
    OBSERVE(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OBSERVE_ANSWER(cuGraphExecGetFlags(executable, &flags), flags);
    OBSERVE(cuGraphNodeSetEnabled(executable, node, 0));
    OBSERVE_ANSWER(cuGraphNodeGetEnabled(executable, node, &enabled), enabled);
    CUgraphExecUpdateResultInfo result = {.result = 9};
    OBSERVE_ANSWER(cuGraphExecUpdate_v2(executable, graph, &result), result.result);
    OBSERVE_ANSWER(cuGraphExecUpdate(executable, graph, &node, &result.result), result.result);
    OBSERVE(cuGraphDestroy(graph));
}

static void building_cases(void) {
    CUgraph graph = NULL, clone = NULL;
    CUgraphExec executable = NULL;
    CUgraphNode nodes[7] = {0};
    CUgraphNodeType type;
    CUcontext context = NULL;
    size_t count = 9;
    begin_case("driver's graphs");
    REQUIRE(cuCtxGetCurrent(&context));
    OBSERVE(cuGraphCreate(&graph, 0));
    OBSERVE(cuGraphAddMemsetNode(&nodes[0], graph, NULL, 0, &(CUDA_MEMSET_NODE_PARAMS){DEVICE, 0, 7, 2, 9, 1},
                                 context));
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = DEVICE,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = DEVICE + 100,
                          .WidthInBytes = 30,
                          .Height = 1,
                          .Depth = 1};
    OBSERVE(cuGraphAddMemcpyNode(&nodes[1], graph, nodes, 1, &copy, context));
    OBSERVE(cuGraphAddHostNode(&nodes[2], graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){count_call, &calls}));
    OBSERVE(cuGraphAddEmptyNode(&nodes[3], graph, NULL, 0));
    OBSERVE(cuGraphAddDependencies(graph, &nodes[0], &nodes[2], 1));
    OBSERVE(cuGraphAddDependencies_v2(graph, &nodes[0], &nodes[3], NULL, 1));
    OBSERVE_ANSWER(cuGraphGetEdges(graph, NULL, NULL, &count), count);
    OBSERVE_ANSWER(cuGraphNodeGetDependencies(nodes[2], NULL, &count), count);
    OBSERVE_ANSWER(cuGraphNodeGetDependentNodes(nodes[0], NULL, &count), count);
    OBSERVE(cuGraphRemoveDependencies(graph, &nodes[0], &nodes[2], 1));
    OBSERVE(cuGraphRemoveDependencies_v2(graph, &nodes[0], &nodes[3], NULL, 1));
    OBSERVE_ANSWER(cuGraphGetEdges_v2(graph, NULL, NULL, NULL, &count), count);
    OBSERVE_ANSWER(cuGraphNodeGetDependencies_v2(nodes[2], NULL, NULL, &count), count);
    OBSERVE_ANSWER(cuGraphNodeGetDependentNodes_v2(nodes[0], NULL, NULL, &count), count);
    OBSERVE_ANSWER(cuGraphGetRootNodes(graph, NULL, &count), count);
    OBSERVE(cuGraphClone(&clone, graph));
    OBSERVE(cuGraphNodeFindInClone(&nodes[4], nodes[2], clone));
    OBSERVE_ANSWER(cuGraphNodeGetType(nodes[4], &type), type);
    OBSERVE(cuGraphDestroyNode(nodes[3]));
    OBSERVE(cuGraphAddChildGraphNode(&nodes[4], graph, &nodes[1], 2, clone));
    OBSERVE(cuGraphChildGraphNodeGetGraph(nodes[4], &clone));
    OBSERVE_ANSWER(cuGraphGetNodes(clone, NULL, &count), count);
    OBSERVE(cuGraphAddEventWaitNode(&nodes[5], graph, NULL, 0, event));
    OBSERVE(cuGraphAddEventRecordNode(&nodes[6], graph, &nodes[4], 2, event));
    REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OBSERVE_EFFECT(cuGraphLaunch(executable, stream));
    OBSERVE(calls);
}

void driver_stream_cases(void) {
    stream_and_event_cases();
    replay_cases();
    building_cases();
}
