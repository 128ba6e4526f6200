#include "os/per_thread.h"

#include "os/thread_word.h"
#include "os/threads.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

/* A thread's word leads to a list of these. */
struct copy {
    struct copy *next;
    const struct os_per_thread *variable;
    max_align_t bytes[];
};

/* Handed out once, and never taken back. */
static max_align_t reserve[2048];
static atomic_size_t reserve_used;

static struct copy *allocate(size_t size) {
    struct copy *copy = calloc(1, sizeof *copy + size);
    if (copy)
        return copy;
    size_t units = (sizeof *copy + size - 1) / sizeof *reserve + 1,
           first = atomic_fetch_add(&reserve_used, units);
    return first + units <= sizeof reserve / sizeof *reserve ? (struct copy *)&reserve[first] : NULL;
}

static void *add_copy(const struct os_per_thread *variable) {
    int saved_errno = errno, cancellation = os_forbid_cancellation();
    struct copy *copy;
    while (!(copy = allocate(variable->size)))
        os_sleep_a_millisecond();
    *copy = (struct copy){thread_word(), variable};
    while (!thread_word_set(copy))
        os_sleep_a_millisecond();
    os_restore_cancellation(cancellation);
    errno = saved_errno;
    return copy->bytes;
}

void *os_per_thread(const struct os_per_thread *variable) {
    for (struct copy *copy = thread_word(); copy; copy = copy->next)
        if (copy->variable == variable)
            return copy->bytes;
    return add_copy(variable);
}

void per_thread_end(void *word) {
    thread_word_set(word);
    for (struct copy *copy = word; copy; copy = copy->next)
        if (copy->variable->at_exit)
            copy->variable->at_exit();
    for (struct copy *copy = thread_word(), *next; copy; copy = next) {
        next = copy->next;
        if ((uintptr_t)copy - (uintptr_t)reserve >= sizeof reserve)
            free(copy);
    }
    thread_word_set(NULL);
}
