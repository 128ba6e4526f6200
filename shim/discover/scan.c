#include "discover/scan.h"

#include "os/files.h"

#include <string.h>

/* "12.4.127" for libcudart.so.12.4.127, "" for libcudart.so; NULL if the name is not `stem`.so[.digits]. */
static const char *version_in_name(const char *name, const char *stem) {
    size_t length = strlen(stem);
    if (strncmp(name, stem, length) != 0 || !starts_with(name + length, ".so"))
        return NULL;
    const char *rest = name + length + 3;
    return rest[strspn(rest, ".0123456789")] == '\0' && (rest[0] == '.' || !rest[0]) ? rest + (rest[0] == '.')
                                                                                     : NULL;
}

static const char *const stems[LIBRARY_COUNT] = {"libcuda", "libcudart", "libcublas",
                                                 NULL,      "libcudnn",  "libcurand"};

static enum library library_named(const char *name) {
    int library = 0;
    while (library < LIBRARY_COUNT && !(stems[library] && version_in_name(name, stems[library])))
        library++;
    return library;
}

bool is_in_stubs(const char *path) {
    const char *name = base_name(path);
    return name - path >= 6 && strncmp(name - 6, "stubs/", 6) == 0 && (name - path == 6 || name[-7] == '/');
}

bool is_library_name(const char *name) {
    return library_named(name) != LIBRARY_COUNT;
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
        .release = version_in_name(base_name(real ? real : path), stems[library]),
    };
    list_add(arena, &scan->plan->candidates[library], candidate);
}

void scan_directory(struct scan *scan, const char *directory) {
    struct arena *arena = &scan->plan->arena;
    struct file_info info;
    if (*scan->plan->settings.root)
        directory = os_real_path(arena, scan->plan->settings.root, directory);
    if (!directory || os_file_info(directory, &info) != 0 || !info.is_directory)
        return;
    const char *identity = identity_of(arena, &info);
    if (!set_add(arena, &scan->directories, identity)) {
        scan->sightings += set_has(&scan->directories_with_libraries, identity);
        return;
    }
    size_t before = scan->sightings;
    struct list names = os_list_directory(arena, directory, "libcu*.so*");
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

void scan_site_packages(struct scan *scan, const char *directory) {
    /* nvidia/cu13/lib from CUDA 13 on, and a directory for each library before. */
    scan_matching(scan, directory, "nvidia/cu*/lib", scan_directory);
    scan_matching(scan, directory, "torch/lib", scan_directory);
}

void scan_python_prefix(struct scan *scan, const char *directory) {
    scan_matching(scan, directory, "lib/python3*/site-packages", scan_site_packages);
    scan_matching(scan, directory, "lib/python3*/dist-packages", scan_site_packages);
    scan_matching(scan, directory, "lib64/python3*/site-packages", scan_site_packages);
}

void scan_toolkit(struct scan *scan, const char *directory) {
    static const char *const places[] = {"lib64", "lib", ("lib/" TRIPLET), "targets/*/lib", ""};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        scan_matching(scan, directory, places[i], scan_directory);
}
