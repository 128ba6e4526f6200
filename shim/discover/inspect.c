#include "discover/inspect.h"

#include "binary/library_name.h"
#include "binary/pe.h"
#include "discover/program.h"
#include "discover/scan.h"
#include "os/system.h"
#include "select/rules.h"
#include "select/select.h"

#include <errno.h>
#include <string.h>

enum { LARGEST_STUB = 256 << 10 };

bool file_mentions(const char *path, const char *text, size_t largest_file) {
    struct arena scratch = {0};
    size_t size = 0;
    const char *bytes = os_read_file(&scratch, path, largest_file, &size);
    bool found = bytes && memmem(bytes, size, text, strlen(text));
    arena_free(&scratch);
    return found;
}

static bool exports_any_of(const struct image *image, enum library library) {
    struct arena scratch = {0};
    struct image_symbols symbols;
    bool found = false, readable = image_read_symbols(&scratch, image, &symbols);
    for (size_t i = 0; readable && !found && i < symbols.count; i++) {
        const struct abi_symbol *symbol =
            symbols.items[i].is_defined ? abi_find(symbols.items[i].name) : NULL;
        found = symbol && symbol->library == library;
    }
    arena_free(&scratch);
    return found;
}

enum code explain_image_status(struct arena *arena, enum image_status status, const struct image *image,
                               struct details *details) {
    if (status == IMAGE_TRUNCATED) {
        details->found = arena_format(arena, "%llu", (unsigned long long)image->input.size);
        details->needed = arena_format(arena, "%llu or more", (unsigned long long)image->expected_size);
        return CODE_TRUNCATED_FILE;
    }
    details->found = image->machine;
    details->needed = image_native_machine();
    details->detail = status == IMAGE_WRONG_FORMAT
                          ? arena_format(arena, "is not %s", image_format_name(image_native_format()))
                      : image->format == FORMAT_PE ? "has damaged PE headers"
                                                   : "has damaged ELF headers";
    return status == IMAGE_FOREIGN ? CODE_WRONG_ARCHITECTURE : CODE_DAMAGED_FILE;
}

/* NVIDIA's numbers in a version resource are mostly those of a display driver. */
static const char *release_of_dll(struct arena *arena, const struct image *image) {
    struct pe_version version;
    if (!pe_read_version(arena, image, &version))
        return NULL;
    const unsigned *file = version.file;
    if (is_driver_soname(image->soname)) /* 32.0.15.8088 is 580.88 */
        return arena_format(arena, "%u%02u.%02u", file[2] % 10, file[3] / 100, file[3] % 100);
    if (name_starts_with(image->soname, "cudnn") && file[0] > 6)
        return arena_format(arena, "%u.%u.%u", file[0], file[1], file[2]);
    const char *stated = strstr(version.description, ", Version ");
    return stated ? version_string(arena, version_parse(stated + strlen(", Version "))) : NULL;
}

static bool needs_shim(const struct image *image) {
    for (size_t i = 0; i < image->needed.count; i++)
        if (os_same_name(image->needed.items[i], os_system.shim_name))
            return true;
    return false;
}

static const struct diagnostic *read_open_part(struct arena *arena, struct details details, struct part *part,
                                               enum library library, const struct file *file) {
    struct image image;
    enum image_status status = image_read(arena, (struct input){file, NULL, file->info.size}, &image);
    part->soname = image.soname;
    part->rpath = image.rpath;
    part->runpath = image.runpath;
    part->needed = image.needed;
    if (status != IMAGE_OK) {
        enum code code = explain_image_status(arena, status, &image, &details);
        return diagnose(arena, code, details);
    }
    part->release = image.format == FORMAT_PE ? release_of_dll(arena, &image) : NULL;
    part->is_drop_in = needs_shim(&image);
    details.detail = !image.is_library                  ? "is not a shared library"
                     : library == LIBRARY_COUNT         ? NULL
                     : part->is_drop_in                 ? "is cudashim's own drop-in"
                     : !exports_any_of(&image, library) ? "exports none of that library's functions"
                                                        : NULL;
    if (details.detail)
        return diagnose(arena, CODE_DAMAGED_FILE, details);
    bool stub =
        is_in_stubs(part->path) ||
        (file->info.size < LARGEST_STUB && file_mentions(part->path, "using the stub version", LARGEST_STUB));
    return stub ? diagnose(arena, CODE_STUB_LIBRARY, details) : NULL;
}

const struct diagnostic *read_part(struct arena *arena, struct details details, struct part *part,
                                   enum library library) {
    struct file file;
    int error = os_open(part->path, &file);
    details.path = part->path;
    if (error) {
        details.detail = error == ENOENT   ? "the link leads nowhere"
                         : error == ESPIPE ? "not a regular file"
                                           : os_error_text(arena, error);
        return diagnose(arena, CODE_UNREADABLE_FILE, details);
    }
    const struct file_info *info = &file.info;
    part->size = info->size;
    part->modified = info->modified_ns / 1000000000;
    const struct diagnostic *defect = read_open_part(arena, details, part, library, &file);
    os_close(&file);
    return defect;
}

/* Which SONAME a file name such as libcudart.so.12.4.127 or libcudart.so.11.8.89 implies. */
static int generation_in_name(enum library library, const char *name) {
    int generation = 0;
    if (os_system.is_windows)
        return identify_soname(name, &library, &generation) ? generation : 0;
    const char *suffix = strstr(name, ".so.");
    struct version version = version_parse(suffix ? suffix + 4 : "");
    if (library == LIBRARY_DRIVER || (library == LIBRARY_CURAND && version.major == 10 && version.parts != 2))
        return abi_newest(library);
    if (library != LIBRARY_CUDART && version.major == 10)
        return version.parts > 1 && version.minor == 0 ? 1000 : 1002;
    return abi_generation(library, generation_of_cuda(version)) ? generation_of_cuda(version) : 0;
}

static void read_generation(struct plan *plan, struct candidate *candidate, struct details details) {
    enum library library = candidate->library, owner = library;
    const char *soname = candidate->file.soname;
    int named = generation_in_name(library, base_name(candidate->found_as)), generation = 0;
    candidate->generation = named ? named : generation_in_name(library, base_name(candidate->file.path));
    if (candidate->defect)
        return;
    /* The SONAME counts, since a file can be renamed. Some drivers and home-made builds have none. */
    bool known = identify_soname(soname, &owner, &generation) && owner == library;
    details.found = *soname ? soname : "a library with no SONAME";
    if (known)
        candidate->generation = generation;
    else if (library != LIBRARY_DRIVER && (*soname || !candidate->generation))
        candidate->defect = diagnose(&plan->arena, CODE_UNKNOWN_GENERATION, details);
    details.path = candidate->found_as;
    if (known && named && !abi_libraries[library].is_extra && !abi_same_soname(library, named, generation))
        candidate->oddity = diagnose(&plan->arena, CODE_MISNAMED_FILE, details);
}

/* What the names allow until a trial has asked the library. */
static void guess_versions(struct candidate *candidate) {
    enum library library = candidate->library;
    struct version named = version_parse(candidate->release ? candidate->release : "");
    if (library == LIBRARY_DRIVER) {
        candidate->release = named.major >= 100 ? candidate->release : NULL;
        candidate->version = named.major >= 100 ? named : (struct version){0};
        candidate->is_compat =
            strstr(candidate->file.path, "/compat/") || strstr(candidate->found_as, "/compat/");
        return;
    }
    bool exact =
        named.parts == 3 && (abi_libraries[library].is_extra || named.major == candidate->generation / 100);
    candidate->version = exact                             ? named
                         : abi_libraries[library].is_extra ? (struct version){0}
                                                           : version_of_generation(candidate->generation);
    if (library == LIBRARY_CUDART)
        candidate->cuda = exact ? (struct version){named.major, named.minor, 0, 2} : candidate->version;
    if (library == LIBRARY_CUBLAS) /* .so.10 is CUDA 10.1 and 10.2 */
        candidate->cuda = version_of_generation(candidate->generation == 1002 ? 1001 : candidate->generation);
    if (library == LIBRARY_CURAND)
        candidate->cuda = cuda_of_curand(candidate->version);
    else if (abi_libraries[library].is_extra)
        candidate->cuda = version_of_generation(candidate->generation);
}

static const struct image_symbols *read_exports(struct arena *arena, const char *path) {
    struct image_symbols *symbols = arena_alloc(arena, sizeof *symbols);
    struct file file;
    struct image image;
    if (!symbols || os_open(path, &file) != 0)
        return NULL;
    bool is_read = image_read(arena, (struct input){&file, NULL, file.info.size}, &image) == IMAGE_OK &&
                   image_read_symbols(arena, &image, symbols);
    os_close(&file);
    return is_read ? symbols : NULL;
}

/* "The specified procedure could not be found", had the program been given this file and not a drop-in. */
static const char *lacked_import(const struct plan *plan, const struct candidate *candidate) {
    struct arena scratch = {0};
    const struct image_symbols *exports = NULL;
    const char *lacked = NULL;
    for (size_t i = 0; i < plan->modules.count && !lacked; i++) {
        const struct list *imports = &((const struct module *)plan->modules.items[i])->imports;
        for (size_t j = 0; j < imports->count && !lacked; j++) {
            const struct import *import = imports->items[j];
            if (!import->library || !os_same_name(import->library, candidate->file.soname))
                continue;
            exports = exports ? exports : read_exports(&scratch, candidate->file.path);
            lacked = exports && !pe_find_export(exports, import->name) ? import->name : NULL;
        }
    }
    arena_free(&scratch);
    return lacked;
}

void inspect_file(struct plan *plan, struct candidate *candidate) {
    struct details details = details_of(&plan->arena, plan, candidate);
    candidate->defect = read_part(&plan->arena, details, &candidate->file, candidate->library);
    candidate->is_inspected = true;
    candidate->release = candidate->file.release ? candidate->file.release : candidate->release;
    read_generation(plan, candidate, details);
    guess_versions(candidate);
    candidate->lacked_import = candidate->defect ? NULL : lacked_import(plan, candidate);
}
