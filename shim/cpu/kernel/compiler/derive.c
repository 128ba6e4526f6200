/* The shape of a pure op's result. Its base is always the op of its operands' bases. */
#include "cpu/kernel/compiler/plan.h"

#include "cpu/kernel/interpreter/interpreter.h"

static const struct derivation varying = {.shape = {.regularity = VARYING}};

static uint64_t low_bits(uint64_t bits, unsigned count) {
    return count < 64 ? bits & (((uint64_t)1 << count) - 1) : bits;
}

static unsigned trailing_zeros(uint64_t bits) {
    return bits ? __builtin_ctzll(bits) : 64;
}

static unsigned significant_bits(uint64_t bits) {
    return bits ? 64 - __builtin_clzll(bits) : 0;
}

static unsigned bits_in(const struct plan *plan, value v) {
    return plan->values[v].info.size == SIZE_64 ? 64 : 32;
}

struct shape join_shapes(struct shape a, struct shape b) {
    if (a.regularity == UNSEEN || b.regularity == UNSEEN)
        return a.regularity == UNSEEN ? b : a;
    if (a.regularity == VARYING || b.regularity == VARYING || a.stride != b.stride)
        return varying.shape;
    unsigned known = smaller(smaller(a.known, b.known), trailing_zeros(a.bits ^ b.bits));
    return (struct shape){larger(a.regularity, b.regularity), known, low_bits(a.bits, known), a.stride};
}

/* The lanes are known to agree from this bit up. 64 or more: no such bit is known. */
static unsigned spread_of(const struct plan *plan, value v) {
    const struct shape *shape = shape_of(plan, v);
    unsigned spread = significant_bits(shape->bits ^ (shape->bits + span_of(plan, shape)));
    return is_short(plan, v) && spread <= shape->known ? spread : 64;
}

bool never_wraps(const struct plan *plan, value v) {
    return spread_of(plan, v) < bits_in(plan, v);
}

static struct derivation regular(uint64_t stride) {
    return (struct derivation){.shape = {EXACT, .stride = stride}};
}

static struct derivation guarded(uint64_t stride, enum guard guard, unsigned subject, unsigned detail) {
    return (struct derivation){{LIKELY, .stride = stride}, guard, subject, detail};
}

static struct derivation unless_wrapping(const struct plan *plan, const struct instruction *instruction,
                                         unsigned subject, enum type type, uint64_t stride) {
    value v = instruction->in[subject];
    if (never_wraps(plan, v))
        return regular(stride);
    return is_short(plan, v) ? guarded(stride, GUARD_NO_WRAP, subject, type_is_signed(type)) : varying;
}

static struct derivation if_agreeing_from(const struct plan *plan, const struct instruction *instruction,
                                          unsigned subject, unsigned bit, uint64_t stride) {
    value v = instruction->in[subject];
    if (bit >= bits_in(plan, v) || spread_of(plan, v) <= bit)
        return regular(stride);
    /* Lanes that fill most of that range fit by chance, unless they count threads and so start at a round
     * number. */
    const struct shape *shape = shape_of(plan, v);
    unsigned margin = magnitude(shape->stride) == 1 ? 0 : 2;
    bool can = is_short(plan, v) && shape->known < bit &&
               significant_bits(magnitude(span_of(plan, shape))) + margin <= bit;
    return can ? guarded(stride, GUARD_UPPER_BITS, subject, bit) : varying;
}

static struct derivation derive_product(const struct plan *plan, const struct instruction *instruction,
                                        const struct shape *const *in, unsigned subject) {
    uint64_t addend = instruction->op == OP_MULTIPLY_ADD ? in[2]->stride : 0, factor = in[!subject]->bits;
    if (!in[subject]->stride)
        return regular(addend);
    if (!is_constant(in[!subject]))
        return varying;
    if (instruction->op != OP_MULTIPLY_WIDE)
        return regular(in[subject]->stride * factor + addend);
    factor = instruction->type == TYPE_S32 ? (uint64_t)(int32_t)factor : factor;
    return unless_wrapping(plan, instruction, subject, instruction->type, in[subject]->stride * factor);
}

/* The other operand's bits must be all alike where the lanes differ. */
static struct derivation derive_bitwise(const struct plan *plan, const struct instruction *instruction,
                                        const struct shape *const *in, unsigned subject) {
    const struct shape *mask = in[!subject];
    uint64_t stride = in[subject]->stride;
    if (mask->stride)
        return varying;
    unsigned lowest = trailing_zeros(stride);
    bool ones = mask->bits >> lowest & 1, keeps = ones == (instruction->op == OP_AND);
    unsigned alike =
        smaller(mask->known, lowest + trailing_zeros((ones ? ~mask->bits : mask->bits) >> lowest));
    struct derivation result = if_agreeing_from(plan, instruction, subject, alike,
                                                keeps                       ? stride
                                                : instruction->op == OP_XOR ? -stride
                                                                            : 0);
    if (is_constant(mask) || result.shape.regularity == EXACT)
        return result;
    return is_short(plan, instruction->in[subject]) ? guarded(stride, GUARD_KEPT_BITS, subject, 0) : varying;
}

static struct derivation derive_shift(const struct plan *plan, const struct instruction *instruction,
                                      const struct shape *const *in) {
    uint64_t count = in[1]->bits;
    if (!is_constant(in[1]) || count >= bits_in(plan, instruction->in[0]))
        return varying;
    if (instruction->op == OP_SHIFT_LEFT)
        return regular((uint64_t)in[0]->stride << count);
    if (trailing_zeros(in[0]->stride) >= count)
        return unless_wrapping(plan, instruction, 0, instruction->type, in[0]->stride >> count);
    return if_agreeing_from(plan, instruction, 0, count, 0);
}

static struct derivation derive_division(const struct plan *plan, const struct instruction *instruction,
                                         const struct shape *const *in) {
    if (in[1]->stride || in[0]->stride < 0 || !is_short(plan, instruction->in[0]) ||
        (is_constant(in[1]) && in[1]->bits <= (uint64_t)span_of(plan, in[0])))
        return varying;
    return guarded(instruction->op == OP_DIVIDE ? 0 : in[0]->stride, GUARD_QUOTIENT, 0, 0);
}

static struct derivation derive_selection(const struct shape *const *in, unsigned subject) {
    if (in[0]->stride == in[1]->stride)
        return in[2]->regularity == EXACT ? regular(in[0]->stride)
                                          : guarded(in[0]->stride, GUARD_UNANIMOUS, 0, 0);
    return in[!subject]->stride ? varying : guarded(in[subject]->stride, GUARD_CHOSEN, subject, 0);
}

static struct derivation derive_comparison(const struct plan *plan, const struct instruction *instruction,
                                           const struct shape *const *in, unsigned subject) {
    const struct shape *bound = in[!subject];
    unsigned mode = instruction->mode & (LESS | EQUAL | GREATER);
    bool ordered = !(mode & LESS) != !(mode & GREATER);
    if (in[0]->stride == in[1]->stride && !ordered)
        return regular(0);
    if (!is_short(plan, instruction->in[subject]) || (bound->stride && in[0]->stride != in[1]->stride))
        return varying;
    /* The answer changes just below the bound or just above, and the lanes may lie all to one side. */
    unsigned spread = spread_of(plan, instruction->in[subject]);
    bool above = !(mode & EQUAL) == !(mode & (subject ? GREATER : LESS));
    if (ordered && !bound->stride && never_wraps(plan, instruction->in[subject]) && bound->known >= spread &&
        !low_bits(bound->bits + above, spread))
        return regular(0);
    return is_known(in[0]) && is_known(in[1]) ? varying : guarded(0, GUARD_NONE, subject, 0);
}

/* At least one operand is not uniform, and none is varying. */
static struct derivation derive_stride(const struct plan *plan, const struct instruction *instruction,
                                       const struct shape *const *in) {
    unsigned subject = !in[0]->stride;
    if (type_is_float(instruction->type) || type_is_float(instruction->source))
        return varying;
    if (instruction->op == OP_SELECT)
        return derive_selection(in, subject);
    if (!in[0]->stride && !in[1]->stride && !in[2]->stride)
        return regular(0);
    switch (instruction->op) {
    case OP_MOVE: return regular(in[0]->stride);
    case OP_ADD: return regular((uint64_t)in[0]->stride + in[1]->stride);
    case OP_SUBTRACT: return regular((uint64_t)in[0]->stride - in[1]->stride);
    case OP_NEGATE: return regular(-(uint64_t)in[0]->stride);
    case OP_MULTIPLY:
    case OP_MULTIPLY_ADD:
    case OP_MULTIPLY_WIDE: return derive_product(plan, instruction, in, subject);
    case OP_AND:
    case OP_OR:
    case OP_XOR: return derive_bitwise(plan, instruction, in, subject);
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT: return derive_shift(plan, instruction, in);
    case OP_DIVIDE:
    case OP_REMAINDER: return derive_division(plan, instruction, in);
    case OP_COMPARE: return derive_comparison(plan, instruction, in, subject);
    case OP_MIN:
    case OP_MAX:
        return in[!subject]->stride || !is_short(plan, instruction->in[subject])
                   ? varying
                   : guarded(in[subject]->stride, GUARD_EXTREME, subject, 0);
    case OP_CONVERT:
        return instruction->type == TYPE_U32
                   ? regular(in[0]->stride)
                   : unless_wrapping(plan, instruction, 0, instruction->source, in[0]->stride);
    default: return varying;
    }
}

static unsigned known_zeros(const struct shape *shape) {
    return smaller(shape->known, trailing_zeros(shape->bits));
}

static unsigned count_known_bits(const struct instruction *instruction, const struct shape *const *in) {
    unsigned all = smaller(smaller(in[0]->known, in[1]->known), in[2]->known);
    unsigned of_product = smaller(in[0]->known + known_zeros(in[1]), in[1]->known + known_zeros(in[0]));
    if (type_is_float(instruction->type) || type_is_float(instruction->source))
        return 0;
    if (all == 64)
        return 64;
    switch (instruction->op) {
    case OP_MOVE:
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
    case OP_OR:
    case OP_XOR:
    case OP_CONVERT: return all;
    case OP_MULTIPLY:
    case OP_MULTIPLY_WIDE:
    case OP_MULTIPLY_ADD: return smaller(of_product, in[2]->known);
    case OP_AND:
        for (int i = 0; i < 2; i++)
            if (in[i]->known == 64 && significant_bits(in[i]->bits) <= in[!i]->known)
                return 64;
        return larger(all, larger(known_zeros(in[0]), known_zeros(in[1])));
    case OP_SHIFT_LEFT:
        return in[1]->known == 64 ? smaller(in[0]->known + in[1]->bits, 64) : known_zeros(in[0]);
    case OP_SHIFT_RIGHT:
        return in[1]->known == 64 && in[1]->bits < in[0]->known ? in[0]->known - in[1]->bits : 0;
    default: return 0;
    }
}

/* The interpreter does the arithmetic. */
static uint64_t fold(const struct plan *plan, const struct instruction *instruction) {
    union {
        uint32_t narrow[WARP_SIZE];
        uint64_t wide[WARP_SIZE];
    } rows[4] = {0};
    for (int i = 0; i < 3; i++)
        if (bits_in(plan, instruction->in[i]) == 64)
            rows[1 + i].wide[0] = shape_of(plan, instruction->in[i])->bits;
        else
            rows[1 + i].narrow[0] = shape_of(plan, instruction->in[i])->bits;
    lane_function_for(instruction)(&rows[0], &rows[1], &rows[2], &rows[3], instruction);
    return bits_in(plan, instruction->out[0]) == 64 ? rows[0].wide[0] : rows[0].narrow[0];
}

struct derivation derive(const struct plan *plan, const struct instruction *instruction) {
    const struct shape *in[3];
    enum regularity worst = EXACT;
    bool all_uniform = true;
    for (int i = 0; i < 3; i++) {
        in[i] = shape_of(plan, instruction->in[i]);
        if (in[i]->regularity == UNSEEN)
            return (struct derivation){0};
        worst = larger(worst, in[i]->regularity);
        all_uniform &= is_uniform(in[i]);
    }
    struct derivation result = all_uniform        ? regular(0)
                               : worst == VARYING ? varying
                                                  : derive_stride(plan, instruction, in);
    struct shape *shape = &result.shape;
    unsigned bits = bits_in(plan, instruction->out[0]);
    shape->regularity = larger(shape->regularity, worst);
    shape->stride = bits == 32 ? (int32_t)shape->stride : shape->stride;
    unsigned known = shape->regularity == EXACT ? count_known_bits(instruction, in) : 0;
    if (known) {
        shape->known = known >= bits ? 64 : known;
        shape->bits = low_bits(fold(plan, instruction), shape->known);
    }
    return result;
}
