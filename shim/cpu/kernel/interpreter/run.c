/* The inner loop, with the steps that are worth having inside it. */
#include "cpu/kernel/interpreter/row.h"

#include <string.h>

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

INLINE void fill_row(union any_row *out, bool wide, uint64_t bits) {
    if (wide)
        fill(out, WIDE_ROW, repeated(bits, true));
    else
        fill(out, NARROW_ROW, repeated(bits, false));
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
        fill_row(out, step->wide,
                 which == SPECIAL_WARP ? first / WARP_SIZE : special_of_block(warp->block, which));
}

INLINE void read_argument(const struct warp *warp, const struct step *step, union any_row *out) {
    const struct instruction *instruction = step->instruction;
    const char *argument = warp->block->windows[SPACE_ARGUMENTS].host + instruction->offset;
    fill_row(out, step->wide, read_element(argument, instruction->width, instruction->type == TYPE_S32));
}

INLINE uint32_t true_lanes(const uint32_t *predicates) {
    uint32_t truth = 0;
    for (int i = 0; i < WARP_SIZE; i++)
        truth |= lane_bits[i] & -(uint32_t)(predicates[i] != 0);
    return truth;
}

INLINE void find_sources(int *restrict sources, enum shuffle mode, const uint32_t *b, const uint32_t *c) {
    for (int i = 0; i < WARP_SIZE; i++)
        sources[i] = shuffle_source(mode, i, b[i], c[i]);
}

/* With the whole warp here, nobody has to wait. */
static void shuffle_whole_warp(const struct warp *warp, const struct step *step) {
    const uint32_t *b = narrow_row(warp, step->in[2]), *c = narrow_row(warp, step->in[3]);
    _Alignas(NARROW_ROW) int sources[WARP_SIZE];
    switch (step->instruction->mode) {
    case SHUFFLE_UP: find_sources(sources, SHUFFLE_UP, b, c); break;
    case SHUFFLE_DOWN: find_sources(sources, SHUFFLE_DOWN, b, c); break;
    case SHUFFLE_BUTTERFLY: find_sources(sources, SHUFFLE_BUTTERFLY, b, c); break;
    default: find_sources(sources, SHUFFLE_INDEX, b, c); break;
    }
    union any_row given;
    memcpy(&given, row_of(warp, step->in[1]), NARROW_ROW);
    uint32_t *out = narrow_row(warp, step->out[0]), *in_range = narrow_row(warp, step->out[1]);
    for (int i = 0; i < WARP_SIZE; i++) {
        in_range[i] = sources[i] >= 0;
        sources[i] = sources[i] < 0 ? i : sources[i];
    }
    for (int i = 0; i < WARP_SIZE; i++)
        out[i] = given.narrow[sources[i]];
}

static void ballot_whole_warp(const struct warp *warp, const struct step *step) {
    uint32_t truth = true_lanes(narrow_row(warp, step->in[1]));
    const union any_row *members = row_of(warp, step->in[0]);
    union any_row *out = row_of(warp, step->out[0]);
    for (int i = 0; i < NARROW_ROW / VECTOR_BYTES; i++)
        out->narrow_vectors[i] = members->narrow_vectors[i] & truth;
}

INLINE uint32_t branch(struct warp *warp, const struct step *step, uint32_t address) {
    const struct instruction *instruction = step->instruction;
    uint32_t taken = warp->lanes, target = instruction->target, next = address + 1;
    if (instruction->in[0]) {
        uint32_t truth = true_lanes(narrow_row(warp, step->in[0]));
        taken &= instruction->mode ? truth : ~truth;
        if (!taken)
            return next;
    }
    if (target <= address && (warp->patience -= instruction->polls ? COST_OF_POLLING : 1) < 0) {
        warp->patience = PATIENCE;
        park(warp, target, taken, GROUP_RESTING);
        warp->lanes &= ~taken;
        return warp->lanes ? next : STOP;
    }
    if (taken == warp->lanes)
        return target;
    park(warp, target, taken, GROUP_READY);
    warp->lanes &= ~taken;
    return next;
}

INLINE bool gives_way(struct warp *warp, const struct step *step, uint32_t address) {
    if (warp->courtesy < COURTESY_BEFORE_LOAD)
        return false;
    if (step->loads) {
        warp->courtesy = COURTESY_BEFORE_STORE;
    } else if (warp->courtesy == COURTESY_BEFORE_STORE) {
        warp->courtesy = COURTESY_GIVING_WAY;
        warp->resume_at = address;
        return true;
    }
    return false;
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
        } else if (step->kind == STEP_TRANSFER) {
            address = !gives_way(warp, step, address) && step->transfer(warp, step) ? address + 1 : STOP;
        } else if (step->kind == STEP_BRANCH) {
            address = branch(warp, step, address);
        } else if (step->kind != STEP_RARE && warp->lanes == ALL_LANES) {
            (step->kind == STEP_SHUFFLE ? shuffle_whole_warp : ballot_whole_warp)(warp, step);
            address++;
        } else {
            address = run_rare_step(warp, address);
        }
    }
    return address;
}
