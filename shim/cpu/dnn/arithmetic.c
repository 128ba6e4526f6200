#include "cpu/dnn/arithmetic.h"

/* glibc's answers can be narrowed through GLIBC_TUNABLES, which is how the tests reach every table. */
#if defined __x86_64__ && __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#define CPU_HAS(feature, name) CPU_FEATURE_ACTIVE(feature)
#elif defined __x86_64__
#define CPU_HAS(feature, name) __builtin_cpu_supports(name)
#endif

extern const struct arithmetic arithmetic_f32_portable, arithmetic_f64_portable;
extern const struct arithmetic arithmetic_f32_avx2, arithmetic_f64_avx2, arithmetic_f32_avx512;

const struct arithmetic *arithmetic_for(cudnnDataType_t a, cudnnDataType_t b) {
    bool f64 = element_needs_f64(a) || element_needs_f64(b);
#ifdef CPU_HAS
    if (CPU_HAS(AVX2, "avx2") && CPU_HAS(FMA, "fma"))
        return f64                           ? &arithmetic_f64_avx2
               : CPU_HAS(AVX512F, "avx512f") ? &arithmetic_f32_avx512
                                             : &arithmetic_f32_avx2;
#endif
    return f64 ? &arithmetic_f64_portable : &arithmetic_f32_portable;
}
