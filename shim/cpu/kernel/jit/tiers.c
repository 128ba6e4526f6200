/* There is no thread here. Whichever worker finds a step due claims the version and takes it. */
#include "cpu/kernel/jit/tiers.h"

#include "cpu/kernel/compiler/compiler.h"
#include "cpu/kernel/jit/cache.h"
#include "cpu/kernel/jit/image.h"
#include "cpu/kernel/jit/question.h"
#include "cpu/module.h"
#include "os/errand.h"
#include "os/files.h"
#include "os/threads.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Nanoseconds in the interpreter, summed over the threads, before each step: about half of what it costs. */
enum {
    BEFORE_LOOKING = 500000,
    BEFORE_LOOKING_PER_INSTRUCTION = 2000,
    BEFORE_COMPILING = 40000000,
    BEFORE_COMPILING_PER_BYTE = 1000, /* of the question */
};

enum { FEW_BLOCKS_PER_THREAD = 4, INSTRUCTIONS_WORTH_A_WORKER = 1 << 17 };

enum stage { STAGE_NEW, STAGE_NOT_CACHED, STAGE_COMPILING, STAGE_CLAIMED, STAGE_COMPILED, STAGE_REFUSED };

struct version_for_shape {
    const struct program *program;
    uint32_t shape[3];
    _Atomic enum stage stage;
    _Atomic uint64_t nanoseconds, due_at; /* for the next step */
    atomic_bool is_announced;
    struct version_for_shape *next;

    /* These belong to the thread that has claimed it, and are final from STAGE_COMPILED on. */
    struct errand *_Atomic errand;
    struct image image;
    struct engine engine;
    char news[320];
};

static atomic_bool llvm_is_unusable;

/* Limits the helpers that run at once. One may have finished for a kernel that is never launched again. */
static struct version_for_shape *turns[8];
static os_lock turns_lock = OS_LOCK_INITIALIZER;

static void forget_turns(void) {
    turns_lock = (os_lock)OS_LOCK_INITIALIZER;
    memset(turns, 0, sizeof turns);
}

__attribute__((constructor)) static void survive_forks(void) {
    os_on_fork(NULL, NULL, forget_turns);
}

static bool take_turn(struct version_for_shape *version) {
    bool taken = false;
    os_acquire(&turns_lock);
    for (size_t i = 0; !taken && i < smaller(LENGTH(turns), (cpu_host()->threads + 1) / 2); i++) {
        const struct errand *errand = turns[i] ? turns[i]->errand : NULL;
        taken = !turns[i] || (errand && os_errand_state(errand) != ERRAND_RUNNING);
        turns[i] = taken ? version : turns[i];
    }
    os_release(&turns_lock);
    return taken;
}

static void end_errand(struct version_for_shape *version) {
    os_acquire(&turns_lock);
    for (size_t i = 0; i < LENGTH(turns); i++)
        turns[i] = turns[i] == version ? NULL : turns[i];
    os_release(&turns_lock);
    if (version->errand)
        os_errand_close(version->errand);
    version->errand = NULL;
}

static enum stage refuse(struct version_for_shape *version, const char *lead, const char *reason) {
    snprintf(version->news, sizeof version->news, "%s%s", lead, reason);
    return STAGE_REFUSED;
}

static bool has_loop(const struct program *program) {
    for (uint32_t i = 0; i < program->instruction_count; i++)
        if (program->instructions[i].op == OP_BRANCH && program->instructions[i].target <= i)
            return true;
    return false;
}

static enum stage adopt(struct version_for_shape *version, const char *answer, const char *origin) {
    version->image = image_load(answer);
    if (!version->image.code)
        return refuse(version, "", "there is no executable memory for its code");
    version->engine = compiled_engine(version->image.entry);
    uint32_t threads = version->shape[0] * version->shape[1] * version->shape[2];
    if (!has_loop(version->program) && version->program->function_count == 1)
        version->engine.blocks_worth_a_worker =
            INSTRUCTIONS_WORTH_A_WORKER /
            (round_up(threads, WARP_SIZE) * version->program->instruction_count);
    snprintf(version->news, sizeof version->news, "%s", origin);
    return STAGE_COMPILED;
}

static enum stage look_in_cache(struct version_for_shape *version, struct arena *arena) {
    struct problem problem;
    const char *question = question_for(arena, version->program, version->shape, &problem);
    if (!question)
        return refuse(version, "", problem.text);
    version->due_at = BEFORE_COMPILING + strlen(question) * BEFORE_COMPILING_PER_BYTE;
    const char *cache_dir = cpu_host()->cache_dir;
    const char *answer = cache_dir ? kernel_cache_get(arena, cache_dir, question) : NULL;
    return answer ? adopt(version, answer, "from the cache") : STAGE_NOT_CACHED;
}

static enum stage start_compiling(struct version_for_shape *version, struct arena *arena, bool waits) {
    if (llvm_is_unusable)
        return refuse(version, "", "LLVM does not work");
    if (!waits && !take_turn(version))
        return STAGE_NOT_CACHED;
    struct problem problem;
    const char *question = question_for(arena, version->program, version->shape, &problem);
    if (!question)
        return refuse(version, "", problem.text);
    const char *arguments[] = {compile_helper_path(arena), cpu_host()->llvm, cpu_host()->cache_dir, NULL};
    struct errand *errand = NULL;
    int error = os_errand_start(arena, arguments, question, waits, &errand);
    version->errand = errand;
    if (error)
        return refuse(version, arena_format(arena, LLVM_UNUSABLE "%s could not be run: ", arguments[0]),
                      os_error_text(arena, error));
    return STAGE_COMPILING;
}

static enum stage collect(struct version_for_shape *version) {
    enum errand_state state = os_errand_state(version->errand);
    if (state == ERRAND_RUNNING || state == ERRAND_ABANDONED)
        return state == ERRAND_RUNNING ? STAGE_COMPILING : STAGE_NOT_CACHED;
    const char *answer = os_errand_answer(version->errand);
    if (state == ERRAND_ANSWERED)
        return adopt(version, answer, "just now");
    if (!starts_with(answer, LLVM_UNUSABLE))
        return refuse(version, "LLVM failed: ", answer);
    llvm_is_unusable = true;
    return refuse(version, "", answer);
}

static enum stage take_step(struct version_for_shape *version, enum stage stage, bool waits) {
    struct arena arena = {0};
    int cancellation = os_forbid_cancellation(), hosts_errno = errno;
    stage = stage == STAGE_NEW          ? look_in_cache(version, &arena)
            : stage == STAGE_NOT_CACHED ? start_compiling(version, &arena, waits)
                                        : collect(version);
    if (stage != STAGE_COMPILING)
        end_errand(version);
    arena_free(&arena);
    os_restore_cancellation(cancellation);
    errno = hosts_errno;
    return stage;
}

static const struct engine *review(void *context, uint64_t nanoseconds) {
    struct version_for_shape *version = context;
    version->nanoseconds += nanoseconds;
    for (enum stage stage = STAGE_NEW; stage < STAGE_CLAIMED && version->stage < STAGE_CLAIMED; stage++)
        if (version->stage == stage && version->nanoseconds >= version->due_at &&
            atomic_compare_exchange_strong(&version->stage, &(enum stage){stage}, STAGE_CLAIMED))
            version->stage = take_step(version, stage, false);
    return version->stage == STAGE_COMPILED ? &version->engine : NULL;
}

/* A block stays on the engine that began it, so a few that loop cannot put off a look in the cache. */
static bool has_few_long_blocks(const struct launch *launch) {
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    return blocks <= FEW_BLOCKS_PER_THREAD * (uint64_t)cpu_host()->threads && has_loop(launch->program);
}

/* Racing threads may each add one, and the newest then serves. */
static struct version_for_shape *version_for(struct tiers *tiers, const struct launch *launch) {
    struct version_for_shape *version = tiers->versions;
    while (version && memcmp(version->shape, launch->shape, sizeof version->shape) != 0)
        version = version->next;
    if (version || !(version = calloc(1, sizeof *version)))
        return version;
    version->program = launch->program;
    version->due_at =
        BEFORE_LOOKING + (uint64_t)launch->program->instruction_count * BEFORE_LOOKING_PER_INSTRUCTION;
    memcpy(version->shape, launch->shape, sizeof version->shape);
    if (cpu_host()->cache_dir && has_few_long_blocks(launch))
        version->stage = take_step(version, STAGE_NEW, false);
    while (cpu_host()->kernels.timing == KERNELS_COMPILE && version->stage < STAGE_CLAIMED)
        version->stage = take_step(version, version->stage, true);
    version->next = tiers->versions;
    while (!atomic_compare_exchange_weak(&tiers->versions, &version->next, version)) {
    }
    return version;
}

/* On the launching thread, since it may run the program's log callback. */
static void announce(struct version_for_shape *version, const char *name, uint64_t switched_at) {
    enum stage stage = version->stage;
    if (stage < STAGE_COMPILED || version->is_announced || atomic_exchange(&version->is_announced, true))
        return;
    const uint32_t *shape = version->shape;
    char when[64] = "";
    if (switched_at)
        snprintf(when, sizeof when, ", from block %llu of a launch on", (unsigned long long)switched_at);
    if (starts_with(version->news, LLVM_UNUSABLE))
        cpu_report(CPU_REPORT_LLVM_UNUSABLE, cpu_host()->llvm, "%s", version->news + strlen(LLVM_UNUSABLE));
    if (stage == STAGE_COMPILED)
        cpu_report(CPU_REPORT_KERNEL_ENGINE, name, "compiled by LLVM %d for blocks of %ux%ux%u (%s)%s",
                   cpu_host()->llvm_major, shape[0], shape[1], shape[2], version->news, when);
    else
        cpu_report(CPU_REPORT_KERNEL_ENGINE, name, "stays on the interpreter: %s", version->news);
}

cudaError_t run_tiered(struct tiers *tiers, const struct launch *launch, const struct engine *interpreter) {
    struct version_for_shape *version = cpu_host()->llvm ? version_for(tiers, launch) : NULL;
    if (!version)
        return run_grid(launch, interpreter);
    if (version->stage == STAGE_COMPILING)
        review(version, 0);
    enum stage stage = version->stage;
    struct succession succession = {.review = review, .context = version};
    cudaError_t error = stage < STAGE_COMPILED
                            ? run_grid_in_succession(launch, interpreter, &succession)
                            : run_grid(launch, stage == STAGE_COMPILED ? &version->engine : interpreter);
    announce(version, launch->name, succession.first_block);
    return error;
}

void tiers_free(struct tiers *tiers) {
    for (struct version_for_shape *next = tiers->versions, *version; (version = next); free(version)) {
        next = version->next;
        end_errand(version);
        image_free(&version->image);
    }
}
