/* cuBLASLt's handle and descriptors. Attributes are rows of tables. */
#include "cpu/blas/lt.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct lt_preference {
    uint32_t kind, search_mode, reduction_mask, alignments[4];
    float most_waves;
    uint64_t most_workspace, implementation_mask;
};

struct lt_emulation {
    uint32_t kind, strategy, special_values, mantissa_control, most_mantissa_bits, mantissa_offset;
    void *mantissa_bit_count;
};

struct attribute {
    uint8_t offset, size; /* size 0: there is no such attribute */
};

#define AT(type, field)                                                                                      \
    { offsetof(struct type, field), sizeof((struct type){0}.field) }
enum { MOST_ATTRIBUTES = 40 };

#define LAYOUT(name, field) [CUBLASLT_MATRIX_LAYOUT_##name] = AT(lt_layout, field)
static const struct attribute layout_attributes[MOST_ATTRIBUTES] = {
    LAYOUT(TYPE, type),
    LAYOUT(ORDER, order),
    LAYOUT(ROWS, rows),
    LAYOUT(COLS, columns),
    LAYOUT(LD, ld),
    LAYOUT(BATCH_COUNT, batch),
    LAYOUT(STRIDED_BATCH_OFFSET, stride),
    LAYOUT(PLANE_OFFSET, plane),
    LAYOUT(BATCH_MODE, batch_mode),
};

#define MATMUL(name, field) [CUBLASLT_MATMUL_DESC_##name] = AT(lt_matmul, field)
#define SCALE(name, which)                                                                                   \
    MATMUL(name##_SCALE_POINTER, scales[which]), MATMUL(name##_SCALE_MODE, scale_modes[which])
static const struct attribute matmul_attributes[MOST_ATTRIBUTES] = {
    MATMUL(COMPUTE_TYPE, compute),
    MATMUL(SCALE_TYPE, scale_type),
    MATMUL(POINTER_MODE, pointer_mode),
    MATMUL(TRANSA, transa),
    MATMUL(TRANSB, transb),
    MATMUL(TRANSC, transc),
    MATMUL(FILL_MODE, fill_mode),
    MATMUL(EPILOGUE, epilogue),
    MATMUL(BIAS_POINTER, bias),
    MATMUL(BIAS_BATCH_STRIDE, bias_stride),
    MATMUL(BIAS_DATA_TYPE, bias_type),
    MATMUL(EPILOGUE_AUX_POINTER, aux),
    MATMUL(EPILOGUE_AUX_LD, aux_ld),
    MATMUL(EPILOGUE_AUX_BATCH_STRIDE, aux_stride),
    MATMUL(EPILOGUE_AUX_DATA_TYPE, aux_type),
    MATMUL(EPILOGUE_AUX_AMAX_POINTER, aux_amax),
    MATMUL(ALPHA_VECTOR_BATCH_STRIDE, alpha_stride),
    MATMUL(SM_COUNT_TARGET, sm_count),
    MATMUL(AMAX_D_POINTER, amax),
    MATMUL(FAST_ACCUM, fast_accumulation),
    MATMUL(EMULATION_DESCRIPTOR, emulation),
    SCALE(A, SCALE_A),
    SCALE(B, SCALE_B),
    SCALE(C, SCALE_C),
    SCALE(D, SCALE_D),
    SCALE(EPILOGUE_AUX, SCALE_AUX),
    SCALE(D_OUT, SCALE_D_OUT),
};

#define TRANSFORM(name, field) [CUBLASLT_MATRIX_TRANSFORM_DESC_##name] = AT(lt_transform, field)
static const struct attribute transform_attributes[MOST_ATTRIBUTES] = {
    TRANSFORM(SCALE_TYPE, scale_type),
    TRANSFORM(POINTER_MODE, pointer_mode),
    TRANSFORM(TRANSA, transa),
    TRANSFORM(TRANSB, transb),
};

#define PREFERENCE(name, field) [CUBLASLT_MATMUL_PREF_##name] = AT(lt_preference, field)
static const struct attribute preference_attributes[MOST_ATTRIBUTES] = {
    PREFERENCE(SEARCH_MODE, search_mode),
    PREFERENCE(MAX_WORKSPACE_BYTES, most_workspace),
    PREFERENCE(REDUCTION_SCHEME_MASK, reduction_mask),
    PREFERENCE(MIN_ALIGNMENT_A_BYTES, alignments[0]),
    PREFERENCE(MIN_ALIGNMENT_B_BYTES, alignments[1]),
    PREFERENCE(MIN_ALIGNMENT_C_BYTES, alignments[2]),
    PREFERENCE(MIN_ALIGNMENT_D_BYTES, alignments[3]),
    PREFERENCE(MAX_WAVES_COUNT, most_waves),
    PREFERENCE(IMPL_MASK, implementation_mask),
};

#define EMULATION(name, field) [CUBLASLT_EMULATION_DESC_##name] = AT(lt_emulation, field)
static const struct attribute emulation_attributes[MOST_ATTRIBUTES] = {
    EMULATION(STRATEGY, strategy),
    EMULATION(SPECIAL_VALUES_SUPPORT, special_values),
    EMULATION(FIXEDPOINT_MANTISSA_CONTROL, mantissa_control),
    EMULATION(FIXEDPOINT_MAX_MANTISSA_BIT_COUNT, most_mantissa_bits),
    EMULATION(FIXEDPOINT_MANTISSA_BIT_OFFSET, mantissa_offset),
    EMULATION(FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER, mantissa_bit_count),
};

#define ALGO(name, field) [CUBLASLT_ALGO_CONFIG_##name] = AT(lt_algo, field)
static const struct attribute algo_attributes[MOST_ATTRIBUTES] = {
    ALGO(ID, id),
    ALGO(TILE_ID, tile),
    ALGO(SPLITK_NUM, splits),
    ALGO(REDUCTION_SCHEME, reduction),
    ALGO(CTA_SWIZZLING, swizzling),
    ALGO(CUSTOM_OPTION, option),
    ALGO(STAGES_ID, stages),
    ALGO(INNER_SHAPE_ID, inner_shape),
    ALGO(CLUSTER_SHAPE_ID, cluster_shape),
};

static struct attribute find(const struct attribute *table, const void *descriptor, enum lt_kind kind,
                             unsigned id) {
    return lt_is(descriptor, kind) && id < MOST_ATTRIBUTES ? table[id] : (struct attribute){0};
}

#define BAD_ATTRIBUTE "the descriptor or attribute is unknown, or the buffer is NULL or of the wrong size"

static cublasStatus_t set(const char *name, struct attribute attribute, void *descriptor, const void *value,
                          size_t size) {
    if (!attribute.size || !value || size != attribute.size)
        return refuse_argument(name, BAD_ATTRIBUTE);
    memcpy((char *)descriptor + attribute.offset, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

/* A size of 0 asks how much is needed. */
static cublasStatus_t get(const char *name, struct attribute attribute, const void *descriptor, void *value,
                          size_t size, size_t *written) {
    if (!attribute.size || (size ? !value || size != attribute.size : !written))
        return refuse_argument(name, BAD_ATTRIBUTE);
    if (size)
        memcpy(value, (const char *)descriptor + attribute.offset, size);
    if (written)
        *written = attribute.size;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t initialise(const char *name, void *space, size_t room, const void *initial,
                                 size_t size) {
    if (!space)
        return refuse_argument(name, "the descriptor is NULL");
    if (room < size)
        return CUBLAS_STATUS_ALLOC_FAILED;
    memcpy(space, initial, size);
    return CUBLAS_STATUS_SUCCESS;
}

/* The whole public size, since a program may copy the opaque struct. */
static cublasStatus_t create(const char *name, void *result, size_t room, const void *initial, size_t size) {
    if (!result)
        return refuse_argument(name, "the descriptor's pointer is NULL");
    void *space = calloc(1, room);
    memcpy(result, &space, sizeof space);
    return space ? initialise(name, space, room, initial, size) : CUBLAS_STATUS_ALLOC_FAILED;
}

static cublasStatus_t destroy(const char *name, void *descriptor, enum lt_kind kind) {
    if (!descriptor)
        return CUBLAS_STATUS_SUCCESS;
    if (!lt_is(descriptor, kind))
        return refuse_argument(name, "this is no such descriptor");
    *(volatile uint32_t *)descriptor = 0;
    free(descriptor);
    return CUBLAS_STATUS_SUCCESS;
}

#define LIST(...) __VA_ARGS__
/* The five functions of a descriptor. `parameters`, in parentheses, end those of Create and Init. */
#define DESCRIPTOR(Name, stem, kind, Attribute, parameters, ...)                                             \
    _Static_assert(sizeof(struct lt_##stem) <= sizeof(cublasLt##Name##Opaque_t), #Name " does not fit");     \
    cublasStatus_t cublasLt##Name##Create(cublasLt##Name##_t *result LIST parameters) {                      \
        struct lt_##stem initial = {kind, __VA_ARGS__};                                                      \
        return create(__func__, result, sizeof **result, &initial, sizeof initial);                          \
    }                                                                                                        \
    cublasStatus_t cublasLt##Name##Init_internal(cublasLt##Name##_t space, size_t room LIST parameters) {    \
        struct lt_##stem initial = {kind, __VA_ARGS__};                                                      \
        return initialise(__func__, space, room, &initial, sizeof initial);                                  \
    }                                                                                                        \
    cublasStatus_t cublasLt##Name##Destroy(cublasLt##Name##_t descriptor) {                                  \
        return destroy(__func__, descriptor, kind);                                                          \
    }                                                                                                        \
    cublasStatus_t cublasLt##Name##SetAttribute(cublasLt##Name##_t descriptor, Attribute id,                 \
                                                const void *value, size_t size) {                            \
        return set(__func__, find(stem##_attributes, descriptor, kind, id), descriptor, value, size);        \
    }                                                                                                        \
    cublasStatus_t cublasLt##Name##GetAttribute(cublasLt##Name##_t descriptor, Attribute id, void *value,    \
                                                size_t size, size_t *written) {                              \
        return get(__func__, find(stem##_attributes, descriptor, kind, id), descriptor, value, size,         \
                   written);                                                                                 \
    }

DESCRIPTOR(MatrixLayout, layout, LT_LAYOUT, cublasLtMatrixLayoutAttribute_t,
           (, cudaDataType type, uint64_t rows, uint64_t columns, int64_t ld), .type = type, .rows = rows,
           .columns = columns, .ld = ld, .batch = 1)
DESCRIPTOR(MatmulDesc, matmul, LT_MATMUL, cublasLtMatmulDescAttributes_t,
           (, cublasComputeType_t compute, cudaDataType_t scale_type), .compute = compute,
           .scale_type = scale_type, .fill_mode = CUBLAS_FILL_MODE_FULL,
           .epilogue = CUBLASLT_EPILOGUE_DEFAULT, .aux_type = -1, .bias_type = -1)
DESCRIPTOR(MatrixTransformDesc, transform, LT_TRANSFORM, cublasLtMatrixTransformDescAttributes_t,
           (, cudaDataType scale_type), .scale_type = scale_type)
DESCRIPTOR(MatmulPreference, preference, LT_PREFERENCE, cublasLtMatmulPreferenceAttributes_t, (),
           .reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK, .alignments = {256, 256, 256, 256},
           .implementation_mask = UINT64_MAX)
DESCRIPTOR(EmulationDesc, emulation, LT_EMULATION, cublasLtEmulationDescAttributes_t, (),
           .special_values = CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT)

cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t *algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t id,
                                                    const void *value, size_t size) {
    if (id == CUBLASLT_ALGO_CONFIG_ID)
        return refuse_argument(__func__, "the algorithm's number is read-only");
    return set(__func__, find(algo_attributes, algo, LT_ALGO, id), algo, value, size);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t id, void *value,
                                                    size_t size, size_t *written) {
    return get(__func__, find(algo_attributes, algo, LT_ALGO, id), algo, value, size, written);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    cublasHandle_t created;
    cublasStatus_t status =
        handle ? cublasCreate_v2(&created) : refuse_argument(__func__, "the handle's pointer is NULL");
    if (handle)
        *handle = (cublasLtHandle_t)created;
    return status;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    return handle ? cublasDestroy_v2((cublasHandle_t)handle)
                  : refuse_argument(__func__, "the handle is NULL");
}

/* With one algorithm there is nothing to cache. */
static atomic_size_t cache_capacity = 8192;

cublasStatus_t cublasLtHeuristicsCacheSetCapacity(size_t capacity) {
    cache_capacity = capacity;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtHeuristicsCacheGetCapacity(size_t *capacity) {
    if (!capacity)
        return refuse_argument(__func__, "the result's pointer is NULL");
    *capacity = cache_capacity;
    return CUBLAS_STATUS_SUCCESS;
}
