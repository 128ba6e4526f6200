/* The pure ops on floats, with the interpreter's bits. */
#include "cpu/kernel/compiler/writer.h"

#include "cpu/half.h"

#include <math.h>

#define SIGN 0x80000000u
#define EXPONENT 0x7f800000u

static const ll_value by_service = {0};

/* Whether the processor's flushing of subnormals would change its result. */
static bool minds_flushing(const struct instruction *instruction) {
    if (!op_is_pure(instruction->op) || instruction->flushes || instruction->lenient)
        return false;
    switch (instruction->op) {
    case OP_NEGATE:
    case OP_ABS:
    case OP_FLUSH:
    case OP_WIDEN:
    case OP_NARROW: return false;
    case OP_CONVERT: return type_is_float(instruction->type) && type_is_float(instruction->source);
    default: return type_is_float(instruction->type);
    }
}

/* Flushing by hand takes many instructions, but with the processor's help those that mind it take the
 * service. ARM processors flush a result that is subnormal before it is rounded, so they are asked only if it
 * pays well. */
bool should_flush(const struct plan *plan) {
    enum { COST_OF_SERVICE = 4, LEAST_ON_ARM = 4 };
    int gain = plan->is_x86 ? 0 : 1 - LEAST_ON_ARM;
    for (uint32_t i = plan->start_of[PER_THREAD]; i < plan->count; i++)
        gain += plan->code[i].flushes - COST_OF_SERVICE * minds_flushing(&plan->code[i]);
    return gain > 0;
}

static ll_value as_real(struct ll *ll, ll_value bits) {
    return ll_cast(ll, "bitcast", bits, bits.type.element == LL_I64 ? LL_F64 : LL_F32);
}

static ll_value as_bits(struct ll *ll, ll_value real) {
    return ll_cast(ll, "bitcast", real, real.type.element == LL_F64 ? LL_I64 : LL_I32);
}

static ll_value number_like(struct ll *ll, ll_value real, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return as_real(ll, real.type.element == LL_F64
                           ? ll_constant(ll_like(real, LL_I64), bits)
                           : ll_constant(ll_like(real, LL_I32), f32_to_bits((float)number)));
}

static uint64_t sign_bit_of(ll_value bits) {
    return (uint64_t)1 << (ll_bits(bits.type.element) - 1);
}

static ll_value sign_if(struct ll *ll, ll_value condition, ll_value bits) {
    ll_value lost = ll_with(ll, "lshr", ll_cast(ll, "sext", condition, LL_I32), 1);
    return ll_binary(ll, "and", bits, ll_not(ll, lost));
}

static ll_value flushed(struct ll *ll, ll_value bits) {
    return sign_if(ll, ll_test(ll, "eq", ll_with(ll, "and", bits, EXPONENT), 0), bits);
}

static bool is_never_subnormal(const struct plan *plan, value v) {
    const struct instruction *definition = definition_of(plan, v);
    const struct shape *shape = shape_of(plan, v);
    if (is_constant(shape))
        return shape->bits & EXPONENT || !(shape->bits & ~SIGN);
    return definition && (definition->flushes || definition->op == OP_FLUSH ||
                          (definition->op == OP_CONVERT && !type_is_float(definition->source) &&
                           type_is_float(definition->type)));
}

static ll_value flushed_operand(struct writer *w, const struct instruction *instruction, const ll_value *in,
                                int i) {
    return is_never_subnormal(w->plan, instruction->in[i]) ? in[i] : flushed(w->ll, in[i]);
}

static ll_value calculate(struct ll *ll, enum op op, const ll_value *x) {
    static const char *const names[OP_COUNT] = {
        [OP_ADD] = "fadd", [OP_SUBTRACT] = "fsub", [OP_MULTIPLY] = "fmul", [OP_DIVIDE] = "fdiv"};
    return op == OP_MULTIPLY_ADD ? ll_intrinsic(ll, "fma", 3, x) : ll_binary(ll, names[op], x[0], x[1]);
}

/* LLVM folds what has no effect on a normal number, and constants, without flushing. */
static bool may_be_folded(const struct instruction *instruction, const ll_value *in) {
    bool all = true, any = false;
    for (int i = 0; i < 3 && instruction->in[i]; i++) {
        uint32_t size = in[i].bits & ~SIGN;
        bool is_factor = instruction->op >= OP_MULTIPLY && i < 2;
        all &= in[i].form == LL_CONSTANT;
        any |= in[i].form == LL_CONSTANT &&
               ((size && !(size & EXPONENT)) ||
                (is_factor ? size == f32_to_bits(1) && (i || instruction->op != OP_DIVIDE)
                           : !size && instruction->op != OP_MULTIPLY_ADD));
    }
    return all || any;
}

static ll_value calculate_flushing(struct writer *w, const struct instruction *instruction,
                                   const ll_value *in) {
    struct ll *ll = w->ll;
    bool by_processor = w->plan->flushes && !may_be_folded(instruction, in);
    ll_value x[3] = {0};
    for (int i = 0; i < 3 && instruction->in[i]; i++)
        x[i] = as_real(ll, by_processor ? in[i] : flushed_operand(w, instruction, in, i));
    ll_value result = as_bits(ll, calculate(ll, instruction->op, x));
    if (by_processor)
        return result;
    if (instruction->op <= OP_SUBTRACT)
        return flushed(ll, result);
    /* A result that reaches the least normal number only for want of digits is flushed too. */
    for (int i = 0; i < 3 && instruction->in[i]; i += 2)
        x[i] = ll_binary(ll, "fadd", x[i], x[i]);
    ll_value doubled = as_bits(ll, calculate(ll, instruction->op, x));
    return sign_if(ll, ll_test(ll, "slt", ll_with(ll, "and", doubled, ~SIGN), f32_to_bits(0x1p-125f)),
                   result);
}

static bool is_op_with(const struct plan *plan, const struct instruction *instruction, enum op op,
                       float number) {
    return instruction && instruction->op == op && instruction->type == TYPE_F32 &&
           is_constant(shape_of(plan, instruction->in[1])) &&
           shape_of(plan, instruction->in[1])->bits == f32_to_bits(number);
}

/* expf rounds down a large constant plus a small product, in which case a second fma has the error's sign. */
static ll_value add_product_rounding_down(struct writer *w, const struct instruction *instruction,
                                          const ll_value *in) {
    struct ll *ll = w->ll;
    const struct instruction *upper = definition_of(w->plan, instruction->in[0]);
    if (instruction->op != OP_MULTIPLY_ADD || instruction->rounding != ROUND_DOWN || instruction->flushes ||
        !is_op_with(w->plan, upper, OP_MIN, 1) ||
        !is_op_with(w->plan, definition_of(w->plan, upper->in[0]), OP_MAX, 0) ||
        !is_constant(shape_of(w->plan, instruction->in[1])) ||
        !is_constant(shape_of(w->plan, instruction->in[2])))
        return by_service;
    float factor = f32_from_bits(in[1].bits), addend = f32_from_bits(in[2].bits);
    if (!(factor > 0 && 2 * factor < addend && addend < 0x1p100f))
        return by_service;
    ll_value x[3] = {as_real(ll, in[0]), as_real(ll, in[1]), as_real(ll, in[2])};
    ll_value nearest = calculate(ll, OP_MULTIPLY_ADD, x);
    x[2] = ll_binary(ll, "fsub", x[2], nearest);
    ll_value error = as_bits(ll, calculate(ll, OP_MULTIPLY_ADD, x));
    return ll_binary(ll, "add", as_bits(ll, nearest), ll_with(ll, "ashr", error, 31));
}

static bool is_constant_number(ll_value bits) {
    uint64_t infinity = bits.type.element == LL_I64 ? (uint64_t)0x7ff << 52 : EXPONENT;
    return bits.form == LL_CONSTANT && !bits.stride && (bits.bits & ~sign_bit_of(bits)) <= infinity;
}

/* A NaN loses, and -0 is below 0. */
static ll_value extreme(struct writer *w, bool least, ll_value a, ll_value b) {
    struct ll *ll = w->ll;
    ll_value first = is_constant_number(a) ? b : a, second = is_constant_number(a) ? a : b;
    ll_value x = as_real(ll, first), y = as_real(ll, second);
    if (!is_constant_number(second))
        y = ll_select(ll, ll_compare(ll, "uno", y, y), x, y);
    else if (!w->plan->is_x86) /* LLVM would use fmaxnm, with which a signalling NaN wins. */
        x = as_real(ll, ll_select(ll, ll_compare(ll, "uno", x, x), second, first));
    ll_value result = as_bits(ll, ll_select(ll, ll_compare(ll, least ? "olt" : "ogt", x, y), x, y));
    if (is_constant_number(second) && second.bits != (least ? 0 : sign_bit_of(second)))
        return result;
    ll_value equal = ll_cast(ll, "sext", ll_compare(ll, "oeq", x, y), first.type.element);
    return least ? ll_binary(ll, "or", result, ll_binary(ll, "and", equal, first))
                 : ll_binary(ll, "and", result, ll_binary(ll, "or", ll_not(ll, equal), first));
}

static ll_value to_integer(struct ll *ll, ll_value x, enum type type) {
    struct ll_type integer = ll_like(x, element_of_size(size_of_type(type)));
    bool is_signed = type_is_signed(type);
    unsigned digits = ll_bits(integer.element) - is_signed;
    uint64_t greatest = UINT64_MAX >> (64 - digits);
    ll_value zero = number_like(ll, x, 0), least = is_signed ? number_like(ll, x, -ldexp(1, digits)) : zero;
    ll_value too_great = ll_compare(ll, "oge", x, number_like(ll, x, ldexp(1, digits)));
    x = ll_select(ll, ll_compare(ll, "olt", x, least), least, x);
    x = ll_select(ll, ll_compare(ll, "olt", x, number_like(ll, x, ldexp(1, digits))), x, zero);
    return ll_select(ll, too_great, ll_constant(integer, greatest),
                     ll_cast(ll, is_signed ? "fptosi" : "fptoui", x, integer.element));
}

static ll_value convert_real(struct ll *ll, const struct instruction *instruction, ll_value in) {
    enum ll_element real = instruction->type == TYPE_F64 ? LL_F64 : LL_F32;
    if (!type_is_float(instruction->type))
        return to_integer(ll, as_real(ll, in), instruction->type);
    if (type_is_float(instruction->source))
        return as_bits(ll, ll_cast(ll, real == LL_F64 ? "fpext" : "fptrunc", as_real(ll, in), real));
    return as_bits(ll, ll_cast(ll, type_is_signed(instruction->source) ? "sitofp" : "uitofp", in, real));
}

static ll_value widen(struct writer *w, enum format format, ll_value bits) {
    struct ll *ll = w->ll;
    if (format == FORMAT_BF16)
        return ll_with(ll, "shl", bits, 16);
    if (format != FORMAT_F16 || !w->plan->has_f16)
        return by_service;
    ll_value half = ll_cast(ll, "bitcast", ll_resize(ll, bits, LL_I16, false), LL_F16);
    return as_bits(ll, ll_cast(ll, "fpext", half, LL_F32));
}

/* Of the two neighbours of an inexact result, the odd one can be rounded again without harm. */
static ll_value to_odd_f32(struct ll *ll, ll_value bits) {
    ll_value nearest = ll_cast(ll, "fptrunc", as_real(ll, bits), LL_F32),
             back = ll_cast(ll, "fpext", nearest, LL_F64);
    ll_value inexact = ll_compare(ll, "one", back, as_real(ll, bits));
    ll_value outward =
        ll_both(ll, inexact, ll_compare(ll, "sgt", ll_binary(ll, "sub", as_bits(ll, back), bits), ll_i64(0)));
    ll_value inward = ll_binary(ll, "add", as_bits(ll, nearest), ll_cast(ll, "sext", outward, LL_I32));
    return ll_binary(ll, "or", inward, ll_cast(ll, "zext", inexact, LL_I32));
}

static ll_value narrow(struct writer *w, const struct instruction *instruction, ll_value bits) {
    struct ll *ll = w->ll;
    if (instruction->type == TYPE_F64 && instruction->mode == FORMAT_F16 && w->plan->has_f16)
        bits = to_odd_f32(ll, bits);
    ll_value result, real = as_real(ll, bits);
    if (instruction->type == TYPE_F32 && instruction->mode == FORMAT_BF16) {
        ll_value odd = ll_with(ll, "and", ll_with(ll, "lshr", bits, 16), 1);
        result = ll_with(ll, "lshr", ll_binary(ll, "add", ll_with(ll, "add", bits, 0x7fff), odd), 16);
    } else if (instruction->mode == FORMAT_F16 && w->plan->has_f16) {
        result = ll_resize(ll, ll_cast(ll, "bitcast", ll_cast(ll, "fptrunc", real, LL_F16), LL_I16), LL_I32,
                           false);
    } else {
        return by_service;
    }
    return ll_select(ll, ll_compare(ll, "uno", real, real), ll_constant(result.type, 0x7fff), result);
}

ll_value compute_real(struct writer *w, const struct instruction *instruction, const ll_value *in) {
    static const char *const relations[] = {"false", "olt", "oeq", "ole", "ogt", "one", "oge", "ord",
                                            "uno",   "ult", "ueq", "ule", "ugt", "une", "uge", "true"};
    static const char *const roundings[] = {"rint", "trunc", "floor", "ceil"};
    struct ll *ll = w->ll;
    enum op op = instruction->op;
    if ((w->plan->flushes && minds_flushing(instruction)) ||
        (!w->plan->has_fma && (op == OP_MULTIPLY_ADD || op == OP_ROUND)))
        return by_service;
    /* LLVM takes NEON's vectors through f64, which rounds twice. */
    if (!w->plan->is_x86 && op == OP_CONVERT && instruction->type == TYPE_F32 &&
        (instruction->source == TYPE_S64 || instruction->source == TYPE_U64))
        return by_service;
    if (instruction->rounding && op != OP_ROUND)
        return add_product_rounding_down(w, instruction, in);
    if (instruction->flushes)
        return calculate_flushing(w, instruction, in);
    ll_value x[3] = {0};
    for (int i = 0; i < 3 && instruction->in[i]; i++)
        x[i] = as_real(ll, in[i]);
    switch (op) {
    case OP_MIN:
    case OP_MAX: return extreme(w, op == OP_MIN, in[0], in[1]);
    case OP_NEGATE: return ll_with(ll, "xor", in[0], sign_bit_of(in[0]));
    case OP_ABS: return ll_with(ll, "and", in[0], sign_bit_of(in[0]) - 1);
    case OP_COMPARE: return ll_compare(ll, relations[instruction->mode], x[0], x[1]);
    case OP_CONVERT: return convert_real(ll, instruction, in[0]);
    case OP_ROUND: return as_bits(ll, ll_intrinsic(ll, roundings[instruction->rounding], 1, x));
    case OP_SQRT: return as_bits(ll, ll_intrinsic(ll, "sqrt", 1, x));
    case OP_FLUSH: return flushed_operand(w, instruction, in, 0);
    case OP_WIDEN: return widen(w, instruction->mode, in[0]);
    case OP_NARROW: return narrow(w, instruction, in[0]);
    default: return as_bits(ll, calculate(ll, op, x));
    }
}
