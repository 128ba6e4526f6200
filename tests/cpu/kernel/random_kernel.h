/* Kernels made at random whose results do not depend on the order in which their threads run. */
#ifndef CUDASHIM_TESTS_RANDOM_KERNEL_H
#define CUDASHIM_TESTS_RANDOM_KERNEL_H

#include "base/text.h"

#include <stdint.h>

/* The kernel is k(const uint32_t *in, uint32_t *out, uint32_t number). Each thread has SLOTS words of `out`
 * in each of two layouts, after COUNTERS words that all share. */
enum { INPUT_WORDS = 4096, MOST_THREADS = 2048, SLOTS = 32, COUNTERS = 64 };
enum { RESULT_WORDS = COUNTERS + 2 * SLOTS * MOST_THREADS };

struct random_kernel {
    struct text ptx;
    unsigned grid[3], shape[3];
    uint32_t number;
};

struct random_kernel make_random_kernel(uint64_t seed);

static inline uint32_t next_random(uint64_t *state, uint32_t bound) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (*state >> 32) * bound >> 32;
}

#endif
