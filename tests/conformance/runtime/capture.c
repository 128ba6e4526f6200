#include "support.h"

static cudaStream_t side, idle;
static cudaEvent_t fork_event, join_event, old_event;
static cudaGraph_t graph;
static void *ordered, *managed;

static void observe_status(cudaStream_t which) {
    enum cudaStreamCaptureStatus status = 9;
    cudaError_t error = cudaStreamIsCapturing(which, &status);
    OBSERVE(error ? (int)error : (int)status);
}

static void observe_shape(void) {
    size_t nodes = 0, edges = 0;
    OBSERVE_ANSWER(cudaGraphGetNodes(graph, NULL, &nodes), nodes);
    OBSERVE_ANSWER(cudaGraphGetEdges(graph, NULL, NULL, NULL, &edges), edges);
}

static void fork_to_side(void) {
    REQUIRE(cudaEventRecord(fork_event, stream));
    REQUIRE(cudaStreamWaitEvent(side, fork_event, 0));
}

static void replay_cases(void) {
    cudaGraphExec_t executable;
    int calls = 0;
    begin_case("capture and replay");
    OBSERVE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OBSERVE(cudaMemsetAsync(device, 1, 300, stream));
    fork_to_side();
    observe_status(side);
    OBSERVE(cudaMemcpyAsync(device + 100, pinned, 50, cudaMemcpyHostToDevice, side));
    OBSERVE(cudaLaunchHostFunc(stream, count_call, &calls));
    OBSERVE(cudaEventRecord(join_event, side));
    OBSERVE(cudaStreamWaitEvent(stream, join_event, 0));
    OBSERVE(cudaMemcpyAsync(device + 1000, device, 300, cudaMemcpyDeviceToDevice, stream));
    OBSERVE_EFFECT(cudaStreamEndCapture(stream, &graph));
    observe_status(side);
    observe_shape();
    OBSERVE(cudaGraphInstantiate(&executable, graph, 0));
    OBSERVE(cudaGraphDestroy(graph));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    pinned[3]++;
    OBSERVE_EFFECT(cudaGraphLaunch(executable, NULL));
    OBSERVE(calls);

    begin_case("an event after its capture");
    OBSERVE(cudaEventQuery(join_event));
    OBSERVE(cudaStreamWaitEvent(stream, join_event, 0));

    begin_case("launch during a capture");
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OBSERVE(cudaGraphLaunch(executable, stream));
    OBSERVE(cudaStreamEndCapture(stream, &graph));
    OBSERVE(cudaGraphExecDestroy(executable));
}

static void allocation_cases(void) {
    cudaGraphExec_t executable;
    void *scratch = NULL;
    for (int frees = 0; frees < 3; frees++) {
        begin_case(
            (const char *[]){"allocation kept", "allocation freed", "allocation freed on launch"}[frees]);
        REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OBSERVE(cudaMallocAsync(&scratch, 100, stream));
        OBSERVE(cudaMemsetAsync(scratch, 5, 100, stream));
        OBSERVE(cudaMemcpyAsync(device, scratch, 100, cudaMemcpyDeviceToDevice, stream));
        if (frees == 1)
            OBSERVE(cudaFreeAsync(scratch, stream));
        OBSERVE(cudaStreamEndCapture(stream, &graph));
        observe_shape();
        OBSERVE(cudaGraphInstantiate(&executable, graph,
                                     frees == 2 ? cudaGraphInstantiateFlagAutoFreeOnLaunch : 0));
        OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
        OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
        if (frees != 1)
            OBSERVE(cudaFree(scratch));
        OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
        REQUIRE(cudaGraphExecDestroy(executable));
        REQUIRE(cudaGraphDestroy(graph));
    }
}

static void information_cases(void) {
    enum cudaStreamCaptureStatus status = 9;
    const cudaGraphNode_t *frontier = NULL;
    const cudaGraphEdgeData *edges = NULL;
    cudaGraphNode_t first;
    cudaGraph_t during = NULL;
    unsigned long long id = 0;
    size_t count = 9;
    begin_case("capture information");
    REQUIRE(cudaGraphCreate(&graph, 0));
    REQUIRE(cudaGraphAddEmptyNode(&first, graph, NULL, 0));
    OBSERVE(cudaStreamUpdateCaptureDependencies(stream, &first, NULL, 1, 0));
    OBSERVE(cudaStreamBeginCaptureToGraph(stream, graph, &first, NULL, 1, cudaStreamCaptureModeRelaxed));
    REQUIRE(cudaMemsetAsync(device, 1, 1, stream));
    OBSERVE(cudaStreamUpdateCaptureDependencies(stream, &first, NULL, 1, cudaStreamAddCaptureDependencies));
    OBSERVE_ANSWER(cudaStreamGetCaptureInfo(stream, &status, &id, &during, &frontier, &edges, &count),
                   status);
    OBSERVE(count);
    OBSERVE(during == graph && id && frontier && edges && !edges->type);
    OBSERVE(cudaEventRecordWithFlags(join_event, stream, cudaEventRecordExternal));
    OBSERVE(cudaStreamWaitEvent(stream, old_event, cudaEventWaitExternal));
    OBSERVE_ANSWER(cudaStreamEndCapture(stream, &during), during == graph);
    observe_shape();

    begin_case("bad start and end");
    OBSERVE(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeGlobal));
    OBSERVE(cudaStreamBeginCapture(stream, 9));
    OBSERVE(cudaStreamEndCapture(stream, &graph));
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    OBSERVE_ANSWER(cudaThreadExchangeStreamCaptureMode(&mode), mode);
    OBSERVE_ANSWER(cudaThreadExchangeStreamCaptureMode(&mode), mode);
}

static void *allocate(void *unused) {
    void *pointer;
    OBSERVE(cudaMalloc(&pointer, 100));
    return unused;
}

static void *end_capture(void *unused) {
    OBSERVE(cudaStreamEndCapture(stream, &graph));
    return unused;
}

static void ignore_callback(cudaStream_t called_for, cudaError_t status, void *data) {
    (void)called_for, (void)status, (void)data;
}

#define DISTURBANCE_COUNT 31

static void disturb(int way) {
    void *pointer;
    switch (way) {
    case 0: allocate(NULL); break;
    case 1: run_in_thread(allocate); break;
    case 2: OBSERVE(cudaMallocHost(&pointer, 100)); break;
    case 3: OBSERVE(cudaFree(NULL)); break;
    case 4: OBSERVE(cudaStreamSynchronize(stream)); break;
    case 5: OBSERVE(cudaStreamQuery(stream)); break;
    case 6: OBSERVE(cudaStreamSynchronize(idle)); break;
    case 7: OBSERVE(cudaDeviceSynchronize()); break;
    case 8: OBSERVE(cudaMemcpy(device, host, 1, cudaMemcpyHostToDevice)); break;
    case 9: OBSERVE(cudaMemsetAsync(device, 0, 1, NULL)); break;
    case 10: observe_status(NULL); break;
    case 11: OBSERVE(cudaEventQuery(old_event)); break;
    case 12: OBSERVE(cudaEventSynchronize(fork_event)); break;
    case 13: OBSERVE(cudaStreamWaitEvent(stream, old_event, 0)); break;
    case 14: OBSERVE(cudaStreamAddCallback(stream, ignore_callback, NULL, 0)); break;
    case 15: OBSERVE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); break;
    case 16: OBSERVE(cudaMemsetAsync(device, 0, 1, side)); break;
    case 17: OBSERVE(cudaStreamEndCapture(side, &graph)); break;
    case 18: run_in_thread(end_capture); break;
    case 19: OBSERVE(cudaMallocAsync(&pointer, 100, idle)); break;
    case 20: OBSERVE(cudaFreeAsync(other_device, stream)); break;
    case 21: OBSERVE(cudaMemsetAsync(device, 0, 1, idle)); break;
    case 22: OBSERVE(cudaMemcpyAsync(device, host, 1, cudaMemcpyHostToDevice, stream)); break;
    case 23: OBSERVE(cudaFreeAsync(ordered, idle)); break;
    case 24:
        OBSERVE(cudaMemPrefetchAsync(
            managed, 1, (struct cudaMemLocation){.type = cudaMemLocationTypeDevice, .id = 0}, 0, stream));
        break;
    case 25: OBSERVE(cudaStreamAttachMemAsync(stream, managed, 0, cudaMemAttachGlobal)); break;
    case 26:
        OBSERVE(cudaHostRegister(host, 1, 0));
        OBSERVE(cudaHostUnregister(host));
        break;
    case 27: OBSERVE(cudaEventElapsedTime(&(float){0}, old_event, old_event)); break;
    case 28: OBSERVE(cudaMemGetInfo(&(size_t){0}, &(size_t){0})); break;
    case 29: OBSERVE(cudaMallocManaged(&pointer, 100, cudaMemAttachGlobal)); break;
    default: OBSERVE(cudaStreamWaitEvent(NULL, fork_event, 0)); break;
    }
}

static void disturbance_cases(void) {
    for (int way = 0; way < DISTURBANCE_COUNT; way++) {
        conformance_case("disturbance %d in each mode", way);
        for (int mode = cudaStreamCaptureModeGlobal; mode <= cudaStreamCaptureModeRelaxed; mode++) {
            REQUIRE(cudaStreamCreate(&stream));
            REQUIRE(cudaStreamCreate(&side));
            REQUIRE(cudaMallocAsync(&ordered, 100, idle));
            REQUIRE(cudaStreamBeginCapture(stream, mode));
            REQUIRE(cudaMemsetAsync(device, 0, 1, stream));
            fork_to_side();
            disturb(way);
            observe_status(stream);
            OBSERVE(cudaMemsetAsync(device, 0, 1, stream));
            OBSERVE(cudaStreamEndCapture(stream, &graph));
        }
    }
}

void capture_cases(void) {
    REQUIRE(cudaStreamCreate(&side));
    REQUIRE(cudaStreamCreateWithFlags(&idle, cudaStreamNonBlocking));
    REQUIRE(cudaEventCreate(&fork_event));
    REQUIRE(cudaEventCreate(&join_event));
    REQUIRE(cudaEventCreate(&old_event));
    REQUIRE(cudaEventRecord(old_event, idle));
    REQUIRE(cudaMallocManaged(&managed, 100, cudaMemAttachGlobal));
    replay_cases();
    allocation_cases();
    information_cases();
    disturbance_cases();
}
