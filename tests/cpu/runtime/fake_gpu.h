/* A stand-in for a GPU's cudart. Its device pointers cannot be dereferenced, and its one stream does its
 * copies only when it is waited for. */
#ifndef CUDASHIM_TESTS_CPU_RUNTIME_FAKE_GPU_H
#define CUDASHIM_TESTS_CPU_RUNTIME_FAKE_GPU_H

#include <driver_types.h>
#include <stdbool.h>

#define FAKE_GPU_STREAM ((cudaStream_t)0x5000)

struct fake_gpu {
    bool capturing;
    cudaError_t last_error, fault; /* a fault is the answer to every wait */
    int copies, pending;
    size_t bytes_to_host, bytes_to_device;
};
extern struct fake_gpu fake_gpu;

void fake_gpu_reset(void);
void *fake_gpu_function(const char *name);

/* Allocations lie end to end. The contents arrive in stream order; the caller keeps them until then. */
void *fake_gpu_upload(const void *contents, size_t size);
/* The bytes behind a device pointer, as they are now. */
void *fake_gpu_peek(const void *device);

#endif
