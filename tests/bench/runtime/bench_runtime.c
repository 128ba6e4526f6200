/* The CPU runtime's costs, each beside the C library's nearest equivalent. Run it with SHIM_BACKEND=cpu. */
#include "../figure.h"

#include <cuda_runtime_api.h>
#include <curand.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LIVE 100000
#define LARGE_BYTES (64 << 20)
#define SAMPLES 9

static void *pointers[LIVE], *tree, *device;
static float *host;
static curandGenerator_t generator;
static unsigned seed = 1;

static void require(int status) {
    if (status) {
        fprintf(stderr, "a call failed with status %d\n", status);
        exit(EXIT_FAILURE);
    }
}

static int by_address(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void look_up(void) {
    struct cudaPointerAttributes attributes;
    require(cudaPointerGetAttributes(&attributes, pointers[rand_r(&seed) % LIVE]));
}

static void look_up_peer(void) {
    require(!tfind(pointers[rand_r(&seed) % LIVE], &tree, by_address));
}

static void allocate(void) {
    void *pointer;
    require(cudaMalloc(&pointer, 4096) || cudaFree(pointer));
}

static void allocate_peer(void) {
    void *volatile pointer = calloc(1, 4096);
    free(pointer);
}

static void copy(void) {
    require(cudaMemcpy(device, host, LARGE_BYTES, cudaMemcpyHostToDevice));
}

static void copy_peer(void) {
    memcpy(device, host, LARGE_BYTES);
}

static void generate(void) {
    require(curandGenerateUniform(generator, device, LARGE_BYTES / sizeof *host));
}

static void generate_peer(void) {
    for (size_t i = 0; i < LARGE_BYTES / sizeof *host; i++)
        host[i] = (float)rand_r(&seed) / (float)RAND_MAX;
}

static double seconds_per_call(void (*function)(void), int calls) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < calls; i++)
        function();
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9) / calls;
}

/* The best of interleaved samples. */
static void compare(const char *name, void (*ours)(void), const char *peer_name, void (*peer)(void),
                    int calls) {
    double best[2] = {1e9, 1e9};
    for (int i = 0; i < 2 * SAMPLES; i++) {
        double seconds = seconds_per_call(i % 2 ? peer : ours, calls);
        best[i % 2] = seconds < best[i % 2] ? seconds : best[i % 2];
    }
    print_figure(name, "s", best[0], best[1], peer_name);
}

int main(void) {
    require(cudaMallocHost((void **)&host, LARGE_BYTES) ||
            cudaMallocManaged(&device, LARGE_BYTES, cudaMemAttachGlobal));
    require(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_XORWOW));
    for (size_t i = 0; i < LIVE; i++)
        require(cudaMalloc(&pointers[i], 256));
    for (size_t i = 0; i < LIVE; i++)
        require(!tsearch(pointers[i], &tree, by_address));
    compare("a pointer's look-up, at random among 100,000 allocations", look_up, "tfind", look_up_peer,
            100000);
    compare("cudaMalloc and cudaFree of 4 KB", allocate, "calloc and free", allocate_peer, 100000);
    compare("16 Mi uniform floats from XORWOW", generate, "a loop over rand_r", generate_peer, 1);
    compare("cudaMemcpy of 64 MB", copy, "memcpy", copy_peer, 1);
    return EXIT_SUCCESS;
}
