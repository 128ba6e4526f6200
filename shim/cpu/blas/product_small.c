/* On AVX2 OpenBLAS packs both operands however small they are, which takes a third of the time at order 32.
 * On AVX-512 it has kernels of its own that do not. */
#include "cpu/blas/product.h"

#include "os/processor.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma")))

/* A must stay in the first-level cache while each few columns of B pass over it. */
enum { MOST_A_BYTES = 32 << 10, MOST_MULTIPLIES = 1 << 19 };
/* A transposed A is turned round on the stack. */
enum { MOST_TRANSPOSED_BYTES = 16 << 10 };

/* Each transposes a square of 16 bytes a side. */
AVX2 static inline void turn_f32(float *to, int64_t to_ld, const float *from, int64_t from_ld) {
    __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + from_ld), c = _mm_loadu_ps(from + 2 * from_ld),
           d = _mm_loadu_ps(from + 3 * from_ld);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(to, a), _mm_storeu_ps(to + to_ld, b), _mm_storeu_ps(to + 2 * to_ld, c),
        _mm_storeu_ps(to + 3 * to_ld, d);
}

AVX2 static inline void turn_f64(double *to, int64_t to_ld, const double *from, int64_t from_ld) {
    __m128d a = _mm_loadu_pd(from), b = _mm_loadu_pd(from + from_ld);
    _mm_storeu_pd(to, _mm_unpacklo_pd(a, b)), _mm_storeu_pd(to + to_ld, _mm_unpackhi_pd(a, b));
}

#define real float
#define lanes __m256
#define INTRINSIC(name) _mm256_##name##_ps
#define TYPED(name) name##_f32
#include "cpu/blas/product_small.inc"

#define real double
#define lanes __m256d
#define INTRINSIC(name) _mm256_##name##_pd
#define TYPED(name) name##_f64
#include "cpu/blas/product_small.inc"

static bool is_plain(const struct matrix *m, cudaDataType type) {
    return m->type == type && m->storage == STORAGE_COLUMNS;
}

bool product_run_small(const struct product *p) {
    cudaDataType type = p->c.type;
    if ((type != CUDA_R_32F && type != CUDA_R_64F) || !is_plain(&p->a, type) || !is_plain(&p->b, type) ||
        !is_plain(&p->c, type) || p->c.transposed || p->triangle || p->sink || !p->k || p->alpha == 0)
        return false;
    double a_elements = (double)p->m * (double)p->k;
    if (a_elements * (double)type_size(type) > (p->a.transposed ? MOST_TRANSPOSED_BYTES : MOST_A_BYTES) ||
        (!p->one_thread && a_elements * (double)p->n > MOST_MULTIPLIES))
        return false;
    if (os_vector_level() != VECTORS_AVX2)
        return false;
    if (p->a.transposed)
        (type == CUDA_R_32F ? turn_and_multiply_f32 : turn_and_multiply_f64)(*p);
    else
        (type == CUDA_R_32F ? multiply_f32 : multiply_f64)(p);
    return true;
}
#else
bool product_run_small(const struct product *product) {
    (void)product;
    return false;
}
#endif
