/* What /proc, /dev and /sys, or the registry, and the environment say about the machine. */
#ifndef CUDASHIM_OS_MACHINE_H
#define CUDASHIM_OS_MACHINE_H

#include "base/facts.h"

/* The little that selection needs. */
void os_glance_at_machine(struct plan *plan);

/* All that explains a failed driver. */
void os_examine_machine(struct plan *plan);

#endif
