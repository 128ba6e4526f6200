/* Integer arithmetic, logic and bit fields. Operands of 16 bits arrive extended to 32. */
#include "cpu/kernel/ptx/translator.h"

static int bits_of(const struct translator *t) {
    return type_at(t, 0)->bits;
}

static void require_whole_words(const struct translator *t) {
    if (bits_of(t) < 32)
        unsupported(t);
}

static value widen(struct translator *t, value a) {
    return convert(t, TYPE_S64, t->type, a);
}

static value saturated_sum(struct translator *t, enum op op, value a, value b) {
    if (t->type != TYPE_S32 || bits_of(t) != 32)
        unsupported(t);
    value sum = binary(t, op, TYPE_S64, widen(t, a), widen(t, b));
    sum = with_constant(t, OP_MAX, TYPE_S64, sum, (uint64_t)INT32_MIN);
    return resize(t, TYPE_S32, with_constant(t, OP_MIN, TYPE_S64, sum, INT32_MAX));
}

static value add_and_carry(struct translator *t, value a, value b, value *carry) {
    value total = binary(t, OP_ADD, t->type, a, b);
    *carry = compare(t, LESS, unsigned_type(size_of(t, a)), total, a);
    return total;
}

/* As on GPUs, a subtraction adds the complement, so it carries unless it borrows. nvcc's division of 128 bits
 * counts on that. */
static value sum(struct translator *t, enum op op, value a, value b, bool with_carry) {
    if (has(t, ".sat"))
        return saturated_sum(t, op, a, b);
    if (!with_carry && !has(t, ".cc"))
        return binary(t, op, unsigned_type(size_of(t, a)), a, b);
    require_whole_words(t);
    value carry, second_carry, one = constant(t, t->type, 1);
    value result = add_and_carry(t, a, op == OP_ADD ? b : invert(t, b), &carry);
    if (with_carry || op == OP_SUBTRACT) {
        value carried_in = with_carry ? choose(t, t->carry, one, constant(t, t->type, 0)) : one;
        result = add_and_carry(t, result, carried_in, &second_carry);
        carry = binary(t, OP_OR, TYPE_PRED, carry, second_carry);
    }
    if (has(t, ".cc"))
        emit(t, (struct instruction){.op = OP_MOVE, .type = TYPE_PRED, .out = {t->carry}, .in = {carry}});
    return result;
}

static value add(struct translator *t, const value *in) {
    return sum(t, t->statement.form->op, in[0], in[1], false);
}

static value add_carry(struct translator *t, const value *in) {
    return sum(t, t->statement.form->op, in[0], in[1], true);
}

static value multiply(struct translator *t, const value *in) {
    static const enum op ops[] = {OP_MULTIPLY, OP_MULTIPLY_HIGH, OP_MULTIPLY_WIDE};
    enum op op = ops[require(t, bits_of(t) == 64 ? ".lo .hi" : ".lo .hi .wide")];
    if (bits_of(t) >= 32)
        return binary(t, op, t->type, in[0], in[1]);
    value product = binary(t, OP_MULTIPLY, t->type, in[0], in[1]);
    return with_constant(t, OP_SHIFT_RIGHT, t->type, product, op == OP_MULTIPLY_HIGH ? 16 : 0);
}

static value multiply_add(struct translator *t, const value *in) {
    if (has(t, ".lo") && !has(t, ".cc"))
        return ternary(t, OP_MULTIPLY_ADD, t->type, in[0], in[1], in[2]);
    return sum(t, OP_ADD, multiply(t, in), in[2], false);
}

static value multiply_add_carry(struct translator *t, const value *in) {
    return sum(t, OP_ADD, multiply(t, in), in[2], true);
}

static value multiply_24(struct translator *t, const value *in) {
    if (bits_of(t) != 32)
        unsupported(t);
    value a = extend(t, t->type, in[0], 24), b = extend(t, t->type, in[1], 24);
    if (require(t, ".lo .hi") == 0)
        return binary(t, OP_MULTIPLY, t->type, a, b);
    value product = binary(t, OP_MULTIPLY_WIDE, t->type, a, b);
    return resize(t, TYPE_U32, with_constant(t, OP_SHIFT_RIGHT, TYPE_U64, product, 16));
}

static value multiply_add_24(struct translator *t, const value *in) {
    return sum(t, OP_ADD, multiply_24(t, in), in[2], false);
}

static value add_difference(struct translator *t, const value *in) {
    value high = binary(t, OP_MAX, t->type, in[0], in[1]), low = binary(t, OP_MIN, t->type, in[0], in[1]);
    return binary(t, OP_ADD, t->type, binary(t, OP_SUBTRACT, t->type, high, low), in[2]);
}

static value element(struct translator *t, enum type type, value packed, int index, int bits) {
    return extend(t, type, with_constant(t, OP_SHIFT_RIGHT, TYPE_U32, packed, index * bits), bits);
}

static value dot_product(struct translator *t, const value *in, int count, int first_byte) {
    value total = in[2];
    for (int i = 0; i < count; i++)
        total = ternary(t, OP_MULTIPLY_ADD, TYPE_U32, element(t, t->type, in[0], i, 32 / count),
                        element(t, type_at(t, 1)->held_as, in[1], first_byte + i, 8), total);
    return total;
}

static value dot_4(struct translator *t, const value *in) {
    return dot_product(t, in, 4, 0);
}

static value dot_2(struct translator *t, const value *in) {
    return dot_product(t, in, 2, 2 * require(t, ".lo .hi"));
}

static value extreme(struct translator *t, const value *in) {
    value result = compute_op(t, in);
    return has(t, ".relu") ? with_constant(t, OP_MAX, t->type, result, 0) : result;
}

static value bitwise_not(struct translator *t, const value *in) {
    return invert(t, in[0]);
}

static value logical_not(struct translator *t, const value *in) {
    return choose(t, compare_constant(t, EQUAL, t->type, in[0], 0), constant(t, t->type, 1),
                  constant(t, t->type, 0));
}

static value on_whole_words(struct translator *t, const value *in) {
    require_whole_words(t);
    return compute_op(t, in);
}

static value find_top_bit(struct translator *t, const value *in) {
    require_whole_words(t);
    int top = bits_of(t) - 1;
    value bits = in[0];
    if (type_is_signed(t->type))
        bits = binary(t, OP_XOR, t->type, bits, with_constant(t, OP_SHIFT_RIGHT, t->type, bits, top));
    value zeros = unary(t, OP_LEADING_ZEROS, t->type, bits);
    if (!has(t, ".shiftamt"))
        return binary(t, OP_SUBTRACT, TYPE_U32, constant(t, TYPE_U32, top), zeros);
    return choose(t, compare_constant(t, GREATER, TYPE_U32, zeros, top), constant(t, TYPE_U32, UINT32_MAX),
                  zeros);
}

static value low_ones(struct translator *t, value count) {
    return invert(t, binary(t, OP_SHIFT_LEFT, t->type, constant(t, t->type, UINT64_MAX), count));
}

static value keep_low_bits(struct translator *t, value bits, value count) {
    require_whole_words(t);
    if (!type_is_signed(t->type))
        return binary(t, OP_AND, t->type, bits, low_ones(t, count));
    value kept = with_constant(t, OP_MIN, TYPE_U32, count, bits_of(t));
    value spare = binary(t, OP_SUBTRACT, TYPE_U32, constant(t, TYPE_U32, bits_of(t)), kept);
    return binary(t, OP_SHIFT_RIGHT, t->type, binary(t, OP_SHIFT_LEFT, t->type, bits, spare), spare);
}

static value low_byte(struct translator *t, value a) {
    return extend(t, TYPE_U32, a, 8);
}

static value extract_field(struct translator *t, const value *in) {
    return keep_low_bits(t, binary(t, OP_SHIFT_RIGHT, t->type, in[0], low_byte(t, in[1])),
                         low_byte(t, in[2]));
}

static value insert_field(struct translator *t, const value *in) {
    value start = low_byte(t, in[2]);
    value mask = binary(t, OP_SHIFT_LEFT, t->type, low_ones(t, low_byte(t, in[3])), start);
    value field = binary(t, OP_AND, t->type, binary(t, OP_SHIFT_LEFT, t->type, in[0], start), mask);
    return binary(t, OP_OR, t->type, binary(t, OP_AND, t->type, in[1], invert(t, mask)), field);
}

value limited_count(struct translator *t, value count) {
    bool wraps = require(t, ".clamp .wrap");
    return with_constant(t, wraps ? OP_AND : OP_MIN, TYPE_U32, count, wraps ? 31 : 32);
}

static value extend_field(struct translator *t, const value *in) {
    return keep_low_bits(t, in[0], limited_count(t, in[1]));
}

static value make_mask(struct translator *t, const value *in) {
    return binary(t, OP_SHIFT_LEFT, t->type, low_ones(t, limited_count(t, in[1])), limited_count(t, in[0]));
}

static value funnel_shift(struct translator *t, const value *in) {
    value count = limited_count(t, in[2]),
          rest = binary(t, OP_SUBTRACT, TYPE_U32, constant(t, TYPE_U32, 32), count);
    bool right = require(t, ".l .r");
    return binary(t, OP_OR, TYPE_U32, binary(t, OP_SHIFT_RIGHT, TYPE_U32, in[0], right ? count : rest),
                  binary(t, OP_SHIFT_LEFT, TYPE_U32, in[1], right ? rest : count));
}

static value permute(struct translator *t, const value *in) {
    /* Each named mode picks one of four ordinary selectors. */
    static const uint64_t selectors[] = {0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
                                         0x3333322232113210, 0x3210221011100000, 0x3232101032321010};
    int mode = which(t, ".f4e .b4e .rc8 .ecl .ecr .rc16");
    value selector = in[2];
    if (mode >= 0) {
        value shift = with_constant(t, OP_SHIFT_LEFT, TYPE_U32, extend(t, TYPE_U32, selector, 2), 4);
        selector = resize(t, TYPE_U32,
                          binary(t, OP_SHIFT_RIGHT, TYPE_U64, constant(t, TYPE_U64, selectors[mode]), shift));
    }
    return ternary(t, OP_PERMUTE_BYTES, TYPE_U32, in[0], in[1], selector);
}

/* Any function of three bits is an exclusive or of products of them. */
static value look_up_bits(struct translator *t, const value *in) {
    struct value_info table = t->linker->values[in[3]];
    if (table.kind != VALUE_CONSTANT)
        malformed(t, "its table is not a constant");
    unsigned products = table.bits;
    products ^= (products & 0x55) << 1;
    products ^= (products & 0x33) << 2;
    products ^= (products & 0x0f) << 4;
    value result = constant(t, t->type, products & 1 ? UINT64_MAX : 0);
    for (int factors = 1; factors < 8; factors++) {
        value product = 0;
        for (int i = 0; i < 3 && products >> factors & 1; i++)
            if (factors & 4 >> i)
                product = product ? binary(t, OP_AND, t->type, product, in[i]) : in[i];
        if (product)
            result = binary(t, OP_XOR, t->type, result, product);
    }
    return result;
}

const struct form integer_forms[] = {
    {"add", KIND_INTEGER, "TTT", translate_exact, add, OP_ADD, NULL},
    {"sub", KIND_INTEGER, "TTT", translate_exact, add, OP_SUBTRACT, NULL},
    {"addc", KIND_INTEGER, "TTT", translate_exact, add_carry, OP_ADD, NULL},
    {"subc", KIND_INTEGER, "TTT", translate_exact, add_carry, OP_SUBTRACT, NULL},
    {"mul", KIND_INTEGER, "WTT", translate_exact, multiply, 0, NULL},
    {"mad", KIND_INTEGER, "WTTW", translate_exact, multiply_add, 0, NULL},
    {"madc", KIND_INTEGER, "TTTT", translate_exact, multiply_add_carry, 0, NULL},
    {"mul24", KIND_INTEGER, "TTT", translate_exact, multiply_24, 0, NULL},
    {"mad24", KIND_INTEGER, "TTTT", translate_exact, multiply_add_24, 0, NULL},
    {"sad", KIND_INTEGER, "TTTT", translate_exact, add_difference, 0, NULL},
    {"dp4a", KIND_INTEGER, "uuuu", translate_exact, dot_4, 0, NULL},
    {"dp2a", KIND_INTEGER, "uuuu", translate_exact, dot_2, 0, NULL},
    {"div", KIND_INTEGER, "TTT", translate_exact, compute_op, OP_DIVIDE, NULL},
    {"rem", KIND_INTEGER, "TTT", translate_exact, compute_op, OP_REMAINDER, NULL},
    {"min", KIND_INTEGER, "TTT", translate_exact, extreme, OP_MIN, NULL},
    {"max", KIND_INTEGER, "TTT", translate_exact, extreme, OP_MAX, NULL},
    {"abs", KIND_SIGNED, "TT", translate_exact, compute_op, OP_ABS, NULL},
    {"neg", KIND_SIGNED, "TT", translate_exact, compute_op, OP_NEGATE, NULL},
    {"and", KIND_BITS | KIND_PRED, "TTT", translate_exact, compute_op, OP_AND, NULL},
    {"or", KIND_BITS | KIND_PRED, "TTT", translate_exact, compute_op, OP_OR, NULL},
    {"xor", KIND_BITS | KIND_PRED, "TTT", translate_exact, compute_op, OP_XOR, NULL},
    {"not", KIND_BITS | KIND_PRED, "TT", translate_exact, bitwise_not, 0, NULL},
    {"cnot", KIND_BITS, "TT", translate_exact, logical_not, 0, NULL},
    {"lop3", KIND_BITS, "TTTTu", translate_exact, look_up_bits, 0, NULL},
    {"shl", KIND_BITS, "TTu", translate_exact, compute_op, OP_SHIFT_LEFT, NULL},
    {"shr", KIND_BITS | KIND_INTEGER, "TTu", translate_exact, compute_op, OP_SHIFT_RIGHT, NULL},
    {"shf", KIND_BITS, "uuuu", translate_exact, funnel_shift, 0, NULL},
    {"popc", KIND_BITS, "uT", translate_exact, compute_op, OP_POPCOUNT, NULL},
    {"clz", KIND_BITS, "uT", translate_exact, on_whole_words, OP_LEADING_ZEROS, NULL},
    {"brev", KIND_BITS, "TT", translate_exact, on_whole_words, OP_REVERSE_BITS, NULL},
    {"fns", KIND_BITS, "uTuu", translate_exact, on_whole_words, OP_FIND_NTH_BIT, NULL},
    {"bfind", KIND_INTEGER, "uT", translate_exact, find_top_bit, 0, NULL},
    {"bfe", KIND_INTEGER, "TTuu", translate_exact, extract_field, 0, NULL},
    {"bfi", KIND_BITS, "TTTuu", translate_exact, insert_field, 0, NULL},
    {"szext", KIND_INTEGER, "TTu", translate_exact, extend_field, 0, NULL},
    {"bmsk", KIND_BITS, "Tuu", translate_exact, make_mask, 0, NULL},
    {"prmt", KIND_BITS, "uuuu", translate_exact, permute, 0, NULL},
    {0},
};
