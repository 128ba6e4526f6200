/* Files and directories. Nothing here blocks on a FIFO or maps a file that may shrink.
 * On Windows too, a path is UTF-8 with forward slashes. */
#ifndef CUDASHIM_OS_FILES_H
#define CUDASHIM_OS_FILES_H

#include "base/arena.h"

struct file_info {
    bool is_directory, is_regular, is_mine;
    uint64_t device, inode, size;
    int64_t modified_ns, changed_ns;
};

/* A path as a user or the system wrote it, in that form. */
const char *os_path(struct arena *arena, const char *typed);
bool os_is_absolute(const char *path);
/* As the file system and the loader compare names. */
bool os_same_name(const char *first, const char *second);

/* Functions that give an int give 0 or an errno. */
int os_file_info(const char *path, struct file_info *info);
/* Changes whenever the file does. */
const char *os_identity(struct arena *arena, const char *path);
bool os_exists(const char *path);
bool os_same_file(const char *first, const char *second);
const char *os_error_text(struct arena *arena, int error);

/* Follows every link, taking absolute ones from `root` ("" for none) where the path lies under it.
 * NULL if it leads nowhere. */
const char *os_real_path(struct arena *arena, const char *root, const char *path);

/* The same for a name in a directory that is real already. NULL also if a link leads out of the directory. */
const char *os_real_path_beside(struct arena *arena, const char *directory, const char *name);

/* The names in a directory that match a shell pattern, newest-looking first. */
struct list os_list_directory(struct arena *arena, const char *directory, const char *pattern);
struct list os_list_unsorted(struct arena *arena, const char *directory, const char *pattern);
void os_sort_newest_first(struct list *names);

struct file {
    int descriptor;
    struct file_info info;
};

int os_open(const char *path, struct file *file); /* regular files only */
size_t os_read_some(const struct file *file, uint64_t offset, char *buffer, size_t size);
bool os_read_at(const struct file *file, uint64_t offset, void *buffer, size_t size);
void os_close(struct file *file);

/* At most `limit` bytes with a NUL after them, also from /proc; NULL if it cannot be read. `size` may be
 * NULL. */
const char *os_read_file(struct arena *arena, const char *path, size_t limit, size_t *size);

/* Readers see the old content or the new, never a part. Creates private directories as needed. */
bool os_replace_file(struct arena *arena, const char *path, const char *content);
bool os_replace_bytes(struct arena *arena, const char *path, const void *bytes, size_t size);
void os_remove_file(const char *path);
void os_make_directory(const char *path);
void os_make_directories(struct arena *arena, const char *directory);

#endif
