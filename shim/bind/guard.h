/* Brackets all that the core does inside a program's call, so that the program does not notice it: errno
 * stays, the thread is not cancelled half-way, and a fork on another thread waits until the loader is at
 * rest. */
#ifndef CUDASHIM_BIND_GUARD_H
#define CUDASHIM_BIND_GUARD_H

struct guard {
    int error, cancellation;
};

struct guard guard_enter(void);
void guard_leave(struct guard guard);

void guard_before_fork(void);
void guard_after_fork(_Bool in_child);

#endif
