#include "discover/scan.h"

#include "binary/library_name.h"
#include "os/files.h"
#include "os/system.h"

#include <string.h>

bool is_in_stubs(const char *path) {
    const char *name = base_name(path);
    return name - path >= 6 && strncmp(name - 6, "stubs/", 6) == 0 && (name - path == 6 || name[-7] == '/');
}

static const char *identity_of(struct arena *arena, const struct file_info *info) {
    return arena_format(arena, "%llx:%llx", (unsigned long long)info->device,
                        (unsigned long long)info->inode);
}

/* realpath costs a system call for each directory on the way, which sandboxes make slow. */
static const char *real_path(struct scan *scan, const char *path) {
    struct arena *arena = &scan->plan->arena;
    const char *root = scan->plan->settings.root, *directory = path_parent(arena, path);
    if (!scan->last_directory || strcmp(directory, scan->last_directory) != 0) {
        scan->last_directory = directory;
        scan->last_real_directory = os_real_path(arena, root, directory);
    }
    const char *real = scan->last_real_directory
                           ? os_real_path_beside(arena, scan->last_real_directory, base_name(path))
                           : NULL;
    return real ? real : os_real_path(arena, root, path);
}

void scan_file(struct scan *scan, const char *path) {
    struct arena *arena = &scan->plan->arena;
    enum library library = library_named(base_name(path));
    if (library == LIBRARY_COUNT)
        return;
    scan->sightings++;
    /* Every link to one file is one candidate. Hard links are not: their parts may differ. */
    const char *real = real_path(scan, path);
    if (scan->source == SOURCE_OVERRIDE && !is_in_stubs(path))
        set_add(arena, &scan->overridden, real ? real : path);
    if (!set_add(arena, &scan->files, real ? real : path))
        return;
    struct candidate *candidate = arena_alloc(arena, sizeof *candidate);
    if (!candidate)
        return;
    *candidate = (struct candidate){
        .library = library,
        .source = scan->source,
        .rank = scan->rank,
        .serial = scan->serial++,
        .found_as = path,
        .file = {.path = real ? real : path, .soname = ""},
        .release = release_in_name(base_name(real ? real : path), library),
    };
    list_add(arena, &scan->plan->candidates[library], candidate);
}

void scan_never(struct scan *scan, const char *directory) {
    struct file_info info;
    if (os_file_info(directory, &info) == 0)
        set_add(&scan->plan->arena, &scan->excluded, identity_of(&scan->plan->arena, &info));
}

void scan_directory(struct scan *scan, const char *directory) {
    struct arena *arena = &scan->plan->arena;
    struct file_info info;
    if (*scan->plan->settings.root)
        directory = os_real_path(arena, scan->plan->settings.root, directory);
    if (!directory || os_file_info(directory, &info) != 0 || !info.is_directory)
        return;
    const char *identity = identity_of(arena, &info);
    if (set_has(&scan->excluded, identity) || !set_add(arena, &scan->directories, identity)) {
        scan->sightings += set_has(&scan->directories_with_libraries, identity);
        return;
    }
    size_t before = scan->sightings;
    struct list names = os_list_directory(arena, directory, library_pattern());
    for (size_t i = 0; i < names.count; i++)
        scan_file(scan, path_join(arena, directory, names.items[i]));
    if (scan->sightings > before)
        set_add(arena, &scan->directories_with_libraries, identity);
}

void scan_matching(struct scan *scan, const char *directory, const char *pattern,
                   void (*visit)(struct scan *, const char *)) {
    struct arena *arena = &scan->plan->arena;
    const char *star = strchr(pattern, '*');
    if (!star) {
        visit(scan, *pattern ? path_join(arena, directory, pattern) : directory);
        return;
    }
    const char *start = star, *end = star + strcspn(star, "/");
    while (start > pattern && start[-1] != '/')
        start--;
    const char *parent = path_join(arena, directory, arena_slice(arena, pattern, start - pattern));
    if (*scan->plan->settings.root)
        parent = os_real_path(arena, scan->plan->settings.root, parent);
    struct list names =
        parent ? os_list_directory(arena, parent, arena_slice(arena, start, end - start)) : (struct list){0};
    for (size_t i = 0; i < names.count; i++)
        scan_matching(scan, path_join(arena, parent, names.items[i]), end + (*end == '/'), visit);
}

void scan_each(struct scan *scan, const char *directory, const char *const *patterns,
               void (*visit)(struct scan *, const char *)) {
    for (; *patterns; patterns++)
        scan_matching(scan, directory, *patterns, visit);
}

void scan_wheels(struct scan *scan, const char *directory) {
    scan_each(scan, directory, os_system.wheel_libraries, scan_directory);
}

void scan_site_packages(struct scan *scan, const char *directory) {
    scan_matching(scan, directory, "nvidia", scan_wheels);
    scan_matching(scan, directory, "torch/lib", scan_directory);
}

void scan_python_prefix(struct scan *scan, const char *directory) {
    scan_each(scan, directory, os_system.site_packages, scan_site_packages);
}

void scan_toolkit(struct scan *scan, const char *directory) {
    scan_each(scan, directory, os_system.toolkit_libraries, scan_directory);
}
