/* Reads glibc's /etc/ld.so.cache. */
#ifndef CUDASHIM_BINARY_LOADER_CACHE_H
#define CUDASHIM_BINARY_LOADER_CACHE_H

#include "base/arena.h"

enum { LARGEST_LOADER_CACHE = 16 << 20 };

struct loader_cache_entry {
    const char *name, *path; /* both point into the cache's bytes */
};

/* A list of the entries for 64-bit libraries, in the loader's order; empty if the format is unknown. */
struct list loader_cache_read(struct arena *arena, const char *bytes, size_t size);

#endif
