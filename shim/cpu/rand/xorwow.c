/* Marsaglia's xorwow: five words of xorshift state and a Weyl counter. Lanes are 2^67 steps apart. */
#include "cpu/rand/engine.h"

#include "os/workers.h"

#include <string.h>

#define SHIFT_WORDS 5
#define SHIFT_BITS (32 * SHIFT_WORDS)
#define WEYL_INCREMENT 362437u
#define LANE_DISTANCE_LOG2 67

/* A power of the step, which is linear over GF(2): what becomes of each single bit. */
struct jump {
    uint32_t image[SHIFT_BITS][SHIFT_WORDS];
};

static struct jump to_next_lane;

static uint32_t shift(uint32_t *x) {
    uint32_t t = x[0] ^ x[0] >> 2;
    x[0] = x[1];
    x[1] = x[2];
    x[2] = x[3];
    x[3] = x[4];
    return x[4] ^= x[4] << 4 ^ t ^ t << 1;
}

static void apply(const struct jump *jump, uint32_t *x) {
    uint32_t result[SHIFT_WORDS] = {0};
    for (int word = 0; word < SHIFT_WORDS; word++)
        for (uint32_t bits = x[word]; bits; bits &= bits - 1)
            for (int i = 0; i < SHIFT_WORDS; i++)
                result[i] ^= jump->image[32 * word + __builtin_ctz(bits)][i];
    memcpy(x, result, sizeof result);
}

static void set_to_one_step(struct jump *jump) {
    *jump = (struct jump){0};
    for (int bit = 0; bit < SHIFT_BITS; bit++) {
        jump->image[bit][bit / 32] = 1u << bit % 32;
        shift(jump->image[bit]);
    }
}

static void square(struct jump *jump) {
    struct jump once = *jump;
    for (int bit = 0; bit < SHIFT_BITS; bit++)
        apply(&once, jump->image[bit]);
}

static void find_lane_jump(void) {
    set_to_one_step(&to_next_lane);
    for (int i = 0; i < LANE_DISTANCE_LOG2; i++)
        square(&to_next_lane);
}

static void seed_lanes(union lane *lanes, size_t count, uint64_t seed, uint64_t steps) {
    static os_once_flag once;
    os_once(&once, find_lane_jump);
    /* Marsaglia's starting values, stirred with the constants that give cuRAND's sequence. */
    uint32_t low = 1099087573u * ((uint32_t)seed ^ 0xaad26b49u);
    uint32_t high = 2591861531u * ((uint32_t)(seed >> 32) ^ 0xf7dcefddu);
    union lane lane = {{123456789u + low, 362436069u ^ low, 521288629u + high, 88675123u ^ high,
                        5783321u + low, 6615241u + low + high + (uint32_t)steps * WEYL_INCREMENT}};
    struct jump jump;
    for (set_to_one_step(&jump); steps; steps /= 2, square(&jump))
        if (steps % 2)
            apply(&jump, lane.words);
    for (size_t i = 0; i < count; i++) {
        lanes[i] = lane;
        apply(&to_next_lane, lane.words);
    }
}

static void draw(union lane *lanes, size_t count, unsigned steps, uint32_t *restrict words) {
    for (unsigned step = 0; step < steps; step++)
        for (size_t i = 0; i < count; i++)
            words[i * steps + step] = shift(lanes[i].words) + (lanes[i].words[SHIFT_WORDS] += WEYL_INCREMENT);
}

const struct engine xorwow_engine = {
    .lanes = 4096, .legacy_lanes = 4096, .step_words = 1, .seed = seed_lanes, .draw = draw};
