/* Memory by the page. */
#ifndef CUDASHIM_OS_MEMORY_H
#define CUDASHIM_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

struct memory_facts {
    size_t total;     /* the least of RAM and the limits set on this process or its group */
    size_t available; /* the part of it that is unused now */
};
struct memory_facts os_memory_facts(void);

/* Zeroed pages that are never given back, or NULL. */
void *os_map_pages(size_t size);

void os_prefer_huge_pages(void *base, size_t size);

/* Whether every byte has memory behind it, whatever its protection. */
bool os_range_is_mapped(const void *base, size_t size);

/* Addresses without memory, at `wish` if that is free; NULL if there are none. In these functions and the
 * next, addresses, sizes and alignments are multiples of 64 KB. */
void *os_reserve_addresses(void *wish, size_t size, size_t alignment);
void os_release_addresses(void *base, size_t size);

/* Zeroed memory that can appear at several addresses, and that lasts until it is closed and has no view. */
void *os_create_pages(size_t size);
void os_close_pages(void *pages, size_t size);

/* A view of all the pages takes the place of reserved addresses, and leaves them reserved again. */
bool os_open_view(void *pages, void *base, size_t size);
bool os_close_view(void *base, size_t size);

#endif
