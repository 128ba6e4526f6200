/* A program, or a plugin, that does the steps named by its arguments, checks each answer and frees all that
 * it took. A step prints "right", "wrong", "no memory", "error N" or what it was told. */
#include "cpu/kernel/fatbin_builder.h"
#include "cudashim.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFunction(void **module, const void *host, const char *device, const char *name, int limit,
                            void *a, void *b, void *c, void *d, int *warp);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaUnregisterFatBinary(void **module);

#ifndef ADDEND
#define ADDEND 1
#endif
#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)

/* Large enough for the CPU module to share the work out. */
enum { SIDE = 192, COUNT = SIDE * SIDE, CHANNELS = 16, IMAGE = 48, OUT = IMAGE - 2, NO_MEMORY = -1 };

static const char kernel[] = "add";
static const char ptx[] =
    ".version 8.5\n.target sm_75\n.address_size 64\n"
    ".visible .entry add(.param .u64 values) {\n"
    ".reg .b32 %r<5>; .reg .b64 %rd<4>; .reg .f32 %f<3>;\n"
    "ld.param.u64 %rd1, [values];\n"
    "mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x;\n"
    "mad.lo.s32 %r4, %r1, %r2, %r3; mul.wide.u32 %rd2, %r4, 4; add.s64 %rd3, %rd1, %rd2;\n"
    "ld.global.f32 %f1, [%rd3]; add.f32 %f2, %f1, " TEXT_OF(ADDEND) ".0;\n"
                                                                    "st.global.f32 [%rd3], %f2; ret; }\n";

static void **module;
static float input[COUNT], result[COUNT];
static const float one = 1, zero = 0;
static int failure; /* the first of this step */

__attribute__((constructor)) static void register_kernel(void) {
    static struct container container;
    static struct wrapper wrapper = {0x466243B1, 1, container.bytes, NULL};
    static int warp = 32;
    add_entry(&container, 1, 75, 0, ptx, sizeof ptx, 0);
    module = __cudaRegisterFatBinary(&wrapper);
    __cudaRegisterFunction(module, kernel, kernel, kernel, -1, NULL, NULL, NULL, NULL, &warp);
    __cudaRegisterFatBinaryEnd(module);
}

__attribute__((destructor)) static void unregister_kernel(void) {
    __cudaUnregisterFatBinary(module);
}

#ifdef AS_CUDA_12
/* With no note, only this import says what the program was built for. */
int cudaGetDeviceProperties_v2(void *properties, int device);
int (*volatile only_in_12)(void *, int) = cudaGetDeviceProperties_v2;
#endif

static bool succeeds(int status, bool is_for_memory) {
    if (status && !failure)
        failure = is_for_memory ? NO_MEMORY : status;
    return !failure;
}

static bool cuda(cudaError_t status) {
    return succeeds(status, status == cudaErrorMemoryAllocation);
}

static bool blas(cublasStatus_t status) {
    return succeeds(status, status == CUBLAS_STATUS_ALLOC_FAILED);
}

static bool dnn(cudnnStatus_t status) {
    return succeeds(status, status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
}

/* Gives `work` the input and room for a result on the device, and brings the result back. */
static bool on_device(bool (*work)(float *in, float *out)) {
    float *memory = NULL;
    memset(result, 0xff, sizeof result);
    bool done = cuda(cudaMalloc((void **)&memory, 2 * sizeof input)) &&
                cuda(cudaMemcpy(memory, input, sizeof input, cudaMemcpyHostToDevice)) &&
                cuda(cudaMemcpy(memory + COUNT, result, sizeof result, cudaMemcpyHostToDevice)) &&
                work(memory, memory + COUNT) &&
                cuda(cudaMemcpy(result, memory + COUNT, sizeof result, cudaMemcpyDeviceToHost));
    return (!memory || cuda(cudaFree(memory))) && done;
}

static bool multiply(float *in, float *out) {
    cublasHandle_t handle;
    if (!blas(cublasCreate(&handle)))
        return false;
    blas(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, in, SIDE, in, SIDE, &zero, out,
                     SIDE));
    return blas(cublasDestroy(handle));
}

static float product_at(int i) {
    float sum = 0;
    for (int k = 0; k < SIDE; k++)
        sum += input[i % SIDE + k * SIDE] * input[k + i / SIDE * SIDE];
    return sum;
}

static bool convolve(float *in, float *out) {
    cudnnHandle_t handle = NULL;
    cudnnTensorDescriptor_t x = NULL, y = NULL;
    cudnnFilterDescriptor_t w = NULL;
    cudnnConvolutionDescriptor_t how = NULL;
    (void)(dnn(cudnnCreate(&handle)) && dnn(cudnnCreateTensorDescriptor(&x)) &&
           dnn(cudnnCreateTensorDescriptor(&y)) && dnn(cudnnCreateFilterDescriptor(&w)) &&
           dnn(cudnnCreateConvolutionDescriptor(&how)) &&
           dnn(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, CHANNELS, IMAGE,
                                          IMAGE)) &&
           dnn(cudnnSetTensor4dDescriptor(y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, CHANNELS, OUT, OUT)) &&
           dnn(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, CHANNELS, CHANNELS, 3,
                                          3)) &&
           dnn(cudnnSetConvolution2dDescriptor(how, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                               CUDNN_DATA_FLOAT)) &&
           dnn(cudnnConvolutionForward(handle, &one, x, in, w, in, how,
                                       CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &zero, y, out)));
    (void)(how && dnn(cudnnDestroyConvolutionDescriptor(how)));
    (void)(w && dnn(cudnnDestroyFilterDescriptor(w)));
    (void)(y && dnn(cudnnDestroyTensorDescriptor(y)));
    (void)(x && dnn(cudnnDestroyTensorDescriptor(x)));
    return handle && dnn(cudnnDestroy(handle));
}

static float convolution_at(int i) {
    float sum = 0;
    for (int j = 0; j < CHANNELS * 9; j++)
        sum += input[(j / 9 * IMAGE + i / OUT % OUT + j / 3 % 3) * IMAGE + i % OUT + j % 3] *
               input[i / (OUT * OUT) * CHANNELS * 9 + j];
    return sum;
}

static bool add_on(cudaStream_t stream, float *in, float *out) {
    return cuda(cudaMemcpyAsync(out, in, sizeof input, cudaMemcpyDeviceToDevice, stream)) &&
           cuda(
               cudaLaunchKernel(kernel, (dim3){SIDE, 1, 1}, (dim3){SIDE, 1, 1}, (void *[]){&out}, 0, stream));
}

static bool add(float *in, float *out) {
    return add_on(NULL, in, out);
}

static bool add_through_graph(float *in, float *out) {
    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    if (cuda(cudaStreamCreate(&stream)) &&
        cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal))) {
        add_on(stream, in, out);
        (void)(cuda(cudaStreamEndCapture(stream, &graph)) &&
               cuda(cudaGraphInstantiate(&executable, graph, 0)) &&
               cuda(cudaGraphLaunch(executable, stream)) && cuda(cudaStreamSynchronize(stream)));
    }
    (void)(executable && cuda(cudaGraphExecDestroy(executable)));
    (void)(graph && cuda(cudaGraphDestroy(graph)));
    return stream && cuda(cudaStreamDestroy(stream));
}

/* The caller goes on to unload this code while the kernel may still run. */
static bool abandon_a_launch(void) {
    float *memory = NULL;
    cudaStream_t stream = NULL;
    return cuda(cudaMalloc((void **)&memory, 2 * sizeof input)) && cuda(cudaStreamCreate(&stream)) &&
           add_on(stream, memory, memory + COUNT) && cuda(cudaStreamDestroy(stream));
}

static float sum_at(int i) {
    return input[i] + ADDEND;
}

static const char *compute(bool (*work)(float *, float *), float (*expected)(int), int count) {
    for (int i = 0; i < COUNT; i++)
        input[i] = (float)(i * 7 % 11 - 5);
    if (!on_device(work))
        return NULL;
    for (int i = 0; i < count; i += 37) { /* a sample, which meets every tile */
        float error = result[i] - expected(i);
        if (!(error < 0.01F && error > -0.01F))
            return "wrong";
    }
    return "right";
}

static void watch_log(void *has_heard, cudashim_log_level level, const char *code, const char *message) {
    (void)level, (void)code;
    *(bool *)has_heard |= strstr(message, "kernel add: ") != NULL;
    fputs(message, stderr);
}

/* With SHIM_LOG=info, the shim says when a kernel has its engine for good. */
static const char *add_until_compiled(void) {
    bool has_heard = false;
    const char *answer = "right";
    cudashim_set_log_callback(watch_log, &has_heard);
    while (!has_heard && answer && strcmp(answer, "right") == 0)
        answer = compute(add, sum_at, COUNT);
    cudashim_set_log_callback(NULL, NULL);
    return answer;
}

/* The fakes compute nothing. These ask only which of them answers. */
static const char *ask(const char *step) {
    static const char *const backends[] = {"none", "gpu", "cpu", "mixed"};
    static char answer[32];
    static cublasHandle_t blas_handle;
    static cudnnHandle_t dnn_handle;
    int number = 0;
    if (strcmp(step, "count") == 0)
        return cuda(cudaGetDeviceCount(&number)) && number == 1 ? "right" : "wrong";
    if (strcmp(step, "handles") == 0)
        return blas(cublasCreate(&blas_handle)) && dnn(cudnnCreate(&dnn_handle)) ? "right" : NULL;
    if (strcmp(step, "launch") == 0)
        return cuda(cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL)) ? "right"
                                                                                               : NULL;
    if (strcmp(step, "until-compiled") == 0)
        return add_until_compiled();
    if (strcmp(step, "abandon") == 0)
        return abandon_a_launch() ? "right" : NULL;
    if (strcmp(step, "version") == 0 && cuda(cudaRuntimeGetVersion(&number)))
        snprintf(answer, sizeof answer, "%d", number);
    if (strchr(step, '=')) {
        snprintf(answer, sizeof answer, "%.*s", (int)strcspn(step, "="), step);
        cudashim_result outcome = cudashim_set(answer, strchr(step, '=') + 1);
        return succeeds(outcome, outcome == CUDASHIM_NO_MEMORY) ? "right" : NULL;
    }
    if (strcmp(step, "report") == 0) {
        char *report = cudashim_report(CUDASHIM_JSON);
        if (succeeds(!report, true))
            snprintf(answer, sizeof answer, "%s", strstr(report, "]\n}\n") ? "right" : "wrong");
        cudashim_free(report);
    }
    if (strcmp(step, "overall") == 0)
        return backends[cudashim_process_backend()];
    if (strcmp(step, "path") == 0)
        return cudashim_library_path(CUDASHIM_CUDART) ? cudashim_library_path(CUDASHIM_CUDART) : "none";
    return strcmp(step, "backend") == 0 ? backends[cudashim_library_backend(CUDASHIM_CUDNN)] : answer;
}

void do_step(const char *step) {
    failure = 0;
    const char *answer = strcmp(step, "gemm") == 0 ? compute(multiply, product_at, COUNT)
                         : strcmp(step, "convolution") == 0
                             ? compute(convolve, convolution_at, CHANNELS * OUT * OUT)
                         : strcmp(step, "kernel") == 0 ? compute(add, sum_at, COUNT)
                         : strcmp(step, "graph") == 0  ? compute(add_through_graph, sum_at, COUNT)
                                                       : ask(step);
    if (failure)
        printf(failure == NO_MEMORY ? "%s: no memory\n" : "%s: error %d\n", step, failure);
    else
        printf("%s: %s\n", step, answer);
}

int main(int count, char **steps) {
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    for (int i = 1; i < count; i++)
        do_step(steps[i]);
    return 0;
}
