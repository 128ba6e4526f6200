/* A generator's place in its sequence, and the numbers that come next. */
#ifndef CUDASHIM_CPU_RAND_SEQUENCE_H
#define CUDASHIM_CPU_RAND_SEQUENCE_H

#include "cpu/rand/engine.h"

struct sequence {
    const struct engine *engine;
    uint64_t seed;
    uint64_t offset; /* where the next seeding starts; as in cuRAND, each draw adds one */
    uint64_t
        position; /* whose turn it is: the lane, times the words of a step, plus the values it has given */
    bool legacy_order;
    bool is_seeded; /* the lanes match the settings above */
    union lane *lanes;
};

enum distribution { DISTRIBUTION_BITS, DISTRIBUTION_UNIFORM, DISTRIBUTION_NORMAL, DISTRIBUTION_LOG_NORMAL };

struct request {
    enum distribution distribution;
    bool is_double;
    void *output;
    size_t count;
    double mean, deviation;
};

static inline size_t request_value_size(const struct request *request) {
    return request->is_double ? sizeof(double) : sizeof(float);
}

/* Both give false if memory runs out. */
bool sequence_seed(struct sequence *sequence);
bool sequence_generate(struct sequence *sequence, const struct request *request);

#endif
