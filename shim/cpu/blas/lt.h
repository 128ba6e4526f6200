/* What cuBLASLt's opaque descriptors hold. Each must fit the space that the public header gives it. */
#ifndef CUDASHIM_CPU_BLAS_LT_H
#define CUDASHIM_CPU_BLAS_LT_H

#include "cpu/blas/matrix.h"
#include "cpu/blas/plan.h"

#include <cublasLt.h>

/* The first field of each, so that one that was never initialised is refused. */
enum lt_kind { LT_LAYOUT = 0x4c740001, LT_MATMUL, LT_TRANSFORM, LT_PREFERENCE, LT_EMULATION, LT_ALGO };

struct lt_layout {
    uint32_t kind, type, order, batch_mode;
    int64_t rows, columns, ld, stride, plane;
    int32_t batch;
};

enum { SCALE_A, SCALE_B, SCALE_C, SCALE_D, SCALE_AUX, SCALE_D_OUT, SCALES };

struct lt_matmul {
    uint32_t kind, compute, scale_type, pointer_mode, transa, transb, transc, fill_mode, epilogue;
    int32_t sm_count, aux_type, bias_type, scale_modes[SCALES];
    int8_t fast_accumulation;
    int64_t bias_stride, aux_ld, aux_stride, alpha_stride;
    void *bias, *aux, *scales[SCALES], *amax, *aux_amax, *emulation;
};

struct lt_transform {
    uint32_t kind, scale_type, pointer_mode, transa, transb;
};

struct lt_algo {
    uint32_t kind, id, tile, splits, reduction, swizzling, option, stages;
    uint16_t inner_shape, cluster_shape;
};

static inline bool lt_is(const void *descriptor, enum lt_kind kind) {
    return descriptor && *(const uint32_t *)descriptor == kind;
}

/* A cuBLAS handle serves too, as NVIDIA allows. */
static inline bool lt_handle_is_valid(cublasLtHandle_t handle) {
    return handle_is_valid((cublasHandle_t)handle);
}

/* One matrix of a call: a layout, an operation on it and its memory. */
struct lt_operand {
    struct lt_layout layout;
    int operation;
    void *data, *imaginary;
};

/* Checks the layout, and that op(matrix) is rows by columns and has a matrix for each of `batch` items. */
void lt_check_operand(struct plan *plan, const struct lt_operand *operand, int64_t rows, int64_t columns,
                      int batch);
void lt_plan_operand(struct plan *plan, struct lt_operand *operand, enum access access);
struct matrix lt_matrix(const struct lt_operand *operand, int64_t item);

/* Checks the descriptors of a matmul, all but their pointers. */
cublasStatus_t lt_check_matmul(const char *name, cublasLtMatmulDesc_t desc,
                               const cublasLtMatrixLayout_t layouts[4]);
bool lt_types_fit(int compute, cudaDataType scale, const cudaDataType types[4]);

#endif
