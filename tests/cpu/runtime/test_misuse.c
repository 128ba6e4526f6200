/* What a GPU's libraries cannot be asked, because they crash on it or word the answer in their own way. */
#include "cpu/process.h"
#include "os/memory.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

static void refuses_stale_and_invented_handles(void **state) {
    (void)state;
    cudaStream_t stream, successor;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    assert_success(cudaStreamCreate(&stream));
    assert_success(cudaStreamDestroy(stream));
    assert_success(cudaStreamCreate(&successor));
    assert_int_equal(cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
    assert_int_equal(cudaStreamDestroy(stream), cudaErrorInvalidResourceHandle);
    assert_int_equal(cudaEventQuery((cudaEvent_t)successor), cudaErrorInvalidResourceHandle);
    assert_success(cudaEventCreate(&event));
    for (uintptr_t invented = 3; invented; invented <<= 1)
        assert_int_equal(cudaEventRecord(event, (cudaStream_t)invented), cudaErrorInvalidResourceHandle);
    assert_success(cudaGraphCreate(&graph, 0));
    assert_success(cudaGraphAddEmptyNode(&node, graph, NULL, 0));
    assert_success(cudaGraphInstantiate(&executable, graph, 0));
    assert_success(cudaGraphDestroy(graph));
    assert_int_equal(cudaGraphDestroy(graph), cudaErrorInvalidValue);
    assert_int_equal(cudaGraphDestroyNode(node), cudaErrorInvalidValue);
    assert_success(cudaDeviceReset());
    assert_int_equal(cudaGraphLaunch(executable, NULL), cudaErrorInvalidValue);
    assert_int_equal(cudaStreamQuery(successor), cudaErrorInvalidResourceHandle);
    assert_int_equal(cudaEventDestroy(event), cudaErrorInvalidResourceHandle);
}

static void refuses_unmapped_host_memory_and_overflow(void **state) {
    (void)state;
    size_t page = 64 << 10;
    void *device;
    assert_success(cudaMalloc(&device, 2 * page));
    char *host = os_reserve_addresses(NULL, 2 * page, page);
    assert_true(os_open_view(os_create_pages(page), host, page));
    os_release_addresses(host + page, page);
    assert_success(cudaMemcpy(device, host, page, cudaMemcpyHostToDevice));
    assert_int_equal(cudaMemcpy(device, host, page + 1, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    assert_int_equal(cudaMemcpy(host + page, device, 1, cudaMemcpyDefault), cudaErrorInvalidValue);
    assert_int_equal(cudaHostRegister(host, 2 * page, 0), cudaErrorInvalidValue);
    assert_int_equal(cudaMemset2D(device, SIZE_MAX / 2 + 1, 0, 1, 3), cudaErrorInvalidValue);
    assert_int_equal(cuMemsetD32((CUdeviceptr)device, 0, SIZE_MAX / 4 + 2), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cudaMallocPitch(&device, &page, SIZE_MAX, 1), cudaErrorMemoryAllocation);
}

static void a_graph_that_outlives_its_memory_faults_until_a_reset(void **state) {
    (void)state;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    void *device;
    assert_success(cudaMalloc(&device, 100));
    assert_success(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    assert_success(cudaMemsetAsync(device, 0, 100, cudaStreamPerThread));
    assert_success(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    assert_success(cudaGraphInstantiate(&executable, graph, 0));
    assert_success(cudaFree(device));
    assert_success(cudaGraphLaunch(executable, NULL));
    assert_int_equal(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    assert_int_equal(cudaGetLastError(), cudaErrorIllegalAddress);
    assert_int_equal(cudaMalloc(&device, 100), cudaErrorIllegalAddress);
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_success(cudaDeviceReset());
    assert_success(cudaMalloc(&device, 100));
}

static void replays_a_library_call_but_not_one_that_writes_the_host(void **state) {
    (void)state;
    cublasHandle_t handle;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    float *x, factor = 2;
    assert_success(cudaMallocManaged((void **)&x, sizeof *x, cudaMemAttachGlobal));
    *x = 1;
    assert_success(cublasCreate(&handle));
    assert_success(cublasSetStream(handle, cudaStreamPerThread));
    assert_success(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    assert_success(cublasSscal(handle, 1, &factor, x, 1));
    assert_success(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    factor = 100;
    assert_success(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++)
        assert_success(cudaGraphLaunch(executable, NULL));
    assert_true(*x == 8);
    assert_success(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    assert_int_not_equal(cublasSnrm2(handle, 1, x, 1, &factor), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(cudaStreamEndCapture(cudaStreamPerThread, &graph), cudaErrorStreamCaptureInvalidated);
    assert_success(cublasDestroy(handle));
}

static void survives_the_end_of_a_capturing_stream_or_its_graph(void **state) {
    (void)state;
    cudaStream_t stream;
    cudaGraph_t graph;
    enum cudaStreamCaptureStatus status;
    void *device;
    assert_success(cudaStreamCreate(&stream));
    assert_success(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_success(cudaStreamDestroy(stream));
    assert_success(cudaMalloc(&device, 1));
    assert_success(cudaStreamCreate(&stream));
    assert_success(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_success(cudaMemsetAsync(device, 0, 1, stream));
    assert_success(cudaStreamGetCaptureInfo(stream, &status, NULL, &graph, NULL, NULL, NULL));
    assert_success(cudaGraphDestroy(graph));
    assert_int_equal(cudaMemsetAsync(device, 0, 1, stream), cudaErrorInvalidValue);
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
}

static void child_graphs_nest_only_so_deep(void **state) {
    (void)state;
    cudaGraph_t outer, empty, inner;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    int depth = 0;
    assert_success(cudaGraphCreate(&outer, 0));
    assert_success(cudaGraphCreate(&empty, 0));
    for (inner = outer; depth < 1000 && !cudaGraphAddChildGraphNode(&node, inner, NULL, 0, empty); depth++)
        assert_success(cudaGraphChildGraphNodeGetGraph(node, &inner));
    assert_int_equal(depth, 100);
    assert_int_equal(cudaGraphAddChildGraphNode(&node, empty, NULL, 0, outer), cudaErrorNotSupported);
    assert_success(cudaGraphInstantiate(&executable, outer, 0) || cudaGraphLaunch(executable, NULL));
    assert_success(cudaGraphExecDestroy(executable) || cudaGraphDestroy(outer) || cudaGraphDestroy(empty));
}

/* Large enough to be shared among threads, with pieces that end inside rows. */
static void large_pitched_transfers_touch_only_their_rows(void **state) {
    (void)state;
    enum { WIDTH = 3001, PITCH = 3100, HEIGHT = 1100 };
    static unsigned char host[HEIGHT * WIDTH], expected[HEIGHT * PITCH];
    unsigned char *device;
    for (size_t i = 0; i < sizeof host; i++)
        host[i] = i % 251;
    memset(expected, 255, sizeof expected);
    for (size_t row = 0; row < HEIGHT; row++)
        memcpy(expected + row * PITCH, host + row * WIDTH, WIDTH);
    assert_success(cudaMallocManaged((void **)&device, sizeof expected, cudaMemAttachGlobal));
    assert_success(cudaMemset(device, 255, sizeof expected));
    assert_success(cudaMemcpy2D(device, PITCH, host, WIDTH, WIDTH, HEIGHT, cudaMemcpyDefault));
    assert_success(memcmp(device, expected, sizeof expected));
}

static void keeps_a_streams_synchronization_domain(void **state) {
    (void)state;
    cudaStream_t first, second;
    cudaStreamAttrValue value = {.memSyncDomain = cudaLaunchMemSyncDomainRemote};
    assert_success(cudaStreamCreate(&first));
    assert_success(cudaStreamCreate(&second));
    assert_success(cudaStreamSetAttribute(first, cudaStreamAttributeMemSyncDomain, &value));
    assert_success(cudaStreamCopyAttributes(second, first));
    value.memSyncDomain = cudaLaunchMemSyncDomainDefault;
    assert_success(cudaStreamGetAttribute(second, cudaStreamAttributeMemSyncDomain, &value));
    assert_int_equal(value.memSyncDomain, cudaLaunchMemSyncDomainRemote);
}

static void names_and_describes_every_error(void **state) {
    (void)state;
    int runtime_codes = 0, driver_codes = 0;
    for (int code = 0; code < 1000; code++) {
        const char *name = cudaGetErrorName(code), *text = cudaGetErrorString(code);
        runtime_codes += strncmp(name, "cuda", 4) == 0 && *text && strcmp(text, cudaGetErrorString(-1)) != 0;
        driver_codes +=
            !cuGetErrorName(code, &name) && !cuGetErrorString(code, &text) && *name == 'C' && *text;
    }
    assert_in_range(runtime_codes, 133, 200);
    assert_in_range(driver_codes, 100, 200);
    assert_string_equal(cudaGetErrorString(cudaErrorTooManyPeers), "too many peers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_stale_and_invented_handles),
        cmocka_unit_test(refuses_unmapped_host_memory_and_overflow),
        cmocka_unit_test(a_graph_that_outlives_its_memory_faults_until_a_reset),
        cmocka_unit_test(replays_a_library_call_but_not_one_that_writes_the_host),
        cmocka_unit_test(survives_the_end_of_a_capturing_stream_or_its_graph),
        cmocka_unit_test(child_graphs_nest_only_so_deep),
        cmocka_unit_test(large_pitched_transfers_touch_only_their_rows),
        cmocka_unit_test(keeps_a_streams_synchronization_domain),
        cmocka_unit_test(names_and_describes_every_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
