/* cuBLASLt's descriptors: defaults, sizes and the values that each attribute takes. */
#include "conformance.h"

#include <cublasLt.h>
#include <string.h>

/* The attribute functions differ only in the types of their first two parameters. */
#define ACCESSORS(name)                                                                                      \
    static int set_##name(void *descriptor, int attribute, const void *value, size_t size) {                 \
        return cublasLt##name##SetAttribute(descriptor, attribute, value, size);                             \
    }                                                                                                        \
    static int get_##name(void *descriptor, int attribute, void *value, size_t size, size_t *written) {      \
        return cublasLt##name##GetAttribute(descriptor, attribute, value, size, written);                    \
    }

/* clang-format off */
ACCESSORS(MatrixLayout)
ACCESSORS(MatmulDesc)
ACCESSORS(MatrixTransformDesc)
ACCESSORS(MatmulPreference)
ACCESSORS(EmulationDesc)
ACCESSORS(MatmulAlgoConfig)

/* Bit n of `attributes` is set if the header names attribute n. */
static void observe_attributes(const char *name, void *descriptor, uint64_t attributes,
                               int (*set)(void *, int, const void *, size_t),
                               int (*get)(void *, int, void *, size_t, size_t *)) {
    /* clang-format on */
    for (int attribute = 0; attribute < 64; attribute++) {
        if (!(attributes >> attribute & 1))
            continue;
        conformance_case("%s %d", name, attribute);
        size_t size = 0, written = 0;
        int64_t value[2] = {0};
        OBSERVE(get(descriptor, attribute, NULL, 0, &size));
        OBSERVE(size);
        REQUIRE(size > sizeof *value);
        OBSERVE(get(descriptor, attribute, value, size, &written));
        OBSERVE(written);
        OBSERVE(value[0]);
        OBSERVE(get(descriptor, attribute, value, size + 1, &written));
        OBSERVE(get(descriptor, attribute, value, size, NULL));
        OBSERVE(get(descriptor, attribute, NULL, size, &written));
        OBSERVE(set(descriptor, attribute, value, size + 1));
        OBSERVE(set(descriptor, attribute, NULL, size));
        /* A GPU's library may follow this one, which is a host pointer. */
        if (set == set_MatmulDesc && attribute == CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR)
            continue;
        for (const int64_t *wanted = (const int64_t[]){1, 2, 100, -1}, *end = wanted + 4; wanted < end;
             wanted++) {
            OBSERVE(set(descriptor, attribute, wanted, size));
            get(descriptor, attribute, value, size, &written);
            OBSERVE(memcmp(value, wanted, size) == 0);
        }
    }
    conformance_case("%s unknown", name);
    int value = 0;
    size_t written;
    OBSERVE(set(descriptor, 1000, &value, sizeof value));
    OBSERVE(get(descriptor, 1000, &value, sizeof value, &written));
}

#define OBSERVE_ATTRIBUTES(name, descriptor, attributes)                                                     \
    observe_attributes(#name, descriptor, attributes, set_##name, get_##name)

static void observe_created(void) {
    cublasLtMatrixLayout_t layout;
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixTransformDesc_t transform;
    cublasLtMatmulPreference_t preference;
    cublasLtEmulationDesc_t emulation;
    REQUIRE(cublasLtMatrixLayoutCreate(&layout, CUDA_R_16BF, 3, 4, 5));
    REQUIRE(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_64F));
    REQUIRE(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_64F));
    REQUIRE(cublasLtMatmulPreferenceCreate(&preference));
    REQUIRE(cublasLtEmulationDescCreate(&emulation));
    OBSERVE_ATTRIBUTES(MatrixLayout, layout, 0x1ff);
    OBSERVE_ATTRIBUTES(MatmulDesc, matmul, 0x7f87fefdff);
    OBSERVE_ATTRIBUTES(MatrixTransformDesc, transform, 0xf);
    OBSERVE_ATTRIBUTES(MatmulPreference, preference, 0x13eb);
    OBSERVE_ATTRIBUTES(EmulationDesc, emulation, 0x3f);
    conformance_case("destroy");
    OBSERVE(cublasLtMatrixLayoutDestroy(layout));
    OBSERVE(cublasLtMatmulDescDestroy(matmul));
    OBSERVE(cublasLtMatrixTransformDescDestroy(transform));
    OBSERVE(cublasLtMatmulPreferenceDestroy(preference));
    OBSERVE(cublasLtEmulationDescDestroy(emulation));
    OBSERVE(cublasLtMatrixLayoutDestroy(NULL));
    OBSERVE(cublasLtMatmulDescDestroy(NULL));
}

#define OBSERVE_ONE(name, descriptor, attribute)                                                             \
    do {                                                                                                     \
        int value = -7;                                                                                      \
        size_t written;                                                                                      \
        OBSERVE(get_##name(descriptor, attribute, &value, sizeof value, &written));                          \
        OBSERVE(value);                                                                                      \
    } while (0)

static void observe_in_place(void) {
    cublasLtMatrixLayoutOpaque_t layout;
    cublasLtMatmulDescOpaque_t matmul;
    cublasLtMatrixTransformDescOpaque_t transform;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtEmulationDescOpaque_t emulation;
    conformance_case("in place");
    OBSERVE(cublasLtMatrixLayoutInit_internal(&layout, 8, CUDA_R_64F, 3, 4, 5));
    OBSERVE(cublasLtMatrixLayoutInit(&layout, CUDA_R_64F, 3, 4, 5));
    OBSERVE(cublasLtMatmulDescInit(&matmul, CUBLAS_COMPUTE_64F, CUDA_R_64F));
    OBSERVE(cublasLtMatrixTransformDescInit(&transform, CUDA_R_16F));
    OBSERVE(cublasLtMatmulPreferenceInit(&preference));
    OBSERVE(cublasLtEmulationDescInit(&emulation));
    OBSERVE_ONE(MatrixLayout, &layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
    OBSERVE_ONE(MatmulDesc, &matmul, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
    OBSERVE_ONE(MatrixTransformDesc, &transform, CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE);
    OBSERVE_ONE(MatmulPreference, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
    OBSERVE_ONE(EmulationDesc, &emulation, CUBLASLT_EMULATION_DESC_SPECIAL_VALUES_SUPPORT);
}

static void observe_library(void) {
    conformance_case("library");
    cublasLtHandle_t handle;
    cublasLtMatmulAlgo_t algo;
    int major = 0;
    size_t capacity = 0;
    REQUIRE(cublasLtCreate(&handle));
    OBSERVE(cublasLtGetVersion() / 10000);
    OBSERVE(cublasLtGetCudartVersion() / 1000);
    OBSERVE(cublasLtGetProperty(MAJOR_VERSION, &major));
    OBSERVE(major);
    OBSERVE_BYTES(cublasLtGetStatusName(7), strlen(cublasLtGetStatusName(7)));
    OBSERVE_BYTES(cublasLtGetStatusString(7), strlen(cublasLtGetStatusString(7)));
    for (int round = 0; round < 2; round++) {
        OBSERVE(cublasLtHeuristicsCacheGetCapacity(&capacity));
        OBSERVE(capacity);
        OBSERVE(cublasLtHeuristicsCacheSetCapacity(1024));
    }
    OBSERVE(cublasLtMatmulAlgoInit(handle, CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F,
                                   CUDA_R_32F, 0, &algo));
    OBSERVE_ATTRIBUTES(MatmulAlgoConfig, &algo, 0x1ff);
    conformance_case("library's end");
    OBSERVE(cublasLtDestroy(handle));
    OBSERVE(cublasLtDestroy(NULL));
}

void conformance_run(void) {
    observe_created();
    observe_in_place();
    observe_library();
}
