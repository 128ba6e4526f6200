/* The places behind each word of SHIM_SEARCH. */
#include "binary/library_name.h"
#include "binary/loader_cache.h"
#include "discover/program.h"
#include "discover/scan.h"
#include "os/files.h"
#include "os/process.h"
#include "os/system.h"
#include "report/diagnostic.h"

#include <string.h>

static const char *unquoted(struct arena *arena, const char *typed) {
    static const char wrapping[] = " \t\r\n\"'";
    const char *start = typed + strspn(typed, wrapping), *end = start + strlen(start);
    while (end > start && (strchr(wrapping, end[-1]) || (end[-1] == '/' && end > start + 1)))
        end--;
    const char *path = arena_slice(arena, start, end - start), *home = os_variable("HOME");
    if (home && path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
        return arena_format(arena, "%s%s", home, path + 1);
    return path;
}

/* A name that exists as it was typed is taken as it is, spaces and quotes included. */
static const char *as_meant(struct arena *arena, const char *typed) {
    typed = os_path(arena, typed);
    return os_exists(typed) ? typed : os_path(arena, unquoted(arena, typed));
}

static void scan_anything(struct scan *scan, const char *path) {
    struct arena *arena = &scan->plan->arena;
    struct file_info info;
    if (os_file_info(path, &info) == 0 && !info.is_directory) {
        scan_file(scan, path);
        scan->rank++;
        path = path_parent(arena, path);
    }
    scan_toolkit(scan, path);
    scan_site_packages(scan, path);
    scan_python_prefix(scan, path);
    const char *real = os_real_path(arena, "", path);
    if (real && strcmp(base_name(real), "nvidia") == 0)
        scan_wheels(scan, real);
    if (real && strcmp(base_name(real), "bin") == 0 && !ends_with(path_parent(arena, real), "/bin"))
        scan_anything(scan, path_parent(arena, real));
}

static void scan_override(struct scan *scan) {
    struct arena *arena = &scan->plan->arena;
    struct list entries = split(arena, scan->plan->settings.cuda_path, os_system.list_separators);
    scan->directories = (struct set){0}; /* It pins what an earlier source has found, too. */
    for (size_t i = 0; i < entries.count; i++, scan->rank++) {
        const char *path = as_meant(arena, entries.items[i]);
        size_t before = scan->sightings;
        if (*path)
            scan_anything(scan, path);
        if (*path && scan->sightings == before)
            list_add(arena, &scan->plan->warnings,
                     DIAGNOSE(arena, CODE_OVERRIDE_EMPTY, .path = path,
                              .detail = os_exists(path) ? "holds none" : "does not exist"));
    }
}

static void scan_loaded(struct scan *scan) {
    for (size_t i = 0; i < scan->plan->modules.count; i++) {
        const struct module *module = scan->plan->modules.items[i];
        if (!module->needs_shim)
            scan_file(scan, module->path);
    }
}

static void scan_program(struct scan *scan) {
    struct arena *arena = &scan->plan->arena;
    /* Anyone can hard-link a set-uid program into a directory of their own. */
    for (size_t i = 0; i < scan->plan->modules.count && !os_is_privileged(); i++) {
        const struct module *module = scan->plan->modules.items[i];
        if ((!module->is_program && !module->needs_shim) || is_drop_in(module) ||
            !os_is_absolute(module->path))
            continue;
        struct list directories = {0};
        list_add(arena, &directories, path_parent(arena, module->path));
        add_run_path(scan->loader, &directories, module->runpath ? module->runpath : module->rpath,
                     module->path);
        for (size_t j = 0; j < directories.count; j++, scan->rank++)
            if (os_is_absolute(directories.items[j]))
                scan_directory(scan, directories.items[j]);
    }
}

static void scan_variable(struct scan *scan, const char *name, void (*visit)(struct scan *, const char *)) {
    struct arena *arena = &scan->plan->arena;
    struct list entries = split(arena, os_variable(name), os_system.loader_separators);
    for (size_t i = 0; i < entries.count; i++, scan->rank++) {
        const char *path = as_meant(arena, entries.items[i]);
        if (*path)
            visit(scan, path);
    }
}

static void scan_places(struct scan *scan, enum places kind, void (*visit)(struct scan *, const char *)) {
    struct list places = os_places(&scan->plan->arena, kind, scan->plan->settings.root);
    for (size_t i = 0; i < places.count; i++) {
        const struct place *place = places.items[i];
        scan_matching(scan, place->directory, place->pattern, visit);
    }
}

static const char *on_path(struct arena *arena, const char *program) {
    struct list directories = split(arena, os_variable("PATH"), os_system.list_separators);
    for (size_t i = 0; i < directories.count; i++) {
        const char *path = path_join(arena, os_path(arena, directories.items[i]),
                                     arena_format(arena, "%s%s", program, os_system.program_suffix));
        if (os_is_absolute(path) && os_exists(path))
            return path;
    }
    return NULL;
}

static const char *prefix_of(struct arena *arena, const char *program) {
    return path_parent(arena, path_parent(arena, program));
}

const char *nvcc_on_path(struct arena *arena) {
    const char *nvcc = on_path(arena, "nvcc");
    return nvcc ? os_real_path(arena, "", nvcc) : NULL;
}

static void scan_environment(struct scan *scan) {
    scan_places(scan, PLACES_BEFORE_VARIABLE, scan_directory);
    scan->rank++;
    scan_variable(scan, os_system.loader_variable, scan_directory);
    scan_variable(scan, "CUDNN_PATH", scan_toolkit);
    scan_variable(scan, "CUDA_HOME", scan_toolkit);
    scan_variable(scan, "CUDA_PATH", scan_toolkit);
    scan_places(scan, PLACES_NAMED_TOOLKITS, scan_toolkit);
    scan->rank++;
    const char *nvcc = nvcc_on_path(&scan->plan->arena);
    if (nvcc)
        scan_toolkit(scan, prefix_of(&scan->plan->arena, nvcc));
}

static void scan_python(struct scan *scan) {
    struct arena *arena = &scan->plan->arena;
    for (size_t i = 0; i < scan->plan->modules.count; i++) {
        const char *path = ((const struct module *)scan->plan->modules.items[i])->path;
        const char *end = strstr(path, "-packages/");
        const char *packages = end ? arena_slice(arena, path, end - path + strlen("-packages")) : NULL;
        if (packages && set_add(arena, &scan->directories, packages))
            scan_site_packages(scan, packages);
    }
    scan->rank++;
    /* A virtualenv's python is a link, so only the name that it was started by leads there. */
    const char *self = os_is_privileged() ? NULL : os_program_as_started();
    if (self && starts_with(base_name(self), "python") && strchr(self, '/'))
        scan_each(scan, path_parent(arena, self), os_system.prefixes_of_python, scan_python_prefix);
    scan->rank++;
    scan_variable(scan, "VIRTUAL_ENV", scan_python_prefix);
    scan_variable(scan, "PYTHONPATH", scan_site_packages);
    scan_variable(scan, "PYTHONUSERBASE", scan_python_prefix);
    const char *python = on_path(arena, os_system.python);
    if (python && !*scan->plan->settings.root)
        scan_each(scan, path_parent(arena, python), os_system.prefixes_of_python, scan_python_prefix);
    scan->rank++;
    scan_places(scan, PLACES_USER_PYTHONS, scan_python_prefix);
    scan->rank++;
    scan_places(scan, PLACES_SYSTEM_PYTHONS, scan_python_prefix);
}

static void scan_if_conda(struct scan *scan, const char *prefix) {
    if (os_exists(path_join(&scan->plan->arena, prefix, "conda-meta")))
        scan_anything(scan, prefix);
}

static void scan_conda(struct scan *scan) {
    struct arena *arena = &scan->plan->arena;
    scan_variable(scan, "CONDA_PREFIX", scan_anything);
    if (!os_is_privileged())
        scan_each(scan, path_parent(arena, os_program_path(arena)), os_system.prefixes_of_python,
                  scan_if_conda);
}

static void scan_system(struct scan *scan) {
    struct arena *arena = &scan->plan->arena;
    const char *root = scan->plan->settings.root;
    const struct list *cache = loader_cache(scan->loader);
    for (size_t i = 0; i < cache->count; i++) {
        const struct loader_cache_entry *entry = cache->items[i];
        const char *path =
            starts_with(entry->name, "libcu") ? arena_format(arena, "%s%s", root, entry->path) : NULL;
        if (path && library_named(entry->name) != LIBRARY_COUNT &&
            (*root ? os_real_path(arena, root, path) != NULL
                   : os_exists(path))) /* The cache outlives what was uninstalled. */
            scan_file(scan, path);
    }
    scan_places(scan, PLACES_SYSTEM_LIBRARIES, scan_directory);
    scan_places(scan, PLACES_SYSTEM_TOOLKITS, scan_toolkit);
    scan_places(scan, PLACES_COMPAT_DRIVERS, scan_directory);
}

static void keep_only(struct list *candidates, bool (*keep)(const struct candidate *, const void *),
                      const void *how) {
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (keep(candidates->items[i], how))
            candidates->items[kept++] = candidates->items[i];
    candidates->count = kept ? kept : candidates->count;
}

static bool is_pinned(const struct candidate *candidate, const void *overridden) {
    return set_has(overridden, candidate->file.path);
}

static bool is_file(const struct candidate *candidate, const void *path) {
    return os_same_file(candidate->file.path, path);
}

/* A second driver cannot be loaded beside the first. */
static void pin_loaded_driver(struct scan *scan) {
    for (size_t i = 0; i < scan->plan->modules.count; i++) {
        const struct module *module = scan->plan->modules.items[i];
        if (module->needs_shim || !is_driver_soname(module->soname))
            continue;
        scan->source = SOURCE_LOADED;
        scan_file(scan, module->path);
        keep_only(&scan->plan->candidates[LIBRARY_DRIVER], is_file, module->path);
        return;
    }
}

void discover_candidates(struct plan *plan, struct loader_search *loader, const char *private_dir) {
    static void (*const scanners[SOURCE_COUNT])(struct scan *) = {
        scan_override, scan_loaded, scan_program, scan_environment, scan_python, scan_conda, scan_system};
    struct scan scan = {.plan = plan, .loader = loader};
    /* shimprobe run puts them on the path. */
    if (os_system.is_windows)
        scan_each(&scan, private_dir, STRINGS("drop-in", "drop-in/driver"), scan_never);
    for (size_t i = 0; i < plan->settings.source_count; i++, scan.rank++) {
        scan.source = plan->settings.sources[i];
        scanners[scan.source](&scan);
    }
    pin_loaded_driver(&scan);
    for (int library = 0; library < LIBRARY_COUNT; library++)
        keep_only(&plan->candidates[library], is_pinned, &scan.overridden);
}
