/* Copies the kernel with each call replaced by its function, and numbers the values afresh. */
#include "cpu/kernel/compiler/plan.h"

static value add_value(struct plan *plan, struct value_info info) {
    *APPEND(plan->pool, plan->values, plan->value_count) =
        (struct value_facts){.info = info, .definition = NOWHERE, .member = NOWHERE};
    return plan->value_count - 1;
}

static void add_instruction(struct plan *plan, struct instruction instruction, uint32_t origin) {
    if (plan->count == MAX_COMPILED_INSTRUCTIONS)
        give_up(PROBLEM_UNSUPPORTED, "it has more than %d instructions", MAX_COMPILED_INSTRUCTIONS);
    uint32_t count = plan->count;
    *APPEND(plan->pool, plan->origins, count) = origin;
    *APPEND(plan->pool, plan->code, plan->count) = instruction;
}

/* Each copy of a function has its own registers. */
static value renamed(struct plan *plan, struct table *names, value old) {
    if (!old)
        return 0;
    void **name = table_place(plan->pool, names, (struct key){.number = old});
    if (!*name) {
        struct value_info info = plan->program->values[old];
        info.bits = info.kind == VALUE_ADDRESS ? old : info.bits;
        *name = (void *)(uintptr_t)add_value(plan, info);
    }
    return (uintptr_t)*name;
}

/* warpSize is no constant to nvcc. */
static void divide_by_shifting(struct plan *plan, struct instruction *instruction) {
    struct value_info divisor = plan->values[instruction->in[1]].info;
    bool divides = instruction->op == OP_DIVIDE;
    if ((!divides && instruction->op != OP_REMAINDER) || instruction->type != TYPE_U32 ||
        divisor.kind != VALUE_CONSTANT || __builtin_popcountll(divisor.bits) != 1)
        return;
    instruction->op = divides ? OP_SHIFT_RIGHT : OP_AND;
    divisor.bits = divides ? (uint64_t)__builtin_ctzll(divisor.bits) : divisor.bits - 1;
    instruction->in[1] = add_value(plan, divisor);
}

static uint32_t end_of(const struct program *program, const struct function *function) {
    uint32_t end = program->instruction_count;
    for (uint32_t i = 0; i < program->function_count; i++)
        if (program->functions[i].entry > function->entry)
            end = smaller(end, program->functions[i].entry);
    return end;
}

static void copy_function(struct plan *plan, const struct function *function, value frame) {
    const struct program *program = plan->program;
    uint32_t entry = function->entry, count = end_of(program, function) - entry;
    uint32_t *moved_to = pool_array(plan->pool, count + 1, sizeof *moved_to);
    struct table names = {0};
    if (frame) {
        value own = renamed(plan, &names, function->frame);
        add_instruction(plan, (struct instruction){OP_MOVE, TYPE_U32, .out = {own}, .in = {frame}}, entry);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct instruction instruction = program->instructions[entry + i];
        moved_to[i] = plan->count;
        for (int j = 0; j < MAX_INPUTS; j++)
            instruction.in[j] = renamed(plan, &names, instruction.in[j]);
        for (int j = 0; j < MAX_OUTPUTS; j++)
            instruction.out[j] = renamed(plan, &names, instruction.out[j]);
        divide_by_shifting(plan, &instruction);
        if (instruction.op == OP_CALL && instruction.in[1])
            give_up(PROBLEM_UNSUPPORTED, "it calls through a pointer");
        if (instruction.op == OP_CALL)
            copy_function(plan, &program->functions[instruction.target], instruction.in[0]);
        else
            add_instruction(plan, instruction, entry + i);
    }
    moved_to[count] = plan->count;
    for (uint32_t i = 0; i < count; i++) {
        const struct instruction *old = &program->instructions[entry + i];
        if (old->op == OP_BRANCH)
            plan->code[moved_to[i]].target = moved_to[old->target - entry];
        else if (old->op == OP_RETURN)
            plan->code[moved_to[i]] = (struct instruction){.op = OP_BRANCH, .target = plan->count};
    }
}

static void find_definitions(struct plan *plan) {
    uint32_t *assignments = pool_array(plan->pool, plan->value_count, sizeof *assignments);
    for (uint32_t i = 0; i < plan->count; i++) {
        const struct instruction *instruction = &plan->code[i];
        for (int j = 0; j < MAX_INPUTS; j++)
            plan->values[instruction->in[j]].last_read = i + 1;
        for (int j = 0; j < MAX_OUTPUTS; j++) {
            value out = instruction->out[j];
            plan->values[out].definition = assignments[out]++ || !out ? NOWHERE : i;
            plan->values[out].fixed = i < plan->start_of[PER_THREAD];
        }
    }
    plan->values[0].last_read = 0;
    for (value v = 0; v < plan->value_count; v++)
        plan->values[v].fixed |= plan->values[v].info.kind != VALUE_REGISTER;
}

void flatten(struct plan *plan) {
    const struct program *program = plan->program;
    if (program->recursive)
        give_up(PROBLEM_UNSUPPORTED, "it recurses, or allocates on its stack");
    if (program->instruction_count > MAX_COMPILED_INSTRUCTIONS)
        give_up(PROBLEM_UNSUPPORTED, "it has more than %d instructions", MAX_COMPILED_INSTRUCTIONS);
    add_value(plan, (struct value_info){.kind = VALUE_CONSTANT});
    copy_function(plan, &program->functions[0], 0);
    for (int part = PER_LAUNCH; part <= PER_THREAD; part++)
        plan->start_of[part] = program->start_of[part] - program->functions[0].entry;
    find_definitions(plan);
}
