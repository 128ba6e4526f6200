/* Locks that survive fork, and the little else that the core needs of threads. */
#ifndef CUDASHIM_OS_THREADS_H
#define CUDASHIM_OS_THREADS_H

#include <pthread.h>
#include <time.h>

typedef pthread_mutex_t os_lock;
#define OS_LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER

static inline void os_acquire(os_lock *lock) {
    pthread_mutex_lock(lock);
}

static inline void os_release(os_lock *lock) {
    pthread_mutex_unlock(lock);
}

static inline void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

static inline void os_sleep_a_millisecond(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* A thread cancelled while it reads a file for us would take a lock with it. */
static inline int os_forbid_cancellation(void) {
    int before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

static inline void os_restore_cancellation(int before) {
    pthread_setcancelstate(before, NULL);
}

#endif
