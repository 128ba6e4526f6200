#include "cpu/blas/scalar.h"

#include "cpu/half.h"

union element {
    int8_t i8;
    uint8_t u8;
    uint16_t u16;
    int32_t i32;
    float f32;
    double f64;
};

/* E4M3 has no infinity, and only one magnitude is NaN. E5M2 is the high byte of a binary16. */
static double e4m3_to_double(uint8_t bits) {
    return (bits & 0x7f) == 0x7f ? NAN : 256 * f16_to_f32((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

static uint8_t double_to_f8(double value, int fraction_bits, int least_exponent, double largest) {
    if (isnan(value))
        return 0x7f;
    double magnitude = fmin(fabs(value), largest);
    int exponent = magnitude < ldexp(1, least_exponent) ? least_exponent : ilogb(magnitude);
    int units = (int)rint(ldexp(magnitude, fraction_bits - exponent));
    return (signbit(value) ? 0x80 : 0) | (((exponent - least_exponent) << fraction_bits) + units);
}

static int32_t saturate(double value, double least, double most) {
    return isnan(value) ? 0 : (int32_t)lrint(value < least ? least : value > most ? most : value);
}

static inline double load_real(cudaDataType type, const void *from) {
    union element e;
    switch (type) {
    case CUDA_R_32F: return memcpy(&e, from, 4), e.f32;
    case CUDA_R_64F: return memcpy(&e, from, 8), e.f64;
    case CUDA_R_32I: return memcpy(&e, from, 4), e.i32;
    case CUDA_R_16F: return memcpy(&e, from, 2), f16_to_f32(e.u16);
    case CUDA_R_16BF: return memcpy(&e, from, 2), bf16_to_f32(e.u16);
    case CUDA_R_8F_E4M3: return e4m3_to_double(*(const uint8_t *)from);
    case CUDA_R_8F_E5M2: return f16_to_f32(*(const uint8_t *)from << 8);
    default: return *(const int8_t *)from;
    }
}

static inline void store_real(cudaDataType type, void *to, double value) {
    union element e;
    switch (type) {
    case CUDA_R_32F: e.f32 = (float)value, memcpy(to, &e, 4); break;
    case CUDA_R_64F: e.f64 = value, memcpy(to, &e, 8); break;
    case CUDA_R_32I: e.i32 = saturate(value, INT32_MIN, INT32_MAX), memcpy(to, &e, 4); break;
    case CUDA_R_16F: e.u16 = f32_to_f16((float)value), memcpy(to, &e, 2); break;
    case CUDA_R_16BF: e.u16 = f32_to_bf16((float)value), memcpy(to, &e, 2); break;
    case CUDA_R_8F_E4M3: *(uint8_t *)to = double_to_f8(value, 3, -6, 448); break;
    case CUDA_R_8F_E5M2: *(uint8_t *)to = double_to_f8(value, 2, -14, 57344); break;
    default: *(int8_t *)to = (int8_t)saturate(value, INT8_MIN, INT8_MAX);
    }
}

scalar scalar_load(cudaDataType type, const void *from) {
    cudaDataType part = type_real_part(type);
    return scalar_of(load_real(part, from),
                     part == type ? 0 : load_real(part, (const char *)from + type_size(part)));
}

void scalar_store(cudaDataType type, void *to, scalar value) {
    cudaDataType part = type_real_part(type);
    store_real(part, to, creal(value));
    if (part != type)
        store_real(part, (char *)to + type_size(part), cimag(value));
}
