// Kernels with each kind of device variable. It prints what it computed; the tests know the right line.
#include <cstdio>

__constant__ int factor;
__device__ int offset = 5;
__managed__ int total;

__device__ __noinline__ int scaled(int value) {
    return value * factor + offset;
}

__global__ void accumulate(const int *values, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        atomicAdd(&total, scaled(values[index]));
}

int main() {
    const int count = 1000, three = 3;
    int values[count], *on_device = nullptr;
    for (int i = 0; i < count; i++)
        values[i] = i;
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        accumulate<<<1, 1>>>(nullptr, 0);
        std::printf("no device; the launch gave %s\n", cudaGetErrorName(cudaGetLastError()));
        return 0;
    }
    total = 7;
    cudaMalloc(&on_device, sizeof values);
    cudaMemcpy(on_device, values, sizeof values, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(factor, &three, sizeof three);
    accumulate<<<4, 256>>>(on_device, count);
    cudaError_t launch = cudaGetLastError(), run = cudaDeviceSynchronize();
    std::printf("launch %d, run %d, total %d\n", launch, run, total);
    return cudaFree(on_device);
}
