#include "cpu/dnn/scratch.h"

#include "cpu/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

#define ALIGNMENT 64
#define LARGEST_KEPT ((size_t)128 << 20)

struct scratch_block {
    size_t capacity;
    char bytes[]; /* used from the first aligned one */
};

static _Atomic(struct scratch_block *) kept;

static size_t reserve(struct scratch *scratch, size_t *total, int64_t count, int64_t size) {
    size_t offset = *total, bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4 - offset - ALIGNMENT)
        scratch->too_large = true;
    else
        *total += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return offset;
}

struct scratch_array scratch_shared(struct scratch *scratch, int64_t count, int64_t size) {
    return (struct scratch_array){reserve(scratch, &scratch->shared_bytes, count, size), true};
}

struct scratch_array scratch_per_worker(struct scratch *scratch, int64_t count, int64_t size) {
    scratch->too_large |= count > INT32_MAX;
    return (struct scratch_array){reserve(scratch, &scratch->worker_bytes, count, size), false};
}

bool scratch_take(struct scratch *scratch) {
    size_t bytes = scratch->shared_bytes;
    reserve(scratch, &bytes, parallel_workers(), (int64_t)scratch->worker_bytes);
    if (scratch->too_large)
        return false;
    scratch->block = atomic_exchange(&kept, NULL);
    if (scratch->block && scratch->block->capacity >= bytes)
        return true;
    free(scratch->block);
    scratch->block = malloc(sizeof *scratch->block + ALIGNMENT + bytes);
    if (scratch->block)
        scratch->block->capacity = bytes;
    return scratch->block != NULL;
}

void *scratch_at(const struct scratch *scratch, struct scratch_array array, int worker) {
    size_t base = array.shared ? 0 : scratch->shared_bytes + (size_t)worker * scratch->worker_bytes;
    char *bytes = scratch->block->bytes;
    return bytes + -(uintptr_t)bytes % ALIGNMENT + base + array.offset;
}

void scratch_give_back(struct scratch *scratch) {
    free(scratch->block->capacity > LARGEST_KEPT ? scratch->block : atomic_exchange(&kept, scratch->block));
    scratch->block = NULL;
}

void scratch_trim(void) {
    free(atomic_exchange(&kept, NULL));
}
