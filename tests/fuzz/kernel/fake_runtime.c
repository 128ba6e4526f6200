/* The least of a runtime that lets kernels run in a fuzzer: one thread, and a few regions. */
#include "cpu/module.h"
#include "cpu/parallel.h"
#include "cpu/runtime/runtime.h"

#include <stdint.h>

static struct region regions[4];

bool runtime_find_region(const void *address, struct region *found) {
    for (size_t i = 0; i < sizeof regions / sizeof *regions; i++)
        if ((uintptr_t)address - (uintptr_t)regions[i].base < regions[i].size) {
            *found = regions[i];
            return true;
        }
    return false;
}

cudaError_t runtime_add_region(struct region region) {
    for (size_t i = 0; i < sizeof regions / sizeof *regions; i++)
        if (!regions[i].base) {
            regions[i] = region;
            return cudaSuccess;
        }
    return cudaErrorMemoryAllocation;
}

void runtime_remove_region(const void *base) {
    for (size_t i = 0; i < sizeof regions / sizeof *regions; i++)
        if (regions[i].base == base)
            regions[i] = (struct region){0};
}

unsigned runtime_reset_count(void) {
    return 0;
}

const struct cudaDeviceProp *runtime_device(void) {
    static const struct cudaDeviceProp device = {.major = 8};
    return &device;
}

/* A short stack keeps recursion from taking for ever. */
size_t runtime_limit(enum cudaLimit limit) {
    return limit == cudaLimitStackSize ? 16 : 4096;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    (void)attrib, (void)dev;
    *pi = 1000000;
    return CUDA_SUCCESS;
}

int parallel_workers(void) {
    return 1;
}

void parallel_for(size_t count, parallel_task *task, void *context) {
    for (size_t index = 0; index < count; index++)
        task(context, index, 0);
}

void cpu_report(enum cpu_report kind, const char *subject, const char *format, ...) {
    (void)kind, (void)subject, (void)format;
}
