/* For a helper program: does risky work in a child, and sees how that ended. A host that ignores SIGCHLD
 * could not know. */
#ifndef CUDASHIM_OS_ISOLATION_H
#define CUDASHIM_OS_ISOLATION_H

#include "base/arena.h"

struct ending {
    enum { ENDED_WELL, ENDED_EARLY, ENDED_TOO_LATE, NEVER_BEGAN } how;
    const char *reason; /* of an early end: the signal, exception or exit status */
    const char *output; /* what the child printed */
};

/* Returns only in the parent. On Windows the child is this program again, which must get here the same way. A
 * crash leaves no core file and shows no dialog. */
struct ending os_isolate(struct arena *arena, void (*work)(void *), void *context);

/* In the child: it is ended if it has not called this again, or finished, by then. */
void os_set_time_limit(unsigned seconds);

/* Writes to what was this program's output before os_isolate; exits if nobody listens. */
void os_answer(const char *text);

#endif
