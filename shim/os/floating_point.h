/* A host's thread may trap on overflow, flush subnormals or round its own way. A GPU's arithmetic pays no
 * heed to that, so ours must not. These cost a few cycles, where fegetenv and fesetenv cost hundreds. */
#ifndef CUDASHIM_OS_FLOATING_POINT_H
#define CUDASHIM_OS_FLOATING_POINT_H

#include <stdbool.h>
#include <stdint.h>

#if defined __x86_64__
typedef struct {
    uint32_t sse;
    uint16_t x87;
} os_float_mode;

static inline os_float_mode os_get_float_mode(void) {
    os_float_mode mode;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(mode.sse), "=m"(mode.x87)::"memory");
    return mode;
}

static inline void os_set_float_mode(os_float_mode mode) {
    os_float_mode now = os_get_float_mode();
    if (now.sse != mode.sse)
        __asm__ volatile("ldmxcsr %0" ::"m"(mode.sse) : "memory");
    /* A raised flag would trap as soon as it is unmasked. */
    if (now.x87 != mode.x87)
        __asm__ volatile("fnclex; fldcw %0" ::"m"(mode.x87) : "memory");
}

/* Gives the mode to go back to, which includes the flags of exceptions. */
static inline os_float_mode os_use_default_float_mode(void) {
    enum { SSE_DEFAULT = 0x1f80, SSE_FLAGS = 0x3f, X87_DEFAULT = 0x37f };
    os_float_mode before = os_get_float_mode();
    os_set_float_mode((os_float_mode){SSE_DEFAULT | (before.sse & SSE_FLAGS), X87_DEFAULT});
    return before;
}

/* For a thread in the default mode: whether subnormal inputs and results are 0. */
static inline void os_flush_subnormals(bool flushes) {
    uint32_t sse = flushes ? 0x9fc0 : 0x1f80;
    __asm__ volatile("ldmxcsr %0" ::"m"(sse) : "memory");
}
#elif defined __aarch64__
typedef struct {
    uint64_t control, status;
} os_float_mode;

static inline os_float_mode os_get_float_mode(void) {
    os_float_mode mode;
    __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(mode.control), "=r"(mode.status)::"memory");
    return mode;
}

static inline void os_set_float_mode(os_float_mode mode) {
    os_float_mode now = os_get_float_mode();
    if (now.control != mode.control || now.status != mode.status)
        __asm__ volatile("msr fpcr, %0\n msr fpsr, %1" ::"r"(mode.control), "r"(mode.status) : "memory");
}

static inline os_float_mode os_use_default_float_mode(void) {
    os_float_mode before = os_get_float_mode();
    os_set_float_mode((os_float_mode){0, before.status});
    return before;
}

static inline void os_flush_subnormals(bool flushes) {
    __asm__ volatile("msr fpcr, %0" ::"r"((uint64_t)flushes << 24) : "memory");
}
#endif

#endif
