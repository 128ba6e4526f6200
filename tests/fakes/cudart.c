/* VERSION is its CUDART_VERSION. */
#include "fake.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INVALID_VALUE = VERSION < 10010 ? 11 : 1,
    INVALID_DEVICE_FUNCTION = VERSION < 10010 ? 8 : 98,
    MOST_KERNELS = 64
};

struct dim3 {
    unsigned x, y, z;
};

static _Thread_local int last_error;

static int fail(int status) {
    return last_error = status;
}

static int start(void) {
    int (*init)(unsigned) = dlsym(open_or_abort("libcuda.so.1"), "cuInit");
    return init(0);
}

int cudaRuntimeGetVersion(int *version) {
    *version = (int)behaviour("version", VERSION);
    return 0;
}

int cudaGetDeviceCount(int *count) {
    reach("cudaGetDeviceCount");
    int status = start();
    *count = status ? 0 : (int)behaviour("devices", 1);
    return status ? status : (int)behaviour("count_status", 0);
}

int cudaGetDevice(int *device) {
    *device = 0;
    return 0;
}

int cudaMalloc(void **memory, size_t size) {
    return !memory ? fail(INVALID_VALUE) : (*memory = malloc(size)) ? 0 : fail(2);
}

int cudaFree(void *memory) {
    free(memory);
    return 0;
}

int cudaDeviceSynchronize(void) {
    return (int)behaviour("synchronize_status", 0);
}

int cudaGetLastError(void) {
    int status = last_error;
    last_error = 0;
    return status;
}

int cudaStreamAddCallback(void *stream, void (*callback)(void *, int, void *), void *data, unsigned flags) {
    (void)flags;
    callback(stream, INVALID_VALUE, data);
    return 0;
}

/* Registration, as strict as the real one: once each, in order, and ended before a launch. */
static struct module {
    _Atomic bool is_open, is_ended;
    const void *_Atomic kernel;
} modules[MOST_KERNELS];
static _Atomic int module_count;

void *__cudaRegisterFatBinary(void *wrapper) {
    reach("register");
    int index = module_count++;
    if (index == 0 && behaviour("dlopen_in_register", 0)) {
        close(creat("replaying", 0600));
        usleep(200000);
        open_or_abort("libm.so.6");
    }
    if (index >= MOST_KERNELS || *(const uint32_t *)wrapper != 0x466243B1)
        abort();
    modules[index].is_open = true;
    modules[index].is_ended = VERSION < 10010;
    return &modules[index];
}

void __cudaRegisterFunction(struct module *module, const void *host, char *device, const char *name,
                            int limit, void *a, void *b, void *c, void *d, int *last) {
    if (!module->is_open || module->kernel || device != name || limit != -1 || a || b || c || d ||
        *last != 32)
        abort();
    module->kernel = host;
}

#if VERSION >= 10010
void __cudaRegisterFatBinaryEnd(struct module *module) {
    if (atomic_exchange(&module->is_ended, true))
        abort();
}
#endif

void __cudaUnregisterFatBinary(struct module *module) {
    reach("unregister");
    if (!atomic_exchange(&module->is_open, false))
        abort();
}

/* The first argument receives every other, so that a test can see that they all came through. */
int cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **arguments, size_t shared,
                     void *stream) {
    for (int i = 0; i < module_count && i < MOST_KERNELS; i++)
        if (modules[i].is_open && modules[i].is_ended && modules[i].kernel == kernel) {
            if (arguments)
                snprintf(arguments[0], 64, "%u %u %u, %u %u %u, %zu %zu", grid.x, grid.y, grid.z, block.x,
                         block.y, block.z, shared, (size_t)stream);
            return 0;
        }
    return fail(INVALID_DEVICE_FUNCTION);
}
