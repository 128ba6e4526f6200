/* The heap of malloc in kernels. It is one region that never goes away, since running blocks remember
 * regions; and its records are outside it, where a kernel cannot damage them. Sizes are powers of two. */
#include "cpu/kernel/grid/grid.h"

#include "cpu/runtime/runtime.h"
#include "os/threads.h"

#include <stdlib.h>
#include <string.h>

enum { GRANULE = 32, SIZE_CLASSES = 32, ROOM_FOR_WASTE = 4 };
#define MAX_HEAP_BYTES ((uint64_t)16 << 30)

/* Granules are numbered from 1, so that 0 can end a list. */
struct record {
    uint32_t next_free;
    uint32_t granules; /* as asked for; 0 unless an allocation starts here */
};

static os_lock mutex = OS_LOCK_INITIALIZER;
static struct heap {
    char *memory;
    struct record *records;
    uint64_t limit, live, used, capacity; /* in granules */
    uint32_t first_free[SIZE_CLASSES];
    unsigned resets;
} heap;

static bool prepare(void) {
    if (heap.memory && heap.resets == runtime_reset_count())
        return true;
    runtime_remove_region(heap.memory);
    free(heap.memory);
    free(heap.records);
    uint64_t limit = smaller(runtime_limit(cudaLimitMallocHeapSize), MAX_HEAP_BYTES) / GRANULE;
    heap = (struct heap){
        .limit = limit, .capacity = ROOM_FOR_WASTE * limit + 1, .used = 1, .resets = runtime_reset_count()};
    heap.records = calloc(heap.capacity, sizeof *heap.records);
    heap.memory = heap.records ? calloc(heap.capacity, GRANULE) : NULL;
    if (heap.memory &&
        runtime_add_region((struct region){heap.memory, heap.capacity * GRANULE, cudaMemoryTypeDevice})) {
        free(heap.memory);
        heap.memory = NULL;
    }
    return heap.memory;
}

static int size_class(uint64_t granules) {
    return granules == 1 ? 0 : 64 - __builtin_clzll(granules - 1);
}

static void *take(uint64_t granules) {
    if (granules > heap.limit - heap.live)
        return NULL;
    int class = size_class(granules);
    uint64_t start = heap.first_free[class];
    if (start) {
        heap.first_free[class] = heap.records[start].next_free;
    } else {
        if ((uint64_t)1 << class > heap.capacity - heap.used)
            return NULL;
        start = heap.used;
        heap.used += (uint64_t)1 << class;
    }
    heap.records[start].granules = granules;
    heap.live += granules;
    return heap.memory + start * GRANULE;
}

void *heap_allocate(uint64_t bytes) {
    os_acquire(&mutex);
    void *memory = prepare() ? take(bytes ? (bytes - 1) / GRANULE + 1 : 1) : NULL;
    os_release(&mutex);
    return memory;
}

bool heap_release(uint64_t address) {
    os_acquire(&mutex);
    uint64_t offset = address - (uintptr_t)heap.memory, start = offset / GRANULE;
    uint32_t granules =
        heap.memory && offset % GRANULE == 0 && start < heap.used ? heap.records[start].granules : 0;
    if (granules) {
        uint32_t *first_free = &heap.first_free[size_class(granules)];
        heap.records[start] = (struct record){.next_free = *first_free};
        *first_free = start;
        heap.live -= granules;
    }
    if (granules && !heap.live) {
        heap.used = 1;
        memset(heap.first_free, 0, sizeof heap.first_free);
    }
    os_release(&mutex);
    return granules;
}
