// With linked_function.cu, a program built with -rdc=true.
extern __device__ int scale;
__device__ int scaled(int x);

static __device__ __noinline__ int own(int x) {
    return x + 1000;
}

template <typename T> __global__ void apply(T *out) {
    out[threadIdx.x] = own(scaled(threadIdx.x)) + scale;
}

extern "C" int launch_linked(int *out, int threads) {
    int three = 3;
    cudaMemcpyToSymbol(scale, &three, sizeof three);
    apply<<<1, threads>>>(out);
    return cudaGetLastError();
}
