/* Shuffles, votes, matches and reductions. A lane that does not run gives 0. */
#include "cpu/kernel/compiler/writer.h"

static ll_value given_by_running(struct writer *w, value v) {
    struct ll *ll = w->ll;
    ll_value lanes = read_lanes(w, v), whole = is_whole(w);
    if (ll_is(whole, true))
        return lanes;
    ll_variable given = ll_declare_as(ll, lanes);
    ll_label open = ll_if(ll, ll_not(ll, whole), LL_RARELY);
    ll_set(ll, given, ll_select(ll, lanes_of_mask(w, w->lanes), lanes, ll_i32(0)));
    ll_end_if(ll, open);
    return ll_get(ll, given);
}

static void shuffle_by_constants(struct writer *w, const struct instruction *instruction, ll_value given) {
    const struct shape *b = shape_of(w->plan, instruction->in[2]), *c = shape_of(w->plan, instruction->in[3]);
    int sources[WARP_SIZE];
    uint32_t in_range = 0;
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        int source =
            shuffle_source(instruction->mode, lane, b->bits + lane * b->stride, c->bits + lane * c->stride);
        sources[lane] = source < 0 ? lane : source;
        in_range |= (uint32_t)(source >= 0) << lane;
    }
    write_varying(w, instruction->out[0],
                  ll_shuffle(w->ll, given, ll_undefined(given.type), WARP_SIZE, sources));
    write_varying(w, instruction->out[1], ll_i32(in_range));
}

/* As shuffle_source does it, through memory. */
static void shuffle_by_registers(struct writer *w, const struct instruction *instruction, ll_value given) {
    static const struct instruction word = {.op = OP_LOAD, .width = 4, .count = 1};
    struct ll *ll = w->ll;
    enum shuffle mode = instruction->mode;
    ll_value lane = ll_ramp(given.type, 1), c = read_lanes(w, instruction->in[3]),
             row = frame_row(w, ROW_OF_OPERANDS);
    ll_value distance = ll_with(ll, "and", read_lanes(w, instruction->in[2]), 31);
    ll_value segment = ll_with(ll, "and", ll_with(ll, "lshr", c, 8), 31),
             within = ll_with(ll, "xor", segment, 31);
    ll_value first = ll_binary(ll, "and", lane, segment);
    ll_value source = mode == SHUFFLE_INDEX
                          ? ll_binary(ll, "or", first, ll_binary(ll, "and", distance, within))
                          : ll_binary(ll,
                                      mode == SHUFFLE_UP     ? "sub"
                                      : mode == SHUFFLE_DOWN ? "add"
                                                             : "xor",
                                      lane, distance);
    ll_value in_range = ll_compare(ll, mode == SHUFFLE_UP ? "sge" : "sle", source,
                                   ll_binary(ll, "or", first, ll_binary(ll, "and", c, within)));
    ll_value taken;
    ll_store(ll, given, row, false);
    if (mode <= SHUFFLE_DOWN && is_uniform(shape_of(w->plan, instruction->in[2]))) {
        ll_value bytes =
            ll_with(ll, "shl", ll_with(ll, "and", read_register(w, instruction->in[2]).value, 31), 2);
        taken = ll_load(
            ll, given.type,
            ll_binary(ll, mode == SHUFFLE_UP ? "sub" : "add", row, ll_resize(ll, bytes, LL_I64, false)),
            false);
    } else {
        load_whole(w, &word,
                   (struct places){row, ll_with(ll, "shl", ll_with(ll, "and", source, 31), 2), 0, 0}, &taken);
    }
    write_varying(w, instruction->out[0], ll_select(ll, in_range, taken, given));
    write_varying(w, instruction->out[1], in_range);
}

static void shuffle_lanes(struct writer *w, const struct instruction *instruction) {
    ll_value given = given_by_running(w, instruction->in[1]);
    if (is_broadcast(w->plan, instruction)) {
        ll_value lane = ll_with(w->ll, "and", read_register(w, instruction->in[2]).value, 31);
        write_regular(w, instruction->out[0], ll_extract(w->ll, given, lane), 0);
        write_regular(w, instruction->out[1], ll_bool(true), 0);
    } else if (is_known(shape_of(w->plan, instruction->in[2])) &&
               is_known(shape_of(w->plan, instruction->in[3]))) {
        shuffle_by_constants(w, instruction, given);
    } else {
        shuffle_by_registers(w, instruction, given);
    }
}

void write_collective(struct writer *w, const struct instruction *instruction) {
    struct ll *ll = w->ll;
    if (instruction->op == OP_SHUFFLE) {
        shuffle_lanes(w, instruction);
        return;
    }
    bool alike = instruction->op != OP_MATCH && is_uniform(shape_of(w->plan, instruction->in[0]));
    ll_value result;
    if (instruction->op == OP_BALLOT) {
        ll_value votes = ll_binary(ll, "and", read_mask(w, instruction->in[1]), w->lanes);
        result =
            ll_binary(ll, "and", votes,
                      alike ? read_register(w, instruction->in[0]).value : read_lanes(w, instruction->in[0]));
    } else {
        for (int i = 0; i < 2; i++)
            ll_store(ll, read_lanes(w, instruction->in[i]), frame_row(w, ROW_OF_OPERANDS + i), false);
        ask_for(w, SERVICE_MEET, instruction);
        result = ll_load(ll, lanes_type(w, LL_I32), frame_row(w, ROW_OF_RESULTS), false);
        result = alike ? ll_extract(ll, result, first_lane_of(w, w->lanes)) : result;
    }
    if (alike)
        write_regular(w, instruction->out[0], result, 0);
    else
        write_varying(w, instruction->out[0], result);
}
