/* Starting a process, for the three kinds that this directory has. */
#ifndef CUDASHIM_OS_WINDOWS_CHILD_H
#define CUDASHIM_OS_WINDOWS_CHILD_H

#include "os/windows/wide.h"

/* The line that the C library takes apart into these words again. */
wchar_t *command_line(struct arena *arena, const char *const *arguments);

/* A process with no window, which dies with its job, and whose output comes through a pipe. */
struct child {
    HANDLE process, job, output;
};

/* `variables` are as os_run_helper's. Of our handles the child gets only `extra`, which may be NULL. */
bool child_start(struct arena *arena, const char *program, wchar_t *line, const char *const *variables,
                 HANDLE extra, struct child *child);

/* Adds what it has written, after a short wait if there is nothing. False once it has ended and all is read.
 */
bool child_read(const struct child *child, struct text *output);

/* Ends it and all that it started. Gives its exit status. */
DWORD child_end(const struct child *child);

#endif
