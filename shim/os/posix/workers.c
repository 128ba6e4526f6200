#include "os/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

_Static_assert(sizeof(os_condition) >= sizeof(pthread_cond_t), "room for the system's type");
_Static_assert(sizeof(os_once_flag) >= sizeof(pthread_once_t), "room for the system's type");

void os_wait(os_condition *condition, os_lock *lock) {
    int cancellation = os_forbid_cancellation();
    pthread_cond_wait((pthread_cond_t *)condition, lock);
    os_restore_cancellation(cancellation);
}

void os_wake_one(os_condition *condition) {
    pthread_cond_signal((pthread_cond_t *)condition);
}

void os_wake_all(os_condition *condition) {
    pthread_cond_broadcast((pthread_cond_t *)condition);
}

void os_once(os_once_flag *flag, void (*function)(void)) {
    pthread_once((pthread_once_t *)flag, function);
}

bool os_start_worker(void *(*function)(void *), void *argument, size_t stack_bytes) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, stack_bytes);
    /* Only the signals of its own faults stay open. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (started) {
        int cancellation = os_forbid_cancellation();
        pthread_setname_np(thread, "cudashim");
        os_restore_cancellation(cancellation);
        pthread_detach(thread);
    }
    return started;
}

/* With no CPU idle, Linux tends to wake a worker on its waker's CPU and to leave the two there. */
void os_leave_cpu(int cpu, int threads) {
    cpu_set_t allowed, others;
    if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    others = allowed;
    CPU_CLR(cpu, &others);
    if (CPU_COUNT(&allowed) >= threads && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void os_yield(void) {
    sched_yield();
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t os_steady_nanoseconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t os_calendar_nanoseconds(void) {
    return read_clock(CLOCK_REALTIME);
}
