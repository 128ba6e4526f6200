/* What threads that work together need beyond locks. The types here start as all zeros. */
#ifndef CUDASHIM_OS_WORKERS_H
#define CUDASHIM_OS_WORKERS_H

#include "os/threads.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t opaque[6];
} os_condition;

/* It may return unsignalled. It is no point of cancellation. */
void os_wait(os_condition *condition, os_lock *lock);
void os_wake_one(os_condition *condition);
void os_wake_all(os_condition *condition);

typedef struct {
    uint64_t opaque;
} os_once_flag;

void os_once(os_once_flag *flag, void (*function)(void));

/* Starts a thread that nobody joins, and that leaves the host's signals to the host's threads. */
bool os_start_worker(void *(*function)(void *), void *argument, size_t stack_bytes);

/* Moves the caller off that CPU if it is there, and if it may use at least `threads` CPUs. */
void os_leave_cpu(int cpu, int threads);

void os_yield(void);

/* Since some moment in the past; it never goes back. */
uint64_t os_steady_nanoseconds(void);
/* Since 1970. */
uint64_t os_calendar_nanoseconds(void);

#endif
