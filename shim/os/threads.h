/* Locks that survive fork, and the little else that the core needs of threads. */
#ifndef CUDASHIM_OS_THREADS_H
#define CUDASHIM_OS_THREADS_H

#include <stdbool.h>

#ifdef _WIN32
typedef struct {
    void *state; /* an SRWLOCK */
} os_lock;
#define OS_LOCK_INITIALIZER                                                                                  \
    { 0 }
#else
#include <pthread.h>
typedef pthread_mutex_t os_lock;
#define OS_LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

void os_acquire(os_lock *lock);
void os_release(os_lock *lock);

/* True once Windows has ended every other thread, wherever it was, and runs the libraries' destructors. A
 * lock is then taken without waiting. Never true elsewhere. */
bool os_is_last_thread(void);

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
void os_sleep_a_millisecond(void);

/* A thread cancelled while it reads a file for us would take a lock with it. Windows cancels none; there
 * these keep the host's GetLastError. */
int os_forbid_cancellation(void);
void os_restore_cancellation(int before);

#endif
