/* Gives a register that serves unrelated purposes one name for each, so that each can have its own shape.
 * Assignments belong together if they reach a common read. */
#include "cpu/kernel/compiler/plan.h"

/* A node is an instruction's result, or a register at the start of a section. They count from 1. */
struct webs {
    struct plan *plan;
    uint32_t *parents;
    uint32_t *latest, *latest_in; /* by register: its node, and the section for which that holds, from 1 */
};

static uint32_t node_of_result(uint32_t address, int i) {
    return 1 + address * MAX_OUTPUTS + i;
}

static uint32_t node_at_start(const struct plan *plan, uint32_t s, uint32_t member) {
    return node_of_result(plan->count, 0) + s * plan->member_count + member;
}

static uint32_t root_of(const struct webs *webs, uint32_t node) {
    for (uint32_t parent; (parent = webs->parents[node]); node = parent)
        if (webs->parents[parent])
            webs->parents[node] = webs->parents[parent];
    return node;
}

static uint32_t node_now(const struct webs *webs, uint32_t s, value v) {
    return webs->latest_in[v] == s + 1 ? webs->latest[v]
                                       : node_at_start(webs->plan, s, webs->plan->values[v].member);
}

static bool may_split(const struct plan *plan, value v) {
    return !plan->values[v].fixed && plan->values[v].definition == NOWHERE;
}

/* A result's node is lower than the others, and so becomes the root. */
static void follow_edge(const struct webs *webs, uint32_t from, uint32_t to) {
    const struct plan *plan = webs->plan;
    FOR_MEMBERS (v, plan, plan->sections[to].live) {
        if (!may_split(plan, v))
            continue;
        uint32_t a = root_of(webs, node_now(webs, from, v));
        uint32_t b = root_of(webs, node_at_start(plan, to, plan->values[v].member));
        if (a != b)
            webs->parents[larger(a, b)] = smaller(a, b);
    }
}

static void note_results(const struct webs *webs, uint32_t s, uint32_t address) {
    for (int i = 0; i < MAX_OUTPUTS; i++) {
        value out = webs->plan->code[address].out[i];
        webs->latest[out] = node_of_result(address, i);
        webs->latest_in[out] = s + 1;
    }
}

/* One that is never assigned keeps its name. */
static value name_of(const struct webs *webs, value *names, uint32_t node, value old) {
    uint32_t root = root_of(webs, node);
    if (root >= node_of_result(webs->plan->count, 0))
        return old;
    if (!names[root])
        names[root] = add_compiled_value(webs->plan, webs->plan->values[old].info);
    return names[root];
}

void split_webs(struct plan *plan) {
    struct webs webs = {plan,
                        pool_array(plan->pool, node_at_start(plan, plan->section_count, 0), sizeof(uint32_t)),
                        pool_array(plan->pool, plan->value_count, sizeof(uint32_t)),
                        pool_array(plan->pool, plan->value_count, sizeof(uint32_t))};
    for (uint32_t s = 0; s < plan->section_count; s++) {
        const struct section *section = &plan->sections[s];
        for (uint32_t i = section->start; i < section->end; i++)
            note_results(&webs, s, i);
        if (section->falls)
            follow_edge(&webs, s, s + 1);
        if (section->target != NOWHERE)
            follow_edge(&webs, s, section->target);
    }
    value *names = pool_array(plan->pool, node_of_result(plan->count, 0), sizeof *names);
    webs.latest_in = pool_array(plan->pool, plan->value_count, sizeof(uint32_t));
    for (uint32_t s = 0; s < plan->section_count; s++)
        for (uint32_t i = plan->sections[s].start; i < plan->sections[s].end; i++) {
            struct instruction *at = &plan->code[i];
            for (int j = 0; j < MAX_INPUTS; j++)
                if (may_split(plan, at->in[j]))
                    at->in[j] = name_of(&webs, names, node_now(&webs, s, at->in[j]), at->in[j]);
            note_results(&webs, s, i);
            for (int j = 0; j < MAX_OUTPUTS; j++)
                if (may_split(plan, at->out[j]))
                    at->out[j] = name_of(&webs, names, node_of_result(i, j), at->out[j]);
        }
}
