/* Floating-point arithmetic. Floats of 16 bits are computed in a wider type, an element at a time. */
#include "cpu/kernel/ptx/translator.h"

#include <math.h>

static value flush_half(struct translator *t, value bits, enum format format) {
    value exponent = with_constant(t, OP_AND, TYPE_U32, bits, format == FORMAT_F16 ? 0x7c00 : 0x7f80);
    value sign = with_constant(t, OP_AND, TYPE_U32, bits, 0x8000);
    return choose(t, compare_constant(t, EQUAL, TYPE_U32, exponent, 0), sign, bits);
}

value to_real(struct translator *t, value bits, const struct ptx_type *type, int element, bool flush) {
    if (type->kind == KIND_FLOAT) {
        t->lenient |= flush && type->bits == 32;
        return flush && type->bits == 32 ? unary(t, OP_FLUSH, TYPE_F32, bits) : bits;
    }
    if (type->format == FORMAT_TF32)
        unsupported(t);
    bits = with_constant(t, OP_SHIFT_RIGHT, TYPE_U32, bits, element * type->bits / 2);
    bits = flush ? flush_half(t, bits, type->format) : bits;
    return emit(t,
                (struct instruction){.op = OP_WIDEN, .type = TYPE_F32, .mode = type->format, .in = {bits}});
}

static value narrowed(struct translator *t, value real, enum type real_type, const struct ptx_type *type) {
    struct instruction narrowing = {.op = OP_NARROW, .type = real_type, .mode = type->format};
    if (type->kind == KIND_FLOAT)
        narrowing = (struct instruction){.op = OP_CONVERT, .type = type->held_as, .source = real_type};
    narrowing.rounding = t->rounding;
    narrowing.in[0] = real;
    return emit(t, narrowing);
}

value from_real(struct translator *t, value real, enum type real_type, const struct ptx_type *type,
                bool flush) {
    if (type->held_as == real_type)
        return to_real(t, real, type, 0, flush);
    value bits = narrowed(t, real, real_type, type);
    if (!flush || type->held_as == TYPE_F64)
        return bits;
    /* What counts is the result as if it had all its digits, which its double does. */
    bool is_f32 = type->kind == KIND_FLOAT;
    uint32_t sign = is_f32 ? 0x80000000 : 0x8000;
    uint32_t twice_least_normal = is_f32 ? 0x1000000 : type->format == FORMAT_F16 ? 0x800 : 0x100;
    value doubled = narrowed(t, binary(t, OP_ADD, real_type, real, real), real_type, type);
    value tiny = compare_constant(t, LESS, TYPE_U32, with_constant(t, OP_AND, TYPE_U32, doubled, sign - 1),
                                  twice_least_normal);
    return choose(t, tiny, with_constant(t, OP_AND, TYPE_U32, bits, sign), bits);
}

static value is_nan(struct translator *t, enum type type, value a, value b) {
    return compare(t, UNORDERED, type, a, b);
}

value clamp_real(struct translator *t, enum type type, value real) {
    bool saturates = has(t, ".sat");
    if (!saturates && !has(t, ".relu"))
        return real;
    value positive = with_constant(t, OP_MAX, type, real, 0);
    if (saturates)
        return binary(t, OP_MIN, type, positive, real_constant(t, type, 1));
    return choose(t, is_nan(t, type, real, real), real, positive);
}

/* Of the two neighbours of an inexact result, the odd one can be rounded again without harm. */
value round_to_odd(struct translator *t, struct instruction giving_f64) {
    giving_f64.rounding = ROUND_DOWN;
    value below = emit(t, giving_f64);
    giving_f64.rounding = ROUND_UP;
    value above = emit(t, giving_f64);
    value last_bit = with_constant(t, OP_AND, TYPE_U64, below, 1);
    return choose(t, compare_constant(t, EQUAL, TYPE_U64, last_bit, 0), above, below);
}

static void translate_real(struct translator *t) {
    const struct form *form = t->statement.form;
    const struct ptx_type *type = type_at(t, 0);
    bool small = type->kind == KIND_SMALL_FLOAT, flush = has(t, ".ftz");
    if (small && type->format > FORMAT_BF16)
        unsupported(t);
    int rounding = which(t, small ? ".rn" : ".rn .rz .rm .rp");
    t->rounding = rounding < 0 ? ROUND_NEAREST : rounding;
    enum type natural = small ? TYPE_F32 : type->held_as;
    /* Rounding to f32 first does no harm to a sum or a product, but would to both fused. */
    t->type = small && form->op == OP_MULTIPLY_ADD ? TYPE_F64 : natural;
    t->flushes = flush && type->held_as == TYPE_F32 && form->op >= OP_ADD && form->op <= OP_DIVIDE;
    flush &= !t->flushes;
    t->lenient = small && type->format == FORMAT_F16; /* too coarse for what is subnormal in f32 */
    value results[2] = {0};
    for (int element = 0; element < type->elements; element++) {
        value in[3] = {0};
        for (int i = 1; form->operands[i]; i++) {
            value real = to_real(t, read_bits(t, plain_term(t, i), type), type, element, flush);
            in[i - 1] = convert(t, t->type, natural, real);
        }
        results[element] = from_real(t, clamp_real(t, t->type, form->compute(t, in)), t->type, type, flush);
    }
    value result = type->elements == 2 ? concatenate(t, results[0], results[1], 16) : results[0];
    write_term(t, plain_term(t, 0), type->held_as, result);
}

static void translate_approximate(struct translator *t) {
    require(t, ".approx");
    translate_real(t);
}

static void translate_exp2(struct translator *t) {
    if (type_at(t, 0)->held_as == TYPE_F32 && has(t, ".approx") && has(t, ".ftz"))
        write_term(t, plain_term(t, 0), TYPE_F32, approximate_flushed_exp2(t, read_operand(t, 1, ".f32")));
    else
        translate_approximate(t);
}

static value fused(struct translator *t, const value *in) {
    const struct ptx_type *type = type_at(t, 0);
    if (type->kind == KIND_SMALL_FLOAT && type->format == FORMAT_BF16)
        return round_to_odd(
            t, (struct instruction){.op = OP_MULTIPLY_ADD, .type = TYPE_F64, .in = {in[0], in[1], in[2]}});
    return compute_op(t, in);
}

static uint64_t sign_bit(const struct translator *t) {
    return (uint64_t)1 << (t->type == TYPE_F32 ? 31 : 63);
}

static value with_sign_of(struct translator *t, value sign, value magnitude) {
    return binary(t, OP_OR, t->type, with_constant(t, OP_AND, t->type, sign, sign_bit(t)),
                  with_constant(t, OP_AND, t->type, magnitude, sign_bit(t) - 1));
}

static value copy_sign(struct translator *t, const value *in) {
    return with_sign_of(t, in[0], in[1]);
}

static value extreme(struct translator *t, const value *in) {
    value a = in[0], b = in[1];
    if (has(t, ".abs")) {
        a = unary(t, OP_ABS, t->type, a);
        b = unary(t, OP_ABS, t->type, b);
    }
    value result = binary(t, t->statement.form->op, t->type, a, b);
    if (has(t, ".xorsign"))
        result = with_sign_of(t, binary(t, OP_XOR, t->type, in[0], in[1]), result);
    return has(t, ".NaN") ? choose(t, is_nan(t, t->type, a, b), real_constant(t, t->type, NAN), result)
                          : result;
}

static value divide(struct translator *t, const value *in) {
    value divisor = in[1];
    if (has(t, ".approx")) { /* it multiplies by the reciprocal, which is 0 if it would be subnormal */
        value huge = compare(t, GREATER, t->type, unary(t, OP_ABS, t->type, divisor),
                             real_constant(t, t->type, 0x1p126));
        divisor = choose(
            t, huge, binary(t, OP_MULTIPLY, t->type, divisor, real_constant(t, t->type, INFINITY)), divisor);
    }
    return compute_op(t, (value[]){in[0], divisor, 0});
}

/* The approximations of f64 with .ftz read and write only the upper word, and flush both. */
static value coarse(struct translator *t, value a) {
    if (t->type != TYPE_F64 || !has(t, ".ftz"))
        return a;
    value tiny =
        compare(t, LESS, TYPE_F64, unary(t, OP_ABS, TYPE_F64, a), real_constant(t, TYPE_F64, 0x1p-1022));
    return binary(t, OP_AND, TYPE_U64, a,
                  choose(t, tiny, constant(t, TYPE_U64, sign_bit(t)), constant(t, TYPE_U64, ~0ull << 32)));
}

static value reciprocal(struct translator *t, const value *in) {
    return coarse(t, compute_op(t, (value[]){real_constant(t, t->type, 1), coarse(t, in[0]), 0}));
}

static value reciprocal_root(struct translator *t, const value *in) {
    value root = unary(t, OP_SQRT, t->type, coarse(t, in[0]));
    return coarse(t, binary(t, OP_DIVIDE, t->type, real_constant(t, t->type, 1), root));
}

const struct form real_forms[] = {
    {"add", KIND_REAL, "TTT", translate_real, compute_op, OP_ADD, NULL},
    {"sub", KIND_REAL, "TTT", translate_real, compute_op, OP_SUBTRACT, NULL},
    {"mul", KIND_REAL, "TTT", translate_real, compute_op, OP_MULTIPLY, NULL},
    {"fma", KIND_REAL, "TTTT", translate_real, fused, OP_MULTIPLY_ADD, NULL},
    {"mad", KIND_FLOAT, "TTTT", translate_real, fused, OP_MULTIPLY_ADD, NULL},
    {"div", KIND_FLOAT, "TTT", translate_real, divide, OP_DIVIDE, ".full"},
    {"rcp", KIND_FLOAT, "TT", translate_real, reciprocal, OP_DIVIDE, ".approx"},
    {"sqrt", KIND_FLOAT, "TT", translate_real, compute_op, OP_SQRT, ".approx"},
    {"abs", KIND_REAL, "TT", translate_real, compute_op, OP_ABS, NULL},
    {"neg", KIND_REAL, "TT", translate_real, compute_op, OP_NEGATE, NULL},
    {"min", KIND_REAL, "TTT", translate_real, extreme, OP_MIN, NULL},
    {"max", KIND_REAL, "TTT", translate_real, extreme, OP_MAX, NULL},
    {"copysign", KIND_FLOAT, "TTT", translate_real, copy_sign, 0, NULL},
    {"rsqrt", KIND_FLOAT, "TT", translate_approximate, reciprocal_root, 0, NULL},
    {"ex2", KIND_REAL, "TT", translate_exp2, approximate_exp2, 0, NULL},
    {"lg2", KIND_FLOAT, "TT", translate_approximate, approximate_log2, 0, NULL},
    {"sin", KIND_FLOAT, "TT", translate_approximate, approximate_sin, 0, NULL},
    {"cos", KIND_FLOAT, "TT", translate_approximate, approximate_cos, 0, NULL},
    {"tanh", KIND_REAL, "TT", translate_approximate, approximate_tanh, 0, NULL},
    {0},
};
