// Times kernels against the same work in C, in turns, and checks that both give the same numbers.
#include "native.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <string>
#include <thread>
#include <vector>

__global__ void empty() {}

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}

template <int TILE> __global__ void matmul(int n, const float *a, const float *b, float *c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int depth = 0; depth < n; depth += TILE) {
        left[y][x] = a[row * n + depth + x];
        right[y][x] = b[(depth + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__global__ void row_sums(int n, const float *x, float *sums) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int i = lane; i < n; i += 32)
        sum += x[row * n + i];
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (lane == 0)
        sums[row] = sum;
}

static void check(cudaError_t error) {
    if (error) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static float *numbers(size_t count) {
    float *memory;
    check(cudaMallocManaged(&memory, count * sizeof *memory));
    for (size_t i = 0; i < count; i++)
        memory[i] = i * 7 % 13;
    return memory;
}

// The pause lets the other side's threads stop spinning.
template <typename Work> static double seconds_for(Work work) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    work();
    auto start = std::chrono::steady_clock::now();
    work();
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

static double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

template <typename Kernel, typename Native>
static void race(const char *name, size_t count, Kernel kernel, Native native) {
    float *ours = numbers(count), *theirs = numbers(count);
    std::vector<double> our_times, their_times;
    for (int turn = 0; turn < 9; turn++) {
        our_times.push_back(seconds_for([&] { kernel(ours); }));
        their_times.push_back(seconds_for([&] { native(theirs); }));
    }
    check(std::equal(ours, ours + count, theirs) ? cudaGetLastError() : cudaErrorUnknown);
    printf("%-28s %8.2f ms, C %7.3f ms, ratio %5.1f\n", name, 1e3 * median(our_times),
           1e3 * median(their_times), median(our_times) / median(their_times));
    check(cudaFree(ours));
    check(cudaFree(theirs));
}

static void time_first_launch(int kernels) {
    std::string ptx = ".version 8.0\n.target sm_80\n.address_size 64\n", body;
    for (int line = 0; line < 200; line++)
        body += "\tmad.lo.s32 %r1, %r1, %r2, 12345;\n";
    for (int i = 0; i < kernels; i++)
        ptx += ".entry k" + std::to_string(i) + "() {\n.reg .b32 %r<3>;\n" + body + "}\n";
    double seconds = seconds_for([&] {
        cudaLibrary_t library;
        cudaKernel_t kernel;
        check(cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
        check(cudaLibraryGetKernel(&kernel, library, "k0"));
        check(cudaLaunchKernel((const void *)kernel, 1, 1, nullptr, 0, nullptr));
        check(cudaLibraryUnload(library));
    });
    printf("load %d kernels (%.1f MB), launch one: %.2f ms\n", kernels, ptx.size() / 1e6, 1e3 * seconds);
}

int main() {
    const int large = 1 << 24, side = 512, launches = 20000;
    float *x = numbers(large);
    for (int n : {large, 1 << 18})
        race(
            n == large ? "saxpy, 16M" : "saxpy, 256K", n,
            [&](float *y) { saxpy<<<n / 256, 256>>>(n, 2, x, y); },
            [&](float *y) { native_saxpy(n, 2, x, y); });
    auto multiply = [&](float *c) { native_matmul(side, x, x + side * side, c); };
    race(
        "matmul 512, tiles of 16", side * side,
        [&](float *c) {
            matmul<16><<<dim3(side / 16, side / 16), dim3(16, 16)>>>(side, x, x + side * side, c);
        },
        multiply);
    race(
        "matmul 512, tiles of 32", side * side,
        [&](float *c) {
            matmul<32><<<dim3(side / 32, side / 32), dim3(32, 32)>>>(side, x, x + side * side, c);
        },
        multiply);
    race(
        "sums of 16K rows of 256", 1 << 14, [&](float *sums) { row_sums<<<1 << 11, 256>>>(256, x, sums); },
        [&](float *sums) { native_row_sums(1 << 14, 256, x, sums); });
    double total = seconds_for([] {
        for (int i = 0; i < launches; i++)
            empty<<<1, 1>>>();
    });
    printf("%-28s %8.2f us\n", "empty launch", 1e6 * total / launches);
    time_first_launch(1);
    time_first_launch(5000);
}
