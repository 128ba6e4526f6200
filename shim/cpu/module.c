#include "cpu/module.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static const struct cpu_host no_core = {.interface_version = CPU_INTERFACE_VERSION, .threads = 2};
static const struct cpu_host *_Atomic current_host = &no_core;

bool cudashim_cpu_start(const struct cpu_host *host) {
    if (host->interface_version != CPU_INTERFACE_VERSION)
        return false;
    current_host = host;
    return true;
}

const struct cpu_host *cpu_host(void) {
    return current_host;
}

void cpu_report(enum cpu_report kind, const char *subject, const char *format, ...) {
    char detail[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    if (cpu_host()->report)
        cpu_host()->report(kind, subject, detail);
}
