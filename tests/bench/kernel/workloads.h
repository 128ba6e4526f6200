/* The work that each contestant does. Every kernel takes (n, x, w, out). */
#ifndef CUDASHIM_BENCH_KERNEL_WORKLOADS_H
#define CUDASHIM_BENCH_KERNEL_WORKLOADS_H

#include <stdbool.h>
#include <stddef.h>

enum { INPUT_FLOATS = 1 << 24, WEIGHT_FLOATS = 1 << 18 };

struct workload {
    const char *title, *kernel;
    const void *cuda;
    void (*native)(int rows, int n, const float *x, const float *w, float *out);
    int rows, n;
    unsigned grid[2], block[2];
    size_t outputs; /* floats, or counts; they start as zeros */
    bool counts;
};

extern const struct workload workloads[];
extern const size_t workload_count;

/* Each runs in a process of its own, since settings and thread pools belong to a process. */
struct contestant {
    const char *name, *setting;
    /* Gives a description of itself, or NULL if it is not installed. */
    const char *(*open)(const char *setting, const float *x, const float *w);
    bool (*prepare)(const struct workload *workload); /* clears the output; false: it cannot run this */
    void (*run)(const struct workload *workload);     /* to the end */
    void (*fetch)(const struct workload *workload, float *out);
};

extern const struct contestant native_contestant, shim_contestant, opencl_contestant;

/* x, w and out in huge pages, which is what the shim's allocations have. */
void place_in_huge_pages(const float *x, const float *w, float *places[3]);

_Noreturn void fail(const char *what, const char *why);

#endif
