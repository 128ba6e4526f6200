#include "report/names.h"
#include "select/arm.h"
#include "select/rules.h"
#include "select/select.h"

#include <string.h>

enum { LOW_MEMORY_MEBIBYTES = 1024, DRIVER_STUB = 34, CUBLAS_STUB = 50, CUBLASLT_STUB = 52 };

/* One candidate before the judge. Each rule may fill in what is still empty of the verdict. */
struct hearing {
    struct arena *arena;
    const struct plan *plan;
    const struct candidate *candidate;
    const struct candidate *driver; /* NULL while none has been chosen */
    struct verdict verdict;
};

static void find(struct hearing *hearing, const struct diagnostic **finding, enum code code,
                 struct details particular) {
    if (*finding)
        return;
    struct details all = details_of(hearing->arena, hearing->plan, hearing->candidate);
    particular.path = all.path;
    particular.directory = all.directory;
    particular.library = all.library;
    particular.version = particular.version ? particular.version : all.version;
    particular.install = particular.install ? particular.install : all.install;
    *finding = diagnose(hearing->arena, code, particular);
}

#define FIND(kind, code, ...) find(hearing, &hearing->verdict.kind, code, (struct details){__VA_ARGS__})
#define SHOW(version) version_string(hearing->arena, version)

static struct version cuda_in_use(const struct plan *plan) {
    const struct candidate *runtime = plan->choices[LIBRARY_CUDART].candidate;
    return runtime ? runtime->cuda : plan->request.cuda;
}

const char *install_for(struct arena *arena, const struct plan *plan, enum library library) {
    struct version cuda = library == LIBRARY_CUDART ? plan->request.cuda : cuda_in_use(plan);
    if (arm_kind_needed(plan, cuda) == ARM_JETSON) /* pip would bring the servers' builds. */
        return "sudo apt install nvidia-jetpack";
    return install_command(arena, library, cuda, plan->request.cudnn);
}

struct details details_of(struct arena *arena, const struct plan *plan, const struct candidate *candidate) {
    return (struct details){
        .path = candidate->file.path,
        .directory = path_parent(arena, candidate->found_as),
        .library = library_title(candidate->library),
        .version = version_string(arena, candidate->version),
        .install = install_for(arena, plan, candidate->library),
    };
}

const struct diagnostic *explain_loader_error(struct arena *arena, const struct plan *plan,
                                              const struct candidate *candidate, const char *error) {
    if (candidate->unmet_need)
        return candidate->unmet_need;
    struct details details = details_of(arena, plan, candidate);
    const char *end = strstr(error, ": cannot open shared object file: No such file");
    details.detail = error;
    if (!end || memchr(error, '/', end - error))
        return diagnose(arena, CODE_UNLOADABLE, details);
    details.name = arena_slice(arena, error, end - error);
    return diagnose(arena, CODE_MISSING_DEPENDENCY, details);
}

static void judge_failed_step(struct hearing *hearing, const struct trial *trial) {
    const struct candidate *candidate = hearing->candidate;
    int status = trial->status;
    bool stub = candidate->library == LIBRARY_CUBLAS
                    ? status == CUBLAS_STUB || status == CUBLASLT_STUB
                    : candidate->library == LIBRARY_DRIVER && status == DRIVER_STUB;
    const char *number = arena_format(hearing->arena, "%d", status);
    if (stub)
        FIND(rejection, CODE_STUB_LIBRARY, 0);
    else if (candidate->library == LIBRARY_DRIVER && !hearing->verdict.rejection)
        hearing->verdict.rejection = explain_failed_driver(hearing->arena, hearing->plan, candidate);
    else if (trial->free_mebibytes >= 0 && trial->free_mebibytes < LOW_MEMORY_MEBIBYTES)
        FIND(remark, CODE_GPU_MEMORY_LOW, .name = trial->step, .status = number,
             .found = arena_format(hearing->arena, "%ld", trial->free_mebibytes));
    else if (ends_with(trial->step, "VersionCheck"))
        FIND(rejection, CODE_MIXED_PARTS, .other = "a part of another version",
             .detail = arena_format(hearing->arena, " (%s gave %d)", trial->step, status));
    else
        FIND(rejection, CODE_START_FAILED, .name = trial->step, .status = number);
}

static void judge_trial(struct hearing *hearing, const struct trial *trial) {
    struct arena *arena = hearing->arena;
    const struct candidate *candidate = hearing->candidate;
    bool failed =
        trial->end > TRIAL_PASSED || trial->end == TRIAL_IMPOSSIBLE || trial->status || trial->stray_part;
    if (failed && candidate->first_of_no_parts)
        FIND(rejection, CODE_PART_MISSING, .name = candidate->first_of_no_parts);
    if (trial->stray_part)
        FIND(rejection, CODE_MIXED_PARTS, .other = trial->stray_part);
    if (trial->end == TRIAL_UNLOADABLE && !hearing->verdict.rejection)
        hearing->verdict.rejection = explain_loader_error(arena, hearing->plan, candidate, trial->reason);
    if (trial->end == TRIAL_CRASHED)
        FIND(rejection, CODE_TRIAL_CRASHED, .name = trial->step, .found = trial->reason,
             .detail = trial->output ? arena_format(arena, " It said: %s", trial->output) : NULL);
    if (trial->end == TRIAL_TIMED_OUT)
        FIND(rejection, CODE_TRIAL_TIMEOUT, .name = trial->step,
             .found = arena_format(arena, "%d", hearing->plan->settings.trial_seconds));
    if (trial->end == TRIAL_PASSED && trial->status)
        judge_failed_step(hearing, trial);
}

static void judge_version(struct hearing *hearing) {
    const struct candidate *candidate = hearing->candidate;
    struct version reported = candidate->load.version, wanted = hearing->plan->request.cudnn;
    bool named_for_version =
        candidate->library != LIBRARY_DRIVER && !abi_libraries[candidate->library].is_extra;
    if (named_for_version && reported.parts && reported.major != candidate->generation / 100)
        FIND(rejection, CODE_VERSION_MISMATCH, .name = candidate->file.soname);
    if (candidate->lacked_import)
        FIND(doubt, CODE_FUNCTION_MISSING, .name = candidate->lacked_import);
    if (candidate->library != LIBRARY_CUDNN)
        return;
    struct version cuda = cuda_in_use(hearing->plan);
    if (candidate->cuda.parts && cuda.parts && candidate->cuda.major != cuda.major)
        FIND(rejection, CODE_CUDNN_WRONG_CUDA, .found = SHOW(candidate->cuda), .needed = SHOW(cuda));
    if (candidate->version.parts >= 2 && candidate->version.major == wanted.major &&
        candidate->version.minor < wanted.minor)
        FIND(rejection, CODE_CUDNN_TOO_OLD, .needed = SHOW(wanted));
}

static void judge_driver_age(struct hearing *hearing) {
    const struct candidate *candidate = hearing->candidate, *driver = hearing->driver;
    struct version ceiling = driver->cuda, cuda = candidate->cuda;
    if (!ceiling.parts || !cuda.parts)
        return;
    const char *installed =
        driver->version.parts
            ? arena_format(hearing->arena, "%s (for CUDA %s)", driver->release, SHOW(ceiling))
            : arena_format(hearing->arena, "one for CUDA %s", SHOW(ceiling));
    if (!driver_runs(ceiling, cuda))
        FIND(rejection, CODE_DRIVER_TOO_OLD, .version = SHOW(cuda),
             .needed = is_jetson(hearing->plan) ? oldest_jetson_linux_for(cuda)
                                                : oldest_driver_for(cuda, &hearing->plan->machine),
             .found = installed, .other = SHOW(version_of_generation(generation_of_cuda(ceiling))));
    if (candidate->library == LIBRARY_CUDART && version_compare(ceiling, cuda) < 0)
        FIND(remark, CODE_DRIVER_MINOR_OLDER, .found = SHOW(ceiling));
    struct version reported = reported_driver_for_cudnn(candidate->version, cuda);
    if (candidate->library == LIBRARY_CUDNN && driver->version.parts &&
        driver->version.major < reported.major)
        FIND(doubt, CODE_DRIVER_MAY_BE_TOO_OLD, .needed = arena_format(hearing->arena, "%d", reported.major),
             .found = installed);
}

static const char *show_capability(struct hearing *hearing, int capability) {
    return arena_format(hearing->arena, "%d.%d", capability / 10, capability % 10);
}

static void judge_old_gpu(struct hearing *hearing, const struct gpu *gpu, const struct floor *floor) {
    if (gpu->capability >= floor->capability)
        return;
    struct version cuda = {last_cuda_for(gpu->capability), 2, 0, 1};
    const char *install =
        install_command(hearing->arena, hearing->candidate->library, cuda, (struct version){8, 0, 0, 1});
    if (hearing->candidate->library == LIBRARY_CUDNN && cuda.major == 12)
        install = pip_install(hearing->arena, "nvidia-cudnn-cu12<9.11");
    find(hearing, floor->standing == CONFIRMED ? &hearing->verdict.rejection : &hearing->verdict.doubt,
         floor->standing == CONFIRMED ? CODE_GPU_TOO_OLD : CODE_GPU_MAY_BE_TOO_OLD,
         (struct details){.name = gpu->name,
                          .found = show_capability(hearing, gpu->capability),
                          .needed = show_capability(hearing, floor->capability),
                          .other = SHOW(cuda),
                          .install = install});
}

static void judge_new_gpu(struct hearing *hearing, const struct gpu *gpu) {
    const struct candidate *candidate = hearing->candidate;
    struct version first = first_cuda_for(gpu->capability), cuda = candidate->cuda;
    bool predates = cuda.parts == 1 ? cuda.major < first.major : version_compare(cuda, first) < 0;
    int newest = candidate->load.newest_capability;
    struct details details = {
        .name = gpu->name,
        .found = show_capability(hearing, gpu->capability),
        .needed = SHOW(first),
        .other = SHOW(cuda),
        .install = arena_format(hearing->arena, "%s --upgrade",
                                install_command(hearing->arena, candidate->library,
                                                cuda.major > first.major ? cuda : first,
                                                (struct version){9, 0, 0, 1})),
    };
    bool compiles_for_new_gpus =
        candidate->library == LIBRARY_CUDNN && candidate->generation >= 900 && cuda.major >= 12;
    if (compiles_for_new_gpus && (predates || (newest && newest / 10 < gpu->capability / 10)))
        find(hearing, &hearing->verdict.doubt, CODE_GPU_NEEDS_JIT, details);
    else if (predates)
        find(hearing, &hearing->verdict.rejection, CODE_GPU_TOO_NEW, details);
}

static void judge_gpus(struct hearing *hearing) {
    const struct candidate *candidate = hearing->candidate;
    const struct list *gpus = &hearing->driver->start.gpus;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = gpus->items[i];
        if (!gpu->capability)
            continue;
        if (candidate->cuda.parts)
            judge_old_gpu(hearing, gpu, cuda_floor(candidate->cuda));
        if (candidate->library == LIBRARY_CUDNN)
            judge_old_gpu(hearing, gpu, cudnn_floor(candidate->version));
        /* The runtime holds no kernels, so it works on any later GPU. */
        if (candidate->cuda.parts && candidate->library != LIBRARY_CUDART)
            judge_new_gpu(hearing, gpu);
    }
}

static void judge_platform(struct hearing *hearing) {
    const struct candidate *candidate = hearing->candidate;
    if (candidate->library == LIBRARY_DRIVER)
        return;
    enum arm_kind built = arm_kind_at(candidate->file.path),
                  needed = arm_kind_needed(hearing->plan, candidate->cuda);
    if (built == ARM_SERVER && needed == ARM_JETSON)
        FIND(doubt, CODE_WRONG_PLATFORM, .found = "Arm servers (SBSA)", .needed = "a Jetson");
    if (built == ARM_JETSON && needed == ARM_SERVER)
        FIND(doubt, CODE_WRONG_PLATFORM, .found = "Jetson", .needed = "an Arm server (SBSA)");
}

struct verdict judge(struct arena *arena, const struct plan *plan, const struct candidate *candidate) {
    struct hearing hearing = {
        arena, plan, candidate, plan->started_driver, {candidate->defect, NULL, candidate->oddity}};
    if (candidate->defect)
        return hearing.verdict;
    /* Borrowed parts report the other install's version, so that finding comes before those about versions.
     */
    if (candidate->load.stray_part)
        judge_trial(&hearing, &candidate->load);
    judge_version(&hearing);
    if (hearing.driver && candidate->library != LIBRARY_DRIVER) {
        judge_driver_age(&hearing);
        judge_gpus(&hearing);
    }
    judge_platform(&hearing);
    judge_trial(&hearing, &candidate->load);
    judge_trial(&hearing, &candidate->start);
    return hearing.verdict;
}

static int distance_from_request(const struct plan *plan, const struct candidate *candidate) {
    enum library library = candidate->library;
    if (library == LIBRARY_DRIVER)
        return 0;
    if (abi_same_soname(library, candidate->generation, requested_generation(&plan->request, library)))
        return 0;
    return library != LIBRARY_CUDNN && candidate->generation == generation_of_cuda(cuda_in_use(plan)) ? 1 : 2;
}

int compare_standing(const struct plan *plan, const struct candidate *first, const struct candidate *second) {
    int distance = distance_from_request(plan, first) - distance_from_request(plan, second);
    if (distance || first->rank != second->rank)
        return distance ? distance : first->rank - second->rank;
    /* The newest driver is not the best one: the loader's own choice is. */
    return first->library == LIBRARY_DRIVER ? first->serial - second->serial : 0;
}
