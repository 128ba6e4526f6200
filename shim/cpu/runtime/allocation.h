/* All memory that the device can reach, ordered by address. */
#ifndef CUDASHIM_CPU_RUNTIME_ALLOCATION_H
#define CUDASHIM_CPU_RUNTIME_ALLOCATION_H

#include "cpu/runtime/state.h"

/* CUDA promises 256 and gives 512. */
#define ALLOCATION_ALIGNMENT 512

enum origin {
    ORIGIN_DEVICE,
    ORIGIN_MANAGED,
    ORIGIN_PINNED,
    ORIGIN_POOL,
    ORIGIN_GRAPH,
    ORIGIN_ARRAY,
    ORIGIN_REGISTERED,
    ORIGIN_VARIABLE,
    ORIGIN_MAPPED,
};

/* Kept for a whole allocation, not for each page. Locations are device ordinals or the two special ids. */
struct advice {
    bool read_mostly, accessed_by_device, accessed_by_host;
    int preferred_location, last_prefetch_location;
};

struct allocation {
    struct region region;
    struct allocation *left, *right;
    enum origin origin;
    unsigned flags;
    unsigned long long id;
    CUcontext context; /* NULL: it outlives every context */
    void *block;       /* what malloc gave; NULL if the memory is not ours */
    void *owner;       /* its pool's handle */
    /* A graph's allocation keeps its address while nodes hold it, and is in use between its two nodes. */
    size_t holds;
    bool in_use;
    struct advice advice;
};

struct allocation *tree_find(struct allocation *root, const void *address);
struct allocation *tree_find_overlap(struct allocation *root, const void *base, size_t size);
void tree_insert(struct allocation **root, struct allocation *allocation);
void tree_remove(struct allocation **root, struct allocation *allocation);

struct allocation *allocation_holding(const void *address);
struct allocation *allocation_at(const void *base);
struct allocation *allocation_overlapping(const void *base, size_t size);
bool allocation_covers(const void *base, size_t size);

/* Both give NULL when memory runs out. The size is not 0. */
struct allocation *allocation_create(size_t size, enum origin origin);
struct allocation *allocation_adopt(struct region region, enum origin origin);
void allocation_free(struct allocation *allocation);
void allocations_free_in(CUcontext context);
size_t allocation_device_bytes(void);

/* Frees a pool's or a graph's allocation. */
cudaError_t pool_free(struct allocation *allocation);

#endif
