/* Philox 4x32 with 10 rounds (Salmon and others, 2011). A lane's number is the upper half of its counter. */
#include "cpu/rand/engine.h"

static void seed_lanes(union lane *lanes, size_t count, uint64_t seed, uint64_t steps) {
    for (size_t i = 0; i < count; i++)
        lanes[i] = (union lane){.key = seed, .subsequence = i, .counter = steps};
}

static void step(union lane *lane, uint32_t *words) {
    uint32_t a = (uint32_t)lane->counter, b = lane->counter >> 32, c = (uint32_t)lane->subsequence, d = 0;
    uint32_t key_low = (uint32_t)lane->key, key_high = lane->key >> 32;
#pragma GCC unroll 10
    for (int round = 0; round < 10; round++, key_low += 0x9e3779b9u, key_high += 0xbb67ae85u) {
        uint64_t first = 0xd2511f53ULL * a, second = 0xcd9e8d57ULL * c;
        a = (uint32_t)(second >> 32) ^ b ^ key_low;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ key_high;
        d = (uint32_t)first;
    }
    words[0] = a;
    words[1] = b;
    words[2] = c;
    words[3] = d;
    lane->counter++;
}

static void draw(union lane *lanes, size_t count, unsigned steps, uint32_t *words) {
    for (union lane *lane = lanes; lane < lanes + count; lane++)
        for (unsigned i = 0; i < steps; i++, words += 4)
            step(lane, words);
}

const struct engine philox_engine = {
    .lanes = 65536, .legacy_lanes = 65536, .step_words = 4, .seed = seed_lanes, .draw = draw};
