/* The video instructions, without selectors on their operands, and others on packed integers.
 * Elements are computed in 64 bits, where nothing overflows. */
#include "cpu/kernel/ptx/translator.h"

#include <string.h>

static value element_of(struct translator *t, value packed, const struct ptx_type *type, int index,
                        int bits) {
    value element =
        extend(t, type->held_as, with_constant(t, OP_SHIFT_RIGHT, TYPE_U32, packed, index * bits), bits);
    return convert(t, TYPE_S64, type->held_as, element);
}

static value clamp(struct translator *t, value number, bool is_signed, int bits) {
    if (!is_signed && bits == 32) /* whatever PTX says, a GPU lets these wrap at the top */
        return with_constant(t, OP_MAX, TYPE_S64, number, 0);
    uint64_t most = ((uint64_t)1 << (bits - is_signed)) - 1;
    return with_constant(t, OP_MIN, TYPE_S64,
                         with_constant(t, OP_MAX, TYPE_S64, number, is_signed ? ~most : 0), most);
}

static value with_element(struct translator *t, value packed, value element, int index, int bits) {
    value field = extend(t, TYPE_U32, resize(t, TYPE_U32, element), bits);
    return index ? binary(t, OP_OR, TYPE_U32, packed,
                          with_constant(t, OP_SHIFT_LEFT, TYPE_U32, field, index * bits))
                 : field;
}

static value operate(struct translator *t, value a, value b) {
    enum op op = t->statement.form->op;
    if (op == OP_ABS)
        return unary(t, OP_ABS, TYPE_S64, binary(t, OP_SUBTRACT, TYPE_S64, a, b));
    if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT)
        b = limited_count(t, resize(t, TYPE_U32, b));
    return binary(t, op, TYPE_S64, a, b);
}

static void video(struct translator *t) {
    const char *name = t->statement.form->name, last = name[strlen(name) - 1];
    const int count = last == '2' ? 2 : last == '4' ? 4 : 1, bits = 32 / count;
    if (type_at(t, 0)->bits != 32 || type_at(t, 1)->bits != 32 || type_at(t, 2)->bits != 32)
        unsupported(t);
    value a = read_operand(t, 1, ".b32"), b = read_operand(t, 2, ".b32");
    bool accumulates = has(t, ".add");
    value result = accumulates ? read_operand(t, 3, ".b32") : 0;
    for (int i = 0; i < count; i++) {
        value element =
            operate(t, element_of(t, a, type_at(t, 1), i, bits), element_of(t, b, type_at(t, 2), i, bits));
        if (t->statement.form->op != OP_SHIFT_LEFT && has(t, ".sat"))
            element = clamp(t, element, type_at(t, 0)->kind == KIND_SIGNED, bits);
        result = accumulates ? binary(t, OP_ADD, TYPE_U32, result, resize(t, TYPE_U32, element))
                             : with_element(t, result, element, i, bits);
    }
    write_term(t, plain_term(t, 0), TYPE_U32, result);
}

static value on_pairs(struct translator *t, const value *in) {
    value result = 0;
    for (int i = 0; i < 2; i++) {
        value element = operate(t, element_of(t, in[0], type_at(t, 0), i, 16),
                                element_of(t, in[1], type_at(t, 0), i, 16));
        result = with_element(
            t, result, has(t, ".relu") ? with_constant(t, OP_MAX, TYPE_S64, element, 0) : element, i, 16);
    }
    return result;
}

value saturate_and_pack(struct translator *t) {
    const struct ptx_type *to = type_at(t, 0);
    require(t, ".sat");
    if (!(to->kind & KIND_INTEGER) || to->bits > 16)
        unsupported(t);
    value result = 0;
    for (int i = 0; i < 2; i++) {
        value number = convert(t, TYPE_S64, TYPE_S32, read_operand(t, 2 - i, ".s32"));
        result = with_element(t, result, clamp(t, number, to->kind == KIND_SIGNED, to->bits), i, to->bits);
    }
    return to->bits == 16 ? result : concatenate(t, result, read_operand(t, 3, ".b32"), 16);
}

const struct form video_forms[] = {
    {"add", KIND_INTEGER_PAIR, "TTT", translate_exact, on_pairs, OP_ADD, NULL},
    {"min", KIND_INTEGER_PAIR, "TTT", translate_exact, on_pairs, OP_MIN, NULL},
    {"max", KIND_INTEGER_PAIR, "TTT", translate_exact, on_pairs, OP_MAX, NULL},
    {"vshl", KIND_INTEGER, "...?", video, NULL, OP_SHIFT_LEFT, NULL},
    {"vshr", KIND_INTEGER, "...?", video, NULL, OP_SHIFT_RIGHT, NULL},
    {"vadd", KIND_INTEGER, "...?", video, NULL, OP_ADD, NULL},
    {"vadd2", KIND_INTEGER, "...?", video, NULL, OP_ADD, NULL},
    {"vadd4", KIND_INTEGER, "...?", video, NULL, OP_ADD, NULL},
    {"vsub", KIND_INTEGER, "...?", video, NULL, OP_SUBTRACT, NULL},
    {"vsub2", KIND_INTEGER, "...?", video, NULL, OP_SUBTRACT, NULL},
    {"vsub4", KIND_INTEGER, "...?", video, NULL, OP_SUBTRACT, NULL},
    {"vabsdiff", KIND_INTEGER, "...?", video, NULL, OP_ABS, NULL},
    {"vabsdiff2", KIND_INTEGER, "...?", video, NULL, OP_ABS, NULL},
    {"vabsdiff4", KIND_INTEGER, "...?", video, NULL, OP_ABS, NULL},
    {"vmin", KIND_INTEGER, "...?", video, NULL, OP_MIN, NULL},
    {"vmin2", KIND_INTEGER, "...?", video, NULL, OP_MIN, NULL},
    {"vmin4", KIND_INTEGER, "...?", video, NULL, OP_MIN, NULL},
    {"vmax", KIND_INTEGER, "...?", video, NULL, OP_MAX, NULL},
    {"vmax2", KIND_INTEGER, "...?", video, NULL, OP_MAX, NULL},
    {"vmax4", KIND_INTEGER, "...?", video, NULL, OP_MAX, NULL},
    {0},
};
