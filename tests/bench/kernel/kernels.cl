// kernels.cu in OpenCL. It is built with and without SUB_GROUPS, and the faster counts.
#define ARGUMENTS int n, global const float *x, global const float *w, global float *out
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

kernel void saxpy(ARGUMENTS) {
    int i = get_global_id(0);
    if (i < n)
        out[i] += 2 * x[i];
}

kernel void stencil(ARGUMENTS) {
    int column = get_global_id(0), row = get_global_id(1), i = row * n + column;
    if (row > 0 && row < n - 1 && column > 0 && column < n - 1)
        out[i] = 0.5f * x[i] + 0.125f * (x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
}

// nvcc unrolls the inner loop by itself.
#define MATMUL(TILE)                                                                                         \
    kernel void matmul##TILE(ARGUMENTS) {                                                                    \
        local float left[TILE][TILE], right[TILE][TILE];                                                     \
        int i = get_local_id(0), j = get_local_id(1), row = get_global_id(1), column = get_global_id(0);     \
        float sum = 0;                                                                                       \
        for (int depth = 0; depth < n; depth += TILE) {                                                      \
            left[j][i] = x[row * n + depth + i];                                                             \
            right[j][i] = w[(depth + j) * n + column];                                                       \
            SYNC;                                                                                            \
            _Pragma("unroll") for (int k = 0; k < TILE; k++) sum += left[j][k] * right[k][i];                \
            SYNC;                                                                                            \
        }                                                                                                    \
        out[row * n + column] = sum;                                                                         \
    }

MATMUL(16)
MATMUL(32)

#ifdef SUB_GROUPS
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define IN_WARPS __attribute__((intel_reqd_sub_group_size(32)))

float over_warp(float value, bool maximum, local float *scratch) {
    return maximum ? sub_group_reduce_max(value) : sub_group_reduce_add(value);
}

float over_block(float value, bool maximum, local float *scratch) {
    int thread = get_local_id(0), lane = thread % 32;
    value = over_warp(value, maximum, scratch);
    SYNC;
    if (lane == 0)
        scratch[thread / 32] = value;
    SYNC;
    return over_warp(lane < get_local_size(0) / 32 ? scratch[lane] : maximum ? -INFINITY : 0, maximum, scratch);
}
#else
#define IN_WARPS

float over(int width, float value, bool maximum, local float *scratch) {
    int thread = get_local_id(0);
    SYNC;
    scratch[thread] = value;
    SYNC;
#pragma unroll
    for (int distance = width / 2; distance; distance /= 2) {
        if (thread % width < distance)
            scratch[thread] = maximum ? fmax(scratch[thread], scratch[thread + distance])
                                      : scratch[thread] + scratch[thread + distance];
        SYNC;
    }
    return scratch[thread - thread % width];
}

#define over_warp(...) over(32, __VA_ARGS__)
#define over_block(...) over(256, __VA_ARGS__)
#endif

IN_WARPS kernel void row_sums(ARGUMENTS) {
    local float scratch[256];
    int row = get_global_id(0) / 32, lane = get_local_id(0) % 32;
    float sum = 0;
    for (int i = lane; i < n; i += 32)
        sum += x[row * n + i];
    sum = over_warp(sum, false, scratch);
    if (lane == 0)
        out[row] = sum;
}

IN_WARPS kernel void block_sums(ARGUMENTS) {
    local float scratch[256];
    int row = get_group_id(0);
    float sum = 0;
    for (int i = get_local_id(0); i < n; i += get_local_size(0))
        sum += x[row * n + i];
    sum = over_block(sum, false, scratch);
    if (get_local_id(0) == 0)
        out[row] = sum;
}

kernel void histogram(ARGUMENTS) {
    local uint counts[256];
    int thread = get_local_id(0);
    global const uchar *bytes = (global const uchar *)x + get_group_id(0) * n;
    counts[thread] = 0;
    SYNC;
    for (int i = thread; i < n; i += get_local_size(0))
        atomic_inc(&counts[bytes[i]]);
    SYNC;
    atomic_add((global uint *)out + thread, counts[thread]);
}

IN_WARPS kernel void softmax(ARGUMENTS) {
    local float scratch[256];
    int thread = get_local_id(0), threads = get_local_size(0);
    x += get_group_id(0) * n;
    out += get_group_id(0) * n;
    float most = -INFINITY, sum = 0;
    for (int i = thread; i < n; i += threads)
        most = fmax(most, x[i]);
    most = over_block(most, true, scratch);
    for (int i = thread; i < n; i += threads)
        sum += out[i] = exp(x[i] - most);
    float scale = 1 / over_block(sum, false, scratch);
    for (int i = thread; i < n; i += threads)
        out[i] *= scale;
}

IN_WARPS kernel void layer_norm(ARGUMENTS) {
    local float scratch[256];
    int row = get_global_id(0) / 32, lane = get_local_id(0) % 32;
    x += row * n;
    out += row * n;
    float sum = 0, squares = 0;
    for (int i = lane; i < n; i += 32)
        sum += x[i];
    float mean = over_warp(sum, false, scratch) / n;
    for (int i = lane; i < n; i += 32)
        squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrt(over_warp(squares, false, scratch) / n + 1e-5f);
    for (int i = lane; i < n; i += 32)
        out[i] = (x[i] - mean) * scale * w[i] + w[n + i];
}
