/* The two contestants whose memory is plain: OpenMP C and the shim. */
#include "workloads.h"

#include <cuda_runtime_api.h>
#include <cudashim.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static float *inputs, *weights, *outputs;
static char compiler[32] = "the interpreter";

static void take_inputs(float *memory, const float *x, const float *w) {
    inputs = memcpy(memory, x, INPUT_FLOATS * sizeof *x);
    weights = memcpy(inputs + INPUT_FLOATS, w, WEIGHT_FLOATS * sizeof *w);
    outputs = weights + WEIGHT_FLOATS + 512; /* not at the same place in a page as the inputs */
}

static const size_t all_bytes = (2 * (size_t)INPUT_FLOATS + 2 * (size_t)WEIGHT_FLOATS) * sizeof(float);

static bool clear(const struct workload *workload) {
    memset(outputs, 0, workload->outputs * sizeof *outputs);
    return true;
}

static void fetch(const struct workload *workload, float *out) {
    memcpy(out, outputs, workload->outputs * sizeof *out);
}

/* Two spinning threads that Linux leaves on one CPU would flatter the others. */
static void spread_threads(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
#pragma omp parallel for schedule(static, 1)
    for (int thread = 0; thread < CPU_COUNT(&allowed); thread++) {
        int cpu = 0;
        for (int passed = 0; !CPU_ISSET(cpu, &allowed) || passed++ < thread;)
            cpu++;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
    }
}

void place_in_huge_pages(const float *x, const float *w, float *places[3]) {
    float *memory = aligned_alloc(2 << 20, all_bytes);
    if (!memory)
        fail("the inputs", "out of memory");
    madvise(memory, all_bytes, MADV_HUGEPAGE);
    take_inputs(memory, x, w);
    memcpy(places, (float *[]){inputs, weights, outputs}, 3 * sizeof *places);
}

static const char *open_native(const char *setting, const float *x, const float *w) {
    (void)setting;
    place_in_huge_pages(x, w, (float *[3]){0});
    spread_threads();
    return "OpenMP C";
}

static void run_native(const struct workload *workload) {
    workload->native(workload->rows, workload->n, inputs, weights, outputs);
}

const struct contestant native_contestant = {"c", NULL, open_native, clear, run_native, fetch};

static void check(cudaError_t error) {
    if (error)
        fail("the shim", cudaGetErrorString(error));
}

static void watch_engine(void *context, cudashim_log_level level, const char *code, const char *message) {
    (void)context, (void)code;
    const char *by = strstr(message, "compiled by ");
    if (by)
        snprintf(compiler, sizeof compiler, "%.7s", by + strlen("compiled by "));
    else if (level == CUDASHIM_LOG_WARN || strstr(message, "stays on the interpreter"))
        fprintf(stderr, "%s\n", message);
}

static void run_shim(const struct workload *workload) {
    void *arguments[] = {(void *)&workload->n, &inputs, &weights, &outputs};
    check(cudaLaunchKernel(workload->cuda, (dim3){workload->grid[0], workload->grid[1], 1},
                           (dim3){workload->block[0], workload->block[1], 1}, arguments, 0, NULL));
    check(cudaDeviceSynchronize());
}

static const char *open_shim(const char *setting, const float *x, const float *w) {
    void *memory = NULL;
    if (cudashim_set("SHIM_BACKEND", "cpu") || cudashim_set("SHIM_KERNELS", setting) ||
        cudashim_set("SHIM_LOG", "info"))
        fail("the shim", "it refuses a setting");
    cudashim_set_log_callback(watch_engine, NULL);
    check(cudaMallocManaged(&memory, all_bytes, cudaMemAttachGlobal));
    take_inputs(memory, x, w);
    run_shim(&workloads[1]);
    return strcmp(setting, "interpret") == 0 || compiler[0] == 'L' ? compiler : NULL;
}

const struct contestant shim_contestant = {NULL, NULL, open_shim, clear, run_shim, fetch};
