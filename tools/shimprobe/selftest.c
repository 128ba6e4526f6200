/* shimprobe selftest: real calls through libcudashim, held to plain loops. */
#include "cudashim.h"
#include "shimprobe.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <math.h>
#include <string.h>

/* Odd sizes, and small integers so that every backend's sums are exact. */
enum {
    M = 37,
    N = 29,
    K = 53,
    CHANNELS = 3,
    FILTERS = 4,
    SIDE = 11,
    WINDOW = 3,
    OUT = SIDE - WINDOW + 1,
    ROOM = 4096
};

struct test {
    float a[ROOM], b[ROOM], expected[ROOM], result[ROOM];
    float *on_device; /* a, b and the result */
    const char *failed_call;
    int status;
};

static bool succeeds(struct test *test, int status, const char *call) {
    if (status != 0 && !test->failed_call) {
        test->failed_call = call;
        test->status = status;
    }
    return status == 0;
}

#define CALL(function, ...) succeeds(test, function(__VA_ARGS__), #function)

static const float one = 1, zero = 0;

static size_t copy(struct test *test) {
    memcpy(test->expected, test->a, sizeof test->a);
    CALL(cudaMemcpy, test->on_device + 2 * ROOM, test->on_device, sizeof test->a, cudaMemcpyDeviceToDevice);
    return ROOM;
}

static size_t gemm(struct test *test) {
    for (int i = 0; i < M * N; i++)
        for (int k = 0; k < K; k++)
            test->expected[i] += test->a[i % M + k * M] * test->b[k + i / M * K];
    cublasHandle_t handle;
    if (CALL(cublasCreate, &handle)) {
        CALL(cublasSgemm, handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &one, test->on_device, M,
             test->on_device + ROOM, K, &zero, test->on_device + 2 * ROOM, M);
        CALL(cublasDestroy, handle);
    }
    return (size_t)M * N;
}

static size_t convolution(struct test *test) {
    for (int i = 0; i < FILTERS * OUT * OUT; i++)
        for (int j = 0; j < CHANNELS * WINDOW * WINDOW; j++) {
            int row = i / OUT % OUT + j / WINDOW % WINDOW, column = i % OUT + j % WINDOW;
            test->expected[i] += test->a[(j / (WINDOW * WINDOW) * SIDE + row) * SIDE + column] *
                                 test->b[i / (OUT * OUT) * CHANNELS * WINDOW * WINDOW + j];
        }
    cudnnHandle_t handle = NULL;
    cudnnTensorDescriptor_t x = NULL, y = NULL;
    cudnnFilterDescriptor_t w = NULL;
    cudnnConvolutionDescriptor_t how = NULL;
    (void)(CALL(cudnnCreate, &handle) && CALL(cudnnCreateTensorDescriptor, &x) &&
           CALL(cudnnCreateTensorDescriptor, &y) && CALL(cudnnCreateFilterDescriptor, &w) &&
           CALL(cudnnCreateConvolutionDescriptor, &how) &&
           CALL(cudnnSetTensor4dDescriptor, x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, CHANNELS, SIDE,
                SIDE) &&
           CALL(cudnnSetTensor4dDescriptor, y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, FILTERS, OUT, OUT) &&
           CALL(cudnnSetFilter4dDescriptor, w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, FILTERS, CHANNELS, WINDOW,
                WINDOW) &&
           CALL(cudnnSetConvolution2dDescriptor, how, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                CUDNN_DATA_FLOAT) &&
           CALL(cudnnConvolutionForward, handle, &one, x, test->on_device, w, test->on_device + ROOM, how,
                CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &zero, y, test->on_device + 2 * ROOM));
    if (how)
        CALL(cudnnDestroyConvolutionDescriptor, how);
    if (w)
        CALL(cudnnDestroyFilterDescriptor, w);
    if (y)
        CALL(cudnnDestroyTensorDescriptor, y);
    if (x)
        CALL(cudnnDestroyTensorDescriptor, x);
    if (handle)
        CALL(cudnnDestroy, handle);
    return (size_t)FILTERS * OUT * OUT;
}

/* NULL if it passed. */
static const char *attempt(struct arena *arena, size_t (*work)(struct test *)) {
    struct test *test = arena_alloc(arena, sizeof *test);
    if (!test)
        return "out of memory";
    for (int i = 0; i < ROOM; i++) {
        test->a[i] = (float)(i * 7 % 11 - 5);
        test->b[i] = (float)(i * 5 % 13 - 6);
        test->result[i] = NAN;
    }
    size_t count = 0;
    if (CALL(cudaMalloc, (void **)&test->on_device, 3 * sizeof test->a) &&
        CALL(cudaMemcpy, test->on_device, test->a, sizeof test->a, cudaMemcpyHostToDevice) &&
        CALL(cudaMemcpy, test->on_device + ROOM, test->b, sizeof test->b, cudaMemcpyHostToDevice) &&
        CALL(cudaMemcpy, test->on_device + 2 * ROOM, test->result, sizeof test->result,
             cudaMemcpyHostToDevice)) {
        count = work(test);
        CALL(cudaMemcpy, test->result, test->on_device + 2 * ROOM, sizeof test->result,
             cudaMemcpyDeviceToHost);
    }
    if (test->on_device)
        CALL(cudaFree, test->on_device);
    if (test->failed_call)
        return arena_format(arena, "%s gave %d", test->failed_call, test->status);
    for (size_t i = 0; i < count; i++)
        if (test->result[i] != test->expected[i])
            return arena_format(arena, "element %zu is %g, not %g", i, test->result[i], test->expected[i]);
    return NULL;
}

int command_selftest(const struct options *options, struct text *output) {
    static const struct {
        const char *name;
        cudashim_library library;
        size_t (*work)(struct test *);
    } tests[] = {{"copy", CUDASHIM_CUDART, copy},
                 {"gemm", CUDASHIM_CUBLAS, gemm},
                 {"convolution", CUDASHIM_CUDNN, convolution}};
    static const char *const backends[] = {"none", "gpu", "cpu", "mixed"};
    struct arena arena = {0};
    struct text lines = {0};
    bool passed = true;
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        const char *problem = attempt(&arena, tests[i].work);
        const char *backend = backends[cudashim_library_backend(tests[i].library)];
        passed &= !problem;
        if (options->json) {
            text_format(&lines, "%s\n  {\"name\": \"%s\", \"backend\": \"%s\", \"passed\": %s, \"problem\": ",
                        i ? "," : "", tests[i].name, backend, problem ? "false" : "true");
            text_add_json(&lines, problem);
            text_add(&lines, "}");
        } else {
            text_format(&lines, "  %-12s %-4s %s\n", tests[i].name, backend, problem ? problem : "ok");
        }
    }
    if (options->json) {
        text_format(output, "{\"schema\": 1, \"backend\": \"%s\", \"passed\": %s, \"tests\": [%s]}\n",
                    backends[cudashim_process_backend()], passed ? "true" : "false",
                    arena_take(&arena, &lines));
    } else {
        add_verdict_text(output, passed ? SEVERITY_INFO : SEVERITY_ERROR,
                         passed ? "The self-test passed." : "The self-test failed.", options->style);
        text_add(output, arena_take(&arena, &lines));
    }
    output->failed |= arena.failed;
    arena_free(&arena);
    return passed ? EXIT_WELL : EXIT_PROBLEM;
}
