/* Facts about the machine, read once. No lock is needed. */
#ifndef CUDASHIM_CPU_RUNTIME_MACHINE_H
#define CUDASHIM_CPU_RUNTIME_MACHINE_H

#include <stddef.h>

struct machine {
    char cpu_name[128];
    int kilohertz;
    int cache_bytes;
    size_t total_memory; /* the least of RAM, the cgroup's limit and the address-space limit */
    size_t free_memory;  /* the part of it that was available at first use */
};

const struct machine *machine(void);

#endif
