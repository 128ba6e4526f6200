/* The runtime's side of kernels: their nodes in graphs, and what a fault leaves behind. */
#define __CUDA_API_VERSION_INTERNAL
#include "support.h"

/* Each thread adds `amount` to its word. */
static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry add(.param .u64 words, .param .u32 amount) {\n"
                          "  .reg .b32 %r<3>;\n  .reg .b64 %rd<3>;\n"
                          "  ld.param.u64 %rd0, [words];\n  ld.param.u32 %r0, [amount];\n"
                          "  mov.u32 %r1, %tid.x;\n  mad.wide.u32 %rd1, %r1, 4, %rd0;\n"
                          "  ld.global.u32 %r2, [%rd1];\n  add.u32 %r2, %r2, %r0;\n"
                          "  st.global.u32 [%rd1], %r2;\n  ret;\n}\n";

static CUkernel kernel;
static CUfunction function;
static unsigned amount = 1;
static void *arguments[] = {&device, &amount};

static void load_kernel(void) {
    CUlibrary library;
    REQUIRE(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    REQUIRE(cuLibraryGetKernel(&kernel, library, "add"));
    REQUIRE(cuKernelGetFunction(&function, kernel));
}

static void runtime_node_case(void) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node = NULL, unused;
    begin_case("cudart's kernel nodes");
    load_kernel();
    struct cudaKernelNodeParams launch = {kernel, {1, 1, 1}, {8, 1, 1}, 0, arguments, NULL};
    REQUIRE(cudaGraphCreate(&graph, 0));
    OBSERVE(cudaGraphAddKernelNode(&node, graph, NULL, 0, &launch));
    amount++;
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    launch.blockDim.x = 16;
    OBSERVE(cudaGraphExecKernelNodeSetParams(executable, node, &launch));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    amount++;
    OBSERVE(cudaGraphKernelNodeSetParams(node, &launch));
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0));
    OBSERVE_EFFECT(cudaGraphLaunch(executable, stream));
    OBSERVE(cudaGraphAddKernelNode(&unused, graph, NULL, 0, NULL));
}

static void driver_node_case(void) {
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode first = NULL, second = NULL;
    begin_case("driver's kernel nodes");
    CUDA_KERNEL_NODE_PARAMS_v1 old = {function, 1, 1, 1, 8, 1, 1, 0, arguments, NULL};
    CUDA_KERNEL_NODE_PARAMS launch = {NULL, 1, 1, 1, 5, 1, 1, 0, arguments, NULL, kernel, NULL};
    REQUIRE(cuGraphCreate(&graph, 0));
    OBSERVE(cuGraphAddKernelNode(&first, graph, NULL, 0, &old));
    OBSERVE(cuGraphAddKernelNode_v2(&second, graph, &first, 1, &launch));
    for (int round = 0; round < 2; round++) {
        REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0));
        OBSERVE_EFFECT(cuGraphLaunch(executable, stream));
        amount++;
        OBSERVE(cuGraphExecKernelNodeSetParams(executable, first, &old));
        OBSERVE(cuGraphExecKernelNodeSetParams_v2(executable, second, &launch));
        OBSERVE_EFFECT(cuGraphLaunch(executable, stream));
        amount++;
        OBSERVE(cuGraphKernelNodeSetParams(first, &old));
        OBSERVE(cuGraphKernelNodeSetParams_v2(second, &launch));
    }
}

static void *observe_from_another_thread(void *unused) {
    OBSERVE(cudaPeekAtLastError());
    OBSERVE(cudaFree(NULL));
    return unused;
}

static void note_status(cudaStream_t called_for, cudaError_t status, void *noted) {
    (void)called_for;
    *(int *)noted = status;
}

static void fault_cases(void) {
    void *nowhere = NULL, *pointer;
    int number = -1;
    cudaEvent_t event;
    begin_case("a fault");
    REQUIRE(cudaEventCreate(&event));
    OBSERVE(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&nowhere, &amount}, NULL));
    OBSERVE(cudaStreamSynchronize(stream));
    OBSERVE(cudaGetLastError());
    OBSERVE(cudaGetLastError());
    OBSERVE(cudaPeekAtLastError());
    run_in_thread(observe_from_another_thread);

    conformance_case("after a fault");
    OBSERVE(cudaMalloc(&pointer, 1));
    OBSERVE(cudaMemcpy(host, device, 1, cudaMemcpyDeviceToHost));
    OBSERVE(cudaEventRecord(event, stream));
    OBSERVE(cudaStreamAddCallback(stream, note_status, &number, 0));
    OBSERVE(cudaGetDeviceCount(&number));
    OBSERVE(cudaSetDevice(0));
    OBSERVE(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
    OBSERVE(cuCtxSynchronize());
    OBSERVE(cudaFree(device));
    OBSERVE(cudaStreamDestroy(stream));

    conformance_case("a reset after a fault");
    OBSERVE(cudaDeviceReset());
    OBSERVE(cudaGetLastError());
}

void conformance_run(void) {
    runtime_node_case();
    driver_node_case();
    fault_cases();
}
