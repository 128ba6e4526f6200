/* cuBLASLt across tiles, and in the uses that an H200 refuses and so cannot vouch for. */
#include "cpu/blas/operands.h"

#include <cublasLt.h>

static void lt_matmul(unsigned epilogue, const struct operand *a, const struct operand *b,
                      const struct operand *d, void *bias, void *aux, int64_t aux_ld) {
    const struct operand *operands[] = {a, b, d};
    cublasLtMatrixLayoutOpaque_t layouts[3];
    cublasLtMatmulDescOpaque_t desc;
    for (int i = 0; i < 3; i++)
        assert_ok(cublasLtMatrixLayoutInit(&layouts[i], d->type, operands[i]->rows, operands[i]->columns,
                                           operands[i]->ld));
    assert_ok(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    assert_ok(
        cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    assert_ok(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    assert_ok(
        cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, &aux, sizeof aux));
    assert_ok(
        cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, &aux_ld, sizeof aux_ld));
    assert_ok(cublasLtMatmul((cublasLtHandle_t)handle, &desc, &(float){1}, a->device, &layouts[0], b->device,
                             &layouts[1], &(float){0}, NULL, &layouts[2], d->device, &layouts[2], NULL, NULL,
                             0, NULL));
}

/* Forward with bias and ReLU, then backward through the same mask with the bias's gradient. */
static void epilogues_across_tiles(void **state) {
    (void)state;
    enum { K = 5, MASK_LD = 1152 };
    for (int m = 75, n = 1101; m < 2000; m += 1026, n -= 1026) {
        struct operand a = new_operand(CUDA_R_32F, m, K), b = new_operand(a.type, K, n),
                       d = new_operand(a.type, m, n);
        struct operand bias = new_operand(a.type, m, 1), sums = new_operand(a.type, m, 1),
                       mask = new_operand(CUDA_R_8I, MASK_LD / 8 * n, 1);
        struct operand gradient = new_operand(a.type, m, n);
        lt_matmul(CUBLASLT_EPILOGUE_RELU_AUX_BIAS, &a, &b, &d, bias.device, mask.device, MASK_LD);
        lt_matmul(CUBLASLT_EPILOGUE_DRELU_BGRAD, &a, &b, &gradient, sums.device, mask.device, MASK_LD);
        reference_gemm(1, &a, CUBLAS_OP_N, &b, CUBLAS_OP_N, 0, &d);
        for (int i = 0; i < m; i++) {
            sums.host[i] = 0;
            for (int j = 0; j < n; j++) {
                bool active = creal(*at(&d, i, j) + bias.host[i]) >= 0;
                sums.host[i] += *at(&gradient, i, j) = active ? *at(&d, i, j) : 0;
                *at(&d, i, j) = active ? *at(&d, i, j) + bias.host[i] : 0;
            }
        }
        assert_device_matches(&d, 0);
        assert_device_matches(&gradient, 0);
        assert_device_matches(&sums, 0);
        free_operands();
    }
}

static void input_sums_across_pieces(void **state) {
    (void)state;
    for (int of_b = 0; of_b < 2; of_b++) {
        enum { LONG = 1030 };
        struct operand a = new_operand(CUDA_R_32F, of_b ? 3 : LONG, LONG),
                       b = new_operand(a.type, LONG, of_b ? LONG : 3);
        struct operand d = new_operand(a.type, a.rows, b.columns), sums = new_operand(a.type, LONG, 1);
        lt_matmul(of_b ? CUBLASLT_EPILOGUE_BGRADB : CUBLASLT_EPILOGUE_BGRADA, &a, &b, &d, sums.device, NULL,
                  0);
        for (int i = 0; i < LONG; i++) {
            sums.host[i] = 0;
            for (int l = 0; l < LONG; l++)
                sums.host[i] += of_b ? *at(&b, l, i) : *at(&a, i, l);
        }
        assert_device_matches(&sums, 0);
        free_operands();
    }
}

/* What a program's search for the best algorithm goes through. */
static void the_one_algorithm_can_be_found_and_checked(void **state) {
    (void)state;
    cublasLtHandle_t lt = (cublasLtHandle_t)handle;
    cublasLtMatmulAlgo_t algo;
    cublasLtMatmulHeuristicResult_t result = {.workspaceSize = 1};
    cublasLtMatmulDescOpaque_t desc;
    cublasLtMatrixLayoutOpaque_t square, oblong;
    int ids[4], count, supported = 0;
    size_t size = 1;
    assert_ok(cublasLtMatmulAlgoGetIds(lt, CUBLAS_COMPUTE_64F, 0, 0, 0, 0, 0, 4, ids, &count));
    assert_int_equal(count, 0);
    assert_ok(cublasLtMatmulAlgoGetIds(lt, CUBLAS_COMPUTE_32F, 0, 0, 0, 0, 0, 4, ids, &count));
    assert_int_equal(count, 1);
    assert_ok(cublasLtMatmulAlgoInit(lt, CUBLAS_COMPUTE_32F, 0, 0, 0, 0, 0, ids[0], &algo));
    assert_ok(cublasLtMatmulAlgoCapGetAttribute(&algo, CUBLASLT_ALGO_CAP_TILE_IDS, NULL, 0, &size));
    assert_int_equal(size, 0);
    assert_ok(cublasLtMatmulAlgoCapGetAttribute(&algo, CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT, &supported,
                                                sizeof supported, NULL));
    assert_int_equal(supported, 1);
    assert_ok(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    assert_ok(cublasLtMatrixLayoutInit(&square, CUDA_R_32F, 4, 4, 4) ||
              cublasLtMatrixLayoutInit(&oblong, CUDA_R_32F, 4, 5, 4));
    assert_ok(cublasLtMatmulAlgoCheck(lt, &desc, &square, &oblong, &oblong, &oblong, &algo, &result));
    assert_int_equal(result.workspaceSize, 0);
    assert_int_equal(cublasLtMatmulAlgoCheck(lt, &desc, &oblong, &oblong, &oblong, &oblong, &algo, &result),
                     CUBLAS_STATUS_INVALID_VALUE);
}

static void describe(cublasLtMatrixLayout_t layout, cudaDataType type, int rows, int columns, int ld,
                     cublasLtOrder_t order) {
    assert_ok(cublasLtMatrixLayoutInit(layout, type, rows, columns, ld));
    assert_ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
}

static void vectors_of_factors_and_a_bias_by_rows(void **state) {
    (void)state;
    enum { M = 37, N = 5, K = 6 };
    for (int mode = CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
         mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO; mode++) {
        struct operand a = new_operand(CUDA_R_32F, M, K), b = new_operand(a.type, K, N),
                       product = new_operand(a.type, M, N);
        struct operand by_rows = new_operand(a.type, N, M), alphas = new_operand(a.type, M, 1),
                       betas = new_operand(a.type, M, 1);
        cublasLtMatrixLayoutOpaque_t layouts[3];
        cublasLtMatmulDescOpaque_t desc;
        describe(&layouts[0], a.type, M, K, a.ld, CUBLASLT_ORDER_COL);
        describe(&layouts[1], a.type, K, N, b.ld, CUBLASLT_ORDER_COL);
        describe(&layouts[2], a.type, M, N, by_rows.ld, CUBLASLT_ORDER_ROW);
        assert_ok(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        assert_ok(
            cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_POINTER_MODE, &mode, sizeof mode));
        assert_ok(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE,
                                                 &(int){CUBLASLT_EPILOGUE_BIAS}, sizeof(int)));
        assert_ok(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &a.device,
                                                 sizeof a.device));
        assert_ok(cublasLtMatmul((cublasLtHandle_t)handle, &desc, alphas.device, a.device, &layouts[0],
                                 b.device, &layouts[1], betas.device, by_rows.device, &layouts[2],
                                 by_rows.device, &layouts[2], NULL, NULL, 0, NULL));
        reference_gemm(1, &a, CUBLAS_OP_N, &b, CUBLAS_OP_N, 0, &product);
        for (int i = 0; i < M; i++) {
            scalar beta = mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR ? betas.host[i] : 0;
            for (int j = 0; j < N; j++)
                *at(&by_rows, j, i) =
                    alphas.host[i] * *at(&product, i, j) + beta * *at(&by_rows, j, i) + a.host[i];
        }
        assert_device_matches(&by_rows, 0);
        free_operands();
    }
}

static void transform(const void *from, cublasLtMatrixLayout_t from_layout, void *to,
                      cublasLtMatrixLayout_t to_layout) {
    cublasLtMatrixTransformDescOpaque_t desc;
    assert_ok(cublasLtMatrixTransformDescInit(&desc, CUDA_R_32F));
    assert_ok(cublasLtMatrixTransform((cublasLtHandle_t)handle, &desc, &(float){1}, from, from_layout,
                                      &(float){0}, NULL, NULL, to, to_layout, NULL));
}

/* The way of Turing and Ampere: into tiles, multiply, and back. */
static void integers_multiply_in_tiled_orders(void **state) {
    (void)state;
    enum { M = 19, N = 41, K = 37, TILED_LD = 32 * 64 };
    for (int b_order = CUBLASLT_ORDER_COL4_4R2_8C; b_order <= CUBLASLT_ORDER_COL32_2R_4R4; b_order++) {
        struct operand plain[] = {new_operand(CUDA_R_8I, M, K), new_operand(CUDA_R_8I, N, K),
                                  new_operand(CUDA_R_32I, M, N)};
        cublasLtMatrixLayoutOpaque_t layouts[3], tiles[3];
        cublasLtMatmulDescOpaque_t desc;
        void *tiled[3];
        for (int i = 0; i < 3; i++) {
            describe(&layouts[i], plain[i].type, plain[i].rows, plain[i].columns, plain[i].ld,
                     CUBLASLT_ORDER_COL);
            describe(&tiles[i], plain[i].type, plain[i].rows, plain[i].columns, TILED_LD,
                     i == 1 ? b_order : CUBLASLT_ORDER_COL32);
            tiled[i] = new_operand(plain[i].type, 2 * TILED_LD, 1).device;
            transform(plain[i].device, &layouts[i], tiled[i], &tiles[i]);
        }
        assert_ok(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32I, CUDA_R_32I));
        assert_ok(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSB, &(int){CUBLAS_OP_T},
                                                 sizeof(int)));
        assert_ok(cublasLtMatmul((cublasLtHandle_t)handle, &desc, &(int){1}, tiled[0], &tiles[0], tiled[1],
                                 &tiles[1], &(int){1}, tiled[2], &tiles[2], tiled[2], &tiles[2], NULL, NULL,
                                 0, NULL));
        transform(tiled[2], &tiles[2], plain[2].device, &layouts[2]);
        reference_gemm(1, &plain[0], CUBLAS_OP_N, &plain[1], CUBLAS_OP_T, 1, &plain[2]);
        assert_device_matches(&plain[2], 0);
        free_operands();
    }
}

/* The real plane lies above the imaginary one, and so close that their columns interleave. */
static void planes_can_be_conjugated(void **state) {
    (void)state;
    enum { M = 7, K = 5 };
    struct operand planes = new_operand(CUDA_R_32F, 2 * K, M), a = new_operand(CUDA_C_32F, K, M),
                   c = new_operand(a.type, M, M);
    cublasLtMatrixLayoutOpaque_t layouts[2];
    cublasLtMatmulDescOpaque_t desc;
    const float *real = (float *)planes.device + K;
    for (int i = 0; i < K * M; i++)
        *at(&a, i % K, i / K) = *at(&planes, K + i % K, i / K) + I * *at(&planes, i % K, i / K);
    describe(&layouts[0], a.type, K, M, planes.ld, CUBLASLT_ORDER_COL);
    describe(&layouts[1], a.type, M, M, c.ld, CUBLASLT_ORDER_COL);
    assert_ok(cublasLtMatrixLayoutSetAttribute(&layouts[0], CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET,
                                               &(int64_t){-K * (int)sizeof *real}, sizeof(int64_t)));
    assert_ok(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, a.type));
    assert_ok(
        cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSA, &(int){CUBLAS_OP_C}, sizeof(int)));
    assert_ok(cublasLtMatmul((cublasLtHandle_t)handle, &desc, (float[]){1, 0}, real, &layouts[0], real,
                             &layouts[0], (float[]){0, 1}, c.device, &layouts[1], c.device, &layouts[1], NULL,
                             NULL, 0, NULL));
    reference_gemm(1, &a, CUBLAS_OP_C, &a, CUBLAS_OP_N, I, &c);
    assert_device_matches(&c, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epilogues_across_tiles),
        cmocka_unit_test(input_sums_across_pieces),
        cmocka_unit_test(the_one_algorithm_can_be_found_and_checked),
        cmocka_unit_test(vectors_of_factors_and_a_bias_by_rows),
        cmocka_unit_test(integers_multiply_in_tiled_orders),
        cmocka_unit_test(planes_can_be_conjugated),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
