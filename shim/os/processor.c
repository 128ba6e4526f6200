#include "os/processor.h"

#ifdef __x86_64__
#include <stdatomic.h>

/* glibc's answers can be narrowed through GLIBC_TUNABLES, which is how the tests reach every level. */
#if __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#define HAS(feature, name) CPU_FEATURE_ACTIVE(feature)
#else
#define HAS(feature, name) __builtin_cpu_supports(name)
#endif

/* Every CPU with these has F16C, which clang 14 cannot ask about. */
static enum vector_level detect(void) {
    if (!HAS(AVX2, "avx2") || !HAS(FMA, "fma") || !HAS(BMI1, "bmi") || !HAS(BMI2, "bmi2"))
        return VECTORS_BASELINE;
    bool avx512 = HAS(AVX512F, "avx512f") && HAS(AVX512BW, "avx512bw") && HAS(AVX512DQ, "avx512dq") &&
                  __builtin_cpu_supports("avx512vl"); /* glibc 2.36's header overflows an int on this one */
    return avx512 ? VECTORS_AVX512 : VECTORS_AVX2;
}

enum vector_level os_vector_level(void) {
    static atomic_int known = -1;
    if (known < 0) {
        __builtin_cpu_init();
        known = (int)detect();
    }
    return (enum vector_level)known;
}
#else
enum vector_level os_vector_level(void) {
    return VECTORS_BASELINE;
}
#endif
