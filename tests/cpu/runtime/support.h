#ifndef CUDASHIM_TESTS_CPU_RUNTIME_SUPPORT_H
#define CUDASHIM_TESTS_CPU_RUNTIME_SUPPORT_H

#include "support/unit.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_success(status) assert_int_equal(status, 0)

#define CHILD_SECONDS 60

/* The child must return true, and must not hang. */
static inline void assert_in_child(bool (*check)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_SECONDS);
        _exit(!check());
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#endif
