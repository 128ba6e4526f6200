/* Atomics. Only one thread of the host uses a block's shared memory, so sums there need no lock. */
#include "cpu/kernel/compiler/writer.h"

static ll_value sum_of(struct ll *ll, const struct instruction *instruction, ll_value a, ll_value b) {
    if (!type_is_float(instruction->type))
        return ll_binary(ll, "add", a, b);
    enum ll_element real = instruction->type == TYPE_F64 ? LL_F64 : LL_F32;
    ll_value sum = ll_binary(ll, "fadd", ll_cast(ll, "bitcast", a, real), ll_cast(ll, "bitcast", b, real));
    return ll_cast(ll, "bitcast", sum, a.type.element);
}

static ll_value add_in_place(struct ll *ll, const struct instruction *instruction, ll_value place,
                             ll_value addend) {
    ll_value old = ll_load(ll, addend.type, place, false);
    ll_store(ll, sum_of(ll, instruction, old, addend), place, false);
    return old;
}

/* Lanes are cheaper to take from memory than from a vector, so the loads are kept from being undone. */
static ll_value add_by_lane(struct writer *w, const struct instruction *instruction, struct places places,
                            ll_value addends) {
    struct ll *ll = w->ll;
    bool alike = is_uniform(shape_of(w->plan, instruction->in[1]));
    ll_value olds = ll_undefined(addends.type), offsets = places.offsets;
    if (offsets.form)
        ll_store(ll, offsets, frame_row(w, ROW_OF_ADDRESSES), false);
    if (!alike)
        ll_store(ll, addends, frame_row(w, ROW_OF_OPERANDS), false);
    for (unsigned lane = 0; lane < w->plan->width; lane++) {
        if (offsets.form)
            places.offsets = ll_load(ll, ll_scalar(LL_I32),
                                     ll_with(ll, "add", frame_row(w, ROW_OF_ADDRESSES), 4 * lane), true);
        ll_value addend =
            alike
                ? fetch_register(w, instruction->in[1]).value
                : ll_load(ll, ll_scalar(addends.type.element),
                          ll_with(ll, "add", frame_row(w, ROW_OF_OPERANDS), instruction->width * lane), true);
        olds =
            ll_insert(ll, olds, add_in_place(ll, instruction, place_of_lane(w, places, lane), addend), lane);
    }
    return olds;
}

void write_atomic(struct writer *w, const struct instruction *instruction, const struct address *address,
                  struct places places) {
    struct ll *ll = w->ll;
    ll_value operand = read_lanes(w, instruction->in[1]), replacement = read_lanes(w, instruction->in[2]);
    ll_variable olds = ll_declare(ll, operand.type);
    bool is_plain = instruction->space == SPACE_SHARED && instruction->mode == ATOMIC_ADD &&
                    !(w->plan->flushes && type_is_float(instruction->type));
    ll_label open = ll_if(
        ll, is_plain ? ll_both(ll, ll_not(ll, address->irregular), is_whole(w)) : ll_bool(false), LL_MOSTLY);
    if (is_plain)
        ll_set(ll, olds,
               places.stride == instruction->width
                   ? add_in_place(ll, instruction, place_of_lane(w, places, 0), operand)
                   : add_by_lane(w, instruction, places, operand));
    open = ll_else(ll, open);
    ll_store(ll, operand, frame_row(w, ROW_OF_OPERANDS), false);
    if (instruction->in[2])
        ll_store(ll, replacement, frame_row(w, ROW_OF_OPERANDS + 1), false);
    ask_about(w, SERVICE_UPDATE, address, NULL, 0);
    ll_set(ll, olds, ll_load(ll, operand.type, frame_row(w, ROW_OF_OPERANDS), false));
    ll_end_if(ll, open);
    write_varying(w, instruction->out[0], ll_get(ll, olds));
}
