// Kernels as one would write them for a GPU. kernels.cl has the same in OpenCL.
#define KERNEL(name) extern "C" __global__ void name(int n, const float *x, const float *w, float *out)

KERNEL(empty) {}

KERNEL(saxpy) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] += 2 * x[i];
}

KERNEL(stencil) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    int i = row * n + column;
    if (row > 0 && row < n - 1 && column > 0 && column < n - 1)
        out[i] = 0.5f * x[i] + 0.125f * (x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
}

template <int TILE> __device__ void matmul(int n, const float *a, const float *b, float *c) {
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

KERNEL(matmul16) {
    matmul<16>(n, x, w, out);
}

KERNEL(matmul32) {
    matmul<32>(n, x, w, out);
}

template <bool MAXIMUM> __device__ float over_warp(float value) {
    for (int distance = 16; distance; distance /= 2) {
        float other = __shfl_xor_sync(~0u, value, distance);
        value = MAXIMUM ? fmaxf(value, other) : value + other;
    }
    return value;
}

template <bool MAXIMUM> __device__ float over_block(float value) {
    __shared__ float of_warps[32];
    int lane = threadIdx.x % 32;
    value = over_warp<MAXIMUM>(value);
    if (lane == 0)
        of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    return over_warp<MAXIMUM>(lane < blockDim.x / 32 ? of_warps[lane] : MAXIMUM ? -INFINITY : 0);
}

// A warp for each row.
KERNEL(row_sums) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int i = lane; i < n; i += 32)
        sum += x[row * n + i];
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (lane == 0)
        out[row] = sum;
}

// A block for each row.
KERNEL(block_sums) {
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        sum += x[blockIdx.x * n + i];
    sum = over_block<false>(sum);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}

// A block of 256 for each row of bytes.
KERNEL(histogram) {
    __shared__ unsigned counts[256];
    const unsigned char *bytes = (const unsigned char *)x + blockIdx.x * n;
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        atomicAdd(&counts[bytes[i]], 1);
    __syncthreads();
    atomicAdd((unsigned *)out + threadIdx.x, counts[threadIdx.x]);
}

// A block for each row.
KERNEL(softmax) {
    x += blockIdx.x * n;
    out += blockIdx.x * n;
    float most = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        most = fmaxf(most, x[i]);
    most = over_block<true>(most);
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        sum += out[i] = expf(x[i] - most);
    float scale = 1 / over_block<false>(sum);
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        out[i] *= scale;
}

// A warp for each row. The biases follow the weights.
KERNEL(layer_norm) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    x += row * n;
    out += row * n;
    float sum = 0, squares = 0;
    for (int i = lane; i < n; i += 32)
        sum += x[i];
    float mean = over_warp<false>(sum) / n;
    for (int i = lane; i < n; i += 32)
        squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(over_warp<false>(squares) / n + 1e-5f);
    for (int i = lane; i < n; i += 32)
        out[i] = (x[i] - mean) * scale * w[i] + w[n + i];
}
