#include "bind/guard.h"

#include "os/per_thread.h"
#include "os/threads.h"

#include <errno.h>
#include <stdbool.h>

/* Either side may hold the loader's lock that the other needs, so neither waits for ever. */
enum { LONGEST_WAIT_MILLISECONDS = 10000 };

static _Atomic int threads_inside, forks_waiting;
OS_PER_THREAD(int, depth)

struct guard guard_enter(void) {
    struct guard guard = {errno, os_forbid_cancellation()};
    for (int waited = 0; *depth() == 0; waited++) {
        threads_inside++;
        if (forks_waiting == 0 || waited == LONGEST_WAIT_MILLISECONDS)
            break;
        threads_inside--;
        os_sleep_a_millisecond();
    }
    ++*depth();
    return guard;
}

void guard_leave(struct guard guard) {
    if (--*depth() == 0)
        threads_inside--;
    os_restore_cancellation(guard.cancellation);
    errno = guard.error;
}

/* A child forked in the middle of another thread's dlopen inherits a loader that it cannot use. */
void guard_before_fork(void) {
    forks_waiting++;
    for (int waited = 0; *depth() == 0 && threads_inside > 0 && waited < LONGEST_WAIT_MILLISECONDS; waited++)
        os_sleep_a_millisecond();
}

void guard_after_fork(bool in_child) {
    if (in_child) {
        threads_inside = *depth() > 0;
        forks_waiting = 1;
    }
    forks_waiting--;
}
