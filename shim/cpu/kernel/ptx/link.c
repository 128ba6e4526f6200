/* Gathers a kernel and the functions that it can reach into one program. */
#include "cpu/kernel/ptx/translator.h"

#include <string.h>

/* Cooperative groups keep the state of their larger tiles here. */
enum { SYSTEM_SHARED_BYTES = 1024 };

struct body *body_for(struct linker *linker, struct symbol *function) {
    struct key key = {.number = (uintptr_t)function};
    struct body *body = table_find(&linker->body_of_symbol, key);
    if (body)
        return body;
    body = pool_array(linker->pool, 1, sizeof *body);
    *body = (struct body){.symbol = function,
                          .index = linker->body_count,
                          .function = {.name = function->name, .address = function->address}};
    *APPEND(linker->pool, linker->bodies, linker->body_count) = body;
    return *table_place(linker->pool, &linker->body_of_symbol, key) = body;
}

uint64_t allocate_shared(struct linker *linker, uint64_t bytes, uint64_t alignment) {
    uint64_t offset = round_up(linker->shared_bytes, alignment);
    if (offset + bytes > MAX_SHARED_BYTES)
        give_up(PROBLEM_UNSUPPORTED, "more than %d bytes of shared memory", MAX_SHARED_BYTES);
    linker->shared_bytes = offset + bytes;
    return offset;
}

static uint64_t shared_offset_of(struct linker *linker, const void *owner, uint64_t bytes,
                                 uint64_t alignment) {
    struct key key = {.number = (uintptr_t)owner};
    uint64_t *offset = table_find(&linker->offset_of_shared, key);
    if (!offset) {
        offset = pool_copy(linker->pool, &(uint64_t){allocate_shared(linker, bytes, alignment)}, 1,
                           sizeof *offset);
        *table_place(linker->pool, &linker->offset_of_shared, key) = offset;
    }
    return *offset;
}

uint64_t system_shared_offset(struct linker *linker) {
    linker->system_shared_bytes = SYSTEM_SHARED_BYTES;
    return shared_offset_of(linker, NULL, SYSTEM_SHARED_BYTES, 16);
}

struct place place_of_shared(struct translator *t, const struct symbol *variable) {
    struct linker *linker = t->linker;
    struct place place = {SPACE_SHARED, linker->dynamic_shared_start, 0, variable->bytes};
    if (variable->defined)
        place.base =
            constant(t, TYPE_U32, shared_offset_of(linker, variable, variable->bytes, variable->alignment));
    else
        linker->dynamic_shared_alignment = larger(linker->dynamic_shared_alignment, variable->alignment);
    return place;
}

static struct linker start_linking(const struct ptx_module *module, struct symbol *kernel,
                                   struct pool *scratch) {
    struct linker linker = {.module = module, .pool = scratch, .dynamic_shared_alignment = 16};
    new_value(&linker, VALUE_CONSTANT, SIZE_NONE, 0);
    /* Not a VALUE_CONSTANT until it is known, lest it be folded. */
    linker.dynamic_shared_start = new_value(&linker, VALUE_ADDRESS, SIZE_32, 0);
    body_for(&linker, kernel);
    return linker;
}

struct candidate {
    struct linker *linker;
    struct body *body;
};

static void translate_candidate(void *context) {
    const struct candidate *candidate = context;
    translate_body(candidate->linker, candidate->body);
}

/* A pointer may lead to any function of the module. One that cannot be translated fails only when called. */
static void add_indirect_callees(struct linker *linker, struct pool *keep) {
    uint32_t first = linker->body_count;
    for (size_t i = 0; i < linker->module->symbol_count; i++)
        if (linker->module->symbols[i]->kind == SYMBOL_FUNCTION && linker->module->symbols[i]->defined)
            body_for(linker, linker->module->symbols[i]);
    for (uint32_t i = first; i < linker->body_count; i++) {
        struct body *body = linker->bodies[i];
        struct problem problem;
        if (attempt(translate_candidate, &(struct candidate){linker, body}, &problem))
            continue;
        if (problem.kind == PROBLEM_NO_MEMORY)
            give_up(problem.kind, "%s", problem.text);
        struct instruction trap = {.op = OP_TRAP, .mode = TRAP_UNTRANSLATED, .target = i};
        body->code = (struct code){pool_copy(linker->pool, &trap, 1, sizeof trap), 1};
        body->function.problem = pool_string(keep, problem.text, strlen(problem.text));
        body->function.end_value = linker->value_count;
        body->function.frame_size = FRAME_SLOT;
        body->callee_count = 0;
    }
}

/* Appends the callees, then the function. */
static void place_body(struct linker *linker, struct program *program, struct body *body, int depth) {
    if (depth > MAX_NESTING)
        give_up(PROBLEM_UNSUPPORTED, "calls nested more than %d deep", MAX_NESTING);
    program->recursive |=
        body->state == BODY_PLACING || body->grows_frame || (body->calls_indirectly && body->index);
    if (body->state != BODY_UNPLACED)
        return;
    body->state = BODY_PLACING;
    uint64_t below = 0;
    for (uint32_t i = 0; i < body->callee_count; i++) {
        struct body *callee = linker->bodies[body->callees[i]];
        place_body(linker, program, callee, depth + 1);
        below = larger(below, callee->deepest_stack);
    }
    body->state = BODY_PLACED;
    body->deepest_stack = body->function.frame_size + below;
    uint32_t entry = body->function.entry = program->instruction_count;
    for (uint32_t i = 0; i < body->code.count; i++) {
        struct instruction *instruction = &program->instructions[program->instruction_count++];
        *instruction = body->code.instructions[i];
        if (instruction->op == OP_BRANCH) {
            instruction->target += entry;
            program->polls |= instruction->polls;
        }
    }
    program->functions[body->index] = body->function;
}

static bool has_no_effect(const struct instruction *instruction, const uint32_t *reads) {
    return instruction->op <= OP_ACTIVE_LANES && !reads[instruction->out[0]];
}

/* Going backwards, one pass takes whole chains, such as an unused prologue. */
static void drop_unread_results(struct program *program, struct pool *scratch) {
    struct instruction *code = program->instructions;
    uint32_t count = program->instruction_count, kept = 0;
    uint32_t *reads = pool_array(scratch, program->value_count, sizeof *reads);
    uint32_t *moved_to = pool_array(scratch, count, sizeof *moved_to);
    for (uint32_t i = 0; i < count; i++)
        for (int j = 0; j < MAX_INPUTS; j++)
            reads[code[i].in[j]]++;
    for (uint32_t i = count; i--;)
        if (has_no_effect(&code[i], reads))
            for (int j = 0; j < MAX_INPUTS; j++)
                reads[code[i].in[j]]--;
    for (uint32_t i = 0; i < count; i++) {
        moved_to[i] = kept;
        if (!has_no_effect(&code[i], reads))
            code[kept++] = code[i];
    }
    for (uint32_t i = 0; i < kept; i++)
        if (code[i].op == OP_BRANCH)
            code[i].target = moved_to[code[i].target];
    for (uint32_t i = 0; i < program->function_count; i++)
        program->functions[i].entry = moved_to[program->functions[i].entry];
    program->instruction_count = kept;
}

struct program ptx_translate(const struct ptx_module *module, struct symbol *kernel, struct pool *keep,
                             struct pool *scratch) {
    struct linker linker = start_linking(module, kernel, scratch);
    bool indirect = false;
    for (uint32_t i = 0; i < linker.body_count; i++) {
        translate_body(&linker, linker.bodies[i]);
        indirect |= linker.bodies[i]->calls_indirectly;
    }
    if (indirect)
        add_indirect_callees(&linker, keep);

    struct program program = {.value_count = linker.value_count, .function_count = linker.body_count};
    program.static_shared_bytes = linker.shared_bytes - linker.system_shared_bytes;
    program.dynamic_shared_start = round_up(linker.shared_bytes, linker.dynamic_shared_alignment);
    linker.values[linker.dynamic_shared_start] =
        (struct value_info){program.dynamic_shared_start, VALUE_CONSTANT, SIZE_32};
    program.values = pool_copy(keep, linker.values, linker.value_count, sizeof *program.values);
    program.functions = pool_array(keep, linker.body_count, sizeof *program.functions);
    size_t total = 0;
    for (uint32_t i = 0; i < linker.body_count; i++)
        total += linker.bodies[i]->code.count;
    program.instructions = pool_array(keep, total, sizeof *program.instructions);
    uint64_t deepest_callee = 0;
    for (uint32_t i = linker.body_count; i--;) {
        place_body(&linker, &program, linker.bodies[i], 0);
        deepest_callee = i ? larger(deepest_callee, linker.bodies[i]->deepest_stack) : deepest_callee;
    }
    uint64_t stack_bytes = linker.bodies[0]->function.frame_size + deepest_callee;
    if (stack_bytes > MAX_STACK_BYTES)
        give_up(PROBLEM_UNSUPPORTED, "more than %d bytes of local memory", MAX_STACK_BYTES);
    program.stack_bytes = stack_bytes;
    drop_unread_results(&program, scratch);
    hoist_invariants(&program, scratch);
    return program;
}

void ptx_check(const struct ptx_module *module, struct symbol *kernel, struct pool *scratch) {
    struct linker linker = start_linking(module, kernel, scratch);
    for (uint32_t i = 0; i < linker.body_count; i++)
        if (!linker.bodies[i]->symbol->known_good)
            translate_body(&linker, linker.bodies[i]);
    for (uint32_t i = 0; i < linker.body_count; i++)
        linker.bodies[i]->symbol->known_good = true;
}
