/* The driver's virtual memory management. */
#include "cpu/runtime/driver.h"

#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/machine.h"

#include <stdlib.h>

#define GRANULARITY ((size_t)2 << 20)

struct physical_memory {
    struct object object;
    void *pages;
    size_t size;
};

static struct allocation *reservations;

/* Mapped, but not yet made accessible. A mapping moves between this tree and that of reachable memory. */
static struct allocation *closed_mappings;

static bool is_granular(CUdeviceptr base, size_t size) {
    return size && (base | size) % GRANULARITY == 0 && size <= UINTPTR_MAX - base;
}

static cudaError_t check_properties(const CUmemAllocationProp *properties) {
    if (!properties || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED || !properties->location.type)
        return cudaErrorInvalidValue;
    if (properties->requestedHandleTypes || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        cpu_report(CPU_REPORT_UNSUPPORTED, "cuMemCreate", "shareable or host memory");
        return cudaErrorNotSupported;
    }
    return properties->location.id ? cudaErrorInvalidDevice : cudaSuccess;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option) {
    RETURN_FORWARDED(NEEDS_INIT, prop && (unsigned)option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED
                                     ? ANSWER(granularity, GRANULARITY)
                                     : cudaErrorInvalidValue);
}

static cudaError_t create(CUmemGenericAllocationHandle *handle, size_t size) {
    if (!handle || !is_granular(0, size))
        return cudaErrorInvalidValue;
    if (size > machine()->memory.total)
        return cudaErrorMemoryAllocation;
    struct physical_memory *memory = object_create(OBJECT_PHYSICAL_MEMORY, sizeof *memory, NULL);
    if (!memory)
        return cudaErrorMemoryAllocation;
    memory->size = size;
    memory->pages = os_create_pages(size);
    if (!memory->pages) {
        object_free(&memory->object);
        return cudaErrorMemoryAllocation;
    }
    *handle = (uintptr_t)memory->object.handle;
    return cudaSuccess;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop,
                     unsigned long long flags) {
    cudaError_t error = flags ? cudaErrorInvalidValue : check_properties(prop);
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, error ? error : create(handle, size));
}

static cudaError_t release(struct physical_memory *memory) {
    if (!memory)
        return cudaErrorInvalidValue;
    os_close_pages(memory->pages, memory->size);
    object_free(&memory->object);
    return cudaSuccess;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, release(object_find((void *)handle, OBJECT_PHYSICAL_MEMORY)));
}

static bool add_range(struct allocation **tree, char *base, size_t size) {
    struct allocation *range = calloc(1, sizeof *range);
    if (range) {
        range->region = (struct region){base, size, cudaMemoryTypeDevice};
        tree_insert(tree, range);
    }
    return range;
}

static void remove_range(struct allocation **tree, struct allocation *range) {
    tree_remove(tree, range);
    free(range);
}

static cudaError_t reserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr wish) {
    if (!pointer || !is_granular(wish, size) || (alignment & (alignment - 1)))
        return cudaErrorInvalidValue;
    char *base = os_reserve_addresses((void *)wish, size, alignment < GRANULARITY ? GRANULARITY : alignment);
    if (!base)
        return cudaErrorMemoryAllocation;
    if (!add_range(&reservations, base, size)) {
        os_release_addresses(base, size);
        return cudaErrorMemoryAllocation;
    }
    *pointer = (CUdeviceptr)base;
    return cudaSuccess;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, flags ? cudaErrorInvalidValue : reserve(ptr, size, alignment, addr));
}

static bool has_mapping(const char *base, size_t size) {
    return allocation_overlapping(base, size) || tree_find_overlap(closed_mappings, base, size);
}

static cudaError_t unreserve(char *base, size_t size) {
    struct allocation *range = tree_find(reservations, base);
    if (!range || range->region.base != base || range->region.size != size || has_mapping(base, size))
        return cudaErrorInvalidValue;
    os_release_addresses(base, size);
    remove_range(&reservations, range);
    return cudaSuccess;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, unreserve((char *)ptr, size));
}

static bool is_reserved(const char *base, size_t size) {
    for (const char *next = base; next < base + size;) {
        const struct allocation *range = tree_find(reservations, next);
        if (!range)
            return false;
        next = range->region.base + range->region.size;
    }
    return true;
}

static cudaError_t map(char *base, size_t size, size_t offset, const struct physical_memory *memory) {
    if (!memory || !is_granular((CUdeviceptr)base, size) || !is_reserved(base, size) ||
        has_mapping(base, size))
        return cudaErrorInvalidValue;
    if (offset || size != memory->size)
        return cudaErrorNotSupported;
    if (!add_range(&closed_mappings, base, size))
        return cudaErrorMemoryAllocation;
    if (os_open_view(memory->pages, base, size))
        return cudaSuccess;
    remove_range(&closed_mappings, tree_find(closed_mappings, base));
    return cudaErrorMemoryAllocation;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, flags ? cudaErrorInvalidValue
                                              : map((char *)ptr, size, offset,
                                                    object_find((void *)handle, OBJECT_PHYSICAL_MEMORY)));
}

/* A mapping's flags are its access, and are 0 while it is closed. */
static struct allocation *find_mapping(const char *address) {
    struct allocation *open = allocation_holding(address);
    return open && open->origin == ORIGIN_MAPPED ? open : tree_find(closed_mappings, address);
}

static bool is_whole_mappings(const char *base, size_t size) {
    if (!is_granular((CUdeviceptr)base, size))
        return false;
    for (const char *next = base; next != base + size;) {
        const struct allocation *mapping = find_mapping(next);
        if (!mapping || mapping->region.base != next || mapping->region.size > (size_t)(base + size - next))
            return false;
        next += mapping->region.size;
    }
    return true;
}

static void forget_mapping(struct allocation *mapping) {
    if (mapping->flags)
        allocation_free(mapping);
    else
        remove_range(&closed_mappings, mapping);
}

static cudaError_t unmap(char *base, size_t size) {
    if (!is_whole_mappings(base, size))
        return cudaErrorInvalidValue;
    for (char *next = base; next != base + size;) {
        struct allocation *mapping = find_mapping(next);
        if (!os_close_view(next, mapping->region.size))
            return cudaErrorMemoryAllocation;
        next += mapping->region.size;
        forget_mapping(mapping);
    }
    return cudaSuccess;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, unmap((char *)ptr, size));
}

static cudaError_t set_mapping_access(struct allocation *mapping, CUmemAccess_flags access) {
    if (!mapping->flags == !access) {
        mapping->flags = access;
        return cudaSuccess;
    }
    struct allocation *open = access ? allocation_adopt(mapping->region, ORIGIN_MAPPED) : NULL;
    if (access ? !open : !add_range(&closed_mappings, mapping->region.base, mapping->region.size))
        return cudaErrorMemoryAllocation;
    if (open)
        open->flags = access;
    forget_mapping(mapping);
    return cudaSuccess;
}

static bool is_the_device(const CUmemLocation *location) {
    return location && location->type == CU_MEM_LOCATION_TYPE_DEVICE && location->id == 0;
}

static cudaError_t set_access(char *base, size_t size, const CUmemAccessDesc *accesses, size_t count) {
    if (!accesses || !count || !is_whole_mappings(base, size))
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < count; i++)
        if (!is_the_device(&accesses[i].location) ||
            (accesses[i].flags & ~CU_MEM_ACCESS_FLAGS_PROT_READWRITE))
            return cudaErrorInvalidValue;
    cudaError_t error = cudaSuccess;
    for (char *next = base; next != base + size && !error;) {
        struct allocation *mapping = find_mapping(next);
        next += mapping->region.size;
        error = set_mapping_access(mapping, accesses[count - 1].flags);
    }
    return error;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, set_access((char *)ptr, size, desc, count));
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr) {
    RETURN_FORWARDED_LOCKED(NEEDS_INIT, is_the_device(location) && find_mapping((char *)ptr)
                                            ? ANSWER(flags, find_mapping((char *)ptr)->flags)
                                            : cudaErrorInvalidValue);
}
