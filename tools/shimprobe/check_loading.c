/* What Linux's loader would do with a file: find each library, each version and each symbol. */
#include "binary/library_name.h"
#include "check.h"

#include <string.h>

enum { MOST_MISSING_SYMBOLS_SHOWN = 8 };

/* Whatever unpacks an archive loads its libraries for each other. */
static const struct object *already_present(const struct check *check, const char *name) {
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct object *object = check->objects.items[i];
        if (strcmp(object->file.soname, name) == 0 ||
            (object->is_member && strcmp(file_name_of(object), name) == 0))
            return object;
    }
    return NULL;
}

static const struct object *read_dependency(struct check *check, const char *path, const struct object *by,
                                            const struct list *inherited) {
    struct file file;
    if (os_open(path, &file) != 0)
        return NULL;
    struct object *object = check_read(check, path, (struct input){&file, NULL, file.info.size}, false);
    os_close(&file);
    if (object) {
        object->needed_by = by;
        object->inherited = *inherited;
    }
    return object;
}

static void report_not_found(struct check *check, const struct need *need) {
    check_fail(check, need->name, CODE_NEEDED_NOT_FOUND,
               (struct details){
                   .name = need->name,
                   .path = need->by->file.path,
                   .detail = describe_chain(check->arena, need->by),
                   .install = "install the package that has it, or add its directory to LD_LIBRARY_PATH."});
}

static void find_libraries(struct check *check, struct loader_search *loader, const struct object *object) {
    struct list inherited = {0};
    if (!object->file.runpath)
        add_run_path(loader, &inherited, object->file.rpath, object->file.path);
    for (size_t i = 0; i < object->inherited.count && inherited.count < MOST_OBJECTS; i++)
        list_add(check->arena, &inherited, object->inherited.items[i]);
    for (size_t i = 0; i < object->file.needed.count && check->needs.count < MOST_NEEDS; i++) {
        const char *name = object->file.needed.items[i];
        struct need *need =
            set_add(check->arena, &check->names, name) ? arena_alloc(check->arena, sizeof *need) : NULL;
        if (!need)
            continue;
        *need = (struct need){name, object, .object = already_present(check, name)};
        if (need->object)
            need->path = need->object->file.path;
        else if (check->is_system_unseen)
            need->trusted_to = "Linux";
        else
            need->path = loader_find(loader, name, &object->file, &object->inherited);
        if (need->path && !need->object)
            need->object = read_dependency(check, need->path, object, &inherited);
        if (!need->path && !need->trusted_to)
            report_not_found(check, need);
        list_add(check->arena, &check->needs, need);
    }
}

static const struct object *object_named(const struct check *check, const char *name) {
    for (size_t i = 0; i < check->needs.count; i++)
        if (strcmp(((const struct need *)check->needs.items[i])->name, name) == 0)
            return ((const struct need *)check->needs.items[i])->object;
    return NULL;
}

/* Gives the libraries, and versions of them, that are at fault: their symbols need no finding each. */
static struct set check_versions(struct check *check, const struct object *object) {
    struct set faulty = {0};
    for (size_t i = 0; i < object->symbols.needed_versions.count; i++) {
        const struct image_symbol *wanted = object->symbols.needed_versions.items[i];
        const struct object *provider = object_named(check, wanted->file);
        if (provider && list_has_string(&provider->symbols.defined_versions, wanted->version))
            continue;
        set_add(check->arena, &faulty, wanted->version);
        if (provider && !wanted->is_weak)
            check_fail(check, wanted->file, CODE_NEEDED_VERSION_MISSING,
                       (struct details){
                           .path = object->file.path, .name = wanted->version, .other = provider->file.path});
    }
    return faulty;
}

/* An extension module leaves these to the interpreter that loads it. */
static bool comes_from_a_host(const char *name) {
    static const char *const prefixes[] = {"Py",  "_Py", "JNI_", "JVM_", "napi_", "node_",
                                           "lua", "rb_", "Rf_",  "R_",   "jl_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

static const char *likely_library(const struct object *object, const struct image_symbol *import) {
    const struct abi_symbol *symbol = import->file ? NULL : abi_find(import->name);
    for (size_t i = 0; symbol && i < object->file.needed.count; i++) {
        enum library library = LIBRARY_DRIVER;
        if (identify_soname(object->file.needed.items[i], &library, &(int){0}) && library == symbol->library)
            return object->file.needed.items[i];
    }
    return import->file;
}

static void check_symbols(struct check *check, const struct object *object, const struct set *defined,
                          bool all_found) {
    struct set faulty = check_versions(check, object);
    size_t missing = 0;
    for (size_t i = 0; object->symbols.items && i < object->symbols.count; i++) {
        const struct image_symbol *import = &object->symbols.items[i];
        if (import->is_defined || import->is_weak ||
            (import->version ? set_has(&faulty, import->version) : !all_found))
            continue;
        const char *key = import->version ? arena_format(check->arena, "%s@%s", import->name, import->version)
                                          : import->name;
        const char *unversioned = import->version ? arena_format(check->arena, "%s@", import->name) : key;
        if (set_has(defined, key) || set_has(defined, unversioned) ||
            (object->is_library && comes_from_a_host(import->name)))
            continue;
        const char *library = likely_library(object, import);
        const struct object *provider = library ? object_named(check, library) : NULL;
        check->run_cannot_cure |= !abi_find(import->name);
        if (missing++ < MOST_MISSING_SYMBOLS_SHOWN || check->options->style.verbose)
            check_fail(check, library, CODE_NEEDED_SYMBOL_MISSING,
                       (struct details){.path = object->file.path,
                                        .name = import->name,
                                        .detail = provider
                                                      ? arena_format(check->arena, "; it is expected in %s",
                                                                     provider->file.path)
                                                      : NULL});
    }
}

void check_shared_objects(struct check *check) {
    check->is_system_unseen = image_native_format() != FORMAT_ELF;
    struct loader_search loader = {.arena = check->arena, .root = check->options->root};
    loader.program =
        check->objects.count ? ((const struct object *)check->objects.items[0])->file.path : NULL;
    for (size_t i = 0; i < check->objects.count && i < MOST_OBJECTS; i++)
        find_libraries(check, &loader, check->objects.items[i]);
    if (is_too_large(check))
        return;
    bool all_found = !check->has_load_error && !check->is_system_unseen;
    struct set defined = {0};
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct image_symbols *symbols = &((const struct object *)check->objects.items[i])->symbols;
        for (const struct image_symbol *symbol = symbols->items;
             symbol && symbol < symbols->items + symbols->count; symbol++)
            if (symbol->is_defined) {
                set_add(check->arena, &defined, symbol->name);
                set_add(check->arena, &defined,
                        arena_format(check->arena, "%s@%s", symbol->name,
                                     symbol->version ? symbol->version : ""));
            }
    }
    for (size_t i = 0; i < check->objects.count; i++)
        check_symbols(check, check->objects.items[i], &defined, all_found);
}
