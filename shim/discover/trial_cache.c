/* A file for each success: the whole key, then the lines. Anything else in its place is a miss. */
#include "discover/trial.h"
#include "os/files.h"

#include <string.h>

enum { LARGEST_ENTRY = 256 << 10, MOST_ENTRIES = 512 };

static const char *entry_path(struct arena *arena, const char *cache_dir, const char *key) {
    return arena_format(arena, "%s/trials/%016llx", cache_dir, (unsigned long long)hash_string(key));
}

static const char *sealed(struct arena *arena, const char *key, const char *lines) {
    return arena_format(arena, "%s%016llx\n%s", key, (unsigned long long)hash_string(lines), lines);
}

const char *trial_cache_get(struct arena *arena, const char *cache_dir, const char *key) {
    const char *path = entry_path(arena, cache_dir, key);
    struct file_info info;
    if (os_file_info(path, &info) != 0 || !info.is_mine)
        return NULL;
    const char *entry = os_read_file(arena, path, LARGEST_ENTRY, NULL);
    const char *seal_end = entry && starts_with(entry, key) ? strchr(entry + strlen(key), '\n') : NULL;
    return seal_end && strcmp(entry, sealed(arena, key, seal_end + 1)) == 0 ? seal_end + 1 : NULL;
}

void trial_cache_put(struct arena *arena, const char *cache_dir, const char *key, const char *lines) {
    const char *directory = path_join(arena, cache_dir, "trials");
    struct list names = os_list_directory(arena, directory, "????????????????*");
    for (size_t i = 0; names.count >= MOST_ENTRIES && i < names.count; i++)
        if (strspn(names.items[i], "0123456789abcdef") == 16)
            os_remove_file(path_join(arena, directory, names.items[i]));
    os_replace_file(arena, entry_path(arena, cache_dir, key), sealed(arena, key, lines));
}
