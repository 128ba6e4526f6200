/* What every part of the CPU module needs from the core. */
#ifndef CUDASHIM_CPU_MODULE_H
#define CUDASHIM_CPU_MODULE_H

#include "base/text.h"
#include "cpu/host.h"

const struct cpu_host *cpu_host(void);

void cpu_report(enum cpu_report kind, const char *subject, const char *format, ...) PRINTF_LIKE(3);

#endif
