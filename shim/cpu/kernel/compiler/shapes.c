/* Gives each register a shape that suits all its assignments. It starts from the best, and worsens them until
 * nothing changes. */
#include "cpu/kernel/compiler/plan.h"

static const struct shape uniform = {.regularity = EXACT}, varying = {.regularity = VARYING};

static struct shape constant_shape(uint64_t bits) {
    return (struct shape){EXACT, 64, bits, 0};
}

static struct shape shape_of_special(const struct plan *plan, enum special which) {
    const uint32_t *block = plan->specialization->shape;
    if (which < SPECIAL_BLOCK_SHAPE && block[which] == 1)
        return constant_shape(0);
    if (which < SPECIAL_BLOCK_SHAPE && !plan->in_rows)
        return varying;
    if (which == SPECIAL_THREAD)
        return (struct shape){EXACT, block[0] <= plan->width ? 64 : __builtin_ctz(plan->width), 0, 1};
    if (which >= SPECIAL_BLOCK_SHAPE && which < SPECIAL_BLOCK)
        return constant_shape(block[which - SPECIAL_BLOCK_SHAPE]);
    if (which == SPECIAL_LANE)
        return (struct shape){EXACT, 64, 0, 1};
    if (which == SPECIAL_STACK)
        return (struct shape){EXACT, __builtin_ctz(FRAME_SLOT), 0, stack_bytes_of(plan)};
    return uniform;
}

static struct shape shape_of_load(const struct plan *plan, const struct instruction *instruction) {
    const struct shape *address = shape_of(plan, instruction->in[0]);
    return address->stride ? varying : (struct shape){.regularity = address->regularity};
}

bool is_broadcast(const struct plan *plan, const struct instruction *shuffle) {
    const struct shape *bounds = shape_of(plan, shuffle->in[3]);
    return shuffle->mode == SHUFFLE_INDEX && is_uniform(shape_of(plan, shuffle->in[2])) &&
           is_constant(bounds) && (bounds->bits & 0x1f1f) == 31;
}

static struct shape shape_of_shuffle(const struct plan *plan, const struct instruction *instruction,
                                     int out) {
    const struct shape *lane = shape_of(plan, instruction->in[2]),
                       *bounds = shape_of(plan, instruction->in[3]);
    if (lane->regularity == UNSEEN || bounds->regularity == UNSEEN)
        return (struct shape){0};
    return !is_broadcast(plan, instruction) ? varying : out ? constant_shape(1) : uniform;
}

static struct shape shape_of_result(const struct plan *plan, const struct instruction *instruction, int out) {
    if (op_is_pure(instruction->op))
        return derive(plan, instruction).shape;
    const struct shape *members = shape_of(plan, instruction->in[0]);
    switch (instruction->op) {
    case OP_SPECIAL: return shape_of_special(plan, instruction->mode);
    case OP_ARGUMENT:
    case OP_ACTIVE_LANES:
    case OP_BARRIER: return uniform;
    case OP_LOAD: return shape_of_load(plan, instruction);
    case OP_SHUFFLE: return shape_of_shuffle(plan, instruction, out);
    case OP_BALLOT:
    case OP_REDUCE: return members->regularity == UNSEEN ? *members : is_uniform(members) ? uniform : varying;
    default: return varying;
    }
}

static bool worsen(struct plan *plan, value v, struct shape by) {
    struct shape *shape = &plan->values[v].shape, old = *shape;
    *shape = join_shapes(old, by);
    return shape->regularity != old.regularity || shape->known != old.known;
}

static bool follow_assignments(struct plan *plan) {
    bool changed = false;
    for (const struct instruction *at = plan->code; at < plan->code + plan->count; at++)
        for (int i = 0; i < MAX_OUTPUTS; i++)
            if (at->out[i])
                changed |= worsen(plan, at->out[i], shape_of_result(plan, at, i));
    return changed;
}

/* Lanes that come together may bring different values. */
static bool follow_joins(struct plan *plan) {
    bool changed = false;
    for (const struct section *at = plan->sections; at < plan->sections + plan->section_count; at++)
        if (at->awaited_from != NOWHERE)
            FOR_MEMBERS (v, plan, at->saved) {
                const struct shape *shape = shape_of(plan, v);
                if (shape->regularity != UNSEEN && !is_known(shape))
                    changed |= worsen(
                        plan, v, at->erratic ? varying : (struct shape){LIKELY, .stride = shape->stride});
            }
    return changed;
}

/* What is never given a value, or only from itself, starts as 0. */
static bool settle_unseen(struct plan *plan) {
    bool changed = false;
    FOR_MEMBERS (v, plan, plan->sections[0].live)
        if (shape_of(plan, v)->regularity == UNSEEN)
            changed |= worsen(plan, v, constant_shape(0));
    for (value v = 0; !changed && v < plan->value_count; v++) /* in code that is never reached */
        if (shape_of(plan, v)->regularity == UNSEEN)
            changed = worsen(plan, v, varying);
    return changed;
}

void find_shapes(struct plan *plan) {
    for (struct value_facts *v = plan->values; v < plan->values + plan->value_count; v++)
        v->shape = v->info.kind == VALUE_CONSTANT  ? constant_shape(v->info.bits)
                   : v->info.kind == VALUE_ADDRESS ? uniform
                                                   : (struct shape){0};
    forget_parking(plan);
    for (int round = 0; round < MAX_ROUNDS; round++)
        if (!follow_assignments(plan) && !find_parking(plan) && !follow_joins(plan) && !settle_unseen(plan))
            return;
    give_up(PROBLEM_UNSUPPORTED, "its registers depend on one another through too many turns of a loop");
}
