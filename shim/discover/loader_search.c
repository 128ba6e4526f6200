#include "discover/loader_search.h"

#include "binary/image.h"
#include "binary/loader_cache.h"
#include "os/process.h"
#include "os/system.h"

#include <string.h>

const struct list *loader_cache(struct loader_search *search) {
    if (!search->cache_is_read && os_system.loader_cache) {
        size_t size = 0;
        const char *path = arena_format(search->arena, "%s%s", search->root, os_system.loader_cache);
        const char *bytes = os_read_file(search->arena, path, LARGEST_LOADER_CACHE, &size);
        search->cache = loader_cache_read(search->arena, bytes, bytes ? size : 0);
        search->cache_is_read = true;
    }
    return &search->cache;
}

void add_run_path(struct loader_search *search, struct list *directories, const char *run_path,
                  const char *owner) {
    struct arena *arena = search->arena;
    struct list entries = split(arena, run_path, ":");
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        size_t origin = starts_with(entry, "$ORIGIN") ? 7 : starts_with(entry, "${ORIGIN}") ? 9 : 0;
        if (origin)
            list_add(arena, directories,
                     arena_format(arena, "%s%s", path_parent(arena, owner), entry + origin));
        else if (entry[0] == '/')
            list_add(arena, directories, arena_format(arena, "%s%s", search->root, entry));
    }
}

/* The loader passes over a file for another processor, and stops at any other. */
static const char *loadable(struct loader_search *search, const char *path) {
    struct file file;
    const char *real = *search->root ? os_real_path(search->arena, search->root, path) : path;
    if (!real || os_open(real, &file) != 0)
        return NULL;
    struct arena scratch = {0};
    struct image image;
    bool foreign = image_read(&scratch, (struct input){&file, NULL, file.info.size}, &image) == IMAGE_FOREIGN;
    arena_free(&scratch);
    os_close(&file);
    if (foreign && !search->passed_over)
        search->passed_over = arena_copy(search->arena, real);
    return foreign ? NULL : real;
}

static const char *find_in(struct loader_search *search, const struct list *directories, const char *name) {
    const char *found = NULL;
    for (size_t i = 0; !found && directories && i < directories->count; i++) {
        struct arena scratch = {0};
        found = arena_copy(search->arena, loadable(search, path_join(&scratch, directories->items[i], name)));
        arena_free(&scratch);
    }
    return found;
}

const char *loader_find(struct loader_search *search, const char *name, const struct part *requester,
                        const struct list *inherited) {
    struct arena *arena = search->arena;
    if (strchr(name, '/'))
        return loadable(search, name[0] == '/' ? arena_format(arena, "%s%s", search->root, name) : name);
    struct list own = {0}, standard = {0};
    search->variable = search->variable ? search->variable : os_loader_path(arena);
    struct list variable = split(arena, search->variable, os_system.loader_separators);
    add_run_path(search, &own, requester->runpath ? requester->runpath : requester->rpath, requester->path);
    const struct list *with_runpath[] = {&variable, &own, NULL}, *with_rpath[] = {&own, inherited, &variable};
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(with_rpath); i++)
        found = find_in(search, (requester->runpath ? with_runpath : with_rpath)[i], name);
    for (size_t i = 0; !found && i < loader_cache(search)->count; i++) {
        const struct loader_cache_entry *entry = search->cache.items[i];
        if (strcmp(entry->name, name) == 0)
            found = loadable(search, arena_format(arena, "%s%s", search->root, entry->path));
    }
    if (!found)
        add_run_path(search, &standard, os_system.standard_directories, "");
    return found ? found : find_in(search, &standard, name);
}
