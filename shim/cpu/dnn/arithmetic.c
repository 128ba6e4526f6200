#include "cpu/dnn/arithmetic.h"

extern const struct arithmetic arithmetic_f32_portable, arithmetic_f64_portable;
extern const struct arithmetic arithmetic_f32_avx2, arithmetic_f64_avx2, arithmetic_f32_avx512;

const struct arithmetic *arithmetic_for(cudnnDataType_t a, cudnnDataType_t b) {
    bool f64 = element_needs_f64(a) || element_needs_f64(b);
#ifdef __x86_64__
    if (!f64 && __builtin_cpu_supports("avx512f"))
        return &arithmetic_f32_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return f64 ? &arithmetic_f64_avx2 : &arithmetic_f32_avx2;
#endif
    return f64 ? &arithmetic_f64_portable : &arithmetic_f32_portable;
}
