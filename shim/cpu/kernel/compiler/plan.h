/* What the compiler learns of a kernel before it writes any code.
 *
 * The threads of a block run in gangs, one vector lane each. A gang is a warp if the kernel could tell the
 * difference, and otherwise a piece of a row of the block. As in the interpreter, the lanes at the lowest
 * address run first, and the others are parked at the start of a later section. */
#ifndef CUDASHIM_CPU_KERNEL_COMPILER_PLAN_H
#define CUDASHIM_CPU_KERNEL_COMPILER_PLAN_H

#include "cpu/kernel/compiler/compiler.h"

#define NOWHERE UINT32_MAX

/* Past these a kernel stays on the interpreter. */
enum { MAX_COMPILED_INSTRUCTIONS = 8192, MAX_SECTIONS = 1024, MAX_ROUNDS = 256 };

/* How the running lanes of a register relate. Of a predicate: they agree, mostly agree, or need not. */
enum regularity {
    UNSEEN,
    EXACT,  /* a lane holds base + lane * stride, so only the base is computed */
    LIKELY, /* the same, unless a flag says that the lanes are in memory */
    VARYING,
};

struct shape {
    uint8_t regularity;
    uint8_t known; /* so many of the base's low bits are `bits`; 64 if all are */
    uint64_t bits;
    int64_t stride;
};

/* What must hold of the operand `subject` for a result to be regular. */
enum guard {
    GUARD_NONE,
    GUARD_NO_WRAP,    /* its lanes do not pass the end of their type, which is signed if `detail` is */
    GUARD_UPPER_BITS, /* its lanes agree from bit `detail` up */
    GUARD_KEPT_BITS,  /* the other operand leaves alone the bits in which its lanes differ */
    GUARD_EXTREME,    /* it is the least, or the greatest, in every lane */
    GUARD_QUOTIENT,   /* its lanes have one quotient */
    GUARD_CHOSEN,     /* every lane selects it */
    GUARD_UNANIMOUS,  /* all lanes select alike */
};

struct derivation {
    struct shape shape;
    enum guard guard;
    unsigned subject, detail;
};

struct value_facts {
    struct value_info info; /* of an address, `bits` is its place among the program's values */
    struct shape shape;
    uint32_t definition; /* its only one, or NOWHERE */
    uint32_t last_read;  /* the address after it, or 0 */
    uint32_t member;     /* its place in sets, or NOWHERE if it never outlives a section */
    bool fixed;          /* for a whole block */
};

/* Of the registers that outlive a section. */
typedef uint64_t *register_set;

/* A gang may stop at the start of a section, to let the others run. */
enum pause { PAUSE_NONE, PAUSE_AT_BARRIER, PAUSE_TO_GIVE_WAY, PAUSE_TO_REST };

/* A straight run of instructions. */
struct section {
    uint32_t start, end;
    uint32_t target;        /* of its final branch, or NOWHERE */
    uint32_t awaited_from;  /* lanes may be parked here while this section or a later runs; or NOWHERE */
    uint32_t first_waiting; /* the nearest at which lanes may be parked while it runs, or NOWHERE */
    bool falls, only_exits;
    bool erratic; /* lanes are parked here for their data, not only at an edge of the problem */
    bool whole;   /* all of the gang's lanes run it */
    enum pause pause;
    register_set live, defined;
    register_set saved; /* what parked lanes must put aside, since the others may change it */
    register_set dirty; /* what may have changed since the gang last paused */
};

struct plan {
    const struct program *program;
    const struct specialization *specialization;
    struct pool *pool;

    struct instruction *code; /* with calls replaced by their functions */
    uint32_t *origins;        /* of each, in the program */
    uint32_t count, start_of[PER_THREAD + 1];
    struct value_facts *values;
    uint32_t value_count;
    bool *gives_way; /* before each instruction */

    struct section *sections;
    uint32_t section_count;
    value *members;
    uint32_t member_count, set_words;
    bool pauses, takes_turns; /* at all, and other than at barriers */
    bool rests;               /* so a block may be left unfinished for a while */

    uint32_t width, gangs;
    uint32_t row_length; /* gangs do not cross a multiple of it */
    bool in_rows;        /* so a gang has one y and one z */

    bool is_x86, has_avx2, has_masks, has_fma, has_f16;
    uint32_t vector_lanes; /* of 32 bits, in a register of the host */
    bool flushes;          /* the processor is set to flush subnormals */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare their first argument */
#define FOR_MEMBERS(v, plan, set)                                                                            \
    for (uint32_t v##_at = 0, v; v##_at < (plan)->member_count && (v = (plan)->members[v##_at], true);       \
         v##_at++)                                                                                           \
        if ((set)[v##_at / 64] >> v##_at % 64 & 1)

/* The sections at which lanes may be parked while this one runs. */
#define FOR_WAITING(t, plan, section)                                                                        \
    for (uint32_t t = next_waiting(plan, section, section); t != NOWHERE; t = next_waiting(plan, section, t))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const struct shape *shape_of(const struct plan *plan, value v) {
    return &plan->values[v].shape;
}

static inline bool is_uniform(const struct shape *shape) {
    return shape->regularity == EXACT && !shape->stride;
}

static inline bool is_known(const struct shape *shape) {
    return shape->regularity == EXACT && shape->known == 64;
}

static inline bool is_constant(const struct shape *shape) {
    return is_known(shape) && !shape->stride;
}

/* From the first lane to the last. */
static inline int64_t span_of(const struct plan *plan, const struct shape *shape) {
    return (uint64_t)shape->stride * (plan->width - 1);
}

static inline uint64_t magnitude(int64_t number) {
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

/* So short that the lanes pass the end of their type at most once. */
static inline bool is_short(const struct plan *plan, value v) {
    return magnitude(shape_of(plan, v)->stride) < 1ull << (plan->values[v].info.size == SIZE_64 ? 54 : 24);
}

static inline const struct instruction *definition_of(const struct plan *plan, value v) {
    return plan->values[v].definition == NOWHERE ? NULL : &plan->code[plan->values[v].definition];
}

static inline uint32_t stack_bytes_of(const struct plan *plan) {
    return round_up(plan->program->stack_bytes, FRAME_SLOT);
}

/* flatten.c */
void flatten(struct plan *plan);
value add_compiled_value(struct plan *plan, struct value_info info);
void find_definitions(struct plan *plan);

/* webs.c */
void split_webs(struct plan *plan);

/* flow.c */
void find_sections(struct plan *plan);
void forget_parking(struct plan *plan);
/* Goes by the shapes of the branches' predicates so far. True: it found more. */
bool find_parking(struct plan *plan);
void finish_flow(struct plan *plan);
uint32_t next_waiting(const struct plan *plan, uint32_t running, uint32_t after);
/* What a gang must keep when it pauses there. */
register_set kept_at_pause(const struct plan *plan, uint32_t section);
bool holds_register(const struct plan *plan, const uint64_t *set, value v);

/* shapes.c */
void find_shapes(struct plan *plan);
/* Whether all lanes of the shuffle read one. */
bool is_broadcast(const struct plan *plan, const struct instruction *shuffle);

/* derive.c */
struct derivation derive(const struct plan *plan, const struct instruction *instruction);
struct shape join_shapes(struct shape a, struct shape b);
bool never_wraps(const struct plan *plan, value v);

/* hazards.c */

void place_courtesies(struct plan *plan);
void refuse_split_meetings(const struct plan *plan);

/* polling.c */
void find_plain_polls(struct plan *plan);
void place_rests(struct plan *plan);
void refuse_waiting_in_warp(const struct plan *plan);

#endif
