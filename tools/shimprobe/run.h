/* The two ways in which shimprobe run gets between a program and its libraries. */
#ifndef CUDASHIM_SHIMPROBE_RUN_H
#define CUDASHIM_SHIMPROBE_RUN_H

#include "shimprobe.h"

struct interception {
    const char *variable, *value;
    const char *own_value;       /* what --print-env --json gives */
    const char *line;            /* the same for this system's shell */
    const char *first_directory; /* for os_launch */
};

/* Each gives EXIT_WELL, or complains. */
int intercept_by_audit(struct arena *arena, const struct options *options, struct interception *how);
int intercept_by_path(struct arena *arena, const struct options *options, struct interception *how);

#endif
