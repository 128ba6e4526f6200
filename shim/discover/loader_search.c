#include "discover/loader_search.h"

#include "binary/image.h"
#include "binary/loader_cache.h"
#include "os/process.h"
#include "os/processor.h"
#include "os/system.h"

#include <ctype.h>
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

/* The length of $NAME or ${NAME} here, or 0. */
static size_t token_length(const char *at, const char *name) {
    bool braced = at[0] == '$' && at[1] == '{';
    size_t end = 1 + braced + strlen(name);
    if (at[0] != '$' || !starts_with(at + 1 + braced, name))
        return 0;
    return braced                                              ? (at[end] == '}' ? end + 1 : 0)
           : isalnum((unsigned char)at[end]) || at[end] == '_' ? 0
                                                               : end;
}

/* Each distribution builds its own value into the loader: the directory that has its libc. */
static const char *value_of_lib(struct loader_search *search) {
    const char *const *name = os_system.names_of_lib;
    while (name[1] && !os_exists(arena_format(search->arena, "%s/%s/libc.so.6", search->root, *name)))
        name++;
    return *name;
}

const char *expand_tokens(struct loader_search *search, const char *text, const char *owner) {
    if (!os_system.names_of_lib || !strchr(text, '$'))
        return text;
    struct text expanded = {0};
    for (size_t length = 0; *text; text += length)
        if ((length = token_length(text, "ORIGIN")))
            text_add(&expanded, path_parent(search->arena, owner ? owner : os_program_path(search->arena)));
        else if ((length = token_length(text, "LIB")))
            text_add(&expanded, value_of_lib(search));
        else
            text_add_bytes(&expanded, text, length = 1);
    return arena_take(search->arena, &expanded);
}

/* An empty entry means the current directory. */
static void add_entries(struct loader_search *search, struct list *directories, const char *entries,
                        const char *separators, const char *root, const char *owner) {
    struct arena *arena = search->arena;
    for (const char *rest = entries && *entries ? entries : NULL; rest;) {
        size_t length = strcspn(rest, separators);
        const char *entry = length ? arena_slice(arena, rest, length) : ".";
        if (entry[0] == '/' || entry[0] == '$' || !*root)
            list_add(arena, directories,
                     arena_format(arena, "%s%s", entry[0] == '/' ? root : "",
                                  expand_tokens(search, entry, owner)));
        rest = rest[length] ? rest + length + 1 : NULL;
    }
}

void add_run_path(struct loader_search *search, struct list *directories, const char *run_path,
                  const char *owner) {
    add_entries(search, directories, run_path, ":", search->root, owner);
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

/* Builds for this processor's level come before the plain one. */
static const char *find_under(struct loader_search *search, struct arena *scratch, const char *directory,
                              const char *name) {
    const char *builds = path_join(scratch, directory, "glibc-hwcaps"), *found = NULL;
    if (os_system.names_of_lib && os_exists(builds))
        for (int level = 2 + (int)os_vector_level(); !found && level >= 2; level--)
            found = loadable(search, arena_format(scratch, "%s/x86-64-v%d/%s", builds, level, name));
    return found ? found : loadable(search, path_join(scratch, directory, name));
}

static const char *find_in(struct loader_search *search, const struct list *directories, const char *name) {
    const char *found = NULL;
    for (size_t i = 0; !found && directories && i < directories->count; i++) {
        struct arena scratch = {0};
        found = arena_copy(search->arena, find_under(search, &scratch, directories->items[i], name));
        arena_free(&scratch);
    }
    return found;
}

const char *loader_find(struct loader_search *search, const char *name, const struct part *requester,
                        const struct list *inherited) {
    struct arena *arena = search->arena;
    if (strchr(name, '/'))
        return loadable(search, name[0] == '/' ? arena_format(arena, "%s%s", search->root, name)
                                               : expand_tokens(search, name, requester->path));
    struct list own = {0}, variable = {0}, standard = {0};
    search->variable = search->variable ? search->variable : os_loader_path(arena);
    add_entries(search, &variable, search->variable, os_system.loader_separators, "", search->program);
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
