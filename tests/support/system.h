/* The part of machine.h that each system does in its own way; write_bytes belongs to it too. */
#ifndef CUDASHIM_TESTS_SYSTEM_H
#define CUDASHIM_TESTS_SYSTEM_H

#include "support/machine.h"

extern struct arena test_arena;

/* Makes and enters the scratch directory, and sets PATH and the user's home; removes it. 0 for success. */
int scratch_begin(void);
int scratch_end(void);

/* With these names and values in turn as its variables. Leaves .out and .err, and gives the exit status. */
int run_line(const char *line, const struct list *variables);

#endif
