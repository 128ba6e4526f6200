/* IEEE binary16 and bfloat16, held as their bits. Narrowing rounds to nearest, ties to even. */
#ifndef CUDASHIM_CPU_HALF_H
#define CUDASHIM_CPU_HALF_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t f32_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float f16_to_f32(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude >= 0x7c00)
        return f32_from_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x400)
        return f32_from_bits(sign | f32_to_bits((float)magnitude * 0x1p-24f));
    return f32_from_bits(sign | ((magnitude << 13) + 0x38000000));
}

static inline uint16_t f32_to_f16(float value) {
    uint32_t sign = f32_to_bits(value) >> 16 & 0x8000, magnitude = f32_to_bits(value) & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return (uint16_t)(sign | 0x7e00 | (magnitude >> 13 & 0x3ff));
    if (magnitude >= 0x477ff000)
        return (uint16_t)(sign | 0x7c00);
    /* One unit in the last place of 0.5f is the smallest subnormal half, so the addition rounds. */
    if (magnitude < 0x38800000)
        return (uint16_t)(sign | (f32_to_bits(f32_from_bits(magnitude) + 0.5f) - 0x3f000000));
    return (uint16_t)(sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13);
}

static inline float bf16_to_f32(uint16_t half) {
    return f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t f32_to_bf16(float value) {
    uint32_t bits = f32_to_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* The same for arrays, which must not overlap; vectorised where the CPU allows. */
void f16_to_f32_array(float *to, const uint16_t *from, size_t count);
void f32_to_f16_array(uint16_t *to, const float *from, size_t count);
void bf16_to_f32_array(float *to, const uint16_t *from, size_t count);
void f32_to_bf16_array(uint16_t *to, const float *from, size_t count);

#endif
