/* cublasLtMatmul's checks and operands. */
#include "cpu/blas/lt_matmul.h"

#include "cpu/blas/gemm_types.h"

static bool is_f8(cudaDataType type) {
    return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
}

static bool is_half(cudaDataType type) {
    return type_real_part(type) == CUDA_R_16F || type_real_part(type) == CUDA_R_16BF;
}

bool lt_types_fit(int compute, cudaDataType scale, const cudaDataType types[4]) {
    cudaDataType a = types[0], c = types[2], d = types[3], factor = gemm_factor_type(compute, c);
    if (is_f8(a))
        return is_f8(types[1]) && factor == CUDA_R_32F && scale == factor && (c == factor || is_half(c)) &&
               (d == c || is_f8(d));
    if (types[1] != a || d != c)
        return false;
    if (factor == CUDA_R_32I && scale == CUDA_R_32F)
        return a == CUDA_R_8I && c == a;
    if (factor == CUDA_C_32F && is_half(a))
        return scale == factor && type_is_complex(a) && (c == a || c == factor);
    return scale == factor && gemm_types_fit(factor, a, c);
}

static bool is_epilogue(unsigned epilogue) {
    switch (epilogue & ~(unsigned)(epilogue & EPILOGUE_GRADIENTS ? EPILOGUE_SUM_D : EPILOGUE_BIAS)) {
    case CUBLASLT_EPILOGUE_RELU:
    case CUBLASLT_EPILOGUE_RELU_AUX:
    case CUBLASLT_EPILOGUE_GELU:
    case CUBLASLT_EPILOGUE_GELU_AUX:
    case CUBLASLT_EPILOGUE_DRELU:
    case CUBLASLT_EPILOGUE_DGELU: return true;
    default:
        return epilogue == CUBLASLT_EPILOGUE_DEFAULT || epilogue == EPILOGUE_BIAS ||
               epilogue == EPILOGUE_SUM_A || epilogue == EPILOGUE_SUM_B;
    }
}

static void check_epilogue(struct plan *plan, struct matmul *t) {
    struct lt_matmul *desc = &t->desc;
    cudaDataType c = t->c.layout.type, d = t->d.layout.type;
    if (desc->bias_type < 0 && is_f8(t->a.layout.type))
        desc->bias_type = c == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
    else if (desc->bias_type < 0)
        desc->bias_type = d == CUDA_R_8I ? desc->scale_type : d;
    if (desc->aux_type < 0)
        desc->aux_type = is_f8(d) ? c : d;
    plan_require(plan, is_epilogue(desc->epilogue), "the epilogue is unknown");
    plan_support(plan, type_size(desc->bias_type) && type_size(desc->aux_type), UNSERVED_TYPES);
    plan_support(plan, desc->epilogue == CUBLASLT_EPILOGUE_DEFAULT || !type_is_complex(d),
                 "an epilogue on complex numbers");
    plan_support(plan, (desc->bias_stride | desc->aux_stride | desc->alpha_stride) >= 0,
                 "a negative batch stride");
    int64_t unit = desc->epilogue & EPILOGUE_MASKED ? 128 : 8;
    if (desc->epilogue & EPILOGUE_AUX)
        plan_require(plan, desc->aux_ld >= t->m && (desc->aux_ld | desc->aux_stride) % unit == 0,
                     "the auxiliary matrix's leading dimension or stride is too small or not aligned");
}

static bool describe(struct plan *plan, struct matmul *t, const void *descriptor,
                     const cublasLtMatrixLayout_t layouts[4]) {
    struct lt_operand *operands[] = {&t->a, &t->b, &t->c, &t->d};
    for (int i = 0; i < 4; i++) {
        /* C's layout may be left out when C is not read. */
        const void *layout = i == 2 && !layouts[i] ? layouts[3] : layouts[i];
        if (!plan_require(plan, lt_is(descriptor, LT_MATMUL) && lt_is(layout, LT_LAYOUT),
                          "a descriptor is NULL or was not initialised"))
            return false;
        operands[i]->layout = *(const struct lt_layout *)layout;
    }
    t->desc = *(const struct lt_matmul *)descriptor;
    const struct lt_matmul *desc = &t->desc;
    t->a.operation = desc->transa, t->b.operation = desc->transb;
    t->m = t->d.layout.rows, t->n = t->d.layout.columns,
    t->k = desc->transa ? t->a.layout.rows : t->a.layout.columns;
    int batch = t->d.layout.batch;
    lt_check_operand(plan, &t->a, t->m, t->k, batch);
    lt_check_operand(plan, &t->b, t->k, t->n, batch);
    lt_check_operand(plan, &t->c, t->m, t->n, batch);
    lt_check_operand(plan, &t->d, t->m, t->n, batch);
    plan_require(plan, desc->pointer_mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST,
                 "the pointer mode is unknown");
    cudaDataType types[] = {t->a.layout.type, t->b.layout.type, t->c.layout.type, t->d.layout.type};
    plan_support(plan, lt_types_fit(desc->compute, desc->scale_type, types), UNSERVED_TYPES);
    plan_require(plan, desc->fill_mode == CUBLAS_FILL_MODE_FULL, "the fill mode is not full");
    plan_support(plan, desc->transc == CUBLAS_OP_N, "a transposed C");
    plan_support(plan, !desc->scales[SCALE_D_OUT], "scaling by blocks or vectors");
    for (int i = 0; i < SCALES; i++) {
        plan_support(plan, desc->scale_modes[i] == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F,
                     "scaling by blocks or vectors");
        plan_require(plan, is_f8(types[0]) || !(desc->scales[i] || desc->amax || desc->aux_amax),
                     "scales and maxima are for 8-bit floats");
    }
    check_epilogue(plan, t);
    return plan->status == CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_check_matmul(const char *name, cublasLtMatmulDesc_t desc,
                               const cublasLtMatrixLayout_t layouts[4]) {
    struct plan plan;
    plan_start(&plan, name, false);
    describe(&plan, &(struct matmul){0}, desc, layouts);
    return plan_verdict(&plan);
}

static void plan_array(struct plan *plan, void *field, size_t elements, cudaDataType type,
                       enum access access) {
    plan_require(plan, *(void **)field, "a vector's pointer is NULL");
    plan_operand(plan, field, type, saturating(elements, type_size(type), 0), access, 0);
}

static void plan_factors(struct plan *plan, struct matmul *t, const void *alpha, const void *beta) {
    unsigned mode = t->desc.pointer_mode;
    t->alpha = t->beta = (struct factor){NULL, t->desc.scale_type, 1};
    plan->device_factors = mode == CUBLASLT_POINTER_MODE_DEVICE;
    if (mode <= CUBLASLT_POINTER_MODE_DEVICE) {
        t->alpha.data = alpha;
        plan_factor(plan, &t->alpha);
    } else {
        t->alphas = alpha;
        plan_array(plan, &t->alphas, extent(t->m, t->d.layout.batch, t->desc.alpha_stride), t->alpha.type,
                   ACCESS_READ);
    }
    if (mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR) {
        t->betas = beta;
        plan_array(plan, &t->betas, t->m, t->beta.type, ACCESS_READ);
    } else if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) {
        t->beta.value = 0;
    } else {
        t->beta.data = beta;
        plan_factor(plan, &t->beta);
    }
}

static void plan_epilogue(struct plan *plan, struct matmul *t) {
    struct lt_matmul *desc = &t->desc;
    int batch = t->d.layout.batch;
    if (desc->epilogue & (EPILOGUE_BIAS | EPILOGUE_SUMS))
        plan_array(plan, &desc->bias,
                   extent(desc->epilogue & EPILOGUE_SUM_B ? t->n : t->m, batch, desc->bias_stride),
                   desc->bias_type, desc->epilogue & EPILOGUE_SUMS ? ACCESS_UPDATE : ACCESS_READ);
    size_t aux = extent(extent(t->m, t->n, desc->aux_ld), batch, desc->aux_stride);
    bool bits = desc->epilogue & EPILOGUE_MASKED;
    if (desc->epilogue & EPILOGUE_AUX &&
        plan_support(plan, desc->aux, "an auxiliary epilogue without its matrix"))
        plan_array(plan, &desc->aux, bits && aux <= PTRDIFF_MAX ? (aux + 7) / 8 : aux,
                   bits ? CUDA_R_8I : desc->aux_type,
                   desc->epilogue & EPILOGUE_GRADIENTS ? ACCESS_READ : ACCESS_UPDATE);
    for (int i = 0; i < SCALES; i++)
        plan_operand(plan, &desc->scales[i], CUDA_R_32F, desc->scales[i] ? sizeof(float) : 0, ACCESS_READ, 0);
    plan_operand(plan, &desc->amax, CUDA_R_32F, desc->amax ? sizeof(float) : 0, ACCESS_WRITE, 0);
    plan_operand(plan, &desc->aux_amax, CUDA_R_32F, desc->aux_amax ? sizeof(float) : 0, ACCESS_WRITE, 0);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
    (void)algo, (void)workspace, (void)workspace_bytes;
    if (!lt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct matmul t = {.a.data = (void *)a, .b.data = (void *)b, .c.data = (void *)c, .d.data = d};
    struct plan plan;
    plan_start(&plan, __func__, false);
    plan.idle =
        !describe(&plan, &t, desc, (cublasLtMatrixLayout_t[]){a_layout, b_layout, c_layout, d_layout}) ||
        !t.m || !t.n || !t.d.layout.batch;
    if (!plan.idle) {
        plan_factors(&plan, &t, alpha, beta);
        plan_epilogue(&plan, &t);
        lt_plan_operand(&plan, &t.a, ACCESS_READ);
        lt_plan_operand(&plan, &t.b, ACCESS_READ);
        lt_plan_operand(&plan, &t.c, t.beta.data || t.beta.value != 0 ? ACCESS_READ : 0);
        lt_plan_operand(&plan, &t.d, ACCESS_UPDATE);
    }
    return plan_submit(&plan, stream, matmul_run, &t, sizeof t);
}
