/* What the loader would do with a file: find each library, each version and each symbol. */
#include "check.h"
#include "discover/inspect.h"
#include "report/names.h"

#include <string.h>

enum { MOST_OBJECTS = 4096, MOST_NEEDS = 16384, MOST_MISSING_SYMBOLS_SHOWN = 8 };

void check_find(struct check *check, enum severity severity, enum code code, struct details details) {
    add_finding(check->arena, &check->findings, diagnose(check->arena, code, details), severity, NULL);
}

void check_fail(struct check *check, const char *soname, enum code code, struct details details) {
    enum library library = LIBRARY_DRIVER;
    int generation = 0;
    bool covered = soname && identify_soname(soname, &library, &generation);
    struct version version = version_of_generation(generation);
    struct version cuda =
        library == LIBRARY_CUDNN || library == LIBRARY_CURAND ? check->planner.plan.request.cuda : version;
    if (covered)
        details.install = arena_format(check->arena, "start it with shimprobe run, or install %s: %s", soname,
                                       install_command(check->arena, library, cuda, version));
    else if (!details.install)
        details.install = "install the version that it was built against, or use a build for this system.";
    check->has_load_error = true;
    check->run_cannot_cure |= !covered;
    check_find(check, SEVERITY_ERROR, code, details);
}

struct object *check_read(struct check *check, const char *path, struct input input, bool is_asked_about) {
    struct object *object = arena_alloc(check->arena, sizeof *object);
    if (!object)
        return NULL;
    struct image image;
    struct details details = {.path = path, .install = "the package that it came with"};
    enum image_status status = image_read(check->arena, input, &image);
    if (status == IMAGE_OK && !image_read_symbols(check->arena, &image, &object->symbols))
        status = IMAGE_DAMAGED;
    if (status != IMAGE_OK) {
        enum code code = explain_image_status(check->arena, status, &image, &details);
        check_fail(check, is_asked_about ? NULL : base_name(path), code, details);
        return NULL;
    }
    object->file = (struct part){.path = path,
                                 .soname = image.soname,
                                 .rpath = image.rpath,
                                 .runpath = image.runpath,
                                 .needed = image.needed};
    object->is_asked_about = is_asked_about;
    object->is_member = !input.file;
    object->is_library = image.is_library;
    if (is_asked_about)
        read_device_code(check, object, &image);
    list_add(check->arena, &check->objects, object);
    return object;
}

/* Whatever unpacks an archive loads its libraries for each other. */
static const struct object *already_present(const struct check *check, const char *name) {
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct object *object = check->objects.items[i];
        const char *file_name = base_name(object->file.path), *bang = strrchr(file_name, '!');
        if (strcmp(object->file.soname, name) == 0 ||
            (object->is_member && strcmp(bang ? bang + 1 : file_name, name) == 0))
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
    struct text chain = {0};
    for (const struct object *link = need->by->needed_by; link; link = link->needed_by)
        text_format(&chain, "%s needed by %s", chain.length ? "," : " That is", link->file.path);
    text_add(&chain, chain.length ? "." : "");
    check_fail(check, need->name, CODE_NEEDED_NOT_FOUND,
               (struct details){
                   .name = need->name,
                   .path = need->by->file.path,
                   .detail = arena_take(check->arena, &chain),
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
        *need = (struct need){name, object, NULL, already_present(check, name)};
        need->path = need->object ? need->object->file.path
                                  : loader_find(loader, name, &object->file, &object->inherited);
        if (need->path && !need->object)
            need->object = read_dependency(check, need->path, object, &inherited);
        if (!need->path)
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

void check_dependencies(struct check *check) {
    struct loader_search loader = {.arena = check->arena, .root = check->options->root};
    for (size_t i = 0; i < check->objects.count && i < MOST_OBJECTS; i++)
        find_libraries(check, &loader, check->objects.items[i]);
    if (check->objects.count > MOST_OBJECTS || check->needs.count == MOST_NEEDS) {
        check_fail(
            check, NULL, CODE_DAMAGED_FILE,
            (struct details){.path = check->path, .detail = "involves more libraries than can be followed"});
        return;
    }
    bool all_found = !check->has_load_error;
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
