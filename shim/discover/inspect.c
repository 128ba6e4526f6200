#include "discover/inspect.h"

#include "discover/program.h"
#include "discover/scan.h"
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

static bool exports_any_of(const struct elf *elf, enum library library) {
    struct arena scratch = {0};
    struct elf_symbols symbols;
    bool found = false, readable = elf_read_symbols(&scratch, elf, &symbols);
    for (size_t i = 0; readable && !found && i < symbols.count; i++) {
        const struct abi_symbol *symbol =
            symbols.items[i].is_defined ? abi_find(symbols.items[i].name) : NULL;
        found = symbol && symbol->library == library;
    }
    arena_free(&scratch);
    return found;
}

enum code explain_elf_status(struct arena *arena, enum elf_status status, const struct elf *elf,
                             struct details *details) {
    if (status == ELF_TRUNCATED) {
        details->found = arena_format(arena, "%llu", (unsigned long long)elf->input.size);
        details->needed = arena_format(arena, "%llu or more", (unsigned long long)elf->expected_size);
        return CODE_TRUNCATED_FILE;
    }
    details->found = elf->machine;
    details->needed = elf_native_machine();
    details->detail = status == ELF_NOT_ELF ? "is not an ELF file" : "has damaged ELF headers";
    return status == ELF_FOREIGN ? CODE_WRONG_ARCHITECTURE : CODE_DAMAGED_FILE;
}

static const struct diagnostic *read_open_part(struct arena *arena, struct details details, struct part *part,
                                               enum library library, const struct file *file) {
    struct elf elf;
    enum elf_status status = elf_read(arena, (struct input){file, NULL, file->info.size}, &elf);
    part->soname = elf.soname;
    part->rpath = elf.rpath;
    part->runpath = elf.runpath;
    part->needed = elf.needed;
    if (status != ELF_OK) {
        enum code code = explain_elf_status(arena, status, &elf, &details);
        return diagnose(arena, code, details);
    }
    details.detail = !elf.is_library                             ? "is not a shared library"
                     : library == LIBRARY_COUNT                  ? NULL
                     : list_has_string(&elf.needed, SHIM_SONAME) ? "is cudashim's own drop-in"
                     : !exports_any_of(&elf, library)            ? "exports none of that library's functions"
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
    if (known && named && library != LIBRARY_CURAND && !abi_same_soname(library, named, generation))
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
        named.parts == 3 && (library == LIBRARY_CURAND || named.major == candidate->generation / 100);
    candidate->version = exact                       ? named
                         : library == LIBRARY_CURAND ? (struct version){0}
                                                     : version_of_generation(candidate->generation);
    if (library == LIBRARY_CUDART)
        candidate->cuda = exact ? (struct version){named.major, named.minor, 0, 2} : candidate->version;
    if (library == LIBRARY_CUBLAS) /* .so.10 is CUDA 10.1 and 10.2 */
        candidate->cuda = version_of_generation(candidate->generation == 1002 ? 1001 : candidate->generation);
    if (library == LIBRARY_CURAND)
        candidate->cuda = cuda_of_curand(candidate->version);
}

void inspect_file(struct plan *plan, struct candidate *candidate) {
    struct details details = details_of(&plan->arena, plan, candidate);
    candidate->defect = read_part(&plan->arena, details, &candidate->file, candidate->library);
    candidate->is_inspected = true;
    read_generation(plan, candidate, details);
    guess_versions(candidate);
}
