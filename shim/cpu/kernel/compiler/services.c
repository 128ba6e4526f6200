/* What compiled code leaves to C: all that goes a lane at a time. */
#include "cpu/kernel/compiler/frame.h"

#include "cpu/half.h"
#include "cpu/kernel/interpreter/interpreter.h"
#include "os/floating_point.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#define SERVICE(name)                                                                                        \
    static int name(struct frame *frame, const struct site *site, uint32_t lanes,                            \
                    __attribute__((unused)) uint32_t first_thread, __attribute__((unused)) uint64_t base,    \
                    __attribute__((unused)) const void *row)

struct addresses {
    const union row *row;
    uint64_t base, stride;
    bool are_offsets;
    char *host; /* of address 0 */
};

static struct addresses addresses_of(const struct frame *frame, const struct site *site, uint64_t base,
                                     const void *row) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    return (struct addresses){row, row ? 0 : base, site->stride, instruction->space >= SPACE_SHARED,
                              frame->block->windows[instruction->space].host};
}

INLINE uint64_t address_at(struct addresses addresses, uint32_t lane, int64_t offset) {
    uint64_t address = !addresses.row          ? addresses.base + lane * addresses.stride
                       : addresses.are_offsets ? addresses.row->narrow[lane]
                                               : addresses.row->wide[lane];
    return addresses.are_offsets ? (uint32_t)(address + offset) : address + offset;
}

INLINE void *memory_at(struct addresses addresses, uint32_t lane, int64_t offset) {
    return (void *)((uintptr_t)addresses.host + address_at(addresses, lane, offset));
}

/* The offsets are sorted, and differ by multiples of the size. */
static bool are_within(struct addresses addresses, uint32_t lanes, const struct site *site, uint64_t bytes,
                       const struct window *window) {
    uint64_t extent = site->offsets[site->offset_count - 1] - site->offsets[0] + bytes, furthest = 0,
             bits = 0;
    FOR_LANES (lane, lanes) {
        uint64_t address = address_at(addresses, lane, site->offsets[0]);
        furthest = larger(furthest, address - window->start);
        bits |= address;
    }
    return !(bits & (bytes - 1)) && window_reach(window, window->start + furthest, extent);
}

/* Leaves the window in the site's bounds. False after a fault. */
static bool reach_lane(struct frame *frame, const struct site *site, uint32_t thread, uint64_t address) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    struct bounds *bounds = &frame->bounds[site->bounds];
    uint64_t bytes = instruction->width * instruction->count;
    const char *verb = instruction->op == OP_LOAD    ? "reads"
                       : instruction->op == OP_STORE ? "writes"
                                                     : "updates";
    if (!reach(frame->block, thread, (struct access){instruction->space, address, bytes, bytes, verb},
               &bounds->window))
        return false;
    bounds->start = round_up(bounds->window.start, bytes);
    uint64_t needed = bounds->start - bounds->window.start + site->extent;
    bounds->room =
        needed > bounds->window.size ? 0 : ((bounds->window.size - needed) >> __builtin_ctzll(bytes)) + 1;
    return true;
}

SERVICE(verify) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    struct addresses addresses = addresses_of(frame, site, base, row);
    uint32_t first = __builtin_ctz(lanes);
    if (!reach_lane(frame, site, first_thread + first, address_at(addresses, first, site->offsets[0])))
        return 1;
    if (are_within(addresses, lanes, site, instruction->width * instruction->count,
                   &frame->bounds[site->bounds].window))
        return 0;
    for (int64_t i = 0; i < site->offset_count; i++)
        FOR_LANES (lane, lanes)
            if (!reach_lane(frame, site, first_thread + lane, address_at(addresses, lane, site->offsets[i])))
                return 1;
    return 0;
}

/* Known when each common one is compiled. */
struct movement {
    bool loads;
    size_t width, count;
};

/* Sixteen bytes move in one access: programs publish a flag and its data that way. */
INLINE void move_lane(struct frame *frame, uint32_t lane, char *memory, struct movement movement) {
    char whole[16];
    if (movement.loads)
        memcpy(whole, memory, movement.width * movement.count);
    for (size_t i = 0; i < movement.count; i++) {
        void *in_row = frame->rows[ROW_OF_OPERANDS + i].bytes + lane * movement.width,
             *part = whole + i * movement.width;
        memcpy(movement.loads ? in_row : part, movement.loads ? part : in_row, movement.width);
    }
    if (!movement.loads)
        memcpy(memory, whole, movement.width * movement.count);
}

/* Gives the lanes from the first that is misaligned or outside the window. */
INLINE uint32_t move_lanes(struct frame *frame, struct addresses addresses, uint32_t lanes, int64_t offset,
                           struct window window, struct movement movement) {
    uint64_t bytes = movement.width * movement.count,
             room = window.size < bytes ? 0 : window.size - bytes + 1;
    for (; lanes; lanes &= lanes - 1) {
        uint32_t lane = __builtin_ctz(lanes);
        uint64_t address = address_at(addresses, lane, offset);
        if (address - window.start >= room || address & (bytes - 1))
            break;
        move_lane(frame, lane, window.host + (address - window.start), movement);
    }
    return lanes;
}

/* The first two cases are the same call, made with fewer choices left in its loop. */
INLINE uint32_t move_by_kind(struct frame *frame, struct addresses addresses, uint32_t lanes, int64_t offset,
                             struct window window, struct movement movement) {
    if (addresses.row && !addresses.are_offsets)
        return move_lanes(frame, (struct addresses){.row = addresses.row}, lanes, offset, window, movement);
    if (addresses.row)
        return move_lanes(frame, (struct addresses){.row = addresses.row, .are_offsets = true}, lanes, offset,
                          window, movement);
    return move_lanes(frame, addresses, lanes, offset, window, movement);
}

INLINE uint32_t move_by_size(struct frame *frame, struct addresses addresses, uint32_t lanes,
                             const struct instruction *instruction, struct window window, bool loads) {
#define MOVE(how, ...)                                                                                       \
    how(frame, addresses, lanes, instruction->offset, window, (struct movement){loads, __VA_ARGS__})
    switch (instruction->count * 16 + instruction->width) {
    case 0x11: return MOVE(move_lanes, 1, 1);
    case 0x12: return MOVE(move_lanes, 2, 1);
    case 0x14: return MOVE(move_by_kind, 4, 1);
    case 0x18: return MOVE(move_lanes, 8, 1);
    case 0x24: return MOVE(move_lanes, 4, 2);
    case 0x44: return MOVE(move_lanes, 4, 4);
    default: return MOVE(move_lanes, instruction->width, instruction->count);
    }
#undef MOVE
}

SERVICE(transfer) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    struct addresses addresses = addresses_of(frame, site, base, row);
    struct bounds *bounds = &frame->bounds[site->bounds];
    uintptr_t ahead =
        PREFETCH_DISTANCE + (uintptr_t)memory_at(addresses, __builtin_ctz(lanes), instruction->offset);
    __builtin_prefetch((void *)ahead);
    __builtin_prefetch((void *)(ahead + CACHE_LINE));
    while ((lanes = instruction->op == OP_LOAD
                        ? move_by_size(frame, addresses, lanes, instruction, bounds->window, true)
                        : move_by_size(frame, addresses, lanes, instruction, bounds->window, false))) {
        uint32_t lane = __builtin_ctz(lanes);
        if (!reach_lane(frame, site, first_thread + lane, address_at(addresses, lane, instruction->offset)))
            return 1;
    }
    return 0;
}

static uint64_t element_of(const union row *row, enum type type, uint32_t lane) {
    return size_of_type(type) == SIZE_64 ? row->wide[lane] : row->narrow[lane];
}

/* C code expects subnormals to be kept. */
static void keep_subnormals(const struct frame *frame, bool keep) {
    if (frame->flushes)
        os_flush_subnormals(!keep);
}

static void add_shared_floats(struct addresses addresses, uint32_t lanes, int64_t offset,
                              union row *operands) {
    if (lanes == UINT32_MAX && !addresses.row && addresses.stride == sizeof(float)) {
        float *sums = memory_at(addresses, 0, offset), olds[WARP_SIZE], addends[WARP_SIZE];
        memcpy(olds, sums, sizeof olds);
        memcpy(addends, operands, sizeof addends);
        for (int lane = 0; lane < WARP_SIZE; lane++)
            sums[lane] = olds[lane] + addends[lane];
        memcpy(operands, olds, sizeof olds);
        return;
    }
    FOR_LANES (lane, lanes) {
        float *sum = memory_at(addresses, lane, offset), old = *sum;
        *sum = old + f32_from_bits(operands->narrow[lane]);
        operands->narrow[lane] = f32_to_bits(old);
    }
}

/* A counter that all lanes share takes one locked sum. */
static void add_words(struct addresses addresses, uint32_t lanes, int64_t offset, union row *operands) {
    if (addresses.row || addresses.stride || addresses.are_offsets) {
        FOR_LANES (lane, lanes) {
            uint32_t *word = memory_at(addresses, lane, offset), addend = operands->narrow[lane];
            operands->narrow[lane] = addresses.are_offsets
                                         ? (*word += addend) - addend
                                         : __atomic_fetch_add(word, addend, __ATOMIC_SEQ_CST);
        }
        return;
    }
    uint32_t total = 0;
    FOR_LANES (lane, lanes) {
        total += operands->narrow[lane];
        operands->narrow[lane] = total - operands->narrow[lane];
    }
    uint32_t old = __atomic_fetch_add((uint32_t *)memory_at(addresses, 0, offset), total, __ATOMIC_SEQ_CST);
    FOR_LANES (lane, lanes)
        operands->narrow[lane] += old;
}

/* The results replace the first operands. */
SERVICE(update) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    struct addresses addresses = addresses_of(frame, site, base, row);
    union row *operands = &frame->rows[ROW_OF_OPERANDS];
    bool adds_words = instruction->mode == ATOMIC_ADD && instruction->width == sizeof(uint32_t);
    if (adds_words && instruction->type != TYPE_F32) {
        add_words(addresses, lanes, instruction->offset, operands);
        return 0;
    }
    keep_subnormals(frame, true);
    if (adds_words && instruction->space == SPACE_SHARED) {
        add_shared_floats(addresses, lanes, instruction->offset, operands);
        lanes = 0;
    }
    FOR_LANES (lane, lanes) {
        uint64_t old = update_atomically(instruction, memory_at(addresses, lane, instruction->offset),
                                         element_of(&operands[0], instruction->type, lane),
                                         element_of(&operands[1], instruction->type, lane));
        if (size_of_type(instruction->type) == SIZE_64)
            operands->wide[lane] = old;
        else
            operands->narrow[lane] = old;
    }
    keep_subnormals(frame, false);
    return 0;
}

SERVICE(copy) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    const union row *in = &frame->rows[ROW_OF_OPERANDS];
    struct window guesses[2] = {0};
    FOR_LANES (lane, lanes)
        if (!copy_for_thread(frame->block, first_thread + lane, instruction,
                             element_of(&in[0], address_type(instruction->space), lane),
                             element_of(&in[1], address_type(instruction->source), lane), in[2].narrow[lane],
                             guesses))
            return 1;
    return 0;
}

SERVICE(compute) {
    (void)lanes;
    const struct instruction *instruction = &frame->instructions[site->origin];
    const union row *in = &frame->rows[ROW_OF_OPERANDS];
    keep_subnormals(frame, true);
    run_rounded(lane_function_for(instruction), &frame->rows[ROW_OF_RESULTS], &in[0], &in[1], &in[2],
                instruction);
    keep_subnormals(frame, false);
    return 0;
}

SERVICE(meet) {
    const struct instruction *instruction = &frame->instructions[site->origin];
    const union row *in = &frame->rows[ROW_OF_OPERANDS];
    uint64_t given[WARP_SIZE] = {0};
    FOR_LANES (lane, lanes)
        given[lane] = element_of(&in[1], instruction->type, lane);
    uint32_t last_members = 0, result = 0;
    FOR_LANES (lane, lanes) {
        uint32_t members = in[0].narrow[lane] & lanes;
        if (members != last_members || instruction->op == OP_MATCH)
            result = collective_result(instruction, last_members = members, given, given[lane]);
        frame->rows[ROW_OF_RESULTS].narrow[lane] = result;
    }
    return 0;
}

SERVICE(read_clock) {
    (void)lanes;
    enum special which = frame->instructions[site->origin].mode;
    frame->specials[which] = special_of_block(frame->block, which);
    return 0;
}

SERVICE(builtin) {
    keep_subnormals(frame, true);
    FOR_LANES (lane, lanes)
        call_builtin(frame->block, first_thread + lane, frame->instructions[site->origin].mode,
                     frame->rows[ROW_OF_OPERANDS].narrow[lane]);
    keep_subnormals(frame, false);
    return has_faulted(frame->block);
}

SERVICE(trap) {
    trap_thread(frame->block, first_thread + __builtin_ctz(lanes), &frame->instructions[site->origin]);
    return 1;
}

service_function *const compiled_services[SERVICE_COUNT] = {verify, transfer,   update,  copy, compute,
                                                            meet,   read_clock, builtin, trap};
