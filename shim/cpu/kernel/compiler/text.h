/* Writes one function in LLVM's assembly language, in a spelling that LLVM 14 and all later releases read.
 * Addresses are integers until they are used. Where a scalar meets a vector, it stands for each lane. */
#ifndef CUDASHIM_CPU_KERNEL_COMPILER_TEXT_H
#define CUDASHIM_CPU_KERNEL_COMPILER_TEXT_H

#include "cpu/kernel/support.h"

enum ll_element { LL_I1, LL_I8, LL_I16, LL_I32, LL_I64, LL_I128, LL_F16, LL_F32, LL_F64 };

struct ll_type {
    uint8_t element, lanes; /* 0 lanes: a scalar */
};

enum ll_form { LL_ABSENT, LL_NAMED, LL_CONSTANT, LL_UNDEFINED };

/* A constant is an integer, and its lanes are bits + lane * stride. Otherwise `bits` is the name. */
typedef struct {
    struct ll_type type;
    uint8_t form;
    uint64_t bits;
    int64_t stride;
} ll_value;

/* One that can be assigned many times. */
typedef struct {
    struct ll_type type;
    uint32_t name; /* 0: there is none */
} ll_variable;

typedef uint32_t ll_label;

enum ll_odds { LL_EVEN, LL_RARELY, LL_MOSTLY };

struct ll_buffer {
    char *text;
    size_t length, capacity;
};

struct ll {
    struct pool *pool;
    struct ll_buffer variables, body, declarations, tables;
    uint32_t names;
};

static inline struct ll_type ll_scalar(enum ll_element element) {
    return (struct ll_type){element, 0};
}

static inline struct ll_type ll_like(ll_value model, enum ll_element element) {
    return (struct ll_type){element, model.type.lanes};
}

static inline ll_value ll_constant(struct ll_type type, uint64_t bits) {
    return (ll_value){type, LL_CONSTANT, bits, 0};
}

static inline ll_value ll_ramp(struct ll_type type, int64_t stride) {
    return (ll_value){type, LL_CONSTANT, 0, stride};
}

static inline ll_value ll_undefined(struct ll_type type) {
    return (ll_value){type, LL_UNDEFINED, 0, 0};
}

static inline ll_value ll_bool(bool truth) {
    return ll_constant(ll_scalar(LL_I1), truth);
}

static inline ll_value ll_i32(uint32_t bits) {
    return ll_constant(ll_scalar(LL_I32), bits);
}

static inline ll_value ll_i64(uint64_t bits) {
    return ll_constant(ll_scalar(LL_I64), bits);
}

static inline bool ll_is(ll_value a, uint64_t bits) {
    return a.form == LL_CONSTANT && a.bits == bits && !a.stride;
}

unsigned ll_bits(enum ll_element element);
unsigned ll_bytes(struct ll_type type);
enum ll_element ll_integer_of(unsigned bytes);

/* The function has two parameters, both addresses. */
void ll_begin(struct ll *ll, struct pool *pool, ll_value parameters[2]);
const char *ll_finish(struct ll *ll, const char *name);

ll_value ll_binary(struct ll *ll, const char *op, ll_value a, ll_value b);
ll_value ll_with(struct ll *ll, const char *op, ll_value a, uint64_t bits);
ll_value ll_not(struct ll *ll, ll_value a);
/* Of two i1, and without an instruction if one is constant. */
ll_value ll_either(struct ll *ll, ll_value a, ll_value b);
ll_value ll_both(struct ll *ll, ll_value a, ll_value b);
ll_value ll_compare(struct ll *ll, const char *relation, ll_value a, ll_value b);
ll_value ll_test(struct ll *ll, const char *relation, ll_value a, uint64_t bits);
ll_value ll_select(struct ll *ll, ll_value condition, ll_value if_true, ll_value if_false);
ll_value ll_cast(struct ll *ll, const char *op, ll_value a, enum ll_element to);
ll_value ll_bitcast(struct ll *ll, ll_value a, struct ll_type to);
ll_value ll_resize(struct ll *ll, ll_value a, enum ll_element to, bool is_signed);
/* One that is overloaded on its result, which has the type of its first argument. */
ll_value ll_intrinsic(struct ll *ll, const char *name, int count, const ll_value *arguments);

ll_value ll_any(struct ll *ll, ll_value truths);
ll_value ll_splat(struct ll *ll, ll_value a, unsigned lanes);
ll_value ll_extract(struct ll *ll, ll_value vector, ll_value lane);
ll_value ll_insert(struct ll *ll, ll_value vector, ll_value element, unsigned lane);
ll_value ll_shuffle(struct ll *ll, ll_value a, ll_value b, unsigned lanes, const int *sources);
/* The count is a power of two. The array is overwritten. */
ll_value ll_concatenate(struct ll *ll, ll_value *parts, unsigned count);

ll_value ll_load(struct ll *ll, struct ll_type type, ll_value address, bool is_volatile);
void ll_store(struct ll *ll, ll_value a, ll_value address, bool is_volatile);
ll_value ll_masked_load(struct ll *ll, struct ll_type type, ll_value address, ll_value mask);
void ll_masked_store(struct ll *ll, ll_value a, ll_value address, ll_value mask);
void ll_prefetch(struct ll *ll, ll_value address);
void ll_fence(struct ll *ll, const char *ordering);
/* The address of a constant array. */
ll_value ll_table(struct ll *ll, const int64_t *numbers, uint32_t count);
/* Of a C function that gives an int. */
ll_value ll_call(struct ll *ll, ll_value address, int count, const ll_value *arguments);

ll_variable ll_declare(struct ll *ll, struct ll_type type);
ll_value ll_get(struct ll *ll, ll_variable variable);
void ll_set(struct ll *ll, ll_variable variable, ll_value a);
ll_variable ll_declare_as(struct ll *ll, ll_value a);

/* Each jump, branch, switch or return must be followed by a label. */
ll_label ll_new_label(struct ll *ll);
void ll_place(struct ll *ll, ll_label label);
void ll_jump(struct ll *ll, ll_label to);
void ll_branch(struct ll *ll, ll_value condition, enum ll_odds odds, ll_label if_true, ll_label if_false);
void ll_switch(struct ll *ll, ll_value index, const ll_label *cases, uint32_t count, ll_label otherwise);
void ll_return(struct ll *ll);
void ll_jump_if(struct ll *ll, ll_value condition, enum ll_odds odds, ll_label to);

/* ll_if gives what ll_else or ll_end_if takes, and ll_else what ll_end_if takes. */
ll_label ll_if(struct ll *ll, ll_value condition, enum ll_odds odds);
ll_label ll_else(struct ll *ll, ll_label open);
void ll_end_if(struct ll *ll, ll_label open);

#endif
