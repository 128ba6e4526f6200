/* Copies the kernel with each call replaced by its function, and numbers the values afresh. */
#include "cpu/kernel/compiler/plan.h"

#include "cpu/kernel/interpreter/interpreter.h"

value add_compiled_value(struct plan *plan, struct value_info info) {
    *APPEND(plan->pool, plan->values, plan->value_count) = (struct value_facts){.info = info};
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
        *name = (void *)(uintptr_t)add_compiled_value(plan, info);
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
    instruction->in[1] = add_compiled_value(plan, divisor);
}

/* The last assignment since `first`, or NULL. */
static const struct instruction *last_assignment(const struct plan *plan, value v, uint32_t first) {
    enum { FURTHEST = 16 };
    for (uint32_t i = plan->count; i-- > first && plan->count - i <= FURTHEST;)
        for (int j = 0; j < MAX_OUTPUTS; j++)
            if (plan->code[i].out[j] == v)
                return &plan->code[i];
    return NULL;
}

static value add_step(struct plan *plan, struct instruction step, enum size size, uint32_t origin) {
    step.out[0] = add_compiled_value(plan, (struct value_info){0, VALUE_REGISTER, size});
    add_instruction(plan, step, origin);
    return step.out[0];
}

static value add_shift(struct plan *plan, enum op op, enum type type, value a, uint32_t count,
                       uint32_t origin) {
    value by = add_compiled_value(plan, (struct value_info){count, VALUE_CONSTANT, SIZE_32});
    return add_step(plan, (struct instruction){op, type, .in = {a, by}}, size_of_type(type), origin);
}

/* nvcc divides by a constant with the high half of a product, which is irregular until it has been shifted.
 */
static void shift_whole_product(struct plan *plan, struct instruction *shift, uint32_t run_start,
                                uint32_t origin) {
    struct value_info count = plan->values[shift->in[1]].info;
    if (shift->op != OP_SHIFT_RIGHT || size_of_type(shift->type) != SIZE_32 || count.kind != VALUE_CONSTANT ||
        count.bits >= 32)
        return;
    const struct instruction *high = last_assignment(plan, shift->in[0], run_start);
    if (!high || high->op != OP_MULTIPLY_HIGH || plan->values[high->in[1]].info.kind != VALUE_CONSTANT ||
        last_assignment(plan, high->in[0], high - plan->code))
        return;
    value product =
        add_step(plan, (struct instruction){OP_MULTIPLY_WIDE, high->type, .in = {high->in[0], high->in[1]}},
                 SIZE_64, origin);
    value upper = add_shift(plan, OP_SHIFT_RIGHT, type_is_signed(shift->type) ? TYPE_S64 : TYPE_U64, product,
                            32 + count.bits, origin);
    *shift = (struct instruction){OP_CONVERT, TYPE_U32, TYPE_U64, .out = {shift->out[0]}, .in = {upper}};
}

/* nvcc writes x / 32 * 4 as x >> 3 & ~3, whose first step is irregular. */
static void shift_out_masked_bits(struct plan *plan, struct instruction *mask, uint32_t run_start,
                                  uint32_t origin) {
    struct value_info kept = plan->values[mask->in[1]].info;
    if (mask->op != OP_AND || kept.kind != VALUE_CONSTANT || !kept.bits || kept.bits & 1)
        return;
    const struct instruction *shift = last_assignment(plan, mask->in[0], run_start);
    if (!shift || shift->op != OP_SHIFT_RIGHT || last_assignment(plan, shift->in[0], shift - plan->code))
        return;
    struct value_info count = plan->values[shift->in[1]].info;
    uint32_t zeros = __builtin_ctzll(kept.bits);
    if (count.kind != VALUE_CONSTANT || count.bits + zeros >= 32)
        return;
    value upper = add_shift(plan, OP_SHIFT_RIGHT, shift->type, shift->in[0], count.bits + zeros, origin);
    mask->in[0] = add_shift(plan, OP_SHIFT_LEFT, mask->type, upper, zeros, origin);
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
    bool *starts_run = pool_array(plan->pool, count + 1, sizeof *starts_run);
    for (const struct instruction *at = program->instructions + entry;
         at < program->instructions + entry + count; at++)
        if (at->op == OP_BRANCH)
            starts_run[at->target - entry] = true;
    uint32_t run_start = plan->count;
    struct table names = {0};
    if (frame) {
        value own = renamed(plan, &names, function->frame);
        add_instruction(plan, (struct instruction){OP_MOVE, TYPE_U32, .out = {own}, .in = {frame}}, entry);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct instruction instruction = program->instructions[entry + i];
        moved_to[i] = plan->count;
        if (starts_run[i] || (!frame && entry + i <= program->start_of[PER_THREAD]))
            run_start = plan->count;
        for (int j = 0; j < MAX_INPUTS; j++)
            instruction.in[j] = renamed(plan, &names, instruction.in[j]);
        for (int j = 0; j < MAX_OUTPUTS; j++)
            instruction.out[j] = renamed(plan, &names, instruction.out[j]);
        if (op_is_pure(instruction.op) && !lane_function_for(&instruction))
            give_up(PROBLEM_INVALID, "an instruction's types do not suit it");
        divide_by_shifting(plan, &instruction);
        shift_out_masked_bits(plan, &instruction, run_start, entry + i);
        shift_whole_product(plan, &instruction, run_start, entry + i);
        if (instruction.op == OP_CALL && instruction.in[1])
            give_up(PROBLEM_UNSUPPORTED, "it calls through a pointer");
        if (instruction.op == OP_CALL)
            copy_function(plan, &program->functions[instruction.target], instruction.in[0]);
        else
            add_instruction(plan, instruction, entry + i);
        starts_run[i + 1] |= instruction.op == OP_CALL;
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

void find_definitions(struct plan *plan) {
    uint32_t *assignments = pool_array(plan->pool, plan->value_count, sizeof *assignments);
    for (value v = 0; v < plan->value_count; v++)
        plan->values[v] =
            (struct value_facts){.info = plan->values[v].info, .definition = NOWHERE, .member = NOWHERE};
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
    add_compiled_value(plan, (struct value_info){.kind = VALUE_CONSTANT});
    copy_function(plan, &program->functions[0], 0);
    for (int part = PER_LAUNCH; part <= PER_THREAD; part++)
        plan->start_of[part] = program->start_of[part] - program->functions[0].entry;
    find_definitions(plan);
}
