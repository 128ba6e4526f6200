/* The interpreter's state.
 *
 * A register is a row of 32 lanes. Lanes of a warp that are at the same place form a group, and the ready
 * group at the lowest address runs until it reaches another. A group that has looped for long rests, so that
 * what it may be waiting for can happen. */
#ifndef CUDASHIM_CPU_KERNEL_INTERPRETER_MACHINE_H
#define CUDASHIM_CPU_KERNEL_INTERPRETER_MACHINE_H

#include "cpu/kernel/interpreter/interpreter.h"

#define ALL_LANES UINT32_MAX
#define STOP UINT32_MAX /* instead of the next address: these lanes are not to go on */

enum { NARROW_ROW = 4 * WARP_SIZE, WIDE_ROW = 8 * WARP_SIZE };

/* The offset of a row in the warp's registers or, with this bit, in the constants. */
typedef uint32_t row;
enum { ROW_CONSTANT = 1 };

/* A loop spends patience at each turn, and one that polls spends it fast. */
enum { PATIENCE = 1 << 16, COST_OF_POLLING = PATIENCE / 16 };

enum step_kind {
    STEP_PURE,
    STEP_ROUNDED,
    STEP_SPECIAL,
    STEP_ARGUMENT,
    STEP_TRANSFER,
    STEP_BRANCH,
    STEP_SHUFFLE,
    STEP_BALLOT,
    STEP_RARE
};

struct warp;
struct step;

/* False after a fault. */
typedef bool transfer_function(struct warp *warp, const struct step *step);

struct step {
    union {
        lane_function *function;
        transfer_function *transfer;
    };
    const struct instruction *instruction;
    int64_t offset;
    row out[MAX_OUTPUTS], in[MAX_INPUTS];
    uint8_t kind, guess; /* its space if that has a fixed window, else its place among the recent ones */
    bool loads : 1;
    bool wide : 1;      /* its results have 64 bits */
    bool temporary : 1; /* no resting lane can need what out[0] holds */
};

/* A function's lasting registers: first the narrow rows, then the wide. */
struct register_range {
    row start, frame;
    uint32_t narrow_count, wide_count;
};

struct steps {
    const struct program *program;
    const struct variant *variant;
    struct step *steps;
    struct register_range *ranges;
    char *constants;
    uint32_t register_bytes;
};

enum group_state { GROUP_READY, GROUP_RESTING, GROUP_MEETING, GROUP_AT_BARRIER /* plus its number */ };

/* One that is meeting or at a barrier has the address of that instruction. */
struct group {
    uint32_t address, lanes, state;
};

/* Warps of a GPU leave a barrier together, and some programs count on it: they read what the barrier
 * published, and overwrite it later with no barrier between. So after a barrier each warp waits for its turn,
 * and gives way once more before the first store that follows a load. */
enum courtesy {
    COURTESY_NONE,
    COURTESY_RELEASED,
    COURTESY_BEFORE_LOAD,
    COURTESY_BEFORE_STORE,
    COURTESY_GIVING_WAY
};

struct call_stack {
    uint32_t *words;
    size_t count, capacity, depth;
};

struct warp {
    char *rows[2]; /* indexed by ROW_CONSTANT. The registers are NULL until it starts. */
    struct block *block;
    const struct steps *steps;
    uint32_t first_thread, live, lanes;
    uint32_t limit; /* the lowest address of another ready group */
    int32_t patience;
    bool runnable;
    enum courtesy courtesy;
    uint32_t resume_at; /* where `lanes` go on after giving way */
    uint32_t group_count;
    struct group groups[WARP_SIZE];
    uint32_t arrived[BARRIER_COUNT];
    uint32_t awaited_barriers; /* those at which some lanes have arrived, but not all */
};

struct barrier_state {
    uint32_t warps_arrived, warps_expected /* 0: all that live */, complete_warps, votes;
};

struct machine {
    struct warp warps[MAX_BLOCK_THREADS / WARP_SIZE];
    struct barrier_state barriers[BARRIER_COUNT];
    uint32_t live_warps;
    /* Sets of registers pass from a warp that ends to the next that starts, with their invariants. */
    char *free_sets[MAX_BLOCK_THREADS / WARP_SIZE];
    uint32_t free_count, sets_used_in_block, sets_used_in_launch;
    struct call_stack *call_stacks; /* by thread; NULL until the first call */
    _Alignas(NARROW_ROW) char registers[];
};

/* The hot code is compiled once for each instruction set of the host. */
struct variant {
    lane_function *(*function_for)(const struct instruction *instruction);
    transfer_function *(*transfer_for)(const struct instruction *instruction);
    /* Runs warp->lanes until they reach warp->limit, and gives where they are. */
    uint32_t (*run)(struct warp *warp, uint32_t address);
};

#define JOIN(name, suffix) name##_##suffix
#define WITH_SUFFIX(name, suffix) JOIN(name, suffix)
#define OF_VARIANT(name) WITH_SUFFIX(name, VARIANT)

static inline void *row_of(const struct warp *warp, row row) {
    return warp->rows[row & ROW_CONSTANT] + (row & ~ROW_CONSTANT);
}

static inline uint32_t *narrow_row(const struct warp *warp, row row) {
    return row_of(warp, row);
}

static inline uint64_t read_lane(const struct warp *warp, row row, enum type type, uint32_t lane) {
    return size_of_type(type) == SIZE_64 ? ((uint64_t *)row_of(warp, row))[lane]
                                         : narrow_row(warp, row)[lane];
}

static inline uint64_t address_of_lane(const struct warp *warp, const struct step *step, uint32_t lane) {
    enum type type = address_type(step->instruction->space);
    uint64_t address = read_lane(warp, step->in[0], type, lane) + step->offset;
    return type == TYPE_U32 ? (uint32_t)address : address;
}

static inline struct window *guess_for(const struct warp *warp, const struct step *step) {
    enum space space = step->instruction->space;
    return space >= SPACE_SHARED ? &warp->block->windows[space] : &warp->block->worker->recent[step->guess];
}

/* schedule.c */
void park(struct warp *warp, uint32_t address, uint32_t lanes, enum group_state state);

/* rare.c; like those below, it gives the next address or STOP. */
uint32_t run_rare_step(struct warp *warp, uint32_t address);

/* meeting.c */
uint32_t meet(struct warp *warp, uint32_t address);
/* Lets parked lanes go on whose members have all come, or with `anyway`, all. False: there were none. */
bool release_meetings(struct warp *warp, bool anyway);
uint32_t arrive_at_barrier(struct warp *warp, uint32_t address);
uint32_t exit_lanes(struct warp *warp);

/* scalar.c */
uint32_t narrow_float(double number, enum format format, enum rounding rounding);
uint32_t find_nth_bit(uint32_t mask, uint32_t base, int32_t offset);

#endif
