/* Moves, and conversions between types. */
#include "cpu/kernel/ptx/translator.h"

static const struct ptx_type *part_type(struct translator *t, int count) {
    int bits = type_at(t, 0)->bits / count;
    if (count == 3 || bits < 8)
        malformed(t, "its vector has the wrong length");
    return ptx_type_named(bits == 32 ? ".b32" : bits == 16 ? ".b16" : ".b8");
}

static value pack(struct translator *t, const struct operand *vector) {
    const struct ptx_type *part = part_type(t, vector->count);
    value parts[4] = {0};
    for (int i = 0; i < vector->count; i++)
        parts[i] = read_bits(t, &vector->terms[i], part);
    value low = concatenate(t, parts[0], parts[1], part->bits);
    return vector->count == 2
               ? low
               : concatenate(t, low, concatenate(t, parts[2], parts[3], part->bits), 2 * part->bits);
}

static void unpack(struct translator *t, const struct operand *vector, value whole) {
    int bits = part_type(t, vector->count)->bits;
    enum type type = unsigned_type(size_of(t, whole));
    for (int i = vector->count; i--;) /* the first part may be `whole` itself, so it is written last */
        write_term(t, &vector->terms[i], TYPE_U32,
                   resize(t, TYPE_U32, with_constant(t, OP_SHIFT_RIGHT, type, whole, i * bits)));
}

static void move(struct translator *t) {
    const struct operand *to = &t->statement.operands[0], *from = &t->statement.operands[1];
    const struct ptx_type *type = type_at(t, 0);
    value whole = from->shape == OPERAND_VECTOR ? pack(t, from) : read_bits(t, plain_term(t, 1), type);
    if (to->shape == OPERAND_VECTOR)
        unpack(t, to, whole);
    else
        write_term(t, plain_term(t, 0), type->held_as, whole);
}

static void move_128_bits(struct translator *t) {
    split_128_bits(t);
    const struct operand *to = &t->statement.operands[0], *from = &t->statement.operands[1];
    if (to->count != 2 || from->count != 2)
        unsupported(t);
    for (int i = 0; i < 2; i++)
        write_term(t, &to->terms[i], TYPE_U64, read_bits(t, &from->terms[i], type_at(t, 0)));
}

static uint64_t greatest(const struct ptx_type *type) {
    return UINT64_MAX >> (64 - type->bits + (type->kind == KIND_SIGNED));
}

/* Limits a number held as `type`, and no greater than `most`, to the range of `to`. */
static value saturate(struct translator *t, value number, enum type type, uint64_t most,
                      const struct ptx_type *to) {
    if (type_is_signed(type) && (to->kind != KIND_SIGNED || greatest(to) < most))
        number = with_constant(t, OP_MAX, type, number, to->kind == KIND_SIGNED ? ~greatest(to) : 0);
    return greatest(to) < most ? with_constant(t, OP_MIN, type, number, greatest(to)) : number;
}

static value integer_to_integer(struct translator *t, const struct ptx_type *to,
                                const struct ptx_type *from) {
    value number = read_as(t, plain_term(t, 1), from);
    if (has(t, ".sat"))
        number = saturate(t, number, from->held_as, greatest(from), to);
    return extend(t, to->held_as, convert(t, to->held_as, from->held_as, number), to->bits);
}

static enum type real_type(const struct ptx_type *type) {
    return type->kind == KIND_FLOAT ? type->held_as : TYPE_F32;
}

static value read_real(struct translator *t, const struct ptx_type *from, int operand, int element) {
    bool flush = has(t, ".ftz") && from->kind == KIND_FLOAT && type_at(t, 0)->kind != KIND_SMALL_FLOAT;
    return to_real(t, read_bits(t, plain_term(t, operand), from), from, element, flush);
}

static value to_integral(struct translator *t, enum type type, value real, enum rounding rounding) {
    return emit(t, (struct instruction){.op = OP_ROUND, .type = type, .rounding = rounding, .in = {real}});
}

static value real_to_integer(struct translator *t, const struct ptx_type *to, const struct ptx_type *from) {
    enum type type = real_type(from);
    enum rounding rounding = require(t, ".rni .rzi .rmi .rpi");
    has(t, ".sat"); /* it always does */
    value real = read_real(t, from, 1, 0);
    value number = convert(t, to->held_as, type,
                           rounding == ROUND_TO_ZERO ? real : to_integral(t, type, real, rounding));
    if (to->bits < 32)
        number = saturate(t, number, to->held_as, INT32_MAX, to);
    if (to->bits < 64 && type != TYPE_F64)
        return number;
    value top_bit = constant(t, to->held_as, (to->kind == KIND_SIGNED ? UINT64_MAX : 1) << (to->bits - 1));
    return choose(t, compare(t, UNORDERED, type, real, real), top_bit, number);
}

static value limit_to_finite(struct translator *t, enum type type, value real, enum format format) {
    static const double limits[] = {65504, 0x1.fep127, 0x1.ffcp127, 448, 57344};
    value above = real_constant(t, type, limits[format]), below = real_constant(t, type, -limits[format]);
    real = choose(t, compare(t, GREATER, type, real, above), above, real);
    return choose(t, compare(t, LESS, type, real, below), below, real);
}

static value finish_real(struct translator *t, value real, enum type type, const struct ptx_type *to) {
    bool needs_limit = to->kind == KIND_SMALL_FLOAT && to->format >= FORMAT_E4M3;
    if (to->kind == KIND_SMALL_FLOAT && has(t, ".satfinite"))
        real = limit_to_finite(t, type, real, to->format);
    else if (needs_limit)
        unsupported(t);
    return from_real(t, clamp_real(t, type, real), type, to, to->kind == KIND_FLOAT && has(t, ".ftz"));
}

static value integer_to_real(struct translator *t, const struct ptx_type *to, const struct ptx_type *from) {
    struct instruction conversion = {.op = OP_CONVERT,
                                     .type = to->kind == KIND_FLOAT ? to->held_as : TYPE_F64,
                                     .source = from->held_as,
                                     .rounding = t->rounding,
                                     .in = {read_as(t, plain_term(t, 1), from)}};
    bool rounds_twice = to->kind == KIND_SMALL_FLOAT && from->bits == 64;
    value real = rounds_twice ? round_to_odd(t, conversion) : emit(t, conversion);
    if (from->kind == KIND_UNSIGNED && t->rounding == ROUND_DOWN) /* some compilers' code makes -0 of 0 */
        real = unary(t, OP_ABS, conversion.type, real);
    return finish_real(t, real, conversion.type, to);
}

/* A pair comes from a pair, or from two operands of which the upper is the first. */
static value real_to_real(struct translator *t, const struct ptx_type *to, const struct ptx_type *from) {
    int integral = which(t, ".rni .rzi .rmi .rpi");
    value results[2] = {0};
    for (int element = 0; element < to->elements; element++) {
        value real = from->elements == 2 ? read_real(t, from, 1, element)
                                         : read_real(t, from, to->elements - element, 0);
        if (integral >= 0)
            real = to_integral(t, real_type(from), real, integral);
        results[element] = finish_real(t, real, real_type(from), to);
    }
    return to->elements == 2 ? concatenate(t, results[0], results[1], to->bits / 2) : results[0];
}

static void convert_type(struct translator *t) {
    const struct ptx_type *to = type_at(t, 0), *from = type_at(t, 1);
    if (has(t, ".pack")) {
        write_term(t, plain_term(t, 0), TYPE_U32, saturate_and_pack(t));
        return;
    }
    bool to_real = to->kind & KIND_REAL, from_real = from->kind & KIND_REAL;
    if (!(from->kind & KIND_NUMBER) || from->elements > to->elements || (to->elements == 2 && !from_real) ||
        t->statement.operand_count != 1 + to->elements / from->elements)
        unsupported(t);
    if (to_real) {
        bool is_tf32 = to->kind == KIND_SMALL_FLOAT && to->format == FORMAT_TF32;
        int rounding = which(t, is_tf32 ? ".rn .rz .rm .rp .rna" : ".rn .rz .rm .rp");
        t->rounding = rounding < 0 ? ROUND_NEAREST : rounding;
    }
    value result = to_real ? (from_real ? real_to_real : integer_to_real)(t, to, from)
                           : (from_real ? real_to_integer : integer_to_integer)(t, to, from);
    write_term(t, plain_term(t, 0), to->held_as, result);
}

const struct form conversion_forms[] = {
    {"mov", KIND_DATA | KIND_PRED, "..", move, NULL, 0, NULL},
    {"mov", KIND_NONE, "..", move_128_bits, NULL, 0, NULL},
    {"cvt", KIND_NUMBER, "..??", convert_type, NULL, 0, NULL},
    {0},
};
