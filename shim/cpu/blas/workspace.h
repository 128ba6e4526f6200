/* The memory that one thread needs to run OpenBLAS, claimed beforehand so that its lack is an error. */
#ifndef CUDASHIM_CPU_BLAS_WORKSPACE_H
#define CUDASHIM_CPU_BLAS_WORKSPACE_H

#include <stdbool.h>
#include <stddef.h>

enum { WORKSPACE_STAGING_BYTES = 8 << 20 };

/* `staging` is WORKSPACE_STAGING_BYTES of the task's own, aligned to a page. */
typedef void workspace_task(const void *context, size_t index, void *staging);

/* Runs task for each index below count, on up to `threads` threads that each hold a workspace.
 * False: not even one workspace could be had, and nothing ran. */
bool workspace_for(size_t count, size_t threads, workspace_task *task, const void *context);

#endif
