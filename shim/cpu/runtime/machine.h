/* Facts about the machine, read once. No lock is needed. */
#ifndef CUDASHIM_CPU_RUNTIME_MACHINE_H
#define CUDASHIM_CPU_RUNTIME_MACHINE_H

#include "os/memory.h"
#include "os/processor.h"

struct machine {
    struct processor_facts processor;
    struct memory_facts memory; /* at first use */
};

const struct machine *machine(void);

#endif
