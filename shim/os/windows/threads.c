#include "os/threads.h"

#include "os/windows/wide.h"

_Static_assert(sizeof(os_lock) == sizeof(SRWLOCK), "an os_lock is an SRWLOCK");

BOOLEAN NTAPI RtlDllShutdownInProgress(void);

bool os_is_last_thread(void) {
    return RtlDllShutdownInProgress();
}

void os_acquire(os_lock *lock) {
    if (!TryAcquireSRWLockExclusive((SRWLOCK *)lock) && !os_is_last_thread())
        AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void os_release(os_lock *lock) {
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child; /* Nothing forks here. */
}

void os_sleep_a_millisecond(void) {
    Sleep(1);
}

int os_forbid_cancellation(void) {
    return (int)GetLastError();
}

void os_restore_cancellation(int before) {
    SetLastError((DWORD)before);
}
