/* Plans a kernel, and writes the loops over blocks and gangs around its sections. */
#include "cpu/kernel/compiler/writer.h"

#include <string.h>

/* The code is already in the shape that it should have, and instcombine's options differ between releases. */
const char compiler_passes[] = "function(mem2reg,instsimplify,simplifycfg,sccp,early-cse,jump-threading,"
                               "instsimplify,adce,simplifycfg)";

enum { MAX_STATE_BYTES = 32 << 20, MAX_LIVE_BYTES = 64 << 10, TURNS_BEFORE_RESTING = 16, ENDED = -1 };

static bool has_feature(const struct plan *plan, const char *name) {
    const char *features = plan->specialization->features;
    size_t length = strlen(name);
    for (const char *at = features; (at = strstr(at, name)); at++)
        if (!at[length] || at[length] == ',')
            return true;
    return false;
}

static void note_features(struct plan *plan) {
    plan->is_x86 = has_feature(plan, "+sse2") || has_feature(plan, "+avx2");
    plan->has_avx2 = has_feature(plan, "+avx2");
    plan->has_fma = !plan->is_x86 || has_feature(plan, "+fma");
    plan->has_f16 = !plan->is_x86 || has_feature(plan, "+f16c");
    plan->has_masks = has_feature(plan, "+avx512bw");
    plan->vector_lanes = plan->has_masks ? 16 : 8;
}

/* Volatile accesses are how old code keeps a warp in step. */
static bool can_tell_warps(const struct plan *plan) {
    for (const struct instruction *at = plan->code; at < plan->code + plan->count; at++)
        if (op_is_collective(at->op) || at->op == OP_ACTIVE_LANES || (at->op == OP_LOAD && at->polls) ||
            (at->op == OP_SPECIAL && (at->mode == SPECIAL_LANE || at->mode == SPECIAL_WARP)))
            return true;
    return false;
}

static void form_gangs(struct plan *plan, uint32_t widest) {
    enum { NARROWEST = 8 };
    const uint32_t *shape = plan->specialization->shape;
    uint32_t threads = shape[0] * shape[1] * shape[2], x = shape[0];
    plan->width = widest;
    plan->in_rows = x % WARP_SIZE == 0 || x == threads;
    if (!plan->in_rows && !can_tell_warps(plan) && x > NARROWEST / 2) {
        plan->in_rows = true;
        while (plan->width > NARROWEST && (x % NARROWEST ? x <= plan->width / 2 : x % plan->width))
            plan->width /= 2;
    }
    plan->row_length = plan->in_rows ? x : threads;
    plan->gangs = threads / plan->row_length * ((plan->row_length + plan->width - 1) / plan->width);
}

/* Whether so many vectors are alive in a loop that narrower ones would be kept in memory less. */
static bool is_crowded(const struct plan *plan) {
    enum { CROWD = 12 };
    for (uint32_t s = 0; s < plan->section_count; s++) {
        uint32_t head = plan->sections[s].target, vectors = 0;
        if (head <= s)
            FOR_MEMBERS (v, plan, plan->sections[head].live)
                vectors += shape_of(plan, v)->regularity == VARYING && plan->values[v].info.size != SIZE_PRED;
        if (vectors > CROWD)
            return true;
    }
    return false;
}

static uint32_t vector_bytes_of(const struct plan *plan, value v) {
    enum size size = plan->values[v].info.size;
    return shape_of(plan, v)->regularity != VARYING || size == SIZE_PRED
               ? 0
               : plan->width * (size == SIZE_64 ? 8 : 4);
}

/* What does not fit in the processor's registers goes on the stack of a thread that may be the program's. */
static void refuse_large_frame(const struct plan *plan) {
    uint32_t *released = pool_array(plan->pool, plan->count + 1, sizeof *released);
    for (const struct section *section = plan->sections; section < plan->sections + plan->section_count;
         section++) {
        uint32_t bytes = 0;
        FOR_MEMBERS (v, plan, section->live)
            bytes += vector_bytes_of(plan, v);
        for (uint32_t i = section->start; i < section->end && bytes <= MAX_LIVE_BYTES; i++) {
            bytes -= released[i];
            for (int j = 0; j < MAX_OUTPUTS; j++) {
                value out = plan->code[i].out[j];
                uint32_t more = holds_register(plan, section->live, out) ? 0 : vector_bytes_of(plan, out);
                bytes += more;
                if (plan->values[out].member == NOWHERE)
                    released[larger(plan->values[out].last_read, i + 1)] += more;
            }
        }
        if (bytes > MAX_LIVE_BYTES)
            give_up(PROBLEM_UNSUPPORTED, "it uses more than %d bytes of registers a warp at once",
                    MAX_LIVE_BYTES);
        released[section->end] = 0;
    }
}

static void make_plan(struct plan *plan) {
    note_features(plan);
    flatten(plan);
    find_plain_polls(plan);
    form_gangs(plan, WARP_SIZE);
    place_courtesies(plan);
    find_sections(plan);
    place_rests(plan);
    find_shapes(plan);
    if (plan->width > plan->vector_lanes && plan->gangs > 1 && !can_tell_warps(plan) && is_crowded(plan)) {
        form_gangs(plan, plan->vector_lanes);
        find_shapes(plan);
    }
    finish_flow(plan);
    refuse_split_meetings(plan);
    refuse_waiting_in_warp(plan);
    refuse_large_frame(plan);
    plan->flushes = should_flush(plan);
}

static void write_part(struct writer *w, enum variation part) {
    w->lanes = ll_i32(all_lanes(w));
    w->gang = ll_i32(0);
    for (uint32_t i = w->plan->start_of[part]; i < w->plan->start_of[part + 1]; i++)
        write_instruction(w, i);
}

static void write_prologue(struct writer *w) {
    struct ll *ll = w->ll;
    struct ll_type address = ll_scalar(LL_I64);
    size_t shared =
        offsetof(struct frame, specials) + (SPECIAL_WINDOW_START + SPACE_SHARED) * sizeof(uint64_t);
    w->block = ll_load(ll, address, in_frame(w, offsetof(struct frame, block)), false);
    w->shared = ll_load(ll, address, in_frame(w, shared), false);
    ll_value values = ll_load(ll, address, in_frame(w, offsetof(struct frame, values)), false);
    for (value v = 0; v < w->plan->value_count; v++) {
        struct value_info info = w->plan->values[v].info;
        if (info.kind == VALUE_ADDRESS)
            write_regular(
                w, v,
                ll_load(ll, held_type(w, v), ll_with(ll, "add", values, info.bits * sizeof info), false), 0);
    }
    write_part(w, PER_LAUNCH);
}

/* Nothing passes from one gang to the next, and LLVM has to be told. */
static void forget_last_gang(struct writer *w) {
    struct ll *ll = w->ll;
    for (const struct home *home = w->homes; home < w->homes + w->plan->value_count; home++) {
        if (home->value.name)
            ll_set(ll, home->value, ll_undefined(home->value.type));
        if (home->irregular.name)
            ll_set(ll, home->irregular, ll_bool(false));
    }
    for (uint32_t s = 0; s < w->plan->section_count; s++)
        if (w->junctions[s].parked.name)
            ll_set(ll, w->junctions[s].parked, ll_i32(0));
    ll_set(ll, w->running, ll_undefined(w->running.type));
    ll_set(ll, w->patience, ll_i32(TURNS_BEFORE_RESTING));
}

static void start_gang(struct writer *w) {
    struct ll *ll = w->ll;
    const struct plan *plan = w->plan;
    uint32_t rest = plan->row_length % plan->width;
    ll_value is_short =
        rest ? ll_test(ll, "eq", first_x_of_gang(w), plan->row_length - rest) : ll_bool(false);
    ll_value lanes = ll_select(ll, is_short, ll_i32((1u << rest) - 1), ll_i32(all_lanes(w)));
    ll_set(ll, w->living, lanes);
    ll_set(ll, w->running, lanes);
    ll_set(ll, w->courteous, ll_bool(false));
    FOR_MEMBERS (v, plan, plan->sections[0].live)
        if (w->homes[v].value.name)
            ll_set(ll, w->homes[v].value, ll_constant(w->homes[v].value.type, shape_of(plan, v)->bits));
    ll_jump(ll, w->junctions[0].arrive);
}

/* Lets each gang run until it pauses or ends. In the first pass, `last_waiting` is 0. */
static void write_pass(struct writer *w, ll_value memories, ll_value last_waiting) {
    struct ll *ll = w->ll;
    ll_variable gang = ll_declare_as(ll, ll_i32(0)), memory = ll_declare_as(ll, memories);
    ll_label head = ll_new_label(ll), start = ll_new_label(ll), wake = ll_new_label(ll);
    w->opens_barrier = ll_test(ll, "eq", last_waiting, WAITING_AT_BARRIER);
    ll_end_if(ll, head);
    w->gang = ll_get(ll, gang);
    w->memory = w->plan->pauses ? ll_get(ll, memory) : memories;
    forget_last_gang(w);
    ll_branch(ll, ll_test(ll, "eq", last_waiting, 0), LL_EVEN, start, wake);
    ll_place(ll, start);
    start_gang(w);
    for (uint32_t s = 0; s < w->plan->section_count; s++)
        write_section(w, s);
    ll_place(ll, wake);
    ll_switch(ll, ll_load(ll, ll_scalar(LL_I32), in_gang(w, SHELF_OF_PAUSE), false), w->wakes, w->wake_count,
              w->next_gang);

    ll_place(ll, w->gang_ended);
    if (w->plan->pauses)
        ll_store(ll, ll_i32(ENDED), in_gang(w, SHELF_OF_PAUSE), false);
    ll_end_if(ll, w->next_gang);
    ll_value next = ll_with(ll, "add", w->gang, 1);
    ll_set(ll, gang, next);
    ll_set(ll, memory, ll_with(ll, "add", w->memory, w->gang_bytes));
    ll_jump_if(ll, ll_test(ll, "ult", next, w->plan->gangs), LL_EVEN, head);
}

static void write_block(struct writer *w, ll_value memories) {
    struct ll *ll = w->ll;
    ll_label pass = ll_new_label(ll);
    write_part(w, PER_BLOCK);
    ll_value kept_waiting = in_frame(w, offsetof(struct frame, waiting)),
             kept_votes = in_frame(w, offsetof(struct frame, votes));
    w->waiting =
        ll_declare_as(ll, w->plan->rests ? ll_load(ll, ll_scalar(LL_I32), kept_waiting, false) : ll_i32(0));
    w->votes =
        ll_declare_as(ll, w->plan->rests ? ll_load(ll, ll_scalar(LL_I32), kept_votes, false) : ll_i32(0));
    w->tally = ll_declare_as(ll, ll_i32(0));
    ll_end_if(ll, pass);
    ll_value last_waiting = w->plan->pauses ? ll_get(ll, w->waiting) : ll_i32(0);
    ll_value opens = ll_test(ll, "eq", last_waiting, WAITING_AT_BARRIER), votes = ll_get(ll, w->votes);
    ll_set(ll, w->tally, votes);
    ll_set(ll, w->votes, ll_select(ll, opens, ll_i32(0), votes));
    ll_set(ll, w->waiting, ll_i32(0));
    write_pass(w, memories, last_waiting);
    if (w->plan->rests) {
        ll_store(ll, ll_get(ll, w->waiting), kept_waiting, false);
        ll_store(ll, ll_get(ll, w->votes), kept_votes, false);
        ll_jump_if(ll, ll_test(ll, "uge", ll_get(ll, w->waiting), WAITING_IN_LOOP), LL_EVEN, w->leave);
    }
    ll_jump_if(ll, ll_test(ll, "ne", ll_get(ll, w->waiting), 0), LL_EVEN, pass);
}

static void write_blocks(struct writer *w, ll_value memories) {
    struct ll *ll = w->ll;
    struct ll_type word = ll_scalar(LL_I32);
    ll_value index = ll_with(ll, "add", w->block, offsetof(struct block, index));
    ll_variable left = ll_declare_as(
        ll, ll_load(ll, word, ll_with(ll, "add", w->block, offsetof(struct block, count)), false));
    ll_label head = ll_new_label(ll);
    ll_end_if(ll, head);
    write_block(w, memories);
    ll_store(ll, ll_with(ll, "add", ll_load(ll, word, index, false), 1), index, false);
    ll_set(ll, left, ll_with(ll, "sub", ll_get(ll, left), 1));
    ll_branch(ll, ll_test(ll, "ne", ll_get(ll, left), 0), LL_EVEN, head, w->leave);
}

static size_t start_of_memories(const struct plan *plan) {
    size_t accesses = 0;
    for (uint32_t i = 0; i < plan->count; i++)
        accesses += plan->code[i].op >= OP_LOAD && plan->code[i].op <= OP_ATOMIC;
    return round_up(offsetof(struct frame, bounds) + accesses * sizeof(struct bounds), CACHE_LINE);
}

static struct writer new_writer(const struct plan *plan, struct ll *ll, ll_value frame) {
    struct pool *pool = plan->pool;
    struct writer w = {.plan = plan,
                       .ll = ll,
                       .homes = pool_array(pool, plan->value_count, sizeof *w.homes),
                       .junctions = pool_array(pool, plan->section_count, sizeof *w.junctions),
                       .deferrals = pool_array(pool, plan->count, sizeof *w.deferrals),
                       .groupings = pool_array(pool, plan->count, sizeof *w.groupings),
                       .frame = frame,
                       .gang_bytes = FIXED_SHELVES};
    w.running = ll_declare(ll, ll_scalar(LL_I32));
    w.living = ll_declare(ll, ll_scalar(LL_I32));
    w.courteous = ll_declare(ll, ll_scalar(LL_I1));
    w.patience = ll_declare(ll, ll_scalar(LL_I32));
    w.next_gang = ll_new_label(ll);
    w.gang_ended = ll_new_label(ll);
    w.leave = ll_new_label(ll);
    declare_registers(&w);
    declare_junctions(&w);
    w.gang_bytes =
        round_up(w.gang_bytes, CACHE_LINE) | CACHE_LINE; /* so gangs use different sets of the cache */
    return w;
}

const char *compile_to_llvm(const struct program *program, const struct specialization *specialization,
                            struct pool *pool) {
    struct plan plan = {.program = program, .specialization = specialization, .pool = pool};
    make_plan(&plan);
    struct ll ll;
    ll_value parameters[2];
    ll_begin(&ll, pool, parameters);
    struct writer w = new_writer(&plan, &ll, parameters[0]);
    size_t memories = start_of_memories(&plan);
    uint64_t state_bytes = memories + (uint64_t)(plan.pauses ? plan.gangs : 1) * w.gang_bytes + SHARED_SLACK;
    if (state_bytes > MAX_STATE_BYTES)
        give_up(PROBLEM_UNSUPPORTED, "its registers would take more than %d bytes a block", MAX_STATE_BYTES);

    ll_label only_needs = ll_if(&ll, ll_test(&ll, "ne", w.frame, 0), LL_EVEN);
    write_prologue(&w);
    write_blocks(&w, in_frame(&w, memories));
    ll_place(&ll, only_needs);
    const uint64_t needs[NEED_COUNT] = {state_bytes, w.bounds_count, plan.flushes, plan.rests};
    for (size_t i = 0; i < NEED_COUNT; i++)
        ll_store(&ll, ll_i64(needs[i]), ll_with(&ll, "add", parameters[1], i * sizeof *needs), false);
    ll_end_if(&ll, w.leave);
    ll_return(&ll);
    return ll_finish(&ll, COMPILED_ENTRY);
}
