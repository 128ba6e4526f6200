#include "discover/llvm.h"

#include "binary/loader_cache.h"
#include "discover/inspect.h"
#include "os/process.h"
#include "os/system.h"

#include <string.h>

enum { OLDEST_LLVM = 14 };

/* libLLVM-14.so.1 and libLLVM.so.19.1 alike; 0 for another name. */
static int major_in(const char *name) {
    const char *number = starts_with(name, "libLLVM-")      ? name + strlen("libLLVM-")
                         : starts_with(name, "libLLVM.so.") ? name + strlen("libLLVM.so.")
                                                            : "";
    return version_parse(number).major;
}

/* Takes the file if it is a whole library and newer than the one so far. */
static void consider(struct plan *plan, const char *path) {
    int named = major_in(base_name(path));
    if (named >= OLDEST_LLVM && named <= plan->llvm.major)
        return;
    struct arena scratch = {0};
    struct part file = {.path = os_real_path(&scratch, plan->settings.root, path)};
    bool is_whole = file.path && !read_part(&scratch, (struct details){0}, &file, LIBRARY_COUNT);
    int major = is_whole && !scratch.failed ? major_in(file.soname) : 0;
    if (major >= OLDEST_LLVM && major > plan->llvm.major) {
        plan->llvm.path = arena_copy(&plan->arena, file.path);
        plan->llvm.major = major;
    }
    arena_free(&scratch);
}

static void consider_directory(struct plan *plan, struct arena *scratch, const char *directory) {
    struct list names = os_list_directory(scratch, directory, "libLLVM*.so*");
    for (size_t i = 0; i < names.count; i++)
        consider(plan, path_join(scratch, directory, names.items[i]));
}

static void search(struct plan *plan, struct arena *scratch) {
    const char *root = plan->settings.root, *conda = os_variable("CONDA_PREFIX");
    struct loader_search loader = {.arena = scratch, .root = root};
    for (size_t i = loader_cache(&loader)->count; i-- > 0;) {
        const struct loader_cache_entry *entry = loader.cache.items[i];
        if (major_in(entry->name) >= OLDEST_LLVM)
            consider(plan, arena_format(scratch, "%s%s", root, entry->path));
    }
    struct list directories = split(scratch, os_loader_path(scratch), ":;");
    if (conda)
        list_add(scratch, &directories, path_join(scratch, conda, "lib"));
    for (size_t i = 0; i < directories.count; i++)
        if (starts_with(directories.items[i], "/"))
            consider_directory(plan, scratch, directories.items[i]);
}

void llvm_choose(struct plan *plan) {
    const char *named = plan->settings.llvm;
    if (os_system.is_windows || plan->llvm.is_searched || plan->settings.kernels.timing == KERNELS_INTERPRET)
        return;
    plan->llvm.is_searched = true;
    struct arena scratch = {0};
    if (named) {
        consider(plan, named);
        consider_directory(plan, &scratch, named);
        consider_directory(plan, &scratch, path_join(&scratch, named, "lib"));
    }
    if (named && !plan->llvm.path)
        list_add(&plan->arena, &plan->warnings,
                 DIAGNOSE(&plan->arena, CODE_BAD_SETTING, .name = "SHIM_LLVM", .found = named,
                          .needed = "the shared library of LLVM 14 or newer, or its directory"));
    if (!plan->llvm.path)
        search(plan, &scratch);
    if (!plan->llvm.path)
        plan->llvm.package = os_exists(arena_format(&scratch, "%s/etc/debian_version", plan->settings.root))
                                 ? "llvm-runtime"
                                 : "llvm-libs";
    arena_free(&scratch);
}
