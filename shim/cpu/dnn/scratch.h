/* Working memory for one call. The last block is kept for the next call, which then takes no page faults. */
#ifndef CUDASHIM_CPU_DNN_SCRATCH_H
#define CUDASHIM_CPU_DNN_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Arrays that all threads share, then a set of arrays for each worker. Reserve them, then take the memory. */
struct scratch {
    size_t shared_bytes, worker_bytes;
    bool too_large;
    struct scratch_block *block;
};

struct scratch_array {
    size_t offset;
    bool shared;
};

struct scratch_array scratch_shared(struct scratch *scratch, int64_t count, int64_t size);

/* Offsets within these arrays fit in 32 bits, or scratch_take fails. */
struct scratch_array scratch_per_worker(struct scratch *scratch, int64_t count, int64_t size);

bool scratch_take(struct scratch *scratch);
void *scratch_at(const struct scratch *scratch, struct scratch_array array, int worker);
void scratch_give_back(struct scratch *scratch);

/* Frees the block that is being kept. */
void scratch_trim(void);

#endif
