/* The state of writing a kernel's code. A mask is an i32 with a bit for each lane, and so is a predicate that
 * is not uniform. Floats are held as their bits. */
#ifndef CUDASHIM_CPU_KERNEL_COMPILER_WRITER_H
#define CUDASHIM_CPU_KERNEL_COMPILER_WRITER_H

#include "cpu/kernel/compiler/frame.h"
#include "cpu/kernel/compiler/plan.h"
#include "cpu/kernel/compiler/text.h"

/* What a register holds: a base, a mask or lanes, and whether its lanes are in its row instead. */
struct held {
    ll_value value, irregular;
    ll_value truths; /* a mask's lanes, if they are at hand */
};

static inline struct held held_as(ll_value value, ll_value irregular) {
    return (struct held){.value = value, .irregular = irregular};
}

struct home {
    ll_variable value, irregular; /* if it outlives a section */
    struct held held;
    uint32_t held_in;    /* the section for which `held` is good, from 1 */
    uint32_t row, shelf; /* in the gang's memory: its irregular lanes, and itself during a pause */
    bool deferred;
    ll_value lanes; /* while deferred ops are caught up on */
};

/* An op of which only the base has been computed. Its lanes are, later, if the result proves irregular. */
struct deferral {
    const struct instruction *instruction;
    struct held in[3];
};

enum { MAX_GROUP = 64 };

/* What an access has from the first of those that are checked together. */
struct grouping {
    bool verified;
    uint32_t bounds;
    uint64_t extent;
    int64_t anchor;     /* their least offset */
    ll_value addresses; /* if they are lanes: with those of idle lanes made harmless */
};

struct junction {
    ll_label arrive, resume, body;
    ll_variable parked;
    uint32_t saved,
        shelf; /* in the gang's memory: the parked lanes' registers, and their mask during a pause */
};

struct writer {
    const struct plan *plan;
    struct ll *ll;
    struct home *homes;
    struct junction *junctions;
    struct deferral *deferrals;
    uint32_t deferral_count;
    struct grouping *groupings; /* by instruction */
    uint32_t bounds_count;

    uint32_t section, address; /* being written */
    ll_value lanes;            /* that run it */

    ll_value frame, block, shared;
    ll_value gang, memory; /* its number, and the address of its registers */
    uint32_t gang_bytes;
    ll_variable running, living, courteous, patience, votes, tally, waiting;
    ll_label next_gang, gang_ended, leave;
    ll_value opens_barrier; /* of this pass over the gangs */
    ll_label *wakes;
    uint32_t wake_count;
};

enum { SHELF_OF_PAUSE = 0, SHELF_OF_LIVING = 4, SHELF_OF_RUNNING = 8, FIXED_SHELVES = 12 };

/* Why gangs have paused in a pass. */
enum { WAITING_AT_BARRIER = 1, WAITING_FOR_TURN = 2, WAITING_IN_LOOP = 4 };

static inline uint32_t all_lanes(const struct writer *w) {
    return UINT32_MAX >> (32 - w->plan->width);
}

static inline struct ll_type lanes_type(const struct writer *w, enum ll_element element) {
    return (struct ll_type){element, w->plan->width};
}

static inline enum ll_element element_of_size(enum size size) {
    return size == SIZE_PRED ? LL_I1 : size == SIZE_64 ? LL_I64 : LL_I32;
}

static inline enum ll_element element_of_value(const struct writer *w, value v) {
    return element_of_size(w->plan->values[v].info.size);
}

static inline ll_value in_frame(const struct writer *w, size_t offset) {
    return ll_with(w->ll, "add", w->frame, offset);
}

static inline ll_value in_gang(const struct writer *w, size_t offset) {
    return ll_with(w->ll, "add", w->memory, offset);
}

static inline ll_value frame_row(const struct writer *w, int row) {
    return in_frame(w, offsetof(struct frame, rows) + row * sizeof(union row));
}

/* registers.c */
void declare_registers(struct writer *w);
uint32_t allocate_in_gang(struct writer *w, uint32_t bytes);
struct ll_type held_type(const struct writer *w, value v);
/* Its result is good for the rest of the section, so it must not be called under a condition. */
struct held read_register(struct writer *w, value v);
/* The same, for anywhere. */
struct held fetch_register(struct writer *w, value v);
ll_value lanes_held(struct writer *w, value v, struct held held);
ll_value mask_held(struct writer *w, struct held held);
ll_value read_lanes(struct writer *w, value v);
ll_value read_mask(struct writer *w, value v);
void hold(struct writer *w, value v, struct held held);
void write_regular(struct writer *w, value v, ll_value base, int64_t stride);
/* Takes lanes, or the mask of a predicate. */
void write_varying(struct writer *w, value v, ll_value lanes);
ll_value spread_out(struct writer *w, ll_value base, int64_t stride);
ll_value lanes_of_mask(struct writer *w, ll_value mask);
ll_value mask_of_lanes(struct writer *w, ll_value lanes);
ll_value is_whole(struct writer *w);
ll_value first_lane_of(struct writer *w, ll_value mask);

/* regular.c */
void write_pure(struct writer *w, const struct instruction *instruction);
/* Makes the rows good for the instruction or, given NULL, for all that follow. */
void catch_up(struct writer *w, const struct instruction *instruction);

/* arithmetic.c: the operands have one number of lanes, but a selection's predicate may have none. */
ll_value compute_pure(struct writer *w, const struct instruction *instruction, const ll_value *in);
ll_value compute_by_service(struct writer *w, const struct instruction *instruction, const ll_value *in);

/* real.c: LL_ABSENT if it takes the service. */
ll_value compute_real(struct writer *w, const struct instruction *instruction, const ll_value *in);
bool should_flush(const struct plan *plan);

/* access.c */
struct address {
    ll_value base, irregular; /* as held, or lanes */
    value source;
    int64_t stride;
};
void write_access(struct writer *w, const struct instruction *instruction);
ll_value ask_about(struct writer *w, enum service service, const struct address *address,
                   const int64_t *offsets, uint32_t offset_count);

/* bounds.c */
void verify_access(struct writer *w, const struct instruction *instruction, struct address *address);

/* gather.c: a lane's memory is at origin + its offset + lane * stride + displacement. */
struct places {
    ll_value origin, offsets; /* the offsets may be absent */
    int64_t stride, displacement;
};
ll_value place_of_lane(struct writer *w, struct places places, unsigned lane);
void load_one(struct writer *w, const struct instruction *instruction, ll_value place, ll_value *elements);
void store_one(struct writer *w, const struct instruction *instruction, ll_value place,
               const ll_value *elements);
void load_whole(struct writer *w, const struct instruction *instruction, struct places places,
                ll_value *elements);
void store_whole(struct writer *w, const struct instruction *instruction, struct places places,
                 const ll_value *elements);

/* atomic.c */
void write_atomic(struct writer *w, const struct instruction *instruction, const struct address *address,
                  struct places places);

/* instruction.c */
void write_instruction(struct writer *w, uint32_t address);
ll_value ask(struct writer *w, enum service service, const int64_t *site, uint32_t length, ll_value base,
             ll_value row);
/* For the services that need only the instruction. */
ll_value ask_for(struct writer *w, enum service service, const struct instruction *instruction);
void stop_if_faulted(struct writer *w, ll_value answer);
ll_value first_x_of_gang(struct writer *w);

/* warp.c */
void write_collective(struct writer *w, const struct instruction *instruction);

/* control.c */
void declare_junctions(struct writer *w);
void write_section(struct writer *w, uint32_t s);

/* pause.c */
void write_pause(struct writer *w, uint32_t s);

#endif
