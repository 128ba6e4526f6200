/* Moves to the kernel's start what all threads of a launch, or of a block, would compute alike. An engine
 * then need not repeat it. Only a register that is assigned once qualifies, so it has that value wherever it
 * may be read. */
#include "cpu/kernel/ir/ir.h"

#define DROPPED (PER_THREAD + 1)

struct fact {
    uint32_t assignments;
    enum variation variation;
    value same_as;
};

static enum variation variation_of_special(enum special which) {
    if (which >= SPECIAL_BLOCK && which < SPECIAL_GRID_SHAPE)
        return PER_BLOCK;
    bool of_shape = which >= SPECIAL_BLOCK_SHAPE && which < SPECIAL_LANE;
    if (of_shape || (which >= SPECIAL_PROCESSOR_COUNT && which <= SPECIAL_GRID_NUMBER))
        return PER_LAUNCH;
    return which >= SPECIAL_WINDOW_START ? PER_BLOCK : PER_THREAD;
}

static enum variation variation_of(const struct instruction *instruction, const struct fact *facts) {
    if (instruction->op > OP_ARGUMENT || facts[instruction->out[0]].assignments != 1)
        return PER_THREAD;
    enum variation variation =
        instruction->op == OP_SPECIAL ? variation_of_special(instruction->mode) : PER_LAUNCH;
    for (int i = 0; i < MAX_INPUTS; i++)
        variation = larger(variation, facts[instruction->in[i]].variation);
    return variation;
}

static void replace_copies(struct instruction *instruction, const struct fact *facts) {
    for (int i = 0; i < MAX_INPUTS; i++)
        instruction->in[i] = facts[instruction->in[i]].same_as;
}

void hoist_invariants(struct program *program, struct pool *scratch) {
    uint32_t entry = program->functions[0].entry, count = program->instruction_count - entry;
    struct instruction *old = pool_copy(scratch, program->instructions + entry, count, sizeof *old);
    struct fact *facts = pool_array(scratch, program->value_count, sizeof *facts);
    uint8_t *parts = pool_array(scratch, count, sizeof *parts);
    uint32_t *moved_to = pool_array(scratch, count, sizeof *moved_to);
    for (value v = 0; v < program->value_count; v++)
        facts[v] = (struct fact){0, program->values[v].kind == VALUE_REGISTER ? PER_THREAD : PER_LAUNCH, v};
    for (uint32_t i = 0; i < count; i++)
        for (int j = 0; j < MAX_OUTPUTS; j++)
            facts[old[i].out[j]].assignments++;
    for (uint32_t i = 0; i < count; i++) {
        if ((parts[i] = variation_of(&old[i], facts)) == PER_THREAD)
            continue;
        facts[old[i].out[0]].variation = parts[i];
        if (old[i].op == OP_MOVE) {
            facts[old[i].out[0]].same_as = facts[old[i].in[0]].same_as;
            parts[i] = DROPPED;
        }
    }
    uint32_t next = entry;
    for (enum variation part = PER_LAUNCH; part <= PER_THREAD; part++) {
        program->start_of[part] = next;
        for (uint32_t i = 0; i < count; i++) {
            moved_to[i] = next;
            if (parts[i] == part)
                program->instructions[next++] = old[i];
        }
    }
    program->instruction_count = next;
    for (struct instruction *at = program->instructions + entry; at < program->instructions + next; at++) {
        replace_copies(at, facts);
        if (at->op == OP_BRANCH)
            at->target = moved_to[at->target - entry];
    }
}
