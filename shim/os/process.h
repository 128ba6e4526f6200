/* This process, and the helpers that it starts. */
#ifndef CUDASHIM_OS_PROCESS_H
#define CUDASHIM_OS_PROCESS_H

#include "base/arena.h"

/* NULL if it is unset, and always in a set-uid or set-gid process. */
const char *os_variable(const char *name);
bool os_is_privileged(void);

/* Where the loader looks first, as a list: LD_LIBRARY_PATH from when the process started, or "". On Windows,
 * the program's directory, the system's, and PATH. */
const char *os_loader_path(struct arena *arena);

const char *os_program_path(struct arena *arena);
const char *os_program_as_started(void); /* before links were followed; may be NULL */

/* The CPUs that affinity and the cgroup's quota allow. */
int os_usable_cpus(struct arena *arena);

/* One write, which a closed pipe or a limit on file size cannot turn into a signal. */
void os_write_error(const char *text);

/* Runs arguments[0] with this environment changed by `variables` (NAME=VALUE; both lists end in NULL), and
 * collects its output up to the line `last_line`, its exit, or `seconds` of silence, after which it is
 * killed. It needs no exit status, which the host may have taken. False: it could not be started. */
bool os_run_helper(struct arena *arena, const char *const *arguments, const char *const *variables,
                   const char *last_line, int seconds, struct text *output);

#endif
