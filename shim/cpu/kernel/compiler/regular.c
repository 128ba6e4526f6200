/* Pure ops, on bases where the result is regular and on lanes where it is not. */
#include "cpu/kernel/compiler/writer.h"

static int64_t span_at(const struct writer *w, value v) {
    return span_of(w->plan, shape_of(w->plan, v));
}

/* The lane from which the others rise. */
static ll_value least_lane(struct writer *w, value v, ll_value base) {
    return ll_with(w->ll, "add", base, span_at(w, v) < 0 ? span_at(w, v) : 0);
}

/* Whether the lanes pass from `edge` - 1 to `edge`. */
static ll_value crosses(struct writer *w, value v, ll_value base, ll_value edge) {
    ll_value distance = ll_binary(w->ll, "sub", ll_with(w->ll, "sub", edge, 1), least_lane(w, v, base));
    return ll_test(w->ll, "ult", distance, magnitude(span_at(w, v)));
}

static ll_value wraps(struct writer *w, value v, ll_value base, bool is_signed) {
    if (never_wraps(w->plan, v) || !span_at(w, v))
        return ll_bool(false);
    uint64_t greatest = UINT64_MAX >> (64 - ll_bits(base.type.element) + is_signed);
    return ll_test(w->ll, is_signed ? "sgt" : "ugt", least_lane(w, v, base),
                   greatest - magnitude(span_at(w, v)));
}

static ll_value differing_bits(struct writer *w, value v, ll_value base) {
    return ll_binary(w->ll, "xor", base, ll_with(w->ll, "add", base, span_at(w, v)));
}

static ll_value disturbs_bits(struct writer *w, const struct instruction *instruction, value v, ll_value base,
                              ll_value mask) {
    struct ll *ll = w->ll;
    ll_value agreeing = ll_intrinsic(ll, "ctlz", 2, (ll_value[]){differing_bits(w, v, base), ll_bool(true)});
    int64_t stride = shape_of(w->plan, v)->stride;
    ll_value changing = ll_with(
        ll, "and", ll_binary(ll, "lshr", ll_constant(base.type, UINT64_MAX), agreeing), -(stride & -stride));
    return ll_test(ll, "ne",
                   ll_binary(ll, "and", instruction->op == OP_AND ? ll_not(ll, mask) : mask, changing), 0);
}

static ll_value is_beaten(struct writer *w, const struct instruction *instruction, value v, ll_value base,
                          ll_value rival) {
    static const char *const relations[2][2] = {{"ult", "slt"}, {"ugt", "sgt"}};
    bool least = instruction->op == OP_MIN, is_signed = type_is_signed(instruction->type);
    ll_value weakest = ll_with(w->ll, "add", least_lane(w, v, base), least ? magnitude(span_at(w, v)) : 0);
    return ll_either(w->ll, wraps(w, v, base, is_signed),
                     ll_compare(w->ll, relations[least][is_signed], weakest, rival));
}

/* Only numbers below the sign bit are tried. */
static ll_value has_two_quotients(struct writer *w, const struct instruction *instruction,
                                  const ll_value *in) {
    struct ll *ll = w->ll;
    int64_t span = span_at(w, instruction->in[0]);
    struct instruction rest = *instruction;
    rest.op = OP_REMAINDER;
    ll_value ends = ll_binary(ll, "or", in[0], ll_with(ll, "add", in[0], span));
    ll_value last = ll_with(ll, "add", compute_pure(w, &rest, in), span);
    return ll_either(ll, ll_test(ll, "slt", ll_binary(ll, "or", ends, in[1]), 0),
                     ll_compare(ll, "uge", last, in[1]));
}

/* For a selection, it also settles the predicate. */
static ll_value fails(struct writer *w, const struct instruction *instruction,
                      const struct derivation *derivation, ll_value *in) {
    struct ll *ll = w->ll;
    value v = instruction->in[derivation->subject];
    ll_value base = in[derivation->subject], other = in[!derivation->subject];
    switch (derivation->guard) {
    case GUARD_NONE: return ll_bool(false);
    case GUARD_NO_WRAP: return wraps(w, v, base, derivation->detail);
    case GUARD_UPPER_BITS:
        return ll_test(ll, "uge", differing_bits(w, v, base), (uint64_t)1 << derivation->detail);
    case GUARD_KEPT_BITS: return disturbs_bits(w, instruction, v, base, other);
    case GUARD_EXTREME: return is_beaten(w, instruction, v, base, other);
    case GUARD_QUOTIENT: return has_two_quotients(w, instruction, in);
    default: break;
    }
    ll_value chosen = ll_binary(ll, "and", read_mask(w, instruction->in[2]), w->lanes);
    in[2] = derivation->guard == GUARD_CHOSEN ? ll_bool(!derivation->subject) : ll_test(ll, "ne", chosen, 0);
    return ll_compare(ll, "ne", chosen, ll_select(ll, in[2], w->lanes, ll_i32(0)));
}

static ll_value compute_lanes(struct writer *w, const struct instruction *instruction,
                              const struct held *held) {
    ll_value in[3] = {0};
    for (int i = 0; i < 3 && instruction->in[i]; i++) {
        ll_value caught_up = w->homes[instruction->in[i]].lanes;
        in[i] = caught_up.form                        ? caught_up
                : held[i].value.type.element == LL_I1 ? held[i].value
                                                      : lanes_held(w, instruction->in[i], held[i]);
    }
    return compute_pure(w, instruction, in);
}

static bool needs_row(const struct writer *w, value v) {
    const struct value_facts *facts = &w->plan->values[v];
    return w->homes[v].deferred && !ll_is(w->homes[v].held.irregular, false) &&
           (facts->member != NOWHERE || facts->last_read > w->address);
}

static bool depends_on_deferred(const struct writer *w, const struct instruction *instruction) {
    bool depends = false;
    for (int i = 0; i < MAX_INPUTS; i++)
        depends |= w->homes[instruction->in[i]].deferred;
    for (int i = 0; i < MAX_OUTPUTS; i++)
        depends |= shape_of(w->plan, instruction->out[i])->regularity == LIKELY;
    return depends;
}

void catch_up(struct writer *w, const struct instruction *instruction) {
    if (instruction && !depends_on_deferred(w, instruction))
        return;
    const struct deferral *end = w->deferrals + w->deferral_count;
    ll_value needed = ll_bool(false);
    for (const struct deferral *at = w->deferrals; at < end; at++)
        if (needs_row(w, at->instruction->out[0]))
            needed = ll_either(w->ll, needed, w->homes[at->instruction->out[0]].held.irregular);
    if (!ll_is(needed, false)) {
        ll_label open = ll_if(w->ll, needed, LL_RARELY);
        for (const struct deferral *at = w->deferrals; at < end; at++)
            w->homes[at->instruction->out[0]].lanes = compute_lanes(w, at->instruction, at->in);
        for (const struct deferral *at = w->deferrals; at < end; at++) {
            struct home *home = &w->homes[at->instruction->out[0]];
            if (needs_row(w, at->instruction->out[0]))
                ll_store(w->ll, home->lanes, in_gang(w, home->row), false);
            home->deferred = false;
        }
        ll_end_if(w->ll, open);
    }
    for (const struct deferral *at = w->deferrals; at < end; at++) {
        w->homes[at->instruction->out[0]].deferred = false;
        w->homes[at->instruction->out[0]].lanes = (ll_value){0};
    }
    w->deferral_count = 0;
}

/* Whether a comparison of regular lanes may have two answers. */
static ll_value is_split(struct writer *w, const struct instruction *instruction, const ll_value *in) {
    struct ll *ll = w->ll;
    unsigned subject = !shape_of(w->plan, instruction->in[0])->stride, mode = instruction->mode;
    value v = instruction->in[subject];
    ll_value base = in[subject], bound = in[!subject];
    bool is_signed = type_is_signed(instruction->type), ordered = !(mode & LESS) != !(mode & GREATER);
    if (span_at(w, v) == span_at(w, instruction->in[!subject]))
        return !ordered ? ll_bool(false)
                        : ll_either(ll, wraps(w, v, base, is_signed),
                                    wraps(w, instruction->in[!subject], bound, is_signed));
    if (!ordered)
        return ll_test(ll, "ule", ll_binary(ll, "sub", bound, least_lane(w, v, base)),
                       magnitude(span_at(w, v)));
    bool above = !(mode & EQUAL) == !(mode & (subject ? GREATER : LESS));
    return ll_either(ll, wraps(w, v, base, is_signed), crosses(w, v, base, ll_with(ll, "add", bound, above)));
}

static void write_likely_comparison(struct writer *w, const struct instruction *instruction,
                                    const struct held *held) {
    struct ll *ll = w->ll;
    ll_value in[3] = {held[0].value, held[1].value};
    ll_value split =
        ll_either(ll, ll_either(ll, held[0].irregular, held[1].irregular), is_split(w, instruction, in));
    ll_variable mask = ll_declare(ll, ll_scalar(LL_I32));
    ll_label open = ll_if(ll, split, LL_RARELY);
    ll_set(ll, mask, mask_of_lanes(w, compute_lanes(w, instruction, held)));
    open = ll_else(ll, open);
    ll_set(ll, mask, ll_select(ll, compute_pure(w, instruction, in), ll_i32(UINT32_MAX), ll_i32(0)));
    ll_end_if(ll, open);
    write_varying(w, instruction->out[0], ll_get(ll, mask));
}

static ll_value compute_mask(struct writer *w, const struct instruction *instruction,
                             const struct held *held) {
    ll_value in[3] = {0};
    for (int i = 0; i < 3 && instruction->in[i]; i++)
        in[i] = mask_held(w, held[i]);
    if (instruction->op == OP_SELECT)
        return ll_binary(w->ll, "or", ll_binary(w->ll, "and", in[0], in[2]),
                         ll_binary(w->ll, "and", in[1], ll_not(w->ll, in[2])));
    return compute_pure(w, instruction, in);
}

void write_pure(struct writer *w, const struct instruction *instruction) {
    value out = instruction->out[0];
    struct derivation derivation = derive(w->plan, instruction);
    enum regularity result = derivation.shape.regularity, kept = shape_of(w->plan, out)->regularity;
    bool is_predicate = element_of_value(w, out) == LL_I1, defers = kept == LIKELY && !is_predicate;
    if (is_known(shape_of(w->plan, out)))
        return;
    if (instruction->type == TYPE_PRED && instruction->op != OP_MOVE && instruction->op != OP_SELECT &&
        (instruction->op < OP_AND || instruction->op > OP_XOR))
        give_up(PROBLEM_UNSUPPORTED, "it does arithmetic on a predicate");
    if (!defers && result != EXACT)
        catch_up(w, instruction);
    struct held held[3];
    ll_value in[3], irregular = ll_bool(false);
    for (int i = 0; i < 3; i++) {
        held[i] = read_register(w, instruction->in[i]);
        in[i] = held[i].value;
    }
    if (defers) {
        for (int i = 0; i < 3; i++)
            irregular = ll_either(w->ll, irregular, held[i].irregular);
        irregular = ll_either(w->ll, irregular, fails(w, instruction, &derivation, in));
        hold(w, out, held_as(compute_pure(w, instruction, in), irregular));
        w->deferrals[w->deferral_count++] = (struct deferral){instruction, {held[0], held[1], held[2]}};
        w->homes[out].deferred = true;
    } else if (result == EXACT) {
        write_regular(w, out, compute_pure(w, instruction, in), derivation.shape.stride);
    } else if (instruction->type == TYPE_PRED) {
        write_varying(w, out, compute_mask(w, instruction, held));
    } else if (is_predicate && result == LIKELY) {
        write_likely_comparison(w, instruction, held);
    } else {
        write_varying(w, out, compute_lanes(w, instruction, held));
    }
}
