// What ordinary CUDA C++ compiles to.
#include "managed.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdio.h>
#include <unistd.h>

static __device__ unsigned thread() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

static __device__ unsigned &own(unsigned *out, int word = 0) {
    unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    return out[4 * (block * blockDim.x * blockDim.y * blockDim.z + thread()) + word];
}

__global__ void indices(unsigned *out) {
    unsigned lane, below, from;
    asm("mov.u32 %0, %%laneid; mov.u32 %1, %%lanemask_lt; mov.u32 %2, %%lanemask_ge;"
        : "=r"(lane), "=r"(below), "=r"(from));
    own(out) = threadIdx.x | threadIdx.y << 4 | threadIdx.z << 8 | blockIdx.x << 12 | blockIdx.y << 16 |
               blockIdx.z << 20;
    own(out, 1) = lane + 100 * warpSize;
    own(out, 2) = below;
    own(out, 3) = from ^ __activemask();
}

__global__ void divergent_loops(unsigned *out) {
    unsigned steps = 0;
    for (unsigned n = thread() + 1; n != 1; steps++) {
        if (n % 7 == 3 && steps > 20)
            break;
        if (n % 2 == 0) {
            n /= 2;
            continue;
        }
        for (unsigned i = 0; i < n % 5; i++)
            own(out, 1) += i * steps;
        n = 3 * n + 1;
    }
    switch (steps % 6) {
    case 0: own(out, 2) = steps * steps; break;
    case 1: return;
    case 3: own(out, 3) = 9; [[fallthrough]];
    case 4: own(out, 2) = ~steps; break;
    }
    own(out) = steps;
}

__global__ void irreducible_loop(unsigned *out) {
    unsigned n = thread();
    if (n % 3)
        goto middle;
    while (n < 200) {
        own(out) += n;
        n += 5;
    middle:
        own(out, 1) ^= n;
        n += own(out) % 4 + 1;
    }
}

__global__ void barrier_after_exits(unsigned *out) {
    __shared__ unsigned cells[128];
    if (thread() % 3 == 0 || thread() >= 96)
        return;
    cells[thread()] = thread() * thread();
    __syncthreads();
    own(out) = cells[96 - thread()];
    own(out, 1) = __syncthreads_count(thread() % 2);
    own(out, 2) = __syncthreads_and(thread() < 96) + 2 * __syncthreads_or(thread() == 0);
}

__global__ void named_barriers(unsigned *out) {
    __shared__ unsigned cells[32];
    for (unsigned round = 0; round < 3 && thread() < 64; round++)
        if (thread() < 32) {
            cells[thread()] = thread() + 100 * round;
            asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            own(out, round) = cells[63 - thread()];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
}

__global__ void dynamic_shared(unsigned *out) {
    __shared__ char fixed[3];
    extern __shared__ uint4 cells[];
    fixed[thread() % 3] = 7;
    cells[thread()] = make_uint4(thread(), 1, 2, blockIdx.x);
    __syncthreads();
    *(uint4 *)&own(out) = cells[blockDim.x - 1 - thread()];
    own(out, 1) += fixed[thread() % 3];
}

__global__ void shuffles_apart(unsigned *out) {
    unsigned half = thread() & 16 ? 0xffff0000 : 0xffff;
    own(out) = __shfl_xor_sync(half, thread() * 3, 5);
    own(out, 1) = __ballot_sync(half, thread() % 3);
    // The two sides meet although they are different instructions.
    if (thread() % 2)
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd"
                     : "=r"(own(out, 2))
                     : "r"(thread() + 1000));
    else
        asm volatile("shfl.sync.bfly.b32 %0, %1, 3, 31, -1; // even" : "=r"(own(out, 2)) : "r"(thread() * 7));
    own(out, 3) = __match_any_sync(~0u, thread() % 5) + __reduce_add_sync(half, thread());
}

__global__ void spin_lock(unsigned *out) {
    while (atomicCAS(&out[0], 0, 1)) {
    }
    __threadfence();
    *(volatile unsigned *)&out[1] += 1 + thread();
    __threadfence();
    atomicExch(&out[0], 0);
}

// Each thread waits for the one after it, across warps and blocks.
__global__ void relay(unsigned *out) {
    volatile unsigned *flags = out;
    unsigned self = blockIdx.x * blockDim.x + thread(), seen = 1;
    if (self + 1 < gridDim.x * blockDim.x)
        while (!(seen = flags[self + 1])) {
        }
    flags[self] = seen + self;
    __threadfence();
}

static __device__ __noinline__ unsigned tree(unsigned depth, unsigned *visits) {
    unsigned below[2] = {0, 0};
    ++*visits;
    return depth < 2 ? depth : tree(depth - 1, below) + 2 * tree(depth - 2, below + 1) + below[depth % 2];
}

struct triple {
    char tag;
    double real;
    short parts[5];
};

static __device__ __noinline__ triple turn(triple from, int by) {
    from.parts[by % 5] += from.tag;
    from.real *= by;
    return from;
}

static __device__ __noinline__ unsigned neighbour(unsigned given) {
    return __shfl_xor_sync(~0u, given, 1);
}

__global__ void calls(unsigned *out) {
    unsigned visits = 0;
    own(out) = tree(thread() % 9, &visits) + visits;
    triple result = turn({3, 1.5, {1, 2, 3, 4, 5}}, thread());
    own(out, 1) = result.real + result.parts[2];
    own(out, 2) = thread() % 2 ? neighbour(thread()) + 1 : 3 * neighbour(thread() + 50);
}

struct shape {
    __device__ virtual unsigned area() const = 0;
};
struct square : shape {
    unsigned side;
    __device__ square(unsigned side) : side(side) {}
    __device__ unsigned area() const override {
        return side * side;
    }
};
struct point : shape {
    __device__ unsigned area() const override {
        return 0;
    }
};

static __device__ unsigned twice(unsigned x) {
    return 2 * x;
}
static __device__ unsigned flipped(unsigned x) {
    return __brev(x);
}
__device__ unsigned (*operations[])(unsigned) = {twice, flipped};

__global__ void indirect_calls(unsigned *out) {
    own(out) = operations[thread() % 2](thread());
    shape *made = thread() % 3 ? (shape *)new square(thread()) : new point;
    own(out, 1) = made->area();
    free(made);
    own(out, 2) = malloc(1ull << 33) == nullptr;
}

__constant__ unsigned table[4] = {11, 22, 33, 44};
__device__ unsigned numbers[3] = {5, 6};
__device__ unsigned *second_number = &numbers[1];

static __device__ __noinline__ unsigned through(const unsigned *any) {
    return *any + 1000 * __isShared(any) + 2000 * __isLocal(any);
}

__global__ void generic_addresses(unsigned *out) {
    __shared__ unsigned cells[64];
    unsigned local[9];
    for (int i = 0; i < 9; i++)
        local[i] = i * thread();
    cells[thread()] = thread() + 1;
    const unsigned *choices[] = {&cells[thread()], &local[thread() % 9], &table[thread() / 4 % 4],
                                 second_number};
    own(out) = through(choices[thread() % 4]);
}

__global__ void atomics(unsigned *out) {
    __shared__ unsigned counts[4];
    if (thread() < 4)
        counts[thread()] = 0;
    __syncthreads();
    atomicAdd(&counts[thread() % 4], thread());
    atomicMax(&out[4], thread() * blockIdx.x);
    atomicInc(&out[5], 100);
    atomicAdd((float *)&out[6], 0.5f);
    atomicAdd((unsigned long long *)&out[8], 0x10000001ull);
    atomicAdd((double *)&out[10], 0.25);
    atomicAdd((__half *)&out[12] + thread() % 2, __float2half(1));
    __syncthreads();
    if (thread() < 4)
        atomicAdd(&out[thread()], counts[thread()]);
}

__global__ void halves(unsigned *out) {
    __half2 pair = __floats2half2_rn(thread() / 7.0f, 300.0f - thread());
    *(__half2 *)&own(out) = __hfma2(pair, pair, __lowhigh2highlow(pair));
    __nv_bfloat16 single = __float2bfloat16(thread() / 3.0f);
    own(out, 1) = __bfloat16_as_ushort(single * single - single);
    own(out, 2) = __half2int_rd(pair.x) + __hgt(pair.x, pair.y);
}

__global__ void wide_integers(unsigned *out) {
    unsigned __int128 big =
        (unsigned __int128)(0x9E3779B97F4A7C15 * (thread() + 1)) * 0xBF58476D1CE4E5B9 + thread();
    *(unsigned __int128 *)&own(out) = big ^ big / (thread() + 3) ^ big >> thread();
}

__global__ void library_functions(float *singles, double *doubles) {
    float x = (thread() + 1) / 9.0f;
    singles[thread()] =
        expf(-x) + logf(x) + sinf(1e6f * x) + powf(x, 0.3f) + tanhf(x) + erff(x) + __expf(-x) + __sinf(x / 3);
    double y = (thread() + 1) / 9.0;
    doubles[thread()] = exp(-y) + log(y) + cos(1e15 * y) + pow(y, 0.3) + rsqrt(y) + fmod(y, 0.7) + cbrt(y);
}

__global__ void print_everything() {
    if (thread() != 1)
        return;
    printf("%d %5u %-4x| %c %s %.2s %%\n", -7, 8u, 255, 'z', "text", "text");
    printf("%lld %lu %hd %#o %+d\n", -(1ll << 40), 1ul << 63, 70000, 8, 3);
    printf("%f %8.3e %g %a %*d|\n", 1.5f, 12345.678, 1e-7, 0.75, 5, 42);
    printf("%p %s\n", (void *)0x1234, (const char *)nullptr);
    printf("%d\n", printf("%d %d\n", 1, 2));
    printf("%d\n", printf("plain\n"));
}

static void observe_printing() {
    FILE *captured = tmpfile();
    int saved = dup(STDOUT_FILENO);
    REQUIRE(!captured || saved < 0 || fflush(stdout) || dup2(fileno(captured), STDOUT_FILENO) < 0);
    print_everything<<<1, 2>>>();
    cudaError_t status = cudaDeviceSynchronize();
    REQUIRE(fflush(stdout) || dup2(saved, STDOUT_FILENO) < 0 || status);
    rewind(captured);
    char line[200];
    // The name of a case must match the recording, and shows the text there.
    while (fgets(line, sizeof line, captured)) {
        conformance_case("printf %.*s", (int)strcspn(line, "\n"), line);
        OBSERVE(strlen(line));
    }
    fclose(captured);
}

void conformance_run() {
    observe_kernel("indices", indices, {2, 3, 2}, {5, 3, 3});
    observe_kernel("divergent loops", divergent_loops, 1, 200);
    observe_kernel("irreducible loop", irreducible_loop, 1, 70);
    observe_kernel("barrier after exits", barrier_after_exits, 2, 128);
    observe_kernel("named barriers", named_barriers, 1, 96);
    observe_kernel("dynamic shared memory", dynamic_shared, 3, 100, 1600);
    observe_kernel("shuffles apart", shuffles_apart, 1, 64);
    observe_kernel("spin lock", spin_lock, 3, 70);
    observe_kernel("relay", relay, 3, 40);
    observe_kernel("calls", calls, 2, 64);
    observe_kernel("indirect calls", indirect_calls, 2, 50);
    observe_kernel("generic addresses", generic_addresses, 2, 64);
    observe_kernel("atomics", atomics, 20, 100);
    observe_kernel("halves", halves, 1, 256);
    observe_kernel("wide integers", wide_integers, 1, 128);

    conformance_case("library functions");
    float *singles = zeroed<float>(64);
    double *doubles = zeroed<double>(64);
    library_functions<<<1, 64>>>(singles, doubles);
    observe_end();
    OBSERVE_REALS(singles, 64, REAL_F32, 1e-6);
    OBSERVE_REALS(doubles, 64, REAL_F64, 1e-14);
    observe_printing();
}
