/* Turns a conformance program into a test of `mixed`: it takes the place of cudart, and its device pointers
 * cannot be dereferenced. A function then gets right answers only if it declares every byte that it uses. */
#include "cpu/host.h"

#include <cuda_runtime_api.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DISTANT ((uintptr_t)1 << 62)

static void *allocations[32];

static char *near(const void *pointer) {
    return (char *)((uintptr_t)pointer & ~DISTANT);
}

static bool is_distant(const void *pointer) {
    return (uintptr_t)pointer & DISTANT;
}

static void **slot_of(const void *pointer) {
    for (size_t i = 0; i < sizeof allocations / sizeof *allocations; i++)
        if (allocations[i] == near(pointer))
            return &allocations[i];
    return NULL;
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
    void **slot = slot_of(NULL);
    if (!slot || !(*slot = malloc(size ? size : 1)))
        return cudaErrorMemoryAllocation;
    *pointer = (void *)((uintptr_t)*slot | DISTANT);
    return cudaSuccess;
}

cudaError_t cudaFree(void *pointer) {
    void **slot = slot_of(pointer);
    if (!slot)
        return cudaErrorInvalidValue;
    free(*slot);
    *slot = NULL;
    return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind) {
    if (width > to_pitch || width > from_pitch)
        return cudaErrorInvalidPitchValue;
    if (is_distant(to) == is_distant(from) ||
        (kind != cudaMemcpyDefault && is_distant(to) != (kind == cudaMemcpyHostToDevice)))
        return cudaErrorInvalidValue;
    for (size_t row = 0; row < height; row++)
        memcpy(near(to) + row * to_pitch, near(from) + row * from_pitch, width);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    return cudaMemcpy2D(to, size, from, size, size, 1, kind);
}

cudaError_t cudaMemset(void *to, int value, size_t size) {
    memset(near(to), value, size);
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    attributes->type = is_distant(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

static cudaError_t copy_in_stream(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                                  cudaStream_t stream) {
    (void)stream;
    return cudaMemcpy(to, from, size, kind);
}

static cudaError_t copy_rows_in_stream(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                       size_t width, size_t height, enum cudaMemcpyKind kind,
                                       cudaStream_t stream) {
    (void)stream;
    return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}

/* Streams, which hold no work here, and the last error are the module's own. */
static void *gpu_function(const char *name) {
#define SAME(function)                                                                                       \
    { #function, function }
    const struct {
        const char *name;
        void *function;
    } functions[] = {
        SAME(cudaMalloc),
        SAME(cudaFree),
        SAME(cudaMemcpy),
        SAME(cudaMemcpy2D),
        SAME(cudaPointerGetAttributes),
        SAME(cudaGetDeviceCount),
        SAME(cudaStreamSynchronize),
        SAME(cudaStreamIsCapturing),
        SAME(cudaThreadExchangeStreamCaptureMode),
        SAME(cudaPeekAtLastError),
        SAME(cudaGetLastError),
        {"cudaMemcpyAsync", copy_in_stream},
        {"cudaMemcpy2DAsync", copy_rows_in_stream},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    return NULL;
}

__attribute__((constructor)) static void play_the_core(void) {
    static const struct cpu_host host = {CPU_INTERFACE_VERSION, .threads = 1, .gpu_function = gpu_function};
    if (!cudashim_cpu_start(&host))
        abort();
}
