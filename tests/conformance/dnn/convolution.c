/* Convolution: the three passes, the bias, the fused form, integers, and the calls that must be refused. */
#include "arrays.h"

#include <stdio.h>

#define WORKSPACE (64 << 20)

struct geometry {
    const char *name;
    int x[6], w[6], pad[3], stride[3], dilation[3], groups;
    cudnnConvolutionMode_t mode;
};

static const struct geometry geometries[] = {
    {"3x3", {3, 8, 9, 11}, {16, 8, 3, 3}, {1, 1}, {1, 1}, {1, 1}, 1, CUDNN_CROSS_CORRELATION},
    {"3x3 wide", {4, 40, 14, 13}, {56, 40, 3, 3}, {1, 1}, {1, 1}, {1, 1}, 1, CUDNN_CROSS_CORRELATION},
    {"flipped", {2, 5, 12, 10}, {7, 5, 5, 3}, {0, 2}, {1, 1}, {1, 1}, 1, CUDNN_CONVOLUTION},
    {"stem", {2, 3, 33, 31}, {24, 3, 7, 7}, {3, 3}, {2, 2}, {1, 1}, 1, CUDNN_CROSS_CORRELATION},
    {"1x1 strided", {2, 16, 8, 9}, {8, 16, 1, 1}, {0, 0}, {2, 3}, {1, 1}, 1, CUDNN_CROSS_CORRELATION},
    {"dilated", {2, 8, 15, 14}, {8, 8, 3, 2}, {2, 4}, {1, 2}, {2, 5}, 1, CUDNN_CONVOLUTION},
    {"grouped", {2, 24, 7, 8}, {48, 8, 3, 3}, {1, 0}, {1, 1}, {1, 1}, 3, CUDNN_CROSS_CORRELATION},
    {"depthwise", {2, 24, 12, 9}, {24, 1, 3, 3}, {1, 1}, {2, 1}, {1, 1}, 24, CUDNN_CROSS_CORRELATION},
    {"multiplier", {2, 4, 8, 9}, {8, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}, 4, CUDNN_CONVOLUTION},
    {"3d", {2, 8, 6, 7, 8}, {8, 8, 2, 3, 3}, {1, 1, 0}, {2, 1, 2}, {1, 1, 1}, 1, CUDNN_CROSS_CORRELATION},
    {"3d grouped", {1, 16, 5, 6, 7}, {16, 8, 3, 2, 2}, {2, 0, 1}, {1, 1, 1}, {2, 1, 2}, 2, CUDNN_CONVOLUTION},
};

static cudnnConvolutionDescriptor_t convolution;
static cudnnActivationDescriptor_t activation;
static void *workspace;

struct operands {
    struct array *x, *w, *y;
};

static struct operands set_up(const struct geometry *g, cudnnDataType_t type, enum layout layout) {
    bool integer = type >= CUDNN_DATA_INT8 && type <= CUDNN_DATA_INT8x32;
    double limit = integer ? 6 : 1;
    struct array *x = array_between(type, layout, g->x, -limit, limit);
    struct array *w = array_between(type, layout == GAPPED ? NCHW : layout, g->w, -limit, limit);
    cudnnDataType_t compute = integer                     ? CUDNN_DATA_INT32
                              : type == CUDNN_DATA_DOUBLE ? type
                                                          : CUDNN_DATA_FLOAT;
    REQUIRE(cudnnSetConvolutionNdDescriptor(convolution, x->rank - 2, g->pad, g->stride, g->dilation, g->mode,
                                            compute));
    REQUIRE(cudnnSetConvolutionGroupCount(convolution, g->groups));
    /* FMA_MATH turns TF32 off. */
    REQUIRE(cudnnSetConvolutionMathType(convolution,
                                        type == CUDNN_DATA_FLOAT ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH));
    int dims[CUDNN_DIM_MAX] = {0};
    REQUIRE(cudnnGetConvolutionNdForwardOutputDim(convolution, x->shape, w->filter, x->rank, dims));
    return (struct operands){x, w, array_between(type, layout, dims, -limit, limit)};
}

static cudnnStatus_t forward(struct operands o, int algorithm, double alpha, double beta) {
    return cudnnConvolutionForward(dnn(), factor(o.y->type, alpha), o.x->shape, o.x->data, o.w->filter,
                                   o.w->data, convolution, algorithm, workspace, WORKSPACE,
                                   factor(o.y->type, beta), o.y->shape, o.y->data);
}

static cudnnStatus_t backward_data(struct operands o, int algorithm, double alpha, double beta) {
    return cudnnConvolutionBackwardData(dnn(), factor(o.y->type, alpha), o.w->filter, o.w->data, o.y->shape,
                                        o.y->data, convolution, algorithm, workspace, WORKSPACE,
                                        factor(o.y->type, beta), o.x->shape, o.x->data);
}

static cudnnStatus_t backward_filter(struct operands o, int algorithm, double alpha, double beta) {
    return cudnnConvolutionBackwardFilter(dnn(), factor(o.y->type, alpha), o.x->shape, o.x->data, o.y->shape,
                                          o.y->data, convolution, algorithm, workspace, WORKSPACE,
                                          factor(o.y->type, beta), o.w->filter, o.w->data);
}

static void passes(const struct geometry *geometry, const struct variant *variant, bool blended) {
    static cudnnStatus_t (*const run[])(struct operands, int, double, double) = {forward, backward_data,
                                                                                 backward_filter};
    /* A GPU refuses the backward passes on tensors with gaps. */
    for (int pass = 0; pass < (variant->layout == GAPPED ? 1 : COUNT(run)); pass++) {
        CASE("%s %s %s", (const char *[]){"forward", "data", "filter"}[pass], geometry->name, variant->name);
        struct operands o = set_up(geometry, variant->type, variant->layout);
        cudnnStatus_t status = run[pass](o, 1, blended ? 0.75 : 1, blended ? -0.5 : 0);
        if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
            status = run[pass](o, 0, blended ? 0.75 : 1, blended ? -0.5 : 0);
        OBSERVE(status);
        const struct array *result = pass == 0 ? o.y : pass == 1 ? o.x : o.w;
        OBSERVE_ARRAY(result);
    }
}

static cudnnStatus_t fused(struct operands o, const struct array *z, const struct array *bias,
                           cudnnActivationMode_t mode) {
    REQUIRE(cudnnSetActivationDescriptor(activation, mode, CUDNN_NOT_PROPAGATE_NAN, 0));
    return cudnnConvolutionBiasActivationForward(dnn(), factor(o.y->type, 0.5), o.x->shape, o.x->data,
                                                 o.w->filter, o.w->data, convolution, 1, workspace, WORKSPACE,
                                                 factor(o.y->type, 2), z->shape, z->data, bias->shape,
                                                 bias->data, activation, o.y->shape, o.y->data);
}

static void biases(const struct geometry *geometry, const struct variant *variant) {
    int dims[] = {1, geometry->w[0], 1, 1, geometry->x[4] ? 1 : 0, 0};
    for (int relu = 0; relu < 2; relu++) {
        CASE("fused %s %s %s", relu ? "relu" : "in place", geometry->name, variant->name);
        struct operands o = set_up(geometry, variant->type, variant->layout);
        struct array *bias = array_random(variant->type, NCHW, dims);
        OBSERVE(fused(o, relu ? array_like(o.y) : o.y, bias,
                      relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY));
        OBSERVE_ARRAY(o.y);
    }
    if (variant->type == CUDNN_DATA_BFLOAT16)
        return;
    CASE("bias gradient %s %s", geometry->name, variant->name);
    struct array *dy = set_up(geometry, variant->type, variant->layout).y;
    struct array *db = array_random(variant->type, NCHW, dims);
    OBSERVE(cudnnConvolutionBackwardBias(dnn(), factor(db->type, 0.5), dy->shape, dy->data,
                                         factor(db->type, 2), db->shape, db->data));
    OBSERVE_ARRAY(db);
}

static void integers(void) {
    static const struct geometry geometry = {
        "", {2, 64, 6, 5}, {64, 64, 3, 3}, {1, 1}, {1, 1}, {1, 1}, 1, CUDNN_CROSS_CORRELATION};
    static const struct variant kinds[] = {{"int8", CUDNN_DATA_INT8, NHWC},
                                           {"int8x4", CUDNN_DATA_INT8x4, VECTORIZED},
                                           {"int8x32", CUDNN_DATA_INT8x32, VECTORIZED}};
    for (const struct variant *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        CASE("forward %s", kind->name);
        struct operands o = set_up(&geometry, kind->type, kind->layout);
        OBSERVE(forward(o, 1, 0.25, 2));
        OBSERVE_ARRAY(o.y);
        if (kind->type != CUDNN_DATA_INT8x32) {
            CASE("forward %s to f32", kind->name);
            o = set_up(&geometry, kind->type, kind->layout);
            o.y = array_random(CUDNN_DATA_FLOAT, kind->layout == NHWC ? NHWC : NCHW, DIMS(2, 64, 6, 5));
            OBSERVE(forward(o, 1, 0.25, 0));
            OBSERVE_ARRAY(o.y);
        }
        CASE("fused %s", kind->name);
        o = set_up(&geometry, kind->type, kind->layout);
        OBSERVE(fused(o, o.y, array_between(CUDNN_DATA_FLOAT, NCHW, DIMS(1, 64, 1, 1), -9, 9),
                      CUDNN_ACTIVATION_RELU));
        OBSERVE_ARRAY(o.y);
    }
    CASE("reorder 0");
    struct operands o = set_up(&geometry, CUDNN_DATA_INT8x32, VECTORIZED);
    struct operands reordered = set_up(&geometry, CUDNN_DATA_INT8x32, VECTORIZED);
    struct array *bias = array_between(CUDNN_DATA_FLOAT, NCHW, DIMS(1, 64, 1, 1), -9, 9);
    struct array *reordered_bias = array_like(bias);
    OBSERVE(cudnnReorderFilterAndBias(dnn(), o.w->filter, CUDNN_DEFAULT_REORDER, o.w->data, reordered.w->data,
                                      1, bias->data, reordered_bias->data));
    OBSERVE_ARRAY(reordered.w);
    OBSERVE_ARRAY(reordered_bias);
    REQUIRE(cudnnSetConvolutionReorderType(convolution, CUDNN_NO_REORDER));
    OBSERVE(fused(reordered, o.y, reordered_bias, CUDNN_ACTIVATION_RELU));
    OBSERVE_ARRAY(reordered.y);
    REQUIRE(cudnnSetConvolutionReorderType(convolution, CUDNN_DEFAULT_REORDER));
}

static void refusals(void) {
    static const char *const faults[] = {"height",      "small output", "batch",     "channels",
                                         "output type", "filter type",  "algorithm", "groups",
                                         "null data",   "compute type"};
    for (int fault = 0; fault < COUNT(faults); fault++) {
        CASE("refuse %s", faults[fault]);
        struct operands o = set_up(geometries, CUDNN_DATA_FLOAT, NCHW);
        o.y = array_random(fault == 4 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT, NCHW,
                           DIMS(3 + (fault == 2), 16 + (fault == 3), 9 + (fault == 0) - (fault == 1), 11));
        if (fault == 5)
            o.w = array_random(CUDNN_DATA_DOUBLE, NCHW, geometries->w);
        REQUIRE(cudnnSetConvolutionGroupCount(convolution, fault == 7 ? 2 : 1));
        struct array x = *o.x;
        x.data = fault == 8 ? NULL : x.data;
        o.x = &x;
        if (fault == 9)
            REQUIRE(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, 1, CUDNN_DATA_DOUBLE));
        int algorithm = fault == 6 ? 99 : 1;
        OBSERVE(CUDNN_STATUS_CATEGORY(forward(o, algorithm, 1, 0)));
        OBSERVE(CUDNN_STATUS_CATEGORY(backward_data(o, algorithm, 1, 0)));
        OBSERVE(CUDNN_STATUS_CATEGORY(backward_filter(o, algorithm, 1, 0)));
    }
}

/* The ranking is each backend's own, so only what a caller relies on is observed. */
static void algorithms(void) {
    CASE("algorithms");
    struct operands o = set_up(geometries, CUDNN_DATA_FLOAT, NCHW);
    cudnnConvolutionFwdAlgoPerf_t forwards[2];
    cudnnConvolutionBwdDataAlgoPerf_t data;
    cudnnConvolutionBwdFilterAlgoPerf_t filter;
    cudnnTensorDescriptor_t x = o.x->shape, y = o.y->shape;
    int count = 0;
    size_t size;
    OBSERVE(
        cudnnGetConvolutionForwardAlgorithm_v7(dnn(), x, o.w->filter, convolution, y, 0, &count, forwards));
    OBSERVE(
        cudnnGetConvolutionForwardAlgorithm_v7(dnn(), x, o.w->filter, convolution, y, 2, &count, forwards));
    OBSERVE(count);
    OBSERVE(forwards[0].status);
    OBSERVE(forwards[0].time);
    OBSERVE(cudnnGetConvolutionForwardWorkspaceSize(dnn(), x, o.w->filter, convolution, y, forwards[0].algo,
                                                    &size));
    OBSERVE(size == forwards[0].memory);
    OBSERVE(
        cudnnGetConvolutionBackwardDataAlgorithm_v7(dnn(), o.w->filter, y, convolution, x, 1, &count, &data));
    OBSERVE(cudnnGetConvolutionBackwardDataWorkspaceSize(dnn(), o.w->filter, y, convolution, x, data.algo,
                                                         &size));
    OBSERVE(cudnnGetConvolutionBackwardFilterAlgorithm_v7(dnn(), x, y, convolution, o.w->filter, 1, &count,
                                                          &filter));
    OBSERVE(cudnnGetConvolutionBackwardFilterWorkspaceSize(dnn(), x, y, convolution, o.w->filter, filter.algo,
                                                           &size));
    OBSERVE(cudnnFindConvolutionForwardAlgorithm(dnn(), x, o.w->filter, convolution, y, 2, &count, forwards));
    OBSERVE(forwards[0].time > 0 && forwards[0].time <= forwards[1].time);
    OBSERVE(cudnnGetConvolutionForwardAlgorithmMaxCount(dnn(), &count) ||
            count < CUDNN_CONVOLUTION_FWD_ALGO_COUNT);
    OBSERVE(cudnnGetConvolutionBackwardDataAlgorithmMaxCount(dnn(), &count) || count < 6);
    OBSERVE(cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(dnn(), &count) || count < 6);
}

void conformance_run(void) {
    REQUIRE(cudnnCreateConvolutionDescriptor(&convolution));
    REQUIRE(cudnnCreateActivationDescriptor(&activation));
    REQUIRE(cudaMalloc(&workspace, WORKSPACE));
    for (int g = 0; g < COUNT(geometries); g++)
        for (int v = 0; v < COUNT(variants); v++)
            passes(&geometries[g], &variants[v], (g + v) % 2);
    for (int v = 0; v < COUNT(variants); v++)
        for (int g = 0; g < COUNT(geometries); g += 3)
            biases(&geometries[g], &variants[v]);
    integers();
    algorithms();
    refusals();
    release_arrays();
}
