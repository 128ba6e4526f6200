/* What files.h is the same for on every system. */
#include "os/files.h"

#include <stdlib.h>
#include <string.h>

const char *os_identity(struct arena *arena, const char *path) {
    struct file_info info;
    os_file_info(path, &info);
    return arena_format(arena, "%llx:%llx:%llx:%llx:%llx", (unsigned long long)info.device,
                        (unsigned long long)info.inode, (unsigned long long)info.size,
                        (unsigned long long)info.modified_ns, (unsigned long long)info.changed_ns);
}

bool os_exists(const char *path) {
    return os_file_info(path, &(struct file_info){0}) == 0;
}

bool os_same_file(const char *first, const char *second) {
    struct file_info one, other;
    return os_file_info(first, &one) == 0 && os_file_info(second, &other) == 0 &&
           one.device == other.device && one.inode == other.inode;
}

static int newest_first(const void *first, const void *second) {
    return strverscmp(*(const char *const *)second, *(const char *const *)first);
}

void os_sort_newest_first(struct list *names) {
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, newest_first);
}

struct list os_list_directory(struct arena *arena, const char *directory, const char *pattern) {
    struct list names = os_list_unsorted(arena, directory, pattern);
    os_sort_newest_first(&names);
    return names;
}

bool os_read_at(const struct file *file, uint64_t offset, void *buffer, size_t size) {
    return os_read_some(file, offset, buffer, size) == size;
}

const char *os_read_file(struct arena *arena, const char *path, size_t limit, size_t *size) {
    struct file file;
    if (os_open(path, &file) != 0)
        return NULL;
    /* Files in /proc claim to be empty. */
    size_t room = file.info.size && file.info.size < limit ? file.info.size : limit;
    char *content = arena_alloc(arena, room + 1);
    size_t length = content ? os_read_some(&file, 0, content, room) : 0;
    os_close(&file);
    if (size)
        *size = length;
    return content;
}

void os_make_directories(struct arena *arena, const char *directory) {
    for (const char *slash = directory; slash;) {
        slash = strchr(slash + (*slash != '\0'), '/');
        os_make_directory(slash ? arena_slice(arena, directory, slash - directory) : directory);
    }
}

bool os_replace_file(struct arena *arena, const char *path, const char *content) {
    return os_replace_bytes(arena, path, content, strlen(content));
}
