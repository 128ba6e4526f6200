/* Comparisons, tests and selections. */
#include "cpu/kernel/ptx/translator.h"

#include <math.h>

static unsigned read_relations(struct translator *t, const struct ptx_type *type) {
    static const uint8_t ordered[] = {EQUAL, LESS | GREATER, LESS, LESS | EQUAL, GREATER, GREATER | EQUAL};
    int index = which(t, ".eq .ne .lt .le .gt .ge");
    if (index >= 0)
        return ordered[index];
    if (!(type->kind & KIND_REAL))
        return ordered[2 + require(t, ".lo .ls .hi .hs")];
    if ((index = which(t, ".equ .neu .ltu .leu .gtu .geu")) >= 0)
        return ordered[index] | UNORDERED;
    return require(t, ".num .nan") ? UNORDERED : LESS | EQUAL | GREATER;
}

static value compare_element(struct translator *t, const struct ptx_type *type, int element) {
    value in[2];
    for (int i = 0; i < 2; i++) {
        in[i] = read_as(t, plain_term(t, 1 + i), type);
        if (type->kind & KIND_REAL)
            in[i] = to_real(t, in[i], type, element, has(t, ".ftz"));
    }
    return compare(t, read_relations(t, type), type->kind == KIND_SMALL_FLOAT ? TYPE_F32 : type->held_as,
                   in[0], in[1]);
}

/* With .and, .or or .xor, a fourth operand joins the outcome. */
static value combine(struct translator *t, value outcome) {
    if (t->statement.operand_count < 4)
        return outcome;
    return binary(t, OP_AND + require(t, ".and .or .xor"), TYPE_PRED, outcome, read_operand(t, 3, ".pred"));
}

static void set_predicate(struct translator *t) {
    const struct ptx_type *type = type_at(t, 0);
    value first = compare_element(t, type, 0), second = 0;
    if (t->statement.operands->shape == OPERAND_PAIR)
        second = combine(t, type->elements == 2 ? compare_element(t, type, 1) : invert(t, first));
    value copy = second ? unary(t, OP_MOVE, TYPE_PRED, first) : first;
    write_results(t, TYPE_PRED, combine(t, copy), second);
}

static void set_value(struct translator *t) {
    const struct ptx_type *to = type_at(t, 0), *from = type_at(t, 1);
    uint64_t truth = to->kind == KIND_FLOAT         ? 0x3f800000
                     : to->kind != KIND_SMALL_FLOAT ? UINT32_MAX
                     : to->format == FORMAT_F16     ? 0x3c00
                                                    : 0x3f80;
    value results[2] = {0};
    for (int element = 0; element < from->elements; element++)
        results[element] = choose(t, combine(t, compare_element(t, from, element)),
                                  constant(t, TYPE_U32, truth), constant(t, TYPE_U32, 0));
    value result = from->elements == 2 ? concatenate(t, results[0], results[1], 16) : results[0];
    write_term(t, plain_term(t, 0), TYPE_U32, result);
}

static value test_class(struct translator *t, const value *in) {
    enum { FINITE, INFINITE, NUMBER, NOT_A_NUMBER, NORMAL, SUBNORMAL };
    static const uint8_t to_infinity[] = {LESS, EQUAL, LESS | EQUAL, UNORDERED, LESS, LESS};
    int class = require(t, ".finite .infinite .number .notanumber .normal .subnormal");
    value size = unary(t, OP_ABS, t->type, in[0]);
    value result = compare(t, to_infinity[class], t->type, size, real_constant(t, t->type, INFINITY));
    if (class < NORMAL)
        return result;
    value least_normal = real_constant(t, t->type, t->type == TYPE_F32 ? 0x1p-126 : 0x1p-1022);
    value subnormal = binary(t, OP_AND, TYPE_PRED, compare(t, LESS, t->type, size, least_normal),
                             compare_constant(t, GREATER, t->type, size, 0));
    return class == SUBNORMAL ? subnormal
                              : binary(t, OP_XOR, TYPE_PRED, result, subnormal); /* 0 counts as normal */
}

static value select_by_sign(struct translator *t, const value *in) {
    const struct ptx_type *type = type_at(t, 1);
    if (type->bits != 32)
        unsupported(t);
    value sign = type->kind == KIND_FLOAT ? to_real(t, in[2], type, 0, has(t, ".ftz")) : in[2];
    return choose(t, compare_constant(t, GREATER | EQUAL, type->held_as, sign, 0), in[0], in[1]);
}

const struct form comparison_forms[] = {
    {"setp", KIND_DATA, "...?", set_predicate, NULL, 0, NULL},
    {"set", KIND_NUMBER, "...?", set_value, NULL, 0, NULL},
    {"selp", KIND_DATA, "TTTp", translate_exact, compute_op, OP_SELECT, NULL},
    {"slct", KIND_DATA, "TTTS", translate_exact, select_by_sign, 0, NULL},
    {"testp", KIND_FLOAT, "pT", translate_exact, test_class, 0, NULL},
    {0},
};
