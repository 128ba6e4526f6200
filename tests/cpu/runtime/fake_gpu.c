#include "fake_gpu.h"

#include "support/unit.h"

#include <string.h>

#define DEVICE_BASE ((uintptr_t)0xdead000000000000)
#define MAX_ALLOCATIONS 16
#define MAX_PENDING 64

struct fake_gpu fake_gpu;

static _Alignas(8) char memory[1 << 16];
static size_t bounds[MAX_ALLOCATIONS + 1], allocation_count;
static struct copy {
    void *to;
    const void *from;
    size_t size;
} queue[MAX_PENDING];

void fake_gpu_reset(void) {
    fake_gpu = (struct fake_gpu){0};
    allocation_count = 0;
}

void *fake_gpu_peek(const void *device) {
    return memory + ((uintptr_t)device - DEVICE_BASE);
}

static bool is_inside_one_allocation(const void *device, size_t size) {
    size_t offset = (uintptr_t)device - DEVICE_BASE;
    for (size_t i = 0; i < allocation_count; i++)
        if (offset >= bounds[i] && offset < bounds[i + 1])
            return size <= bounds[i + 1] - offset;
    return false;
}

static void enqueue(void *to, const void *from, size_t size) {
    assert_in_range(fake_gpu.pending, 0, MAX_PENDING - 1);
    queue[fake_gpu.pending++] = (struct copy){to, from, size};
}

void *fake_gpu_upload(const void *contents, size_t size) {
    size_t start = bounds[allocation_count++];
    bounds[allocation_count] = start + size;
    memset(memory + start, 0xff, size);
    enqueue(memory + start, contents, size);
    return (void *)(DEVICE_BASE + start);
}

static cudaError_t copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                        cudaStream_t stream) {
    assert_int_equal(kind, cudaMemcpyDefault);
    assert_ptr_equal(stream, FAKE_GPU_STREAM);
    assert_false(fake_gpu.capturing);
    bool to_device = (uintptr_t)to >= DEVICE_BASE;
    if (!is_inside_one_allocation(to_device ? to : from, size))
        return fake_gpu.last_error = cudaErrorInvalidValue;
    enqueue(to_device ? fake_gpu_peek(to) : to, to_device ? from : fake_gpu_peek(from), size);
    *(to_device ? &fake_gpu.bytes_to_device : &fake_gpu.bytes_to_host) += size;
    fake_gpu.copies++;
    return cudaSuccess;
}

static cudaError_t synchronize(cudaStream_t stream) {
    assert_ptr_equal(stream, FAKE_GPU_STREAM);
    for (int i = 0; i < fake_gpu.pending; i++)
        memcpy(queue[i].to, queue[i].from, queue[i].size);
    fake_gpu.pending = 0;
    return fake_gpu.fault;
}

static cudaError_t is_capturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status = fake_gpu.capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return stream == FAKE_GPU_STREAM ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

static cudaError_t exchange_capture_mode(enum cudaStreamCaptureMode *mode) {
    static enum cudaStreamCaptureMode current;
    enum cudaStreamCaptureMode previous = current;
    current = *mode;
    *mode = previous;
    return cudaSuccess;
}

static cudaError_t describe_pointer(struct cudaPointerAttributes *attributes, const void *pointer) {
    attributes->type =
        is_inside_one_allocation(pointer, 1) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

static cudaError_t peek_at_error(void) {
    return fake_gpu.last_error;
}

static cudaError_t take_error(void) {
    cudaError_t error = fake_gpu.last_error;
    fake_gpu.last_error = cudaSuccess;
    return error;
}

void *fake_gpu_function(const char *name) {
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"cudaMemcpyAsync", copy},
        {"cudaStreamSynchronize", synchronize},
        {"cudaStreamIsCapturing", is_capturing},
        {"cudaThreadExchangeStreamCaptureMode", exchange_capture_mode},
        {"cudaPointerGetAttributes", describe_pointer},
        {"cudaPeekAtLastError", peek_at_error},
        {"cudaGetLastError", take_error},
    };
    for (size_t i = 0; i < COUNT(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    return NULL;
}
