/* Graphs around a convolution or a matrix product. */
#include "graph.h"

#define F32 CUDNN_DATA_FLOAT
#define F16 CUDNN_DATA_HALF

enum pass { FORWARD, DATA, FILTER };

static void convolution(enum pass pass, node x, node w, node y, int64_t stride, int64_t after, double beta) {
    node settings = CREATE(CONVOLUTION);
    SET(settings, CONVOLUTION_COMP_TYPE, DATA_TYPE, cudnnDataType_t, F32);
    SET(settings, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, cudnnConvolutionMode_t, CUDNN_CROSS_CORRELATION);
    SET(settings, CONVOLUTION_SPATIAL_DIMS, INT64, int64_t, 2);
    SET(settings, CONVOLUTION_DILATIONS, INT64, int64_t, 1, 1);
    SET(settings, CONVOLUTION_FILTER_STRIDES, INT64, int64_t, stride, stride);
    SET(settings, CONVOLUTION_PRE_PADDINGS, INT64, int64_t, 1, 1);
    SET(settings, CONVOLUTION_POST_PADDINGS, INT64, int64_t, after, after);
    node operation = pass == FORWARD ? CREATE(OPERATION_CONVOLUTION_FORWARD)
                     : pass == DATA  ? CREATE(OPERATION_CONVOLUTION_BACKWARD_DATA)
                                     : CREATE(OPERATION_CONVOLUTION_BACKWARD_FILTER);
    /* Each pass has six attributes in a row: alpha, beta, the settings, w, x and y. */
    cudnnBackendAttributeName_t first = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA + 6 * pass;
    node links[] = {finalized(settings), w, x, y};
    float factors[] = {beta == 0 ? 1 : 0.5f, (float)beta};
    for (int i = 0; i < COUNT(factors); i++)
        REQUIRE(cudnnBackendSetAttribute(operation, first + i, CUDNN_TYPE_FLOAT, 1, &factors[i]));
    for (int i = 0; i < COUNT(links); i++)
        REQUIRE(
            cudnnBackendSetAttribute(operation, first + 2 + i, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &links[i]));
    graph_add(operation);
}

static void plain_convolution(enum pass pass, const struct variant *v, int groups) {
    CASE("convolution %d %s, %d groups", pass, v->name, groups);
    struct array *x = array_random(v->type, v->layout, DIMS(2, 16, 9, 8));
    struct array *w = array_random(v->type, v->layout, DIMS(32, 16 / groups, 3, 3));
    struct array *y = array_random(v->type, v->layout, DIMS(2, 32, 5, 4));
    node x_node = tensor_of(x), w_node = tensor_of(w);
    convolution(pass, x_node, w_node, tensor_of(y), 2, 1, groups - 1);
    OBSERVE(graph_run());
    const struct array *result = pass == FORWARD ? y : pass == DATA ? x : w;
    OBSERVE_ARRAY(result);
}

static void convolution_bias_relu(const struct variant *v, int after) {
    CASE("convolution, bias and relu %s, padding %d after", v->name, after);
    struct array *x = array_random(v->type, v->layout, DIMS(2, 16, 9, 8));
    struct array *w = array_random(v->type, v->layout, DIMS(32, 16, 3, 3));
    struct array *y = array_random(v->type, v->layout, DIMS(2, 32, 8 + after, 7 + after)), *z = array_like(y);
    struct array *bias = array_random(v->type, v->layout, DIMS(1, 32, 1, 1));
    node x_node = tensor_of(x), sum = virtual_like(y, F32);
    convolution(FORWARD, x_node, tensor_of(w), sum, 1, after, 0);
    sum = pointwise(CUDNN_POINTWISE_ADD, virtual_like(y, F32), sum, tensor_of(z));
    sum = pointwise(CUDNN_POINTWISE_ADD, virtual_like(y, F32), sum, tensor_of(bias));
    pointwise(CUDNN_POINTWISE_RELU_FWD, tensor_of(y), sum, NULL);
    OBSERVE(graph_run());
    OBSERVE_ARRAY(y);
}

/* The two fusions that surround a convolution in a batch-normalised network. */
static void around_batch_norm(enum pass pass) {
    CASE("convolution %d with batch statistics", pass);
    struct array *x = array_random(F16, NHWC, DIMS(4, 32, 16, 16)), *y = array_like(x), *dx = array_like(x);
    struct array *w = array_between(F16, NHWC, DIMS(32, 32, 3, 3), -0.2, 0.2), *p[9];
    for (int i = 0; i < COUNT(p); i++)
        p[i] = array_between(pass == FORWARD && i < 2 ? F16 : F32, NHWC, DIMS(1, 32, 1, 1), 0.2, 1);
    node x_node = tensor_of(x), y_node = tensor_of(y), value = x_node, channel[COUNT(p)];
    for (int i = 0; i < (pass == FORWARD ? 4 : COUNT(p)); i++)
        channel[i] = tensor_of(p[i]);
    if (pass == DATA) {
        value = pointwise(CUDNN_POINTWISE_SUB, virtual_like(x, F32), value, channel[2]);
        value = pointwise(CUDNN_POINTWISE_MUL, virtual_like(x, F32), value, channel[3]);
    }
    value = pointwise(CUDNN_POINTWISE_MUL, virtual_like(x, F32), value, channel[0]);
    value = pointwise(CUDNN_POINTWISE_ADD, virtual_like(x, F32), value, channel[1]);
    node operation = pass == FORWARD ? CREATE(OPERATION_GEN_STATS) : CREATE(OPERATION_BN_BWD_WEIGHTS);
    if (pass == FORWARD) {
        value = pointwise(CUDNN_POINTWISE_RELU_FWD, virtual_like(x, F32), value, NULL);
        convolution(FORWARD, value, tensor_of(w), y_node, 1, 1, 0);
        SET(operation, OPERATION_GENSTATS_MODE, GENSTATS_MODE, int, CUDNN_GENSTATS_SUM_SQSUM);
        SET(operation, OPERATION_GENSTATS_MATH_PREC, DATA_TYPE, int, F32);
        LINK(operation, OPERATION_GENSTATS_XDESC, y_node);
        LINK(operation, OPERATION_GENSTATS_SUMDESC, channel[2]);
        LINK(operation, OPERATION_GENSTATS_SQSUMDESC, channel[3]);
    } else {
        node gradient = virtual_like(x, F32);
        convolution(DATA, gradient, tensor_of(w), y_node, 1, 1, 0);
        gradient = pointwise(CUDNN_POINTWISE_RELU_BWD, tensor_of(dx), gradient, value);
        node links[] = {channel[2], channel[3], channel[0], x_node,     gradient,
                        channel[4], channel[5], channel[6], channel[7], channel[8]};
        SET(operation, OPERATION_BN_BWD_WEIGHTS_MATH_PREC, DATA_TYPE, int, F32);
        for (int i = 0; i < COUNT(links); i++)
            REQUIRE(cudnnBackendSetAttribute(operation, CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_MEAN_DESC + i,
                                             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &links[i]));
    }
    graph_add(operation);
    OBSERVE(graph_run());
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(dx);
    for (int i = 0; i < COUNT(p); i++)
        OBSERVE_ARRAY_AS(p[i], F16);
}

static void product(cudnnDataType_t type, int b_batch, bool fused) {
    CASE("matmul of type %d, %d of B%s", type, b_batch, fused ? ", fused" : "");
    double limit = type == CUDNN_DATA_INT8 ? 100 : 1;
    struct array *a = array_between(type, NCHW, DIMS(3, 32, 64), -limit, limit);
    struct array *b = array_between(type, NHWC, DIMS(b_batch, 64, 48), -limit, limit);
    struct array *c = array_random(F32, NCHW, DIMS(3, 32, 48)),
                 *bias = array_random(F32, NCHW, DIMS(1, 1, 48));
    struct array *sums = array_random(F32, NCHW, DIMS(3, 32, 1));
    node a_node = tensor_of(a), result = fused ? virtual_like(c, F32) : tensor_of(c);
    matmul(type == CUDNN_DATA_INT8 ? CUDNN_DATA_INT32 : F32, result, a_node, tensor_of(b));
    if (fused) {
        result = pointwise(CUDNN_POINTWISE_ADD, virtual_like(c, F32), result, tensor_of(bias));
        reduction(CUDNN_REDUCE_TENSOR_ADD, tensor_of(sums),
                  pointwise(CUDNN_POINTWISE_GELU_FWD, tensor_of(c), result, NULL));
    }
    OBSERVE(graph_run());
    OBSERVE_ARRAY(c);
    OBSERVE_ARRAY(sums);
}

static node dequantized(const struct array *shape, node elements, const struct array *scales, int rows,
                        int columns) {
    node operation = CREATE(OPERATION_BLOCK_SCALE_DEQUANTIZE), result = virtual_like(shape, F16),
         scale = tensor_of(scales);
    LINK(operation, OPERATION_BLOCK_SCALE_DEQUANTIZE_XDESC, elements);
    LINK(operation, OPERATION_BLOCK_SCALE_DEQUANTIZE_SCALE_DESC, scale);
    LINK(operation, OPERATION_BLOCK_SCALE_DEQUANTIZE_YDESC, result);
    SET(operation, OPERATION_BLOCK_SCALE_DEQUANTIZE_MATH_PREC, DATA_TYPE, int, F32);
    SET(operation, OPERATION_BLOCK_SCALE_DEQUANTIZE_BLOCK_SIZE, INT32, int, rows, columns);
    graph_add(operation);
    return result;
}

static void block_scaled_product(bool int4) {
    CASE("matmul of block-scaled %s and f16", int4 ? "int4" : "f16");
    struct array a = *array_between(int4 ? CUDNN_DATA_INT8 : F16, NCHW, DIMS(2, 128, 256), int4 ? -128 : -1,
                                    int4 ? 128 : 1);
    struct array *b = array_random(F16, NHWC, DIMS(2, 256, 128)),
                 *c = array_random(F16, NCHW, DIMS(2, 128, 128));
    struct array *a_scales = array_random(F32, NCHW, DIMS(2, 128, 2)),
                 *b_scales = array_random(F32, NHWC, DIMS(2, 2, 128));
    a.type = int4 ? CUDNN_DATA_INT4 : F16;
    node left = dequantized(&a, tensor_of(&a), a_scales, 1, 128);
    node right = dequantized(b, tensor_of(b), b_scales, 128, 1);
    matmul(F32, tensor_of(c), left, right);
    OBSERVE(graph_run());
    OBSERVE_ARRAY(c);
}

void conformance_run(void) {
    for (enum pass pass = FORWARD; pass <= FILTER; pass++) {
        plain_convolution(pass, &variants[0], 2);
        plain_convolution(pass, &variants[5], 1);
    }
    convolution_bias_relu(&variants[0], 1);
    convolution_bias_relu(&variants[5], 0);
    product(F16, 3, false);
    product(CUDNN_DATA_BFLOAT16, 1, true);
    product(CUDNN_DATA_INT8, 3, false);
    around_batch_norm(FORWARD);
    around_batch_norm(DATA);
    block_scaled_product(false);
    block_scaled_product(true);
    release_arrays();
}
