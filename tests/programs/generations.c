/* An ordinary program, to be compiled with any generation's headers. It prints what it sees and computes. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

static void check(int status, const char *call) {
    if (status != 0) {
        printf("%s gave %d\n", call, status);
        exit(1);
    }
}

static void *on_device(const void *values, size_t size) {
    void *memory = NULL;
    CHECK(cudaMalloc(&memory, size));
    CHECK(cudaMemcpy(memory, values, size, cudaMemcpyHostToDevice));
    return memory;
}

static int attribute(enum cudaDeviceAttr which) {
    int value = -1;
    CHECK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

static void show_device(void) {
    struct {
        struct cudaDeviceProp properties;
        char guard[512];
    } device;
    memset(&device, 'g', sizeof device);
    CHECK(cudaGetDeviceProperties(&device.properties, 0));
    const struct cudaDeviceProp *properties = &device.properties;
    int agrees = properties->multiProcessorCount == attribute(cudaDevAttrMultiProcessorCount) &&
                 properties->major == attribute(cudaDevAttrComputeCapabilityMajor) &&
                 properties->l2CacheSize == attribute(cudaDevAttrL2CacheSize) &&
                 properties->maxThreadsPerMultiProcessor == attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
#if CUDART_VERSION < 13000
    agrees = agrees && properties->clockRate == attribute(cudaDevAttrClockRate) && properties->clockRate > 0;
    CHECK(cudaThreadSynchronize());
#endif
    for (size_t i = 0; i < sizeof device.guard; i++)
        agrees = agrees && device.guard[i] == 'g';
    int version = 0;
    CHECK(cudaRuntimeGetVersion(&version));
    fprintf(stderr, "%s, %d multiprocessors\n", properties->name, properties->multiProcessorCount);
    printf("cuda %d, cudnn %d, properties %s\n", version / 1000,
           (int)(cudnnGetVersion() / (CUDNN_MAJOR < 9 ? 1000 : 10000)), agrees ? "agree" : "differ");
}

static void multiply(void) {
    const float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, one = 1, zero = 0;
    float c[4] = {0};
    void *product = on_device(c, sizeof c);
    struct cudaPointerAttributes attributes;
    cublasHandle_t handle;
    CHECK(cudaPointerGetAttributes(&attributes, product));
    CHECK(cublasCreate(&handle));
    CHECK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, on_device(a, sizeof a), CUDA_R_32F, 2,
                       on_device(b, sizeof b), CUDA_R_32F, 2, &zero, product, CUDA_R_32F, 2,
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    CHECK(cudaMemcpy(c, product, sizeof c, cudaMemcpyDeviceToHost));
    CHECK(cublasDestroy(handle));
    printf("gemm %g %g %g %g in %s memory\n", c[0], c[1], c[2], c[3],
           attributes.type == cudaMemoryTypeDevice && attributes.devicePointer == product ? "device"
                                                                                          : "other");
}

static void convolve(void) {
    const float image[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, weights[] = {1, 2, 3, 4}, one = 1, zero = 0;
    float result[4] = {0};
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t convolution;
    cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
    CHECK(cudnnCreate(&handle));
    CHECK(cudnnCreateTensorDescriptor(&x));
    CHECK(cudnnCreateTensorDescriptor(&y));
    CHECK(cudnnCreateFilterDescriptor(&w));
    CHECK(cudnnCreateConvolutionDescriptor(&convolution));
    CHECK(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 3, 3));
    CHECK(cudnnSetTensor4dDescriptor(y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 2, 2));
    CHECK(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 2, 2));
    CHECK(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
#if CUDNN_MAJOR == 7
    CHECK(cudnnGetConvolutionForwardAlgorithm(handle, x, w, convolution, y,
                                              CUDNN_CONVOLUTION_FWD_NO_WORKSPACE, 0, &algorithm));
#endif
    void *output = on_device(result, sizeof result);
    CHECK(cudnnConvolutionForward(handle, &one, x, on_device(image, sizeof image), w,
                                  on_device(weights, sizeof weights), convolution, algorithm, NULL, 0, &zero,
                                  y, output));
    CHECK(cudaMemcpy(result, output, sizeof result, cudaMemcpyDeviceToHost));
    cudnnStatus_t refusal = cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, -1, 1, 3, 3);
    printf("convolution %g %g %g %g; a bad size gives %d, %s\n", result[0], result[1], result[2], result[3],
           refusal, cudnnGetErrorString(refusal));
    CHECK(cudnnDestroy(handle));
}

int main(void) {
    show_device();
    multiply();
    convolve();
    return 0;
}
