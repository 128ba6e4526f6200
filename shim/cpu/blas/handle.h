/* The state behind a cublasHandle_t. */
#ifndef CUDASHIM_CPU_BLAS_HANDLE_H
#define CUDASHIM_CPU_BLAS_HANDLE_H

/* Neither cublas.h nor cublas_v2.h, which exclude each other: the module defines the functions of both. */
#ifndef CUBLASAPI
#define CUBLASAPI
#endif
#include <cublas_api.h>
#include <stdbool.h>

#define HANDLE_MAGIC 0x424c4153u

struct cublasContext {
    unsigned magic;
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    /* The rest tunes a GPU or lets it trade precision for speed. It is kept only to be read back. */
    int atomics_mode, math_mode, sm_count;
    int emulation_strategy, special_values, mantissa_control, most_mantissa_bits, mantissa_offset;
    int *mantissa_bit_count;
};

static inline bool handle_is_valid(const struct cublasContext *handle) {
    return handle && handle->magic == HANDLE_MAGIC;
}

#endif
