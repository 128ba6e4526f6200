/* The steps that go a lane at a time: atomics, copies and calls. */
#include "cpu/kernel/interpreter/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool update(struct warp *warp, const struct step *step) {
    const struct instruction *instruction = step->instruction;
    struct window *guess = guess_for(warp, step);
    FOR_LANES (lane, warp->lanes) {
        uint64_t address = address_of_lane(warp, step, lane), width = instruction->width;
        char *memory = address & (width - 1) ? NULL : window_reach(guess, address, width);
        if (!memory &&
            !(memory = reach(warp->block, warp->first_thread + lane,
                             (struct access){instruction->space, address, width, width, "updates"}, guess)))
            return false;
        uint64_t old =
            update_atomically(instruction, memory, read_lane(warp, step->in[1], instruction->type, lane),
                              read_lane(warp, step->in[2], instruction->type, lane));
        if (step->wide)
            ((uint64_t *)row_of(warp, step->out[0]))[lane] = old;
        else
            narrow_row(warp, step->out[0])[lane] = old;
    }
    return true;
}

bool copy_for_thread(struct block *block, uint32_t thread, const struct instruction *instruction, uint64_t to,
                     uint64_t from, uint32_t present, struct window guesses[2]) {
    uint64_t bytes = instruction->offset;
    if (!bytes)
        return true;
    present = smaller(present, bytes);
    struct access write = {instruction->space, to, bytes, 1, "writes"};
    struct access read = {instruction->source, from, present, 1, "reads"};
    char *target = reach(block, thread, write, &guesses[0]);
    const char *source = target && present ? reach(block, thread, read, &guesses[1]) : target;
    if (!source)
        return false;
    memmove(target, source, present);
    memset(target + present, 0, bytes - present);
    return true;
}

static bool copy(struct warp *warp, const struct step *step) {
    const struct instruction *instruction = step->instruction;
    struct window guesses[2] = {0};
    FOR_LANES (lane, warp->lanes)
        if (!copy_for_thread(warp->block, warp->first_thread + lane, instruction,
                             read_lane(warp, step->in[0], address_type(instruction->space), lane),
                             read_lane(warp, step->in[1], address_type(instruction->source), lane),
                             narrow_row(warp, step->in[2])[lane], guesses))
            return false;
    return true;
}

/* Each function has one set of registers. If the program can recurse, a call saves the lane's part of the
 * callee's, which an unfinished call may be using. Kernels cannot address this stack. */
static size_t saved_words(const struct warp *warp, uint32_t function) {
    const struct register_range *range = &warp->steps->ranges[function];
    return warp->steps->program->recursive ? range->narrow_count + 2 * range->wide_count : 0;
}

static void move_registers(struct warp *warp, uint32_t lane, uint32_t function, uint32_t *saved,
                           bool restore) {
    const struct register_range *range = &warp->steps->ranges[function];
    uint32_t *narrow = narrow_row(warp, range->start), *wide = narrow + range->narrow_count * WARP_SIZE;
    for (size_t i = 0, words = saved_words(warp, function); i < words; i++) {
        size_t half = i - range->narrow_count;
        uint32_t *word = i < range->narrow_count ? &narrow[i * WARP_SIZE + lane]
                                                 : &wide[2 * (half / 2 * WARP_SIZE + lane) + half % 2];
        *(restore ? word : &saved[i]) = *(restore ? &saved[i] : word);
    }
}

static uint32_t *push(struct warp *warp, uint32_t thread, size_t words) {
    struct machine *machine = warp->block->state;
    if (!machine->call_stacks &&
        !(machine->call_stacks = calloc(warp->block->worker->run->threads, sizeof *machine->call_stacks)))
        return NULL;
    struct call_stack *stack = &machine->call_stacks[thread];
    if (stack->count + words > stack->capacity) {
        uint32_t *grown = realloc(stack->words, 2 * (stack->count + words) * sizeof *grown);
        if (!grown)
            return NULL;
        stack->words = grown;
        stack->capacity = 2 * (stack->count + words);
    }
    stack->count += words;
    stack->depth++;
    return stack->words + stack->count - words;
}

/* 0, which is the kernel, if the address is no function's. */
static uint32_t function_at(const struct program *program, uint64_t address, uint32_t likely) {
    if (program->functions[likely].address == address)
        return likely;
    uint32_t function = program->function_count - 1;
    while (function && program->functions[function].address != address)
        function--;
    return function;
}

/* A kernel can set its frame back, so the depth is counted too. */
static bool has_room(const struct warp *warp, uint32_t thread, uint64_t frame, uint32_t callee) {
    const struct machine *machine = warp->block->state;
    uint64_t stack_bytes = warp->block->worker->run->stack_bytes;
    return frame + warp->steps->program->functions[callee].frame_size <= (thread + 1) * stack_bytes &&
           (!machine->call_stacks || machine->call_stacks[thread].depth < stack_bytes / FRAME_SLOT);
}

static void overflow(struct block *block, uint32_t thread) {
    fault(block, thread, cudaErrorIllegalAddress, "overflows its stack; raise cudaLimitStackSize");
}

static void call(struct warp *warp, const struct step *step, uint32_t address) {
    const struct program *program = warp->steps->program;
    uint32_t callee = step->instruction->target;
    FOR_LANES (lane, warp->lanes) {
        uint32_t thread = warp->first_thread + lane, frame = narrow_row(warp, step->in[0])[lane];
        uint64_t pointer = read_lane(warp, step->in[1], TYPE_U64, lane);
        if (step->instruction->in[1] && !(callee = function_at(program, pointer, callee))) {
            fault(warp->block, thread, cudaErrorInvalidPc, "calls %#" PRIx64 ", which is no function",
                  pointer);
            return;
        }
        if (!has_room(warp, thread, frame, callee)) {
            overflow(warp->block, thread);
            return;
        }
        size_t words = saved_words(warp, callee);
        uint32_t *saved = push(warp, thread, words + 2);
        if (!saved) {
            fault(warp->block, thread, cudaErrorLaunchOutOfResources, "has no memory for a call");
            return;
        }
        move_registers(warp, lane, callee, saved, false);
        saved[words] = callee;
        saved[words + 1] = address + 1;
        narrow_row(warp, warp->steps->ranges[callee].frame)[lane] = frame;
        park(warp, program->functions[callee].entry, 1u << lane, GROUP_READY);
    }
}

static void return_to_callers(struct warp *warp) {
    struct machine *machine = warp->block->state;
    FOR_LANES (lane, warp->lanes) {
        struct call_stack *stack = &machine->call_stacks[warp->first_thread + lane];
        uint32_t address = stack->words[--stack->count], function = stack->words[--stack->count];
        stack->count -= saved_words(warp, function);
        stack->depth--;
        move_registers(warp, lane, function, stack->words + stack->count, true);
        park(warp, address, 1u << lane, GROUP_READY);
    }
}

void trap_thread(struct block *block, uint32_t thread, const struct instruction *instruction) {
    const struct function *function = &block->worker->run->launch->program->functions[instruction->target];
    if (instruction->mode == TRAP_STACK_OVERFLOW)
        overflow(block, thread);
    else if (instruction->mode == TRAP_UNTRANSLATED)
        fault(block, thread, cudaErrorIllegalInstruction, "calls %.100s, which cannot run on the CPU: %s",
              function->name, function->problem);
    else
        fault(block, thread, cudaErrorLaunchFailure, "traps on line %" PRIu32 " of the PTX",
              instruction->line);
}

uint32_t run_rare_step(struct warp *warp, uint32_t address) {
    const struct step *step = &warp->steps->steps[address];
    const struct instruction *instruction = step->instruction;
    switch (instruction->op) {
    case OP_EXIT: return exit_lanes(warp);
    case OP_BARRIER: return arrive_at_barrier(warp, address);
    case OP_ATOMIC: return update(warp, step) ? address + 1 : STOP;
    case OP_COPY: return copy(warp, step) ? address + 1 : STOP;
    case OP_CALL: call(warp, step, address); return STOP;
    case OP_RETURN: return_to_callers(warp); return STOP;
    case OP_TRAP:
        trap_thread(warp->block, warp->first_thread + __builtin_ctz(warp->lanes), instruction);
        return STOP;
    case OP_FENCE:
        if (instruction->mode == FENCE_SEQUENTIAL)
            __atomic_thread_fence(__ATOMIC_SEQ_CST);
        else
            __atomic_thread_fence(__ATOMIC_ACQ_REL);
        return address + 1;
    case OP_ACTIVE_LANES:
        FOR_LANES (lane, warp->lanes)
            narrow_row(warp, step->out[0])[lane] = warp->lanes;
        return address + 1;
    case OP_BUILTIN:
        FOR_LANES (lane, warp->lanes)
            call_builtin(warp->block, warp->first_thread + lane, instruction->mode,
                         narrow_row(warp, step->in[0])[lane]);
        return has_faulted(warp->block) ? STOP : address + 1;
    default: return meet(warp, address);
    }
}
