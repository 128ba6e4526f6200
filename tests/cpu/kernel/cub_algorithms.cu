// CUB's and Thrust's device-wide algorithms, behind C functions.
#include "cpu/kernel/cub_algorithms.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

template <typename Call> static int with_workspace(Call call) {
    void *workspace = nullptr;
    size_t bytes = 0;
    cudaError_t error;
    if ((error = call(workspace, bytes)) || (error = cudaMalloc(&workspace, bytes)) ||
        (error = call(workspace, bytes)))
        return error;
    return cudaFree(workspace);
}

int cub_sum(const unsigned *in, unsigned *out, int count) {
    return with_workspace([&](void *workspace, size_t &bytes) {
        return cub::DeviceReduce::Sum(workspace, bytes, in, out, count);
    });
}

int cub_scan(const unsigned *in, unsigned *out, int count) {
    return with_workspace([&](void *workspace, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(workspace, bytes, in, out, count);
    });
}

int cub_sort(const unsigned *in, unsigned *out, int count) {
    return with_workspace([&](void *workspace, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(workspace, bytes, in, out, count);
    });
}

int thrust_sum(const unsigned *in, unsigned *out, int count) {
    *out = thrust::reduce(thrust::device, in, in + count);
    return cudaGetLastError();
}

int thrust_scan(const unsigned *in, unsigned *out, int count) {
    thrust::inclusive_scan(thrust::device, in, in + count, out);
    return cudaGetLastError();
}

// A comparison of its own makes Thrust take its merge sort.
struct ascending {
    __device__ bool operator()(unsigned a, unsigned b) const {
        return a < b;
    }
};

int thrust_sort(const unsigned *in, unsigned *out, int count) {
    cudaMemcpy(out, in, count * sizeof *in, cudaMemcpyDefault);
    thrust::sort(thrust::device, out, out + count, ascending());
    return cudaGetLastError();
}
