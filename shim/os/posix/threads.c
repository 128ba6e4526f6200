#include "os/threads.h"

#include <time.h>

void os_acquire(os_lock *lock) {
    pthread_mutex_lock(lock);
}

void os_release(os_lock *lock) {
    pthread_mutex_unlock(lock);
}

bool os_is_last_thread(void) {
    return false;
}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

void os_sleep_a_millisecond(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

int os_forbid_cancellation(void) {
    int before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

void os_restore_cancellation(int before) {
    pthread_setcancelstate(before, NULL);
}
