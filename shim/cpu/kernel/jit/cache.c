#include "cpu/kernel/jit/cache.h"

#include "os/code.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_ENTRY = MOST_CACHED_BYTES / 8, NAME_LENGTH = 16 };

static const char *entry_path(struct arena *arena, const char *cache_dir, const char *question) {
    return arena_format(arena, "%s/kernels/%016llx", cache_dir, (unsigned long long)hash_string(question));
}

static const char *seal(struct arena *arena, const char *answer) {
    return arena_format(arena, "\n; %016llx ", (unsigned long long)hash_string(answer));
}

const char *kernel_cache_get(struct arena *arena, const char *cache_dir, const char *question) {
    struct file file;
    if (os_open(entry_path(arena, cache_dir, question), &file) != 0)
        return NULL;
    size_t size = file.info.size, seal_at = strlen(question), answer_at = seal_at + strlen(seal(arena, ""));
    bool is_plausible = os_may_hold_code(&file) && size > answer_at && size <= LARGEST_ENTRY;
    char *entry = is_plausible ? arena_alloc(arena, size + 1) : NULL;
    bool is_read = entry && os_read_at(&file, 0, entry, size);
    os_close(&file);
    if (!is_read || strlen(entry) != size || memcmp(entry, question, seal_at) != 0)
        return NULL;
    return starts_with(entry + seal_at, seal(arena, entry + answer_at)) && !arena->failed ? entry + answer_at
                                                                                          : NULL;
}

struct resident {
    const char *path;
    struct file_info info;
};

static int newest_first(const void *first, const void *second) {
    int64_t one = (*(const struct resident *const *)first)->info.modified_ns;
    int64_t other = (*(const struct resident *const *)second)->info.modified_ns;
    return (one < other) - (one > other);
}

/* What an interrupted write left behind starts with an entry's name, and counts as one. */
static void make_room(struct arena *arena, const char *directory, uint64_t bytes) {
    struct list names = os_list_directory(arena, directory, "*"), residents = {0};
    for (size_t i = 0; i < names.count; i++) {
        struct resident *resident = arena_alloc(arena, sizeof *resident);
        if (!resident || strspn(names.items[i], "0123456789abcdef") != NAME_LENGTH)
            continue;
        resident->path = path_join(arena, directory, names.items[i]);
        if (os_file_info(resident->path, &resident->info) == 0)
            list_add(arena, &residents, resident);
    }
    if (residents.count)
        qsort(residents.items, residents.count, sizeof *residents.items, newest_first);
    for (size_t i = 0, count = 1; i < residents.count; i++) {
        const struct resident *resident = residents.items[i];
        if (count < MOST_CACHED_KERNELS && resident->info.size <= MOST_CACHED_BYTES - bytes) {
            bytes += resident->info.size;
            count++;
        } else {
            os_remove_file(resident->path);
        }
    }
}

void kernel_cache_put(struct arena *arena, const char *cache_dir, const char *question, const char *answer) {
    const char *path = entry_path(arena, cache_dir, question);
    const char *entry = arena_format(arena, "%s%s%s", question, seal(arena, answer), answer);
    if (arena->failed || strlen(entry) > LARGEST_ENTRY)
        return;
    make_room(arena, path_parent(arena, path), strlen(entry));
    os_replace_file(arena, path, entry);
}
