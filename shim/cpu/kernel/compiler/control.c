/* Branches. While the running lanes agree, a branch is a jump. Lanes that part from the others are parked at
 * their target, with a copy of what the others may change; so an assignment never has to mind which lanes
 * run. */
#include "cpu/kernel/compiler/writer.h"

static bool is_awaited(const struct writer *w, uint32_t s) {
    return w->plan->sections[s].awaited_from != NOWHERE;
}

static struct ll_type saved_type(const struct writer *w, value v) {
    enum ll_element element = element_of_value(w, v);
    return element == LL_I1 ? ll_scalar(LL_I32) : lanes_type(w, element);
}

/* Each copy has the room of the widest. */
static uint32_t saved_bytes(const struct writer *w) {
    return ll_bytes(lanes_type(w, LL_I64));
}

void declare_junctions(struct writer *w) {
    for (uint32_t s = 0; s < w->plan->section_count; s++) {
        struct junction *junction = &w->junctions[s];
        junction->arrive = junction->body = ll_new_label(w->ll);
        if (!is_awaited(w, s))
            continue;
        junction->body = ll_new_label(w->ll);
        junction->resume = ll_new_label(w->ll);
        junction->parked = ll_declare(w->ll, ll_scalar(LL_I32));
        junction->shelf = allocate_in_gang(w, sizeof(uint32_t));
        junction->saved = w->gang_bytes = round_up(w->gang_bytes, 64);
        FOR_MEMBERS (v, w->plan, w->plan->sections[s].saved)
            w->gang_bytes += is_known(shape_of(w->plan, v)) ? 0 : saved_bytes(w);
    }
}

static void park(struct writer *w, uint32_t s, ll_value lanes) {
    struct ll *ll = w->ll;
    const struct junction *junction = &w->junctions[s];
    uint32_t offset = junction->saved - saved_bytes(w);
    ll_set(ll, junction->parked, ll_binary(ll, "or", ll_get(ll, junction->parked), lanes));
    FOR_MEMBERS (v, w->plan, w->plan->sections[s].saved) {
        if (is_known(shape_of(w->plan, v)))
            continue;
        ll_value place = in_gang(w, offset += saved_bytes(w)),
                 copy = ll_load(ll, saved_type(w, v), place, false);
        struct held held = fetch_register(w, v);
        if (copy.type.lanes)
            copy = ll_select(ll, lanes_of_mask(w, lanes), lanes_held(w, v, held), copy);
        else
            copy = ll_binary(ll, "xor", copy,
                             ll_binary(ll, "and", ll_binary(ll, "xor", copy, held.value), lanes));
        ll_store(ll, copy, place, false);
    }
}

/* The lanes may well have kept their order. */
static struct held regular_if_possible(struct writer *w, value v, ll_value copy, ll_value place,
                                       ll_value lanes) {
    struct ll *ll = w->ll;
    int64_t stride = shape_of(w->plan, v)->stride;
    struct ll_type scalar = ll_scalar(copy.type.element);
    ll_value first = first_lane_of(w, lanes);
    ll_value offset = ll_with(ll, "mul", ll_resize(ll, first, LL_I64, false), ll_bytes(scalar));
    ll_value base = ll_binary(ll, "sub", ll_load(ll, scalar, ll_binary(ll, "add", place, offset), false),
                              ll_with(ll, "mul", ll_resize(ll, first, scalar.element, false), stride));
    ll_value astray = mask_of_lanes(w, ll_compare(ll, "ne", copy, spread_out(w, base, stride)));
    ll_store(ll, copy, in_gang(w, w->homes[v].row), false);
    return held_as(base, ll_test(ll, "ne", ll_binary(ll, "and", astray, lanes), 0));
}

static void unpark(struct writer *w, uint32_t s, ll_value lanes) {
    uint32_t offset = w->junctions[s].saved - saved_bytes(w);
    ll_set(w->ll, w->running, lanes);
    FOR_MEMBERS (v, w->plan, w->plan->sections[s].saved) {
        if (is_known(shape_of(w->plan, v)))
            continue;
        ll_value place = in_gang(w, offset += saved_bytes(w)),
                 copy = ll_load(w->ll, saved_type(w, v), place, false);
        hold(w, v,
             w->homes[v].irregular.name ? regular_if_possible(w, v, copy, place, lanes)
                                        : held_as(copy, ll_bool(false)));
        w->homes[v].held_in = 0;
    }
}

/* Where to go on when no lanes are left running. */
static ll_label next_resumption(const struct writer *w, uint32_t s) {
    uint32_t waiting = w->plan->sections[s].first_waiting;
    return waiting == NOWHERE ? w->gang_ended : w->junctions[waiting].resume;
}

static void write_junction(struct writer *w, uint32_t s) {
    struct ll *ll = w->ll;
    const struct junction *junction = &w->junctions[s];
    enum ll_odds odds = w->plan->sections[s].erratic ? LL_EVEN : LL_MOSTLY;
    ll_place(ll, junction->arrive);
    ll_jump_if(ll, ll_test(ll, "eq", ll_get(ll, junction->parked), 0), odds, junction->body);
    park(w, s, ll_get(ll, w->running));
    ll_end_if(ll, junction->resume);
    ll_value parked = ll_get(ll, junction->parked);
    ll_jump_if(ll, ll_test(ll, "eq", parked, 0), LL_EVEN, next_resumption(w, s));
    unpark(w, s, parked);
    ll_end_if(ll, junction->body);
    ll_set(ll, junction->parked, ll_i32(0));
}

static void end_lanes(struct writer *w, ll_value lanes) {
    ll_set(w->ll, w->living, ll_binary(w->ll, "and", ll_get(w->ll, w->living), ll_not(w->ll, lanes)));
}

/* All running lanes go, unless they would pass some that are parked. */
static void leave_together(struct writer *w, uint32_t s, uint32_t to, ll_label otherwise) {
    struct ll *ll = w->ll;
    ll_value passed = ll_i32(0);
    FOR_WAITING (t, w->plan, s)
        if (t < to)
            passed = ll_binary(ll, "or", ll_get(ll, w->junctions[t].parked), passed);
    if (w->plan->sections[to].only_exits) {
        end_lanes(w, w->lanes);
        ll_jump(ll, next_resumption(w, s));
    } else if (passed.form == LL_CONSTANT) {
        ll_jump(ll, w->junctions[to].arrive);
    } else {
        ll_branch(ll, ll_test(ll, "eq", passed, 0), w->plan->sections[to].erratic ? LL_EVEN : LL_MOSTLY,
                  w->junctions[to].arrive, otherwise);
    }
}

static void write_branch(struct writer *w, uint32_t s, const struct instruction *branch) {
    struct ll *ll = w->ll;
    uint32_t to = w->plan->sections[s].target;
    enum regularity agreement = shape_of(w->plan, branch->in[0])->regularity;
    ll_value taken = w->lanes, condition = read_register(w, branch->in[0]).value;
    ll_label parting = ll_new_label(ll);
    if (branch->in[0]) {
        condition = branch->mode ? condition : ll_not(ll, condition);
        taken = agreement == EXACT ? taken : ll_binary(ll, "and", condition, w->lanes);
        ll_jump_if(ll, agreement == EXACT ? ll_not(ll, condition) : ll_test(ll, "eq", taken, 0), LL_EVEN,
                   w->junctions[s + 1].arrive);
    }
    if (agreement != EXACT)
        ll_jump_if(ll, ll_compare(ll, "ne", taken, w->lanes), agreement == LIKELY ? LL_RARELY : LL_EVEN,
                   parting);
    leave_together(w, s, to, parting);
    bool exits = w->plan->sections[to].only_exits;
    if (agreement == EXACT && (exits || w->plan->sections[s].first_waiting >= to))
        return;
    ll_place(ll, parting);
    if (exits)
        end_lanes(w, taken);
    else
        park(w, to, taken);
    ll_value staying = ll_binary(ll, "xor", w->lanes, taken);
    ll_set(ll, w->running, staying);
    if (agreement == EXACT)
        ll_jump(ll, next_resumption(w, s));
    else
        ll_branch(ll, ll_test(ll, "ne", staying, 0), LL_EVEN, w->junctions[s + 1].arrive,
                  next_resumption(w, s));
}

void write_section(struct writer *w, uint32_t s) {
    struct ll *ll = w->ll;
    const struct section *section = &w->plan->sections[s];
    w->section = s;
    if (is_awaited(w, s))
        write_junction(w, s);
    else
        ll_place(ll, w->junctions[s].body);
    if (section->pause)
        write_pause(w, s);
    w->lanes = section->whole
                   ? ll_i32(all_lanes(w))
                   : ll_get(ll, w->plan->sections[s].first_waiting == NOWHERE ? w->living : w->running);
    ll_set(ll, w->running, w->lanes);
    for (uint32_t i = section->start; i < section->end; i++)
        write_instruction(w, i);
    catch_up(w, NULL);
    const struct instruction *last = &w->plan->code[section->end - 1];
    if (last->op == OP_BRANCH) {
        write_branch(w, s, last);
    } else if (section->falls) {
        ll_jump(ll, w->junctions[s + 1].arrive);
    } else {
        end_lanes(w, w->lanes);
        ll_jump(ll, next_resumption(w, s));
    }
}
