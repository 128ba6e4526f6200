/* L'Ecuyer's MRG32k3a: two recurrences of order three. Lanes are 2^76 steps apart. */
#include "cpu/rand/engine.h"

#include <string.h>

#define SECOND_MODULUS 4294944443u
#define LANE_DISTANCE_LOG2 76

/* A power of one recurrence's step: what becomes of each of its three words. */
struct jump {
    uint64_t modulus;
    uint32_t image[3][3];
};

static const struct jump single_steps[2] = {
    {MRG_MODULUS, {{0, 0, MRG_MODULUS - 810728}, {1, 0, 1403580}, {0, 1, 0}}},
    {SECOND_MODULUS, {{0, 0, SECOND_MODULUS - 1370589}, {1, 0, 0}, {0, 1, 527612}}},
};

static void apply(const struct jump *jump, uint32_t *x) {
    uint32_t result[3];
    for (int i = 0; i < 3; i++) {
        uint64_t sum = 0;
        for (int j = 0; j < 3; j++)
            sum = (sum + (uint64_t)jump->image[j][i] * x[j]) % jump->modulus;
        result[i] = (uint32_t)sum;
    }
    memcpy(x, result, sizeof result);
}

static void square(struct jump *jump) {
    struct jump once = *jump;
    for (int j = 0; j < 3; j++)
        apply(&once, jump->image[j]);
}

static void seed_lanes(union lane *lanes, size_t count, uint64_t seed, uint64_t steps) {
    uint64_t factors[2] = {seed ? (uint32_t)seed ^ 0x55555555u : 1, seed ? seed >> 32 ^ 0xaaaaaaaau : 1};
    for (int half = 0; half < 2; half++) {
        struct jump jump = single_steps[half];
        uint32_t x[3];
        for (int i = 0; i < 3; i++)
            x[i] = (uint32_t)(12345 * factors[(half + i) % 2] % jump.modulus);
        for (int bit = 0; bit < LANE_DISTANCE_LOG2; bit++, square(&jump))
            if (bit < 64 && steps >> bit & 1)
                apply(&jump, x);
        for (size_t i = 0; i < count; i++) {
            memcpy(lanes[i].words + 3 * half, x, sizeof x);
            apply(&jump, x);
        }
    }
}

static uint32_t step(uint32_t *x) {
    uint32_t first = (1403580ULL * x[1] + 810728ULL * (MRG_MODULUS - x[0])) % MRG_MODULUS;
    uint32_t second = (527612ULL * x[5] + 1370589ULL * (SECOND_MODULUS - x[3])) % SECOND_MODULUS;
    memcpy(x, (uint32_t[]){x[1], x[2], first, x[4], x[5], second}, 6 * sizeof *x);
    return first - second + (first > second ? 0 : MRG_MODULUS);
}

static void draw(union lane *lanes, size_t count, unsigned steps, uint32_t *words) {
    for (union lane *lane = lanes; lane < lanes + count; lane++)
        for (unsigned i = 0; i < steps; i++)
            *words++ = step(lane->words);
}

const struct engine mrg32k3a_engine = {.lanes = 81920,
                                       .legacy_lanes = 4096,
                                       .step_words = 1,
                                       .is_modular = true,
                                       .seed = seed_lanes,
                                       .draw = draw};
