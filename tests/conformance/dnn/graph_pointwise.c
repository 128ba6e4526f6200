/* Pointwise and reduction graphs. The GPU compiles each graph, so one holds many modes. */
#include "graph.h"

#define F32 CUDNN_DATA_FLOAT
#define SHAPE DIMS(2, 8, 2, 2)
#define MOST_MODES 12

static node settings_for(int mode) {
    node settings = pointwise_mode(mode);
    if (mode == CUDNN_POINTWISE_RELU_FWD || mode == CUDNN_POINTWISE_RELU_BWD) {
        SET(settings, POINTWISE_RELU_LOWER_CLIP, DOUBLE, double, -0.5);
        SET(settings, POINTWISE_RELU_UPPER_CLIP, DOUBLE, double, 1.25);
        SET(settings, POINTWISE_RELU_LOWER_CLIP_SLOPE, DOUBLE, double, 0.125);
    }
    SET(settings, POINTWISE_ELU_ALPHA, DOUBLE, double, 0.5);
    SET(settings, POINTWISE_SOFTPLUS_BETA, DOUBLE, double, 2);
    SET(settings, POINTWISE_SWISH_BETA, DOUBLE, double, 1.5);
    return settings;
}

/* Each mode from first to last is an output of its own. */
static void modes(int first, int last, bool binary, double low) {
    CASE("modes %d to %d", first, last);
    struct array *a = array_between(F32, NHWC, SHAPE, low, 1.5), *results[MOST_MODES];
    struct array *b = array_between(F32, NHWC, SHAPE, -2, 2);
    node a_node = tensor_of(a), b_node = binary ? tensor_of(b) : NULL;
    for (int mode = first; mode <= last; mode++) {
        results[mode - first] = array_like(a);
        pointwise_with(settings_for(mode), mode, tensor_of(results[mode - first]), a_node,
                       mode == CUDNN_POINTWISE_SQRT ||
                               (mode > CUDNN_POINTWISE_SUB && mode < CUDNN_POINTWISE_ATAN2)
                           ? NULL
                           : b_node,
                       NULL);
    }
    OBSERVE(graph_run());
    OBSERVE_ARRAY(a);
    OBSERVE_ARRAY(b);
    for (int mode = first; mode <= last; mode++)
        OBSERVE_ARRAY(results[mode - first]);
}

static void conditions(void) {
    CASE("conditions");
    _Alignas(16) float threshold = 3;
    struct array *a = array_random(F32, NHWC, SHAPE), *b = array_like(a), *results[9];
    node a_node = tensor_of(a), b_node = tensor_of(b), settings = pointwise_mode(CUDNN_POINTWISE_GEN_INDEX),
         truths[9];
    SET(settings, POINTWISE_AXIS, INT64, int64_t, 1);
    node index =
        pointwise_with(settings, CUDNN_POINTWISE_GEN_INDEX, virtual_like(a, F32), a_node, NULL, NULL);
    node limit = scalar_by_value(&threshold, 4);
    for (int i = 0; i < COUNT(results); i++) {
        truths[i] = virtual_like(a, CUDNN_DATA_BOOLEAN);
        if (i < 6)
            pointwise(CUDNN_POINTWISE_CMP_EQ + i, truths[i], index, limit);
        else
            pointwise(CUDNN_POINTWISE_LOGICAL_AND + i - 6, truths[i], truths[3],
                      i < 8 ? truths[i == 6 ? 5 : 1] : NULL);
        results[i] = array_like(a);
        pointwise_with(pointwise_mode(CUDNN_POINTWISE_BINARY_SELECT), CUDNN_POINTWISE_BINARY_SELECT,
                       tensor_of(results[i]), a_node, b_node, truths[i]);
    }
    OBSERVE(graph_run());
    for (int i = 0; i < COUNT(results); i++)
        OBSERVE_ARRAY(results[i]);
}

static void reduced(cudnnReduceTensorOp_t kind) {
    CASE("reduction %d", kind);
    struct array *x = array_random(F32, NHWC, SHAPE), *scale = array_random(F32, NHWC, DIMS(1, 8, 1, 1));
    struct array *result = array_like(scale);
    node x_node = tensor_of(x), scaled = virtual_like(x, F32);
    pointwise(CUDNN_POINTWISE_MUL, scaled, x_node, tensor_of(scale));
    reduction(kind, tensor_of(result), scaled);
    OBSERVE(graph_run());
    OBSERVE_ARRAY(result);
}

void conformance_run(void) {
    modes(CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_SUB, true, 0.1);
    modes(CUDNN_POINTWISE_ABS, CUDNN_POINTWISE_NEG, false, 0.1);
    modes(CUDNN_POINTWISE_RSQRT, CUDNN_POINTWISE_ATAN2, true, 0.1);
    modes(CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, false, -2);
    modes(CUDNN_POINTWISE_RELU_BWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD, true, -2);
    conditions();
    reduced(CUDNN_REDUCE_TENSOR_ADD);
    reduced(CUDNN_REDUCE_TENSOR_MAX);
    reduced(CUDNN_REDUCE_TENSOR_AMAX);
    release_arrays();
}
