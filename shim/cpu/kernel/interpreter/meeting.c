/* Where threads wait for one another: the collectives of a warp, and the barriers of a block. */
#include "cpu/kernel/interpreter/machine.h"

static const struct step *step_at(const struct warp *warp, uint32_t address) {
    return &warp->steps->steps[address];
}

static uint32_t combined(const struct instruction *instruction, uint32_t a, uint32_t b) {
    bool less = instruction->type == TYPE_S32 ? (int32_t)a < (int32_t)b : a < b;
    switch (instruction->mode) {
    case OP_ADD: return a + b;
    case OP_MIN: return less ? a : b;
    case OP_MAX: return less ? b : a;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    default: return a ^ b;
    }
}

static void shuffle_lanes(const struct warp *warp, const struct step *step, uint32_t lanes,
                          const uint64_t *given) {
    const uint32_t *b = narrow_row(warp, step->in[2]), *c = narrow_row(warp, step->in[3]);
    uint32_t *out = narrow_row(warp, step->out[0]), *in_range = narrow_row(warp, step->out[1]);
    enum shuffle mode = step->instruction->mode;

    FOR_LANES (lane, lanes) {
        int source = shuffle_source(mode, lane, b[lane], c[lane]);
        out[lane] = given[source < 0 ? lane : (uint32_t)source];
        in_range[lane] = source >= 0;
    }
}

uint32_t collective_result(const struct instruction *instruction, uint32_t members, const uint64_t *given,
                           uint64_t own) {
    uint32_t result = 0;
    if (instruction->op != OP_REDUCE) {
        for (int lane = 0; lane < WARP_SIZE; lane++)
            result |= (uint32_t)(instruction->op == OP_MATCH ? given[lane] == own : given[lane] != 0) << lane;
        return result & members;
    }
    FOR_LANES (lane, members)
        result = lane == (uint32_t)__builtin_ctz(members) ? given[lane]
                                                          : combined(instruction, result, given[lane]);
    return result;
}

/* The groups may be at different instructions. A lane that is in none gives 0. */
static void exchange(const struct warp *warp, const struct group *groups, uint32_t count) {
    uint64_t given[WARP_SIZE] = {0};
    uint32_t present = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct step *step = step_at(warp, groups[i].address);
        enum type type = step->instruction->type;
        FOR_LANES (lane, groups[i].lanes)
            given[lane] = read_lane(warp, step->in[1], type, lane);
        present |= groups[i].lanes;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct step *step = step_at(warp, groups[i].address);
        if (step->instruction->op == OP_SHUFFLE) {
            shuffle_lanes(warp, step, groups[i].lanes, given);
            continue;
        }
        uint32_t last_members = 0, result = 0;
        FOR_LANES (lane, groups[i].lanes) {
            uint32_t members = narrow_row(warp, step->in[0])[lane] & present;
            if (members != last_members || step->instruction->op == OP_MATCH)
                result = collective_result(step->instruction, last_members = members, given, given[lane]);
            narrow_row(warp, step->out[0])[lane] = result;
        }
    }
}

uint32_t meet(struct warp *warp, uint32_t address) {
    uint32_t wanted = 0;
    if (warp->lanes != warp->live)
        FOR_LANES (lane, warp->lanes)
            wanted |= narrow_row(warp, step_at(warp, address)->in[0])[lane];
    if (wanted & warp->live & ~warp->lanes) {
        park(warp, address, warp->lanes, GROUP_MEETING);
        return STOP;
    }
    exchange(warp, &(struct group){.address = address, .lanes = warp->lanes}, 1);
    return address + 1;
}

/* Lanes wait for those that name the same members in the same kind of instruction. */
static uint32_t lanes_free_to_go(const struct warp *warp, bool anyway) {
    uint64_t purposes[WARP_SIZE];
    uint32_t waiting = 0, free = 0;
    for (uint32_t i = 0; i < warp->group_count; i++) {
        const struct group *group = &warp->groups[i];
        if (group->state != GROUP_MEETING)
            continue;
        const struct step *step = step_at(warp, group->address);
        waiting |= group->lanes;
        FOR_LANES (lane, group->lanes)
            purposes[lane] =
                (uint64_t)step->instruction->op << 32 | (narrow_row(warp, step->in[0])[lane] & warp->live);
    }
    for (uint32_t left = anyway ? 0 : waiting, alike; left; left &= ~alike) {
        uint64_t purpose = purposes[__builtin_ctz(left)];
        alike = 0;
        FOR_LANES (lane, left)
            alike |= (uint32_t)(purposes[lane] == purpose) << lane;
        free |= (uint32_t)purpose & ~alike ? 0 : alike;
    }
    return anyway ? waiting : free;
}

bool release_meetings(struct warp *warp, bool anyway) {
    uint32_t free = lanes_free_to_go(warp, anyway), count = 0;
    if (!free)
        return false;
    struct group released[WARP_SIZE];
    for (uint32_t i = warp->group_count; i--;) {
        struct group *group = &warp->groups[i];
        if (group->lanes & free)
            released[count++] = (struct group){.address = group->address, .lanes = group->lanes & free};
        if (!(group->lanes &= ~free))
            *group = warp->groups[--warp->group_count];
    }
    if (count)
        exchange(warp, released, count);
    for (uint32_t i = 0; i < count; i++)
        park(warp, released[i].address + 1, released[i].lanes, GROUP_READY);
    return true;
}

static void open_if_complete(struct machine *machine, uint32_t number) {
    struct barrier_state *barrier = &machine->barriers[number];
    if (!barrier->warps_arrived ||
        barrier->warps_arrived < (barrier->warps_expected ? barrier->warps_expected : machine->live_warps))
        return;
    FOR_LANES (index, barrier->complete_warps) {
        struct warp *warp = &machine->warps[index];
        for (struct group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
            if (group->state != GROUP_AT_BARRIER + number)
                continue;
            const struct step *step = step_at(warp, group->address++);
            FOR_LANES (lane, step->instruction->out[0] ? group->lanes : 0)
                narrow_row(warp, step->out[0])[lane] = barrier->votes;
            group->state = GROUP_READY;
            if (warp->courtesy != COURTESY_GIVING_WAY)
                warp->courtesy = COURTESY_RELEASED;
            warp->runnable = true;
        }
    }
    *barrier = (struct barrier_state){0};
}

/* A barrier counts warps. One has arrived when all its threads have, or have ended. */
static void count_if_complete(struct warp *warp, uint32_t number) {
    struct machine *machine = warp->block->state;
    if (warp->live & ~warp->arrived[number])
        return;
    warp->awaited_barriers &= ~(1u << number);
    machine->barriers[number].warps_arrived++;
    machine->barriers[number].complete_warps |= 1u << warp->first_thread / WARP_SIZE;
    open_if_complete(machine, number);
}

uint32_t arrive_at_barrier(struct warp *warp, uint32_t address) {
    const struct step *step = step_at(warp, address);
    const struct instruction *instruction = step->instruction;
    uint32_t first = __builtin_ctz(warp->lanes),
             number = narrow_row(warp, step->in[0])[first] % BARRIER_COUNT;
    struct barrier_state *barrier = &((struct machine *)warp->block->state)->barriers[number];
    barrier->warps_expected = instruction->in[1] ? narrow_row(warp, step->in[1])[first] / WARP_SIZE : 0;
    FOR_LANES (lane, instruction->in[2] ? warp->lanes : 0)
        barrier->votes += narrow_row(warp, step->in[2])[lane] != 0;
    warp->arrived[number] = warp->lanes | (warp->awaited_barriers >> number & 1 ? warp->arrived[number] : 0);
    warp->awaited_barriers |= 1u << number;
    if (instruction->mode == BARRIER_WAIT)
        park(warp, address, warp->lanes, GROUP_AT_BARRIER + number);
    count_if_complete(warp, number);
    return instruction->mode == BARRIER_WAIT ? STOP : address + 1;
}

uint32_t exit_lanes(struct warp *warp) {
    struct machine *machine = warp->block->state;
    warp->live &= ~warp->lanes;
    FOR_LANES (number, warp->awaited_barriers)
        count_if_complete(warp, number);
    if (!warp->live) {
        machine->live_warps--;
        for (uint32_t number = 0; number < BARRIER_COUNT; number++)
            if (machine->barriers[number].warps_arrived)
                open_if_complete(machine, number);
    }
    return STOP;
}
