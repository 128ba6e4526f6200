/* What is particular to CUDA in a file: its kernels, its way to the runtime, and what the shim could serve.
 */
#include "binary/library_name.h"
#include "check.h"
#include "os/system.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void survey_kernels(struct check *check, struct object *object, const unsigned char *bytes,
                           size_t size) {
    void *module =
        os_load(path_join(check->arena, check->options->private_dir, os_system.cpu_module_name), NULL);
    bool (*survey)(const void *, size_t, struct kernel_survey *) =
        module ? os_symbol(module, "cudashim_cpu_survey_kernels") : NULL;
    if (survey)
        check->arena->failed |= !survey(bytes, size, &object->survey);
}

static bool is_nvidias(const char *soname) {
    return starts_with(soname, "libcu") ||
           ((name_starts_with(soname, "cu") || name_starts_with(soname, "nv")) &&
            (strstr(soname, "64_") || strstr(soname, "32_")));
}

/* On Windows, even CUDA 13's cudart.lib is static: a loader of the runtime that the driver brings. */
static bool has_static_runtime(struct arena *scratch, const struct image *image) {
    static const char message[] = "CUDA driver version is insufficient for CUDA runtime version",
                      loaded[] = "nvcudart_hybrid64.dll";
    uint64_t offset = 0, size = 0;
    /* NVIDIA's own libraries all carry a private copy. */
    if (is_nvidias(image->soname) || is_uncovered_soname(image->soname) ||
        !image_find_section(scratch, image, image->format == FORMAT_PE ? ".rdata" : ".rodata", &offset,
                            &size))
        return false;
    const char *bytes = input_copy(scratch, &image->input, offset, size);
    return bytes && (memmem(bytes, size, message, sizeof message - 1) ||
                     (image->format == FORMAT_PE && memmem(bytes, size, loaded, sizeof loaded - 1)));
}

void read_device_code(struct check *check, struct object *object, const struct image *image) {
    struct arena scratch = {0};
    uint64_t offsets[2] = {0}, sizes[2] = {0}; /* With -rdc=true the PTX is in the first. */
    object->has_static_runtime = has_static_runtime(&scratch, image);
    sizes[0] = image_find_section(&scratch, image, "__nv_relfatbin", &offsets[0], &sizes[0]) ? sizes[0] : 0;
    sizes[1] = image_find_section(&scratch, image, ".nv_fatbin", &offsets[1], &sizes[1]) ? sizes[1] : 0;
    unsigned char *bytes = sizes[0] + sizes[1] ? arena_alloc(&scratch, sizes[0] + sizes[1]) : NULL;
    if (bytes && input_read(&image->input, sizes[0] ? offsets[0] : 0, bytes, sizes[0]) &&
        input_read(&image->input, sizes[1] ? offsets[1] : 0, bytes + sizes[0], sizes[1])) {
        struct fatbin_range section = {bytes, sizes[0] + sizes[1]}, entries;
        while (fatbin_next_container(&section, &entries) == FATBIN_FOUND)
            device_code_add(&object->all_code, entries);
        survey_kernels(check, object, bytes, sizes[0] + sizes[1]);
    }
    check->arena->failed |= scratch.failed;
    arena_free(&scratch);
}

const char *describe_device_code(struct arena *arena, const struct device_code *code) {
    struct text text = {0};
    for (int architecture = 0; architecture < MOST_ARCHITECTURES; architecture++)
        if (code->has_cubin[architecture])
            text_format(&text, "%ssm_%d%s", text.length ? ", " : "machine code for ", architecture,
                        reach_suffix(code->cubin_reach[architecture]));
    text_add(&text, code->cubin_count ? " and " : "");
    text_add(&text, code->ptx_count ? "PTX for" : "no PTX");
    for (int architecture = 0; architecture < MOST_ARCHITECTURES; architecture++)
        if (code->ptx_isa[architecture])
            text_format(&text, " compute_%d%s", architecture, reach_suffix(code->ptx_reach[architecture]));
    return arena_take(arena, &text);
}

static void check_kernels(struct check *check, const struct object *object) {
    struct arena *arena = check->arena;
    const struct candidate *driver = check->planner.plan.started_driver;
    for (size_t i = 0; driver && i < driver->start.gpus.count; i++) {
        const struct gpu *gpu = driver->start.gpus.items[i];
        struct version compiler = {0};
        bool runs = !gpu->capability || device_code_runs_on(&object->all_code, gpu->capability, &compiler);
        if (!runs)
            check_find(check, SEVERITY_ERROR, CODE_NO_KERNEL_IMAGE,
                       (struct details){.path = object->file.path,
                                        .found = describe_device_code(arena, &object->all_code),
                                        .name = gpu->name,
                                        .needed = arena_format(arena, "%d.%d", gpu->capability / 10,
                                                               gpu->capability % 10)});
        else if (driver->cuda.parts && version_compare(compiler, driver->cuda) > 0)
            check_find(check, SEVERITY_ERROR, CODE_PTX_TOO_NEW,
                       (struct details){.needed = version_string(arena, compiler),
                                        .found = version_string(arena, driver->cuda)});
        else
            continue;
        return;
    }
    if (!driver && object->survey.runnable < object->survey.kernels)
        check_find(check, SEVERITY_WARNING,
                   object->all_code.ptx_count ? CODE_KERNEL_UNSUPPORTED : CODE_KERNEL_NO_PTX,
                   (struct details){.name = object->file.path, .detail = object->survey.reason});
}

static bool is_shim(const char *name) {
    return strcmp(name, SHIM_SONAME) == 0 || strcasecmp(name, SHIM_DLL) == 0;
}

static bool needs_the_shim(const struct object *object) {
    for (size_t i = 0; i < object->file.needed.count; i++)
        if (is_shim(object->file.needed.items[i]))
            return true;
    return false;
}

static void check_bypass(struct check *check, const struct object *object) {
    bool links_shim = needs_the_shim(object);
    if (object->has_static_runtime)
        check_find(check, links_shim ? SEVERITY_WARNING : SEVERITY_INFO, CODE_SHIM_BYPASSED,
                   (struct details){.path = object->file.path,
                                    .detail = "has the CUDA runtime linked in statically, where neither the "
                                              "shim nor shimprobe run can reach it"});
    for (size_t i = 0; links_shim && i < object->file.needed.count; i++) {
        const char *name = object->file.needed.items[i];
        if (is_shim(name) && check->format == FORMAT_ELF) /* An import from a DLL names that DLL. */
            break;
        if (identify_soname(name, &(enum library){0}, &(int){0}))
            check_find(
                check, SEVERITY_WARNING, CODE_SHIM_BYPASSED,
                (struct details){.path = object->file.path,
                                 .detail = arena_format(check->arena, "links %s %s the shim", name,
                                                        check->format == FORMAT_ELF ? "before" : "beside")});
    }
}

void read_request(struct check *check, int generations[LIBRARY_COUNT]) {
    struct request *request = &check->planner.plan.request;
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct object *object = check->objects.items[i];
        check->uses_shim |= needs_the_shim(object);
        const struct list *needed = &object->file.needed;
        for (size_t j = 0; j < needed->count + object->opened_late.count; j++) {
            const char *name =
                j < needed->count ? needed->items[j] : object->opened_late.items[j - needed->count];
            enum library library = LIBRARY_DRIVER;
            int generation = 0;
            if (identify_soname(name, &library, &generation) && !generations[library])
                generations[library] = generation;
            check->uses_nvidia |= generation != 0;
        }
    }
    int cuda = generations[LIBRARY_CUDART] ? generations[LIBRARY_CUDART] : generations[LIBRARY_CUBLAS];
    if (cuda && !check->options->request.cuda.parts)
        request->cuda = version_of_generation(cuda);
    if (generations[LIBRARY_CUDNN] && !check->options->request.cudnn.parts)
        request->cudnn = version_of_generation(generations[LIBRARY_CUDNN]);
}

static struct set exports_of(struct arena *arena, const char *path) {
    struct set names = {0};
    struct file file;
    struct image image;
    struct image_symbols symbols;
    if (os_open(path, &file) != 0)
        return names;
    if (image_read(arena, (struct input){&file, NULL, file.info.size}, &image) == IMAGE_OK &&
        image_read_symbols(arena, &image, &symbols))
        for (size_t i = 0; i < symbols.count; i++)
            if (symbols.items[i].is_defined)
                set_add(arena, &names, symbols.items[i].name);
    os_close(&file);
    return names;
}

static bool is_served(struct check *check, const struct abi_symbol *symbol, int caller,
                      struct set exports[LIBRARY_COUNT]) {
    const struct plan *plan = &check->planner.plan;
    enum library library = symbol->library;
    planner_choose(&check->planner, library, false);
    const struct candidate *candidate = plan->choices[chosen_with(library)].candidate;
    const struct part *file = serving_file(plan, library);
    if (!exports[library].count && (file || plan->choices[chosen_with(library)].backend == BACKEND_CPU))
        exports[library] =
            exports_of(check->arena, file ? file->path
                                          : path_join(check->arena, check->options->private_dir,
                                                      os_system.cpu_module_name));
    struct abi_passage passage = abi_passage(symbol, caller, candidate ? candidate->generation : 0);
    return passage.target ? set_has(&exports[library], passage.target) : passage.wrapper != 0;
}

static void find_unserved(struct check *check, const int generations[LIBRARY_COUNT]) {
    struct set exports[LIBRARY_COUNT] = {0}, seen = {0};
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct object *object = check->objects.items[i];
        for (size_t j = 0;
             (object->is_asked_about || !is_nvidias(object->file.soname)) && j < object->symbols.count; j++) {
            const struct image_symbol *import = &object->symbols.items[j];
            const struct abi_symbol *symbol = import->is_defined ? NULL : abi_find(import->name);
            bool is_private =
                !symbol && import->file && identify_soname(import->file, &(enum library){0}, &(int){0});
            if ((!symbol && !is_private) || !set_add(check->arena, &seen, import->name))
                continue;
            int caller = !symbol                        ? 0
                         : generations[symbol->library] ? generations[symbol->library]
                                                        : abi_newest_in(symbol->library, symbol->generations);
            if (symbol ? !is_served(check, symbol, caller, exports) : check->has_load_error)
                list_add(check->arena, &check->unserved, import->name);
        }
    }
}

void check_cuda(struct check *check) {
    int generations[LIBRARY_COUNT] = {0};
    read_request(check, generations);
    /* This machine's libraries and GPUs say nothing of a file for another system. */
    bool is_native = check->format == image_native_format();
    if (is_native && (check->uses_nvidia || check->uses_shim))
        find_unserved(check, generations);
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct object *object = check->objects.items[i];
        if (object->is_asked_about)
            check_bypass(check, object);
        if (is_native && object->all_code.cubin_count + object->all_code.ptx_count) {
            planner_choose(&check->planner, LIBRARY_DRIVER, false);
            check_kernels(check, object);
        }
    }
}
