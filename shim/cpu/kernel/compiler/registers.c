/* Where registers are kept, and the ways from one of their forms to another. */
#include "cpu/kernel/compiler/writer.h"

static bool has_row(const struct writer *w, value v) {
    return shape_of(w->plan, v)->regularity == LIKELY && element_of_value(w, v) != LL_I1;
}

struct ll_type held_type(const struct writer *w, value v) {
    enum regularity regularity = shape_of(w->plan, v)->regularity;
    enum ll_element element = element_of_value(w, v);
    if (element == LL_I1)
        return ll_scalar(regularity == EXACT ? LL_I1 : LL_I32);
    return regularity == VARYING ? lanes_type(w, element) : ll_scalar(element);
}

uint32_t allocate_in_gang(struct writer *w, uint32_t bytes) {
    uint32_t offset = round_up(w->gang_bytes, smaller(bytes & -bytes, 64));
    w->gang_bytes = offset + bytes;
    return offset;
}

/* Scalars come first, to share lines of the cache. A flag follows its base. */
static void allocate_shelves(struct writer *w) {
    const struct plan *plan = w->plan;
    for (int vectors = 0; vectors < 2; vectors++)
        for (uint32_t s = 0; s < plan->section_count; s++) {
            const uint64_t *kept = plan->sections[s].pause ? kept_at_pause(plan, s) : NULL;
            if (kept)
                FOR_MEMBERS (v, plan, kept)
                    if (w->homes[v].value.name && !w->homes[v].shelf && !held_type(w, v).lanes == !vectors)
                        w->homes[v].shelf = allocate_in_gang(w, ll_bytes(held_type(w, v)) << has_row(w, v));
        }
}

void declare_registers(struct writer *w) {
    const struct plan *plan = w->plan;
    for (value v = 1; v < plan->value_count; v++) {
        if (plan->values[v].member == NOWHERE || is_known(shape_of(plan, v)))
            continue;
        w->homes[v].value = ll_declare(w->ll, held_type(w, v));
        if (has_row(w, v))
            w->homes[v].irregular = ll_declare(w->ll, ll_scalar(LL_I1));
    }
    allocate_shelves(w);
    for (value v = 1; v < plan->value_count; v++)
        if (has_row(w, v))
            w->homes[v].row = allocate_in_gang(w, ll_bytes(lanes_type(w, element_of_value(w, v))));
}

struct held fetch_register(struct writer *w, value v) {
    const struct home *home = &w->homes[v];
    if (is_known(shape_of(w->plan, v)))
        return held_as(ll_constant(held_type(w, v), shape_of(w->plan, v)->bits), ll_bool(false));
    if (w->plan->values[v].fixed || home->held_in == w->section + 1)
        return home->held;
    return held_as(ll_get(w->ll, home->value),
                   home->irregular.name ? ll_get(w->ll, home->irregular) : ll_bool(false));
}

struct held read_register(struct writer *w, value v) {
    w->homes[v].held = fetch_register(w, v);
    w->homes[v].held_in = w->section + 1;
    return w->homes[v].held;
}

void hold(struct writer *w, value v, struct held held) {
    struct home *home = &w->homes[v];
    home->held = held;
    home->held_in = w->section + 1;
    if (home->value.name)
        ll_set(w->ll, home->value, held.value);
    if (home->irregular.name)
        ll_set(w->ll, home->irregular, held.irregular);
}

ll_value spread_out(struct writer *w, ll_value base, int64_t stride) {
    ll_value ramp = ll_ramp(lanes_type(w, base.type.element), stride);
    if (base.form != LL_CONSTANT)
        return ll_binary(w->ll, "add", base, ramp);
    ramp.bits = base.bits;
    return ramp;
}

ll_value lanes_of_mask(struct writer *w, ll_value mask) {
    struct ll *ll = w->ll;
    if (w->plan->has_masks)
        return ll_bitcast(ll, ll_resize(ll, mask, ll_integer_of(w->plan->width / 8), false),
                          lanes_type(w, LL_I1));
    /* Without mask registers LLVM would cast a bit at a time. */
    ll_value bits = ll_binary(ll, "shl", ll_i32(1), ll_ramp(lanes_type(w, LL_I32), 1));
    return ll_compare(ll, "eq", ll_binary(ll, "and", mask, bits), bits);
}

ll_value mask_of_lanes(struct writer *w, ll_value lanes) {
    ll_value bits = ll_bitcast(w->ll, lanes, ll_scalar(ll_integer_of(w->plan->width / 8)));
    return ll_resize(w->ll, bits, LL_I32, false);
}

ll_value mask_held(struct writer *w, struct held held) {
    return ll_resize(w->ll, held.value, LL_I32, true);
}

ll_value lanes_held(struct writer *w, value v, struct held held) {
    if (held.truths.form)
        return held.truths;
    if (element_of_value(w, v) == LL_I1)
        return held.value.type.element == LL_I1 ? ll_splat(w->ll, held.value, w->plan->width)
                                                : lanes_of_mask(w, held.value);
    if (held.value.type.lanes)
        return held.value;
    ll_value lanes = spread_out(w, held.value, shape_of(w->plan, v)->stride);
    if (ll_is(held.irregular, false))
        return lanes;
    return ll_select(w->ll, held.irregular, ll_load(w->ll, lanes.type, in_gang(w, w->homes[v].row), false),
                     lanes);
}

ll_value read_lanes(struct writer *w, value v) {
    return lanes_held(w, v, read_register(w, v));
}

ll_value read_mask(struct writer *w, value v) {
    return mask_held(w, read_register(w, v));
}

void write_regular(struct writer *w, value v, ll_value base, int64_t stride) {
    struct ll_type type = held_type(w, v);
    ll_value held = type.lanes ? spread_out(w, base, stride) : ll_resize(w->ll, base, type.element, true);
    if (v)
        hold(w, v, held_as(held, ll_bool(false)));
}

void write_varying(struct writer *w, value v, ll_value lanes) {
    if (v && lanes.type.element == LL_I1)
        hold(w, v, (struct held){mask_of_lanes(w, lanes), ll_bool(false), lanes});
    else if (v)
        hold(w, v, held_as(lanes, ll_bool(false)));
}

ll_value is_whole(struct writer *w) {
    return w->lanes.form == LL_CONSTANT ? ll_bool(true) : ll_test(w->ll, "eq", w->lanes, all_lanes(w));
}

ll_value first_lane_of(struct writer *w, ll_value mask) {
    return ll_intrinsic(w->ll, "cttz", 2, (ll_value[]){mask, ll_bool(true)});
}
