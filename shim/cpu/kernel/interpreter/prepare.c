/* Gives each value a row, and each instruction its step.
 *
 * Most registers live within one straight run of instructions, in which no lane is ever parked. Those share a
 * few rows, which keeps a warp in the cache, and are written without regard to which lanes are active. */
#include "cpu/kernel/interpreter/machine.h"

#include "os/processor.h"

#include <inttypes.h>

lane_function *function_for_portable(const struct instruction *instruction);
lane_function *function_for_avx2(const struct instruction *instruction);
transfer_function *transfer_for_portable(const struct instruction *instruction);
transfer_function *transfer_for_avx2(const struct instruction *instruction);
uint32_t run_portable(struct warp *warp, uint32_t address);
uint32_t run_avx2(struct warp *warp, uint32_t address);

static const struct variant *best_variant(void) {
    static const struct variant portable = {function_for_portable, transfer_for_portable, run_portable};
#ifdef WITH_AVX2_VARIANT
    static const struct variant avx2 = {function_for_avx2, transfer_for_avx2, run_avx2};
    if (os_vector_level() >= VECTORS_AVX2)
        return &avx2;
#endif
    return &portable;
}

lane_function *lane_function_for(const struct instruction *instruction) {
    return best_variant()->function_for(instruction);
}

struct use {
    uint32_t stretch; /* the straight run that has it, from 1; 0 if it is unused */
    uint32_t last;    /* instruction */
    bool lasting, placed;
    row row;
};

struct preparation {
    const struct program *program;
    struct steps *steps;
    struct pool *keep, *scratch;
    struct use *uses;
    row *free_rows[2]; /* narrow and wide */
    uint32_t free_count[2], accesses;
};

static void note_use(struct use *use, uint32_t stretch, uint32_t index, bool reads) {
    use->lasting |= use->stretch ? use->stretch != stretch : reads;
    use->stretch = stretch;
    use->last = index;
}

static void find_uses(struct preparation *p) {
    const struct program *program = p->program;
    bool *starts = pool_array(p->scratch, program->instruction_count + 1, sizeof *starts);
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const struct instruction *instruction = &program->instructions[i];
        starts[i] |= op_is_collective(instruction->op); /* parked lanes' inputs are read later */
        starts[i + 1] |= instruction->op >= OP_SHUFFLE;
        if (instruction->op == OP_BRANCH)
            starts[instruction->target] = true;
    }
    starts[program->start_of[PER_BLOCK]] = starts[program->start_of[PER_THREAD]] = true;
    for (uint32_t i = 0, stretch = 1; i < program->instruction_count; i++) {
        stretch += starts[i];
        for (int j = 0; j < MAX_INPUTS; j++)
            note_use(&p->uses[program->instructions[i].in[j]], stretch, i, true);
        for (int j = 0; j < MAX_OUTPUTS; j++)
            note_use(&p->uses[program->instructions[i].out[j]], stretch, i, false);
    }
}

static bool is_wide(const struct preparation *p, value value) {
    return p->program->values[value].size == SIZE_64;
}

static row new_row(struct preparation *p, bool wide) {
    row row = p->steps->register_bytes;
    if ((p->steps->register_bytes += wide ? WIDE_ROW : NARROW_ROW) > MAX_REGISTER_BYTES)
        give_up(PROBLEM_UNSUPPORTED, "its registers take more than %d bytes a warp", MAX_REGISTER_BYTES);
    return row;
}

static void place_lasting_registers(struct preparation *p) {
    for (uint32_t i = 0; i < p->program->function_count; i++) {
        const struct function *function = &p->program->functions[i];
        struct register_range *range = &p->steps->ranges[i];
        range->start = p->steps->register_bytes;
        for (int wide = 0; wide < 2; wide++)
            for (value v = function->first_value; v < function->end_value; v++)
                if (p->program->values[v].kind == VALUE_REGISTER && is_wide(p, v) == wide &&
                    p->uses[v].lasting) {
                    p->uses[v].row = new_row(p, wide);
                    p->uses[v].placed = true;
                    ++*(wide ? &range->wide_count : &range->narrow_count);
                }
        range->frame = p->uses[function->frame].row;
    }
}

static void place_constants(struct preparation *p) {
    const struct program *program = p->program;
    struct table first_with_bits = {0};
    size_t bytes = 0;
    for (value v = 1; v < program->value_count; v++) {
        struct use *use = &p->uses[v];
        if (program->values[v].kind == VALUE_REGISTER || !use->stretch)
            continue;
        void **first = table_place(p->scratch, &first_with_bits,
                                   (struct key){program->values[v].bits, "w", is_wide(p, v)});
        if (!*first) {
            *first = use;
            use->row = bytes | ROW_CONSTANT;
            bytes += is_wide(p, v) ? WIDE_ROW : NARROW_ROW;
        }
        if (bytes > MAX_REGISTER_BYTES)
            give_up(PROBLEM_UNSUPPORTED, "its constants take more than %d bytes", MAX_REGISTER_BYTES);
        *use =
            (struct use){.stretch = 1, .lasting = true, .placed = true, .row = ((struct use *)*first)->row};
    }
    char *rows = pool_array(p->keep, bytes + NARROW_ROW, 1);
    p->steps->constants = rows += -(uintptr_t)rows % NARROW_ROW;
    for (value v = 1; v < program->value_count; v++)
        for (int lane = 0; p->uses[v].row & ROW_CONSTANT && lane < WARP_SIZE; lane++)
            if (is_wide(p, v))
                ((uint64_t *)(rows + p->uses[v].row - ROW_CONSTANT))[lane] = program->values[v].bits;
            else
                ((uint32_t *)(rows + p->uses[v].row - ROW_CONSTANT))[lane] = program->values[v].bits;
}

static row row_for(struct preparation *p, value value) {
    struct use *use = &p->uses[value];
    bool wide = is_wide(p, value);
    if (value && !use->placed) {
        use->row = p->free_count[wide] ? p->free_rows[wide][--p->free_count[wide]] : new_row(p, wide);
        use->placed = true;
    }
    return use->row;
}

static void free_if_last(struct preparation *p, value value, uint32_t index) {
    struct use *use = &p->uses[value];
    bool wide = is_wide(p, value);
    if (use->placed && !use->lasting && use->last == index) {
        p->free_rows[wide][p->free_count[wide]++] = use->row;
        use->placed = false;
    }
}

static enum step_kind kind_of(const struct instruction *instruction) {
    switch (instruction->op) {
    case OP_SPECIAL: return STEP_SPECIAL;
    case OP_ARGUMENT: return STEP_ARGUMENT;
    case OP_LOAD:
    case OP_STORE: return STEP_TRANSFER;
    case OP_BRANCH: return STEP_BRANCH;
    case OP_SHUFFLE: return STEP_SHUFFLE;
    case OP_BALLOT: return STEP_BALLOT;
    default:
        return !op_is_pure(instruction->op) ? STEP_RARE : instruction->rounding ? STEP_ROUNDED : STEP_PURE;
    }
}

static struct step make_step(struct preparation *p, uint32_t index) {
    const struct instruction *instruction = &p->program->instructions[index];
    struct step step = {.instruction = instruction,
                        .kind = kind_of(instruction),
                        .offset = instruction->offset,
                        .guess = instruction->space >= SPACE_SHARED ? instruction->space
                                                                    : p->accesses % RECENT_WINDOWS,
                        .loads = instruction->op == OP_LOAD,
                        .wide = is_wide(p, instruction->out[0]),
                        .temporary = !p->uses[instruction->out[0]].lasting};
    if (op_is_pure(instruction->op) && !(step.function = p->steps->variant->function_for(instruction)))
        give_up(PROBLEM_INVALID, "the types on line %" PRIu32 " of the PTX do not suit the instruction",
                instruction->line);
    if (step.kind == STEP_TRANSFER)
        step.transfer = p->steps->variant->transfer_for(instruction);
    p->accesses +=
        instruction->op >= OP_LOAD && instruction->op <= OP_ATOMIC && instruction->space < SPACE_SHARED;
    for (int i = 0; i < MAX_INPUTS; i++)
        step.in[i] = row_for(p, instruction->in[i]);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        step.out[i] = row_for(p, instruction->out[i]);
    for (int i = 0; i < MAX_INPUTS + MAX_OUTPUTS; i++)
        free_if_last(p, i < MAX_INPUTS ? instruction->in[i] : instruction->out[i - MAX_INPUTS], index);
    return step;
}

const struct steps *interpreter_prepare(const struct program *program, struct pool *keep,
                                        struct pool *scratch) {
    struct steps *steps = pool_array(keep, 1, sizeof *steps);
    *steps = (struct steps){.program = program,
                            .variant = best_variant(),
                            .steps = pool_array(keep, program->instruction_count, sizeof *steps->steps),
                            .ranges = pool_array(keep, program->function_count, sizeof *steps->ranges),
                            .register_bytes = WIDE_ROW}; /* the first row stands for absent operands */
    struct preparation p = {program, steps, keep, scratch,
                            .uses = pool_array(scratch, program->value_count, sizeof *p.uses)};
    for (int wide = 0; wide < 2; wide++)
        p.free_rows[wide] = pool_array(scratch, program->value_count, sizeof(row));
    find_uses(&p);
    place_lasting_registers(&p);
    place_constants(&p);
    for (uint32_t i = 0; i < program->instruction_count; i++)
        steps->steps[i] = make_step(&p, i);
    return steps;
}
