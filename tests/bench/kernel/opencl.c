/* PoCL, through as much of OpenCL's API as is needed, so that building needs none of it. */
#include "workloads.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PLATFORM_VERSION = 0x901, DEVICE_CPU = 2, READ_WRITE = 1, IN_PLACE = 8 };

#define FUNCTIONS(X)                                                                                         \
    X(int, GetPlatformIDs, unsigned, void **, unsigned *)                                                    \
    X(int, GetPlatformInfo, void *, unsigned, size_t, void *, size_t *)                                      \
    X(int, GetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                                    \
    X(void *, CreateContext, void *, unsigned, void **, void *, void *, int *)                               \
    X(void *, CreateCommandQueue, void *, void *, uint64_t, int *)                                           \
    X(void *, CreateBuffer, void *, uint64_t, size_t, const void *, int *)                                   \
    X(void *, CreateProgramWithSource, void *, unsigned, const char **, size_t *, int *)                     \
    X(int, BuildProgram, void *, unsigned, void **, const char *, void *, void *)                            \
    X(void *, CreateKernel, void *, const char *, int *)                                                     \
    X(int, SetKernelArg, void *, unsigned, size_t, const void *)                                             \
    X(int, EnqueueFillBuffer, void *, void *, const void *, size_t, size_t, size_t, unsigned, void *,        \
      void *)                                                                                                \
    X(int, EnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *)    \
    X(int, EnqueueNDRangeKernel, void *, void *, unsigned, size_t *, size_t *, size_t *, unsigned, void *,   \
      void *)                                                                                                \
    X(int, Finish, void *)

#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
static struct { FUNCTIONS(MEMBER) } cl;

static void *queue, *program, *kernel, *buffers[3];

__asm__(".pushsection .rodata\nopencl_source: .incbin \"" OPENCL_SOURCE "\"\n.byte 0\n.popsection");
extern const char opencl_source[] __attribute__((visibility("hidden")));

static void check(int status) {
    if (status)
        fail("OpenCL", "a call failed");
}

static const char *find_pocl(void **device) {
    static char version[256];
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW), *platforms[8];
    unsigned count = 0;
#define FIND(result, name, ...)                                                                              \
    if (!library || !(cl.name = dlsym(library, "cl" #name)))                                                 \
        return NULL;
    FUNCTIONS(FIND)
    cl.GetPlatformIDs(8, platforms, &count);
    for (unsigned i = 0; i < count && i < 8; i++) {
        check(cl.GetPlatformInfo(platforms[i], PLATFORM_VERSION, sizeof version, version, NULL));
        char *name = strstr(version, "PoCL ");
        if (name && !cl.GetDeviceIDs(platforms[i], DEVICE_CPU, 1, device, NULL)) {
            name[5 + strspn(name + 5, "0123456789.")] = '\0';
            return name;
        }
    }
    return NULL;
}

/* The setting is the options of the build. */
static const char *open_opencl(const char *setting, const float *x, const float *w) {
    void *device = NULL;
    setenv("POCL_AFFINITY", "1", 0);
    const char *name = find_pocl(&device), *source = opencl_source;
    if (!name || !freopen("/dev/null", "w", stderr)) /* PoCL prints what it cannot build. */
        return NULL;
    void *context = cl.CreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = cl.CreateCommandQueue(context, device, 0, NULL);
    float *places[3];
    place_in_huge_pages(x, w, places);
    for (int i = 0; i < 3; i++)
        buffers[i] = cl.CreateBuffer(context, READ_WRITE | IN_PLACE,
                                     (i == 1 ? WEIGHT_FLOATS : INPUT_FLOATS) * sizeof *x, places[i], NULL);
    program = cl.CreateProgramWithSource(context, 1, &source, NULL, NULL);
    return cl.BuildProgram(program, 1, &device, setting, NULL, NULL) ? NULL : name;
}

static bool prepare(const struct workload *workload) {
    if (!(kernel = cl.CreateKernel(program, workload->kernel, NULL)))
        return false;
    check(cl.SetKernelArg(kernel, 0, sizeof workload->n, &workload->n));
    for (unsigned i = 0; i < 3; i++)
        check(cl.SetKernelArg(kernel, 1 + i, sizeof(void *), &buffers[i]));
    check(cl.EnqueueFillBuffer(queue, buffers[2], &(float){0}, sizeof(float), 0,
                               workload->outputs * sizeof(float), 0, NULL, NULL));
    return true;
}

static void run(const struct workload *workload) {
    size_t block[] = {workload->block[0], workload->block[1]};
    size_t all[] = {block[0] * workload->grid[0], block[1] * workload->grid[1]};
    check(cl.EnqueueNDRangeKernel(queue, kernel, all[1] > 1 ? 2 : 1, NULL, all, block, 0, NULL, NULL));
    check(cl.Finish(queue));
}

static void fetch(const struct workload *workload, float *out) {
    check(cl.EnqueueReadBuffer(queue, buffers[2], 1, 0, workload->outputs * sizeof *out, out, 0, NULL, NULL));
}

const struct contestant opencl_contestant = {"pocl", NULL, open_opencl, prepare, run, fetch};
