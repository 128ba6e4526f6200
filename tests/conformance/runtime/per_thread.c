/* Built with CUDA_API_PER_THREAD_DEFAULT_STREAM, so that stream 0 is each thread's own. */
#include "support.h"

static unsigned long long first_id;

static void *use_own_stream(void *unused) {
    enum cudaStreamCaptureStatus status = 9;
    unsigned long long id = 0;
    OBSERVE_ANSWER(cudaStreamIsCapturing(NULL, &status), status);
    OBSERVE_ANSWER(cudaStreamGetId(NULL, &id), id == first_id);
    OBSERVE(cudaMemset(device + 2000, 3, 10));
    OBSERVE(cudaStreamSynchronize(NULL));
    return unused;
}

void conformance_run(void) {
    unsigned long long id = 0;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    begin_case("capture of the default stream");
    OBSERVE(cudaStreamGetId(NULL, &first_id));
    OBSERVE_ANSWER(cudaStreamGetId(cudaStreamPerThread, &id), id == first_id);
    OBSERVE_ANSWER(cudaStreamGetId(cudaStreamLegacy, &id), id == first_id);
    OBSERVE(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeThreadLocal));
    OBSERVE(cudaMemsetAsync(device, 1, 100, NULL));
    OBSERVE(cuMemsetD32Async((CUdeviceptr)device, 0x12345678, 5, NULL));
    run_in_thread(use_own_stream);
    OBSERVE_EFFECT(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, NULL));

    begin_case("a waiting copy during a capture");
    REQUIRE(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeRelaxed));
    OBSERVE(cudaMemcpy(device, host, 1, cudaMemcpyHostToDevice));
    OBSERVE(cudaStreamEndCapture(NULL, &graph));

    begin_case("a plain memset during a capture");
    REQUIRE(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeRelaxed));
    OBSERVE(cudaMemset(device, 0, 1));
    OBSERVE(cudaStreamEndCapture(NULL, &graph));
}
