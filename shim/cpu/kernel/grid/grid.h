/* Runs a launch: hands its blocks to threads, and gives an engine its memory, checked, and the system's
 * services. */
#ifndef CUDASHIM_CPU_KERNEL_GRID_GRID_H
#define CUDASHIM_CPU_KERNEL_GRID_GRID_H

#include "cpu/kernel/ir/ir.h"

#include <driver_types.h>
#include <stdatomic.h>

struct launch {
    const char *name;
    const struct program *program;
    uint32_t grid[3], shape[3], dynamic_shared_bytes;
    uint32_t resident_blocks; /* how many the device promises to run at once */
    bool cooperative;
    unsigned char *arguments; /* aligned to 16, and padded to a multiple of it */
    uint32_t argument_bytes;
};

/* Addresses from `start` on are memory from `host` on. */
struct window {
    uint64_t start, size;
    char *host;
};

/* Blocks that a worker takes first, so that it meets the same memory in one launch after another, and seldom
 * another worker. It helps with the other shares when its own is done. */
struct share {
    _Alignas(64) _Atomic uint64_t next;
    uint64_t end;
};

enum { MOST_SHARES = 64, RECENT_WINDOWS = 64, KNOWN_REGIONS = 16 };

struct run { /* NOLINT(clang-analyzer-optin.performance.Padding): what workers write has its own lines */
    const struct launch *launch;
    const struct engine *engine;
    struct succession *succession; /* NULL if the engine stays */
    uint32_t threads, warps, stack_bytes, shared_bytes;
    uint64_t block_count, blocks_at_a_time, number;
    uint32_t thread_index[3][MAX_BLOCK_THREADS]; /* not for an engine that runs rows */
    _Atomic cudaError_t error;
    char fault[300];
    /* The first regions that any worker has looked up, which takes the runtime's lock. The size is set last.
     */
    _Alignas(64) atomic_uint region_count;
    struct {
        char *base;
        _Atomic uint64_t size;
    } regions[KNOWN_REGIONS];
    _Alignas(64) atomic_bool is_all_claimed;
    uint32_t share_count;
    struct share shares[MOST_SHARES];
    _Alignas(64) uint32_t grid_workspace[4];
};

struct worker {
    struct run *run;
    int index;
    struct window recent[RECENT_WINDOWS]; /* an engine's guesses at where each instruction goes */
    struct window known[KNOWN_REGIONS];
    unsigned known_count;
};

/* An engine may read, and write back unchanged, so many bytes past shared memory. */
enum { SHARED_SLACK = 512 };

struct block {
    struct worker *worker;
    uint32_t index[3];
    uint32_t count; /* of consecutive blocks along x, from `index` on: 1 unless the engine runs rows */
    struct window windows[SPACE_COUNT]; /* of the spaces whose addresses are offsets */
    void *state;                        /* the engine's: aligned to 128, and left over from any earlier use */
    struct block *next;
    size_t capacity;
};

enum progress { BLOCK_ENDED, BLOCK_PAUSED };

struct engine {
    const void *code;
    size_t state_bytes;
    /* Each may be NULL but `advance`. `open` and `close` come once for a block's memory, which many blocks
     * use. */
    void (*open)(struct block *block);
    void (*start)(struct block *block);
    /* A block pauses now and then, since it may be waiting for another. After a fault it ends. */
    enum progress (*advance)(struct block *block);
    void (*close)(struct block *block);
    /* It takes block->count blocks at once, and moves block->index[0] along. None of them waits for another.
     */
    bool runs_rows;
    uint32_t blocks_worth_a_worker; /* fewer are done sooner than another thread joins in; 0 if unknown */
};

/* Gives the error of the first fault, which it also reports. */
cudaError_t run_grid(const struct launch *launch, const struct engine *engine);

/* Lets another engine take over the blocks that have not started. */
struct succession {
    /* Any worker calls it now and then, with the time that it has worked since it last did. */
    const struct engine *(*review)(void *context, uint64_t nanoseconds);
    void *context;
    const struct engine *_Atomic successor;
    uint64_t first_block; /* of the successor, if it got any */
};

cudaError_t run_grid_in_succession(const struct launch *launch, const struct engine *engine,
                                   struct succession *succession);

/* The thread's index in its block, along one axis. */
uint32_t thread_coordinate(const struct block *block, uint32_t thread, int axis);

/* Stops the run. The text completes "thread (x, y, z) of block (x, y, z) ...". */
void fault(struct block *block, uint32_t thread, cudaError_t error, const char *format, ...) PRINTF_LIKE(4);

static inline bool has_faulted(const struct block *block) {
    return atomic_load_explicit(&block->worker->run->error, memory_order_relaxed) != cudaSuccess;
}

/* For those that all threads of a block share. */
uint64_t special_of_block(const struct block *block, enum special which);

static inline char *window_reach(const struct window *window, uint64_t address, uint64_t bytes) {
    uint64_t offset = address - window->start;
    return offset < window->size && bytes <= window->size - offset ? window->host + offset : NULL;
}

/* Finds the window that holds an address. */
bool find_window(struct block *block, enum space space, uint64_t address, struct window *found);

struct access {
    enum space space;
    uint64_t address, bytes, alignment;
    const char *verb;
};

/* The memory of an access, or NULL after a fault. *guess is tried first, and left as the window found. */
char *reach(struct block *block, uint32_t thread, struct access access, struct window *guess);

/* Carries out an OP_ATOMIC on checked memory, and gives the old value. */
uint64_t update_atomically(const struct instruction *instruction, void *memory, uint64_t operand,
                           uint64_t replacement);

/* `frame` is the local address of the result and the parameters. */
void call_builtin(struct block *block, uint32_t thread, enum builtin builtin, uint32_t frame);

/* The heap of malloc and free in kernels. heap_release gives false for what is not an allocation. */
void *heap_allocate(uint64_t bytes);
bool heap_release(uint64_t address);

#endif
