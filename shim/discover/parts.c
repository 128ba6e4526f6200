/* The files that belong to a candidate: cuBLASLt, cuDNN's sub-libraries, and what they open by name. */
#include "binary/library_name.h"
#include "discover/inspect.h"
#include "discover/program.h"
#include "discover/scan.h"
#include "os/files.h"
#include "os/system.h"
#include "select/select.h"

#include <string.h>

enum { LARGEST_PART_SEARCHED = 32 << 20 };

/* In dependency order. */
static const struct {
    int generation;
    const char *stem;
    const char *only_if_mentioned; /* NULL for a part that every release has */
} cudnn_parts[] = {
    {800, "cudnn_ops_infer", NULL},
    {800, "cudnn_ops_train", NULL},
    {800, "cudnn_cnn_infer", NULL},
    {800, "cudnn_cnn_train", NULL},
    {800, "cudnn_adv_infer", NULL},
    {800, "cudnn_adv_train", NULL},
    {900, "cudnn_graph", NULL},
    {900, "cudnn_ops", NULL},
    {900, "cudnn_cnn", NULL},
    {900, "cudnn_adv", NULL},
    {900, "cudnn_heuristic", NULL},
    {900, "cudnn_engines_precompiled", NULL},
    {900, "cudnn_engines_runtime_compiled", NULL},
    {900, "cudnn_engines_tensor_ir", "engines_tensor_ir"},
    {900, "cudnn_ext", "libcudnn_ext.so"},
};

struct inspection {
    struct plan *plan;
    struct arena *arena;
    struct loader_search *loader;
    struct candidate *candidate;
    struct details details;
};

static void find_defect(struct inspection *inspection, enum code code, const char *name, const char *other) {
    struct details details = inspection->details;
    details.name = name;
    details.other = other;
    details.directory = other ? path_parent(inspection->arena, other) : details.directory;
    if (!inspection->candidate->defect)
        inspection->candidate->defect = diagnose(inspection->arena, code, details);
}

/* The real path of `soname` beside the candidate. Some installs have only fully versioned names. */
static const char *beside(struct inspection *inspection, const char *soname) {
    struct arena *arena = inspection->arena;
    const struct candidate *candidate = inspection->candidate;
    const char *root = inspection->plan->settings.root, *suffix = strstr(soname, ".so");
    const char *directories[] = {path_parent(arena, candidate->file.path),
                                 path_parent(arena, candidate->found_as)};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        const char *path =
            suffix ? os_real_path(arena, root,
                                  arena_format(arena, "%s/%.*s.so.%s", directories[i], (int)(suffix - soname),
                                               soname, candidate->release ? candidate->release : ""))
                   : NULL;
        path = path ? path : os_real_path(arena, root, path_join(arena, directories[i], soname));
        struct list names =
            path ? (struct list){0}
                 : os_list_directory(arena, directories[i], arena_format(arena, "%s.[0-9]*", soname));
        if (names.count)
            path = os_real_path(arena, root, path_join(arena, directories[i], names.items[0]));
        if (path)
            return path;
    }
    return NULL;
}

static bool is_of_another_install(struct inspection *inspection, const struct part *part) {
    struct arena *arena = inspection->arena;
    const struct candidate *candidate = inspection->candidate;
    const char *suffix = strstr(base_name(part->path), ".so.");
    struct version theirs = version_parse(suffix ? suffix + 4 : part->release ? part->release : "");
    struct version ours = version_parse(candidate->release ? candidate->release : "");
    if (theirs.parts == 3 && ours.parts == 3 && version_compare(theirs, ours) != 0)
        return true;
    const char *its_own = path_join(arena, path_parent(arena, part->path), candidate->file.soname);
    return *candidate->file.soname &&
           !os_same_file(path_parent(arena, part->path), path_parent(arena, candidate->file.path)) &&
           os_exists(its_own) && !os_same_file(its_own, candidate->file.path);
}

static void add_part(struct inspection *inspection, const char *soname, const char *path) {
    struct part *part = arena_alloc(inspection->arena, sizeof *part);
    if (!part)
        return;
    *part = (struct part){.path = path, .soname = ""};
    const struct diagnostic *defect = read_part(inspection->arena, inspection->details, part, LIBRARY_COUNT);
    list_add(inspection->arena, &inspection->candidate->parts, part);
    if (!inspection->candidate->defect)
        inspection->candidate->defect = defect;
    if (is_of_another_install(inspection, part) || (*part->soname && !os_same_name(part->soname, soname)))
        find_defect(inspection, CODE_MIXED_PARTS, soname, path);
    for (size_t i = 0; i < inspection->plan->modules.count; i++) {
        const struct module *module = inspection->plan->modules.items[i];
        /* A drop-in passes its calls on to this very part. */
        if (os_same_name(module->soname, soname) && !module->needs_shim && !os_same_file(module->path, path))
            find_defect(inspection, CODE_ALREADY_LOADED, soname, module->path);
    }
}

/* A release may look for a part that it does not ship, and take the one of any other install. */
static void refuse_borrowing(struct inspection *inspection, const char *soname, const char *mention) {
    const struct candidate *candidate = inspection->candidate;
    const struct part *graph = candidate->parts.count ? candidate->parts.items[0] : &candidate->file;
    const char *foreign = loader_find(inspection->loader, soname, graph, NULL);
    mention = os_system.is_windows ? soname : mention;
    if (foreign && (file_mentions(candidate->file.path, mention, LARGEST_PART_SEARCHED) ||
                    file_mentions(graph->path, mention, LARGEST_PART_SEARCHED)))
        find_defect(inspection, CODE_MIXED_PARTS, soname, foreign);
}

static void add_cudnn_parts(struct inspection *inspection) {
    struct candidate *candidate = inspection->candidate;
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(cudnn_parts); i++) {
        if (cudnn_parts[i].generation != candidate->generation)
            continue;
        const char *soname = soname_of(inspection->arena, cudnn_parts[i].stem, candidate->generation / 100);
        const char *path = beside(inspection, soname);
        if (path)
            add_part(inspection, soname, path);
        else if (!cudnn_parts[i].only_if_mentioned)
            missing = missing ? missing : soname;
        else if (!missing)
            refuse_borrowing(inspection, soname, cudnn_parts[i].only_if_mentioned);
    }
    /* With no part at all it may be a build in one file, which only a trial can tell. */
    if (missing && candidate->parts.count == 0)
        candidate->first_of_no_parts = missing;
    else if (missing)
        find_defect(inspection, CODE_PART_MISSING, missing, NULL);
}

static void add_cublaslt(struct inspection *inspection) {
    const struct candidate *candidate = inspection->candidate;
    const struct abi_generation *lt = abi_generation(LIBRARY_CUBLASLT, candidate->generation);
    const char *soname = lt ? native_soname(lt) : NULL, *path = lt ? beside(inspection, soname) : NULL;
    if (path)
        add_part(inspection, soname, path);
    else if (lt && list_has_string(&candidate->file.needed, soname))
        find_defect(inspection, CODE_PART_MISSING, soname, NULL);
}

/* Loading it first is what makes a later request by name get it. That takes time, so it is done only where
 * the loader would otherwise find another file, or none. */
static void add_companion(struct inspection *inspection, const char *soname, const char *path) {
    struct candidate *candidate = inspection->candidate;
    if (!path || list_has_string(&candidate->companions, path))
        return;
    const char *by_name = os_system.loader_is_predictable
                              ? loader_find(inspection->loader, soname, candidate->parts.items[0], NULL)
                              : NULL;
    struct part part = {.path = path};
    if ((!by_name || !os_same_file(by_name, path)) &&
        !read_part(inspection->arena, inspection->details, &part, LIBRARY_COUNT))
        list_add(inspection->arena, &candidate->companions, path);
}

static void add_nvrtc(struct inspection *inspection, int cuda_major) {
    struct arena *arena = inspection->arena;
    const char *soname = nvrtc_soname(arena, cuda_major);
    const char *path = beside(inspection, soname),
               *directory = path_parent(arena, inspection->candidate->file.path);
    const struct candidate *runtime = inspection->plan->choices[LIBRARY_CUDART].candidate;
    struct list others = {0};
    for (const char *const *wheel = os_system.wheel_nvrtc; *wheel; wheel++)
        list_add(arena, &others, path_join(arena, directory, *wheel));
    if (runtime)
        list_add(arena, &others, path_parent(arena, runtime->file.path));
    for (size_t i = 0; !path && i < others.count; i++)
        path =
            os_real_path(arena, inspection->plan->settings.root, path_join(arena, others.items[i], soname));
    /* As a DLL, it opens these by a name that leads nowhere. */
    struct list builtins =
        path && os_system.is_windows
            ? os_list_directory(arena, path_parent(arena, path),
                                arena_format(arena, "nvrtc-builtins64_%d*.dll", cuda_major))
            : (struct list){0};
    for (size_t i = 0; i < builtins.count; i++)
        add_companion(inspection, builtins.items[i],
                      path_join(arena, path_parent(arena, path), builtins.items[i]));
    add_companion(inspection, soname, path);
}

/* cuDNN 8.3 to 8.9.3 open it by name, and a 32-bit one is often first on PATH. */
static void add_zlib(struct inspection *inspection) {
    static const char name[] = "zlibwapi.dll";
    const char *path = beside(inspection, name);
    add_companion(inspection, name,
                  path ? path : loader_find(inspection->loader, name, &inspection->candidate->file, NULL));
}

static void add_needed_neighbours(struct inspection *inspection, const struct part *part) {
    for (size_t i = 0; i < part->needed.count; i++) {
        const char *name = part->needed.items[i];
        enum library library = LIBRARY_DRIVER;
        int generation = 0;
        if (inspection->candidate->library == LIBRARY_CUDNN && identify_soname(name, &library, &generation) &&
            library == LIBRARY_CUBLAS)
            inspection->candidate->cuda = version_of_generation(generation == 1002 ? 1001 : generation);
        if (starts_with(name, "libnv") && !strchr(name, '/'))
            add_companion(inspection, name, beside(inspection, name));
    }
}

/* cuDNN 9's engines take most of its loading time, and many programs never need them. */
static void mark_late_parts(struct inspection *inspection) {
    const struct candidate *candidate = inspection->candidate;
    for (size_t i = 0; candidate->generation == 900 && i < candidate->parts.count; i++) {
        struct part *part = candidate->parts.items[i];
        if (starts_with(part->soname, "libcudnn_engines_") ||
            starts_with(part->soname, "libcudnn_heuristic")) {
            const char *by_name =
                loader_find(inspection->loader, part->soname, candidate->parts.items[0], NULL);
            part->may_load_late = by_name && os_same_file(by_name, part->path);
        }
    }
}

static void add_companions(struct inspection *inspection) {
    struct candidate *candidate = inspection->candidate;
    const struct candidate *blas = inspection->plan->choices[LIBRARY_CUBLAS].candidate;
    const struct candidate *runtime = inspection->plan->choices[LIBRARY_CUDART].candidate;
    int cuda_major = candidate->library == LIBRARY_CUBLAS ? candidate->cuda.major
                     : runtime                            ? runtime->cuda.major
                                                          : 0;
    if (os_system.loader_is_predictable)
        mark_late_parts(inspection);
    if (os_system.is_windows && candidate->generation == 800)
        add_zlib(inspection);
    add_nvrtc(inspection, cuda_major);
    for (size_t i = 0; i < candidate->parts.count; i++)
        add_needed_neighbours(inspection, candidate->parts.items[i]);
    if (candidate->library != LIBRARY_CUDNN || candidate->generation < 800 || !blas ||
        blas->cuda.major != cuda_major)
        return;
    /* cuDNN 8 opens cuBLAS and cuBLASLt, and 9 only the latter. */
    for (size_t i = 0; i < blas->parts.count - (candidate->generation > 800); i++) {
        const struct part *part = blas->parts.items[i];
        add_companion(inspection, part->soname, part->path);
    }
}

void inspect_parts(struct plan *plan, struct loader_search *loader, struct candidate *candidate) {
    if (candidate->defect || candidate->parts.count)
        return;
    struct inspection inspection = {plan, &plan->arena, loader, candidate,
                                    details_of(&plan->arena, plan, candidate)};
    if (candidate->library == LIBRARY_CUBLAS)
        add_cublaslt(&inspection);
    if (candidate->library == LIBRARY_CUDNN)
        add_cudnn_parts(&inspection);
    list_add(&plan->arena, &candidate->parts, &candidate->file);
    bool opens_by_name = candidate->library == LIBRARY_CUBLAS || candidate->library == LIBRARY_CUDNN;
    if (opens_by_name && !candidate->defect && !plan->arena.failed)
        add_companions(&inspection);
    if (!os_system.loader_is_predictable && !candidate->defect && !plan->arena.failed)
        inspect_dependencies(plan, loader, candidate);
}
