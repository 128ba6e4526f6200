#include "os/workers.h"

#include <stdlib.h>
#include <windows.h>

#define NANOSECONDS_PER_SECOND 1000000000
#define TICKS_FROM_1601_TO_1970 116444736000000000 /* of 100 ns */

_Static_assert(sizeof(os_lock) == sizeof(SRWLOCK), "a lock is an SRWLOCK");

void os_wait(os_condition *condition, os_lock *lock) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)lock, INFINITE, 0);
}

void os_wake_one(os_condition *condition) {
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
}

void os_wake_all(os_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void os_once(os_once_flag *flag, void (*function)(void)) {
    BOOL first = FALSE;
    if (InitOnceBeginInitialize((INIT_ONCE *)flag, 0, &first, NULL) && first) {
        function();
        InitOnceComplete((INIT_ONCE *)flag, 0, NULL);
    }
}

struct start {
    void *(*function)(void *);
    void *argument;
};

static DWORD WINAPI run_worker(void *pointer) {
    struct start start = *(struct start *)pointer;
    free(pointer);
    start.function(start.argument);
    return 0;
}

bool os_start_worker(void *(*function)(void *), void *argument, size_t stack_bytes) {
    struct start *start = malloc(sizeof *start);
    if (!start)
        return false;
    *start = (struct start){function, argument};
    HANDLE thread =
        CreateThread(NULL, stack_bytes, run_worker, start, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread)
        CloseHandle(thread);
    else
        free(start);
    return thread;
}

/* Windows wakes each thread on a CPU of its own, its "ideal processor". */
void os_leave_cpu(int cpu, int threads) {
    (void)cpu, (void)threads;
}

void os_yield(void) {
    SwitchToThread();
}

uint64_t os_steady_nanoseconds(void) {
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    return count.QuadPart / rate.QuadPart * NANOSECONDS_PER_SECOND +
           count.QuadPart % rate.QuadPart * NANOSECONDS_PER_SECOND / rate.QuadPart;
}

uint64_t os_calendar_nanoseconds(void) {
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return (((uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) - TICKS_FROM_1601_TO_1970) * 100;
}
