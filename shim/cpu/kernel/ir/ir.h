/* The intermediate form: one kernel and all that it calls, as a flat list of simple, typed instructions.
 *
 * It describes one thread. Registers may be assigned many times, and only branches are conditional. PTX's
 * narrow types, packed pairs and most modifiers are spelled out in these terms, so that an engine has little
 * to know. */
#ifndef CUDASHIM_CPU_KERNEL_IR_IR_H
#define CUDASHIM_CPU_KERNEL_IR_IR_H

#include "cpu/kernel/support.h"

enum { WARP_SIZE = 32, BARRIER_COUNT = 16, MAX_BLOCK_THREADS = 1024 };

/* Past these a kernel is refused. */
enum {
    MAX_INSTRUCTIONS = 1 << 21,
    MAX_ARGUMENT_BYTES = 32764,
    MAX_STACK_BYTES = 512 << 10,
    MAX_SHARED_BYTES = 1 << 20,
    MAX_NESTING = 256, /* of braces, and of direct calls */
};

/* A predicate is 0 or 1. */
enum type { TYPE_NONE, TYPE_PRED, TYPE_S32, TYPE_U32, TYPE_S64, TYPE_U64, TYPE_F32, TYPE_F64, TYPE_COUNT };

/* A register holds bits: any type of its size may read it. */
enum size { SIZE_NONE, SIZE_PRED, SIZE_32, SIZE_64 };

/* Addresses in the first two are the host's; those in the rest are 32-bit offsets. A block's threads have
 * their stacks one after another in local space. */
enum space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_ARGUMENTS, SPACE_COUNT };

enum rounding { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUND_NEAREST_AWAY };

enum op {
    /* Pure functions of their inputs. Those that round a float obey `rounding`. */
    OP_MOVE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_MULTIPLY_ADD, /* fused */
    OP_MULTIPLY_HIGH,
    OP_MULTIPLY_WIDE,
    OP_DIVIDE, /* an integer divided by 0 gives all ones, and so does the remainder */
    OP_REMAINDER,
    OP_MIN, /* a NaN loses, and -0 is below 0 */
    OP_MAX,
    OP_NEGATE,
    OP_ABS,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT, /* by any amount */
    OP_SHIFT_RIGHT,
    OP_SELECT,  /* in[2] ? in[0] : in[1] */
    OP_COMPARE, /* mode: the relations that make it true */
    OP_CONVERT, /* from `source`; a float becomes an integer by truncation, saturated, with NaN as 0 */
    OP_ROUND,   /* to an integral float */
    OP_SQRT,
    OP_FLUSH, /* a subnormal becomes 0 of its sign */
    OP_POPCOUNT,
    OP_LEADING_ZEROS,
    OP_REVERSE_BITS,
    OP_PERMUTE_BYTES,
    OP_FIND_NTH_BIT,
    OP_NARROW, /* mode: an enum format, whose bits result */
    OP_WIDEN,  /* and back, ignoring the upper bits */

    /* These have no effect but their result. */
    OP_SPECIAL,  /* mode: an enum special */
    OP_ARGUMENT, /* the `width` bytes of the kernel's arguments at `offset`, extended by `type` */
    OP_ACTIVE_LANES,

    /* The address is in[0] + offset, in `space`. All `count` elements of `width` bytes move as one. */
    OP_LOAD,
    OP_STORE,  /* in[1...] */
    OP_ATOMIC, /* mode: an enum atomic, with in[1] and in[2]; gives the old value */
    OP_COPY,   /* in[2] bytes from in[1] in the space `source`, then zeros up to `offset` bytes, to in[0] */
    OP_FENCE,  /* mode: an enum fence */

    /* The lanes named by in[0] meet, and each gives in[1]. */
    OP_SHUFFLE, /* mode: an enum shuffle, with PTX's b and c; out[1]: whether the source was in range */
    OP_BALLOT,
    OP_MATCH,
    OP_REDUCE, /* mode: the enum op that combines */

    OP_BARRIER, /* number in[0] for in[1] threads or all; counts the true in[2]; mode: an enum barrier */
    OP_BRANCH,  /* to `target`, if there is no in[0] or it equals `mode` */
    OP_CALL,    /* function `target`, or the one at the address in[1], with its frame at in[0] */
    OP_BUILTIN, /* mode: an enum builtin, with its frame at in[0] */
    OP_RETURN,
    OP_EXIT,
    OP_TRAP, /* mode: an enum trap */
    OP_COUNT,
};

enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

enum format { FORMAT_F16, FORMAT_BF16, FORMAT_TF32, FORMAT_E4M3, FORMAT_E5M2 };

enum special {
    SPECIAL_THREAD, /* x, then y and z; so too for the next three */
    SPECIAL_BLOCK_SHAPE = SPECIAL_THREAD + 3,
    SPECIAL_BLOCK = SPECIAL_BLOCK_SHAPE + 3,
    SPECIAL_GRID_SHAPE = SPECIAL_BLOCK + 3,
    SPECIAL_LANE = SPECIAL_GRID_SHAPE + 3,
    SPECIAL_WARP,
    SPECIAL_STACK, /* the local address of the thread's stack */
    SPECIAL_PROCESSOR,
    SPECIAL_PROCESSOR_COUNT,
    SPECIAL_STACK_SIZE,
    SPECIAL_DYNAMIC_SHARED_SIZE,
    SPECIAL_GRID_WORKSPACE, /* the address of a cooperative launch's barrier, or 0 */
    SPECIAL_GRID_NUMBER,
    SPECIAL_CLOCK,
    SPECIAL_NANOSECONDS,
    SPECIAL_WINDOW_START, /* plus an enum space: the generic address of its offset 0 */
    SPECIAL_WINDOW_SIZE = SPECIAL_WINDOW_START + SPACE_COUNT,
    SPECIAL_COUNT = SPECIAL_WINDOW_SIZE + SPACE_COUNT,
};

enum atomic {
    ATOMIC_ADD,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_INCREMENT,
    ATOMIC_DECREMENT,
    ATOMIC_EXCHANGE,
    ATOMIC_COMPARE_EXCHANGE,
    ATOMIC_ADD_F16, /* of each half in `width` bytes */
    ATOMIC_ADD_BF16,
    ATOMIC_ARRIVE, /* at an mbarrier: subtracts in[1], and starts the next phase if none is pending */
};

/* An mbarrier is a word: the pending count, the expected count above it, and the phase in the top bit. */
enum { MBARRIER_COUNT_BITS = 20, MBARRIER_COUNT_MASK = (1 << MBARRIER_COUNT_BITS) - 1 };

enum fence { FENCE_ACQUIRE_RELEASE, FENCE_SEQUENTIAL };
enum shuffle { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum barrier { BARRIER_WAIT, BARRIER_ARRIVE };
enum builtin { BUILTIN_PRINTF, BUILTIN_ASSERT, BUILTIN_MALLOC, BUILTIN_FREE };
enum trap {
    TRAP_REQUESTED,
    TRAP_STACK_OVERFLOW,
    TRAP_UNTRANSLATED /* `target` is the function that could not be */
};

/* A frame starts with the function's results and then its parameters, each at a multiple of this. */
enum { FRAME_SLOT = 16 };

/* An index into the program's values; 0 is none. */
typedef uint32_t value;

/* An address is a constant that differs from one process to the next. */
enum value_kind { VALUE_REGISTER, VALUE_CONSTANT, VALUE_ADDRESS };

struct value_info {
    uint64_t bits;
    uint8_t kind, size;
};

enum { MAX_OUTPUTS = 4, MAX_INPUTS = 5 };

struct instruction {
    uint8_t op, type, source, mode, rounding, space, width, count;
    bool flushes; /* of an f32 sum, product or quotient: subnormal inputs and results are 0, as with PTX's
                     .ftz */
    bool lenient; /* it makes no difference whether it flushes */
    bool polls;   /* a loop around it may be waiting for another thread; on a backward branch, this loop */
    value out[MAX_OUTPUTS], in[MAX_INPUTS];
    uint32_t target, line;
    int64_t offset;
};

struct function {
    const char *name;
    const char *problem; /* why it is only a trap */
    uint64_t address;    /* as a function pointer */
    uint32_t entry, frame_size;
    value frame;                  /* the register that a call sets */
    value first_value, end_value; /* it uses no others */
};

struct parameter {
    uint32_t offset, size;
};

/* What a launch must know of a kernel. */
struct signature {
    struct parameter *parameters;
    uint32_t parameter_count, argument_bytes;
    uint32_t max_threads, required_shape[3]; /* 0 if not stated */
    uint32_t architecture;
};

enum variation { PER_LAUNCH, PER_BLOCK, PER_THREAD };

/* Functions come before their callers. Blocks are in topological order with each loop in one piece, which
 * ends with its only backward branch (irreducible loops aside). So lanes that have parted meet again as early
 * as they can if those at the lowest address always run first. */
struct program {
    struct instruction *instructions;
    struct value_info *values;
    struct function *functions; /* the kernel is the first */
    uint32_t instruction_count, value_count, function_count;
    uint32_t static_shared_bytes;      /* as the program declared */
    uint32_t dynamic_shared_start;     /* also leaves room for the system's share and for alignment */
    uint32_t stack_bytes;              /* enough if it does not recurse */
    uint32_t start_of[PER_THREAD + 1]; /* the kernel comes last, and in these three parts */
    bool recursive;                    /* or allocates on its stack */
    bool polls;
};

/* The types of an op's result and inputs, a letter each: T `type`, S `source`, W twice `type`, u 32 bits,
 * p predicate. NULL unless the op is pure. */
const char *op_signature(enum op op);

static inline bool op_is_pure(enum op op) {
    return op <= OP_WIDEN;
}

static inline bool op_is_collective(enum op op) {
    return op >= OP_SHUFFLE && op <= OP_REDUCE;
}

static inline bool special_is_time(enum special which) {
    return which == SPECIAL_CLOCK || which == SPECIAL_NANOSECONDS;
}

/* The type that a letter of the signature stands for. */
enum type operand_type(const struct instruction *instruction, char letter);

static inline enum size size_of_type(enum type type) {
    static const uint8_t sizes[] = {SIZE_NONE, SIZE_PRED, SIZE_32, SIZE_32,
                                    SIZE_64,   SIZE_64,   SIZE_32, SIZE_64};
    return sizes[type];
}

static inline bool type_is_float(enum type type) {
    return type >= TYPE_F32;
}

static inline bool type_is_signed(enum type type) {
    return type == TYPE_S32 || type == TYPE_S64;
}

static inline enum type address_type(enum space space) {
    return space >= SPACE_SHARED ? TYPE_U32 : TYPE_U64;
}

/* The lane that a shuffle reads, or -1 if that is out of range. */
static inline int shuffle_source(enum shuffle mode, int lane, uint32_t b, uint32_t c) {
    int distance = b & 31, segment = c >> 8 & 31, first = lane & segment, bound = first | (c & 31 & ~segment);
    int source = mode == SHUFFLE_UP          ? lane - distance
                 : mode == SHUFFLE_DOWN      ? lane + distance
                 : mode == SHUFFLE_BUTTERFLY ? lane ^ distance
                                             : first | (distance & ~segment);
    return (mode == SHUFFLE_UP ? source >= bound : source <= bound) ? source : -1;
}

/* A function's instructions. The last is a return, an exit or an unconditional branch. */
struct code {
    struct instruction *instructions;
    uint32_t count;
};

/* Puts the blocks in the order that a program promises, and drops those never reached. */
struct code lay_out(struct pool *pool, struct code code);

/* Sets program->start_of. */
void hoist_invariants(struct program *program, struct pool *scratch);

#endif
