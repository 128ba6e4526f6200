/* Loads and stores. Where each half of a warp reads one word, or words in a row, it takes one check and one
 * copy. */
#include "cpu/kernel/interpreter/row.h"

#include <string.h>

enum { HALF_WARP = WARP_SIZE / 2 };

/* Sixteen bytes that move in one access: programs publish a flag and its data that way. */
typedef uint64_t quadword __attribute__((vector_size(16)));

/* Known when each common shape is compiled. */
struct shape {
    bool loads, offsets; /* its addresses are 32-bit offsets */
    int width, count;
};

static const union any_row narrow_ramp = {.narrow = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
static const union any_row wide_ramp = {.wide = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};

INLINE uint64_t address_at(const union any_row *addresses, int lane, uint64_t offset, struct shape shape) {
    return shape.offsets ? (uint32_t)(addresses->narrow[lane] + offset) : addresses->wide[lane] + offset;
}

/* Whether each half of the warp has addresses in a row, or, unless `in_rows`, one address. */
INLINE bool is_regular(const union any_row *addresses, bool in_rows, struct shape shape) {
    const int per_half = HALF_WARP * (shape.offsets ? 4 : 8) / VECTOR_BYTES;
    const wide_vector keep = repeated(-(uint64_t)in_rows, true);
    wide_vector differences = {0};
    for (int i = 0; i < 2 * per_half; i++) {
        int first = i / per_half * HALF_WARP;
        if (shape.offsets)
            differences |= (wide_vector)(addresses->narrow_vectors[i] - addresses->narrow[first]) ^
                           ((wide_vector)(narrow_ramp.narrow_vectors[i % per_half] * shape.width) & keep);
        else
            differences |= (addresses->wide_vectors[i] - addresses->wide[first]) ^
                           (wide_ramp.wide_vectors[i % per_half] * shape.width & keep);
    }
    return is_zero(differences);
}

INLINE void copy_vectors(void *to, const void *from, int bytes) {
    for (int i = 0; i < bytes / VECTOR_BYTES; i++)
        ((unaligned_vector *)to)[i] = ((const unaligned_vector *)from)[i];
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

INLINE union any_row *data_row(const struct warp *warp, const struct step *step, int element,
                               struct shape shape) {
    return row_of(warp, shape.loads ? step->out[element] : step->in[1 + element]);
}

INLINE const struct window *window_for(const struct warp *warp, const struct step *step, struct shape shape) {
    return shape.offsets ? &warp->block->windows[step->guess] : &warp->block->worker->recent[step->guess];
}

/* False: nothing was done, since the addresses are not regular, aligned and in the window. */
INLINE bool transfer_halves(const struct warp *warp, const struct step *step, struct shape shape) {
    const union any_row *addresses = row_of(warp, step->in[0]);
    const int bytes = shape.width * shape.count, half_bytes = HALF_WARP * shape.width;
    const bool in_rows =
        !shape.loads || address_at(addresses, 0, 0, shape) != address_at(addresses, 1, 0, shape);
    if ((in_rows && shape.count > 1) || !is_regular(addresses, in_rows, shape))
        return false;
    char *memory[2], *data[MAX_OUTPUTS];
    for (int half = 0; half < 2; half++) {
        uint64_t address = address_at(addresses, half * HALF_WARP, step->offset, shape);
        memory[half] = window_reach(window_for(warp, step, shape), address, in_rows ? half_bytes : bytes);
        if (!memory[half] || address & (bytes - 1))
            return false;
    }
    for (int i = 0; i < shape.count; i++)
        data[i] = (char *)data_row(warp, step, i, shape);
    for (int half = 0; half < 2 && in_rows; half++) {
        char *part = data[0] + half * half_bytes;
        copy_vectors(shape.loads ? part : memory[half], shape.loads ? memory[half] : part, half_bytes);
    }
    for (int half = 0; half < 2 && !in_rows; half++) {
        _Alignas(quadword) char copy[sizeof(quadword)];
        if (shape.count > 1)
            copy_whole(copy, memory[half], bytes);
        for (int i = 0; i < shape.count; i++) {
            uint64_t bits =
                read_element(shape.count > 1 ? copy + i * shape.width : memory[half], shape.width, false);
            fill(data[i] + half * half_bytes, half_bytes, repeated(bits, shape.width == 8));
        }
    }
    return true;
}

INLINE void transfer_lane(union any_row *const *rows, int lane, char *memory, bool is_signed,
                          struct shape shape) {
    _Alignas(quadword) char copy[sizeof(quadword)];
    char *elements = shape.count > 1 ? copy : memory;
    if (shape.loads && shape.count > 1)
        copy_whole(copy, memory, shape.width * shape.count);
    for (int i = 0; i < shape.count; i++)
        if (!shape.loads)
            memcpy(elements + i * shape.width,
                   shape.width == 8 ? (void *)&rows[i]->wide[lane] : &rows[i]->narrow[lane], shape.width);
        else if (shape.width == 8)
            rows[i]->wide[lane] = read_element(elements + i * shape.width, 8, false);
        else
            rows[i]->narrow[lane] = read_element(elements + i * shape.width, shape.width, is_signed);
    if (!shape.loads && shape.count > 1)
        copy_whole(memory, copy, shape.width * shape.count);
}

/* An offset is in range if neither it nor what is left after it has the top bit. */
INLINE bool are_all_sound(const union any_row *addresses, uint64_t offset, const struct window *window,
                          struct shape shape) {
    const uint64_t bytes = shape.width * shape.count, last = window->size - bytes;
    wide_vector wrong = {0};
    for (int i = 0; shape.offsets && i < NARROW_ROW / VECTOR_BYTES; i++) {
        narrow_vector at = addresses->narrow_vectors[i] + (uint32_t)offset;
        wrong |= (wide_vector)(((at | ((uint32_t)last - at)) & 0x80000000) | (at & (uint32_t)(bytes - 1)));
    }
    for (int i = 0; !shape.offsets && i < WIDE_ROW / VECTOR_BYTES; i++) {
        wide_vector address = addresses->wide_vectors[i] + offset, at = address - window->start;
        wrong |= ((at | (last - at)) & (uint64_t)1 << 63) | (address & (bytes - 1));
    }
    return window->size >= bytes && is_zero(wrong);
}

INLINE bool transfer_lanes(struct warp *warp, const struct step *step, struct shape shape) {
    const struct instruction *instruction = step->instruction;
    const union any_row *addresses = row_of(warp, step->in[0]);
    const uint64_t offset = step->offset, bytes = shape.width * shape.count;
    const bool is_signed = instruction->type == TYPE_S32;
    struct window *guess = guess_for(warp, step), window = *guess;
    union any_row *rows[MAX_OUTPUTS];
    for (int i = 0; i < shape.count; i++)
        rows[i] = data_row(warp, step, i, shape);
    if (warp->lanes == ALL_LANES && are_all_sound(addresses, offset, &window, shape)) {
#pragma GCC unroll 4
        for (int lane = 0; lane < WARP_SIZE; lane++)
            transfer_lane(rows, lane,
                          window.host + (address_at(addresses, lane, offset, shape) - window.start),
                          is_signed, shape);
        return true;
    }
    FOR_LANES (lane, warp->lanes) {
        uint64_t address = address_at(addresses, lane, offset, shape);
        char *memory = window_reach(&window, address, bytes);
        if (__builtin_expect(!memory || address & (bytes - 1), 0)) {
            struct access access = {instruction->space, address, bytes, bytes,
                                    shape.loads ? "reads" : "writes"};
            if (!(memory = reach(warp->block, warp->first_thread + lane, access, guess)))
                return false;
            window = *guess;
        }
        transfer_lane(rows, lane, memory, is_signed, shape);
    }
    return true;
}

INLINE bool transfer(struct warp *warp, const struct step *step, struct shape shape,
                     transfer_function *by_lane) {
    return (shape.width >= 4 && warp->lanes == ALL_LANES && transfer_halves(warp, step, shape)) ||
           by_lane(warp, step);
}

#define TRANSFER(name, ...)                                                                                  \
    __attribute__((noinline)) static bool name##_by_lane(struct warp *warp, const struct step *step) {       \
        return transfer_lanes(warp, step, (struct shape){__VA_ARGS__});                                      \
    }                                                                                                        \
    static bool name(struct warp *warp, const struct step *step) {                                           \
        return transfer(warp, step, (struct shape){__VA_ARGS__}, name##_by_lane);                            \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is part of names */
#define TRANSFERS(name, width, count)                                                                        \
    TRANSFER(store_##name, false, false, width, count)                                                       \
    TRANSFER(store_##name##_at_offsets, false, true, width, count)                                           \
    TRANSFER(load_##name, true, false, width, count)                                                         \
    TRANSFER(load_##name##_at_offsets, true, true, width, count)                                             \
    static transfer_function *const name[2][2] = {{store_##name, store_##name##_at_offsets},                 \
                                                  {load_##name, load_##name##_at_offsets}};
/* NOLINTEND(bugprone-macro-parentheses) */

TRANSFERS(shorts, 2, 1)
TRANSFERS(words, 4, 1)
TRANSFERS(double_words, 8, 1)
TRANSFERS(four_words, 4, 4)

static bool transfer_any(struct warp *warp, const struct step *step) {
    const struct instruction *instruction = step->instruction;
    return transfer_lanes(warp, step,
                          (struct shape){instruction->op == OP_LOAD, instruction->space >= SPACE_SHARED,
                                         instruction->width, instruction->count});
}

transfer_function *OF_VARIANT(transfer_for)(const struct instruction *instruction) {
    int width = instruction->width, count = instruction->count;
    transfer_function *const(*table)[2] = count == 4 && width == 4  ? four_words
                                          : count > 1 || width == 1 ? NULL
                                          : width == 2              ? shorts
                                          : width == 4              ? words
                                                                    : double_words;
    return table ? table[instruction->op == OP_LOAD][instruction->space >= SPACE_SHARED] : transfer_any;
}
