/* cuBLAS on the CPU beside the system's OpenBLAS called directly, both on all cores.
 *
 * Contenders take turns, with a pause in which the other's threads stop spinning.
 * Each figure is the median of its rounds. */
#include "../figure.h"

#include <cblas.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 7, LARGEST = 2048, BATCH = 1000 };
#define ROUND_SECONDS 0.04
#define PAUSE_NANOSECONDS 110000000 /* OpenBLAS's threads spin for 2^28 clock ticks */

struct job {
    cudaDataType type;
    int order, batch;
    void (*run)(const struct job *job);
};

static cublasHandle_t handle;
static void *a, *b, *c;

static void require(int status) {
    if (status) {
        fprintf(stderr, "a call failed with status %d\n", status);
        exit(EXIT_FAILURE);
    }
}

static void by_openblas(const struct job *job) {
    int n = job->order;
    for (size_t i = 0, at = 0; i < (size_t)job->batch; i++, at += (size_t)n * n) {
        if (job->type == CUDA_R_32F)
            cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, (float *)a + at, n,
                        (float *)b + at, n, 0, (float *)c + at, n);
        else
            cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, (double *)a + at, n,
                        (double *)b + at, n, 0, (double *)c + at, n);
    }
}

static void by_cublas(const struct job *job) {
    int n = job->order;
    cudaDataType type = job->type;
    float one = 1, zero = 0;
    if (job->batch > 1)
        require(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, n * n, b, n,
                                          n * n, &zero, c, n, n * n, job->batch));
    else if (type == CUDA_R_32F)
        require(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n));
    else if (type == CUDA_R_64F)
        require(cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &(double){1}, a, n, b, n, &(double){0},
                            c, n));
    else
        require(cublasSgemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, type, n, b, type, n, &zero,
                              c, type, n));
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double seconds_per_run(const struct job *job) {
    double flops = 2.0 * job->order * job->order * job->order * job->batch, elapsed, done = 0;
    int between_clocks = 1 + (int)(1e7 / flops);
    nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
    for (double start = seconds(); seconds() - start < ROUND_SECONDS / 4;)
        job->run(job);
    double start = seconds();
    do {
        for (int i = 0; i < between_clocks; i++)
            job->run(job);
        done += between_clocks;
    } while ((elapsed = seconds() - start) < ROUND_SECONDS);
    return elapsed / done;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void compare(const char *product, struct job ours, const char *peer_name, struct job peer) {
    double times[2][ROUNDS];
    char name[80];
    for (int round = 0; round < ROUNDS; round++) {
        times[0][round] = seconds_per_run(&ours);
        times[1][round] = seconds_per_run(&peer);
    }
    for (int i = 0; i < 2; i++)
        qsort(times[i], ROUNDS, sizeof(double), ascending);
    double median = times[0][ROUNDS / 2];
    snprintf(name, sizeof name, "%s of order %d (%.0f GFLOP/s)", product, ours.order,
             2e-9 * ours.order * ours.order * ours.order * ours.batch / median);
    print_figure(name, "s", median, times[1][ROUNDS / 2], peer_name);
}

int main(void) {
    size_t bytes = sizeof(double[LARGEST][LARGEST]);
    require(cublasCreate(&handle) || cudaMalloc(&a, bytes) || cudaMalloc(&b, bytes) || cudaMalloc(&c, bytes));
    /* These bits are a normal number near 1 in every type. */
    for (size_t i = 0; i < bytes / sizeof(uint16_t); i++)
        ((uint16_t *)a)[i] = ((uint16_t *)b)[i] = 0x3f00 + i % 251;
    printf("note\tThe peer is %s, with %d threads\n", openblas_get_config(), openblas_get_num_threads());
    for (int n = 32; n <= LARGEST; n *= n == 32 ? 8 : 2) {
        compare("sgemm", (struct job){CUDA_R_32F, n, 1, by_cublas}, "OpenBLAS",
                (struct job){CUDA_R_32F, n, 1, by_openblas});
        compare("dgemm", (struct job){CUDA_R_64F, n, 1, by_cublas}, "OpenBLAS",
                (struct job){CUDA_R_64F, n, 1, by_openblas});
    }
    compare("1,000 batched sgemms", (struct job){CUDA_R_32F, 32, BATCH, by_cublas}, "a loop over OpenBLAS",
            (struct job){CUDA_R_32F, 32, BATCH, by_openblas});
    compare("f16 GEMM", (struct job){CUDA_R_16F, 1024, 1, by_cublas}, "OpenBLAS's sgemm",
            (struct job){CUDA_R_32F, 1024, 1, by_openblas});
    compare("bf16 GEMM", (struct job){CUDA_R_16BF, 1024, 1, by_cublas}, "OpenBLAS's sgemm",
            (struct job){CUDA_R_32F, 1024, 1, by_openblas});
    return 0;
}
