#include "os/processor.h"

#include "os/posix/key_files.h"

#include <sched.h>
#include <stdio.h>

#define CPU_INFO "/proc/cpuinfo"
#define FIRST_CPU "/sys/devices/system/cpu/cpu0/"

/* On Arm, /proc/cpuinfo has no name, rate or cache size. */
struct processor_facts os_processor_facts(void) {
    struct processor_facts facts = {
        .kilohertz = key_file_number(CPU_INFO, "cpu MHz", 1000,
                                     key_file_number(FIRST_CPU "cpufreq/cpuinfo_max_freq", "", 1, 0)),
        .cache_bytes = key_file_number(CPU_INFO, "cache size", 1024,
                                       key_file_number(FIRST_CPU "cache/index2/size", "", 1024, 0))};
    char part[16];
    if (!key_file_text(CPU_INFO, "model name", facts.name, sizeof facts.name) &&
        key_file_text(CPU_INFO, "CPU part", part, sizeof part))
        snprintf(facts.name, sizeof facts.name, "Arm part %s", part);
    return facts;
}

int os_current_cpu(void) {
    return sched_getcpu();
}
