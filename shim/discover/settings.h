/* The SHIM_ variables. */
#ifndef CUDASHIM_DISCOVER_SETTINGS_H
#define CUDASHIM_DISCOVER_SETTINGS_H

#include "base/facts.h"

enum { SETTING_COUNT = 9 };

/* The position of a variable's name, or -1. */
int setting_index(const char *name);
bool setting_is_valid(int index, const char *value);

/* `given` has a value or NULL for each setting, and comes before the environment; it may itself be NULL. */
void settings_read(struct plan *plan, const char *const *given);

#endif
