#include "os/files.h"

#include "base/shortage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40, QUIET_OPEN = O_CLOEXEC | O_NONBLOCK | O_NOCTTY };

static struct file_info info_of(const struct stat *status) {
    return (struct file_info){
        .is_directory = S_ISDIR(status->st_mode),
        .is_regular = S_ISREG(status->st_mode),
        .is_mine = status->st_uid == geteuid(),
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = status->st_size,
        .modified_ns = (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec),
        .changed_ns = (int64_t)((uint64_t)status->st_ctim.tv_sec * 1000000000 + status->st_ctim.tv_nsec),
    };
}

int os_file_info(const char *path, struct file_info *info) {
    struct stat status;
    *info = (struct file_info){0};
    if (stat(path, &status) != 0)
        return note_shortage(errno);
    *info = info_of(&status);
    return 0;
}

const char *os_path(struct arena *arena, const char *typed) {
    (void)arena;
    return typed;
}

bool os_is_absolute(const char *path) {
    return path[0] == '/';
}

bool os_same_name(const char *first, const char *second) {
    return strcmp(first, second) == 0;
}

const char *os_error_text(struct arena *arena, int error) {
    char buffer[128];
    return arena_copy(arena, strerror_r(error, buffer, sizeof buffer));
}

static const char *real_path_under(struct arena *arena, const char *root, const char *rest) {
    char *target = arena_alloc(arena, PATH_MAX);
    const char *done = root;
    for (int links = 0; target && *rest && !arena->failed;) {
        size_t length = strcspn(rest, "/");
        const char *name = arena_slice(arena, rest, length);
        rest += length + (rest[length] == '/');
        if (strcmp(name, "..") == 0 && strcmp(done, root) != 0)
            done = path_parent(arena, done);
        if (length == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        const char *next = path_join(arena, done, name);
        ssize_t size = readlink(next, target, PATH_MAX);
        if (size < 0 ? errno != EINVAL : ++links > MOST_LINKS)
            return NULL;
        if (size >= 0)
            rest = arena_format(arena, "%.*s/%s", (int)size, target, rest);
        done = size < 0 ? next : target[0] == '/' ? root : done;
    }
    return arena->failed ? NULL : done;
}

const char *os_real_path(struct arena *arena, const char *root, const char *path) {
    if (*root && starts_with(path, root) && path[strlen(root)] == '/')
        return real_path_under(arena, root, path + strlen(root));
    char *real = realpath(path, NULL);
    arena->failed |= !real && note_shortage(errno) == ENOMEM;
    const char *copy = arena_copy(arena, real);
    free(real);
    return copy;
}

const char *os_real_path_beside(struct arena *arena, const char *directory, const char *name) {
    for (int links = 0; links < MOST_LINKS && name[0] != '.' && !strchr(name, '/'); links++) {
        char target[NAME_MAX + 1];
        const char *path = path_join(arena, directory, name);
        ssize_t size = readlink(path, target, sizeof target);
        if (size < 0 || size == sizeof target)
            return size < 0 && errno == EINVAL ? path : NULL;
        name = arena_slice(arena, target, size);
    }
    return NULL;
}

struct list os_list_unsorted(struct arena *arena, const char *directory, const char *pattern) {
    struct list names = {0};
    DIR *stream = opendir(directory);
    if (!stream) {
        note_shortage(errno);
        return names;
    }
    size_t literal = strcspn(pattern, "*?[");
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (strncmp(entry->d_name, pattern, literal) == 0 && fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0)
            list_add(arena, &names, arena_copy(arena, entry->d_name));
    closedir(stream);
    return names;
}

int os_open(const char *path, struct file *file) {
    struct stat status;
    *file = (struct file){.descriptor = open(path, O_RDONLY | QUIET_OPEN)};
    if (file->descriptor < 0)
        return note_shortage(errno);
    int error = fstat(file->descriptor, &status) != 0 ? errno
                : S_ISDIR(status.st_mode)             ? EISDIR
                : S_ISREG(status.st_mode)             ? 0
                                                      : ESPIPE;
    if (error)
        os_close(file);
    else
        file->info = info_of(&status);
    return error;
}

size_t os_read_some(const struct file *file, uint64_t offset, char *buffer, size_t size) {
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(file->descriptor, buffer + done, size - done, (off_t)(offset + done));
        if (count == 0 || (count < 0 && errno != EINTR))
            break;
        done += count > 0 ? (size_t)count : 0;
    }
    return done;
}

void os_close(struct file *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

void os_make_directory(const char *path) {
    mkdir(path, 0700);
}

bool os_replace_bytes(struct arena *arena, const char *path, const void *bytes, size_t size) {
    /* Writing past RLIMIT_FSIZE raises a signal that kills the host. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return false;
    os_make_directories(arena, path_parent(arena, path));
    char *temporary = (char *)arena_format(arena, "%s.XXXXXX", path);
    int descriptor = arena->failed ? -1 : mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool written = write(descriptor, bytes, size) == (ssize_t)size;
    if (close(descriptor) == 0 && written && rename(temporary, path) == 0)
        return true;
    unlink(temporary);
    return false;
}

void os_remove_file(const char *path) {
    unlink(path);
}
