/* Splits the kernel into sections, and finds where lanes may be parked and what they must keep. */
#include "cpu/kernel/compiler/plan.h"

#include <string.h>

static register_set new_set(const struct plan *plan) {
    return pool_array(plan->pool, plan->set_words, sizeof(uint64_t));
}

bool holds_register(const struct plan *plan, const uint64_t *set, value v) {
    uint32_t member = plan->values[v].member;
    return member != NOWHERE && set[member / 64] >> member % 64 & 1;
}

static void set_add(const struct plan *plan, register_set set, value v) {
    uint32_t member = plan->values[v].member;
    if (member != NOWHERE)
        set[member / 64] |= (uint64_t)1 << member % 64;
}

/* Adds those of `more` that are not in `except`, which may be NULL. True: the set grew. */
static bool set_merge(const struct plan *plan, register_set set, const uint64_t *more,
                      const uint64_t *except) {
    uint64_t added = 0;
    for (uint32_t i = 0; i < plan->set_words; i++) {
        uint64_t word = more[i] & ~(except ? except[i] : 0);
        added |= word & ~set[i];
        set[i] |= word;
    }
    return added;
}

static bool ends_section(const struct instruction *instruction) {
    return instruction->op == OP_BRANCH || instruction->op >= OP_RETURN;
}

static void split(struct plan *plan) {
    uint32_t first = plan->start_of[PER_THREAD];
    uint32_t *section_at = pool_array(plan->pool, plan->count + 1, sizeof *section_at);
    section_at[first] = true;
    for (uint32_t i = first; i < plan->count; i++) {
        section_at[i] |= plan->code[i].op == OP_BARRIER || plan->gives_way[i];
        section_at[i + 1] |= ends_section(&plan->code[i]);
        if (plan->code[i].op == OP_BRANCH)
            section_at[plan->code[i].target] = true;
    }
    for (uint32_t i = first; i < plan->count; i++) {
        if (section_at[i])
            *APPEND(plan->pool, plan->sections, plan->section_count) =
                (struct section){.start = i,
                                 .only_exits = plan->code[i].op == OP_EXIT,
                                 .pause = plan->code[i].op == OP_BARRIER ? PAUSE_AT_BARRIER
                                          : plan->gives_way[i]           ? PAUSE_TO_GIVE_WAY
                                                                         : PAUSE_NONE};
        section_at[i] = plan->section_count - 1;
        plan->sections[plan->section_count - 1].end = i + 1;
    }
    if (plan->section_count > MAX_SECTIONS)
        give_up(PROBLEM_UNSUPPORTED, "it has more than %d straight runs of instructions", MAX_SECTIONS);
    for (uint32_t s = 0; s < plan->section_count; s++) {
        struct section *section = &plan->sections[s];
        const struct instruction *last = &plan->code[section->end - 1];
        section->target = last->op == OP_BRANCH ? section_at[last->target] : NOWHERE;
        section->falls = !ends_section(last) || (last->op == OP_BRANCH && last->in[0]);
        plan->pauses |= section->pause != PAUSE_NONE;
        plan->takes_turns |= section->pause == PAUSE_TO_GIVE_WAY;
    }
}

static void refuse_tangled_loops(struct plan *plan) {
    struct section *sections = plan->sections;
    for (uint32_t latch = 0; latch < plan->section_count; latch++) {
        uint32_t head = sections[latch].target;
        if (head > latch)
            continue;
        bool tangled = sections[latch].falls;
        for (uint32_t s = 0; s < plan->section_count; s++)
            tangled |= (s < head || s > latch) && sections[s].target > head && sections[s].target <= latch;
        if (tangled)
            give_up(PROBLEM_UNSUPPORTED, "it has a loop with more than one entry");
    }
}

static void find_members(struct plan *plan) {
    uint32_t *defined_in = pool_array(plan->pool, plan->value_count, sizeof *defined_in);
    plan->members = NULL;
    plan->member_count = 0;
    for (uint32_t s = 0; s < plan->section_count; s++)
        for (uint32_t i = plan->sections[s].start; i < plan->sections[s].end; i++) {
            for (int j = 0; j < MAX_INPUTS; j++) {
                value in = plan->code[i].in[j];
                if (plan->values[in].fixed || defined_in[in] == s + 1 || plan->values[in].member != NOWHERE)
                    continue;
                plan->values[in].member = plan->member_count;
                *APPEND(plan->pool, plan->members, plan->member_count) = in;
            }
            for (int j = 0; j < MAX_OUTPUTS; j++)
                defined_in[plan->code[i].out[j]] = s + 1;
        }
    plan->set_words = plan->member_count / 64 + 1;
}

static void find_live_registers(struct plan *plan) {
    struct section *sections = plan->sections;
    for (struct section *section = sections; section < sections + plan->section_count; section++) {
        section->live = new_set(plan);
        section->defined = new_set(plan);
        for (uint32_t i = section->start; i < section->end; i++) {
            for (int j = 0; j < MAX_INPUTS; j++)
                if (!holds_register(plan, section->defined, plan->code[i].in[j]))
                    set_add(plan, section->live, plan->code[i].in[j]);
            for (int j = 0; j < MAX_OUTPUTS; j++)
                set_add(plan, section->defined, plan->code[i].out[j]);
        }
    }
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t s = plan->section_count; s--;) {
            if (sections[s].falls)
                grew |= set_merge(plan, sections[s].live, sections[s + 1].live, sections[s].defined);
            if (sections[s].target != NOWHERE)
                grew |=
                    set_merge(plan, sections[s].live, sections[sections[s].target].live, sections[s].defined);
        }
    }
}

void find_sections(struct plan *plan) {
    split(plan);
    refuse_tangled_loops(plan);
    find_members(plan);
    find_live_registers(plan);
    split_webs(plan);
    find_definitions(plan);
    find_members(plan);
    find_live_registers(plan);
}

uint32_t next_waiting(const struct plan *plan, uint32_t running, uint32_t after) {
    for (uint32_t t = after + 1; t < plan->section_count; t++)
        if (plan->sections[t].awaited_from <= running)
            return t;
    return NOWHERE;
}

/* The first section that may run after lanes have left this one for a later. */
static uint32_t earliest_after(const struct plan *plan, uint32_t from, uint32_t to) {
    uint32_t earliest = from + 1;
    for (uint32_t latch = from; latch < to; latch++)
        earliest = smaller(earliest, plan->sections[latch].target);
    return earliest;
}

static enum regularity agreement_at(const struct plan *plan, const struct section *section) {
    const struct instruction *last = &plan->code[section->end - 1];
    return last->op == OP_BRANCH && last->in[0] ? shape_of(plan, last->in[0])->regularity : EXACT;
}

void forget_parking(struct plan *plan) {
    for (struct section *section = plan->sections; section < plan->sections + plan->section_count;
         section++) {
        section->awaited_from = NOWHERE;
        section->erratic = false;
        section->saved = new_set(plan);
    }
}

/* Lanes are parked at a branch's target if the others stay behind, or are parked before it. */
static bool park_at_target(struct plan *plan, uint32_t s) {
    uint32_t to = plan->sections[s].target;
    if (to == NOWHERE || to <= s || plan->sections[to].only_exits)
        return false;
    struct section *target = &plan->sections[to];
    enum regularity agreement = agreement_at(plan, &plan->sections[s]);
    for (uint32_t t = s + 1; t < to; t++)
        if (plan->sections[t].awaited_from <= s)
            agreement = larger(agreement, plan->sections[t].erratic ? VARYING : LIKELY);
    if (agreement <= EXACT)
        return false;
    uint32_t from = earliest_after(plan, s, to);
    bool grew = from < target->awaited_from || (agreement == VARYING && !target->erratic);
    target->awaited_from = smaller(target->awaited_from, from);
    target->erratic |= agreement == VARYING;
    return grew;
}

bool find_parking(struct plan *plan) {
    bool grew = false;
    for (uint32_t s = 0; s < plan->section_count; s++)
        grew |= park_at_target(plan, s);
    for (uint32_t t = 0; grew && t < plan->section_count; t++) {
        struct section *waiting = &plan->sections[t];
        for (uint32_t s = waiting->awaited_from; s < t; s++)
            for (uint32_t i = 0; i < plan->set_words; i++)
                waiting->saved[i] |=
                    waiting->live[i] & (plan->sections[s].defined[i] | plan->sections[s].saved[i]);
    }
    return grew;
}

static void find_whole_sections(struct plan *plan) {
    uint32_t thinned_from = plan->row_length % plan->width ? 0 : NOWHERE;
    for (uint32_t s = 0; s < plan->section_count; s++) {
        struct section *section = &plan->sections[s];
        section->first_waiting = next_waiting(plan, s, s);
        section->whole = section->first_waiting == NOWHERE;
        bool exits = plan->code[section->end - 1].op == OP_EXIT ||
                     (section->target != NOWHERE && plan->sections[section->target].only_exits);
        if (exits && (!section->whole || agreement_at(plan, section) > EXACT))
            thinned_from = smaller(thinned_from, earliest_after(plan, s, plan->section_count));
    }
    for (uint32_t s = thinned_from; s < plan->section_count; s++)
        plan->sections[s].whole = false;
}

static void find_dirty_registers(struct plan *plan) {
    struct section *sections = plan->sections;
    for (uint32_t s = 0; s < plan->section_count; s++) {
        sections[s].dirty = new_set(plan);
        set_merge(plan, sections[s].dirty, s ? sections[s].saved : sections[s].live, NULL);
    }
    register_set after = new_set(plan);
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t s = 0; s < plan->section_count; s++) {
            memcpy(after, sections[s].defined, plan->set_words * sizeof *after);
            if (sections[s].pause != PAUSE_AT_BARRIER)
                set_merge(plan, after, sections[s].dirty, NULL);
            if (sections[s].falls)
                set_merge(plan, sections[s + 1].dirty, after, NULL);
            if (sections[s].target != NOWHERE)
                grew |= set_merge(plan, sections[sections[s].target].dirty, after, NULL);
            FOR_WAITING (t, plan, s)
                set_merge(plan, sections[t].dirty, after, NULL);
        }
    }
}

void finish_flow(struct plan *plan) {
    find_whole_sections(plan);
    if (plan->pauses)
        find_dirty_registers(plan);
}

register_set kept_at_pause(const struct plan *plan, uint32_t section) {
    register_set kept = new_set(plan);
    set_merge(plan, kept, plan->sections[section].live, NULL);
    FOR_WAITING (t, plan, section)
        set_merge(plan, kept, plan->sections[t].live, plan->sections[t].saved);
    return kept;
}
