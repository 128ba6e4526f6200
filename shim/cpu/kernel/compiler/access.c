/* Loads and stores: which way each takes, by the shape of its addresses and by the lanes that run. */
#include "cpu/kernel/compiler/writer.h"

#include <string.h>

static unsigned bytes_of(const struct instruction *instruction) {
    return instruction->width * instruction->count;
}

static struct address read_address(struct writer *w, const struct instruction *instruction) {
    value v = instruction->in[0];
    const struct shape *shape = shape_of(w->plan, v);
    struct held held = read_register(w, v);
    if (shape->regularity == VARYING || shape->stride % bytes_of(instruction) ||
        magnitude(shape->stride) >> 24)
        return (struct address){lanes_held(w, v, held), ll_bool(false), v, 0};
    return (struct address){held.value, held.irregular, v, shape->stride};
}

ll_value ask_about(struct writer *w, enum service service, const struct address *address,
                   const int64_t *offsets, uint32_t offset_count) {
    struct ll *ll = w->ll;
    const struct grouping *grouping = &w->groupings[w->address];
    struct site head = {w->plan->origins[w->address], address->stride, grouping->bounds, grouping->extent,
                        offset_count};
    int64_t site[sizeof head / sizeof(int64_t) + MAX_GROUP];
    uint32_t length = sizeof head / sizeof *site;
    memcpy(site, &head, sizeof head);
    for (uint32_t i = 0; i < offset_count; i++)
        site[length++] = offsets[i];
    if (address->base.type.lanes) {
        ll_store(ll, address->base, frame_row(w, ROW_OF_ADDRESSES), false);
        return ask(w, service, site, length, ll_i64(0), frame_row(w, ROW_OF_ADDRESSES));
    }
    return ask(w, service, site, length, ll_resize(ll, address->base, LL_I64, false),
               ll_select(ll, address->irregular, in_gang(w, w->homes[address->source].row), ll_i64(0)));
}

/* An offset wraps at 32 bits. That of an idle first lane may be negative. */
static struct places places_of(struct writer *w, const struct instruction *instruction,
                               const struct address *address) {
    struct ll *ll = w->ll;
    ll_value rest = address->base;
    if (instruction->space >= SPACE_SHARED) {
        int64_t anchor = w->groupings[w->address].anchor;
        size_t window =
            offsetof(struct frame, specials) + (SPECIAL_WINDOW_START + instruction->space) * sizeof(uint64_t);
        ll_value start = instruction->space == SPACE_SHARED
                             ? w->shared
                             : ll_load(ll, ll_scalar(LL_I64), in_frame(w, window), false);
        rest = ll_with(ll, "add", rest, anchor);
        if (rest.type.lanes)
            return (struct places){start, rest, 0, instruction->offset - anchor};
        return (struct places){.origin = ll_binary(ll, "add", start, ll_resize(ll, rest, LL_I64, true)),
                               .stride = address->stride,
                               .displacement = instruction->offset - anchor};
    }
    if (rest.type.lanes)
        return (struct places){ll_i64(0), rest, 0, instruction->offset};
    return (struct places){.origin = rest, .stride = address->stride, .displacement = instruction->offset};
}

static struct ll_type type_in_memory(const struct writer *w, const struct instruction *instruction) {
    return lanes_type(w, ll_integer_of(instruction->width));
}

static ll_value extended(struct writer *w, const struct instruction *instruction, int i, ll_value element) {
    return ll_resize(w->ll, element, element_of_value(w, instruction->out[i]),
                     type_is_signed(instruction->type));
}

static void load_by_service(struct writer *w, const struct instruction *instruction,
                            const struct address *address, ll_value *elements) {
    stop_if_faulted(w, ask_about(w, SERVICE_TRANSFER, address, NULL, 0));
    for (int i = 0; i < instruction->count; i++)
        elements[i] =
            ll_load(w->ll, type_in_memory(w, instruction), frame_row(w, ROW_OF_OPERANDS + i), false);
}

static void store_by_service(struct writer *w, const struct instruction *instruction,
                             const struct address *address, const ll_value *elements) {
    for (int i = 0; i < instruction->count; i++)
        ll_store(w->ll, elements[i], frame_row(w, ROW_OF_OPERANDS + i), false);
    stop_if_faulted(w, ask_about(w, SERVICE_TRANSFER, address, NULL, 0));
}

static void load_uniform(struct writer *w, const struct instruction *instruction,
                         const struct address *address, struct places places) {
    struct ll *ll = w->ll;
    ll_variable results[MAX_OUTPUTS] = {0};
    ll_value elements[MAX_OUTPUTS] = {0};
    ll_label open = ll_if(ll, ll_not(ll, address->irregular), LL_MOSTLY);
    load_one(w, instruction, place_of_lane(w, places, 0), elements);
    for (int i = 0; i < instruction->count; i++) {
        results[i] = ll_declare(ll, held_type(w, instruction->out[i]));
        ll_set(ll, results[i], extended(w, instruction, i, elements[i]));
    }
    open = ll_else(ll, open);
    if (!ll_is(address->irregular, false))
        load_by_service(w, instruction, address, elements);
    for (int i = 0; !ll_is(address->irregular, false) && i < instruction->count; i++) {
        ll_value lanes = extended(w, instruction, i, elements[i]);
        if (!results[i].type.lanes)
            ll_store(ll, lanes, in_gang(w, w->homes[instruction->out[i]].row), false);
        ll_set(ll, results[i], results[i].type.lanes ? lanes : ll_constant(results[i].type, 0));
    }
    ll_end_if(ll, open);
    for (int i = 0; i < instruction->count; i++)
        hold(w, instruction->out[i],
             held_as(ll_get(ll, results[i]), results[i].type.lanes ? ll_bool(false) : address->irregular));
}

/* The last lane wins. */
static void store_uniform(struct writer *w, const struct instruction *instruction, struct places places,
                          const ll_value *elements) {
    struct ll *ll = w->ll;
    ll_value lane =
        ll_with(ll, "xor", ll_intrinsic(ll, "ctlz", 2, (ll_value[]){w->lanes, ll_bool(true)}), 31);
    ll_value last[MAX_OUTPUTS] = {0};
    for (int i = 0; i < instruction->count; i++) {
        value v = instruction->in[1 + i];
        last[i] = is_uniform(shape_of(w->plan, v))
                      ? ll_resize(ll, fetch_register(w, v).value, elements[i].type.element, false)
                      : ll_extract(ll, elements[i], lane);
    }
    store_one(w, instruction, place_of_lane(w, places, 0), last);
}

static bool is_contiguous(const struct instruction *instruction, const struct address *address) {
    return instruction->count == 1 && address->stride == instruction->width;
}

static bool can_mask(const struct writer *w, const struct instruction *instruction,
                     const struct address *address) {
    return is_contiguous(instruction, address) &&
           (instruction->space == SPACE_SHARED || (w->plan->has_avx2 && instruction->width >= 4));
}

static bool is_before_builtin(const struct writer *w) {
    for (uint32_t i = w->address; i < w->plan->sections[w->section].end; i++)
        if (w->plan->code[i].op == OP_BUILTIN)
            return true;
    return false;
}

/* Stacks lie far apart, which takes much code: too much for an assertion. */
static ll_value can_go_whole(struct writer *w, const struct instruction *instruction,
                             const struct address *address) {
    if (instruction->space == SPACE_LOCAL && is_before_builtin(w))
        return ll_bool(false);
    if (instruction->op == OP_LOAD && address->base.type.lanes)
        return ll_bool(true);
    bool ignores_lanes =
        !address->base.type.lanes &&
        (!address->stride || (instruction->op == OP_LOAD && instruction->space == SPACE_SHARED &&
                              magnitude(address->stride) * w->plan->width <= SHARED_SLACK));
    return ll_both(w->ll, ll_not(w->ll, address->irregular), ignores_lanes ? ll_bool(true) : is_whole(w));
}

/* A gang's own accesses lie too far apart for the processor to foresee, but later gangs will go on from them.
 */
static void prefetch(struct writer *w, const struct instruction *instruction, struct places places) {
    if (instruction->space != SPACE_GLOBAL || places.stride != bytes_of(instruction) ||
        instruction->offset != w->groupings[w->address].anchor)
        return;
    for (uint32_t done = 0; done < w->plan->width * bytes_of(instruction); done += CACHE_LINE)
        ll_prefetch(w->ll, ll_with(w->ll, "add", place_of_lane(w, places, 0), PREFETCH_DISTANCE + done));
}

static void move_whole(struct writer *w, const struct instruction *instruction, struct places places,
                       ll_value *elements) {
    prefetch(w, instruction, places);
    if (instruction->op == OP_LOAD)
        load_whole(w, instruction, places, elements);
    else if (places.stride || places.offsets.form)
        store_whole(w, instruction, places, elements);
    else
        store_uniform(w, instruction, places, elements);
}

/* Only one thread of the host uses a block's shared memory, so idle lanes may write back what they found. */
static void move_masked(struct writer *w, const struct instruction *instruction, struct places places,
                        ll_value *elements) {
    struct ll *ll = w->ll;
    ll_value place = place_of_lane(w, places, 0), mask = lanes_of_mask(w, w->lanes);
    struct ll_type type = type_in_memory(w, instruction);
    if (instruction->op == OP_LOAD)
        elements[0] = ll_masked_load(ll, type, place, mask);
    else if (instruction->space == SPACE_SHARED)
        ll_store(ll, ll_select(ll, mask, elements[0], ll_load(ll, type, place, false)), place, false);
    else
        ll_masked_store(ll, elements[0], place, mask);
}

/* Takes the first of three ways that is open: all lanes at once, under a mask, or one by one. */
static void transfer(struct writer *w, const struct instruction *instruction, const struct address *address,
                     struct places places, ll_value *elements) {
    enum { WHOLE, MASKED, BY_SERVICE, WAYS };
    struct ll *ll = w->ll;
    bool loads = instruction->op == OP_LOAD;
    bool masks = can_mask(w, instruction, address) && !ll_is(is_whole(w), true) &&
                 !(loads && instruction->space == SPACE_SHARED);
    ll_value is_open[WAYS] = {can_go_whole(w, instruction, address),
                              masks ? ll_not(ll, address->irregular) : ll_bool(false), ll_bool(true)};
    ll_variable results[MAX_OUTPUTS] = {0};
    for (int i = 0; loads && i < instruction->count; i++)
        results[i] = ll_declare(ll, type_in_memory(w, instruction));
    ll_label end = ll_new_label(ll);
    for (int way = 0; way < WAYS && !(way && ll_is(is_open[way - 1], true)); way++) {
        if (ll_is(is_open[way], false))
            continue;
        ll_label otherwise = ll_is(is_open[way], true) ? end : ll_if(ll, is_open[way], LL_MOSTLY);
        if (way != BY_SERVICE)
            (way == WHOLE ? move_whole : move_masked)(w, instruction, places, elements);
        else if (loads)
            load_by_service(w, instruction, address, elements);
        else
            store_by_service(w, instruction, address, elements);
        for (int i = 0; loads && i < instruction->count; i++)
            ll_set(ll, results[i], elements[i]);
        ll_jump(ll, end);
        ll_place(ll, otherwise);
    }
    for (int i = 0; loads && i < instruction->count; i++)
        write_varying(w, instruction->out[i], extended(w, instruction, i, ll_get(ll, results[i])));
}

void write_access(struct writer *w, const struct instruction *instruction) {
    struct address address = read_address(w, instruction);
    verify_access(w, instruction, &address);
    struct places places = places_of(w, instruction, &address);
    ll_value elements[MAX_OUTPUTS] = {0};
    for (int i = 0; instruction->op == OP_STORE && i < instruction->count; i++)
        elements[i] =
            ll_resize(w->ll, read_lanes(w, instruction->in[1 + i]), ll_integer_of(instruction->width), false);
    if (instruction->op == OP_ATOMIC)
        write_atomic(w, instruction, &address, places);
    else if (instruction->op == OP_LOAD && !address.stride && !address.base.type.lanes)
        load_uniform(w, instruction, &address, places);
    else
        transfer(w, instruction, &address, places, elements);
}
