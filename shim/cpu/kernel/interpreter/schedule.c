/* Chooses which lanes of a block run next. */
#include "cpu/kernel/interpreter/machine.h"

#include <stdlib.h>
#include <string.h>

void park(struct warp *warp, uint32_t address, uint32_t lanes, enum group_state state) {
    if (state == GROUP_READY && address < warp->limit)
        warp->limit = address;
    for (uint32_t i = 0; i < warp->group_count; i++)
        if (warp->groups[i].address == address && warp->groups[i].state == state) {
            warp->groups[i].lanes |= lanes;
            return;
        }
    warp->groups[warp->group_count++] = (struct group){address, lanes, state};
}

/* Takes all the ready lanes at the lowest address, and gives that address or STOP. */
static uint32_t pick_lanes(struct warp *warp) {
    uint32_t lowest = STOP;
    for (uint32_t i = 0; i < warp->group_count; i++)
        if (warp->groups[i].state == GROUP_READY && warp->groups[i].address < lowest)
            lowest = warp->groups[i].address;
    warp->lanes = 0;
    warp->limit = STOP;
    for (uint32_t i = warp->group_count; i--;) {
        struct group *group = &warp->groups[i];
        if (group->state == GROUP_READY && group->address == lowest) {
            warp->lanes |= group->lanes;
            *group = warp->groups[--warp->group_count];
        } else if (group->state == GROUP_READY && group->address < warp->limit) {
            warp->limit = group->address;
        }
    }
    return lowest;
}

static bool wake_resting(struct warp *warp) {
    bool any = false;
    for (uint32_t i = 0; i < warp->group_count; i++)
        if (warp->groups[i].state == GROUP_RESTING) {
            warp->groups[i].state = GROUP_READY;
            any = true;
        }
    return any;
}

/* Most kernels keep one set of registers in the cache this way, and compute its invariants once. */
static void start_warp(struct machine *machine, struct warp *warp) {
    enum variation missing = PER_THREAD;
    if (machine->free_count) {
        warp->rows[0] = machine->free_sets[--machine->free_count];
    } else {
        uint32_t set = machine->sets_used_in_block++;
        warp->rows[0] = machine->registers + (size_t)set * warp->steps->register_bytes;
        missing = set < machine->sets_used_in_launch ? PER_BLOCK : PER_LAUNCH;
        machine->sets_used_in_launch = larger(machine->sets_used_in_launch, set + 1);
    }
    park(warp, warp->steps->program->start_of[missing], warp->live, GROUP_READY);
}

static void run_lanes(struct warp *warp, uint32_t address) {
    if ((address = warp->steps->variant->run(warp, address)) != STOP)
        park(warp, address, warp->lanes, GROUP_READY);
}

static bool is_giving_way(const struct warp *warp) {
    return warp->courtesy == COURTESY_RELEASED || warp->courtesy == COURTESY_GIVING_WAY;
}

/* Runs until it gives way, or every lane has ended, rests or waits. True: some rested, and are ready again.
 */
static bool run_warp(struct machine *machine, struct warp *warp) {
    if (!warp->rows[0])
        start_warp(machine, warp);
    if (warp->courtesy == COURTESY_RELEASED) {
        warp->courtesy = COURTESY_BEFORE_LOAD;
    } else if (warp->courtesy == COURTESY_GIVING_WAY) {
        warp->courtesy = COURTESY_NONE;
        run_lanes(warp, warp->resume_at);
    }
    while (warp->group_count && !is_giving_way(warp) && !has_faulted(warp->block)) {
        uint32_t address = pick_lanes(warp);
        if (address != STOP)
            run_lanes(warp, address);
        else if (!release_meetings(warp, false))
            break;
    }
    if (!warp->live)
        machine->free_sets[machine->free_count++] = warp->rows[0];
    bool rested = wake_resting(warp);
    warp->runnable = warp->live && (rested || is_giving_way(warp));
    return rested;
}

/* A meeting that can never be complete is undefined, but programs with one get by on GPUs. */
static bool break_deadlock(struct block *block) {
    struct machine *machine = block->state;
    uint32_t stuck_thread = 0;
    for (uint32_t i = block->worker->run->warps; i--;) {
        struct warp *warp = &machine->warps[i];
        if (release_meetings(warp, true))
            return warp->runnable = true;
        if (warp->live)
            stuck_thread = warp->first_thread + __builtin_ctz(warp->live);
    }
    fault(block, stuck_thread, cudaErrorLaunchFailure, "waits at a barrier that the others cannot reach");
    return false;
}

static enum progress advance(struct block *block) {
    struct machine *machine = block->state;
    for (uint32_t warps = block->worker->run->warps;;) {
        bool ran = false, rested = false;
        for (uint32_t i = 0; i < warps; i++)
            if (machine->warps[i].runnable) {
                ran = true;
                rested |= run_warp(machine, &machine->warps[i]);
            }
        if (!machine->live_warps || has_faulted(block) || (!ran && !break_deadlock(block)))
            return BLOCK_ENDED;
        if (rested)
            return BLOCK_PAUSED;
    }
}

static void open_machine(struct block *block) {
    const struct run *run = block->worker->run;
    const struct steps *steps = run->engine->code;
    struct machine *machine = block->state;
    machine->call_stacks = NULL;
    machine->sets_used_in_launch = 0;

    for (uint32_t i = 0; i < run->warps; i++) {
        struct warp *warp = &machine->warps[i];

        warp->rows[ROW_CONSTANT] = steps->constants;
        warp->block = block;
        warp->steps = steps;
        warp->first_thread = i * WARP_SIZE;
    }
}

static void start(struct block *block) {
    const struct run *run = block->worker->run;
    struct machine *machine = block->state;
    memset(machine->barriers, 0, sizeof machine->barriers);
    machine->live_warps = run->warps;
    machine->free_count = machine->sets_used_in_block = 0;
    for (uint32_t i = 0; i < run->warps; i++) {
        struct warp *warp = &machine->warps[i];

        warp->rows[0] = NULL;
        warp->live = ALL_LANES >> (WARP_SIZE - smaller(run->threads - warp->first_thread, WARP_SIZE));
        warp->patience = PATIENCE;
        warp->runnable = true;
        warp->awaited_barriers = 0;
        warp->courtesy = COURTESY_NONE;
        warp->group_count = warp->limit = 0;
    }
    for (uint32_t i = 0; machine->call_stacks && i < run->threads; i++)
        machine->call_stacks[i].count = machine->call_stacks[i].depth = 0;
}

static void close_machine(struct block *block) {
    struct machine *machine = block->state;
    for (uint32_t i = 0; machine->call_stacks && i < block->worker->run->threads; i++)
        free(machine->call_stacks[i].words);
    free(machine->call_stacks);
}

struct engine interpreter_engine(const struct steps *steps, uint32_t threads) {
    size_t warps = (threads + WARP_SIZE - 1) / WARP_SIZE;
    return (struct engine){.code = steps,
                           .state_bytes = sizeof(struct machine) + warps * steps->register_bytes,
                           .open = open_machine,
                           .start = start,
                           .advance = advance,
                           .close = close_machine};
}
