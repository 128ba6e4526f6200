#include "binary/loader_cache.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    struct arena arena = {0};
    struct list entries = loader_cache_read(&arena, (const char *)data, size);
    size_t bytes = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const struct loader_cache_entry *entry = entries.items[i];
        bytes += strlen(entry->name) + strlen(entry->path);
    }
    arena_free(&arena);
    return bytes == SIZE_MAX; /* so that the reads are not optimised away */
}
