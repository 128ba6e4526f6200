#include "discover/trial.h"

#include "base/shortage.h"
#include "discover/loader_search.h"
#include "os/files.h"
#include "os/modules.h"
#include "os/process.h"
#include "os/system.h"
#include "report/diagnostic.h"
#include "select/rules.h"

#include <stdlib.h>
#include <string.h>

enum { GRACE_SECONDS = 3 };

struct list files_to_load(struct plan *plan, const char *private_dir, const struct candidate *candidate,
                          bool for_host) {
    struct arena *arena = &plan->arena;
    const struct candidate *driver = plan->started_driver;
    struct list files = {0};
    if (driver && candidate->library != LIBRARY_DRIVER)
        list_add(arena, &files, driver->file.path);
    /* cuDNN 7 and 8 ask for libcuda.so, a name that only development packages have. The alias answers to it.
     */
    const char *alias = path_join(arena, private_dir, "libcudashim_alias.so");
    if (driver && candidate->library == LIBRARY_CUDNN && candidate->generation < 900 &&
        strcmp(driver->file.soname, "libcuda.so.1") == 0 && os_exists(alias))
        list_add(arena, &files, alias);
    for (size_t i = 0; i < candidate->companions.count; i++)
        list_add(arena, &files, candidate->companions.items[i]);
    for (size_t i = 0; i < candidate->parts.count; i++) {
        const struct part *part = candidate->parts.items[i];
        if (!(for_host && part->may_load_late && candidate->load.end == TRIAL_PASSED))
            list_add(arena, &files, part->path);
    }
    return files;
}

static void add_gpu(struct arena *arena, struct trial *trial, const char *value) {
    struct gpu *gpu = arena_alloc(arena, sizeof *gpu);
    struct version capability = version_parse(value);
    const char *space = strchr(value, ' ');
    if (gpu) {
        *gpu = (struct gpu){space ? space + 1 : "", capability.major * 10 + capability.minor};
        list_add(arena, &trial->gpus, gpu);
    }
}

static void read_line(struct arena *arena, struct trial *trial, const char *key, const char *value) {
    static const struct {
        const char *key;
        enum trial_end end;
    } ends[] = {{"passed", TRIAL_PASSED},
                {"unloadable", TRIAL_UNLOADABLE},
                {"crashed", TRIAL_CRASHED},
                {"timeout", TRIAL_TIMED_OUT},
                {"impossible", TRIAL_IMPOSSIBLE}};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (strcmp(key, ends[i].key) == 0) {
            trial->end = ends[i].end;
            trial->reason = value;
        }
    if (strcmp(key, "step") == 0) {
        trial->step = value;
        trial->end = TRIAL_CRASHED; /* unless a later line says otherwise */
        trial->reason = "killed";
    }
    if (strcmp(key, "leaving") == 0 && !trial->status)
        trial->step = "its clean-up at exit";
    if (strcmp(key, "said") == 0 && *value)
        trial->output = value;
    if (strcmp(key, "stray") == 0)
        trial->stray_part = value;
    if (strcmp(key, "status") == 0)
        trial->status = (int)strtol(value, NULL, 10);
    if (strcmp(key, "free") == 0)
        trial->free_mebibytes = strtol(value, NULL, 10);
    if (strcmp(key, "newest-capability") == 0)
        trial->newest_capability = (int)strtol(value, NULL, 10);
    if (strcmp(key, "version") == 0)
        trial->version = version_parse(value);
    if (strcmp(key, "cuda") == 0)
        trial->cuda = version_parse(value);
    if (strcmp(key, "gpu") == 0)
        add_gpu(arena, trial, value);
    trial->no_context |= strcmp(key, "no-context") == 0;
}

static void learn_versions(struct candidate *candidate, const struct trial *trial) {
    if (trial->cuda.parts)
        candidate->cuda = trial->cuda;
    bool name_says_more = candidate->version.parts > trial->version.parts &&
                          candidate->version.major == trial->version.major &&
                          candidate->version.minor == trial->version.minor;
    if (trial->version.parts && !name_says_more)
        candidate->version = trial->version;
    if (candidate->library == LIBRARY_CURAND)
        candidate->cuda = cuda_of_curand(candidate->version);
    /* cuBLAS 12.4 says that it was built with 12.3, and 12.9 with 12.8. */
    if (candidate->library == LIBRARY_CUBLAS && candidate->cuda.major == 12 && candidate->version.parts > 1 &&
        candidate->version.minor > candidate->cuda.minor)
        candidate->cuda = (struct version){12, candidate->version.minor, 0, 2};
}

void trial_record(struct plan *plan, struct candidate *candidate, enum trial_kind kind, const char *lines) {
    struct trial *trial = kind == TRIAL_LOAD ? &candidate->load : &candidate->start;
    *trial = (struct trial){.end = TRIAL_IMPOSSIBLE, .step = "its start", .reason = "", .free_mebibytes = -1};
    struct list each = split(&plan->arena, lines, "\n");
    for (size_t i = 0; i < each.count; i++) {
        const char *line = each.items[i];
        size_t length = strcspn(line, " ");
        read_line(&plan->arena, trial, arena_slice(&plan->arena, line, length),
                  line + length + (line[length] == ' '));
    }
    learn_versions(candidate, trial);
}

/* The host's libraries are found through its program's RPATH too, which the helper does not have. */
static const char *search_path(struct plan *plan) {
    struct arena *arena = &plan->arena;
    const struct module *program = plan->modules.count ? plan->modules.items[0] : NULL;
    struct loader_search loader = {.arena = arena, .root = ""};
    struct list directories = {0};
    struct text text = {0};
    if (program && !program->runpath && !os_is_privileged())
        add_run_path(&loader, &directories, program->rpath, program->path);
    const char *variable = expand_tokens(&loader, os_loader_path(arena), NULL);
    if (*variable)
        list_add(arena, &directories, variable);
    text_format(&text, "%s=", os_system.loader_variable);
    for (size_t i = 0; i < directories.count; i++)
        text_format(&text, "%s%s", i ? os_system.list_separators : "", (const char *)directories.items[i]);
    return arena_take(arena, &text);
}

static void add_identity(struct arena *arena, struct text *key, const char *path) {
    text_add_json(key, path);
    text_format(key, " %s\n", os_identity(arena, path));
}

/* What the files brought in with them is known only from the trial: lines of "uses IDENTITY PATH". */
static const char *if_unchanged(struct arena *arena, const char *lines) {
    for (const char *use = lines; use && (use = strstr(use, "\nuses ")); use++) {
        const char *identity = use + strlen("\nuses "), *path = identity + strcspn(identity, " \n");
        if (*path != ' ' ||
            !starts_with(identity, arena_format(arena, "%s ",
                                                os_identity(arena, arena_slice(arena, path + 1,
                                                                               strcspn(path + 1, "\n"))))))
            return NULL;
    }
    return lines;
}

/* All that the outcome may depend on: the helper, the files, and where else the loader looks. */
static const char *cache_key(struct plan *plan, const char *const *arguments, const struct list *files,
                             const char *loader_path) {
    struct text key = {0};
    text_format(&key, "cudashim trial 1: %s %s\n", arguments[1], arguments[2]);
    add_identity(&plan->arena, &key, arguments[0]);
    if (os_system.loader_cache)
        add_identity(&plan->arena, &key, os_system.loader_cache);
    for (size_t i = 0; i < files->count; i++)
        add_identity(&plan->arena, &key, files->items[i]);
    struct list directories =
        split(&plan->arena, strchr(loader_path, '=') ? strchr(loader_path, '=') + 1 : "",
              os_system.loader_separators);
    for (size_t i = 0; i < directories.count; i++) {
        struct list parts = os_list_directory(&plan->arena, directories.items[i],
                                              os_system.is_windows ? "cudnn*" : "libcudnn*");
        text_add_json(&key, directories.items[i]);
        for (size_t j = 0; j < parts.count; j++)
            text_add_json(&key, parts.items[j]);
    }
    text_add_json(&key, os_variable("LD_PRELOAD"));
    for (size_t i = 0; plan->started_driver && i < plan->started_driver->start.gpus.count; i++)
        text_format(&key, " %d", ((const struct gpu *)plan->started_driver->start.gpus.items[i])->capability);
    text_add(&key, "\n");
    return arena_take(&plan->arena, &key);
}

struct invocation {
    const char *const *arguments;
    const char *loader_path;
    const char *key;    /* NULL if there is no cache */
    const char *cached; /* or NULL */
    unsigned shortages; /* before the key was made */
};

static struct invocation prepare(struct plan *plan, const char *private_dir,
                                 const struct candidate *candidate, enum trial_kind kind) {
    struct arena *arena = &plan->arena;
    unsigned shortages = shortage_count();
    struct list files = files_to_load(plan, private_dir, candidate, false), arguments = {0};
    list_add(arena, &arguments, arena_format(arena, "%s/trial%s", private_dir, os_system.program_suffix));
    list_add(arena, &arguments, abi_libraries[candidate->library].name);
    list_add(arena, &arguments, kind == TRIAL_LOAD ? "load" : "start");
    list_add(arena, &arguments, arena_format(arena, "%d", plan->settings.trial_seconds));
    for (size_t i = 0; i <= files.count; i++)
        list_add(arena, &arguments, i < files.count ? files.items[i] : NULL);
    struct invocation invocation = {(const char *const *)arguments.items, search_path(plan), NULL, NULL,
                                    shortages};
    if (plan->settings.cache_dir && !arena->failed) {
        invocation.key = cache_key(plan, invocation.arguments, &files, invocation.loader_path);
        invocation.cached =
            if_unchanged(arena, trial_cache_get(arena, plan->settings.cache_dir, invocation.key));
    }
    return invocation;
}

bool driver_has_survived_start(struct plan *plan, const char *private_dir, const struct candidate *driver) {
    return prepare(plan, private_dir, driver, TRIAL_START).cached != NULL;
}

static void run_helper(struct plan *plan, struct candidate *candidate, enum trial_kind kind,
                       const struct invocation *invocation) {
    struct arena *arena = &plan->arena;
    struct trial *trial = kind == TRIAL_LOAD ? &candidate->load : &candidate->start;
    /* Were the shim preloaded into the helper, it must not start helpers of its own. */
    const char *variables[] = {invocation->loader_path, "LD_AUDIT=", "SHIM_BACKEND=cpu", "SHIM_LOG=off",
                               NULL};
    struct text output = {0};
    bool started = !arena->failed && os_run_helper(arena, invocation->arguments, variables, TRIAL_LAST_LINE,
                                                   plan->settings.trial_seconds + GRACE_SECONDS, &output);
    const char *lines = arena_take(arena, &output);
    trial_record(plan, candidate, kind, lines);
    if (started && trial->end == TRIAL_CRASHED && !ends_with(lines, TRIAL_LAST_LINE))
        trial->end = TRIAL_TIMED_OUT;
    if (trial->end == TRIAL_IMPOSSIBLE && !arena->failed && !plan->lacks_helper) {
        plan->lacks_helper = true;
        list_add(arena, &plan->warnings,
                 DIAGNOSE(arena, CODE_TRIAL_IMPOSSIBLE, .path = invocation->arguments[0]));
    }
    bool success = !trial->status && !trial->stray_part && !trial->no_context;
    /* Whether there is a GPU can change at any time. Only that the driver's code is sound is worth keeping.
     */
    if (kind == TRIAL_START && candidate->library == LIBRARY_DRIVER) {
        const char *uses = strstr(lines, "\nuses ");
        lines = uses ? uses : "\n";
        success = !invocation->cached;
    }
    if (invocation->key && trial->end == TRIAL_PASSED && success && shortage_count() == invocation->shortages)
        trial_cache_put(arena, plan->settings.cache_dir, invocation->key, lines);
}

void trial_run(struct plan *plan, const char *private_dir, struct candidate *candidate,
               enum trial_kind kind) {
    struct invocation invocation = prepare(plan, private_dir, candidate, kind);
    if (invocation.cached && !(kind == TRIAL_START && candidate->library == LIBRARY_DRIVER))
        trial_record(plan, candidate, kind, invocation.cached);
    else
        run_helper(plan, candidate, kind, &invocation);
}
