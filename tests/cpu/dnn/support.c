#include "support.h"

uint64_t conformance_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state;
}

double conformance_uniform(void) {
    return (double)(conformance_random() >> 11) * 0x1p-52 - 1;
}

int random_between(int low, int high) {
    return low + (int)((conformance_random() >> 33) % (uint64_t)(high - low + 1));
}

void require_success(const char *file, int line, const char *what, long long status) {
    char reason[256];
    if (!status)
        return;
    cudnnGetLastErrorString(reason, sizeof reason);
    fail_msg("%s:%d: %s gave %lld (%s)", file, line, what, status, reason);
}

int release_after_test(void **state) {
    (void)state;
    release_arrays();
    return 0;
}
