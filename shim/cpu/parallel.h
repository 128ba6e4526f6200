/* The module's one pool of worker threads. */
#ifndef CUDASHIM_CPU_PARALLEL_H
#define CUDASHIM_CPU_PARALLEL_H

#include <stddef.h>

/* `worker` is below parallel_workers() and is unique among the threads of one loop: it can index scratch. */
typedef void parallel_task(void *context, size_t index, int worker);

int parallel_workers(void);

/* Runs task for each index below count, handed out in rising order, and returns when all have run.
 * It cannot fail: nested, with the pool busy or with no thread to be had, the caller does the work. */
void parallel_for(size_t count, parallel_task *task, void *context);

#endif
