/* What tests of the CPU path need of their process. */
#ifndef CUDASHIM_TESTS_CPU_PROCESS_H
#define CUDASHIM_TESTS_CPU_PROCESS_H

#include "support/unit.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define assert_success(status) assert_int_equal(status, 0)

/* The same on every system, unlike rand. */
static inline unsigned next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(*state >> 33);
}

#ifdef _WIN32
static inline void skip_without_fork(void) {
    skip();
}

static inline int status_of_child(int (*child)(size_t), size_t argument) {
    (void)child, (void)argument;
    return -1;
}
#else
#include <sys/wait.h>

static inline void skip_without_fork(void) {}

/* The child must neither crash nor hang. */
static inline int status_of_child(int (*child)(size_t), size_t argument) {
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        alarm(60);
        _exit(child(argument));
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}
#endif

#endif
