/* The processor: what it is, and which instructions it has. */
#ifndef CUDASHIM_OS_PROCESSOR_H
#define CUDASHIM_OS_PROCESSOR_H

#include <stdbool.h>
#include <stddef.h>

/* What the system does not tell is "" or 0. */
struct processor_facts {
    char name[128];
    size_t kilohertz, cache_bytes;
};
struct processor_facts os_processor_facts(void);

/* Each level includes those before it. Any processor that is not an x86-64 has the first. */
enum vector_level {
    VECTORS_BASELINE, /* SSE2, or NEON */
    VECTORS_AVX2,     /* with FMA, F16C, BMI1 and BMI2 */
    VECTORS_AVX512,   /* F, VL, BW and DQ */
};
enum vector_level os_vector_level(void);

/* The number of the CPU that runs the caller, or -1. */
int os_current_cpu(void);

/* For the body of a busy wait. */
static inline void os_relax(void) {
#if defined __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("yield");
#endif
}

#endif
