/* The inner loop, with the steps that are worth having inside it. */
#include "cpu/kernel/interpreter/machine.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum { HALF_WARP = WARP_SIZE / 2 };

/* Sixteen bytes that move in one access: programs publish a flag and its data that way. */
typedef uint64_t quadword __attribute__((vector_size(16)));

union any_row {
    _Alignas(NARROW_ROW) uint32_t narrow[WARP_SIZE];
    uint64_t wide[WARP_SIZE];
};

static const uint32_t lane_bits[WARP_SIZE] = {
    1u << 0,  1u << 1,  1u << 2,  1u << 3,  1u << 4,  1u << 5,  1u << 6,  1u << 7,
    1u << 8,  1u << 9,  1u << 10, 1u << 11, 1u << 12, 1u << 13, 1u << 14, 1u << 15,
    1u << 16, 1u << 17, 1u << 18, 1u << 19, 1u << 20, 1u << 21, 1u << 22, 1u << 23,
    1u << 24, 1u << 25, 1u << 26, 1u << 27, 1u << 28, 1u << 29, 1u << 30, 1u << 31};

/* Whole rows are written in place if no other lane can mind, and else made aside and merged. */
INLINE union any_row *begin_result(const struct warp *warp, const struct step *step, union any_row *aside) {
    return step->temporary || warp->lanes == warp->live ? row_of(warp, step->out[0]) : aside;
}

static void merge(const struct warp *warp, const struct step *step, const union any_row *restrict result) {
    union any_row *restrict out = row_of(warp, step->out[0]);
    uint32_t lanes = warp->lanes;
    if (step->wide)
        for (int i = 0; i < WARP_SIZE; i++)
            out->wide[i] ^= (out->wide[i] ^ result->wide[i]) & -(uint64_t)((lanes & lane_bits[i]) != 0);
    else
        for (int i = 0; i < WARP_SIZE; i++)
            out->narrow[i] ^= (out->narrow[i] ^ result->narrow[i]) & -(uint32_t)((lanes & lane_bits[i]) != 0);
}

INLINE void fill(union any_row *out, bool wide, int first, int count, uint64_t bits) {
    if (wide)
        for (int i = 0; i < count; i++)
            out->wide[first + i] = bits;
    else
        for (int i = 0; i < count; i++)
            out->narrow[first + i] = bits;
}

INLINE uint64_t read_element(const void *memory, int width, bool is_signed) {
    switch (width) {
    case 1: return is_signed ? (uint64_t) * (const int8_t *)memory : *(const uint8_t *)memory;
    case 2: return is_signed ? (uint64_t) * (const int16_t *)memory : *(const uint16_t *)memory;
    case 4: return *(const uint32_t *)memory;
    default: return *(const uint64_t *)memory;
    }
}

INLINE void read_special(const struct warp *warp, const struct step *step, union any_row *out) {
    const struct run *run = warp->block->worker->run;
    enum special which = step->instruction->mode;
    uint32_t first = warp->first_thread, stack_bytes = run->stack_bytes;
    if (which < SPECIAL_BLOCK_SHAPE)
        memcpy(out, &run->thread_index[which][first], NARROW_ROW);
    else if (which == SPECIAL_LANE || which == SPECIAL_STACK)
        for (uint32_t i = 0; i < WARP_SIZE; i++)
            out->narrow[i] = which == SPECIAL_LANE ? i : (first + i) * stack_bytes;
    else
        fill(out, step->wide, 0, WARP_SIZE,
             which == SPECIAL_WARP ? first / WARP_SIZE : special_of_block(warp->block, which));
}

INLINE void read_argument(const struct warp *warp, const struct step *step, union any_row *out) {
    const struct instruction *instruction = step->instruction;
    const char *argument = warp->block->windows[SPACE_ARGUMENTS].host + instruction->offset;
    fill(out, step->wide, 0, WARP_SIZE,
         read_element(argument, instruction->width, instruction->type == TYPE_S32));
}

/* The memory of half a warp if its addresses are each `stride` after the last, and all is well with them. */
INLINE char *regular_half(const struct warp *warp, const struct step *step, int first, uint32_t stride) {
    const union any_row *addresses = row_of(warp, step->in[0]);
    const struct instruction *instruction = step->instruction;
    uint64_t address;
    if (instruction->space >= SPACE_SHARED) {
        uint32_t differences = 0, base = addresses->narrow[first];
        for (uint32_t i = 0; i < HALF_WARP; i++)
            differences |= addresses->narrow[first + i] - i * stride - base;
        if (differences)
            return NULL;
        address = (uint32_t)(base + instruction->offset);
    } else {
        uint64_t differences = 0, base = addresses->wide[first];
        for (uint64_t i = 0; i < HALF_WARP; i++)
            differences |= addresses->wide[first + i] - i * stride - base;
        if (differences)
            return NULL;
        address = base + instruction->offset;
    }
    if (address & (instruction->width - 1))
        return NULL;
    return window_reach(guess_for(warp, step), address, instruction->width + (HALF_WARP - 1) * stride);
}

/* These two deal with the halves of the warp that are regular, and give the lanes that are left. */
INLINE uint32_t load_regular(const struct warp *warp, const struct step *step, int width) {
    uint32_t left = warp->lanes;
    union any_row *out = row_of(warp, step->out[0]);
    for (int first = 0; first < WARP_SIZE; first += HALF_WARP) {
        const char *memory;
        if ((uint16_t)(left >> first) != UINT16_MAX)
            continue;
        if ((memory = regular_half(warp, step, first, width)))
            memcpy((char *)out + first * width, memory, HALF_WARP * width);
        else if ((memory = regular_half(warp, step, first, 0)))
            fill(out, width == 8, first, HALF_WARP, read_element(memory, width, false));
        else
            break;
        left ^= (uint32_t)UINT16_MAX << first;
    }
    return left;
}

INLINE uint32_t store_regular(const struct warp *warp, const struct step *step, int width) {
    uint32_t left = warp->lanes;
    for (int first = 0; first < WARP_SIZE; first += HALF_WARP) {
        char *memory =
            (uint16_t)(left >> first) == UINT16_MAX ? regular_half(warp, step, first, width) : NULL;
        if (!memory)
            break;
        memcpy(memory, (char *)row_of(warp, step->in[1]) + first * width, HALF_WARP * width);
        left ^= (uint32_t)UINT16_MAX << first;
    }
    return left;
}

INLINE void copy_whole(void *to, const void *from, int bytes) {
    switch (bytes) {
    case 1: *(volatile uint8_t *)to = *(const volatile uint8_t *)from; break;
    case 2: *(volatile uint16_t *)to = *(const volatile uint16_t *)from; break;
    case 4: *(volatile uint32_t *)to = *(const volatile uint32_t *)from; break;
    case 8: *(volatile uint64_t *)to = *(const volatile uint64_t *)from; break;
    default: *(volatile quadword *)to = *(const volatile quadword *)from; break;
    }
}

INLINE bool transfer_each(struct warp *warp, const struct step *step, uint32_t lanes, bool loads, int width,
                          int count) {
    const struct instruction *instruction = step->instruction;
    const union any_row *addresses = row_of(warp, step->in[0]);
    const uint64_t offset = instruction->offset, bytes = width * count;
    const bool narrow = instruction->space >= SPACE_SHARED, is_signed = instruction->type == TYPE_S32;
    struct window *guess = guess_for(warp, step), window = *guess;
    union any_row *rows[MAX_OUTPUTS];
    for (int i = 0; i < count; i++)
        rows[i] = row_of(warp, loads ? step->out[i] : step->in[1 + i]);
    FOR_LANES (lane, lanes) {
        uint64_t address =
            narrow ? (uint32_t)(addresses->narrow[lane] + offset) : addresses->wide[lane] + offset;
        char *memory = window_reach(&window, address, bytes);
        if (__builtin_expect(!memory || address & (bytes - 1), 0)) {
            struct access access = {instruction->space, address, bytes, bytes, loads ? "reads" : "writes"};
            if (!(memory = reach(warp->block, warp->first_thread + lane, access, guess)))
                return false;
            window = *guess;
        }
        _Alignas(quadword) char data[sizeof(quadword)];
        if (loads && count > 1)
            copy_whole(data, memory, bytes);
        for (int i = 0; i < count; i++)
            if (loads)
                fill(rows[i], width == 8, lane, 1,
                     read_element(count > 1 ? data + i * width : memory, width, is_signed));
            else
                memcpy(count > 1 ? data + i * width : memory,
                       width == 8 ? (void *)&rows[i]->wide[lane] : (void *)&rows[i]->narrow[lane], width);
        if (!loads && count > 1)
            copy_whole(memory, data, bytes);
    }
    return true;
}

/* The common shapes get code of their own. False after a fault. */
INLINE bool transfer(struct warp *warp, const struct step *step, bool loads) {
    int width = step->instruction->width, count = step->instruction->count;
    uint32_t lanes = warp->lanes;
    if (width == 4 && count == 1) {
        lanes = loads ? load_regular(warp, step, 4) : store_regular(warp, step, 4);
        return !lanes || transfer_each(warp, step, lanes, loads, 4, 1);
    }
    if (width == 8 && count == 1) {
        lanes = loads ? load_regular(warp, step, 8) : store_regular(warp, step, 8);
        return !lanes || transfer_each(warp, step, lanes, loads, 8, 1);
    }
    if (width == 4 && count == 4)
        return transfer_each(warp, step, lanes, loads, 4, 4);
    return transfer_each(warp, step, lanes, loads, width, count);
}

static bool load(struct warp *warp, const struct step *step) {
    return transfer(warp, step, true);
}

static bool store(struct warp *warp, const struct step *step) {
    return transfer(warp, step, false);
}

INLINE uint32_t branch(struct warp *warp, const struct step *step, uint32_t address) {
    const struct instruction *instruction = step->instruction;
    uint32_t taken = warp->lanes, target = instruction->target, next = address + 1;
    if (instruction->in[0]) {
        const uint32_t *condition = narrow_row(warp, step->in[0]);
        uint32_t truth = 0;
        for (int i = 0; i < WARP_SIZE; i++)
            truth |= lane_bits[i] & -(uint32_t)(condition[i] != 0);
        taken &= instruction->mode ? truth : ~truth;
        if (!taken)
            return next;
    }
    if (target <= address && (warp->patience -= instruction->polls ? COST_OF_POLLING : 1) < 0) {
        warp->patience = PATIENCE;
        park(warp, target, taken, GROUP_RESTING);
        return warp->lanes &= ~taken, warp->lanes ? next : STOP;
    }
    if (taken == warp->lanes)
        return target;
    park(warp, target, taken, GROUP_READY);
    warp->lanes &= ~taken;
    return next;
}

uint32_t OF_VARIANT(run)(struct warp *warp, uint32_t address) {
    const struct step *steps = warp->steps->steps;
    union any_row aside;
    while (address < warp->limit) {
        const struct step *step = &steps[address];
        if (step->kind <= STEP_ARGUMENT) {
            union any_row *out = begin_result(warp, step, &aside);
            const void *a = row_of(warp, step->in[0]), *b = row_of(warp, step->in[1]),
                       *c = row_of(warp, step->in[2]);
            if (__builtin_expect(step->kind == STEP_PURE, 1))
                step->function(out, a, b, c, step->instruction);
            else if (step->kind == STEP_ARGUMENT)
                read_argument(warp, step, out);
            else if (step->kind == STEP_SPECIAL)
                read_special(warp, step, out);
            else
                run_rounded(step->function, out, a, b, c, step->instruction);
            if (out == &aside)
                merge(warp, step, &aside);
            address++;
        } else if (step->kind == STEP_LOAD) {
            address = load(warp, step) ? address + 1 : STOP;
        } else if (step->kind == STEP_STORE) {
            address = store(warp, step) ? address + 1 : STOP;
        } else {
            address = step->kind == STEP_BRANCH ? branch(warp, step, address) : run_rare_step(warp, address);
        }
    }
    return address;
}
