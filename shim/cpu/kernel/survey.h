/* Says, without running any, how many of a file's kernels could run on the CPU. For `shimprobe check`. */
#ifndef CUDASHIM_CPU_KERNEL_SURVEY_H
#define CUDASHIM_CPU_KERNEL_SURVEY_H

#include <stdbool.h>
#include <stddef.h>

struct kernel_survey {
    size_t kernels;
    size_t runnable;
    size_t unread_modules; /* damaged or too large: their kernels are not counted */
    char reason[512];      /* why the first kernel or module cannot run; empty if all can */
};

/* Takes the bytes of a file's `__nv_relfatbin` section if it has one (-rdc=true) followed by those of its
 * `.nv_fatbin` section. It needs no cudashim_cpu_start. False: out of memory. */
bool cudashim_cpu_survey_kernels(const void *section, size_t size, struct kernel_survey *survey);

#endif
