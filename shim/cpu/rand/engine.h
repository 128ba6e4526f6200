/* Pseudorandom engines. As in cuRAND, each runs many distant subsequences, its lanes, which take turns to
 * draw. */
#ifndef CUDASHIM_CPU_RAND_ENGINE_H
#define CUDASHIM_CPU_RAND_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

union lane {
    uint32_t words[6];
    struct {
        uint64_t key, subsequence, counter;
    };
};

struct engine {
    size_t lanes, legacy_lanes;
    unsigned step_words; /* what one step of a lane gives */
    bool is_modular;     /* its words run from 1 to MRG_MODULUS, not over all 32 bits */
    /* Puts each lane `steps` steps into its own subsequence. */
    void (*seed)(union lane *lanes, size_t count, uint64_t seed, uint64_t steps);
    /* Takes `steps` steps of each lane in turn. */
    void (*draw)(union lane *lanes, size_t count, unsigned steps, uint32_t *words);
};

#define MRG_MODULUS 4294967087u

extern const struct engine xorwow_engine, philox_engine, mrg32k3a_engine;

#endif
