/* The check before an access. Those of a section that differ only in their offsets share one. It compares
 * with the bounds that served last time, and failing that asks for the exact answer, lane by lane. */
#include "cpu/kernel/compiler/writer.h"

#include <stdlib.h>

enum { MAX_DISTANCE = 1 << 20 };

static int by_size(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static bool is_alike(const struct instruction *a, const struct instruction *b) {
    uint64_t distance = (uint64_t)a->offset - b->offset;
    return a->op == b->op && a->in[0] == b->in[0] && a->space == b->space && a->width == b->width &&
           a->count == b->count && magnitude(distance) < MAX_DISTANCE &&
           distance % (a->width * a->count) == 0 && magnitude(a->offset) < (uint64_t)1 << 62;
}

/* Gives the number of offsets. */
static uint32_t form_group(struct writer *w, const struct instruction *first, const struct address *address,
                           int64_t *offsets) {
    const struct plan *plan = w->plan;
    uint32_t count = 0, members[MAX_GROUP];
    bool moved = false;
    for (uint32_t i = w->address; i < plan->sections[w->section].end && !moved && count < MAX_GROUP; i++) {
        if (i == w->address || (!w->groupings[i].verified && is_alike(&plan->code[i], first))) {
            members[count] = i;
            offsets[count++] = plan->code[i].offset;
        }
        for (int j = 0; j < MAX_OUTPUTS; j++)
            moved |= plan->code[i].out[j] == first->in[0];
    }
    qsort(offsets, count, sizeof *offsets, by_size);
    uint64_t extent = offsets[count - 1] - offsets[0] + magnitude(address->stride) * (plan->width - 1) +
                      first->width * first->count;
    for (uint32_t i = 0; i < count; i++)
        w->groupings[members[i]] =
            (struct grouping){true, w->bounds_count, extent, offsets[0], address->base};
    w->bounds_count++;
    return count;
}

static ll_value or_of_halves(struct ll *ll, ll_value a) {
    int sources[WARP_SIZE];
    for (int i = 0; i < a.type.lanes; i++)
        sources[i] = i;
    unsigned half = a.type.lanes / 2;
    return ll_binary(ll, "or", ll_shuffle(ll, a, a, half, sources),
                     ll_shuffle(ll, a, a, half, sources + half));
}

/* A distance is in range if neither it nor what is left after it has the top bit. */
static ll_value is_any_beyond(struct ll *ll, ll_value distances, ll_value room, unsigned bytes) {
    uint64_t top = (uint64_t)1 << (ll_bits(room.type.element) - 1);
    ll_value left = ll_binary(ll, "sub", ll_with(ll, "mul", ll_with(ll, "sub", room, 1), bytes), distances);
    ll_value wrong = ll_binary(ll, "or", distances, left);
    while (ll_bytes(wrong.type) > 32)
        wrong = or_of_halves(ll, wrong);
    wrong = ll_test(ll, "ne", ll_with(ll, "and", wrong, top | (bytes - 1)), 0);
    return ll_any(ll, wrong);
}

/* Rotating one distance puts its misaligned bits on top. */
static ll_value is_outside(struct writer *w, ll_value lowest, size_t bounds, unsigned bytes) {
    struct ll *ll = w->ll;
    struct ll_type type = ll_scalar(lowest.type.element);
    ll_value room = ll_load(ll, type, in_frame(w, bounds + offsetof(struct bounds, room)), false);
    if (type.element == LL_I64)
        lowest = ll_binary(ll, "sub", lowest,
                           ll_load(ll, type, in_frame(w, bounds + offsetof(struct bounds, start)), false));
    if (lowest.type.lanes)
        return is_any_beyond(ll, lowest, room, bytes);
    ll_value place =
        ll_intrinsic(ll, "fshr", 3, (ll_value[]){lowest, lowest, ll_constant(type, __builtin_ctz(bytes))});
    return ll_compare(ll, "uge", place, room);
}

/* Idle lanes take a running lane's address, so that all can be checked and loaded. */
static ll_value with_idle_lanes_following(struct writer *w, ll_value addresses) {
    struct ll *ll = w->ll;
    if (ll_is(is_whole(w), true))
        return addresses;
    ll_variable result = ll_declare_as(ll, addresses);
    ll_label open = ll_if(ll, ll_not(ll, is_whole(w)), LL_RARELY);
    ll_value leader = ll_extract(ll, addresses, first_lane_of(w, w->lanes));
    ll_set(ll, result, ll_select(ll, lanes_of_mask(w, w->lanes), addresses, leader));
    ll_end_if(ll, open);
    return ll_get(ll, result);
}

void verify_access(struct writer *w, const struct instruction *instruction, struct address *address) {
    struct ll *ll = w->ll;
    const struct grouping *grouping = &w->groupings[w->address];
    if (address->base.type.lanes)
        address->base =
            grouping->verified ? grouping->addresses : with_idle_lanes_following(w, address->base);
    if (grouping->verified)
        return;
    int64_t offsets[MAX_GROUP];
    uint32_t count = form_group(w, instruction, address, offsets),
             bytes = instruction->width * instruction->count;
    uint64_t to_lowest =
        (uint64_t)offsets[0] + (address->stride < 0 ? address->stride * (w->plan->width - 1) : 0);
    uint32_t lowest = address->base.bits + to_lowest;
    bool is_static = instruction->space == SPACE_SHARED && is_known(shape_of(w->plan, address->source)) &&
                     !address->base.type.lanes && lowest % bytes == 0 &&
                     lowest + grouping->extent <= w->plan->program->dynamic_shared_start;
    if (w->plan->specialization->unchecked || is_static)
        return;
    size_t bounds = offsetof(struct frame, bounds) + grouping->bounds * sizeof(struct bounds);
    ll_value outside = is_outside(w, ll_with(ll, "add", address->base, to_lowest), bounds, bytes);
    /* An irregular load or store is checked by its service. */
    ll_value doubtful = instruction->op == OP_ATOMIC ? ll_either(ll, address->irregular, outside)
                                                     : ll_both(ll, ll_not(ll, address->irregular), outside);
    ll_label open = ll_if(ll, doubtful, LL_RARELY);
    stop_if_faulted(w, ask_about(w, SERVICE_VERIFY, address, offsets, count));
    ll_end_if(ll, open);
}
