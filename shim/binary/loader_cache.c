#include "binary/loader_cache.h"

#include <string.h>

enum {
    OLD_HEADER = 16,
    OLD_ENTRY = 12,
    HEADER = 48,
    ENTRY = 24,
    ARCHITECTURE_FLAGS = 0xff00,
    LONGEST_PATH = 4096
};

static uint32_t word_at(const char *bytes, size_t offset) {
    uint32_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static const char *string_at(const char *bytes, size_t size, uint32_t offset) {
    size_t left = offset < size ? size - offset : 0;
    return left && memchr(bytes + offset, '\0', left < LONGEST_PATH ? left : LONGEST_PATH) ? bytes + offset
                                                                                           : NULL;
}

struct list loader_cache_read(struct arena *arena, const char *bytes, size_t size) {
    struct list entries = {0};
    /* Before glibc 2.32 a table in an older format came first. */
    if (size >= OLD_HEADER && memcmp(bytes, "ld.so-1.7.0", 11) == 0) {
        uint64_t skip = (OLD_HEADER + (uint64_t)word_at(bytes, 12) * OLD_ENTRY + 7) / 8 * 8;
        if (skip > size)
            return entries;
        bytes += skip;
        size -= skip;
    }
    if (size < HEADER || memcmp(bytes, "glibc-ld.so.cache1.1", 20) != 0 ||
        word_at(bytes, 20) > (size - HEADER) / ENTRY)
        return entries;
    size_t count = word_at(bytes, 20);
    struct loader_cache_entry *entry = arena_alloc(arena, count * sizeof *entry);
    for (size_t offset = HEADER; entry && offset < HEADER + count * ENTRY; offset += ENTRY) {
        entry->name = string_at(bytes, size, word_at(bytes, offset + 4));
        entry->path = string_at(bytes, size, word_at(bytes, offset + 8));
        if (entry->name && entry->path && (word_at(bytes, offset) & ARCHITECTURE_FLAGS))
            list_add(arena, &entries, entry++);
    }
    return entries;
}
