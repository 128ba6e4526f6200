/* What Windows' loader would do with a file: find each DLL and each procedure, or fail with 126, 127 or 193.
 */
#include "binary/library_name.h"
#include "binary/pe.h"
#include "check.h"
#include "dll_search.h"

#include <string.h>

enum {
    MOST_NAMES_SHOWN = 4,
    MOST_PROCEDURE_FINDINGS = 64,
    LONGEST_FORWARDING = 32,
    LARGEST_CUDNN_TEXT = 1 << 20
};

struct loading {
    struct check *check;
    struct arena *arena;
    struct dll_search search;
    json_t *objects_by_key, *needs_by_key; /* indexes into the check's lists */
    struct set followed;                   /* forwarders, by address */
    size_t procedure_findings;
    bool is_late; /* all that is needed to load has been seen */
};

/* cuDNN opens its parts, and in some releases zlib, by their bare names, and ends the process without them.
 */
void read_dlls_opened_by_name(struct arena *arena, struct object *object, const struct image *image) {
    enum library library = LIBRARY_DRIVER;
    uint64_t offset = 0, size = 0;
    if (!identify_soname(image->soname, &library, &(int){0}) || library != LIBRARY_CUDNN)
        return;
    const char *text = image_find_section(arena, image, ".rdata", &offset, &size) && size < LARGEST_CUDNN_TEXT
                           ? input_copy(arena, &image->input, offset, size)
                           : NULL;
    for (const char *string = text; text && string < text + size; string += strlen(string) + 1)
        if (starts_with(string, "cudnn_") && ends_with(string, ".dll") && !strpbrk(string, " %"))
            list_add(arena, &object->opened_late, string);
    struct pe_version version;
    if (pe_read_version(arena, image, &version) && version.file[0] == 8 && version.file[1] >= 4 &&
        (version.file[1] < 9 || version.file[2] <= 3))
        list_add(arena, &object->opened_late, "zlibwapi.dll");
}

static void *lookup(const json_t *indexes, const struct list *list, const char *key) {
    const json_t *index = json_object_get(indexes, key);
    return index && (size_t)json_integer_value(index) < list->count ? list->items[json_integer_value(index)]
                                                                    : NULL;
}

static void enter(struct loading *loading, json_t *indexes, const char *key, size_t index) {
    loading->arena->failed |= json_object_set_new_nocheck(indexes, key, json_integer((json_int_t)index)) != 0;
}

static bool lies_in(struct arena *arena, const char *path, const char *directory) {
    return path && directory && strcmp(path_parent(arena, path), directory) == 0;
}

/* shimprobe run comes second in the search, after the program's own directory; for the driver, after
 * System32. It does not reach into Python's search. */
static bool run_replaces(struct loading *loading, const char *name, const char *path) {
    const struct dll_search *search = &loading->search;
    return identify_soname(name, &(enum library){0}, &(int){0}) && !search->is_for_python &&
           strcmp(loading->check->machine, "x86-64") == 0 &&
           !lies_in(loading->arena, path, search->own_directory) &&
           !(is_driver_soname(name) && lies_in(loading->arena, path, search->system));
}

static bool run_replaces_one_of(struct loading *loading, const struct object *chain) {
    for (; chain && !chain->is_asked_about; chain = chain->needed_by)
        if (run_replaces(loading, base_name(chain->file.path), chain->file.path))
            return true;
    return false;
}

static void report(struct loading *loading, const struct object *by, bool run_cures, enum code code,
                   struct details details) {
    struct check *check = loading->check;
    run_cures |= run_replaces_one_of(loading, by);
    details.path = by->file.path;
    details.detail = arena_format(
        loading->arena, "%s%s%s", describe_chain(loading->arena, by), details.detail ? details.detail : "",
        loading->is_late ? " It is loaded late, so the program fails only when it gets there." : "");
    details.install = arena_format(loading->arena, "%s%s",
                                   run_cures ? "start it with shimprobe run, or " : "", details.install);
    check->has_load_error |= !loading->is_late;
    check->has_late_error |= loading->is_late;
    check->run_cannot_cure |= !run_cures && !loading->is_late;
    check_find(check, loading->is_late ? SEVERITY_WARNING : SEVERITY_ERROR, code, details);
}

/* Whether the file at `path` would do, and has `procedure` if that is not NULL. */
static bool would_serve(const struct loading *loading, const char *path, const char *procedure) {
    struct file file;
    if (os_open(path, &file) != 0)
        return false;
    struct arena scratch = {0};
    struct image image;
    struct image_symbols symbols;
    struct input input = {&file, NULL, file.info.size};
    bool serves = image_read_for(&scratch, input, FORMAT_PE, loading->check->machine, &image) == IMAGE_OK &&
                  (!procedure ||
                   (image_read_symbols(&scratch, &image, &symbols) && pe_find_export(&symbols, procedure)));
    loading->arena->failed |= scratch.failed;
    arena_free(&scratch);
    os_close(&file);
    return serves;
}

static const char *first_that_serves(const struct loading *loading, struct list paths,
                                     const char *procedure) {
    for (size_t i = 0; i < paths.count; i++)
        if (would_serve(loading, paths.items[i], procedure))
            return paths.items[i];
    return NULL;
}

static const char *how_to_add_directory_of(struct loading *loading, const char *path) {
    struct text text = {0};
    text_add(&text, loading->search.is_for_python ? "call os.add_dll_directory(" : "add ");
    (loading->search.is_for_python ? text_add_json : text_add)(&text, path_parent(loading->arena, path));
    text_add(&text, loading->search.is_for_python ? ") before it is loaded." : " to PATH.");
    return arena_take(loading->arena, &text);
}

static const char *how_to_get(struct loading *loading, const char *name) {
    struct arena *arena = loading->arena;
    const char *installer = dll_installer(dll_key(arena, name)),
               *command = install_command_for(loading->check, name);
    if (installer)
        return arena_format(arena, "install or repair %s, which brings %s.", installer, name);
    if (command)
        return arena_format(arena, "install %s: %s", name, command);
    return arena_format(arena, "get the %s %s that it was built with, and put it %s.",
                        loading->check->machine, name,
                        loading->search.is_for_python ? "beside it" : "beside the program or on PATH");
}

static void report_not_found(struct loading *loading, const struct need *need, const char *key) {
    const char *found =
        first_that_serves(loading, dll_copies_elsewhere(&loading->search, key, need->by->file.path), NULL);
    const char *python = loading->search.is_for_python ? " Python 3.8 and later do not search PATH." : "";
    report(
        loading, need->by, run_replaces(loading, need->name, NULL), CODE_DLL_NOT_FOUND,
        (struct details){
            .name = need->name,
            .detail = found ? arena_format(loading->arena, "%s There is one at %s.", python, found) : python,
            .install = found ? how_to_add_directory_of(loading, found) : how_to_get(loading, need->name)});
}

static const char *describe_defect(struct arena *arena, enum image_status status, const struct image *image,
                                   const char *machine) {
    switch (status) {
    case IMAGE_FOREIGN: return arena_format(arena, "is built for %s, not %s", image->machine, machine);
    case IMAGE_TRUNCATED:
        return arena_format(arena, "is cut short (%llu bytes of %llu or more)",
                            (unsigned long long)image->input.size, (unsigned long long)image->expected_size);
    case IMAGE_WRONG_FORMAT: return "is not a DLL";
    default: return "is damaged";
    }
}

/* Gives NULL, or what is wrong with the file. */
static const char *load(struct loading *loading, struct need *need, const char *path, bool *is_foreign) {
    struct check *check = loading->check;
    struct file file;
    int error = os_open(path, &file);
    *is_foreign = false;
    if (error)
        return arena_format(loading->arena, "cannot be read (%s)", os_error_text(loading->arena, error));
    struct image image;
    struct object *object = NULL;
    enum image_status status =
        read_object(check, path, (struct input){&file, NULL, file.info.size}, &image, &object);
    os_close(&file);
    *is_foreign = status == IMAGE_FOREIGN;
    if (status != IMAGE_OK)
        return describe_defect(loading->arena, status, &image, check->machine);
    object->needed_by = need->by;
    object->is_of_the_system = lies_in(loading->arena, path, loading->search.system) &&
                               is_of_windows(dll_key(loading->arena, need->name));
    need->object = object;
    need->path = path;
    return NULL;
}

/* The loader passes over a DLL for another processor, and blames it only if it finds no other. */
static void find_dll(struct loading *loading, struct need *need, const char *key) {
    struct list copies = dll_copies(&loading->search, key);
    const char *defect = NULL;
    bool is_foreign = true;
    for (size_t i = 0; i < copies.count && is_foreign; i++) {
        const char *problem = load(loading, need, copies.items[i], &is_foreign);
        if (!problem)
            return;
        if (!defect || !is_foreign) {
            defect = problem;
            need->path = copies.items[i];
        }
    }
    need->trusted_to = is_foreign ? dll_taken_on_trust(&loading->search, key) : NULL;
    if (need->trusted_to)
        need->path = NULL;
    else if (!defect)
        report_not_found(loading, need, key);
    else
        report(loading, need->by, run_replaces(loading, need->name, is_foreign ? NULL : need->path),
               CODE_DLL_BAD_FORMAT,
               (struct details){.name = need->name,
                                .other = need->path,
                                .found = defect,
                                .install = arena_format(loading->arena, "remove that file and %s",
                                                        how_to_get(loading, need->name))});
}

/* A name is looked for once: later requests get what is loaded, wherever it came from. */
static const struct need *need_dll(struct loading *loading, const struct object *by, const char *name) {
    struct check *check = loading->check;
    const char *key = dll_key(loading->arena, name);
    struct need *need = lookup(loading->needs_by_key, &check->needs, key);
    if (need || is_too_large(check) || !(need = arena_alloc(loading->arena, sizeof *need)))
        return need;
    *need = (struct need){name, by, .object = lookup(loading->objects_by_key, &check->objects, key),
                          .is_late = loading->is_late};
    if (need->object)
        need->path = need->object->file.path;
    else
        find_dll(loading, need, key);
    enter(loading, loading->needs_by_key, key, check->needs.count);
    list_add(loading->arena, &check->needs, need);
    return need;
}

static const char *describe_names(struct loading *loading, const struct list *names) {
    struct text text = {0};
    size_t shown = names->count > MOST_NAMES_SHOWN && !loading->check->options->style.verbose
                       ? MOST_NAMES_SHOWN
                       : names->count;
    for (size_t i = 0; i < shown; i++) {
        const char *name = names->items[i];
        text_format(&text, "%s%s%s", i ? ", " : "", *name == '#' ? "ordinal " : "", name + (*name == '#'));
    }
    if (shown < names->count)
        text_format(&text, " and %zu more", names->count - shown);
    return arena_take(loading->arena, &text);
}

static bool drop_in_has(const char *dll, const struct list *names) {
    enum library library = LIBRARY_DRIVER;
    int generation = 0;
    bool has_all = identify_soname(dll, &library, &generation);
    for (size_t i = 0; has_all && i < names->count; i++) {
        const struct abi_symbol *symbol = abi_find(names->items[i]);
        has_all = symbol && symbol->library == library &&
                  symbol->generations & abi_generation_bit(library, generation);
    }
    return has_all;
}

static const char *how_to_replace(struct loading *loading, const struct need *need, const char *better) {
    struct arena *arena = loading->arena;
    const struct dll_search *search = &loading->search;
    const char *command = install_command_for(loading->check, need->name);
    if (need->object->is_of_the_system)
        return "update Windows, or use a build for this version of it.";
    if (!better)
        return arena_format(arena, "replace %s with the version that it was built against%s%s", need->path,
                            command ? ": " : ".", command ? command : "");
    if (need->object->is_member || !is_found_on_path(search, need->path))
        return arena_format(arena, "replace %s with that copy.", need->path);
    return arena_format(arena, "put %s first on PATH.", path_parent(arena, better));
}

static void report_procedures(struct loading *loading, const struct object *by, const struct need *need,
                              const struct list *names) {
    struct arena *arena = loading->arena;
    bool run_cures = !need->object->is_asked_about && run_replaces(loading, need->name, need->path) &&
                     drop_in_has(need->name, names);
    if (loading->procedure_findings++ >= MOST_PROCEDURE_FINDINGS) {
        loading->check->run_cannot_cure |= !run_cures && !loading->is_late;
        return;
    }
    const char *key = dll_key(arena, need->name), *version = need->object->version;
    const char *better = first_that_serves(loading, dll_copies(&loading->search, key), names->items[0]);
    better = better ? better
                    : first_that_serves(loading, dll_copies_elsewhere(&loading->search, key, by->file.path),
                                        names->items[0]);
    report(loading, by, run_cures, CODE_PROCEDURE_NOT_FOUND,
           (struct details){.name = describe_names(loading, names),
                            .other = version ? arena_format(arena, "%s (version %s)", need->path, version)
                                             : need->path,
                            .detail = better ? arena_format(arena, " The copy at %s has %s.", better,
                                                            (const char *)names->items[0])
                                             : NULL,
                            .install = how_to_replace(loading, need, better)});
}

/* False if the DLL lacks the name. What it forwards is judged as its own import. */
static bool resolve(struct loading *loading, const struct object *dll, const char *name, int depth) {
    const struct image_symbol *export = pe_find_export(&dll->symbols, name);
    if (!export || !export->forwarder || dll->is_of_the_system)
        return export;
    const char *mark = arena_format(loading->arena, "%p", (const void *)export);
    if (set_has(&loading->followed, mark))
        return true;
    const char *dot = strrchr(export->forwarder, '.');
    if (!dot || depth == LONGEST_FORWARDING)
        return false;
    const char *target = arena_slice(loading->arena, export->forwarder, dot - export->forwarder);
    const struct need *need =
        need_dll(loading, dll, strchr(target, '.') ? target : arena_format(loading->arena, "%s.dll", target));
    if (need && need->object && !resolve(loading, need->object, dot + 1, depth + 1))
        report_procedures(loading, dll, need, &(struct list){(void *[]){(void *)(dot + 1)}, 1, 1});
    set_add(loading->arena, &loading->followed, mark);
    return true;
}

static void resolve_imports(struct loading *loading, const struct object *object, bool delayed) {
    const struct list *names = delayed ? &object->opened_late : &object->file.needed;
    if (object->is_of_the_system)
        return;
    for (size_t i = 0; i < names->count; i++)
        need_dll(loading, object, names->items[i]);
    const struct image_symbol *import = object->symbols.items, *end = import + object->symbols.count;
    while (import < end) { /* The imports from one DLL lie together. */
        const char *dll = import->file;
        const struct need *need =
            dll && import->is_delayed == delayed ? need_dll(loading, object, dll) : NULL;
        struct list missing = {0};
        for (; import < end && import->file == dll; import++)
            if (need && need->object && !resolve(loading, need->object, import->name, 0))
                list_add(loading->arena, &missing, import->name);
        if (missing.count)
            report_procedures(loading, object, need, &missing);
    }
}

/* The file that decides the search: in a wheel, an extension, which names its Python. */
static const struct object *leading_object(const struct check *check) {
    for (size_t i = 0; i < check->objects.count; i++)
        if (ends_with(((const struct object *)check->objects.items[i])->file.path, ".pyd"))
            return check->objects.items[i];
    return check->objects.items[0];
}

void check_dlls(struct check *check) {
    if (!check->objects.count)
        return;
    struct loading loading = {check,
                              check->arena,
                              {check->arena, check->options->root, .listings = NULL},
                              json_object(),
                              .needs_by_key = json_object()};
    const struct object *first = leading_object(check);
    dll_search_from(&loading.search, first->file.path, first->is_member, check->machine,
                    first->is_library || first->is_member, &first->file.needed);
    for (size_t i = 0; i < check->objects.count; i++)
        enter(&loading, loading.objects_by_key, dll_key(check->arena, file_name_of(check->objects.items[i])),
              i);
    for (size_t i = 0; i < check->objects.count; i++)
        resolve_imports(&loading, check->objects.items[i], false);
    loading.is_late = true;
    for (size_t i = 0, loaded = check->objects.count; i < check->objects.count; i++) {
        if (i >= loaded)
            resolve_imports(&loading, check->objects.items[i], false);
        resolve_imports(&loading, check->objects.items[i], true);
    }
    check->is_system_unseen = !loading.search.system;
    json_decref(loading.objects_by_key);
    json_decref(loading.needs_by_key);
    dll_search_end(&loading.search);
}
