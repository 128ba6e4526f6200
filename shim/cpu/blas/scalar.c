#include "cpu/blas/scalar.h"

#include "cpu/float8.h"

union element {
    int8_t i8;
    uint8_t u8;
    uint16_t u16;
    int32_t i32;
    float f32;
    double f64;
};

static inline double load_real(cudaDataType type, const void *from) {
    union element e;
    switch (type) {
    case CUDA_R_32F: return memcpy(&e, from, 4), e.f32;
    case CUDA_R_64F: return memcpy(&e, from, 8), e.f64;
    case CUDA_R_32I: return memcpy(&e, from, 4), e.i32;
    case CUDA_R_16F: return memcpy(&e, from, 2), f16_to_f32(e.u16);
    case CUDA_R_16BF: return memcpy(&e, from, 2), bf16_to_f32(e.u16);
    case CUDA_R_8F_E4M3: return e4m3_to_f32(*(const uint8_t *)from);
    case CUDA_R_8F_E5M2: return e5m2_to_f32(*(const uint8_t *)from);
    default: return *(const int8_t *)from;
    }
}

static inline void store_real(cudaDataType type, void *to, double value) {
    union element e;
    switch (type) {
    case CUDA_R_32F: e.f32 = (float)value, memcpy(to, &e, 4); break;
    case CUDA_R_64F: e.f64 = value, memcpy(to, &e, 8); break;
    case CUDA_R_32I: e.i32 = (int32_t)saturate(value, INT32_MIN, INT32_MAX), memcpy(to, &e, 4); break;
    case CUDA_R_16F: e.u16 = f32_to_f16((float)value), memcpy(to, &e, 2); break;
    case CUDA_R_16BF: e.u16 = f32_to_bf16((float)value), memcpy(to, &e, 2); break;
    case CUDA_R_8F_E4M3: *(uint8_t *)to = f64_to_e4m3(value); break;
    case CUDA_R_8F_E5M2: *(uint8_t *)to = f64_to_e5m2(value); break;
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
