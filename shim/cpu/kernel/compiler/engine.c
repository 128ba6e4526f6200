/* Runs compiled code as an engine of the grid. */
#include "cpu/kernel/compiler/compiler.h"

#include "cpu/kernel/compiler/frame.h"
#include "os/floating_point.h"

#include <string.h>

static compiled_function *function_at(const void *entry) {
    return (compiled_function *)(uintptr_t)entry;
}

static void open_frame(struct block *block) {
    const struct run *run = block->worker->run;
    struct frame *frame = block->state;
    uint64_t needs[NEED_COUNT];
    function_at(run->engine->code)(NULL, needs);
    memset(frame->bounds, 0, needs[NEED_BOUNDS] * sizeof *frame->bounds);
    memcpy(frame->services, compiled_services, sizeof compiled_services);
    frame->values = run->launch->program->values;
    frame->instructions = run->launch->program->instructions;
    frame->block = block;
    frame->flushes = needs[NEED_FLUSHING];
    for (int which = SPECIAL_GRID_SHAPE; which < SPECIAL_COUNT; which++)
        if (which < SPECIAL_LANE || (which >= SPECIAL_PROCESSOR && !special_is_time(which)))
            frame->specials[which] = special_of_block(block, which);
}

static void start(struct block *block) {
    struct frame *frame = block->state;
    frame->waiting = frame->votes = 0;
}

static enum progress advance(struct block *block) {
    struct frame *frame = block->state;
    if (frame->flushes)
        os_flush_subnormals(true);
    function_at(block->worker->run->engine->code)(frame, NULL);
    if (frame->flushes)
        os_flush_subnormals(false);
    return frame->waiting && !has_faulted(block) ? BLOCK_PAUSED : BLOCK_ENDED;
}

struct engine compiled_engine(const void *entry) {
    uint64_t needs[NEED_COUNT];
    function_at(entry)(NULL, needs);
    return (struct engine){.code = entry,
                           .state_bytes = needs[NEED_STATE_BYTES],
                           .open = open_frame,
                           .start = start,
                           .advance = advance,
                           .runs_rows = !needs[NEED_RESTS]};
}
