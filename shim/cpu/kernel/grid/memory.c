/* Address checks and atomics. */
#include "cpu/kernel/grid/grid.h"

#include "cpu/half.h"
#include "cpu/runtime/runtime.h"

#include <inttypes.h>

static bool holds(void *host, uint64_t size, uint64_t address, struct window *found) {
    *found = (struct window){(uintptr_t)host, size, host};
    return address - found->start < size;
}

static bool find_region(struct run *run, uint64_t address, struct region *region) {
    for (unsigned i = 0; i < smaller(run->region_count, KNOWN_REGIONS); i++) {
        region->size = run->regions[i].size;
        region->base = region->size ? run->regions[i].base : NULL;
        if (address - (uintptr_t)region->base < region->size)
            return true;
    }
    if (!runtime_find_region((const void *)(uintptr_t)address, region))
        return false;
    unsigned place = run->region_count < KNOWN_REGIONS ? run->region_count++ : KNOWN_REGIONS;
    if (place < KNOWN_REGIONS) {
        run->regions[place].base = region->base;
        atomic_store_explicit(&run->regions[place].size, region->size, memory_order_release);
    }
    return true;
}

static bool find_global(struct worker *worker, uint64_t address, struct window *found) {
    for (unsigned i = 0; i < smaller(worker->known_count, KNOWN_REGIONS); i++)
        if (holds(worker->known[i].host, worker->known[i].size, address, found))
            return true;
    struct region region;
    if (!find_region(worker->run, address, &region))
        return holds(worker->run->grid_workspace, sizeof worker->run->grid_workspace, address, found);
    bool inside = holds(region.base, region.size, address, found);
    worker->known[worker->known_count++ % KNOWN_REGIONS] = *found;
    return inside;
}

bool find_window(struct block *block, enum space space, uint64_t address, struct window *found) {
    if (space >= SPACE_SHARED) {
        *found = block->windows[space];
        return address < found->size;
    }
    for (int inner = SPACE_SHARED; space == SPACE_GENERIC && inner < SPACE_COUNT; inner++)
        if (holds(block->windows[inner].host, block->windows[inner].size, address, found))
            return true;
    return find_global(block->worker, address, found);
}

char *reach(struct block *block, uint32_t thread, struct access access, struct window *guess) {
    static const char *const names[] = {"", "", "shared ", "local ", "parameter "};
    char *memory = window_reach(guess, access.address, access.bytes);
    struct window found;
    if (!memory && find_window(block, access.space, access.address, &found)) {
        *guess = found;
        memory = window_reach(guess, access.address, access.bytes);
    }
    bool aligned = !(access.address & (access.alignment - 1));
    if (memory && aligned)
        return memory;
    fault(block, thread, aligned ? cudaErrorIllegalAddress : cudaErrorMisalignedAddress,
          "%s %" PRIu64 " bytes at the %saddress %#" PRIx64 ", which is %s", access.verb, access.bytes,
          names[access.space], access.address,
          !aligned                       ? "misaligned"
          : access.space >= SPACE_SHARED ? "out of range"
                                         : "not within device, managed or pinned memory");
    return NULL;
}

static float flushed(float number) {
    uint32_t bits = f32_to_bits(number);
    return f32_from_bits(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

static uint64_t add_reals(const struct instruction *instruction, uint64_t a, uint64_t b) {
    if (instruction->type == TYPE_F64) {
        double x, y;
        memcpy(&x, &a, sizeof x);
        memcpy(&y, &b, sizeof y);
        x += y;
        memcpy(&a, &x, sizeof a);
        return a;
    }
    float x = f32_from_bits(a), y = f32_from_bits(b);
    return f32_to_bits(instruction->space == SPACE_SHARED ? x + y : flushed(flushed(x) + flushed(y)));
}

static uint64_t add_halves(enum atomic mode, uint64_t a, uint64_t b) {
    uint64_t sums = 0;
    for (int shift = 0; shift < 32; shift += 16) {
        uint16_t x = a >> shift, y = b >> shift;
        uint64_t sum = mode == ATOMIC_ADD_F16 ? f32_to_f16(f16_to_f32(x) + f16_to_f32(y))
                                              : f32_to_bf16(bf16_to_f32(x) + bf16_to_f32(y));
        sums |= sum << shift;
    }
    return sums;
}

static uint64_t after_arrival(uint64_t state, uint64_t decrease) {
    state -= decrease;
    if (state & MBARRIER_COUNT_MASK)
        return state;
    return (state ^ (uint64_t)1 << 63) | (state >> MBARRIER_COUNT_BITS & MBARRIER_COUNT_MASK);
}

static bool is_less(enum type type, uint64_t a, uint64_t b) {
    return type == TYPE_S32 ? (int32_t)a < (int32_t)b : type == TYPE_S64 ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t updated(const struct instruction *instruction, uint64_t old, uint64_t operand,
                        uint64_t replacement) {
    switch (instruction->mode) {
    case ATOMIC_ADD:
        return type_is_float(instruction->type) ? add_reals(instruction, old, operand) : old + operand;
    case ATOMIC_MIN: return is_less(instruction->type, operand, old) ? operand : old;
    case ATOMIC_MAX: return is_less(instruction->type, old, operand) ? operand : old;
    case ATOMIC_AND: return old & operand;
    case ATOMIC_OR: return old | operand;
    case ATOMIC_XOR: return old ^ operand;
    case ATOMIC_INCREMENT: return old >= operand ? 0 : old + 1;
    case ATOMIC_DECREMENT: return !old || old > operand ? operand : old - 1;
    case ATOMIC_EXCHANGE: return operand;
    case ATOMIC_COMPARE_EXCHANGE: return old == operand ? replacement : old;
    case ATOMIC_ARRIVE: return after_arrival(old, operand);
    default: return add_halves(instruction->mode, old, operand);
    }
}

static uint64_t peek(void *memory, int width) {
    return width == 2   ? __atomic_load_n((uint16_t *)memory, __ATOMIC_RELAXED)
           : width == 4 ? __atomic_load_n((uint32_t *)memory, __ATOMIC_RELAXED)
                        : __atomic_load_n((uint64_t *)memory, __ATOMIC_RELAXED);
}

static bool replace(void *memory, int width, uint64_t old, uint64_t new) {
    return width == 2   ? __sync_bool_compare_and_swap((uint16_t *)memory, old, new)
           : width == 4 ? __sync_bool_compare_and_swap((uint32_t *)memory, old, new)
                        : __sync_bool_compare_and_swap((uint64_t *)memory, old, new);
}

uint64_t update_atomically(const struct instruction *instruction, void *memory, uint64_t operand,
                           uint64_t replacement) {
    for (int width = instruction->width;;) {
        uint64_t old = peek(memory, width), new = updated(instruction, old, operand, replacement);
        if (instruction->space == SPACE_SHARED && width == 4) { /* only one thread of the host runs a block */
            *(uint32_t *)memory = new;
            return old;
        }
        if (replace(memory, width, old, new))
            return old;
    }
}
