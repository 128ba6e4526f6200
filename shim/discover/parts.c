/* The files that belong to a candidate: cuBLASLt, cuDNN's sub-libraries, and what they open by name. */
#include "discover/inspect.h"
#include "discover/program.h"
#include "discover/scan.h"
#include "os/files.h"
#include "select/select.h"

#include <string.h>

enum { LARGEST_PART_SEARCHED = 32 << 20 };

/* In dependency order. */
static const struct {
    int generation;
    const char *stem;
    const char *only_if_mentioned; /* NULL for a part that every release has */
} cudnn_parts[] = {
    {800, "libcudnn_ops_infer", NULL},
    {800, "libcudnn_ops_train", NULL},
    {800, "libcudnn_cnn_infer", NULL},
    {800, "libcudnn_cnn_train", NULL},
    {800, "libcudnn_adv_infer", NULL},
    {800, "libcudnn_adv_train", NULL},
    {900, "libcudnn_graph", NULL},
    {900, "libcudnn_ops", NULL},
    {900, "libcudnn_cnn", NULL},
    {900, "libcudnn_adv", NULL},
    {900, "libcudnn_heuristic", NULL},
    {900, "libcudnn_engines_precompiled", NULL},
    {900, "libcudnn_engines_runtime_compiled", NULL},
    {900, "libcudnn_engines_tensor_ir", "engines_tensor_ir"},
    {900, "libcudnn_ext", "libcudnn_ext.so"},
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
    for (size_t i = 0; suffix && i < COUNT_OF(directories); i++) {
        const char *same_release =
            arena_format(arena, "%s/%.*s.so.%s", directories[i], (int)(suffix - soname), soname,
                         candidate->release ? candidate->release : "");
        const char *path = os_real_path(arena, root, same_release);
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
    struct version theirs = version_parse(suffix ? suffix + 4 : "");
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
    if (is_of_another_install(inspection, part) || (*part->soname && strcmp(part->soname, soname) != 0))
        find_defect(inspection, CODE_MIXED_PARTS, soname, path);
    for (size_t i = 0; i < inspection->plan->modules.count; i++) {
        const struct module *module = inspection->plan->modules.items[i];
        if (strcmp(module->soname, soname) == 0 && !os_same_file(module->path, path))
            find_defect(inspection, CODE_ALREADY_LOADED, soname, module->path);
    }
}

/* A release may look for a part that it does not ship, and take the one of any other install. */
static void refuse_borrowing(struct inspection *inspection, const char *soname, const char *mention) {
    const struct candidate *candidate = inspection->candidate;
    const struct part *graph = candidate->parts.count ? candidate->parts.items[0] : &candidate->file;
    const char *foreign = loader_find(inspection->loader, soname, graph, NULL);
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
        const char *soname =
            arena_format(inspection->arena, "%s.so.%d", cudnn_parts[i].stem, candidate->generation / 100);
        const char *path = beside(inspection, soname);
        if (path)
            add_part(inspection, soname, path);
        else if (!cudnn_parts[i].only_if_mentioned)
            missing = missing ? missing : soname;
        else if (!missing)
            refuse_borrowing(inspection, soname, cudnn_parts[i].only_if_mentioned);
    }
    /* With no part at all it may be a build in one file, which only a trial can tell. */
    candidate->lacks_all_parts = missing && candidate->parts.count == 0;
    if (missing && !candidate->lacks_all_parts)
        find_defect(inspection, CODE_PART_MISSING, missing, NULL);
}

static void add_cublaslt(struct inspection *inspection) {
    const struct candidate *candidate = inspection->candidate;
    const struct abi_generation *lt = abi_generation(LIBRARY_CUBLASLT, candidate->generation);
    const char *path = lt ? beside(inspection, lt->soname) : NULL;
    if (path)
        add_part(inspection, lt->soname, path);
    else if (lt && list_has_string(&candidate->file.needed, lt->soname))
        find_defect(inspection, CODE_PART_MISSING, lt->soname, NULL);
}

/* Loading it first is what makes a later request by name get it. That takes time, so it is done only where
 * the loader would otherwise find another file, or none. */
static void add_companion(struct inspection *inspection, const char *soname, const char *path) {
    struct candidate *candidate = inspection->candidate;
    if (!path || list_has_string(&candidate->companions, path))
        return;
    const char *by_name = loader_find(inspection->loader, soname, candidate->parts.items[0], NULL);
    struct part part = {.path = path};
    if ((!by_name || !os_same_file(by_name, path)) &&
        !read_part(inspection->arena, inspection->details, &part, LIBRARY_COUNT))
        list_add(inspection->arena, &candidate->companions, path);
}

static void add_nvrtc(struct inspection *inspection, int cuda_major) {
    struct arena *arena = inspection->arena;
    const char *soname =
        cuda_major == 11 ? "libnvrtc.so.11.2" : arena_format(arena, "libnvrtc.so.%d", cuda_major);
    const char *path = beside(inspection, soname),
               *directory = path_parent(arena, inspection->candidate->file.path);
    const struct candidate *runtime = inspection->plan->choices[LIBRARY_CUDART].candidate;
    const char *others[] = {path_join(arena, directory, "../../cuda_nvrtc/lib"),
                            path_join(arena, directory, "../../cu13/lib"),
                            runtime ? path_parent(arena, runtime->file.path) : directory};
    for (size_t i = 0; !path && i < COUNT_OF(others); i++)
        path = os_real_path(arena, inspection->plan->settings.root, path_join(arena, others[i], soname));
    add_companion(inspection, soname, path);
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
    mark_late_parts(inspection);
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
}
