#include "cpu/runtime/allocation.h"

#include "cpu/numbers.h"
#include "cpu/runtime/machine.h"

#include <stdlib.h>

static struct allocation *root;
static size_t device_bytes;

struct allocation *allocation_holding(const void *address) {
    return tree_find(root, address);
}

struct allocation *allocation_at(const void *base) {
    struct allocation *allocation = tree_find(root, base);
    return allocation && allocation->region.base == base ? allocation : NULL;
}

struct allocation *allocation_overlapping(const void *base, size_t size) {
    return tree_find_overlap(root, base, size);
}

bool allocation_covers(const void *base, size_t size) {
    const char *next = base;
    for (struct allocation *allocation; (allocation = tree_find(root, next));) {
        size_t room = allocation->region.base + allocation->region.size - next;
        if (size <= room)
            return true;
        /* Only mappings, laid side by side, make one buffer. */
        if (allocation->origin != ORIGIN_MAPPED)
            return false;
        next += room;
        size -= room;
    }
    return false;
}

struct allocation *allocation_adopt(struct region region, enum origin origin) {
    static unsigned long long count;
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return NULL;
    bool ends_with_context = origin == ORIGIN_DEVICE || origin == ORIGIN_MANAGED || origin == ORIGIN_PINNED ||
                             origin == ORIGIN_REGISTERED;
    *allocation = (struct allocation){
        .region = region,
        .origin = origin,
        .id = ++count,
        .context = ends_with_context ? this_thread()->context : NULL,
        .advice = {.preferred_location = cudaInvalidDeviceId, .last_prefetch_location = cudaInvalidDeviceId}};
    tree_insert(&root, allocation);
    return allocation;
}

struct allocation *allocation_create(size_t size, enum origin origin) {
    /* The system would overcommit, and kill the process later; programs expect to be told now. */
    if (size > machine()->memory.total || device_bytes > machine()->memory.total - size)
        return NULL;
    /* Programs get away with reading a fresh allocation as zeros, and a little past its end. */
    size_t padded = round_up(size, ALLOCATION_ALIGNMENT) + ALLOCATION_ALIGNMENT;
    char *block = origin == ORIGIN_POOL ? malloc(padded) : calloc(1, padded);
    if (!block)
        return NULL;
    struct region region = {.base = block + -(uintptr_t)block % ALLOCATION_ALIGNMENT,
                            .size = size,
                            .type = origin == ORIGIN_MANAGED  ? cudaMemoryTypeManaged
                                    : origin == ORIGIN_PINNED ? cudaMemoryTypeHost
                                                              : cudaMemoryTypeDevice};
    /* Memory that the program registered, then freed without unregistering, may come back from malloc. */
    for (struct allocation *stale; (stale = tree_find_overlap(root, region.base, size));)
        allocation_free(stale);
    struct allocation *allocation = allocation_adopt(region, origin);
    if (!allocation) {
        free(block);
        return NULL;
    }
    allocation->block = block;
    os_prefer_huge_pages(region.base, size);
    if (region.type != cudaMemoryTypeHost)
        device_bytes += round_up(size, ALLOCATION_ALIGNMENT);
    return allocation;
}

static void free_from(struct allocation **subtree, struct allocation *allocation) {
    tree_remove(subtree, allocation);
    if (allocation->block && allocation->region.type != cudaMemoryTypeHost)
        device_bytes -= round_up(allocation->region.size, ALLOCATION_ALIGNMENT);
    free(allocation->block);
    free(allocation);
}

void allocation_free(struct allocation *allocation) {
    free_from(&root, allocation);
}

static void free_below(struct allocation **link, CUcontext context) {
    while (*link && (*link)->context == context)
        free_from(link, *link);
    if (*link) {
        free_below(&(*link)->left, context);
        free_below(&(*link)->right, context);
    }
}

void allocations_free_in(CUcontext context) {
    free_below(&root, context);
}

size_t allocation_device_bytes(void) {
    return device_bytes;
}

bool runtime_find_region(const void *address, struct region *found) {
    state_lock();
    struct allocation *allocation = tree_find(root, address);
    if (!allocation) {
        allocation = tree_find(root, (void *)((uintptr_t)address & -(uintptr_t)ALLOCATION_ALIGNMENT));
        allocation = allocation && allocation->block ? allocation : NULL;
    }
    if (allocation)
        *found = allocation->region;
    if (allocation && allocation->block)
        found->size = round_up(found->size, ALLOCATION_ALIGNMENT);
    state_unlock();
    return allocation;
}

cudaError_t runtime_add_region(struct region region) {
    state_lock();
    cudaError_t error = cudaSuccess;
    if (!region.size || tree_find_overlap(root, region.base, region.size))
        error = cudaErrorInvalidValue;
    else if (!allocation_adopt(region, ORIGIN_VARIABLE))
        error = cudaErrorMemoryAllocation;
    state_unlock();
    return error;
}

void runtime_remove_region(const void *base) {
    state_lock();
    struct allocation *allocation = allocation_at(base);
    if (allocation && allocation->origin == ORIGIN_VARIABLE)
        allocation_free(allocation);
    state_unlock();
}
