/* The CPU has one algorithm. It answers to any number, so that a program with a GPU's favourite still runs.
 */
#include "cpu/blas/lt.h"

#include <string.h>

_Static_assert(sizeof(struct lt_algo) <= sizeof(cublasLtMatmulAlgo_t), "lt_algo does not fit");

static void make_algorithm(cublasLtMatmulAlgo_t *algo, int id) {
    memset(algo, 0, sizeof *algo);
    memcpy(algo, &(struct lt_algo){.kind = LT_ALGO, .id = id, .splits = 1}, sizeof(struct lt_algo));
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *count) {
    if (!lt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!lt_is(preference, LT_PREFERENCE) || wanted <= 0 || !results || !count)
        return refuse_argument(__func__,
                               "the preference is not one, no result is asked for, or a pointer is NULL");
    cublasStatus_t status = lt_check_matmul(__func__, desc, (cublasLtMatrixLayout_t[]){a, b, c, d});
    *count = status == CUBLAS_STATUS_SUCCESS;
    for (int i = 0; i < wanted; i++)
        results[i] = (cublasLtMatmulHeuristicResult_t){
            .state = i < *count ? status : CUBLAS_STATUS_NOT_SUPPORTED, .wavesCount = 1};
    make_algorithm(&results->algo, 0);
    return status;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t *algo,
                                       cublasLtMatmulHeuristicResult_t *result) {
    if (!lt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!algo || !result)
        return refuse_argument(__func__, "a pointer is NULL");
    result->workspaceSize = 0;
    result->wavesCount = 1;
    return result->state = lt_check_matmul(__func__, desc, (cublasLtMatrixLayout_t[]){a, b, c, d});
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t compute,
                                        cudaDataType_t scale, cudaDataType_t a, cudaDataType_t b,
                                        cudaDataType_t c, cudaDataType_t d, int wanted, int ids[],
                                        int *count) {
    if (!lt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (wanted <= 0 || !ids || !count)
        return refuse_argument(__func__, "no result is asked for, or a pointer is NULL");
    *count = lt_types_fit(compute, scale, (cudaDataType[]){a, b, c, d});
    ids[0] = 0;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute,
                                      cudaDataType_t scale, cudaDataType_t a, cudaDataType_t b,
                                      cudaDataType_t c, cudaDataType_t d, int id,
                                      cublasLtMatmulAlgo_t *algo) {
    if (!lt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct plan plan;
    plan_start(&plan, __func__, false);
    plan_require(&plan, algo && id >= 0, "the algorithm is NULL, or its number is negative");
    if (plan_support(&plan, lt_types_fit(compute, scale, (cudaDataType[]){a, b, c, d}), UNSERVED_TYPES))
        make_algorithm(algo, id);
    return plan_verdict(&plan);
}

struct capability {
    uint64_t value;
    size_t size; /* 0 for an empty list */
};

static struct capability capability_of(cublasLtMatmulAlgoCapAttributes_t attribute) {
    switch (attribute) {
    case CUBLASLT_ALGO_CAP_TILE_IDS:
    case CUBLASLT_ALGO_CAP_STAGES_IDS: return (struct capability){0, 0};
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK:
        return (struct capability){2 * CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST - 1, 4};
    case CUBLASLT_ALGO_CAP_EPILOGUE_MASK: return (struct capability){2 * CUBLASLT_EPILOGUE_BGRADB - 1, 4};
    case CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS:
        return (struct capability){CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA, 8};
    case CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT: return (struct capability){1, 4};
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES: return (struct capability){8, 4};
    default: return (struct capability){0, 4};
    }
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                 cublasLtMatmulAlgoCapAttributes_t attribute, void *value,
                                                 size_t size, size_t *written) {
    struct capability capability = capability_of(attribute);
    if (!algo || (unsigned)attribute > CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT ||
        (size ? !value || (capability.size && size != capability.size) : !written))
        return refuse_argument(__func__,
                               "the attribute is unknown, or a pointer is NULL, or the size is wrong");
    uint32_t narrow = (uint32_t)capability.value;
    if (size)
        memcpy(value, capability.size == sizeof narrow ? (void *)&narrow : &capability.value,
               capability.size);
    if (written)
        *written = capability.size;
    return CUBLAS_STATUS_SUCCESS;
}
