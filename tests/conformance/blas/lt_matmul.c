/* cublasLtMatmul, its heuristic and cublasLtMatrixTransform. */
#include "conformance.h"
#include "cpu/blas/gemm_types.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    M = 32,
    N = 16,
    K = 48,
    LD = 64,
    ITEM = 4096,
    ITEMS = 2,
    ELEMENTS = ITEM * ITEMS,
    WORKSPACE_BYTES = 1 << 22
};
enum buffer { A, B, C, D, BIAS, AUX, ALPHA, BETA, SCALES, AMAX, POINTERS, BUFFERS };

/* Of cublasLtEpilogue_t. */
enum { BIAS_BIT = 4, GELU_BITS = 32 | 64, AUX_BIT = 128, SUM_BITS = 16 | 256 | 512 };

static cublasLtHandle_t handle;
static char *device[BUFFERS], *workspace;
static scalar host[ELEMENTS];

/* Eighths from -3/8 to 3/8 multiply and add exactly in any type but the narrowest. */
static void fill(enum buffer buffer, cudaDataType type, int count) {
    double unit = type == CUDA_R_8I || type == CUDA_C_8I || type == CUDA_R_32I ? 1 : 0.125;
    for (int i = 0; i < count; i++) {
        uint64_t random = conformance_random();
        scalar_store(type, (char *)host + i * type_size(type),
                     unit * scalar_of((int)(random % 7) - 3, (int)(random / 7 % 5) - 2));
    }
    REQUIRE(cudaMemcpy(device[buffer], host, count * type_size(type), cudaMemcpyHostToDevice));
}

static void observe(enum buffer buffer, cudaDataType type, int count, double tolerance) {
    static scalar values[ELEMENTS];
    REQUIRE(cudaMemcpy(host, device[buffer], count * type_size(type), cudaMemcpyDeviceToHost));
    for (int i = 0; i < count; i++)
        values[i] = scalar_load(type, (char *)host + i * type_size(type));
    OBSERVE_REALS(values, 2 * count, REAL_F64, tolerance);
    for (int i = 0; i < count && getenv("CONFORMANCE_TRACE"); i++)
        printf("%g%c", creal(values[i]), i + 1 < count ? ' ' : '\n');
}

struct matmul {
    cudaDataType input, output, scale;
    int compute, epilogue, pointer_mode, transa, transb, transc, batch;
    int orders; /* bits 0 to 2: A, B, and C with D are by rows */
    int fp8_output, second_input, fill_mode;
    int m_shortfall, k_excess, aux_ld, ld;
    bool in_place, beta_zero, pointer_arrays, planar, scaled, no_bias, no_aux, empty_k;
};

#define SET(kind, descriptor, attribute, type, value)                                                        \
    REQUIRE(cublasLt##kind##SetAttribute(descriptor, attribute, &(type){value}, sizeof(type)))
#define SET_LAYOUT(attribute, type, value)                                                                   \
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_##attribute, type, value)
#define SET_MATMUL(attribute, type, value)                                                                   \
    SET(MatmulDesc, desc, CUBLASLT_MATMUL_DESC_##attribute, type, value)

static void *describe(cublasLtMatrixLayout_t layout, const struct matmul *t, enum buffer buffer,
                      cudaDataType type, int rows, int columns, bool transposed) {
    REQUIRE(cublasLtMatrixLayoutInit(layout, type, transposed ? columns : rows, transposed ? rows : columns,
                                     t->ld ? t->ld : LD));
    SET_LAYOUT(ORDER, int, t->orders >> (buffer == D ? C : buffer) & 1);
    SET_LAYOUT(BATCH_COUNT, int, t->batch ? t->batch : 1);
    SET_LAYOUT(STRIDED_BATCH_OFFSET, int64_t, ITEM);
    if (t->planar)
        SET_LAYOUT(PLANE_OFFSET, int64_t, ITEM * type_size(type));
    fill(buffer, type, t->batch || t->planar ? ELEMENTS : ITEM);
    if (!t->pointer_arrays)
        return device[buffer];
    void *items[ITEMS] = {device[buffer] + ITEM * type_size(type), device[buffer]};
    SET_LAYOUT(BATCH_MODE, int, CUBLASLT_BATCH_MODE_POINTER_ARRAY);
    REQUIRE(
        cudaMemcpy(device[POINTERS] + buffer * sizeof items, items, sizeof items, cudaMemcpyHostToDevice));
    return device[POINTERS] + buffer * sizeof items;
}

static bool has_mask(const struct matmul *t) {
    return (t->epilogue & AUX_BIT) && !(t->epilogue & GELU_BITS);
}

static void describe_operation(cublasLtMatmulDesc_t desc, const struct matmul *t) {
    REQUIRE(cublasLtMatmulDescInit(desc, t->compute, t->scale));
    SET_MATMUL(TRANSA, int, t->transa);
    SET_MATMUL(TRANSB, int, t->transb);
    SET_MATMUL(TRANSC, int, t->transc);
    SET_MATMUL(POINTER_MODE, int, t->pointer_mode);
    if (t->fill_mode)
        SET_MATMUL(FILL_MODE, int, t->fill_mode);

    if (t->epilogue) {
        SET_MATMUL(EPILOGUE, int, t->epilogue);
        SET_MATMUL(BIAS_POINTER, void *,
                   t->no_bias || !(t->epilogue & (BIAS_BIT | SUM_BITS)) ? NULL : device[BIAS]);
        SET_MATMUL(BIAS_BATCH_STRIDE, int64_t, t->batch ? LD : 0);
        SET_MATMUL(EPILOGUE_AUX_POINTER, void *, t->no_aux || !(t->epilogue & AUX_BIT) ? NULL : device[AUX]);
        SET_MATMUL(EPILOGUE_AUX_LD, int64_t, t->aux_ld ? t->aux_ld : 128);
        SET_MATMUL(EPILOGUE_AUX_BATCH_STRIDE, int64_t, t->batch ? ITEM : 0);
    }
    if (t->scaled) {
        REQUIRE(cudaMemcpy(device[SCALES], (float[16]){2, [4] = 4, [8] = 0.5f}, sizeof(float[16]),
                           cudaMemcpyHostToDevice));
        SET_MATMUL(A_SCALE_POINTER, void *, device[SCALES]);
        SET_MATMUL(B_SCALE_POINTER, void *, device[SCALES] + 16);
    }
    if (t->fp8_output) {
        SET_MATMUL(D_SCALE_POINTER, void *, device[SCALES] + 32);
        SET_MATMUL(AMAX_D_POINTER, void *, device[AMAX]);
    }
}

/* A GPU writes the mask by whole words, so only the bits of D's own rows count. */
static void observe_mask(void) {
    unsigned char mask[N][128 / 8], wanted[N][M / 8];
    REQUIRE(cudaMemcpy(mask, device[AUX], sizeof mask, cudaMemcpyDeviceToHost));
    for (int i = 0; i < N * M / 8; i++)
        wanted[i / (M / 8)][i % (M / 8)] = mask[i / (M / 8)][i % (M / 8)];
    OBSERVE_BYTES(wanted, sizeof wanted);
}

static int run_matmul(struct matmul t, bool observes_failure) {
    cublasLtMatrixLayoutOpaque_t layouts[4];
    cublasLtMatmulDescOpaque_t desc;
    cublasLtMatmulPreferenceOpaque_t preference;
    cudaDataType d_type = t.fp8_output ? (cudaDataType)t.fp8_output : t.output;
    cudaDataType bias_type = t.output;
    int m = M - t.m_shortfall, n = N, k = t.empty_k ? 0 : K;
    void *a = describe(&layouts[A], &t, A, t.input, m, k, t.transa);
    void *b = describe(&layouts[B], &t, B, t.second_input ? (cudaDataType)t.second_input : t.input,
                       k + t.k_excess, n, t.transb);
    void *c = describe(&layouts[C], &t, C, t.output, m, n, false),
         *d = describe(&layouts[D], &t, D, d_type, m, n, false);
    describe_operation(&desc, &t);
    fill(BIAS, bias_type, ITEMS * LD);
    if (t.epilogue & AUX_BIT)
        fill(AUX, has_mask(&t) ? CUDA_R_8I : t.output, ELEMENTS);
    fill(ALPHA, t.scale, LD), fill(BETA, t.scale, LD), fill(AMAX, CUDA_R_32F, 1);
    scalar alpha, beta;
    scalar_store(t.scale, &alpha, scalar_of(2, 1));
    scalar_store(t.scale, &beta, t.beta_zero ? 0 : scalar_of(-1, 1));

    cublasLtMatmulHeuristicResult_t found;
    int count = 0;
    REQUIRE(cublasLtMatmulPreferenceInit(&preference));
    SET(MatmulPreference, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, WORKSPACE_BYTES);
    int verdict = cublasLtMatmulAlgoGetHeuristic(handle, &desc, &layouts[A], &layouts[B], &layouts[C],
                                                 &layouts[D], &preference, 1, &found, &count);
    bool host_beta = t.pointer_mode == CUBLASLT_POINTER_MODE_HOST ||
                     t.pointer_mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST;
    int status = cublasLtMatmul(handle, &desc, t.pointer_mode ? (void *)device[ALPHA] : &alpha, a,
                                &layouts[A], b, &layouts[B], host_beta ? (void *)&beta : device[BETA],
                                t.in_place ? d : c, &layouts[C], d, &layouts[D],
                                !verdict && count ? &found.algo : NULL, workspace, WORKSPACE_BYTES, NULL);
    if (status && !observes_failure)
        return status;
    OBSERVE(verdict), OBSERVE(count), OBSERVE(status);
    if (status)
        return status;
    /* A GPU's GELU uses a coarse tanh. */
    double tolerance = type_size(type_real_part(d_type)) <= 2 ? 2e-3 : t.epilogue & GELU_BITS ? 1e-4 : 1e-6;
    observe(D, d_type, t.batch || t.planar ? ELEMENTS : ITEM, tolerance);
    if (t.epilogue & SUM_BITS)
        observe(BIAS, bias_type, ITEMS * LD, 4 * tolerance);
    if (has_mask(&t))
        observe_mask();
    else if (t.epilogue & AUX_BIT)
        observe(AUX, t.output, ELEMENTS, tolerance);
    if (t.fp8_output)
        observe(AMAX, CUDA_R_32F, 1, 1e-6);
    return status;
}

#define CASE(...)                                                                                            \
    (conformance_case("%s", #__VA_ARGS__),                                                                   \
     run_matmul((struct matmul){.compute = CUBLAS_COMPUTE_32F, __VA_ARGS__}, true))

static void observe_shapes(void) {
    for (int i = 0; i < 32; i++) {
        conformance_case("orders %d, operations %d", i / 4, i % 4);
        run_matmul((struct matmul){.compute = CUBLAS_COMPUTE_32F,
                                   .orders = i / 4,
                                   .transa = i & 1,
                                   .transb = i >> 1 & 1,
                                   .m_shortfall = 3},
                   true);
    }
    CASE(.pointer_mode = CUBLASLT_POINTER_MODE_DEVICE);
    conformance_case("a vector of alphas");
    run_matmul((struct matmul){CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32I, .transa = 1,
                               .pointer_mode = CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST},
               true);
    conformance_case("TF32");
    run_matmul((struct matmul){.compute = CUBLAS_COMPUTE_32F_FAST_TF32}, true);
    CASE(.in_place = true);
    CASE(.beta_zero = true);
    CASE(.batch = 2);
    CASE(.batch = 2, .pointer_arrays = true);
    CASE(.empty_k = true);

    CASE(.k_excess = 1);
    CASE(.ld = M - 1);
    CASE(.transc = 1);
    CASE(.transa = 5);
    CASE(.fill_mode = CUBLAS_FILL_MODE_UPPER);
    CASE(.scaled = true);
    CASE(.input = CUDA_C_32F, .output = CUDA_C_32F, .scale = CUDA_C_32F, .transa = 2, .orders = 7);
    CASE(.input = CUDA_C_16F, .output = CUDA_C_16F, .scale = CUDA_C_32F, .planar = true);

    CASE(.input = CUDA_R_8F_E4M3, .output = CUDA_R_16BF, .transa = 1, .scaled = true);
    CASE(.input = CUDA_R_8F_E4M3, .second_input = CUDA_R_8F_E5M2, .transa = 1, .scaled = true);
    CASE(.input = CUDA_R_8F_E4M3, .output = CUDA_R_16F, .fp8_output = CUDA_R_8F_E4M3, .transa = 1,
         .scaled = true);
}

static void observe_epilogues(void) {
    static const int epilogues[] = {2, 130, 4, 6, 134, 136, 152, 32, 160, 36, 164, 192, 208, 256, 512};
    static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF, CUDA_R_64F};
    for (size_t i = 0; i < COUNT(epilogues) * COUNT(types); i++) {
        cudaDataType type = types[i % COUNT(types)];
        int epilogue = epilogues[i / COUNT(types)];
        struct matmul t = {type,
                           type,
                           type_working(type),
                           type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                           epilogue,
                           .transb = epilogue == CUBLASLT_EPILOGUE_BGRADB};
        conformance_case("epilogue %d, type %d", epilogue, type);
        run_matmul(t, true);
        t.batch = 2;
        if (type == CUDA_R_16F)
            run_matmul(t, true);
    }
    CASE(.epilogue = CUBLASLT_EPILOGUE_BIAS, .no_bias = true);

    CASE(.epilogue = CUBLASLT_EPILOGUE_GELU_AUX, .no_aux = true);
    CASE(.epilogue = CUBLASLT_EPILOGUE_GELU_AUX, .aux_ld = 8);
    CASE(.epilogue = CUBLASLT_EPILOGUE_RELU_AUX, .aux_ld = 40);
    CASE(.epilogue = CUBLASLT_EPILOGUE_BIAS, .input = CUDA_R_16F);
}

static void observe_types(void) {
    static const cudaDataType types[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F,
                                         CUDA_C_64F, CUDA_R_8I,   CUDA_C_8I,  CUDA_R_32I};
    static const int computes[] = {CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F,
                                   CUBLAS_COMPUTE_32I};
    for (size_t i = 0; i < COUNT(computes) * COUNT(types); i++) {
        int compute = computes[i / COUNT(types)];
        cudaDataType input = types[i % COUNT(types)];
        conformance_case("compute %d, input %d", compute, input);
        for (size_t j = 0; j < COUNT(types); j++)
            if (!run_matmul((struct matmul){input, types[j], gemm_factor_type(compute, types[j]), compute,
                                            .transa = 1},
                            false))
                OBSERVE(types[j]);
    }
}

static void run_transform(cudaDataType from, cudaDataType to, cudaDataType scale, int from_order,
                          int to_order, int operations) {
    enum { ROWS = 21, COLUMNS = 35 };
    cublasLtMatrixLayoutOpaque_t layouts[3];
    cublasLtMatrixTransformDescOpaque_t desc;
    bool has_b = operations & 4;
    conformance_case("transform %d to %d by %d, order %d to %d, operations %d", from, to, scale, from_order,
                     to_order, operations);
    for (int i = A; i <= C; i++) {
        cublasLtMatrixLayout_t layout = &layouts[i];
        int order = i == C ? to_order : from_order;
        bool transposed = i != C && operations >> i & 1;
        describe(layout, &(struct matmul){.batch = ITEMS, .ld = order > CUBLASLT_ORDER_ROW ? 2048 : 40}, i,
                 i == C ? to : from, ROWS, COLUMNS, transposed);
        SET_LAYOUT(ORDER, int, order);
    }
    REQUIRE(cublasLtMatrixTransformDescInit(&desc, scale));
    SET(MatrixTransformDesc, &desc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, int, operations & 1);
    SET(MatrixTransformDesc, &desc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, int, operations >> 1 & 1);
    scalar alpha, beta;
    scalar_store(scale, &alpha, to == CUDA_R_8I ? 25 : 50);
    scalar_store(scale, &beta, has_b ? -2 : 0);
    int status = cublasLtMatrixTransform(handle, &desc, &alpha, device[A], &layouts[A], &beta,
                                         has_b ? device[B] : NULL, has_b ? &layouts[B] : NULL, device[C],
                                         &layouts[C], NULL);
    OBSERVE(status);
    if (!status)
        observe(C, to, ELEMENTS, 1e-6);
}

static void observe_transforms(void) {
    for (int i = 0; i < 16; i++)
        run_transform(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, i & 1, i >> 1 & 1, 4 + i / 4);
    for (int order = CUBLASLT_ORDER_COL32; order <= CUBLASLT_ORDER_COL32_2R_4R4; order++) {
        run_transform(CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUBLASLT_ORDER_COL, order, 0);
    }
    run_transform(CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUBLASLT_ORDER_COL32, CUBLASLT_ORDER_ROW, 1);
    run_transform(CUDA_R_32I, CUDA_R_32I, CUDA_R_32F, CUBLASLT_ORDER_COL32, CUBLASLT_ORDER_COL, 0);

    run_transform(CUDA_R_32F, CUDA_R_16F, CUDA_R_32F, 0, 1, 4);
    run_transform(CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, 0, 1, 4);
    run_transform(CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, 0, 1, 4);
    run_transform(CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, 0, 1, 5);
    run_transform(CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, 0, 1, 6);
}

void conformance_run(void) {
    REQUIRE(cublasLtCreate(&handle));
    REQUIRE(cudaMalloc((void **)&workspace, WORKSPACE_BYTES));
    for (int i = 0; i < BUFFERS; i++)
        REQUIRE(cudaMalloc((void **)&device[i], sizeof host));
    observe_transforms();
    observe_types();
    observe_epilogues();
    observe_shapes();
    REQUIRE(cublasLtDestroy(handle));
}
