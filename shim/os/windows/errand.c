/* Nothing runs errands on Windows: kernels stay on the interpreter. */
#include "os/errand.h"

#include <errno.h>

int os_errand_start(struct arena *arena, const char *const *arguments, const char *question, bool waits,
                    struct errand **errand) {
    (void)arena, (void)arguments, (void)question, (void)waits, (void)errand;
    return ENOSYS;
}

enum errand_state os_errand_state(const struct errand *errand) {
    (void)errand;
    return ERRAND_FAILED;
}

const char *os_errand_answer(const struct errand *errand) {
    (void)errand;
    return "";
}

void os_errand_close(struct errand *errand) {
    (void)errand;
}
