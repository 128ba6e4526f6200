#include "cpu/dnn/arithmetic.h"

#include "os/processor.h"

extern const struct arithmetic arithmetic_f32_portable, arithmetic_f64_portable;
extern const struct arithmetic arithmetic_f32_avx2, arithmetic_f64_avx2, arithmetic_f32_avx512;

const struct arithmetic *arithmetic_for(cudnnDataType_t a, cudnnDataType_t b) {
    bool f64 = element_needs_f64(a) || element_needs_f64(b);
#ifdef __x86_64__
    enum vector_level level = os_vector_level();
    if (level >= VECTORS_AVX2)
        return f64                       ? &arithmetic_f64_avx2
               : level == VECTORS_AVX512 ? &arithmetic_f32_avx512
                                         : &arithmetic_f32_avx2;
#endif
    return f64 ? &arithmetic_f64_portable : &arithmetic_f32_portable;
}
