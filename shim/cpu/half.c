#include "cpu/half.h"

#include "os/processor.h"

/* Each vectorised function converts the whole vectors, and returns how many elements that was. */
#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR __attribute__((target("avx2,f16c")))
#define VECTORISED(function, ...) (os_vector_level() >= VECTORS_AVX2 ? function(__VA_ARGS__) : 0)

VECTOR static size_t widen_f16(float *to, const uint16_t *from, size_t count) {
    for (size_t i = 0; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    return count - count % 8;
}

VECTOR static size_t narrow_f16(uint16_t *to, const float *from, size_t count) {
    for (size_t i = 0; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    return count - count % 8;
}

VECTOR static size_t widen_bf16(float *to, const uint16_t *from, size_t count) {
    for (size_t i = 0; i + 8 <= count; i += 8) {
        __m256i wide = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(from + i)));
        _mm256_storeu_si256((void *)(to + i), _mm256_slli_epi32(wide, 16));
    }
    return count - count % 8;
}

VECTOR static size_t narrow_bf16(uint16_t *to, const float *from, size_t count) {
    for (size_t i = 0; i + 8 <= count; i += 8) {
        __m256 values = _mm256_loadu_ps(from + i);
        __m256i bits = _mm256_castps_si256(values), high = _mm256_srli_epi32(bits, 16);
        __m256i bias =
            _mm256_add_epi32(_mm256_and_si256(high, _mm256_set1_epi32(1)), _mm256_set1_epi32(0x7fff));
        __m256i rounded = _mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16);
        __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q));
        rounded = _mm256_blendv_epi8(rounded, _mm256_or_si256(high, _mm256_set1_epi32(0x40)), is_nan);
        _mm_storeu_si128((void *)(to + i), _mm_packus_epi32(_mm256_castsi256_si128(rounded),
                                                            _mm256_extracti128_si256(rounded, 1)));
    }
    return count - count % 8;
}
#elif defined __aarch64__
#include <arm_neon.h>

#define VECTORISED(function, ...) function(__VA_ARGS__)

static size_t widen_f16(float *to, const uint16_t *from, size_t count) {
    for (size_t i = 0; i + 4 <= count; i += 4)
        vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from + i))));
    return count - count % 4;
}

static size_t narrow_f16(uint16_t *to, const float *from, size_t count) {
    for (size_t i = 0; i + 4 <= count; i += 4)
        vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
    return count - count % 4;
}

static size_t widen_bf16(float *to, const uint16_t *from, size_t count) {
    for (size_t i = 0; i + 4 <= count; i += 4)
        vst1q_f32(to + i, vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(from + i), 16)));
    return count - count % 4;
}

static size_t narrow_bf16(uint16_t *to, const float *from, size_t count) {
    for (size_t i = 0; i + 4 <= count; i += 4) {
        float32x4_t values = vld1q_f32(from + i);
        uint32x4_t bits = vreinterpretq_u32_f32(values);
        uint32x4_t bias = vaddq_u32(vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1)), vdupq_n_u32(0x7fff));
        uint32x4_t quiet_nan = vorrq_u32(bits, vdupq_n_u32(0x400000));
        vst1_u16(to + i,
                 vshrn_n_u32(vbslq_u32(vceqq_f32(values, values), vaddq_u32(bits, bias), quiet_nan), 16));
    }
    return count - count % 4;
}
#else
#define VECTORISED(function, ...) 0
#endif

void f16_to_f32_array(float *to, const uint16_t *from, size_t count) {
    for (size_t i = VECTORISED(widen_f16, to, from, count); i < count; i++)
        to[i] = f16_to_f32(from[i]);
}

void f32_to_f16_array(uint16_t *to, const float *from, size_t count) {
    for (size_t i = VECTORISED(narrow_f16, to, from, count); i < count; i++)
        to[i] = f32_to_f16(from[i]);
}

void bf16_to_f32_array(float *to, const uint16_t *from, size_t count) {
    for (size_t i = VECTORISED(widen_bf16, to, from, count); i < count; i++)
        to[i] = bf16_to_f32(from[i]);
}

void f32_to_bf16_array(uint16_t *to, const float *from, size_t count) {
    for (size_t i = VECTORISED(narrow_bf16, to, from, count); i < count; i++)
        to[i] = f32_to_bf16(from[i]);
}
