/* Activation, softmax, pooling, batch normalisation, LRN and dropout. */
#include "arrays.h"

#include <math.h>

#define F32 CUDNN_DATA_FLOAT
#define ARRAY(a) (a)->shape, (a)->data

static cudnnActivationDescriptor_t activation;
static cudnnPoolingDescriptor_t pooling;
static cudnnLRNDescriptor_t lrn;

/* The backward pass gets the true y; `blended` is a second result, with an alpha and a beta. */
static void run_activation(struct array *x) {
    struct array *y = array_like(x), *blended = array_like(x), *dy = array_like(x), *dx = array_like(x);
    const void *alpha = factor(x->type, 0.5), *beta = factor(x->type, 2);
    OBSERVE(cudnnActivationForward(dnn(), activation, factor(x->type, 1), ARRAY(x), factor(x->type, 0),
                                   ARRAY(y)));
    OBSERVE(cudnnActivationForward(dnn(), activation, alpha, ARRAY(x), beta, ARRAY(blended)));
    OBSERVE(
        cudnnActivationBackward(dnn(), activation, alpha, ARRAY(y), ARRAY(dy), ARRAY(x), beta, ARRAY(dx)));
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(blended);
    OBSERVE_ARRAY(dx);
}

static void activations(cudnnActivationMode_t mode) {
    REQUIRE(cudnnSetActivationDescriptorSwishBeta(activation, 1.5));
    REQUIRE(cudnnSetActivationDescriptor(activation, mode, CUDNN_NOT_PROPAGATE_NAN, 0.75));
    for (int v = 0; v < COUNT(variants); v++) {
        CASE("activation %d %s", mode, variants[v].name);
        run_activation(array_between(variants[v].type, variants[v].layout, DIMS(2, 5, 6, 7), -3, 3));
    }
    CASE("activation %d unrelated x and y", mode);
    struct array *x = array_random(F32, NCHW, DIMS(1, 1, 1, 12)), *y = array_like(x), *dx = array_like(x);
    struct array *dy = array_between(F32, NCHW, DIMS(1, 1, 1, 12), 1, 1);
    OBSERVE(cudnnActivationBackward(dnn(), activation, factor(F32, 1), ARRAY(y), ARRAY(dy), ARRAY(x),
                                    factor(F32, 0), ARRAY(dx)));
    OBSERVE_ARRAY(x);
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(dx);
    for (int nan = 0; nan < 2; nan++) {
        CASE("activation %d special values, option %d", mode, nan);
        REQUIRE(cudnnSetActivationDescriptor(activation, mode, nan, 0.75));
        run_activation(
            array_of(F32, DIMS(1, 1, 1, 7), (double[]){NAN, INFINITY, -INFINITY, 0, 0.75, -100, 1}));
    }
}

static void softmax(cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                    const struct variant *variant) {
    CASE("softmax %d %d %s", algorithm, mode, variant->name);
    struct array *x = array_between(variant->type, variant->layout, DIMS(3, 10, 4, 5), -4, 4);
    struct array *y = array_like(x), *blended = array_like(x), *dy = array_like(x), *dx = array_like(x);
    const void *alpha = factor(x->type, 4), *beta = factor(x->type, 0.125);
    OBSERVE(cudnnSoftmaxForward(dnn(), algorithm, mode, factor(x->type, 1), ARRAY(x), factor(x->type, 0),
                                ARRAY(y)));
    OBSERVE(cudnnSoftmaxForward(dnn(), algorithm, mode, alpha, ARRAY(x), beta, ARRAY(blended)));
    OBSERVE(cudnnSoftmaxBackward(dnn(), algorithm, mode, alpha, ARRAY(y), ARRAY(dy), beta, ARRAY(dx)));
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(blended);
    OBSERVE_ARRAY(dx);
}

static void run_pooling(struct array *x, struct array *y, struct array *dy, double alpha, double beta) {
    struct array *blended = array_like(y), *dx = array_like(x);
    const void *a = factor(x->type, alpha), *b = factor(x->type, beta);
    OBSERVE(cudnnPoolingForward(dnn(), pooling, factor(x->type, 1), ARRAY(x), factor(x->type, 0), ARRAY(y)));
    OBSERVE(cudnnPoolingForward(dnn(), pooling, a, ARRAY(x), b, ARRAY(blended)));
    OBSERVE(cudnnPoolingBackward(dnn(), pooling, a, ARRAY(y), ARRAY(dy), ARRAY(x), b, ARRAY(dx)));
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(blended);
    OBSERVE_ARRAY(dx);
}

static void poolings(cudnnPoolingMode_t mode) {
    static const struct {
        const char *name;
        int x[6], y[6], size[3], pad[3], stride[3];
    } shapes[] = {
        {"2x2", {2, 9, 8, 10}, {2, 9, 4, 5}, {2, 2}, {0, 0}, {2, 2}},
        {"overlapping", {2, 8, 11, 9}, {2, 8, 6, 9}, {3, 3}, {1, 1}, {2, 1}},
        {"rounded up", {1, 2, 6, 6}, {1, 2, 4, 3}, {3, 3}, {1, 0}, {2, 2}},
        {"3d", {2, 3, 5, 6, 7}, {2, 3, 3, 5, 3}, {3, 2, 2}, {1, 0, 1}, {2, 1, 3}},
    };
    for (int s = 0; s < COUNT(shapes); s++) {
        for (int v = 0; v < COUNT(variants); v++) {
            CASE("pooling %d %s %s", mode, shapes[s].name, variants[v].name);
            struct array *x = array_random(variants[v].type, variants[v].layout, shapes[s].x);
            struct array *y = array_random(variants[v].type, variants[v].layout, shapes[s].y);
            REQUIRE(cudnnSetPoolingNdDescriptor(pooling, mode, CUDNN_NOT_PROPAGATE_NAN, x->rank - 2,
                                                shapes[s].size, shapes[s].pad, shapes[s].stride));
            run_pooling(x, y, array_like(y), 0.5, 2);
        }
    }
    static const double special[][8] = {{1, 2, 3, 3, 2, 2, 3, 3},
                                        {1, NAN, NAN, NAN, 2, 0, NAN, NAN},
                                        {-INFINITY, -INFINITY, 1, INFINITY, -INFINITY, -INFINITY, 2, 3}};
    for (int i = 0; i < 2 * COUNT(special); i++) {
        CASE("pooling %d %s, option %d", mode, (const char *[]){"ties", "nan", "infinity"}[i / 2], i % 2);
        REQUIRE(cudnnSetPooling2dDescriptor(pooling, mode, i % 2, 2, 2, 0, 0, 2, 2));
        struct array *dy = array_of(F32, DIMS(1, 1, 1, 2), (double[]){1, 2});
        run_pooling(array_of(F32, DIMS(1, 1, 2, 4), special[i / 2]), array_like(dy), dy, 1, 0);
    }
}

struct statistics {
    struct array *scale, *bias, *mean, *variance, *saved_mean, *saved_inverse, *dscale, *dbias;
};

static struct statistics statistics_for(const struct array *x, cudnnBatchNormMode_t mode) {
    int dims[CUDNN_DIM_MAX] = {1};
    for (int axis = 1; axis < x->rank; axis++)
        dims[axis] = axis == 1 || mode == CUDNN_BATCHNORM_PER_ACTIVATION ? x->dim[axis] : 1;
    struct array *positive = array_between(x->type == CUDNN_DATA_DOUBLE ? x->type : F32, NCHW, dims, 0.5, 2);
    struct statistics s = {.variance = positive};
    struct array **others[] = {&s.scale,         &s.bias,   &s.mean, &s.saved_mean,
                               &s.saved_inverse, &s.dscale, &s.dbias};
    for (int i = 0; i < COUNT(others); i++)
        *others[i] = array_like(positive);
    return s;
}

static void observe_statistics(const struct statistics *s, cudnnDataType_t precision) {
    const struct array *results[] = {s->mean,          s->variance, s->saved_mean,
                                     s->saved_inverse, s->dscale,   s->dbias};
    for (int i = 0; i < COUNT(results); i++)
        OBSERVE_ARRAY_AS(results[i], precision);
}

static void batch_norm(cudnnBatchNormMode_t mode, const struct variant *variant, const int *dims) {
    CASE("batch norm %d %s %dx%d", mode, variant->name, dims[0], dims[2]);
    struct array *x = array_between(variant->type, variant->layout, dims, -1, 3);
    struct array *inferred = array_like(x), *y = array_like(x), *dy = array_like(x), *dx = array_like(x);
    struct statistics s = statistics_for(x, mode);
    const void *alpha = factor(x->type, 0.5), *beta = factor(x->type, 2);
    OBSERVE(cudnnBatchNormalizationForwardInference(dnn(), mode, alpha, beta, ARRAY(x), ARRAY(inferred),
                                                    ARRAY(s.scale), s.bias->data, s.mean->data,
                                                    s.variance->data, 1e-3));
    OBSERVE(cudnnBatchNormalizationForwardTraining(
        dnn(), mode, alpha, beta, ARRAY(x), ARRAY(y), ARRAY(s.scale), s.bias->data, 0.25, s.mean->data,
        s.variance->data, 1e-3, s.saved_mean->data, s.saved_inverse->data));
    for (int saved = 0; saved < 2; saved++)
        OBSERVE(cudnnBatchNormalizationBackward(
            dnn(), mode, alpha, beta, factor(x->type, 0.25), factor(x->type, -0.5), ARRAY(x), ARRAY(dy),
            ARRAY(dx), ARRAY(s.scale), s.dscale->data, s.dbias->data, 1e-3, saved ? s.saved_mean->data : NULL,
            saved ? s.saved_inverse->data : NULL));
    OBSERVE_ARRAY(inferred);
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(dx);
    observe_statistics(&s, s.scale->type);
}

static void fused_batch_norm(cudnnBatchNormOps_t ops, const struct variant *variant) {
    const cudnnBatchNormMode_t mode = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
    CASE("fused batch norm %d %s", ops, variant->name);
    REQUIRE(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
    cudnnActivationDescriptor_t relu = ops == CUDNN_BATCHNORM_OPS_BN ? NULL : activation;
    struct array *x = array_random(variant->type, variant->layout, DIMS(4, 32, 5, 6));
    struct array *y = array_like(x), *z = array_like(x), *dy = array_like(x), *dx = array_like(x),
                 *dz = array_like(x);
    struct statistics s = statistics_for(x, mode);
    size_t forward = 0, backward = 0, reserve = 0;
    cudnnTensorDescriptor_t d = x->shape;
    OBSERVE(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(dnn(), mode, ops, d, d, d,
                                                                     s.scale->shape, relu, &forward));
    OBSERVE(cudnnGetBatchNormalizationBackwardExWorkspaceSize(dnn(), mode, ops, d, d, d, d, d, s.scale->shape,
                                                              relu, &backward));
    OBSERVE(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(dnn(), mode, ops, relu, d, &reserve));
    void *reserved = device_bytes(reserve);
    const void *one = factor(x->type, 1), *zero = factor(x->type, 0);
    OBSERVE(cudnnBatchNormalizationForwardTrainingEx(
        dnn(), mode, ops, one, zero, ARRAY(x), ARRAY(z), ARRAY(y), ARRAY(s.scale), s.bias->data, 0.25,
        s.mean->data, s.variance->data, 1e-3, s.saved_mean->data, s.saved_inverse->data, relu,
        device_bytes(forward), forward, reserved, reserve));
    OBSERVE(cudnnBatchNormalizationBackwardEx(
        dnn(), mode, ops, one, zero, one, zero, ARRAY(x), ARRAY(y), ARRAY(dy), ARRAY(dz), ARRAY(dx),
        ARRAY(s.scale), s.bias->data, s.dscale->data, s.dbias->data, 1e-3, s.saved_mean->data,
        s.saved_inverse->data, relu, device_bytes(backward), backward, reserved, reserve));
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(dx);
    OBSERVE_ARRAY(dz);
    observe_statistics(&s, x->type);
}

static void local_response(unsigned window, const struct variant *variant) {
    CASE("lrn %u %s", window, variant->name);
    REQUIRE(cudnnSetLRNDescriptor(lrn, window, 1.5, 0.75, 2));
    struct array *x = array_between(variant->type, variant->layout, DIMS(2, 7, 3, 4), -2, 2);
    struct array *y = array_like(x), *blended = array_like(x), *dy = array_like(x), *dx = array_like(x);
    const void *alpha = factor(x->type, 0.5), *beta = factor(x->type, 0.25);
    OBSERVE(cudnnLRNCrossChannelForward(dnn(), lrn, 0, factor(x->type, 1), ARRAY(x), factor(x->type, 0),
                                        ARRAY(y)));
    OBSERVE(cudnnLRNCrossChannelForward(dnn(), lrn, 0, alpha, ARRAY(x), beta, ARRAY(blended)));
    OBSERVE(
        cudnnLRNCrossChannelBackward(dnn(), lrn, 0, alpha, ARRAY(y), ARRAY(dy), ARRAY(x), beta, ARRAY(dx)));
    OBSERVE_ARRAY(y);
    OBSERVE_ARRAY(blended);
    OBSERVE_ARRAY(dx);
}

/* The random masks differ between backends, so what is observed is the law that they follow. */
static void dropout(float probability, const struct variant *variant) {
    CASE("dropout %g %s", probability, variant->name);
    cudnnDropoutDescriptor_t descriptor;
    size_t states, reserve;
    struct array *x = array_between(variant->type, variant->layout, DIMS(2, 4, 5, 10), 3, 3);
    struct array *y = array_like(x), *dx = array_like(x);
    REQUIRE(cudnnCreateDropoutDescriptor(&descriptor));
    REQUIRE(cudnnDropoutGetStatesSize(dnn(), &states));
    REQUIRE(cudnnDropoutGetReserveSpaceSize(x->shape, &reserve));
    OBSERVE(reserve);
    void *reserved = device_bytes(reserve);
    OBSERVE(cudnnSetDropoutDescriptor(descriptor, dnn(), probability, device_bytes(states), 1, 7));
    OBSERVE(cudnnSetDropoutDescriptor(descriptor, dnn(), probability, device_bytes(states), states, 7));
    OBSERVE(cudnnDropoutForward(dnn(), descriptor, ARRAY(x), ARRAY(y), reserved, reserve - 1));
    OBSERVE(cudnnDropoutForward(dnn(), descriptor, ARRAY(x), ARRAY(y), reserved, reserve));
    OBSERVE(cudnnDropoutBackward(dnn(), descriptor, ARRAY(x), ARRAY(dx), reserved, reserve));
    int dropped = 0, lawful = 0;
    for (size_t i = 0; i < x->count; i++) {
        double value = array_get(y, i);
        dropped += value == 0;
        lawful += (value == 0 || fabs(value * (1 - probability) - 3) < 1e-2) && array_get(dx, i) == value;
    }
    OBSERVE(lawful);
    OBSERVE(fabs(dropped / (double)x->count - probability) < 0.08);
    REQUIRE(cudnnDestroyDropoutDescriptor(descriptor));
}

static void refusals(void) {
    for (int fault = 0; fault < 2; fault++) {
        CASE("refuse another %s", fault ? "type" : "shape");
        struct array *x = array_random(F32, NCHW, DIMS(2, 4, 4, 4));
        struct array *y = array_random(fault ? CUDNN_DATA_HALF : F32, NCHW, DIMS(2, 5 - fault, 4, 4));
        struct statistics s = statistics_for(x, CUDNN_BATCHNORM_SPATIAL);
        const void *one = factor(F32, 1);
        REQUIRE(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, 0, 1, 1, 0, 0, 1, 1));
        OBSERVE(cudnnActivationForward(dnn(), activation, one, ARRAY(x), one, ARRAY(y)));
        OBSERVE(cudnnSoftmaxForward(dnn(), 1, 1, one, ARRAY(x), one, ARRAY(y)));
        OBSERVE(cudnnPoolingForward(dnn(), pooling, one, ARRAY(x), one, ARRAY(y)));
        OBSERVE(cudnnLRNCrossChannelForward(dnn(), lrn, 0, one, ARRAY(x), one, ARRAY(y)));
        OBSERVE(cudnnBatchNormalizationForwardInference(dnn(), 1, one, one, ARRAY(x), ARRAY(y),
                                                        ARRAY(s.scale), s.bias->data, s.mean->data,
                                                        s.variance->data, 1e-3));
        OBSERVE(cudnnBatchNormalizationForwardTraining(dnn(), fault, one, one, ARRAY(x), ARRAY(x),
                                                       ARRAY(s.scale), s.bias->data, 1, NULL, NULL,
                                                       fault ? -1 : 1, NULL, NULL));
        OBSERVE(cudnnBatchNormalizationForwardTraining(dnn(), 1, one, one, ARRAY(x), ARRAY(x), ARRAY(s.scale),
                                                       s.bias->data, 1, fault ? s.mean->data : NULL, NULL, 1,
                                                       fault ? NULL : s.mean->data, NULL));
    }
}

void conformance_run(void) {
    REQUIRE(cudnnCreateActivationDescriptor(&activation));
    REQUIRE(cudnnCreatePoolingDescriptor(&pooling));
    REQUIRE(cudnnCreateLRNDescriptor(&lrn));
    for (int mode = 0; mode <= CUDNN_ACTIVATION_SWISH; mode++)
        activations(mode);
    for (int mode = 0; mode <= CUDNN_POOLING_MAX_DETERMINISTIC; mode++)
        poolings(mode);
    /* A GPU lacks some operations in some variants; those are left out. */
    for (const struct variant *variant = variants; variant < variants + COUNT(variants); variant++) {
        for (int i = 0; i < 6; i++)
            softmax(i / 2, i % 2, variant);
        for (int i = 0; i < 3; i++) {
            batch_norm(i, variant, DIMS(6, 8, 5, 4));
            batch_norm(i, variant, DIMS(5, 3, 2, 3, 4));
            if (i == CUDNN_BATCHNORM_OPS_BN || variant->layout == NHWC)
                fused_batch_norm(i, variant);
            if (variant->layout != GAPPED && variant->type != CUDNN_DATA_BFLOAT16)
                dropout((float[]){0, 0.25f, 1}[i], variant);
        }
        for (unsigned window = 4; window <= 5 && variant->type != CUDNN_DATA_BFLOAT16; window++)
            local_response(window, variant);
    }

    refusals();
    release_arrays();
}
