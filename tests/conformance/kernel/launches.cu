// The runtime's calls around kernels: limits, attributes, symbols, graphs and faults.
#include "managed.cuh"

#include <assert.h>
#include <initializer_list>

__global__ void nothing() {}

__global__ void __launch_bounds__(128) bounded(char tag, double real, unsigned *out) {
    __shared__ unsigned cells[256];
    cells[threadIdx.x] = tag + real;
    __syncthreads();
    *out += cells[0];
}

__device__ unsigned counter = 7;
__constant__ unsigned factors[4] = {1, 2, 3, 4};
__managed__ unsigned shared_counter = 40;

__global__ void use_variables() {
    counter *= factors[2];
    shared_counter += 2;
}

static unsigned read_counter() {
    unsigned value;
    REQUIRE(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    return value;
}

static void observe_shape(dim3 grid, dim3 block, size_t shared = 0) {
    conformance_case("launch %ux%ux%u of %ux%ux%u with %zu", grid.x, grid.y, grid.z, block.x, block.y,
                     block.z, shared);
    nothing<<<grid, block, shared>>>();
    observe_end();
    OBSERVE(cudaLaunchKernel(nothing, grid, block, nullptr, shared));
    observe_end();
}

static void observe_limits() {
    const dim3 grids[] = {{0}, {1, 0}, {1, 65535}, {1, 65536}, {1, 1, 65536}, {0x80000000}};
    const dim3 blocks[] = {{0}, {1024}, {1025}, {1, 1024}, {1, 1, 64}, {1, 1, 65}, {32, 33}, {65536, 65536}};
    for (dim3 grid : grids)
        observe_shape(grid, 1);
    for (dim3 block : blocks)
        observe_shape(1, block);
    observe_shape(1, 1, 48 << 10);
    observe_shape(1, 1, (48 << 10) + 1);

    conformance_case("launch of what is no kernel");
    OBSERVE(cudaLaunchKernel((const void *)nullptr, 1, 1, nullptr, 0, nullptr));
    OBSERVE(cudaLaunchKernel((const void *)observe_limits, 1, 1, nullptr, 0, nullptr));
    observe_end();
    conformance_case("launch past its bounds");
    bounded<<<1, 129>>>(0, 0, nullptr);
    observe_end();
    conformance_case("launch without arguments");
    OBSERVE(cudaLaunchKernel(bounded, 1, 1, nullptr));
    observe_end();
}

static void observe_attributes() {
    conformance_case("attributes");
    cudaFuncAttributes attributes;
    OBSERVE(cudaFuncGetAttributes(&attributes, bounded));
    OBSERVE(attributes.sharedSizeBytes);
    OBSERVE(attributes.maxThreadsPerBlock);
    OBSERVE(attributes.ptxVersion);
    OBSERVE(attributes.maxDynamicSharedSizeBytes);
    OBSERVE(attributes.preferredShmemCarveout);
    OBSERVE(cudaFuncGetAttributes(nullptr, bounded));
    OBSERVE(cudaFuncGetAttributes(&attributes, (const void *)observe_limits));
    observe_end();

    conformance_case("parameters and name");
    size_t offset, size;
    const char *name;
    OBSERVE(cudaFuncGetParamInfo((const void *)bounded, 1, &offset, &size));
    OBSERVE(offset * 100 + size);
    OBSERVE(cudaFuncGetParamInfo((const void *)bounded, 3, &offset, &size));
    OBSERVE(cudaFuncGetName(&name, bounded));
    OBSERVE_BYTES(name, strlen(name));
    observe_end();

    conformance_case("more shared memory");
    OBSERVE(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    OBSERVE(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    OBSERVE(cudaLaunchKernel(nothing, 1, 1, nullptr, 100000));
    OBSERVE(cudaLaunchKernel(nothing, 1, 1, nullptr, 100001));
    OBSERVE(cudaFuncSetAttribute(nothing, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    OBSERVE(cudaFuncSetAttribute(nothing, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    OBSERVE(cudaFuncSetAttribute(nothing, (cudaFuncAttribute)0, 1));
    OBSERVE(cudaFuncSetCacheConfig(nothing, cudaFuncCachePreferL1));
    OBSERVE(cudaFuncSetCacheConfig(nothing, (cudaFuncCache)9));
    observe_end();

    for (int threads : {0, 100, 1024, 1025})
        for (size_t shared : {0, 1 << 20}) {
            conformance_case("occupancy of %d threads with %zu", threads, shared);
            int blocks = -1;
            OBSERVE(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, threads, shared));
            OBSERVE(blocks);
            observe_end();
        }
    conformance_case("best block size");
    int grid, block;
    OBSERVE(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
    OBSERVE(block);
}

static void observe_symbols() {
    conformance_case("symbols");
    unsigned five = 5;
    size_t size;
    void *address;
    OBSERVE(shared_counter++);
    OBSERVE(cudaMemcpyToSymbol(factors, &five, 4, 8));
    use_variables<<<1, 1>>>();
    OBSERVE(read_counter());
    OBSERVE(shared_counter);
    OBSERVE(cudaGetSymbolSize(&size, factors));
    OBSERVE(size);
    OBSERVE(cudaGetSymbolAddress(&address, counter));
    OBSERVE(cudaMemset(address, 1, 4));
    OBSERVE(read_counter());
    OBSERVE(cudaMemcpyFromSymbol(&five, shared_counter, 4));
    OBSERVE(five);
    observe_end();

    conformance_case("misused symbols");
    OBSERVE(cudaMemcpyToSymbol(factors, &five, 4, 13));
    OBSERVE(cudaMemcpyToSymbol(factors, &five, 4, (size_t)-2));
    OBSERVE(cudaMemcpyToSymbol(factors, &five, 0, 100));
    OBSERVE(cudaMemcpyToSymbol(factors, &five, 4, 0, cudaMemcpyDeviceToHost));
    OBSERVE(cudaMemcpyFromSymbol(&five, factors, 4, 0, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpyToSymbol(five, &five, 4));
    OBSERVE(cudaGetSymbolAddress(&address, (const void *)nullptr));
    observe_end();
}

static void observe_graph() {
    conformance_case("captured kernels");
    unsigned *out = zeroed<unsigned>(1);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    REQUIRE(cudaStreamCreate(&stream));
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (char tag = 1; tag <= 2; tag++)
        bounded<<<1, 1, 0, stream>>>(tag, 10.0, out);
    REQUIRE(cudaStreamEndCapture(stream, &graph));
    OBSERVE(*out);
    REQUIRE(cudaGraphInstantiate(&executable, graph));
    REQUIRE(cudaGraphDestroy(graph));
    OBSERVE(cudaGraphLaunch(executable, stream));
    OBSERVE(cudaGraphLaunch(executable, stream));
    observe_end();
    OBSERVE(*out);
    REQUIRE(cudaGraphExecDestroy(executable));
    REQUIRE(cudaStreamDestroy(stream));
}

enum fault { WILD_WRITE, MISALIGNED, PAST_SHARED, TRAP, ASSERTION, FAULT_COUNT };

__global__ void misbehave(fault kind, char *memory, int far) {
    __shared__ int cells[32];
    switch (kind) {
    case WILD_WRITE: *(int *)(size_t)far = 1; break;
    case MISALIGNED: *(volatile int *)(memory + 1) = 1; break;
    case PAST_SHARED: *memory = ((volatile int *)cells)[far]; break;
    case TRAP: __trap();
    default: assert(far == 0);
    }
}

static fault next_fault;

static void observe_fault() {
    conformance_case("fault %d", next_fault);
    misbehave<<<1, 1>>>(next_fault, zeroed<char>(8), 1 << 20);
    OBSERVE(cudaDeviceSynchronize());
    OBSERVE(cudaLaunchKernel(nothing, 1, 1, nullptr));
}

void conformance_run() {
    for (int kind = 0; kind < FAULT_COUNT; kind++) {
        next_fault = (fault)kind;
        conformance_isolate(observe_fault);
    }
    observe_limits();
    observe_attributes();
    observe_symbols();
    observe_graph();

    conformance_case("variables after a reset");
    REQUIRE(cudaDeviceReset());
    OBSERVE(read_counter());
}
