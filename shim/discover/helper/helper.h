#ifndef CUDASHIM_DISCOVER_HELPER_H
#define CUDASHIM_DISCOVER_HELPER_H

#include "discover/trial.h"

void answer(const char *key, const char *format, ...) PRINTF_LIKE(2);

/* Names what comes next, and restarts the time limit. */
void begin_step(const char *name);

/* Loads the files in order and puts the last through its trial. False: one could not be loaded. */
bool exercise(const char *library, enum trial_kind kind, char **files, int file_count);

#endif
