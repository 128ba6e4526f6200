/* Runs part of a program in a process of its own. Windows cannot fork: there the program starts again, and
 * passes over the isolated parts before the one that it was started for. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_ISOLATION_H
#define CUDASHIM_TESTS_CONFORMANCE_ISOLATION_H

#include <stdbool.h>
#include <stddef.h>

/* The one block of zeroed memory that all the processes share, or NULL. */
void *isolation_share(size_t size);

bool isolation_was_restarted(void);

/* 0 if the part returned; its process then ends. */
int isolation_run(void (*part)(void));

#endif
