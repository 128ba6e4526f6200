/* The conformance suite's operands fit one tile. These cross tiles, panels, threads and the recursions. */
#include "cpu/blas/gemm_types.h"
#include "cpu/blas/operands.h"

static const cudaDataType native_types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};

/* The S, D, C or Z form of a function, by type. All take void pointers here. */
#define BY_TYPE(type, name, ...)                                                                             \
    assert_ok((type) == CUDA_R_32F   ? cublasS##name(handle, __VA_ARGS__)                                    \
              : (type) == CUDA_R_64F ? cublasD##name(handle, __VA_ARGS__)                                    \
              : (type) == CUDA_C_32F ? cublasC##name(handle, __VA_ARGS__)                                    \
                                     : cublasZ##name(handle, __VA_ARGS__))

static void *factor(cudaDataType type, scalar value) {
    static scalar stored[4];
    static unsigned next;
    scalar_store(type, &stored[++next % COUNT(stored)], value);
    return &stored[next % COUNT(stored)];
}

static struct operand new_input(cudaDataType type, cublasOperation_t operation, int rows, int columns) {
    return new_operand(type, operation ? columns : rows, operation ? rows : columns);
}

static void check_gemm(cudaDataType input, cudaDataType output, int compute, int m, int n, int k) {
    cublasOperation_t transa = pick(0, 1) * pick(1, 2), transb = pick(0, 2);
    cudaDataType scale = gemm_factor_type(compute, output);
    struct operand a = new_input(input, transa, m, k), b = new_input(input, transb, k, n),
                   c = new_operand(output, m, n);
    double beta = pick(-1, 2);
    assert_ok(cublasGemmEx(handle, transa, transb, m, n, k, factor(scale, 2), a.device, input, a.ld, b.device,
                           input, b.ld, factor(scale, beta), c.device, output, c.ld, compute,
                           CUBLAS_GEMM_DEFAULT));
    reference_gemm(2, &a, transa, &b, transb, beta, &c);
    assert_device_matches(&c, 0);
    free_operands();
}

static void gemm_of_every_small_shape(void **state) {
    (void)state;
    for (int m = 1; m <= 35; m++) {
        for (int n = 1; n <= 17; n++) {
            check_gemm(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, m, n, pick(1, 9));
            check_gemm(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, m, n, pick(1, 9));
        }
    }
}

static void gemm_across_tiles(void **state) {
    (void)state;
    static const int types[][3] = {
        {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},   {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
        {CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},   {CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
        {CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F},   {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
        {CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F}, {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
        {CUDA_C_8I, CUDA_C_32F, CUBLAS_COMPUTE_32F}};
    static const int shapes[][3] = {{131, 127, 129}, {3301, 19, 11}, {17, 4503, 9}, {23, 21, 1307}};
    for (size_t t = 0; t < COUNT(types); t++)
        for (size_t s = 0; s < COUNT(shapes); s++)
            check_gemm(types[t][0], types[t][1], types[t][2], shapes[s][0], shapes[s][1], shapes[s][2]);
}

/* Fills the most of a workspace that one call of OpenBLAS can. Ones make the answer known. */
static void gemm_of_the_widest_panel(void **state) {
    (void)state;
    enum { M = 48, N = 3100, K = 800 };
    struct operand a = new_operand(CUDA_C_64F, M, K), b = new_operand(CUDA_C_64F, K, N),
                   c = new_operand(CUDA_C_64F, M, N);
    for (int i = 0; i < M * K; i++)
        *at(&a, i % M, i / M) = 1;
    upload(&a);
    assert_ok(cublasZgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, factor(c.type, 1), a.device, a.ld,
                          b.device, b.ld, factor(c.type, 0), c.device, c.ld));
    for (int j = 0; j < N; j++) {
        scalar sum = 0;
        for (int l = 0; l < K; l++)
            sum += *at(&b, l, j);
        for (int i = 0; i < M; i++)
            *at(&c, i, j) = sum;
    }
    assert_device_matches(&c, 0);
    free_operands();
}

static void batches_on_all_threads(void **state) {
    (void)state;
    enum { N = 20, BATCH = 400 };
    struct operand a = new_operand(CUDA_R_32F, N, N), b = new_operand(CUDA_R_32F, N, N * BATCH),
                   c = new_operand(CUDA_R_32F, N, N * BATCH);
    assert_ok(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &(float){1}, a.device,
                                        a.ld, 0, b.device, b.ld, N * b.ld, &(float){1}, c.device, c.ld,
                                        N * c.ld, BATCH));
    reference_gemm(1, &a, CUBLAS_OP_N, &b, CUBLAS_OP_N, 1, &c);
    assert_device_matches(&c, 0);
    free_operands();
}

static bool is_stored(cublasFillMode_t uplo, int row, int column) {
    return uplo == CUBLAS_FILL_MODE_UPPER ? row <= column : row >= column;
}

static void hemm_across_tiles(void **state) {
    (void)state;
    enum { ORDER = 530, BREADTH = 7 };
    for (int mode = 0; mode < 4; mode++) {
        int side = mode & 1, uplo = mode >> 1, m = side ? BREADTH : ORDER, n = side ? ORDER : BREADTH;
        struct operand a = new_operand(CUDA_C_32F, ORDER, ORDER), b = new_operand(a.type, m, n),
                       c = new_operand(a.type, m, n);
        assert_ok(cublasChemm(handle, side, uplo, m, n, factor(a.type, 2), a.device, a.ld, b.device, b.ld,
                              factor(a.type, 3), c.device, c.ld));
        for (int j = 0; j < ORDER; j++)
            for (int i = 0; i < ORDER; i++)
                *at(&a, i, j) = i == j                  ? creal(*at(&a, i, j))
                                : is_stored(uplo, i, j) ? *at(&a, i, j)
                                                        : conj(*at(&a, j, i));
        reference_gemm(2, side ? &b : &a, CUBLAS_OP_N, side ? &a : &b, CUBLAS_OP_N, 3, &c);
        assert_device_matches(&c, 0);
        free_operands();
    }
}

static void syrkx_across_tiles(void **state) {
    (void)state;
    enum { N = 301, K = 13 };
    for (int mode = 0; mode < 4; mode++) {
        int trans = mode & 1, uplo = mode >> 1;
        struct operand a = new_input(native_types[mode], trans, N, K), b = new_input(a.type, trans, N, K),
                       c = new_operand(a.type, N, N);
        struct operand full = new_operand(a.type, N, N);
        BY_TYPE(a.type, syrkx, uplo, trans, N, K, factor(a.type, 2), a.device, a.ld, b.device, b.ld,
                factor(a.type, 3), c.device, c.ld);
        reference_gemm(2, &a, trans, &b, !trans, 0, &full);
        for (int i = 0; i < N * N; i++)
            if (is_stored(uplo, i % N, i / N))
                *at(&c, i % N, i / N) = 3 * *at(&c, i % N, i / N) + *at(&full, i % N, i / N);
        assert_device_matches(&c, 0);
        free_operands();
    }
}

/* Multiplies, checks, then solves to get B back. With a unit diagonal every step is exact in integers. */
static void triangles_across_halves(void **state) {
    (void)state;
    for (int mode = 0; mode < 16; mode++) {
        int side = mode & 1, uplo = mode >> 1 & 1, trans = (mode >> 2 & 1) * pick(1, 2);
        int order = mode < 8 ? 515 : 40, breadth = mode < 8 ? 5 : 1100, m = side ? breadth : order,
            n = side ? order : breadth;
        struct operand a = new_operand(native_types[(mode + mode / 4) % 4], order, order),
                       b = new_operand(a.type, m, n), c = new_operand(a.type, m, n);
        BY_TYPE(a.type, trmm, side, uplo, trans, CUBLAS_DIAG_UNIT, m, n, factor(a.type, 2), a.device, a.ld,
                b.device, b.ld, c.device, c.ld);
        for (int j = 0; j < order; j++)
            for (int i = 0; i < order; i++)
                *at(&a, i, j) = i == j ? 1 : is_stored(uplo, i, j) ? *at(&a, i, j) : 0;
        reference_gemm(2, side ? &b : &a, side ? CUBLAS_OP_N : trans, side ? &a : &b,
                       side ? trans : CUBLAS_OP_N, 0, &c);
        assert_device_matches(&c, 0);
        BY_TYPE(a.type, trsm, side, uplo, trans, CUBLAS_DIAG_UNIT, m, n, factor(a.type, 2), a.device, a.ld,
                c.device, c.ld);
        for (int i = 0; i < m * n; i++)
            *at(&c, i % m, i / m) = 4 * *at(&b, i % m, i / m);
        assert_device_matches(&c, 0);
        free_operands();
    }
}

static void gemv_and_ger_across_pieces(void **state) {
    (void)state;
    for (int mode = 0; mode < 16; mode++) {
        int trans = (mode >> 2 & 1) * pick(1, 2), rows = mode < 8 ? 17001 : 9, columns = 17010 - rows;
        struct operand a = new_input(native_types[mode % 4], trans, rows, columns);
        struct operand x = new_operand(a.type, 1, columns), y = new_operand(a.type, rows, 1);
        BY_TYPE(a.type, gemv, trans, a.rows, a.columns, factor(a.type, 2), a.device, a.ld, x.device, x.ld,
                factor(a.type, -1), y.device, 1);
        reference_gemm(2, &a, trans, &x, CUBLAS_OP_T, -1, &y);
        assert_device_matches(&y, 0);
        if (!trans && a.type == CUDA_R_64F) {
            assert_ok(
                cublasDger(handle, rows, columns, &(double){3}, y.device, 1, x.device, x.ld, a.device, a.ld));
            reference_gemm(3, &y, CUBLAS_OP_N, &x, CUBLAS_OP_N, 1, &a);
            assert_device_matches(&a, 0);
        }
        free_operands();
    }
}

static void level_1_across_threads(void **state) {
    (void)state;
    enum { N = 300001, PEAK = 200000 };
    struct operand x = new_operand(CUDA_R_64F, N, 1), y = new_operand(CUDA_R_64F, 1, N);
    double dot = 0, sum = 0, squares = 0, found;
    int index;
    x.host[PEAK] = -9, x.host[N - 1] = 9;
    upload(&x);
    assert_ok(cublasDaxpy(handle, N, &(double){2}, x.device, 1, y.device, -y.ld));
    for (int i = 0; i < N; i++) {
        double value = creal(x.host[i]);
        dot += value * creal(*at(&y, 0, N - 1 - i) += 2 * value), sum += fabs(value),
            squares += value * value;
    }
    assert_device_matches(&y, 0);
    assert_ok(cublasDdot(handle, N, x.device, -1, y.device, y.ld, &found));
    assert_true(found == dot);
    assert_ok(cublasDasum(handle, N, x.device, 1, &found));
    assert_true(found == sum);
    assert_ok(cublasDnrm2(handle, N, x.device, 1, &found));
    assert_true(fabs(found - sqrt(squares)) < 1e-10);
    assert_ok(cublasIdamax(handle, N, x.device, 1, &index));
    assert_int_equal(index, PEAK + 1);
    free_operands();
}

static void norms_neither_overflow_nor_vanish(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        double unit = (double[]){0x1p100, 0x1p-100, 0x1p1000, 0x1p-1000}[i];
        struct operand x = new_operand(native_types[i / 2], 2, 1);
        scalar norm;
        x.host[0] = 3 * unit, x.host[1] = -4 * unit;
        upload(&x);
        assert_ok(cublasNrm2Ex(handle, 2, x.device, x.type, 1, &norm, x.type, x.type));
        assert_true(scalar_load(x.type, &norm) == 5 * unit);
    }
    free_operands();
}

static void geam_across_blocks(void **state) {
    (void)state;
    enum { M = 601, N = 303 };
    struct operand a = new_operand(CUDA_C_32F, N, M), c = new_operand(a.type, M, N);
    assert_ok(cublasCgeam(handle, CUBLAS_OP_C, CUBLAS_OP_N, M, N, factor(a.type, 2), a.device, a.ld,
                          factor(a.type, I), c.device, c.ld, c.device, c.ld));
    for (int i = 0; i < M * N; i++)
        *at(&c, i % M, i / M) = 2 * entry(&a, CUBLAS_OP_C, i % M, i / M) + I * *at(&c, i % M, i / M);
    assert_device_matches(&c, 0);
    free_operands();
}

static void lu_across_halves(void **state) {
    (void)state;
    enum { N = 75 };
    for (int trans = CUBLAS_OP_N; trans <= CUBLAS_OP_C; trans++) {
        struct operand a = new_operand(CUDA_C_64F, N, N), x = new_operand(a.type, N, 3),
                       b = new_operand(a.type, N, 3);
        struct operand pointers = new_operand(CUDA_R_64F, 2, 1), integers = new_operand(CUDA_R_32I, N + 1, 1);
        void **items = pointers.device;
        int *pivots = integers.device, info = -1;
        items[0] = a.device, items[1] = b.device;
        reference_gemm(1, &a, trans, &x, CUBLAS_OP_N, 0, &b);
        upload(&b);
        assert_ok(cublasZgetrfBatched(handle, N, (void *)items, a.ld, pivots, pivots + N, 1));
        assert_ok(cublasZgetrsBatched(handle, trans, N, 3, (void *)items, a.ld, pivots, (void *)(items + 1),
                                      b.ld, &info, 1));
        assert_ok(pivots[N] | info);
        for (int i = 0; i < N * 3; i++)
            *at(&b, i % N, i / N) = *at(&x, i % N, i / N);
        assert_device_matches(&b, 1e-10);
        free_operands();
    }
}

/* One column needs no memory for its leading dimension, which OpenBLAS's ints cannot hold. */
static void leading_dimensions_beyond_32_bits(void **state) {
    (void)state;
    int64_t ld = (1LL << 32) + 1;
    struct operand a = new_operand(CUDA_C_64F, 9, 1), b = new_operand(a.type, 1, 1),
                   c = new_operand(a.type, 9, 1);
    *b.host = 2 * I;
    upload(&b);
    assert_ok(cublasZgemm_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, 9, 1, 1, factor(a.type, 1), a.device, ld,
                             b.device, ld, factor(a.type, 0), c.device, ld));
    reference_gemm(1, &a, CUBLAS_OP_N, &b, CUBLAS_OP_N, 0, &c);
    assert_device_matches(&c, 0);
    assert_ok(cublasZtrsm_64(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_C,
                             CUBLAS_DIAG_NON_UNIT, 9, 1, factor(a.type, 1), b.device, ld, c.device, ld));
    for (int i = 0; i < 9; i++)
        c.host[i] = -a.host[i];
    assert_device_matches(&c, 0);
    free_operands();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gemm_of_every_small_shape),
        cmocka_unit_test(gemm_across_tiles),
        cmocka_unit_test(gemm_of_the_widest_panel),
        cmocka_unit_test(batches_on_all_threads),
        cmocka_unit_test(hemm_across_tiles),
        cmocka_unit_test(syrkx_across_tiles),
        cmocka_unit_test(triangles_across_halves),
        cmocka_unit_test(gemv_and_ger_across_pieces),
        cmocka_unit_test(level_1_across_threads),
        cmocka_unit_test(norms_neither_overflow_nor_vanish),
        cmocka_unit_test(geam_across_blocks),
        cmocka_unit_test(lu_across_halves),
        cmocka_unit_test(leading_dimensions_beyond_32_bits),

    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
