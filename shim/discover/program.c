#include "discover/program.h"

#include "binary/elf.h"

#include <string.h>

bool identify_soname(const char *soname, enum library *library, int *generation) {
    for (int i = 0; i < LIBRARY_COUNT; i++)
        for (size_t j = abi_libraries[i].generation_count; j-- > 0;)
            if (strcmp(abi_libraries[i].generations[j].soname, soname) == 0) {
                *library = i;
                *generation = abi_libraries[i].generations[j].number;
                return true;
            }
    return false;
}

bool is_drop_in(const struct module *module) {
    return module->needs_shim && identify_soname(module->soname, &(enum library){0}, &(int){0});
}

bool is_uncovered_soname(const char *soname) {
    static const char *const prefixes[] = {"libcufft.",   "libcufftw.",  "libcusolver",
                                           "libcusparse", "libcutensor", "libnccl.",
                                           "libnpp",      "libnvinfer",  "libnvjpeg"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(soname, prefixes[i]))
            return true;
    return false;
}

const struct module *uncovered_library(const struct list *modules) {
    for (size_t i = 0; i < modules->count; i++)
        if (is_uncovered_soname(((const struct module *)modules->items[i])->soname))
            return modules->items[i];
    return NULL;
}

/* The generations that have every name that was imported. */
struct suspects {
    unsigned cuda, cudnn;
    bool uses_runtime;
};

static void narrow(unsigned *generations, unsigned by) {
    if (*generations & by)
        *generations &= by;
}

static void read_imports(const char *path, struct suspects *suspects) {
    struct arena arena = {0};
    struct file file;
    struct elf elf;
    struct elf_symbols symbols = {0};
    if (os_open(path, &file) != 0)
        return;
    if (elf_read(&arena, (struct input){&file, NULL, file.info.size}, &elf) != ELF_OK ||
        !elf_read_symbols(&arena, &elf, &symbols))
        symbols.count = 0;
    for (size_t i = 0; i < symbols.count; i++) {
        const struct abi_symbol *symbol =
            symbols.items[i].is_defined ? NULL : abi_find(symbols.items[i].name);
        if (symbol && symbol->library == LIBRARY_CUDART)
            narrow(&suspects->cuda, symbol->generations);
        if (symbol && symbol->library == LIBRARY_CUDNN)
            narrow(&suspects->cudnn, symbol->generations);
        suspects->uses_runtime |= symbol && symbol->library != LIBRARY_DRIVER;
    }
    os_close(&file);
    arena_free(&arena);
}

/* The first module's generation counts, and within it the highest minor. */
static void add_evidence(struct version *request, struct version noted, bool is_cuda) {
    bool same =
        is_cuda ? generation_of_cuda(*request) == generation_of_cuda(noted) : request->major == noted.major;
    if (noted.parts &&
        (!request->parts || (same && version_compare(noted, *request) >= 0 && noted.parts > 1)))
        *request = noted;
}

struct program program_read(const struct list *modules) {
    struct program program = {0};
    struct suspects suspects = {~0U, ~0U, false};
    bool newest_cuda_noted = false, newest_cudnn_noted = false;
    for (size_t i = 0; i < modules->count; i++) {
        const struct module *module = modules->items[i];
        struct version cuda = version_of_cuda(module->noted[NOTE_CUDA]);
        struct version cudnn = version_of_cudnn(module->noted[NOTE_CUDNN]);
        enum library library = LIBRARY_DRIVER;
        int generation = 0;
        newest_cuda_noted |= generation_of_cuda(cuda) >= abi_newest(LIBRARY_CUDART);
        newest_cudnn_noted |= cudnn.major * 100 >= abi_newest(LIBRARY_CUDNN);
        if (module->needs_shim && identify_soname(module->soname, &library, &generation)) {
            if (library == LIBRARY_CUDART)
                cuda = version_of_generation(generation);
            if (library == LIBRARY_CUDNN)
                cudnn = version_of_generation(generation);
        } else if (module->needs_shim && !cuda.parts) {
            read_imports(module->path, &suspects);
        }
        add_evidence(&program.request.cuda, cuda, true);
        add_evidence(&program.request.cudnn, cudnn, false);
    }
    program.uses_runtime = suspects.uses_runtime || program.request.cuda.parts;
    program.plain_cuda = abi_newest_in(LIBRARY_CUDART, newest_cuda_noted ? ~0U : suspects.cuda);
    program.plain_cudnn = abi_newest_in(LIBRARY_CUDNN, newest_cudnn_noted ? ~0U : suspects.cudnn);
    add_evidence(&program.request.cuda, version_of_generation(program.plain_cuda), true);
    add_evidence(&program.request.cudnn, version_of_generation(program.plain_cudnn), false);
    return program;
}

static bool is_misserved(int lowest, int highest, int plain, enum library library) {
    return lowest != highest || (highest == abi_newest(library) && plain != highest);
}

/* Two generations in one module share its trampolines, and the newest shares the core's with modules that
 * left no note. */
const struct module *misserved_module(const struct list *modules, const struct program *program) {
    for (size_t i = 0; i < modules->count; i++) {
        const struct module *module = modules->items[i];
        if (is_misserved(generation_of_cuda(version_of_cuda(module->lowest_noted[NOTE_CUDA])),
                         generation_of_cuda(version_of_cuda(module->noted[NOTE_CUDA])), program->plain_cuda,
                         LIBRARY_CUDART) ||
            is_misserved(version_of_cudnn(module->lowest_noted[NOTE_CUDNN]).major * 100,
                         version_of_cudnn(module->noted[NOTE_CUDNN]).major * 100, program->plain_cudnn,
                         LIBRARY_CUDNN))
            return module;
    }
    return NULL;
}
