/* Takes the text out of a fat binary. */
#ifndef CUDASHIM_CPU_KERNEL_UNPACK_H
#define CUDASHIM_CPU_KERNEL_UNPACK_H

#include "binary/fatbin.h"
#include "cpu/kernel/support.h"

/* The newest PTX that the device's architecture allows, or else the oldest. False: there is none.
 * Gives up if the container is damaged. */
bool choose_ptx(struct fatbin_range entries, struct fatbin_entry *chosen);

/* The entry's bytes and a NUL, in the pool. May give up. */
struct fatbin_range unpack(struct pool *pool, const struct fatbin_entry *entry);

/* Gives up for want of PTX, saying what the container has instead. */
_Noreturn void give_up_without_ptx(struct fatbin_range entries);

#endif
