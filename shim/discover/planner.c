#include "discover/planner.h"

#include "discover/inspect.h"
#include "discover/llvm.h"
#include "discover/scan.h"
#include "discover/settings.h"
#include "discover/trial.h"
#include "os/files.h"
#include "os/machine.h"
#include "os/system.h"
#include "report/names.h"
#include "select/select.h"

#include <stdlib.h>
#include <string.h>

void planner_start(struct planner *planner, const char *private_dir, const char *const *given_settings) {
    struct plan *plan = &planner->plan;
    *planner = (struct planner){0};
    planner->private_dir = arena_copy(&plan->arena, private_dir);
    settings_read(plan, given_settings);
    plan->modules = os_modules(&plan->arena);
    planner->program = program_read(&plan->modules);
    plan->request = planner->program.request;
}

static void search(struct planner *planner) {
    if (planner->has_searched)
        return;
    planner->has_searched = true;
    planner->loader =
        (struct loader_search){.arena = &planner->plan.arena, .root = planner->plan.settings.root};
    os_glance_at_machine(&planner->plan);
    struct list drivers = planner->plan.candidates[LIBRARY_DRIVER];
    planner->plan.candidates[LIBRARY_DRIVER] = (struct list){0};
    discover_candidates(&planner->plan, &planner->loader, planner->private_dir);
    if (drivers.count)
        planner->plan.candidates[LIBRARY_DRIVER] = drivers;
}

void planner_reconsider(struct planner *planner) {
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        planner->plan.choices[library] = (struct choice){0};
        if (library != LIBRARY_DRIVER)
            planner->plan.candidates[library] = (struct list){0};
    }
    planner->plan.started_driver = NULL;
    planner->plan.obstacle = NULL;
    planner->has_searched = false;
}

static bool brings_in_untouchable(struct planner *planner, const struct candidate *candidate) {
    struct arena *arena = &planner->plan.arena;
    struct list files = files_to_load(&planner->plan, planner->private_dir, candidate, false),
                inherited = {0};
    struct set seen = {0};
    for (size_t i = 0; i < files.count; i++) {
        struct part part = {.path = files.items[i]};
        for (size_t j = 0; j < planner->untouchable.count; j++)
            if (os_same_file(part.path, planner->untouchable.items[j]))
                return true;
        read_part(arena, (struct details){0}, &part, LIBRARY_COUNT);
        add_run_path(&planner->loader, &inherited, part.rpath, part.path);
        for (size_t j = 0; j < part.needed.count; j++) {
            const char *name = part.needed.items[j];
            const char *path =
                set_add(arena, &seen, name) ? loader_find(&planner->loader, name, &part, &inherited) : NULL;
            if (path)
                list_add(arena, &files, path);
        }
    }
    return false;
}

static bool may_try(struct planner *planner, const struct candidate *candidate, enum trial_kind kind) {
    if (planner->untouchable.count && brings_in_untouchable(planner, candidate))
        return false;
    return !(planner->assumes_gpu && candidate->library == LIBRARY_DRIVER && kind == TRIAL_START);
}

static bool passes(struct plan *plan, struct candidate *candidate) {
    if (candidate->library == LIBRARY_DRIVER && (candidate->load.status || candidate->start.status))
        os_examine_machine(plan);
    struct verdict verdict = judge(&plan->arena, plan, candidate);
    candidate->rejection = verdict.rejection;
    candidate->doubt = verdict.doubt;
    candidate->remark = verdict.remark;
    return !verdict.rejection && !plan->arena.failed;
}

/* Each step costs more than the one before, so a candidate goes only as far as it passes. */
static bool passes_trial(struct planner *planner, struct candidate *candidate, enum trial_kind kind) {
    struct plan *plan = &planner->plan;
    if (candidate->rejection || !passes(plan, candidate))
        return false;
    if ((kind == TRIAL_LOAD ? candidate->load.end : candidate->start.end) != TRIAL_NOT_RUN)
        return true;
    inspect_parts(plan, &planner->loader, candidate);
    if (!passes(plan, candidate))
        return false;
    if (may_try(planner, candidate, kind))
        trial_run(plan, planner->private_dir, candidate, kind);
    else
        trial_record(plan, candidate, kind, "");
    return passes(plan, candidate);
}

static int by_standing_and_version(const void *first, const void *second, void *plan) {
    const struct candidate *one = *(void *const *)first, *other = *(void *const *)second;
    int order = compare_standing(plan, one, other);
    order = order ? order : version_compare(other->version, one->version);
    return order ? order : one->serial - other->serial;
}

static void sort(struct plan *plan, void **candidates, size_t count) {
    if (count > 1)
        qsort_r(candidates, count, sizeof *candidates, by_standing_and_version, plan);
}

static struct list *ranked(struct planner *planner, enum library library) {
    struct list *candidates = &planner->plan.candidates[library];
    search(planner);
    for (size_t i = 0; i < candidates->count; i++) {
        struct candidate *candidate = candidates->items[i];
        if (!candidate->is_inspected)
            inspect_file(&planner->plan, candidate);
    }
    sort(&planner->plan, candidates->items, candidates->count);
    return candidates;
}

/* Orders the candidates that stand level with the one at `start`, and gives the end of that group. */
static size_t break_tie(struct planner *planner, struct list *candidates, size_t start) {
    size_t end = start + 1;
    while (end < candidates->count &&
           compare_standing(&planner->plan, candidates->items[start], candidates->items[end]) == 0)
        end++;
    /* The names of a wheel's files do not hold their version. */
    for (size_t i = start; end - start > 1 && i < end; i++)
        if (((struct candidate *)candidates->items[i])->version.parts < 3)
            passes_trial(planner, candidates->items[i], TRIAL_LOAD);
    sort(&planner->plan, candidates->items + start, end - start);
    return end;
}

static bool starts(struct planner *planner, struct candidate *candidate) {
    return abi_libraries[candidate->library].is_extra || passes_trial(planner, candidate, TRIAL_START);
}

static struct candidate *best_library(struct planner *planner, enum library library) {
    struct list *candidates = ranked(planner, library);
    for (size_t i = 0, group_end = 0; i < candidates->count; i++) {
        if (i == group_end)
            group_end = break_tie(planner, candidates, i);
        struct candidate *candidate = candidates->items[i];
        if (passes_trial(planner, candidate, TRIAL_LOAD) && !candidate->doubt && starts(planner, candidate))
            return candidate;
    }
    for (size_t i = 0; i < candidates->count; i++)
        if (starts(planner, candidates->items[i]) && !((struct candidate *)candidates->items[i])->rejection)
            return candidates->items[i];
    return NULL;
}

/* Stubs and 32-bit twins lie around on healthy machines, so they are the cause only if nothing else is. */
static const struct diagnostic *likeliest_rejection(const struct list *candidates) {
    const struct diagnostic *likeliest = NULL;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = candidates->items[i];
        /* One that was copied beside a program does its job there. */
        const struct diagnostic *rejection =
            candidate->file.is_drop_in && candidate->source != SOURCE_OVERRIDE ? NULL : candidate->rejection;
        if (rejection && rejection->code != CODE_STUB_LIBRARY && rejection->code != CODE_WRONG_ARCHITECTURE)
            return rejection;
        likeliest = likeliest ? likeliest : rejection;
    }
    return likeliest;
}

static const struct diagnostic *why_none(struct plan *plan, enum library library) {
    const struct diagnostic *rejection = likeliest_rejection(&plan->candidates[library]);
    if (rejection || plan->arena.failed)
        return plan->arena.failed ? DIAGNOSE(&plan->arena, CODE_OUT_OF_MEMORY, 0) : rejection;
    if (library == LIBRARY_DRIVER) {
        os_examine_machine(plan);
        return explain_missing_driver(&plan->arena, plan);
    }
    const struct abi_generation *wanted =
        abi_generation(library, requested_generation(&plan->request, library));
    return DIAGNOSE(&plan->arena, CODE_LIBRARY_NOT_FOUND, .name = wanted ? native_soname(wanted) : NULL,
                    .library = library_title(library), .install = install_for(&plan->arena, plan, library));
}

static enum backend fallback(struct planner *planner) {
    struct plan *plan = &planner->plan;
    const char *module = path_join(&plan->arena, planner->private_dir, os_system.cpu_module_name);
    if (plan->settings.wish == WISH_GPU)
        return BACKEND_NONE;
    struct part part = {.path = module};
    const struct diagnostic *defect = read_part(&plan->arena, (struct details){0}, &part, LIBRARY_COUNT);
    if (defect)
        plan->obstacle =
            DIAGNOSE(&plan->arena, CODE_CPU_MODULE_MISSING,
                     .detail = os_exists(module) ? defect->message
                                                 : arena_format(&plan->arena, "%s is missing.", module));
    return defect ? BACKEND_NONE : BACKEND_CPU;
}

/* Without a device a program can take its own CPU path, which beats failing half-way through ours. */
static const struct diagnostic *reason_not_to_stand_in(struct planner *planner) {
    struct arena *arena = &planner->plan.arena;
    const struct module *uncovered = uncovered_library(&planner->plan.modules);
    if (uncovered)
        return DIAGNOSE(arena, CODE_CPU_CANNOT_SERVE, .other = "fix the GPU's problem",
                        .detail = arena_format(arena, "%s is loaded and has no CPU path", uncovered->path));
    if (planner->kernel_needs && planner->kernel_needs(&(struct list){0}).lacks_ptx)
        return DIAGNOSE(arena, CODE_CPU_CANNOT_SERVE, .detail = "Its kernels were built without PTX",
                        .other = "rebuild with nvcc -gencode arch=compute_75,code=compute_75 added");
    return NULL;
}

static void leave_gpu(struct planner *planner, const struct diagnostic *why) {
    struct plan *plan = &planner->plan;
    if (planner->is_committed) {
        plan->choices[LIBRARY_CUDART] = (struct choice){BACKEND_NONE, NULL, why};
        return;
    }
    plan->obstacle = plan->settings.wish == WISH_AUTO ? reason_not_to_stand_in(planner) : NULL;
    enum backend backend = plan->obstacle ? BACKEND_NONE : fallback(planner);
    for (int library = 0; library < LIBRARY_COUNT; library++)
        plan->choices[library] = (struct choice){backend, NULL, why};
}

/* A failed driver cannot be unloaded, so one is started here only if no other could do better. A
 * forward-compatibility driver does better only where the ordinary one is too old. */
static bool is_last_hope(struct planner *planner, const struct list *drivers, struct candidate *driver) {
    const char *kernel = planner->plan.machine.kernel_driver;
    if (kernel && driver->release && strcmp(kernel, driver->release) == 0)
        return true;
    for (size_t i = 0; i < drivers->count; i++) {
        struct candidate *other = drivers->items[i];
        if (other != driver && (driver->is_compat || !other->is_compat) &&
            passes_trial(planner, other, TRIAL_LOAD))
            return false;
    }
    return true;
}

/* One that is loaded already must be asked here: a helper would not see that this process was forked too
 * late. */
static bool is_safe_to_start(struct planner *planner, const struct list *drivers, struct candidate *driver) {
    if (!is_last_hope(planner, drivers, driver))
        return false;
    for (size_t i = 0; i < planner->plan.modules.count; i++) {
        const struct module *module = planner->plan.modules.items[i];
        if (!module->needs_shim && is_driver_soname(module->soname))
            return true;
    }
    return driver_has_survived_start(&planner->plan, planner->private_dir, driver);
}

/* Whether the failure was seen here or in a helper must not change the outcome. */
static bool is_ruled_out(const struct planner *planner, const struct list *drivers,
                         const struct candidate *driver) {
    for (size_t i = 0; driver->is_compat && i < drivers->count; i++) {
        const struct candidate *other = drivers->items[i];
        if (!other->is_compat && other->start.status)
            return true;
    }
    return planner->loaded_driver && planner->loaded_driver != driver;
}

static struct candidate *choose_driver(struct planner *planner, bool may_start_driver) {
    struct plan *plan = &planner->plan;
    struct list *drivers = ranked(planner, LIBRARY_DRIVER);
    /* First those that run the program's own CUDA: that is what a forward-compatibility package is for. */
    for (int any_will_do = 0; any_will_do < 2; any_will_do++)
        for (size_t i = 0; i < drivers->count; i++) {
            struct candidate *driver = drivers->items[i];
            if (is_ruled_out(planner, drivers, driver) || !passes_trial(planner, driver, TRIAL_LOAD) ||
                (!any_will_do && driver->cuda.parts && !driver_runs(driver->cuda, plan->request.cuda)))
                continue;
            if (driver->start.end == TRIAL_NOT_RUN && may_start_driver &&
                is_safe_to_start(planner, drivers, driver))
                return driver;
            if (!passes_trial(planner, driver, TRIAL_START))
                continue;
            if (driver->start.end == TRIAL_IMPOSSIBLE && may_start_driver)
                return driver;
            plan->started_driver = driver;
            plan->choices[LIBRARY_DRIVER] = (struct choice){BACKEND_GPU, driver, NULL};
            return NULL;
        }
    leave_gpu(planner, why_none(plan, LIBRARY_DRIVER));
    return NULL;
}

static const struct diagnostic *explain_bridge(struct plan *plan, const struct candidate *chosen) {
    struct arena *arena = &plan->arena;
    enum library library = chosen->library;
    int wanted = requested_generation(&plan->request, library);
    if (abi_same_soname(library, wanted, chosen->generation))
        return NULL;
    struct details details = details_of(arena, plan, chosen);
    details.needed =
        version_string(arena, library == LIBRARY_CUDNN ? plan->request.cudnn : plan->request.cuda);
    details.install = install_command(
        arena, library, library == LIBRARY_CUDNN ? chosen->cuda : plan->request.cuda, plan->request.cudnn);
    const struct candidate *own = plan->candidates[library].items[0];
    if (own->rejection && !own->file.is_drop_in && abi_same_soname(library, wanted, own->generation))
        details.detail =
            arena_format(arena, " %s [%s]", own->rejection->message, catalogue[own->rejection->code].code);
    return diagnose(arena, CODE_BRIDGED, details);
}

static const struct diagnostic *kernels_beyond_driver(struct planner *planner) {
    struct plan *plan = &planner->plan;
    const struct candidate *driver = plan->started_driver;
    if (!planner->kernel_needs || !driver->cuda.parts ||
        version_compare(driver->cuda, plan->request.cuda) > 0)
        return NULL;
    struct version needed = planner->kernel_needs(&driver->start.gpus).compiler;
    if (version_compare(needed, driver->cuda) <= 0)
        return NULL;
    return DIAGNOSE(&plan->arena, CODE_PTX_TOO_NEW, .needed = version_string(&plan->arena, needed),
                    .found = version_string(&plan->arena, driver->cuda));
}

void planner_give_up(struct planner *planner, enum library library, const struct diagnostic *why) {
    struct choice *choice = &planner->plan.choices[chosen_with(library)];
    if (choice->candidate)
        choice->candidate->defect = choice->candidate->rejection = why;
    if (library == LIBRARY_DRIVER || library == LIBRARY_CUDART) {
        *choice = (struct choice){BACKEND_NONE, NULL, why};
        leave_gpu(planner, why);
    } else {
        *choice = (struct choice){fallback(planner), NULL, why};
    }
}

static void choose_library(struct planner *planner, enum library library) {
    struct plan *plan = &planner->plan;
    if (plan->choices[library].backend != BACKEND_UNDECIDED)
        return;
    struct candidate *best = best_library(planner, library);
    const struct diagnostic *why = !best                       ? why_none(plan, library)
                                   : library == LIBRARY_CUDART ? kernels_beyond_driver(planner)
                                                               : NULL;
    if (why)
        planner_give_up(planner, library, why);
    else
        plan->choices[library] = (struct choice){BACKEND_GPU, best, explain_bridge(plan, best)};
}

struct candidate *planner_choose(struct planner *planner, enum library library, bool may_start_driver) {
    struct plan *plan = &planner->plan;
    library = chosen_with(library);
    if (plan->choices[library].backend != BACKEND_UNDECIDED)
        return NULL;
    if (plan->settings.wish == WISH_CPU) {
        leave_gpu(planner, DIAGNOSE(&plan->arena, CODE_CPU_REQUESTED, 0));
        return NULL;
    }
    struct candidate *driver = plan->started_driver ? NULL : choose_driver(planner, may_start_driver);
    if (driver || (library == LIBRARY_DRIVER && !planner->program.uses_runtime))
        return driver;
    if (!planner->runtime_is_own)
        choose_library(planner, LIBRARY_CUDART);
    if (library == LIBRARY_CUDNN)
        choose_library(planner, LIBRARY_CUBLAS);
    choose_library(planner, library);
    /* The CPU can serve one library only through a working runtime. */
    if (plan->choices[LIBRARY_CUDART].backend == BACKEND_NONE &&
        plan->choices[library].backend == BACKEND_CPU)
        plan->choices[library].backend = BACKEND_NONE;
    return NULL;
}

void planner_survey(struct planner *planner) {
    llvm_choose(&planner->plan);
    planner_choose(planner, LIBRARY_CUDART, false);
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        planner_choose(planner, library, false);
        struct list *candidates = planner->plan.settings.wish == WISH_CPU ? NULL : ranked(planner, library);
        for (size_t i = 0; candidates && i < candidates->count; i++)
            passes_trial(planner, candidates->items[i], TRIAL_LOAD);
    }
}
