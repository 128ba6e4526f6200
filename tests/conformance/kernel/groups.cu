// Cooperative groups and cooperative launches.
#include "managed.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline_primitives.h>

namespace cg = cooperative_groups;

__global__ void tiles(unsigned *out) {
    cg::thread_block block = cg::this_thread_block();
    unsigned rank = block.thread_rank();
    out[4 * rank] = cg::reduce(cg::tiled_partition<8>(block), rank, cg::plus<unsigned>());
    out[4 * rank + 1] = cg::reduce(cg::tiled_partition<64>(block), rank, cg::greater<unsigned>());
    if (rank % 3)
        out[4 * rank + 2] = cg::coalesced_threads().thread_rank();
}

__global__ void copies_and_mbarrier(unsigned *out) {
    __shared__ uint4 cells[64];
    __shared__ __mbarrier_t barrier;
    uint4 *own = (uint4 *)out + threadIdx.x;
    if (threadIdx.x == 0)
        __mbarrier_init(&barrier, blockDim.x);
    *own = make_uint4(threadIdx.x, 1, 2, 3);
    __syncthreads();
    __pipeline_memcpy_async(&cells[threadIdx.x], own, 16, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    for (int round = 0; round < 3; round++) {
        __mbarrier_token_t token = __mbarrier_arrive(&barrier);
        while (!__mbarrier_test_wait(&barrier, token)) {
        }
        own->y += cells[(threadIdx.x + 33 + round) % 64].x + cells[round].w;
    }
}

// Counts the threads that see every other's write in every round.
__global__ void grid_rounds(unsigned *cells, unsigned *right) {
    cg::grid_group grid = cg::this_grid();
    unsigned rank = grid.thread_rank(), mirror = grid.size() - 1 - rank;
    for (unsigned round = 1; round <= 3; round++) {
        cells[rank] = rank * round;
        grid.sync();
        atomicAdd(right, cells[mirror] == mirror * round);
        grid.sync();
    }
}

void conformance_run() {
    observe_kernel("tiles", tiles, 1, 128);
    observe_kernel("asynchronous copies and an mbarrier", copies_and_mbarrier, 1, 64);

    conformance_case("cooperative launch");
    int processors, each;
    REQUIRE(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    REQUIRE(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, grid_rounds, 128, 0));
    int blocks = processors * each;
    unsigned *cells = zeroed<unsigned>(blocks * 128), *right = zeroed<unsigned>(1);
    void *arguments[] = {&cells, &right};
    OBSERVE(cudaLaunchCooperativeKernel(grid_rounds, blocks + 1, 128, arguments));
    OBSERVE(cudaGetLastError());
    OBSERVE(cudaLaunchCooperativeKernel(grid_rounds, blocks, 128, arguments));
    cudaLaunchAttribute cooperative = {};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t configuration = {2, 64, 0, nullptr, &cooperative, 1};
    OBSERVE(cudaLaunchKernelEx(&configuration, grid_rounds, cells, right));
    observe_end();
    OBSERVE(*right - 3 * 128 * blocks);
}
