/* What a launch costs apart from its work, and what loading a module does. */
#include "../figure.h"

#include <cuda_runtime_api.h>
#include <cudashim.h>
#include <stdlib.h>
#include <time.h>

extern const char empty;

static void check(cudaError_t error) {
    if (error) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static double best_microseconds(void (*work)(const void *), const void *context, int repeats) {
    double best = 1e30;
    for (int turn = 0; turn < 9; turn++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < repeats; i++)
            work(context);
        clock_gettime(CLOCK_MONOTONIC, &end);
        double each =
            (1e6 * (double)(end.tv_sec - start.tv_sec) + 1e-3 * (double)(end.tv_nsec - start.tv_nsec)) /
            repeats;
        best = each < best ? each : best;
    }
    return best;
}

static void launch_empty(const void *context) {
    const dim3 *shapes = context;
    void *nothing = NULL;
    check(cudaLaunchKernel(&empty, shapes[0], shapes[1], (void *[]){&nothing, &nothing, &nothing, &nothing},
                           0, NULL));
}

static void load_and_launch(const void *ptx) {
    cudaLibrary_t library = NULL;
    cudaKernel_t kernel = NULL;
    check(cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    check(cudaLibraryGetKernel(&kernel, library, "k0"));
    check(cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL));
    check(cudaLibraryUnload(library));
}

static void time_loading(const char *title, int kernels) {
    char *ptx = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&ptx, &size);
    check(out ? cudaSuccess : cudaErrorMemoryAllocation);
    fputs(".version 8.0\n.target sm_80\n.address_size 64\n", out);
    for (int i = 0; i < kernels; i++) {
        fprintf(out, ".entry k%d() {\n.reg .b32 %%r<3>;\n", i);
        for (int line = 0; line < 200; line++)
            fputs("\tmad.lo.s32 %r1, %r1, %r2, 12345;\n", out);
        fputs("}\n", out);
    }
    check(fclose(out) ? cudaErrorMemoryAllocation : cudaSuccess);
    print_figure(title, "ms", best_microseconds(load_and_launch, ptx, 1) / 1e3, 0, NULL);
    free(ptx);
}

int main(void) {
    cudashim_set("SHIM_BACKEND", "cpu");
    print_figure("empty launch of 1 thread", "us",
                 best_microseconds(launch_empty, (dim3[]){{1, 1, 1}, {1, 1, 1}}, 50000), 0, NULL);
    print_figure("empty launch of 64 blocks of 256", "us",
                 best_microseconds(launch_empty, (dim3[]){{64, 1, 1}, {256, 1, 1}}, 20000), 0, NULL);
    time_loading("load a kernel of 200 instructions and launch it", 1);
    time_loading("load 5,000 such kernels (34 MB of PTX) and launch one", 5000);
    return 0;
}
