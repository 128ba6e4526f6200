#include "os/thread_word.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

static pthread_key_t key;
static atomic_bool has_key; /* the loader orders its accesses, but ThreadSanitizer cannot see that */

/* For a host that has used up the keys. */
static _Thread_local void *spare_word;

/* Before the library's other constructors, which may use the word. */
__attribute__((constructor(101))) static void create_key(void) {
    has_key = pthread_key_create(&key, per_thread_end) == 0;
}

__attribute__((noinline)) static void **spare(void) {
    __asm__ volatile(""); /* or the compiler may ask for the variable's address ahead of need */
    return &spare_word;
}

void *thread_word(void) {
    return has_key ? pthread_getspecific(key) : *spare();
}

bool thread_word_set(void *word) {
    if (has_key)
        return pthread_setspecific(key, word) == 0;
    *spare() = word;
    return true;
}
