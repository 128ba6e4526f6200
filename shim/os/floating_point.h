/* A host's thread may trap on overflow, flush subnormals or round its own way. A GPU's arithmetic pays no
 * heed to that, so ours must not. These cost a few cycles, where fegetenv and fesetenv cost hundreds. */
#ifndef CUDASHIM_OS_FLOATING_POINT_H
#define CUDASHIM_OS_FLOATING_POINT_H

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
    enum { SSE_FLAGS = 0x3f };
    os_float_mode now = os_get_float_mode();
    if ((now.sse ^ mode.sse) & ~SSE_FLAGS)
        __asm__ volatile("ldmxcsr %0" ::"m"(mode.sse) : "memory");
    /* A raised flag would trap as soon as it is unmasked. */
    if (now.x87 != mode.x87)
        __asm__ volatile("fnclex; fldcw %0" ::"m"(mode.x87) : "memory");
}

#define OS_DEFAULT_FLOAT_MODE ((os_float_mode){0x1f80, 0x37f})
#elif defined __aarch64__
typedef uint64_t os_float_mode;

static inline os_float_mode os_get_float_mode(void) {
    os_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode)::"memory");
    return mode;
}

static inline void os_set_float_mode(os_float_mode mode) {
    if (os_get_float_mode() != mode)
        __asm__ volatile("msr fpcr, %0" ::"r"(mode) : "memory");
}

#define OS_DEFAULT_FLOAT_MODE 0
#endif

#endif
