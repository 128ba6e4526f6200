/* What nvcc generates for one kernel, by hand, so that the tests need no nvcc. */
#ifndef CUDASHIM_TESTS_MODULE_H
#define CUDASHIM_TESTS_MODULE_H

#include <stddef.h>
#include <stdint.h>

struct dim3 {
    unsigned x, y, z;
};

void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFunction(void **module, const void *host, const char *device, const char *name, int limit,
                            void *a, void *b, void *c, void *d, int *warp);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaUnregisterFatBinary(void **module);
int cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **arguments, size_t shared,
                     void *stream);

static const char kernel[] = "kernel";

static inline void **register_kernel(void) {
    static const uint32_t empty_container[4] = {0xBA55ED50, 0x100001};
    static const struct {
        uint32_t magic, version;
        const void *container, *extra;
    } wrapper = {0x466243B1, 1, empty_container, NULL};
    static int warp = 32;
    void **module = __cudaRegisterFatBinary((void *)&wrapper);
    __cudaRegisterFunction(module, kernel, kernel, kernel, -1, NULL, NULL, NULL, NULL, &warp);
#ifndef WITHOUT_END
    __cudaRegisterFatBinaryEnd(module);
#endif
    return module;
}

static inline int launch_kernel(void) {
    return cudaLaunchKernel(kernel, (struct dim3){1, 1, 1}, (struct dim3){1, 1, 1}, NULL, 0, NULL);
}

#endif
