/* Where threads depend on one another's order. Compiled code runs a gang until it pauses or ends, and never
 * sets aside some lanes for others that are ahead. A kernel that could need more stays on the interpreter. */
#include "cpu/kernel/compiler/plan.h"

#include <inttypes.h>
#include <string.h>

/* What may have happened, for shared memory and, one bit higher, for global. */
enum { WRITTEN = 1, PUBLISHED = 1 << 2, READ = 1 << 4, BOTH_SPACES = 3 };

static unsigned spaces_of(const struct instruction *instruction) {
    static const uint8_t spaces[SPACE_COUNT] = {[SPACE_GENERIC] = 3, [SPACE_SHARED] = 1, [SPACE_GLOBAL] = 2};
    return spaces[instruction->space];
}

static unsigned history_after(const struct instruction *instruction, unsigned history, bool *gives_way) {
    unsigned spaces = spaces_of(instruction), written = history & BOTH_SPACES;
    if (instruction->op == OP_BARRIER)
        return written * (WRITTEN | PUBLISHED);
    if (instruction->op == OP_LOAD)
        return history | (history / PUBLISHED & spaces) * READ;
    if (instruction->op < OP_STORE || instruction->op > OP_COPY)
        return history;
    if (instruction->op == OP_STORE && history / READ & spaces)
        *gives_way = true;
    return (*gives_way ? written : history) | spaces;
}

/* The interpreter's courtesy: after a barrier, all gangs read what it published before any overwrites that.
 */
void place_courtesies(struct plan *plan) {
    uint8_t *before = pool_array(plan->pool, plan->count + 1, sizeof *before);
    plan->gives_way = pool_array(plan->pool, plan->count, sizeof *plan->gives_way);
    for (bool grew = plan->gangs > 1; grew;) {
        grew = false;
        for (uint32_t i = 0; i < plan->count; i++) {
            const struct instruction *at = &plan->code[i];
            unsigned after = history_after(at, before[i], &plan->gives_way[i]);
            if (at->op == OP_BRANCH) {
                grew |= at->target <= i && after & ~before[at->target];
                before[at->target] |= after;
            }
            if (at->op == OP_BRANCH ? at->in[0] : at->op < OP_RETURN)
                before[i + 1] |= after;
        }
    }
}

static bool is_meeting(const struct instruction *instruction) {
    return op_is_collective(instruction->op) || instruction->op == OP_BARRIER;
}

static bool is_same(const struct plan *plan, value a, value b) {
    const struct shape *x = shape_of(plan, a), *y = shape_of(plan, b);
    return a == b || (is_constant(x) && is_constant(y) && x->bits == y->bits);
}

static bool is_in_loop_with(const struct plan *plan, uint32_t first, uint32_t last) {
    for (uint32_t latch = last; latch < plan->section_count; latch++)
        if (plan->sections[latch].target <= first)
            return true;
    return false;
}

enum { BY_RUNNING = 1, BY_PARKED = 2 };

/* Marks the later sections with who may come to them from this one. */
static void trace_lanes(const struct plan *plan, uint32_t s, uint8_t *reached) {
    memset(reached, 0, plan->section_count + 1);
    reached[s] = BY_RUNNING;
    FOR_WAITING (t, plan, s)
        reached[t] = BY_PARKED;
    uint32_t traced_from = s; /* the exits of loops from here on have been marked */
    for (uint32_t t = s; t < plan->section_count; t++) {
        const struct section *section = &plan->sections[t];
        reached[t + 1] |= section->falls ? reached[t] : 0;
        if (section->target != NOWHERE && section->target > t)
            reached[section->target] |= reached[t];
        for (; section->target < traced_from; traced_from--) {
            uint32_t exit = plan->sections[traced_from - 1].target;
            if (exit != NOWHERE && exit > t)
                reached[exit] |= BY_RUNNING | reached[t];
        }
    }
}

/* Whether parked lanes may come to a meeting of the same kind and members before the gang is together again.
 */
static bool has_counterpart(const struct plan *plan, const struct instruction *meeting, uint32_t s,
                            const uint8_t *reached) {
    uint32_t waiting = plan->sections[s].first_waiting;
    if (is_constant(shape_of(plan, meeting->in[0])) && is_in_loop_with(plan, s, waiting))
        return true;
    for (uint32_t t = waiting; t < plan->section_count; t++)
        for (uint32_t i = plan->sections[t].start; reached[t] & BY_PARKED && i < plan->sections[t].end; i++) {
            const struct instruction *other = &plan->code[i];
            if (is_meeting(other) && reached[t] & BY_RUNNING && plan->sections[t].first_waiting == NOWHERE)
                return false;
            if (other->op == meeting->op && is_same(plan, other->in[0], meeting->in[0]))
                return true;
        }
    return false;
}

/* Whether parked lanes may write, on a path of their own, what those at a meeting then expect to read. */
static bool misses_writes(const struct plan *plan, const uint8_t *reached) {
    for (uint32_t t = 0; t < plan->section_count; t++)
        for (uint32_t i = plan->sections[t].start; reached[t] == BY_PARKED && i < plan->sections[t].end; i++)
            if (plan->code[i].op >= OP_STORE && plan->code[i].op <= OP_COPY && spaces_of(&plan->code[i]))
                return true;
    return false;
}

static void refuse_named_barrier(const struct plan *plan, const struct instruction *barrier, value *number) {
    const uint32_t *block = plan->specialization->shape;
    const struct shape *threads = shape_of(plan, barrier->in[1]);
    bool of_all = !barrier->in[1] || (is_constant(threads) &&
                                      threads->bits == round_up(block[0] * block[1] * block[2], WARP_SIZE));
    *number = *number ? *number : barrier->in[0];
    if (barrier->mode != BARRIER_WAIT || !of_all || !is_constant(shape_of(plan, barrier->in[0])) ||
        !is_same(plan, *number, barrier->in[0]))
        give_up(PROBLEM_UNSUPPORTED, "it has several barriers, or one for part of a block");
}

void refuse_split_meetings(const struct plan *plan) {
    value barrier_number = 0;
    uint8_t reached[MAX_SECTIONS + 1];
    for (uint32_t s = 0; s < plan->section_count; s++)
        for (uint32_t i = plan->sections[s].start; i < plan->sections[s].end; i++) {
            const struct instruction *at = &plan->code[i], *members = definition_of(plan, at->in[0]);
            if (at->op == OP_BARRIER)
                refuse_named_barrier(plan, at, &barrier_number);
            if (!is_meeting(at) || plan->sections[s].first_waiting == NOWHERE ||
                (members && members->op == OP_ACTIVE_LANES &&
                 members >= plan->code + plan->sections[s].start))
                continue;
            trace_lanes(plan, s, reached);
            bool orders_memory = at->op == OP_BARRIER || !plan->values[at->out[0]].last_read;
            if (has_counterpart(plan, at, s, reached) || (orders_memory && misses_writes(plan, reached)))
                give_up(PROBLEM_UNSUPPORTED,
                        "on line %" PRIu32
                        " of the PTX, threads may wait for others of their warp that are elsewhere",
                        at->line);
        }
}
