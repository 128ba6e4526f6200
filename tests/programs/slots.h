/* A library of one trampoline and the real resolver. Without libc's start files, BTI guards it on any system.
 */
#ifndef CUDASHIM_TESTS_SLOTS_H
#define CUDASHIM_TESTS_SLOTS_H

#include "bind/resolve.h"

typedef long pair __attribute__((vector_size(16)));

/* Too large for registers, so its address is an argument too. The last of each kind comes on the stack. */
struct arguments {
    long integers[9];
    pair vectors[9];
};

#define NINE(prefix)                                                                                         \
    prefix##0, prefix##1, prefix##2, prefix##3, prefix##4, prefix##5, prefix##6, prefix##7, prefix##8
typedef struct arguments echo_function(NINE(long i), NINE(pair v));

typedef void binding_watcher(const struct slot *slot);

#endif
