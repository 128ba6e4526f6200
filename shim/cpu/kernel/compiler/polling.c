/* Loops that may wait for another thread. A gang rests in one now and then, so that other gangs and blocks
 * can run; but its own parked lanes cannot. */
#include "cpu/kernel/compiler/plan.h"

#include <inttypes.h>

static bool is_polled_read(const struct plan *plan, const struct instruction *instruction) {
    for (int i = 0; instruction->polls && i < MAX_OUTPUTS; i++)
        if (plan->values[instruction->out[i]].last_read)
            return true;
    return false;
}

/* Code from before volatile was insisted on spins on a plain load, beside a fence, a sleep or a __syncwarp.
 */
static bool is_plain_spin(const struct plan *plan, uint32_t latch) {
    bool fences = false, syncs = false, writes = false;
    for (uint32_t i = latch; i-- > plan->code[latch].target;) {
        const struct instruction *at = &plan->code[i];
        if (at->op == OP_BARRIER || (at->op == OP_BRANCH && at->target <= i))
            return false;
        fences |= at->op == OP_FENCE;
        syncs |= op_is_collective(at->op) && !plan->values[at->out[0]].last_read;
        writes |= at->op >= OP_STORE && at->op <= OP_COPY && at->space != SPACE_LOCAL;
    }
    return fences || (syncs && !writes);
}

void find_plain_polls(struct plan *plan) {
    for (uint32_t latch = 0; latch < plan->count; latch++) {
        const struct instruction *branch = &plan->code[latch];
        if (branch->op != OP_BRANCH || branch->target > latch || !is_plain_spin(plan, latch))
            continue;
        for (struct instruction *at = &plan->code[branch->target]; at < branch; at++)
            at->polls |= at->op == OP_LOAD && at->space <= SPACE_SHARED;
    }
}

/* Marks what depends on a polled read. The last mark stands for all shared and local memory. */
static const bool *find_polled_values(const struct plan *plan) {
    bool *polled = pool_array(plan->pool, plan->value_count + 1, sizeof *polled);
    bool *memory = &polled[plan->value_count];
    for (int round = 0, grew = true; grew; round++) {
        grew = false;
        for (const struct instruction *at = plan->code; at < plan->code + plan->count; at++) {
            bool in_block = at->op >= OP_LOAD && at->op <= OP_COPY && at->space != SPACE_GLOBAL;
            bool depends = is_polled_read(plan, at) || (in_block && *memory) || round > MAX_ROUNDS;
            for (int i = 0; i < MAX_INPUTS; i++)
                depends |= polled[at->in[i]];
            for (int i = 0; depends && i <= MAX_OUTPUTS; i++) {
                bool *mark = i < MAX_OUTPUTS                 ? &polled[at->out[i]]
                             : in_block && at->op != OP_LOAD ? memory
                                                             : polled;
                grew |= mark != polled && !*mark;
                *mark = mark != polled;
            }
        }
    }
    return polled;
}

/* Whether each turn of the loop sets `v` to what the swap last saw, and to nothing else. */
static bool follows_swap(const struct plan *plan, const struct instruction *swap, uint32_t latch, value v,
                         int moves) {
    enum { MOST_MOVES = 4 };
    const struct instruction *only = NULL;
    for (uint32_t i = plan->code[latch].target, skippable_to = 0; i < latch; i++) {
        const struct instruction *at = &plan->code[i];
        if (at->op == OP_BRANCH && at->target <= latch && at->target > skippable_to)
            skippable_to = at->target;
        for (int j = 0; j < MAX_OUTPUTS; j++) {
            if (at->out[j] == v && (only || i < skippable_to))
                return false;
            only = at->out[j] == v ? at : only;
        }
    }
    return only == swap || (only && only->op == OP_MOVE && moves < MOST_MOVES &&
                            follows_swap(plan, swap, latch, only->in[0], moves + 1));
}

/* Gives the latch if the instruction starts the end of a loop that only repeats a compare-and-swap with the
 * value last seen, until it succeeds; or else NOWHERE. Such a loop waits for nobody. */
static uint32_t latch_of_retry(const struct plan *plan, const bool *polled, uint32_t address) {
    const struct instruction *swap = &plan->code[address], *exit = swap;
    if (swap->op != OP_ATOMIC || swap->mode != ATOMIC_COMPARE_EXCHANGE || !polled[swap->in[1]])
        return NOWHERE;
    while (exit->op < OP_BARRIER)
        exit++;
    const struct instruction *test = exit->op == OP_BRANCH ? definition_of(plan, exit->in[0]) : NULL;
    if (!test || test < swap || test->op != OP_COMPARE || test->mode != (exit->mode ? EQUAL : LESS | GREATER))
        return NOWHERE;
    bool reversed = test->in[0] != swap->out[0];
    uint32_t latch = exit + 1 - plan->code;
    bool retries = test->in[reversed] == swap->out[0] && test->in[!reversed] == swap->in[1] &&
                   exit->target > latch && exit[1].op == OP_BRANCH && exit[1].target <= address &&
                   follows_swap(plan, swap, latch, swap->in[1], 0);
    for (uint32_t i = exit[1].target; retries && i < latch; i++)
        retries = i == address || (!is_polled_read(plan, &plan->code[i]) &&
                                   (plan->code[i].op != OP_BRANCH || plan->code[i].target != latch));
    return retries ? latch : NOWHERE;
}

static const bool *find_retries(const struct plan *plan, const bool *polled) {
    bool *retries = pool_array(plan->pool, plan->count, sizeof *retries);
    for (uint32_t i = 0; i < plan->count; i++) {
        uint32_t latch = latch_of_retry(plan, polled, i);
        for (uint32_t j = latch; latch != NOWHERE && j + 1 > plan->code[latch].target; j--)
            retries[j] = true;
    }
    return retries;
}

void place_rests(struct plan *plan) {
    const bool *polled = find_polled_values(plan), *retries = find_retries(plan, polled);
    uint32_t after_poll = 0, after_decision = 0;
    for (struct section *section = plan->sections; section < plan->sections + plan->section_count;
         section++) {
        const struct instruction *last = &plan->code[section->end - 1];
        for (uint32_t i = section->start; i < section->end; i++)
            after_poll = is_polled_read(plan, &plan->code[i]) ? i + 1 : after_poll;
        if (last->op != OP_BRANCH || retries[section->end - 1])
            continue;
        after_decision = polled[last->in[0]] ? section->end : after_decision;
        if (last->target >= smaller(after_poll, after_decision))
            continue;
        struct section *head = &plan->sections[section->target];
        if (head->pause && head->pause != PAUSE_TO_REST)
            give_up(PROBLEM_UNSUPPORTED, "a loop that may wait for another thread starts at a barrier");
        head->pause = PAUSE_TO_REST;
        plan->pauses = plan->takes_turns = plan->rests = true;
    }
}

/* One that could be what others wait for, before the lanes would stop for the rest of their warp anyway. */
static const struct instruction *first_effect_from(const struct plan *plan, uint32_t s, bool *seen) {
    const struct section *section = &plan->sections[s];
    if (seen[s])
        return NULL;
    seen[s] = true;
    for (const struct instruction *at = plan->code + section->start; at < plan->code + section->end; at++) {
        const struct shape *members = shape_of(plan, at->in[0]);
        if (at->op == OP_BARRIER ||
            (op_is_collective(at->op) && is_constant(members) && members->bits == UINT32_MAX))
            return NULL;
        if (at->op >= OP_STORE && at->op <= OP_COPY && at->space != SPACE_LOCAL)
            return at;
    }
    const struct instruction *effect = section->falls ? first_effect_from(plan, s + 1, seen) : NULL;
    return effect || section->target == NOWHERE ? effect : first_effect_from(plan, section->target, seen);
}

void refuse_waiting_in_warp(const struct plan *plan) {
    bool seen[MAX_SECTIONS] = {0};
    for (uint32_t s = 0; s < plan->section_count; s++)
        if (plan->sections[s].pause == PAUSE_TO_REST)
            FOR_WAITING (t, plan, s) {
                const struct instruction *effect = first_effect_from(plan, t, seen);
                if (effect)
                    give_up(PROBLEM_UNSUPPORTED,
                            "threads may wait for another of their warp to write, on line %" PRIu32
                            " of the PTX",
                            effect->line);
            }
}
