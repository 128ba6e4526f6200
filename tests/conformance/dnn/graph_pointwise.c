/* Pointwise graphs. The GPU compiles each graph, so one holds many modes. */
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

void conformance_run(void) {
    modes(CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_SUB, true, 0.1);
    modes(CUDNN_POINTWISE_ABS, CUDNN_POINTWISE_NEG, false, 0.1);
    modes(CUDNN_POINTWISE_RSQRT, CUDNN_POINTWISE_ATAN2, true, 0.1);
    modes(CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, false, -2);
    modes(CUDNN_POINTWISE_RELU_BWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD, true, -2);
    release_arrays();
}
