/* A helper process that works on a question while the host goes on. It answers in shared memory, so that the
 * host is left with no thread, descriptor or child. */
#ifndef CUDASHIM_OS_ERRAND_H
#define CUDASHIM_OS_ERRAND_H

#include "base/arena.h"

enum { LONGEST_ERRAND_ANSWER = 8 << 20 };

enum errand_state {
    ERRAND_RUNNING,
    ERRAND_ANSWERED,
    ERRAND_FAILED,   /* the answer is the helper's last words, or how it ended */
    ERRAND_ABANDONED /* the process that asked has ended, which only its forked child can see */
};

struct errand;

/* Runs arguments[0], which must call os_errand_serve; the list ends in NULL. With `waits` it returns when the
 * errand is over. Gives 0 or an errno. */
int os_errand_start(struct arena *arena, const char *const *arguments, const char *question, bool waits,
                    struct errand **errand);

enum errand_state os_errand_state(const struct errand *errand);
const char *os_errand_answer(const struct errand *errand);

/* Also stops the helper, if this process started it. */
void os_errand_close(struct errand *errand);

/* The helper's side. `work` runs in a process of its own, and fails by printing why and exiting, or by
 * crashing. False: no host has asked anything. */
bool os_errand_serve(const char *(*work)(const char *question, void *context), void *context, int seconds);

#endif
