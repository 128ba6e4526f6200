#include "discover/program.h"

bool is_drop_in(const struct module *module) {
    return module->needs_shim && identify_soname(module->soname, &(enum library){0}, &(int){0});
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

static void read_imports(const struct list *imports, struct suspects *suspects) {
    for (size_t i = 0; i < imports->count; i++) {
        const struct import *import = imports->items[i];
        const struct abi_symbol *symbol = import->library ? NULL : abi_find(import->name);
        if (symbol && symbol->library == LIBRARY_CUDART)
            narrow(&suspects->cuda, symbol->generations);
        if (symbol && symbol->library == LIBRARY_CUDNN)
            narrow(&suspects->cudnn, symbol->generations);
        suspects->uses_runtime |= symbol && symbol->library != LIBRARY_DRIVER;
    }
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
            read_imports(&module->imports, &suspects);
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
