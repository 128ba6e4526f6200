/* Stand-ins for NVIDIA's libraries. A test copies one, and patches words such as "init=100" into the copy. */
#ifndef CUDASHIM_TESTS_FAKE_H
#define CUDASHIM_TESTS_FAKE_H

#include <stdbool.h>
#include <stddef.h>

#define FAKE_MARKER "FAKE BEHAVIOUR:"
enum { FAKE_ROOM = 512 };

/* The number after "name=", or `otherwise`. */
long behaviour(const char *name, long otherwise);

/* Obeys "abort_in_STEP", and the same for exit, fault and hang, and appends the step to the file $FAKE_TRACE.
 */
void reach(const char *step);

/* Opens a library by name, as NVIDIA's do; without it, aborts as they do. */
void *open_or_abort(const char *name);

#endif
