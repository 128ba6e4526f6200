/* A gang that pauses shelves its registers in its memory, and the number of its pause first of all. */
#include "cpu/kernel/compiler/writer.h"

static void move_variable(struct writer *w, ll_variable variable, uint32_t shelf, bool shelves) {
    struct ll *ll = w->ll;
    struct ll_type type = variable.type.element == LL_I1 ? ll_scalar(LL_I8) : variable.type;
    if (shelves)
        ll_store(ll, ll_resize(ll, ll_get(ll, variable), type.element, false), in_gang(w, shelf), false);
    else
        ll_set(ll, variable,
               ll_resize(ll, ll_load(ll, type, in_gang(w, shelf), false), variable.type.element, false));
}

static void move_gang(struct writer *w, uint32_t s, bool shelves) {
    const struct plan *plan = w->plan;
    const uint64_t *kept = kept_at_pause(plan, s);
    FOR_MEMBERS (v, plan, kept) {
        struct home *home = &w->homes[v];
        home->held_in = 0;
        if (!home->value.name || (shelves && !holds_register(plan, plan->sections[s].dirty, v)))
            continue;
        move_variable(w, home->value, home->shelf, shelves);
        if (home->irregular.name)
            move_variable(w, home->irregular, home->shelf + ll_bytes(home->value.type), shelves);
    }
    if (!plan->sections[s].whole)
        move_variable(w, w->living, SHELF_OF_LIVING, shelves);
    else if (!shelves)
        ll_set(w->ll, w->living, ll_i32(all_lanes(w)));
    if (plan->sections[s].first_waiting != NOWHERE)
        move_variable(w, w->running, SHELF_OF_RUNNING, shelves);
    FOR_WAITING (t, plan, s)
        move_variable(w, w->junctions[t].parked, w->junctions[t].shelf, shelves);
}

static void note_waiting(struct writer *w, unsigned reason) {
    ll_set(w->ll, w->waiting, ll_with(w->ll, "or", ll_get(w->ll, w->waiting), reason));
    ll_jump(w->ll, w->next_gang);
}

void write_pause(struct writer *w, uint32_t s) {
    struct ll *ll = w->ll;
    const struct instruction *barrier = &w->plan->code[w->plan->sections[s].start];
    enum pause pause = w->plan->sections[s].pause;
    bool at_barrier = pause == PAUSE_AT_BARRIER;
    ll_label onward = ll_new_label(ll), wake = ll_new_label(ll);
    if (pause == PAUSE_TO_REST) {
        ll_set(ll, w->patience, ll_with(ll, "sub", ll_get(ll, w->patience), 1));
        ll_jump_if(ll, ll_test(ll, "ne", ll_get(ll, w->patience), 0), LL_MOSTLY, onward);
    }
    if (pause == PAUSE_TO_GIVE_WAY)
        ll_jump_if(ll, ll_not(ll, ll_get(ll, w->courteous)), LL_EVEN, onward);
    if (at_barrier && barrier->in[2]) {
        ll_value votes =
            ll_binary(ll, "and", mask_held(w, fetch_register(w, barrier->in[2])), ll_get(ll, w->running));
        ll_set(ll, w->votes,
               ll_binary(ll, "add", ll_get(ll, w->votes), ll_intrinsic(ll, "ctpop", 1, &votes)));
    }
    move_gang(w, s, true);
    ll_store(ll, ll_i32(w->wake_count), in_gang(w, SHELF_OF_PAUSE), false);
    *APPEND(w->plan->pool, w->wakes, w->wake_count) = wake;
    note_waiting(w, at_barrier               ? WAITING_AT_BARRIER
                    : pause == PAUSE_TO_REST ? WAITING_IN_LOOP
                                             : WAITING_FOR_TURN);

    ll_place(ll, wake);
    if (at_barrier && w->plan->takes_turns) {
        ll_label open = ll_if(ll, ll_not(ll, w->opens_barrier), LL_EVEN);
        note_waiting(w, WAITING_AT_BARRIER);
        ll_place(ll, open);
    }
    move_gang(w, s, false);
    ll_set(ll, w->courteous, ll_bool(at_barrier));
    ll_end_if(ll, onward);
}
