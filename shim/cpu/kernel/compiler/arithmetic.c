/* The pure ops on integers, for scalars and vectors alike. Idle lanes are computed too, so no input may trap
 * or give what LLVM calls poison. */
#include "cpu/kernel/compiler/writer.h"

ll_value compute_by_service(struct writer *w, const struct instruction *instruction, const ll_value *in) {
    for (int i = 0; i < 3 && instruction->in[i]; i++)
        ll_store(w->ll, in[i], frame_row(w, ROW_OF_OPERANDS + i), false);
    ask_for(w, SERVICE_COMPUTE, instruction);
    enum ll_element element = element_of_value(w, instruction->out[0]);
    ll_value result = ll_load(w->ll, ll_like(in[0], element == LL_I1 ? LL_I32 : element),
                              frame_row(w, ROW_OF_RESULTS), false);
    return ll_resize(w->ll, result, element, false);
}

static ll_value wide_product(struct ll *ll, const ll_value *in, bool is_signed) {
    enum ll_element wide = in[0].type.element + 1;
    return ll_binary(ll, "mul", ll_resize(ll, in[0], wide, is_signed), ll_resize(ll, in[1], wide, is_signed));
}

/* Vector units cannot divide integers, but a double holds a quotient of 32 bits well enough. */
static ll_value quotient_of(struct ll *ll, ll_value a, ll_value b, bool is_signed) {
    if (!a.type.lanes || b.form == LL_CONSTANT)
        return ll_binary(ll, is_signed ? "sdiv" : "udiv", a, b);
    const char *to_real = is_signed ? "sitofp" : "uitofp";
    ll_value real = ll_binary(ll, "fdiv", ll_cast(ll, to_real, a, LL_F64), ll_cast(ll, to_real, b, LL_F64));
    return ll_cast(ll, is_signed ? "fptosi" : "fptoui", real, LL_I32);
}

static ll_value divide(struct ll *ll, enum op op, ll_value a, ll_value b, bool is_signed) {
    uint64_t ones = UINT64_MAX >> (64 - ll_bits(a.type.element));
    bool is_safe = b.form == LL_CONSTANT && !b.stride && b.bits && b.bits != ones;
    ll_value by_zero = is_safe ? ll_bool(false) : ll_test(ll, "eq", b, 0);
    ll_value negates = is_safe || !is_signed ? ll_bool(false) : ll_test(ll, "eq", b, ones);
    ll_value divisor = ll_select(ll, ll_either(ll, by_zero, negates), ll_constant(b.type, 1), b);
    ll_value result = quotient_of(ll, a, divisor, is_signed);
    if (op == OP_REMAINDER)
        result = ll_binary(ll, "sub", a, ll_binary(ll, "mul", result, divisor));
    else
        result = ll_select(ll, negates, ll_binary(ll, "sub", ll_constant(a.type, 0), a), result);
    return ll_select(ll, by_zero, ll_constant(a.type, ones), result);
}

static ll_value shift(struct ll *ll, const char *op, ll_value a, ll_value count) {
    unsigned last = ll_bits(a.type.element) - 1;
    if (count.form == LL_CONSTANT && !count.stride && count.bits <= last)
        return ll_with(ll, op, a, count.bits);
    ll_value too_far = ll_test(ll, "ugt", count, last);
    count =
        ll_resize(ll, ll_select(ll, too_far, ll_constant(count.type, last), count), a.type.element, false);
    ll_value result = ll_binary(ll, op, a, count);
    return *op == 'a' ? result : ll_select(ll, too_far, ll_constant(a.type, 0), result);
}

static ll_value compare_integers(struct ll *ll, unsigned mode, const ll_value *in, bool is_signed) {
    static const char *const relations[][2] = {{NULL, NULL},   {"ult", "slt"}, {"eq", "eq"},   {"ule", "sle"},
                                               {"ugt", "sgt"}, {"ne", "ne"},   {"uge", "sge"}, {NULL, NULL}};
    const char *relation = relations[mode % UNORDERED][is_signed];
    return relation ? ll_compare(ll, relation, in[0], in[1])
                    : ll_constant(ll_like(in[0], LL_I1), mode & LESS);
}

static ll_value permute_bytes(struct ll *ll, const ll_value *in) {
    ll_value result = ll_constant(in[0].type, 0);
    for (uint64_t position = 0; position < 4; position++) {
        ll_value choice = ll_with(ll, "lshr", in[2], 4 * position);
        ll_value word = ll_select(ll, ll_test(ll, "ne", ll_with(ll, "and", choice, 4), 0), in[1], in[0]);
        ll_value on_top =
            ll_binary(ll, "shl", word, ll_with(ll, "shl", ll_with(ll, "and", ll_not(ll, choice), 3), 3));
        ll_value spreads_sign = ll_test(ll, "ne", ll_with(ll, "and", choice, 8), 0);
        ll_value byte =
            ll_with(ll, "lshr", ll_select(ll, spreads_sign, ll_with(ll, "ashr", on_top, 31), on_top), 24);
        result = ll_binary(ll, "or", result, ll_with(ll, "shl", byte, 8 * position));
    }
    return result;
}

static ll_value compute_integer(struct ll *ll, const struct instruction *instruction, const ll_value *in) {
    static const char *const plain[OP_COUNT] = {
        [OP_ADD] = "add", [OP_SUBTRACT] = "sub", [OP_MULTIPLY] = "mul",
        [OP_AND] = "and", [OP_OR] = "or",        [OP_XOR] = "xor"};
    bool is_signed = type_is_signed(instruction->type);
    enum ll_element element = in[0].type.element;
    bool by_lane = element == LL_I64 && in[0].type.lanes;
    if (plain[instruction->op])
        return ll_binary(ll, plain[instruction->op], in[0], in[1]);
    switch (instruction->op) {
    case OP_MOVE: return in[0];
    case OP_MULTIPLY_ADD: return ll_binary(ll, "add", ll_binary(ll, "mul", in[0], in[1]), in[2]);
    case OP_MULTIPLY_WIDE: return wide_product(ll, in, is_signed);
    case OP_MULTIPLY_HIGH:
        return by_lane ? (ll_value){0}
                       : ll_resize(ll, ll_with(ll, "lshr", wide_product(ll, in, is_signed), ll_bits(element)),
                                   element, false);
    case OP_DIVIDE:
    case OP_REMAINDER: return by_lane ? (ll_value){0} : divide(ll, instruction->op, in[0], in[1], is_signed);
    case OP_MIN: return ll_intrinsic(ll, is_signed ? "smin" : "umin", 2, in);
    case OP_MAX: return ll_intrinsic(ll, is_signed ? "smax" : "umax", 2, in);
    case OP_NEGATE: return ll_binary(ll, "sub", ll_constant(in[0].type, 0), in[0]);
    case OP_ABS: return ll_intrinsic(ll, "abs", 2, (ll_value[]){in[0], ll_bool(false)});
    case OP_SHIFT_LEFT: return shift(ll, "shl", in[0], in[1]);
    case OP_SHIFT_RIGHT: return shift(ll, is_signed ? "ashr" : "lshr", in[0], in[1]);
    case OP_SELECT: return ll_select(ll, in[2], in[0], in[1]);
    case OP_COMPARE: return compare_integers(ll, instruction->mode, in, is_signed);
    case OP_CONVERT:
        return ll_resize(ll, in[0], element_of_size(size_of_type(instruction->type)),
                         type_is_signed(instruction->source));
    case OP_POPCOUNT: return ll_resize(ll, ll_intrinsic(ll, "ctpop", 1, in), LL_I32, false);
    case OP_LEADING_ZEROS:
        return ll_resize(ll, ll_intrinsic(ll, "ctlz", 2, (ll_value[]){in[0], ll_bool(false)}), LL_I32, false);
    case OP_REVERSE_BITS: return ll_intrinsic(ll, "bitreverse", 1, in);
    case OP_PERMUTE_BYTES: return permute_bytes(ll, in);
    default: return (ll_value){0};
    }
}

/* As floats, a choice between the two that were compared can be one instruction. */
static bool chooses_between_compared(const struct plan *plan, const struct instruction *instruction) {
    const struct instruction *test =
        instruction->op == OP_SELECT ? definition_of(plan, instruction->in[2]) : NULL;
    return test && test->op == OP_COMPARE && test->type == TYPE_F32 && instruction->type == TYPE_U32 &&
           instruction->in[0] == test->in[1] && instruction->in[1] == test->in[0];
}

ll_value compute_pure(struct writer *w, const struct instruction *instruction, const ll_value *in) {
    struct ll *ll = w->ll;
    if (chooses_between_compared(w->plan, instruction) && (instruction->lenient || !w->plan->flushes))
        return ll_cast(ll, "bitcast",
                       ll_select(ll, in[2], ll_cast(ll, "bitcast", in[0], LL_F32),
                                 ll_cast(ll, "bitcast", in[1], LL_F32)),
                       LL_I32);
    bool is_real = type_is_float(instruction->type) || type_is_float(instruction->source);
    ll_value result = is_real ? compute_real(w, instruction, in) : compute_integer(w->ll, instruction, in);
    return result.form ? result : compute_by_service(w, instruction, in);
}
