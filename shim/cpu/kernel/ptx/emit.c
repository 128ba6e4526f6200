/* Adds instructions to the function being translated. */
#include "cpu/kernel/ptx/translator.h"

#include "cpu/half.h"

value new_value(struct linker *linker, enum value_kind kind, enum size size, uint64_t bits) {
    if (linker->value_count > 4 * MAX_INSTRUCTIONS)
        give_up(PROBLEM_UNSUPPORTED, "it has more than %d operands", 4 * MAX_INSTRUCTIONS);
    *APPEND(linker->pool, linker->values, linker->value_count) = (struct value_info){bits, kind, size};
    return linker->value_count - 1;
}

value new_register(struct translator *t, enum type type) {
    return new_value(t->linker, VALUE_REGISTER, size_of_type(type), 0);
}

value constant(struct translator *t, enum type type, uint64_t bits) {
    enum size size = size_of_type(type);
    return new_value(t->linker, VALUE_CONSTANT, size, size == SIZE_64 ? bits : (uint32_t)bits);
}

value real_constant(struct translator *t, enum type type, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return constant(t, type, type == TYPE_F32 ? f32_to_bits((float)number) : bits);
}

enum size size_of(const struct translator *t, value value) {
    return t->linker->values[value].size;
}

enum type unsigned_type(enum size size) {
    return size == SIZE_PRED ? TYPE_PRED : size == SIZE_32 ? TYPE_U32 : TYPE_U64;
}

/* Where the sign or the kind of a type makes no difference, engines see only the unsigned one. */
static enum type plainest_type(enum op op, enum type type) {
    switch (op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_MULTIPLY_ADD:
    case OP_NEGATE: return type_is_float(type) ? type : unsigned_type(size_of_type(type));
    case OP_MOVE:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_SHIFT_LEFT:
    case OP_SELECT:
    case OP_POPCOUNT:
    case OP_LEADING_ZEROS: return unsigned_type(size_of_type(type));
    default: return type;
    }
}

value emit(struct translator *t, struct instruction instruction) {
    if (++t->linker->instruction_count > MAX_INSTRUCTIONS)
        give_up(PROBLEM_UNSUPPORTED, "it has more than %d instructions", MAX_INSTRUCTIONS);
    const char *signature = op_signature(instruction.op);
    if (signature) {
        instruction.type = plainest_type(instruction.op, instruction.type);
        if (!instruction.out[0])
            instruction.out[0] = new_register(t, operand_type(&instruction, signature[0]));
        for (int i = 0; signature[i]; i++)
            if (size_of(t, i ? instruction.in[i - 1] : instruction.out[0]) !=
                size_of_type(operand_type(&instruction, signature[i])))
                malformed(t, "an operand does not fit its type");
    }
    instruction.line = t->statement.line;
    instruction.lenient = t->lenient || t->flushes;
    *APPEND(t->linker->pool, t->body->code.instructions, t->body->code.count) = instruction;
    return instruction.out[0];
}

value ternary(struct translator *t, enum op op, enum type type, value a, value b, value c) {
    return emit(t, (struct instruction){.op = op, .type = type, .in = {a, b, c}});
}

value unary(struct translator *t, enum op op, enum type type, value a) {
    return ternary(t, op, type, a, 0, 0);
}

/* Masks are mostly built from constants, so the ops that build them are folded. */
value binary(struct translator *t, enum op op, enum type type, value a, value b) {
    struct value_info x = t->linker->values[a], y = t->linker->values[b];
    if (x.kind == VALUE_CONSTANT && y.kind == VALUE_CONSTANT) {
        if (op == OP_AND || op == OP_XOR)
            return constant(t, type, op == OP_AND ? x.bits & y.bits : x.bits ^ y.bits);
        if (op == OP_SHIFT_LEFT)
            return constant(t, type, y.bits < 64 ? x.bits << y.bits : 0);
    }
    return ternary(t, op, type, a, b, 0);
}

value with_constant(struct translator *t, enum op op, enum type type, value a, uint64_t bits) {
    bool shifts = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
    if (!bits && (shifts || op == OP_ADD))
        return a;
    return binary(t, op, type, a, constant(t, shifts ? TYPE_U32 : type, bits));
}

value compare(struct translator *t, unsigned relations, enum type type, value a, value b) {
    return emit(t, (struct instruction){.op = OP_COMPARE, .type = type, .mode = relations, .in = {a, b}});
}

value compare_constant(struct translator *t, unsigned relations, enum type type, value a, uint64_t bits) {
    return compare(t, relations, type, a, constant(t, type, bits));
}

value choose(struct translator *t, value condition, value if_true, value if_false) {
    return ternary(t, OP_SELECT, unsigned_type(size_of(t, if_true)), if_true, if_false, condition);
}

value invert(struct translator *t, value a) {
    enum type type = unsigned_type(size_of(t, a));
    return with_constant(t, OP_XOR, type, a, type == TYPE_PRED ? 1 : UINT64_MAX);
}

value convert(struct translator *t, enum type to, enum type from, value a) {
    if (!type_is_float(to) && !type_is_float(from)) {
        if (size_of_type(to) == size_of_type(from))
            return a;
        to = unsigned_type(size_of_type(to));
        from = from == TYPE_S64 ? TYPE_U64 : from;
    }
    return to == from
               ? a
               : emit(t, (struct instruction){.op = OP_CONVERT, .type = to, .source = from, .in = {a}});
}

value resize(struct translator *t, enum type to, value a) {
    enum size size = size_of_type(to);
    struct value_info info = t->linker->values[a];
    if ((size == SIZE_PRED) != (info.size == SIZE_PRED))
        malformed(t, "it mixes a predicate with a number");
    return convert(t, unsigned_type(size), unsigned_type(info.size), a);
}

value extend(struct translator *t, enum type type, value a, int from_bits) {
    int spare = (size_of_type(type) == SIZE_64 ? 64 : 32) - from_bits;
    if (spare <= 0)
        return a;
    if (!type_is_signed(type))
        return with_constant(t, OP_AND, type, a, ((uint64_t)1 << from_bits) - 1);
    return with_constant(t, OP_SHIFT_RIGHT, type, with_constant(t, OP_SHIFT_LEFT, type, a, spare), spare);
}

value concatenate(struct translator *t, value low, value high, int bits_each) {
    enum type type = bits_each == 32 ? TYPE_U64 : TYPE_U32;
    value upper = with_constant(t, OP_SHIFT_LEFT, type, resize(t, type, high), bits_each);
    return binary(t, OP_OR, type, resize(t, type, extend(t, TYPE_U32, low, bits_each)), upper);
}

value special(struct translator *t, enum special which) {
    enum type type = which >= SPECIAL_GRID_WORKSPACE ? TYPE_U64 : TYPE_U32;
    return emit(t, (struct instruction){.op = OP_SPECIAL,
                                        .type = type,
                                        .mode = which,
                                        .polls = special_is_time(which),
                                        .out = {new_register(t, type)}});
}
