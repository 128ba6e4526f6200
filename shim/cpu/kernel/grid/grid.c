#include "cpu/kernel/grid/grid.h"

#include "cpu/module.h"
#include "cpu/parallel.h"
#include "cpu/runtime/runtime.h"
#include "os/floating_point.h"
#include "os/workers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STATE_ALIGNMENT = 128,
    SHARED_GRANULE = 1024, /* as on a GPU, an access a little past the end is no fault */
    STACK_FACTOR = 16,     /* frames here are larger than those that cudaLimitStackSize is meant for */
    PAUSES_BEFORE_ADMITTING = 64,
    MAX_SPARE_BYTES = 32 << 20,
    CLAIMS_PER_WORKER = 16,
    THREADS_BETWEEN_REVIEWS = 2048,
    NANOSECONDS_BETWEEN_REVIEWS = 100000,
};

/* Memory kept from one launch for the next, since fresh pages cost more than a small kernel. */
static struct { _Alignas(64) struct block *_Atomic block; } spares[256];

uint32_t thread_coordinate(const struct block *block, uint32_t thread, int axis) {
    const uint32_t *shape = block->worker->run->launch->shape;
    return axis == 0   ? thread % shape[0]
           : axis == 1 ? thread / shape[0] % shape[1]
                       : thread / shape[0] / shape[1];
}

void fault(struct block *block, uint32_t thread, cudaError_t error, const char *format, ...) {
    struct run *run = block->worker->run;
    cudaError_t none = cudaSuccess;
    if (!atomic_compare_exchange_strong(&run->error, &none, error))
        return;
    int length =
        snprintf(run->fault, sizeof run->fault, "thread (%u, %u, %u) of block (%u, %u, %u) ",
                 thread_coordinate(block, thread, 0), thread_coordinate(block, thread, 1),
                 thread_coordinate(block, thread, 2), block->index[0], block->index[1], block->index[2]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(run->fault + length, sizeof run->fault - length, format, arguments);
    va_end(arguments);
}

/* Programs wait for a number of cycles that they work out from the device's clock rate. */
static uint64_t cycles(void) {
    static atomic_int kilohertz;
    int rate = kilohertz;
    if (!rate && cuDeviceGetAttribute(&rate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0) == CUDA_SUCCESS)
        kilohertz = rate;
    return (unsigned __int128)os_steady_nanoseconds() * larger(rate, 1) / 1000000;
}

uint64_t special_of_block(const struct block *block, enum special which) {
    struct run *run = block->worker->run;
    const struct launch *launch = run->launch;
    if (which < SPECIAL_BLOCK)
        return launch->shape[which - SPECIAL_BLOCK_SHAPE];
    if (which < SPECIAL_GRID_SHAPE)
        return block->index[which - SPECIAL_BLOCK];
    if (which < SPECIAL_LANE)
        return launch->grid[which - SPECIAL_GRID_SHAPE];
    if (which >= SPECIAL_WINDOW_SIZE)
        return block->windows[which - SPECIAL_WINDOW_SIZE].size;
    if (which >= SPECIAL_WINDOW_START)
        return (uintptr_t)block->windows[which - SPECIAL_WINDOW_START].host;
    switch (which) {
    case SPECIAL_PROCESSOR: return block->worker->index;
    case SPECIAL_PROCESSOR_COUNT: return parallel_workers();
    case SPECIAL_STACK_SIZE: return run->stack_bytes;
    case SPECIAL_DYNAMIC_SHARED_SIZE: return launch->dynamic_shared_bytes;
    case SPECIAL_GRID_WORKSPACE: return launch->cooperative ? (uintptr_t)run->grid_workspace : 0;
    case SPECIAL_GRID_NUMBER: return run->number;
    case SPECIAL_CLOCK: return cycles();
    default: return os_calendar_nanoseconds();
    }
}

static struct block *_Atomic *spare_of(const struct worker *worker) {
    return &spares[worker->index % LENGTH(spares)].block;
}

/* One allocation holds the block, the engine's state, shared memory and the stacks. */
static struct block *open_block(struct worker *worker) {
    const struct run *run = worker->run;
    size_t state_bytes = round_up(run->engine->state_bytes, STATE_ALIGNMENT);
    size_t local_bytes = (size_t)run->threads * run->stack_bytes;
    size_t capacity = sizeof(struct block) + STATE_ALIGNMENT + state_bytes + run->shared_bytes +
                      larger(local_bytes, SHARED_SLACK);
    struct block *block = atomic_exchange(spare_of(worker), NULL);
    if (block && block->capacity >= capacity) {
        capacity = block->capacity;
    } else {
        free(block);
        if (!(block = calloc(1, capacity)))
            return NULL;
    }
    char *state = (char *)(block + 1);
    state += -(uintptr_t)state % STATE_ALIGNMENT;
    *block =
        (struct block){.worker = worker,
                       .windows = {[SPACE_SHARED] = {0, run->shared_bytes, state + state_bytes},
                                   [SPACE_LOCAL] = {0, local_bytes, state + state_bytes + run->shared_bytes},
                                   [SPACE_ARGUMENTS] = {0, round_up(run->launch->argument_bytes, 16),
                                                        (char *)run->launch->arguments}},
                       .state = state,
                       .capacity = capacity};
    if (run->engine->open)
        run->engine->open(block);
    return block;
}

static void close_blocks(struct worker *worker, struct block *list) {
    for (struct block *block; (block = list);) {
        list = block->next;
        if (worker->run->engine->close)
            worker->run->engine->close(block);
        free(block->capacity > MAX_SPARE_BYTES ? block : atomic_exchange(spare_of(worker), block));
    }
}

/* A worker's blocks. It has more than one only while they seem to be waiting for one that has not started. */
struct residence {
    struct worker worker;
    struct block *running, *idle;
    uint32_t running_count, shares_done;
    uint64_t next, end; /* the blocks that it has claimed */
    uint64_t reviewed_at;
};

static void review(struct residence *residence, uint64_t least_nanoseconds) {
    struct succession *succession = residence->worker.run->succession;
    uint64_t worked = succession ? os_steady_nanoseconds() - residence->reviewed_at : 0;
    if (worked <= least_nanoseconds)
        return;
    const struct engine *successor = succession->review(succession->context, worked);
    if (successor)
        succession->successor = successor;
    residence->reviewed_at = os_steady_nanoseconds();
}

static bool may_wait(const struct run *run, const struct engine *engine) {
    return !engine->runs_rows && (run->launch->program->polls || run->launch->cooperative);
}

/* Blocks that may wait for one another must all be able to start, so they keep their engine. */
static bool is_handing_over(const struct run *run) {
    return run->succession && run->succession->successor && !may_wait(run, run->succession->successor);
}

static bool claim_blocks(struct residence *residence) {
    struct run *run = residence->worker.run;
    review(residence, NANOSECONDS_BETWEEN_REVIEWS);
    if (is_handing_over(run))
        return false;
    for (; residence->shares_done < run->share_count && !run->is_all_claimed; residence->shares_done++) {
        struct share *share =
            &run->shares[(residence->worker.index + residence->shares_done) % run->share_count];
        if (atomic_load_explicit(&share->next, memory_order_relaxed) >= share->end)
            continue;
        uint64_t first = atomic_fetch_add_explicit(&share->next, run->blocks_at_a_time, memory_order_relaxed);
        if (first < share->end) {
            residence->next = first;
            residence->end = smaller(first + run->blocks_at_a_time, share->end);
            return true;
        }
    }
    if (!run->is_all_claimed)
        atomic_store_explicit(&run->is_all_claimed, true, memory_order_relaxed);
    return false;
}

static void admit_block(struct residence *residence) {
    struct run *run = residence->worker.run;
    if (residence->next == residence->end && !claim_blocks(residence))
        return;
    struct block *block = residence->idle ? residence->idle : open_block(&residence->worker);
    if (!block) {
        atomic_compare_exchange_strong(&run->error, &(cudaError_t){cudaSuccess},
                                       cudaErrorLaunchOutOfResources);
        return;
    }
    residence->idle = block->next;
    block->next = residence->running;
    residence->running = block;
    residence->running_count++;
    const uint32_t *grid = run->launch->grid;
    uint64_t number = residence->next, row = number < grid[0] ? 0 : number / grid[0];
    block->index[0] = number - row * grid[0];
    block->index[1] = row ? row % grid[1] : 0;
    block->index[2] = row ? row / grid[1] : 0;
    block->count = run->engine->runs_rows ? smaller(residence->end - number, grid[0] - block->index[0]) : 1;
    residence->next += block->count;
    if (run->engine->start)
        run->engine->start(block);
}

static bool advance_until_one_ends(struct residence *residence) {
    for (struct block **link = &residence->running, *block; (block = *link); link = &block->next)
        if (residence->worker.run->engine->advance(block) == BLOCK_ENDED) {
            *link = block->next;
            block->next = residence->idle;
            residence->idle = block;
            residence->running_count--;
            return true;
        }
    return false;
}

static void work(void *context, size_t task, int index) {
    (void)task;
    struct run *run = context;
    const struct launch *launch = run->launch;
    struct residence residence = {.worker = {.run = run, .index = index},
                                  .reviewed_at = run->succession ? os_steady_nanoseconds() : 0};
    os_float_mode hosts = os_use_default_float_mode(); /* it may flush subnormals, round otherwise or trap */
    for (unsigned pauses = 0; run->error == cudaSuccess;) {
        if (!residence.running)
            admit_block(&residence);
        if (!residence.running)
            break;
        pauses = advance_until_one_ends(&residence) ? 0 : pauses + 1;
        if (pauses)
            review(&residence, NANOSECONDS_BETWEEN_REVIEWS);
        bool stuck = pauses && pauses % PAUSES_BEFORE_ADMITTING == 0;
        if ((stuck || (pauses && launch->cooperative)) && residence.running_count < launch->resident_blocks)
            admit_block(&residence);
        if (stuck)
            os_yield();
    }
    review(&residence, 0);
    os_set_float_mode(hosts);
    close_blocks(&residence.worker, residence.running);
    close_blocks(&residence.worker, residence.idle);
}

static void number_threads(struct run *run) {
    const uint32_t *shape = run->launch->shape;
    uint32_t x = 0, y = 0, z = 0;
    for (uint32_t thread = 0; thread < run->warps * WARP_SIZE; thread++) {
        run->thread_index[0][thread] = x;
        run->thread_index[1][thread] = y;
        run->thread_index[2][thread] = z;
        x = x + 1 < shape[0] ? x + 1 : 0;
        y = x ? y : y + 1 < shape[1] ? y + 1 : 0;
        z += !x && !y;
    }
}

/* Blocks start in order where one may wait for an earlier one, or where a successor needs to know what is
 * left. */
static void share_out(struct run *run, uint64_t first, uint64_t workers) {
    uint64_t count = run->block_count - first;
    atomic_init(&run->is_all_claimed, false);
    run->share_count = may_wait(run, run->engine) || run->succession ? 1 : smaller(workers, MOST_SHARES);
    for (uint64_t i = 0, each = count / run->share_count; i < run->share_count; i++) {
        atomic_init(&run->shares[i].next, first);
        run->shares[i].end = first += each + (i < count % run->share_count);
    }
    uint64_t most = may_wait(run, run->engine) ? 1
                    : run->succession          ? THREADS_BETWEEN_REVIEWS / run->threads
                    : run->engine->runs_rows   ? 4096
                                               : 256;
    run->blocks_at_a_time = larger(1, smaller(count / (CLAIMS_PER_WORKER * workers), most));
}

static void run_blocks_from(struct run *run, uint64_t first, const struct engine *engine,
                            struct succession *succession) {
    uint64_t worthwhile = (run->block_count - first) / larger(engine->blocks_worth_a_worker, 1);
    uint64_t workers = smaller(larger(worthwhile, 1), parallel_workers());
    run->engine = engine;
    run->succession = succession;
    share_out(run, first, workers);
    if (!engine->runs_rows)
        number_threads(run);
    parallel_for(workers, work, run);
}

cudaError_t run_grid(const struct launch *launch, const struct engine *engine) {
    return run_grid_in_succession(launch, engine, NULL);
}

cudaError_t run_grid_in_succession(const struct launch *launch, const struct engine *engine,
                                   struct succession *succession) {
    static _Atomic uint64_t launches;
    const struct program *program = launch->program;
    struct run run; /* not cleared: most of it is the table of threads */
    run.launch = launch;
    run.threads = launch->shape[0] * launch->shape[1] * launch->shape[2];
    run.warps = (run.threads + WARP_SIZE - 1) / WARP_SIZE;
    uint64_t for_recursion =
        program->recursive ? STACK_FACTOR * smaller(runtime_limit(cudaLimitStackSize), MAX_STACK_BYTES) : 0;
    run.stack_bytes = round_up(smaller(program->stack_bytes + for_recursion, MAX_STACK_BYTES), FRAME_SLOT);
    run.shared_bytes = round_up(program->dynamic_shared_start + launch->dynamic_shared_bytes, SHARED_GRANULE);
    run.block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    run.number = ++launches;
    atomic_init(&run.error, cudaSuccess);
    strcpy(run.fault, "there was no memory for a block");
    atomic_init(&run.region_count, 0);
    memset(run.regions, 0, sizeof run.regions);
    memset(run.grid_workspace, 0, sizeof run.grid_workspace);
    run_blocks_from(&run, 0, engine, succession);
    if (succession && !run.error && is_handing_over(&run) && run.shares[0].next < run.block_count) {
        succession->first_block = run.shares[0].next;
        run_blocks_from(&run, succession->first_block, succession->successor, NULL);
    }
    if (run.error)
        cpu_report(CPU_REPORT_KERNEL_FAULT, launch->name, "%s", run.fault);
    return run.error;
}
