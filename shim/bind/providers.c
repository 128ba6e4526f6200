#include "bind/providers.h"

#include "base/shortage.h"
#include "bind/guard.h"
#include "bind/log.h"
#include "bind/registration.h"
#include "cpu/host.h"
#include "discover/llvm.h"
#include "discover/planner.h"
#include "discover/settings.h"
#include "discover/trial.h"
#include "os/files.h"
#include "os/process.h"
#include "os/system.h"
#include "os/threads.h"
#include "report/names.h"
#include "report/report.h"
#include "select/select.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NO_DEVICE = 100, INSUFFICIENT_DRIVER = 35 };

/* Guards all below. Never held across dlopen, dlsym or the program's callback. */
static os_lock lock = OS_LOCK_INITIALIZER;
static struct planner planner;
static bool planner_is_started;
static unsigned shortages_at_locking;
static char *given_settings[SETTING_COUNT];
static struct cpu_host host;
static struct provider providers[LIBRARY_COUNT];
static const struct provider *_Atomic published[LIBRARY_COUNT];

static void take_locks(void) {
    guard_before_fork();
    os_acquire(&lock);
    registration_before_fork();
}

static void release_in_parent(void) {
    registration_after_fork(false);
    os_release(&lock);
    guard_after_fork(false);
}

static void release_in_child(void) {
    registration_after_fork(true);
    os_release(&lock);
    guard_after_fork(true);
}

__attribute__((constructor)) static void survive_fork(void) {
    os_on_fork(take_locks, release_in_parent, release_in_child);
}

/* A plan that has once been worked on during a shortage chooses nothing more. */
static bool is_whole(struct plan *plan) {
    plan->arena.failed |= shortage_count() != shortages_at_locking;
    return !plan->arena.failed;
}

static struct plan *lock_plan(void) {
    os_acquire(&lock);
    shortages_at_locking = shortage_count();
    if (!planner_is_started) {
        struct arena scratch = {0};
        const char *private_dir = os_private_directory(&scratch, os_own_path(&scratch));
        planner_start(&planner, private_dir, (const char *const *)given_settings);
        planner.kernel_needs = registration_kernel_needs;
        planner.plan.arena.failed = !is_whole(&planner.plan);
        planner_is_started = true;
        log_set_level(planner.plan.settings.log);
        arena_free(&scratch);
    }
    return &planner.plan;
}

cudashim_result providers_set(const char *name, const char *value) {
    int index = name ? setting_index(name) : -1;
    if (index < 0)
        return CUDASHIM_UNKNOWN_SETTING;
    unsigned shortages = shortage_count();
    if (value && !setting_is_valid(index, value))
        return shortage_count() == shortages ? CUDASHIM_BAD_VALUE : CUDASHIM_NO_MEMORY;
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy)
        return CUDASHIM_NO_MEMORY;
    os_acquire(&lock);
    bool too_late = planner_is_started;
    free(too_late ? copy : given_settings[index]);
    if (!too_late)
        given_settings[index] = copy;
    os_release(&lock);
    return too_late ? CUDASHIM_TOO_LATE : CUDASHIM_OK;
}

int plain_generation(enum library library) {
    lock_plan();
    int generation = library == LIBRARY_CUDNN ? planner.program.plain_cudnn : planner.program.plain_cuda;
    os_release(&lock);
    return generation;
}

void warn_of_mixed_generations(void) {
    static _Atomic unsigned long long examined;
    unsigned long long loads = os_load_count();
    if (atomic_exchange(&examined, loads) == loads)
        return;
    lock_plan();
    struct program program = planner.program;
    os_release(&lock);
    struct arena arena = {0};
    struct list modules = os_modules(&arena);
    const struct module *module = misserved_module(&modules, &program);
    if (module)
        log_problem(CODE_MIXED_GENERATIONS, (struct details){.path = module->path});
    arena_free(&arena);
}

int requested_cuda_generation(void) {
    int generation = generation_of_cuda(lock_plan()->request.cuda);
    os_release(&lock);
    return generation;
}

const struct provider *published_provider(enum library library) {
    return published[library];
}

static void report_from_cpu(enum cpu_report kind, const char *subject, const char *detail) {
    static const enum code codes[] = {CODE_CPU_UNSUPPORTED,    CODE_CPU_BAD_ARGUMENT, CODE_KERNEL_NO_PTX,
                                      CODE_KERNEL_UNSUPPORTED, CODE_KERNEL_FAULT,     CODE_LLVM_UNUSABLE,
                                      CODE_CPU_OTHER_NUMBERS};
    if (kind == CPU_REPORT_KERNEL_ENGINE) {
        log_line(LOG_INFO, "kernel %s: %s", subject, detail);
        return;
    }
    struct arena arena = {0};
    if (kind == CPU_REPORT_UNSUPPORTED && *detail)
        detail = arena_format(&arena, ": %s", detail);
    log_problem(codes[kind], (struct details){.name = subject, .path = subject, .detail = detail});
    arena_free(&arena);
}

/* One thread's try at a library. Racing threads each make their own: loading a file twice is harmless. */
struct attempt {
    enum library library;
    struct choice choice;
    struct candidate *driver_to_start;
    struct list files;
    void *handle;
    const char *failed_file;
    struct text error, driver_lines;
};

/* Modules may have been loaded since the last choice, and the caller knows its own generation best. */
static void refresh_request(struct plan *plan, enum library library, int caller) {
    if (plan->choices[chosen_with(library)].backend != BACKEND_UNDECIDED)
        return;
    plan->modules = os_modules(&plan->arena);
    struct program program = program_read(&plan->modules);
    if (plan->choices[LIBRARY_CUDART].backend == BACKEND_UNDECIDED)
        plan->request.cuda = program.request.cuda;
    if (plan->choices[LIBRARY_CUDNN].backend == BACKEND_UNDECIDED)
        plan->request.cudnn = program.request.cudnn;
    planner.program.uses_runtime = program.uses_runtime;
    if (caller && !abi_same_soname(library, caller, requested_generation(&plan->request, library)))
        *(library == LIBRARY_CUDNN ? &plan->request.cudnn : &plan->request.cuda) =
            version_of_generation(caller);
}

static void prepare(struct plan *plan, struct attempt *attempt, bool starts_cuda) {
    attempt->driver_to_start = planner_choose(&planner, attempt->library, starts_cuda);
    attempt->choice = plan->choices[chosen_with(attempt->library)];
    if (attempt->driver_to_start) {
        attempt->files = files_to_load(plan, planner.private_dir, attempt->driver_to_start, true);
    } else if (attempt->choice.backend == BACKEND_GPU) {
        attempt->files = files_to_load(plan, planner.private_dir, attempt->choice.candidate, true);
        /* cuBLASLt is the last of cuBLAS's parts but one. */
        attempt->files.count -= attempt->library == LIBRARY_CUBLASLT && serving_file(plan, LIBRARY_CUBLASLT);
    } else if (attempt->choice.backend == BACKEND_CPU) {
        list_add(&plan->arena, &attempt->files,
                 path_join(&plan->arena, planner.private_dir, os_system.cpu_module_name));
        if (plan->choices[LIBRARY_CUDART].backend != BACKEND_GPU)
            llvm_choose(plan);
        if (!host.report)
            host = (struct cpu_host){
                .interface_version = CPU_INTERFACE_VERSION,
                .threads =
                    plan->settings.cpu_threads ? plan->settings.cpu_threads : os_usable_cpus(&plan->arena),
                .report = report_from_cpu,
                .gpu_function =
                    plan->choices[LIBRARY_CUDART].backend == BACKEND_GPU ? runtime_function : NULL,
                .kernels = plan->settings.kernels,
                .private_dir = planner.private_dir,
                .cache_dir = plan->settings.cache_dir,
                .llvm = plan->llvm.path,
                .llvm_major = plan->llvm.major,
            };
    }
    if (!is_whole(plan)) {
        *attempt = (struct attempt){.library = attempt->library};
        attempt->choice = (struct choice){BACKEND_NONE, NULL, DIAGNOSE(&plan->arena, CODE_OUT_OF_MEMORY, 0)};
    }
}

/* The loader hands back an earlier file of the same name, so see that each one is really there. */
static void verify_origins(struct attempt *attempt) {
    struct arena arena = {0};
    struct list modules = os_modules(&arena);
    for (size_t i = 0; i < attempt->files.count && !attempt->failed_file && !arena.failed; i++) {
        bool present = false;
        for (size_t j = modules.count; !present && j-- > 0;)
            present = strcmp(((const struct module *)modules.items[j])->path, attempt->files.items[i]) == 0;
        for (size_t j = modules.count; !present && j-- > 0;)
            present = os_same_file(((const struct module *)modules.items[j])->path, attempt->files.items[i]);
        if (!present && i > 0) { /* The driver may have been loaded by a name that no longer leads to it. */
            attempt->failed_file = attempt->files.items[i];
            text_add(&attempt->error, "the loader gave another file in its place");
        }
    }
    arena_free(&arena);
}

static void load(struct attempt *attempt) {
    for (size_t i = 0; i < attempt->files.count; i++) {
        attempt->handle = os_load(attempt->files.items[i], &attempt->error);
        if (!attempt->handle) {
            attempt->failed_file = attempt->files.items[i];
            return;
        }
    }
    if (attempt->driver_to_start) {
        driver_start(attempt->handle, &attempt->driver_lines);
        text_add(&attempt->driver_lines, "passed\n");
    } else if (attempt->choice.backend == BACKEND_GPU) {
        verify_origins(attempt);
    } else if (attempt->handle) { /* the CPU module */
        bool (*start)(const struct cpu_host *) = os_symbol(attempt->handle, "cudashim_cpu_start");
        if (!start || !start(&host)) {
            attempt->failed_file = attempt->files.items[0];
            text_format(&attempt->error, "%s is of another release of cudashim.", attempt->failed_file);
        }
    }
}

static void record_failure(struct plan *plan, struct attempt *attempt) {
    const char *error = arena_take(&plan->arena, &attempt->error);
    struct candidate *candidate =
        attempt->driver_to_start ? attempt->driver_to_start : attempt->choice.candidate;
    if (!candidate) {
        plan->obstacle = DIAGNOSE(&plan->arena, CODE_CPU_MODULE_MISSING, .detail = error);
        for (int library = 0; library < LIBRARY_COUNT; library++)
            if (plan->choices[library].backend == BACKEND_CPU)
                plan->choices[library].backend = BACKEND_NONE;
        return;
    }
    bool driver_failed = plan->started_driver && attempt->failed_file == plan->started_driver->file.path;
    const struct diagnostic *why =
        explain_loader_error(&plan->arena, plan, driver_failed ? plan->started_driver : candidate, error);
    if (attempt->driver_to_start)
        candidate->defect = why;
    else
        planner_give_up(&planner, driver_failed ? LIBRARY_DRIVER : attempt->library, why);
}

static int failure_status(const struct plan *plan) {
    for (size_t i = 0; !plan->obstacle && i < plan->candidates[LIBRARY_DRIVER].count; i++) {
        const struct candidate *driver = plan->candidates[LIBRARY_DRIVER].items[i];
        if (driver->start.status)
            return driver->start.status;
    }
    const struct diagnostic *cause = plan->choices[LIBRARY_CUDART].cause;
    bool no_usable_driver = !plan->started_driver || (cause && cause->code == CODE_DRIVER_TOO_OLD);
    return no_usable_driver && !plan->obstacle ? INSUFFICIENT_DRIVER : NO_DEVICE;
}

static void publish(struct plan *plan, const struct attempt *attempt) {
    enum library library = attempt->library;
    const struct candidate *candidate = attempt->choice.candidate;
    const struct part *file = candidate ? serving_file(plan, library) : NULL;
    int generation = candidate ? candidate->generation : abi_newest(library);
    providers[library] = (struct provider){
        .backend = attempt->choice.backend,
        .handle = attempt->handle,
        .generation = generation,
        .candidate = candidate,
        .path = file ? file->path : NULL,
        .failure = failure_status(plan),
        .driver_cuda = plan->started_driver ? plan->started_driver->cuda : (struct version){0},
    };
    planner.is_committed |= candidate != NULL;
    published[library] = &providers[library];
}

/* True if this attempt is the one that was published. */
static bool conclude(struct plan *plan, struct attempt *attempt) {
    const struct choice *now = &plan->choices[chosen_with(attempt->library)];
    struct candidate *driver = attempt->driver_to_start;
    bool outdated = driver ? now->backend != BACKEND_UNDECIDED || driver->start.end == TRIAL_PASSED
                           : !plan->arena.failed && now->backend != attempt->choice.backend;
    if (published[attempt->library] || outdated)
        return false;
    plan->arena.failed |= attempt->driver_lines.failed;
    if (driver && !attempt->failed_file)
        planner.loaded_driver = driver;
    if (attempt->failed_file)
        record_failure(plan, attempt);
    else if (driver)
        trial_record(plan, driver, TRIAL_START, text_string(&attempt->driver_lines));
    else
        publish(plan, attempt);
    return published[attempt->library] != NULL;
}

/* What to say once the lock is released. It all lies in the plan's arena, which only grows. */
struct announcement {
    struct list warnings, findings;
    const struct diagnostic *obstacle;
    bool whole_process;
};

static void announce(enum library library, const struct choice *choice, const struct announcement *news) {
    const char *title = library_title(chosen_with(library));
    char consequence[64];
    if (choice->backend == BACKEND_GPU)
        snprintf(consequence, sizeof consequence, "bridging %s", title);
    else if (choice->backend == BACKEND_CPU)
        snprintf(consequence, sizeof consequence, "running %s%son the CPU", news->whole_process ? "" : title,
                 news->whole_process ? "" : " ");
    else
        snprintf(consequence, sizeof consequence, "no %s", news->whole_process ? "device" : title);
    for (size_t i = 0; i < news->warnings.count; i++)
        log_notice(LOG_WARN, NULL, news->warnings.items[i]);
    log_notice(LOG_WARN, consequence, choice->cause);
    if (choice->backend == BACKEND_NONE)
        log_notice(LOG_WARN, NULL, news->obstacle);
    if (choice->candidate) {
        log_notice(LOG_WARN, NULL, choice->candidate->doubt);
        log_notice(LOG_WARN, NULL, choice->candidate->remark);
        log_line(LOG_INFO, "%s: %s (%s)", abi_libraries[library].name, choice->candidate->file.path,
                 source_names[choice->candidate->source]);
    }
    for (size_t i = 0; i < news->findings.count; i++)
        log_notice(LOG_INFO, NULL, ((const struct finding *)news->findings.items[i])->diagnostic);
}

const struct provider *provider_for(enum library library, int caller, bool starts_cuda) {
    while (!published[library]) {
        struct attempt attempt = {.library = library};
        struct plan *plan = lock_plan();
        refresh_request(plan, library, library == LIBRARY_DRIVER ? 0 : caller);
        prepare(plan, &attempt, starts_cuda);
        os_release(&lock);

        load(&attempt);

        os_acquire(&lock);
        bool won = conclude(plan, &attempt);
        struct announcement news = {
            plan->warnings, {0}, plan->obstacle, plan->choices[LIBRARY_CUDART].backend != BACKEND_GPU};
        for (size_t i = 0; won && plan->settings.log >= LOG_INFO && i < plan->candidates[library].count; i++)
            add_finding(&plan->arena, &news.findings,
                        ((struct candidate *)plan->candidates[library].items[i])->rejection, SEVERITY_INFO,
                        NULL);
        struct candidate chosen =
            attempt.choice.candidate ? *attempt.choice.candidate : (struct candidate){0};
        os_release(&lock);

        attempt.choice.candidate = attempt.choice.candidate ? &chosen : NULL;
        if (won)
            announce(library, &attempt.choice, &news);
        text_free(&attempt.error);
        text_free(&attempt.driver_lines);
    }
    return published[library];
}

enum backend providers_overall_backend(void) {
    struct plan *plan = lock_plan();
    refresh_request(plan, LIBRARY_CUDNN, 0);
    planner_choose(&planner, LIBRARY_CUDNN, false);
    const struct provider *runtime = published[LIBRARY_CUDART];
    enum backend backend = is_whole(plan) || published[LIBRARY_CUDNN] ? overall_backend(plan)
                           : !runtime                                 ? BACKEND_NONE
                           : runtime->backend == BACKEND_GPU          ? BACKEND_MIXED
                                                                      : runtime->backend;
    os_release(&lock);
    return backend;
}

void providers_report(struct text *text, bool json) {
    struct plan *plan = lock_plan();
    refresh_request(plan, LIBRARY_CUDNN, 0);
    planner_survey(&planner);
    if (json)
        report_json(text, plan);
    else
        report_text(text, plan, (struct text_style){.verbose = true});
    text->failed |= !is_whole(plan);
    os_release(&lock);
}
