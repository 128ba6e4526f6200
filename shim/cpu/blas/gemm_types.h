/* Which types GEMM accepts together, in cuBLAS and cuBLASLt. */
#ifndef CUDASHIM_CPU_BLAS_GEMM_TYPES_H
#define CUDASHIM_CPU_BLAS_GEMM_TYPES_H

#include "cpu/blas/handle.h"
#include "cpu/blas/scalar.h"

/* The type of alpha and beta; one of size 0 for an unknown compute type. */
static inline cudaDataType gemm_factor_type(int compute, cudaDataType output) {
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUDA_R_32I;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9: return type_is_complex(output) ? CUDA_C_32F : CUDA_R_32F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT: return type_is_complex(output) ? CUDA_C_64F : CUDA_R_64F;
    default: return CUDA_R_4U;
    }
}

static inline bool gemm_types_fit(cudaDataType factor, cudaDataType input, cudaDataType output) {
    bool half = input == CUDA_R_16F || input == CUDA_R_16BF;
    switch (factor) {
    case CUDA_R_32I: return input == CUDA_R_8I && output == factor;
    case CUDA_R_32F:
        return output == factor ? half || input == CUDA_R_8I || input == factor : half && output == input;
    case CUDA_C_32F: return output == factor && (input == CUDA_C_8I || input == factor);
    default: return type_size(factor) && input == factor && output == factor;
    }
}

#endif
