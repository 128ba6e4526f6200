/* Variables that each thread has its own of. A loaded library's _Thread_local is allocated at its first use
 * in each thread, and both glibc and MinGW abort the process if that fails. */
#ifndef CUDASHIM_OS_PER_THREAD_H
#define CUDASHIM_OS_PER_THREAD_H

#include <stddef.h>

struct os_per_thread {
    size_t size;
    void (*at_exit)(void); /* may be NULL; runs on a thread that has used the variable, as it ends */
};

/* The caller's copy, at first all zeros. It cannot fail: without memory it draws on a reserve, and when that
 * too is spent it waits for some. errno is kept. */
void *os_per_thread(const struct os_per_thread *variable);

/* Defines `static TYPE *NAME(void)`, which gives the caller's copy. */
#define OS_PER_THREAD(type, name)                                                                            \
    static __typeof__(type) *name(void) {                                                                    \
        static const struct os_per_thread variable = {sizeof(type), NULL};                                   \
        return os_per_thread(&variable);                                                                     \
    }

#endif
