// Memory that both sides reach, and the end of a case.
#pragma once

#include "conformance.h"

#include <cuda_runtime.h>
#include <string.h>

template <typename T> static T *zeroed(size_t count) {
    T *memory;
    REQUIRE(cudaMallocManaged(&memory, count * sizeof(T)));
    memset((void *)memory, 0, count * sizeof(T));
    return memory;
}

static inline void observe_end() {
    OBSERVE(cudaGetLastError());
    OBSERVE(cudaDeviceSynchronize());
}

// Runs a kernel that writes up to four words for each thread.
static inline void observe_kernel(const char *name, void (*kernel)(unsigned *), dim3 grid, dim3 block,
                                  size_t shared = 0) {
    conformance_case("%s", name);
    size_t count = 4 * grid.x * grid.y * grid.z * block.x * block.y * block.z;
    unsigned *out = zeroed<unsigned>(count);
    kernel<<<grid, block, shared>>>(out);
    observe_end();
    OBSERVE_BYTES(out, count * sizeof *out);
    REQUIRE(cudaFree(out));
}
