/* Add, set, scale, op, reduce and transform, with the folding that turns a strided convolution into a plain
 * one. */
#include "arrays.h"

#include <math.h>

#define F32 CUDNN_DATA_FLOAT
#define ARRAY(a) (a)->shape, (a)->data

static cudnnOpTensorDescriptor_t operation;
static cudnnReduceTensorDescriptor_t reduction;
static cudnnTensorTransformDescriptor_t transforms[4];

static cudnnDataType_t compute_type(cudnnDataType_t type) {
    return type == CUDNN_DATA_DOUBLE ? type : F32;
}

static void blends(const struct variant *v) {
    static const int shapes[][5] = {{1, 5, 1, 1}, {1, 1, 4, 6}, {1, 5, 4, 6},
                                    {3, 5, 4, 6}, {3, 5, 1, 1}, {3, 2, 4, 6}};
    for (int s = 0; s < COUNT(shapes); s++) {
        CASE("add %d %s", s, v->name);
        struct array *a = array_random(v->type, v->layout, shapes[s]),
                     *c = array_random(v->type, v->layout, shapes[3]);
        OBSERVE(cudnnAddTensor(dnn(), factor(v->type, 0.5), ARRAY(a), factor(v->type, 2), ARRAY(c)));
        OBSERVE_ARRAY(c);
    }
    CASE("scale and set %s", v->name);
    struct array *y = array_random(v->type, v->layout, DIMS(2, 3, 4, 5, 2));
    OBSERVE(cudnnScaleTensor(dnn(), ARRAY(y), factor(v->type, -1.5)));
    OBSERVE_ARRAY(y);
    OBSERVE(cudnnSetTensor(dnn(), ARRAY(y), factor(v->type, 1.2345)));
    OBSERVE_ARRAY(y);
    for (int to = 0; to < COUNT(variants); to++) {
        if (v->type + variants[to].type == CUDNN_DATA_HALF + CUDNN_DATA_BFLOAT16)
            continue; /* a GPU does not convert between the two */
        if (variants[to].type == CUDNN_DATA_DOUBLE && v->layout != NCHW)
            continue; /* here a GPU misreads alpha */
        CASE("transform %s to %s", v->name, variants[to].name);
        struct array *x = array_random(v->type, v->layout, DIMS(2, 9, 5, 7));
        y = array_random(variants[to].type, variants[to].layout, DIMS(2, 9, 5, 7));
        OBSERVE(
            cudnnTransformTensor(dnn(), factor(x->type, 0.5), ARRAY(x), factor(x->type, to % 2), ARRAY(y)));
        OBSERVE_ARRAY_AS(y, y->type == CUDNN_DATA_DOUBLE ? F32 : y->type);
    }
}

static void run_operation(struct array *a, struct array *b, struct array *c) {
    OBSERVE(cudnnOpTensor(dnn(), operation, factor(c->type, 0.5), ARRAY(a), factor(c->type, 2), ARRAY(b),
                          factor(c->type, -0.25), ARRAY(c)));
    OBSERVE_ARRAY(c);
}

static void operations(cudnnOpTensorOp_t kind) {
    for (const struct variant *v = variants; v < variants + COUNT(variants); v++) {
        CASE("op %d %s", kind, v->name);
        REQUIRE(cudnnSetOpTensorDescriptor(operation, kind, compute_type(v->type), CUDNN_NOT_PROPAGATE_NAN));
        struct array *a = array_between(v->type, v->layout, DIMS(3, 5, 4, 6), 0, 2), *c = array_like(a);
        run_operation(a, array_random(v->type, v->layout, DIMS(1, 5, 1, 6)), c);
    }
    for (int nan = 0; nan < 2; nan++) {
        CASE("op %d nan, option %d", kind, nan);
        REQUIRE(cudnnSetOpTensorDescriptor(operation, kind, F32, nan));
        struct array *a = array_of(F32, DIMS(1, 1, 1, 4), (double[]){NAN, 1, NAN, 2}), *c = array_like(a);
        run_operation(a, array_of(F32, DIMS(1, 1, 1, 4), (double[]){1, NAN, NAN, 3}), c);
    }
}

static void run_reduction(struct array *a, struct array *c) {
    size_t workspace = 0, size = 0;
    struct array *indices = array_between(CUDNN_DATA_INT32, NCHW, DIMS(1, 1, (int)c->count), 0, 0);
    OBSERVE(cudnnGetReductionWorkspaceSize(dnn(), reduction, a->shape, c->shape, &workspace));
    OBSERVE(cudnnGetReductionIndicesSize(dnn(), reduction, a->shape, c->shape, &size));
    OBSERVE(size);
    OBSERVE(cudnnReduceTensor(dnn(), reduction, indices->data, size, device_bytes(workspace), workspace,
                              factor(c->type, 0.5), ARRAY(a), factor(c->type, 2), ARRAY(c)));
    OBSERVE_ARRAY(c);
    OBSERVE_ARRAY(indices);
}

static void reductions(cudnnReduceTensorOp_t kind) {
    static const int shapes[][5] = {{1, 5, 1, 1}, {3, 1, 4, 1}};
    bool indexed = kind >= CUDNN_REDUCE_TENSOR_MIN && kind <= CUDNN_REDUCE_TENSOR_AMAX;
    for (int i = 0; i < COUNT(variants) * COUNT(shapes); i++) {
        const struct variant *v = &variants[i / 2];
        if (v->type == CUDNN_DATA_BFLOAT16)
            continue; /* a GPU refuses it */
        CASE("reduce %d to %d %s", kind, i % 2, v->name);
        REQUIRE(cudnnSetReduceTensorDescriptor(reduction, kind, compute_type(v->type),
                                               CUDNN_NOT_PROPAGATE_NAN, indexed, CUDNN_32BIT_INDICES));
        struct array *a = array_between(v->type, v->layout, DIMS(3, 5, 4, 2), -2.7, 2.7);
        run_reduction(a, array_random(v->type, v->layout, shapes[i % 2]));
    }
    for (int nan = 0; nan < 2; nan++) {
        CASE("reduce %d special values, option %d", kind, nan);
        REQUIRE(cudnnSetReduceTensorDescriptor(reduction, kind, F32, nan, indexed, CUDNN_32BIT_INDICES));
        struct array *a =
            array_of(F32, DIMS(1, 1, 3, 4), (double[]){1, NAN, 3, -2, 2, -2, 2, -2, 0, 3, 0, 2});
        run_reduction(a, array_random(F32, NCHW, DIMS(1, 1, 3, 1)));
    }
}

static struct array *array_for(cudnnTensorDescriptor_t shape, enum layout layout) {
    int dims[CUDNN_DIM_MAX] = {0}, strides[CUDNN_DIM_MAX], rank;
    cudnnDataType_t type;
    REQUIRE(cudnnGetTensorNdDescriptor(shape, CUDNN_DIM_MAX, &type, &rank, dims, strides));
    return array_random(type, layout, dims);
}

static void padded_transforms(enum layout layout) {
    static const struct {
        const char *name;
        int x[5], before[4], after[4];
        uint32_t fold[2];
        cudnnFoldingDirection_t direction;
    } kinds[] = {
        {"pad", {1, 2, 2, 3}, {0, 1, 1, 0}, {1, 0, 0, 2}, {1, 1}, CUDNN_TRANSFORM_FOLD},
        {"crop", {1, 2, 3, 3}, {0, 0, -1, 0}, {0, 0, 0, -1}, {1, 1}, CUDNN_TRANSFORM_FOLD},
        {"fold", {1, 2, 4, 3}, {0}, {0}, {2, 3}, CUDNN_TRANSFORM_FOLD},
        {"pad and fold", {1, 2, 2, 3}, {0, 0, 1, 1}, {0, 1, 0, 1}, {2, 2}, CUDNN_TRANSFORM_FOLD},
        {"unfold", {1, 12, 2, 1}, {0}, {0}, {2, 3}, CUDNN_TRANSFORM_UNFOLD},
        {"unfold and crop", {1, 12, 2, 2}, {0, 0, -1, 0}, {0, -1, 0, -1}, {2, 2}, CUDNN_TRANSFORM_UNFOLD},
    };
    for (int i = 0; i < 2 * COUNT(kinds); i++) {
        int k = i / 2;
        if (i % 2 && kinds[k].name[0] == 'p')
            continue; /* a GPU does not pad with a beta */
        CASE("transform %s %d, beta %d", kinds[k].name, layout, i % 2);
        struct array *x = array_random(F32, layout, kinds[k].x), *shape = array_like(x);
        for (size_t j = 0; j < x->count; j++)
            array_set(x, j, (double)j + 1);
        size_t size = 0;
        OBSERVE(cudnnSetTensorTransformDescriptor(transforms[0], 4, (cudnnTensorFormat_t)layout,
                                                  kinds[k].before, kinds[k].after, kinds[k].fold,
                                                  kinds[k].direction));
        OBSERVE(cudnnInitTransformDest(transforms[0], x->shape, shape->shape, &size));
        observe_shape(shape->shape);
        struct array *y = array_for(shape->shape, layout);
        OBSERVE(cudnnTransformTensorEx(dnn(), transforms[0], factor(F32, 1), ARRAY(x), factor(F32, i % 2),
                                       ARRAY(y)));
        OBSERVE_ARRAY(y);
    }
}

static void observe_transform(cudnnTensorTransformDescriptor_t transform) {
    int32_t before[4], after[4];
    uint32_t fold[4] = {0};
    cudnnTensorFormat_t format;
    cudnnFoldingDirection_t direction;
    OBSERVE(cudnnGetTensorTransformDescriptor(transform, 4, &format, before, after, fold, &direction));
    OBSERVE(format + 10 * direction + 100 * fold[0] + 1000 * fold[1]);
    OBSERVE_BYTES(before, sizeof before);
    OBSERVE_BYTES(after, sizeof after);
}

static void folded_gradient(enum layout layout, int channels, int size, int pad, int stride) {
    CASE("folded gradient %d: %d channels, size %d, pad %d, stride %d", layout, channels, size, pad, stride);
    int side = (13 + 2 * pad - size) / stride + 1, w_dims[CUDNN_DIM_MAX] = {0}, rank;
    struct array *w = array_random(F32, layout, DIMS(5, channels, size, size));
    struct array *dy = array_random(F32, layout, DIMS(2, 5, side, side));
    struct array *dx = array_random(F32, layout, DIMS(2, channels, 13, 13));
    struct array *first = array_like(dy), *second = array_like(dx);
    cudnnConvolutionDescriptor_t strided, plain;
    REQUIRE(cudnnCreateConvolutionDescriptor(&strided));
    REQUIRE(cudnnCreateConvolutionDescriptor(&plain));
    REQUIRE(cudnnSetConvolution2dDescriptor(strided, pad, pad, stride, stride, 1, 1, CUDNN_CROSS_CORRELATION,
                                            F32));
    cudnnTensorFormat_t format = (cudnnTensorFormat_t)layout;
    cudnnDataType_t type;
    OBSERVE(cudnnGetFoldedConvBackwardDataDescriptors(
        dnn(), w->filter, dy->shape, strided, dx->shape, format, first->filter, first->shape, plain,
        second->shape, transforms[0], transforms[1], transforms[2], transforms[3]));
    observe_shape(first->shape);
    observe_shape(second->shape);
    for (int i = 0; i < COUNT(transforms); i++)
        observe_transform(transforms[i]);
    REQUIRE(cudnnGetFilterNdDescriptor(first->filter, 4, &type, &format, &rank, w_dims));
    REQUIRE(cudnnSetConvolutionMathType(plain, CUDNN_FMA_MATH));
    struct array *folded_w = array_random(F32, layout, w_dims);
    struct array *padded_dy = array_for(first->shape, layout), *folded_dx = array_for(second->shape, layout);
    const void *one = factor(F32, 1), *zero = factor(F32, 0);
    OBSERVE(cudnnTransformFilter(dnn(), transforms[0], one, w->filter, w->data, zero, folded_w->filter,
                                 folded_w->data));
    OBSERVE(cudnnTransformTensorEx(dnn(), transforms[1], one, ARRAY(dy), zero, ARRAY(padded_dy)));
    OBSERVE(cudnnTransformTensorEx(dnn(), transforms[2], one, ARRAY(dx), zero, ARRAY(folded_dx)));
    OBSERVE(cudnnConvolutionBackwardData(dnn(), one, folded_w->filter, folded_w->data, ARRAY(padded_dy),
                                         plain, 1, device_bytes(1 << 22), 1 << 22, one, ARRAY(folded_dx)));
    OBSERVE(cudnnTransformTensorEx(dnn(), transforms[3], one, ARRAY(folded_dx), zero, ARRAY(dx)));
    OBSERVE_ARRAY(folded_w);
    OBSERVE_ARRAY(padded_dy);
    OBSERVE_ARRAY(dx);
    REQUIRE(cudnnDestroyConvolutionDescriptor(strided));
    REQUIRE(cudnnDestroyConvolutionDescriptor(plain));
}

static void integer_transforms(void) {
    static const struct variant kinds[] = {
        {"f32", F32, NCHW}, {"int8", CUDNN_DATA_INT8, NCHW}, {"int8x4", CUDNN_DATA_INT8x4, VECTORIZED}};
    CASE("set int8");
    struct array *bytes = array_random(CUDNN_DATA_INT8, NCHW, DIMS(1, 4, 2, 2));
    OBSERVE(cudnnSetTensor(dnn(), ARRAY(bytes), factor(F32, 5.3)));
    OBSERVE_ARRAY(bytes);
    for (int i = 1; i < COUNT(kinds) * COUNT(kinds); i++) {
        const struct variant *from = &kinds[i / COUNT(kinds)], *to = &kinds[i % COUNT(kinds)];
        CASE("convert %s to %s", from->name, to->name);
        struct array *x = array_between(from->type, from->layout, DIMS(2, 64, 2, 3), -100, 100);
        struct array *y = array_random(to->type, to->layout, DIMS(2, 64, 2, 3));
        OBSERVE(cudnnTransformTensor(dnn(), factor(F32, 1.5), ARRAY(x), factor(F32, 0), ARRAY(y)));
        OBSERVE_ARRAY(y);
    }
}

void conformance_run(void) {
    REQUIRE(cudnnCreateOpTensorDescriptor(&operation));
    REQUIRE(cudnnCreateReduceTensorDescriptor(&reduction));
    for (int i = 0; i < COUNT(transforms); i++)
        REQUIRE(cudnnCreateTensorTransformDescriptor(&transforms[i]));
    for (int v = 0; v < COUNT(variants); v++)
        blends(&variants[v]);
    for (int kind = 0; kind <= CUDNN_OP_TENSOR_NOT; kind++)
        operations(kind);
    for (int kind = 0; kind <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS; kind++)
        reductions(kind);
    integer_transforms();
    for (enum layout layout = NCHW; layout <= NHWC; layout++) {
        padded_transforms(layout);
        folded_gradient(layout, 3, 3, 1, 2);
        folded_gradient(layout, 8, 5, 2, 2);
        folded_gradient(layout, 3, 4, 1, 3);
    }
    release_arrays();
}
