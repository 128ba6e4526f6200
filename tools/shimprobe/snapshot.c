/* Snapshots of files, archives and directories. */
#include "snapshot.h"

#include "archive.h"
#include "binary/pe.h"
#include "dll_search.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

struct taking {
    json_t *subjects;
    const char *prefix; /* of an archive's members */
    size_t entries;
    struct set directories;
    struct arena *arena;
};

/* JSON holds only UTF-8, and file names hold anything. */
static const char *printable(struct arena *arena, const char *string) {
    struct text text = {0};
    text_add_printable(&text, string);
    return arena_take(arena, &text);
}

static void add_fact(struct arena *arena, json_t *facts, const char *name, const char *value) {
    if (value && *value)
        json_object_set_new(facts, name, json_string(printable(arena, value)));
}

static void append(struct arena *arena, json_t *array, const char *string) {
    json_array_append_new(array, json_string(printable(arena, string)));
}

/* Windows does not mind the case of a DLL's name, so a change of it is none. */
static json_t *needs_of(struct arena *arena, const struct image *image) {
    json_t *needs = json_array();
    for (size_t i = 0; i < image->needed.count; i++)
        append(arena, needs,
               image->format == FORMAT_PE ? dll_key(arena, image->needed.items[i]) : image->needed.items[i]);
    for (size_t i = 0; i < image->delayed.count; i++)
        append(arena, needs, dll_key(arena, image->delayed.items[i]));
    return needs;
}

static void add_symbols(struct arena *arena, json_t *facts, const struct image *image) {
    json_t *versions = json_array(), *exports = json_array(), *imports = json_array();
    struct image_symbols symbols;
    if (!image_read_symbols(arena, image, &symbols))
        symbols = (struct image_symbols){0};
    for (size_t i = 0; i < symbols.needed_versions.count; i++)
        append(arena, versions, ((struct image_symbol *)symbols.needed_versions.items[i])->version);
    for (size_t i = 0; i < symbols.count; i++) {
        const struct image_symbol *symbol = &symbols.items[i];
        const char *dll = image->format == FORMAT_PE && symbol->file ? dll_key(arena, symbol->file) : NULL;
        if (symbol->is_defined)
            append(arena, exports, symbol->name);
        else if (dll && !is_of_windows(dll))
            append(arena, imports, arena_format(arena, "%s!%s", dll, symbol->name));
    }
    json_object_set_new(facts, "needs_versions", versions);
    json_object_set_new(facts, "exports", exports);
    json_object_set_new(facts, "imports", imports);
}

static void add_image_facts(struct arena *arena, json_t *facts, const struct input *input) {
    static const char *const states[] = {[IMAGE_FOREIGN] = "for another processor",
                                         [IMAGE_TRUNCATED] = "cut short",
                                         [IMAGE_DAMAGED] = "damaged"};
    struct image image;
    enum image_status status = image_read_any(arena, *input, &image);
    if (image.format == FORMAT_ELF && image.machine && strcmp(image.machine, image_native_machine()) != 0)
        status = IMAGE_FOREIGN;
    add_fact(arena, facts, "state", states[status]);
    if (status != IMAGE_OK)
        return;
    add_fact(arena, facts, image.format == FORMAT_PE ? "own name" : "SONAME", image.soname);
    add_fact(arena, facts, "run path", image.runpath ? image.runpath : image.rpath);
    if (image.format == FORMAT_PE) {
        add_fact(arena, facts, FACT_OF_WINDOWS, image.machine);
        add_fact(arena, facts, "version", pe_release(arena, &image));
    }
    json_object_set_new(facts, "needs", needs_of(arena, &image));
    add_symbols(arena, facts, &image);
}

static void add_file(void *context, const char *name, struct input input) {
    struct taking *taking = context;
    struct arena scratch = {0};
    json_t *facts = json_object();
    uLong checksum = 0;
    for (uint64_t offset = 0; offset < input.size; offset += 1 << 16) {
        static unsigned char block[1 << 16];
        size_t size = input.size - offset < sizeof block ? input.size - offset : sizeof block;
        checksum = input_read(&input, offset, block, size) ? crc32(checksum, block, size) : 0;
    }
    json_object_set_new(facts, "size",
                        json_string(arena_format(&scratch, "%llu", (unsigned long long)input.size)));
    json_object_set_new(facts, "checksum", json_sprintf("%08lx", checksum));
    add_image_facts(&scratch, facts, &input);
    json_object_set_new(taking->subjects,
                        printable(&scratch, arena_format(&scratch, "%s%s", taking->prefix, name)), facts);
    taking->arena->failed |= scratch.failed;
    arena_free(&scratch);
}

static void add_state(struct taking *taking, const char *name, const char *state) {
    json_object_set_new(taking->subjects, printable(taking->arena, name), json_pack("{ss}", "state", state));
}

static void add_entry(struct taking *taking, const char *path, const char *name) {
    struct file file;
    int error = os_open(path, &file);
    if (error) {
        add_state(taking, name,
                  arena_format(taking->arena, "unreadable: %s", os_error_text(taking->arena, error)));
        return;
    }
    struct input input = {&file, NULL, file.info.size};
    add_file(taking, name, input);
    taking->prefix = arena_format(taking->arena, "%s!", name);
    const char *problem = ends_with(name, ".jar") || ends_with(name, ".whl")
                              ? archive_visit(&input, FORMAT_UNKNOWN, add_file, taking)
                              : NULL;
    if (problem)
        add_state(taking, taking->prefix, problem);
    taking->prefix = "";
    os_close(&file);
}

static const char *add_directory(struct taking *taking, const char *path, const char *name, int depth) {
    struct arena *arena = taking->arena;
    const char *real = os_real_path(arena, "", path), *problem = NULL;
    if (depth > DEEPEST_DIRECTORY)
        return "directories are nested more than 32 deep";
    if (!real || !set_add(arena, &taking->directories, real)) /* a second way into it, or a loop */
        return NULL;
    struct list names = os_list_directory(arena, path, "*");
    for (size_t i = names.count; !problem && i-- > 0;) {
        const char *child = path_join(arena, path, names.items[i]);
        const char *child_name = *name ? path_join(arena, name, names.items[i]) : names.items[i];
        struct file_info info;
        if (++taking->entries > MOST_DIRECTORY_ENTRIES)
            problem = "it holds more than 200000 files";
        else if (os_file_info(child, &info) == 0 && info.is_directory)
            problem = add_directory(taking, child, child_name, depth + 1);
        else
            add_entry(taking, child, child_name);
    }
    return problem;
}

const char *snapshot_take(struct arena *arena, const char *path, struct snapshot *snapshot) {
    struct taking taking = {.subjects = json_object(), .prefix = "", .arena = arena};
    struct file_info info;
    struct file file;
    *snapshot = (struct snapshot){SNAPSHOT_TREE, taking.subjects};
    if (os_file_info(path, &info) == 0 && info.is_directory)
        return add_directory(&taking, path, "", 0);
    int error = os_open(path, &file);
    if (error)
        return error == ESPIPE ? "not a regular file; save the report first" : os_error_text(arena, error);
    struct input input = {&file, NULL, file.info.size};
    const char *problem = NULL, *bytes = NULL;
    char magic[4];
    if (is_archive(&input)) {
        problem = archive_visit(&input, FORMAT_UNKNOWN, add_file, &taking);
    } else if (input_read(&input, 0, magic, 4) && image_format_of(magic, 4)) {
        snapshot->kind = SNAPSHOT_FILE;
        add_file(&taking, "", input);
    } else {
        snapshot->kind = SNAPSHOT_REPORT;
        bytes = input_copy(arena, &input, 0, input.size <= LARGEST_REPORT ? input.size : 0);
        problem = bytes ? snapshot_of_report(arena, bytes, input.size, taking.subjects) : "it cannot be read";
    }
    os_close(&file);
    return problem;
}
