// Built twice, on NVIDIA's libraries and on the shim. compare.py times the process or reads its figure.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <cublas_v2.h>
#include <cudnn.h>

__global__ void nothing() {}

template <typename Work> static int print_microseconds(int rounds, Work work) {
    double best = 1e30;
    for (int repeat = 0; repeat < 15; repeat++) {
        auto start = std::chrono::steady_clock::now();
        for (int round = 0; round < rounds; round++)
            work();
        cudaDeviceSynchronize();
        std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        best = time.count() < best ? time.count() : best;
    }
    std::printf("%f\n", best / rounds);
    return cudaGetLastError();
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "idle";
    if (std::strcmp(mode, "idle") == 0)
        return 0;
    if (std::strcmp(mode, "launch") == 0)
        return print_microseconds(2000, [] { nothing<<<1, 1>>>(); });

    const int order = 2048;
    const float one = 1, zero = 0;
    float *matrices = nullptr;
    cublasHandle_t blas;
    cudnnHandle_t dnn;
    if (cudaMalloc(&matrices, 2 * sizeof(float) * order * order) ||
        cudaMemset(matrices, 0, sizeof(float) * order * order) || cublasCreate(&blas))
        return 1;
    int failures = 0;
    auto multiply = [&] {
        failures +=
            cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, order, order, order, &one, matrices, order, matrices,
                        order, &zero, matrices + order * order, order) != CUBLAS_STATUS_SUCCESS;
    };
    if (std::strcmp(mode, "gemm") == 0)
        return print_microseconds(20, multiply) || failures;

    cudnnTensorDescriptor_t tensor;
    multiply();
    nothing<<<1, 1>>>();
    return failures || cudnnCreate(&dnn) || cudnnCreateTensorDescriptor(&tensor) ||
           cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, order, order) ||
           cudnnSoftmaxForward(dnn, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one, tensor,
                               matrices, &zero, tensor, matrices + order * order) ||
           cudaDeviceSynchronize();
}
