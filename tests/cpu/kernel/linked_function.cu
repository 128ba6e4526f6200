__device__ int scale = 2;

static __device__ __noinline__ int own(int x) {
    return x * scale;
}

__device__ int scaled(int x) {
    return own(x);
}
