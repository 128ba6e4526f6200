/* What /proc, /dev, /sys and the environment say about the machine. */
#ifndef CUDASHIM_DISCOVER_MACHINE_H
#define CUDASHIM_DISCOVER_MACHINE_H

#include "base/facts.h"

/* The little that selection needs. */
void machine_glance(struct plan *plan);

/* All that explains a failed driver. */
void machine_examine(struct plan *plan);

#endif
