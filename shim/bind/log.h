/* What the library says. The callback is the program's code, so call these with no lock held. */
#ifndef CUDASHIM_BIND_LOG_H
#define CUDASHIM_BIND_LOG_H

#include "base/facts.h"
#include "cudashim.h"
#include "report/diagnostic.h"

void log_set_level(enum log_level level);
void log_set_callback(cudashim_log_callback callback, void *context);

/* Each distinct notice is said once. `consequence` may be NULL. */
void log_notice(enum log_level level, const char *consequence, const struct diagnostic *diagnostic);
void log_problem(enum code code, struct details details);

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#endif
