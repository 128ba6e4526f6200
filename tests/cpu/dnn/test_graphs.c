/* The graph API, beyond what the recordings of a GPU cover. */
#include "support.h"

#include <math.h>

static void operations_run_in_the_order_of_their_data(void **state) {
    (void)state;
    struct array *x = array_of(F32, DIMS(1, 1, 2), (double[]){-4, 9}), *y = array_like(x);
    node middle = virtual_like(x, F32);
    pointwise(CUDNN_POINTWISE_SQRT, tensor_of(y), middle, NULL);
    pointwise(CUDNN_POINTWISE_ABS, middle, tensor_of(x), NULL);
    REQUIRE(graph_run());
    assert_true(array_get(y, 0) == 2 && array_get(y, 1) == 3);
}

static void broken_graphs_are_refused_at_finalize(void **state) {
    (void)state;
    struct array *x = array_random(F32, NCHW, DIMS(1, 1, 2));
    node a = virtual_like(x, F32), b = virtual_like(x, F32);
    pointwise(CUDNN_POINTWISE_ABS, a, b, NULL);
    pointwise(CUDNN_POINTWISE_ABS, b, a, NULL);
    assert_int_equal(graph_run(), CUDNN_STATUS_BAD_PARAM);

    pointwise(CUDNN_POINTWISE_ABS, tensor_of(x), virtual_like(x, F32), NULL);
    assert_int_equal(graph_run(), CUDNN_STATUS_BAD_PARAM);

    a = tensor_of(array_like(x));
    pointwise(CUDNN_POINTWISE_ABS, a, tensor_of(x), NULL);
    pointwise(CUDNN_POINTWISE_NEG, a, tensor_of(x), NULL);
    assert_int_equal(graph_run(), CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN);
}

static void an_unserved_operation_is_refused_at_finalize(void **state) {
    (void)state;
    node attention = CREATE(OPERATION_SDPA_FWD), graph = CREATE(OPERATIONGRAPH);
    LINK(attention, OPERATION_SDPA_FWD_QDESC, tensor_of(array_random(F32, NCHW, DIMS(1, 1, 2, 2))));
    assert_int_equal(cudnnBackendFinalize(attention), CUDNN_STATUS_NOT_SUPPORTED);
    assert_int_not_equal(cudnnBackendSetAttribute(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS,
                                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &attention),
                         0);
    assert_int_not_equal(graph_run(), 0);
}

/* 48 MB of virtual tensors. */
static void a_large_batch_runs_in_slices(void **state) {
    (void)state;
    enum { BATCH = 47, ROWS = 256, COLUMNS = 512 };
    struct array *a = array_random(F32, NCHW, DIMS(BATCH, ROWS, 1)),
                 *b = array_random(F32, NCHW, DIMS(1, 1, COLUMNS));
    struct array *sums = array_like(a),
                 product = {.rank = 3, .dim = {BATCH, ROWS, COLUMNS}, .stride = {ROWS * COLUMNS, COLUMNS, 1}};
    node outer = matmul(F32, virtual_like(&product, F32), tensor_of(a), tensor_of(b));
    reduction(CUDNN_REDUCE_TENSOR_AVG, tensor_of(sums),
              pointwise(CUDNN_POINTWISE_ABS, virtual_like(&product, F32), outer, NULL));
    REQUIRE(graph_run());
    assert_in_range(graph_workspace_size(), 1, 9 << 20);
    double mean = 0;
    for (int i = 0; i < COLUMNS; i++)
        mean += fabs(array_get(b, i)) / COLUMNS;
    for (size_t i = 0; i < a->count; i++)
        assert_float_equal(((float *)sums->data)[i], fabsf(((float *)a->data)[i]) * mean, 1e-6);
}

static void inputs_are_concatenated(void **state) {
    (void)state;
    struct array *a = array_of(F32, DIMS(1, 2, 1), (double[]){1, 4}),
                 *joined = array_random(F32, NCHW, DIMS(1, 2, 3));
    struct array *b = array_of(CUDNN_DATA_HALF, DIMS(1, 2, 2), (double[]){2, 3, 5, 6});
    node operation = CREATE(OPERATION_CONCAT), inputs[] = {tensor_of(a), tensor_of(b)},
         output = tensor_of(joined);
    SET(operation, OPERATION_CONCAT_AXIS, INT64, int64_t, 2);
    LINK(operation, OPERATION_CONCAT_INPUT_DESCS, inputs[0], inputs[1]);
    LINK(operation, OPERATION_CONCAT_OUTPUT_DESC, output);
    graph_add(operation);
    REQUIRE(graph_run());
    assert_memory_equal(joined->data, ((float[]){1, 2, 3, 4, 5, 6}), 6 * sizeof(float));
}

static void conditions_select_by_index(void **state) {
    (void)state;
    /* Six comparisons of the index with 1; then >= and <=, >= or !=, and not >=. */
    static const char *const expected[] = {"010", "101", "001", "011", "100", "110", "010", "111", "100"};
    float threshold = 1;
    struct array *ones = array_between(F32, NCHW, DIMS(2, 3, 1), 1, 1), *results[COUNT(expected)];
    node yes = tensor_of(ones), no = tensor_of(array_between(F32, NCHW, DIMS(1, 1, 1), 0, 0));
    node settings = pointwise_mode(CUDNN_POINTWISE_GEN_INDEX), limit = scalar_by_value(&threshold, 1),
         truths[COUNT(expected)];
    SET(settings, POINTWISE_AXIS, INT64, int64_t, 1);
    node index = pointwise_with(settings, CUDNN_POINTWISE_GEN_INDEX, virtual_like(ones, CUDNN_DATA_INT32),
                                yes, NULL, NULL);
    for (size_t i = 0; i < COUNT(expected); i++) {
        truths[i] = virtual_like(ones, CUDNN_DATA_BOOLEAN);
        if (i < 6)
            pointwise(CUDNN_POINTWISE_CMP_EQ + i, truths[i], index, limit);
        else
            pointwise(CUDNN_POINTWISE_LOGICAL_AND + i - 6, truths[i], truths[3],
                      i < 8 ? truths[i == 6 ? 5 : 1] : NULL);
        results[i] = array_like(ones);
        pointwise_with(pointwise_mode(CUDNN_POINTWISE_BINARY_SELECT), CUDNN_POINTWISE_BINARY_SELECT,
                       tensor_of(results[i]), yes, no, truths[i]);
    }
    REQUIRE(graph_run());
    for (size_t i = 0; i < COUNT(expected); i++)
        for (size_t j = 0; j < ones->count; j++)
            assert_true(array_get(results[i], j) == expected[i][j % 3] - '0');
}

static node retyped(cudnnDataType_t type, const struct array *array, int rows, int columns) {
    return tensor_of(
        &(struct array){type, 3, {1, rows, columns}, {rows * columns, columns, 1}, .data = array->data});
}

static void complex_matrices_multiply(void **state) {
    (void)state;
    const cudnnDataType_t type = CUDNN_DATA_COMPLEX_FP32;
    struct array *a = array_of(F32, DIMS(1, 1, 4), (double[]){1, 2, 3, 4}), *c = array_like(a);
    struct array *b = array_of(F32, DIMS(1, 1, 4), (double[]){5, 6, 7, 8});
    matmul(F32, retyped(type, c, 1, 1), retyped(type, a, 1, 2), retyped(type, b, 2, 1));
    REQUIRE(graph_run());
    assert_true(array_get(c, 0) == -18 && array_get(c, 1) == 68);
}

static void eight_bit_floats_round_and_saturate(void **state) {
    (void)state;
    static const struct {
        cudnnDataType_t type;
        uint8_t bits[6];
        float values[6];
    } formats[] = {
        {CUDNN_DATA_FP8_E4M3, {0x38, 0xba, 0x01, 0x7e, 0x40, 0x00}, {1, -1.25f, 0x1p-9f, 448, 2, 0}},
        {CUDNN_DATA_FP8_E5M2, {0x3c, 0xbd, 0x18, 0x7b, 0x40, 0x00}, {1, -1.25f, 0x1p-9f, 57344, 2, 0}}};
    struct array *x = array_of(F32, DIMS(1, 1, 6), (double[]){1.0625, -1.1875, 0x1p-9, 1e9, 1.99, 1e-9});
    struct array *narrow = array_like(x), *wide = array_like(x);
    for (size_t i = 0; i < COUNT(formats); i++) {
        node middle =
            pointwise(CUDNN_POINTWISE_IDENTITY, retyped(formats[i].type, narrow, 1, 6), tensor_of(x), NULL);
        pointwise(CUDNN_POINTWISE_IDENTITY, tensor_of(wide), middle, NULL);
        REQUIRE(graph_run());
        assert_memory_equal(narrow->data, formats[i].bits, sizeof formats[i].bits);
        assert_memory_equal(wide->data, formats[i].values, sizeof formats[i].values);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {DNN_TEST(operations_run_in_the_order_of_their_data),
                                       DNN_TEST(broken_graphs_are_refused_at_finalize),
                                       DNN_TEST(an_unserved_operation_is_refused_at_finalize),
                                       DNN_TEST(a_large_batch_runs_in_slices),
                                       DNN_TEST(inputs_are_concatenated),
                                       DNN_TEST(conditions_select_by_index),
                                       DNN_TEST(complex_matrices_multiply),
                                       DNN_TEST(eight_bit_floats_round_and_saturate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
