/* The harness must notice each kind of difference. $FAULT picks the one that this run has. */
#include "conformance.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool has(const char *fault) {
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void isolated_cases(void) {
    conformance_case("isolated");
    OBSERVE(has("isolated"));
    if (has("exit"))
        exit(3);
}

void conformance_run(void) {
    conformance_isolate(isolated_cases);
    conformance_case("exact");
    OBSERVE(has("integer"));
    OBSERVE_BYTES(has("bytes") ? "ab" : "ba", 2);
    if (!has("fewer"))
        OBSERVE(conformance_random() % 1000);
    if (has("more"))
        OBSERVE(0);
    if (has("unrecorded"))
        conformance_case("new");
    if (has("missing"))
        return;
    conformance_case("reals");
    float values[1000];
    for (int i = 0; i < 1000; i++)
        values[has("order") && i < 2 ? 1 - i : i] =
            (float)(conformance_uniform() * (has("rounding") ? 1.000002 : 1));
    values[500] += has("value") ? 0.002f : 0;
    values[has("nan") ? 8 : 7] = NAN;
    OBSERVE_REALS(values, 1000, REAL_F32, 1e-5);
    /* The same numbers in three types: 1, -2.5, 2^-24 and infinity. */
    if (has("f16"))
        OBSERVE_REALS(((uint16_t[]){0x3c00, 0xc100, 0x0001, 0x7c00}), 4, REAL_F16, 1e-12);
    else if (has("bf16"))
        OBSERVE_REALS(((uint16_t[]){0x3f80, 0xc020, 0x3380, 0x7f80}), 4, REAL_BF16, 1e-12);
    else
        OBSERVE_REALS(((double[]){1, -2.5, 0x1p-24, INFINITY}), 4, REAL_F64, 1e-12);
}
