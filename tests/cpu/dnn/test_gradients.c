/* Every backward pass against finite differences of its forward pass, in f64.
 * The loss is the sum of each result times its given gradient. */
#include "support.h"

#include <math.h>

#define STEP 1e-6
#define PROBES 24
#define SHAPE DIMS(3, 6, 5, 4)

static const double one = 1, zero = 0;

static struct {
    struct array *x, *y, *dx, *dy, *w, *dw, *bias, *dbias, *z, *dz;
    struct array *h[4], *c[4]; /* x, y, dy and dx of a recurrent network's states */
    int mode, option;
    cudnnActivationDescriptor_t activation;
    cudnnConvolutionDescriptor_t convolution;
    cudnnPoolingDescriptor_t pooling;
    cudnnLRNDescriptor_t lrn;
    cudnnDropoutDescriptor_t dropout;
    cudnnRNNDescriptor_t rnn;
    cudnnRNNDataDescriptor_t inputs, outputs;
    cudnnCTCLossDescriptor_t ctc;
    void *states, *work, *reserve;
    size_t work_size, reserve_size;
} t;

static double inner_product(const struct array *a, const struct array *b) {
    double sum = 0;
    for (size_t i = 0; a && i < a->count; i++)
        sum += ((double *)a->data)[i] * ((double *)b->data)[i];
    return sum;
}

static double loss(void (*forward)(void)) {
    forward();
    return inner_product(t.y, t.dy) + inner_product(t.h[1], t.h[2]) + inner_product(t.c[1], t.c[2]);
}

static void check_gradient(void (*forward)(void), const struct array *input, const struct array *gradient) {
    double largest = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        int index = random_between(0, (int)input->count - 1);
        double *value = (double *)input->data + index, original = *value,
               claimed = ((double *)gradient->data)[index];
        *value = original + STEP;
        double above = loss(forward);
        *value = original - STEP;
        double measured = (above - loss(forward)) / (2 * STEP);
        *value = original;
        if (!(fabs(measured - claimed) < 1e-6))
            fail_msg("mode %d, option %d, element %d: %.9g, but %.9g by differences", t.mode, t.option, index,
                     claimed, measured);
        largest = fmax(largest, fabs(measured));
    }
    assert_true(largest > 1e-4);
}

static void create_arrays(const int *x_dims, const int *y_dims) {
    release_arrays();
    enum layout layout = x_dims[3] ? (enum layout)random_between(NCHW, NHWC) : NCHW;
    t.dx = array_like(t.x = array_between(F64, layout, x_dims, -2, 2));
    t.dy = array_like(t.y = array_random(F64, layout, y_dims));
    t.h[1] = t.c[1] = NULL;
}

static void convolve(void) {
    REQUIRE(cudnnSetActivationDescriptor(t.activation, CUDNN_ACTIVATION_IDENTITY, 0, 0));
    REQUIRE(cudnnConvolutionBiasActivationForward(dnn(), &one, ARRAY(t.x), t.w->filter, t.w->data,
                                                  t.convolution, 1, NULL, 0, &zero, ARRAY(t.y), ARRAY(t.bias),
                                                  t.activation, ARRAY(t.y)));
}

static void convolution(void **state) {
    (void)state;
    for (t.mode = 1; t.mode <= 6; t.mode *= t.mode + 1) {
        create_arrays(SHAPE, DIMS(3, 6, 3, 2));
        t.dw = array_like(t.w = array_random(F64, NCHW, DIMS(6, 6 / t.mode, 3, 2)));
        t.dbias = array_like(t.bias = array_random(F64, NCHW, DIMS(1, 6, 1, 1)));
        REQUIRE(cudnnSetConvolution2dDescriptor(t.convolution, 1, 0, 2, 1, 1, 2, CUDNN_CONVOLUTION, F64));
        REQUIRE(cudnnSetConvolutionGroupCount(t.convolution, t.mode));
        REQUIRE(cudnnConvolutionBackwardData(dnn(), &one, t.w->filter, t.w->data, ARRAY(t.dy), t.convolution,
                                             1, NULL, 0, &zero, ARRAY(t.dx)));
        REQUIRE(cudnnConvolutionBackwardFilter(dnn(), &one, ARRAY(t.x), ARRAY(t.dy), t.convolution, 1, NULL,
                                               0, &zero, t.dw->filter, t.dw->data));
        REQUIRE(cudnnConvolutionBackwardBias(dnn(), &one, ARRAY(t.dy), &zero, ARRAY(t.dbias)));
        check_gradient(convolve, t.x, t.dx);
        check_gradient(convolve, t.w, t.dw);
        check_gradient(convolve, t.bias, t.dbias);
    }
}

static void activate(void) {
    REQUIRE(cudnnActivationForward(dnn(), t.activation, &one, ARRAY(t.x), &zero, ARRAY(t.y)));
}

static void activation(void **state) {
    (void)state;
    for (t.mode = 0; t.mode <= CUDNN_ACTIVATION_SWISH; t.mode += t.mode == CUDNN_ACTIVATION_ELU ? 2 : 1) {
        create_arrays(SHAPE, SHAPE);
        REQUIRE(cudnnSetActivationDescriptor(t.activation, t.mode, 0, 1.25));
        REQUIRE(cudnnSetActivationDescriptorSwishBeta(t.activation, 0.75));
        activate();
        REQUIRE(cudnnActivationBackward(dnn(), t.activation, &one, ARRAY(t.y), ARRAY(t.dy), ARRAY(t.x), &zero,
                                        ARRAY(t.dx)));
        check_gradient(activate, t.x, t.dx);
    }
}

static void run_graph_activation(void) {
    pointwise(t.mode, tensor_of(t.y), tensor_of(t.x), NULL);
    REQUIRE(graph_run());
}

static void graph_activation(void **state) {
    (void)state;
    for (t.mode = CUDNN_POINTWISE_RELU_FWD; t.mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_FWD; t.mode++) {
        create_arrays(SHAPE, SHAPE);
        pointwise(t.mode - CUDNN_POINTWISE_RELU_FWD + CUDNN_POINTWISE_RELU_BWD, tensor_of(t.dx),
                  tensor_of(t.dy), tensor_of(t.x));
        REQUIRE(graph_run());
        check_gradient(run_graph_activation, t.x, t.dx);
    }
}

static void run_softmax(void) {
    REQUIRE(cudnnSoftmaxForward(dnn(), t.mode / 2, t.mode % 2, &one, ARRAY(t.x), &zero, ARRAY(t.y)));
}

static void softmax(void **state) {
    (void)state;
    for (t.mode = 0; t.mode < 6; t.mode++) {
        create_arrays(SHAPE, SHAPE);
        run_softmax();
        REQUIRE(cudnnSoftmaxBackward(dnn(), t.mode / 2, t.mode % 2, &one, ARRAY(t.y), ARRAY(t.dy), &zero,
                                     ARRAY(t.dx)));
        check_gradient(run_softmax, t.x, t.dx);
    }
}

static void pool(void) {
    REQUIRE(cudnnPoolingForward(dnn(), t.pooling, &one, ARRAY(t.x), &zero, ARRAY(t.y)));
}

static void pooling(void **state) {
    (void)state;
    for (t.mode = 0; t.mode <= CUDNN_POOLING_MAX_DETERMINISTIC; t.mode++) {
        create_arrays(SHAPE, DIMS(3, 6, 3, 3));
        REQUIRE(cudnnSetPooling2dDescriptor(t.pooling, t.mode, 0, 3, 2, 1, 0, 2, 1));
        pool();
        REQUIRE(cudnnPoolingBackward(dnn(), t.pooling, &one, ARRAY(t.y), ARRAY(t.dy), ARRAY(t.x), &zero,
                                     ARRAY(t.dx)));
        check_gradient(pool, t.x, t.dx);
    }
}

static void normalize(void) {
    REQUIRE(cudnnBatchNormalizationForwardTrainingEx(
        dnn(), t.mode, t.option, &one, &zero, ARRAY(t.x), ARRAY(t.z), ARRAY(t.y), ARRAY(t.w), t.bias->data, 1,
        NULL, NULL, 1e-3, NULL, NULL, t.activation, NULL, 0, NULL, 0));
}

static void batch_norm(void **state) {
    (void)state;
    REQUIRE(cudnnSetActivationDescriptor(t.activation, CUDNN_ACTIVATION_RELU, 0, 0));
    for (int i = 0; i < 10; i++) {
        t.mode = i < 6 ? i % 2 : CUDNN_BATCHNORM_SPATIAL;
        t.option = i < 6 ? i / 2 : CUDNN_BATCHNORM_OPS_BN;
        /* Long rows have a path of their own. */
        const int *dims = i < 6 ? SHAPE : DIMS(2, 6, 7, 9);
        create_arrays(dims, dims);
        t.dw = array_like(t.w = array_random(F64, NCHW, t.mode ? DIMS(1, 6, 1, 1) : DIMS(1, 6, 5, 4)));
        t.dbias = array_like(t.bias = array_like(t.w));
        t.dz = array_like(t.z = array_like(t.x));
        normalize();
        REQUIRE(cudnnBatchNormalizationBackwardEx(
            dnn(), t.mode, t.option, &one, &zero, &one, &zero, ARRAY(t.x), ARRAY(t.y), ARRAY(t.dy),
            ARRAY(t.dz), ARRAY(t.dx), ARRAY(t.w), t.bias->data, t.dw->data, t.dbias->data, 1e-3, NULL, NULL,
            t.activation, NULL, 0, NULL, 0));
        check_gradient(normalize, t.x, t.dx);
        check_gradient(normalize, t.w, t.dw);
        check_gradient(normalize, t.bias, t.dbias);
        if (t.option == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)
            check_gradient(normalize, t.z, t.dz);
    }
}

static void respond(void) {
    REQUIRE(cudnnLRNCrossChannelForward(dnn(), t.lrn, 0, &one, ARRAY(t.x), &zero, ARRAY(t.y)));
}

static void local_response(void **state) {
    (void)state;
    for (t.mode = 1; t.mode <= 5; t.mode++) {
        create_arrays(SHAPE, SHAPE);
        REQUIRE(cudnnSetLRNDescriptor(t.lrn, t.mode, 0.8, 0.25 * t.mode, 1.5));
        respond();
        REQUIRE(cudnnLRNCrossChannelBackward(dnn(), t.lrn, 0, &one, ARRAY(t.y), ARRAY(t.dy), ARRAY(t.x),
                                             &zero, ARRAY(t.dx)));
        check_gradient(respond, t.x, t.dx);
    }
}

/* The same seed gives the same mask. */
static void reseed(void) {
    size_t size = 0;
    REQUIRE(cudnnDropoutGetStatesSize(dnn(), &size));
    REQUIRE(cudnnSetDropoutDescriptor(t.dropout, dnn(), 0.25f, t.states, size, 5));
}

static void drop(void) {
    reseed();
    REQUIRE(cudnnDropoutForward(dnn(), t.dropout, ARRAY(t.x), ARRAY(t.y), t.reserve, 256));
}

static void dropout(void **state) {
    (void)state;
    create_arrays(SHAPE, SHAPE);
    t.reserve = device_bytes(256);
    drop();
    REQUIRE(cudnnDropoutBackward(dnn(), t.dropout, ARRAY(t.dy), ARRAY(t.dx), t.reserve, 256));
    check_gradient(drop, t.x, t.dx);
}

static void recur(void) {
    reseed();
    REQUIRE(cudnnRNNForward(dnn(), t.rnn, CUDNN_FWD_MODE_TRAINING, NULL, t.inputs, t.x->data, t.outputs,
                            t.y->data, ARRAY(t.h[0]), t.h[1]->data, ARRAY(t.c[0]), t.c[1]->data,
                            t.w->count * sizeof(double), t.w->data, t.work_size, t.work, t.reserve_size,
                            t.reserve));
}

/* The options: 1 both directions, 2 no input matrix, 4 a projection and clipping. */
static void check_network(void) {
    static const int lengths[] = {2, 4, 1};
    int directions = 1 + t.option % 2, outputs = t.option & 4 ? 3 : 5;
    size_t size = 0;
    create_arrays(DIMS(4, 3, 5), DIMS(4, 3, directions * outputs));
    REQUIRE(cudnnSetRNNDescriptor_v8(t.rnn, 0, t.mode, (t.mode + t.option) % 4, directions - 1,
                                     t.option / 2 % 2, F64, F64, 0, 5, 5, outputs, 2, t.dropout, 1));
    REQUIRE(cudnnRNNSetClip_v9(t.rnn, t.option / 4, -0.6, 0.7));
    REQUIRE(cudnnSetRNNDataDescriptor(t.inputs, F64, t.option & 2, 4, 3, 5, lengths, NULL));
    REQUIRE(
        cudnnSetRNNDataDescriptor(t.outputs, F64, t.option & 2, 4, 3, directions * outputs, lengths, NULL));
    REQUIRE(cudnnGetRNNWeightSpaceSize(dnn(), t.rnn, &size));
    REQUIRE(cudnnGetRNNTempSpaceSizes(dnn(), t.rnn, CUDNN_FWD_MODE_TRAINING, t.inputs, &t.work_size,
                                      &t.reserve_size));
    t.work = device_bytes(t.work_size);
    t.reserve = device_bytes(t.reserve_size);
    t.dw = array_like(t.w = array_between(F64, NCHW, DIMS(1, 1, (int)(size / sizeof(double))), -0.6, 0.6));
    for (int i = 0; i < 4; i++) {
        t.h[i] = array_random(F64, NCHW, DIMS(2 * directions, 3, outputs));
        t.c[i] = array_random(F64, NCHW, DIMS(2 * directions, 3, 5));
    }
    recur();
    REQUIRE(cudnnRNNBackwardData_v8(dnn(), t.rnn, NULL, t.outputs, t.y->data, t.dy->data, t.inputs,
                                    t.dx->data, ARRAY(t.h[0]), t.h[2]->data, t.h[3]->data, ARRAY(t.c[0]),
                                    t.c[2]->data, t.c[3]->data, size, t.w->data, t.work_size, t.work,
                                    t.reserve_size, t.reserve));
    REQUIRE(cudnnRNNBackwardWeights_v8(dnn(), t.rnn, CUDNN_WGRAD_MODE_SET, NULL, t.inputs, t.x->data,
                                       ARRAY(t.h[0]), t.outputs, t.y->data, size, t.dw->data, t.work_size,
                                       t.work, t.reserve_size, t.reserve));
    check_gradient(recur, t.x, t.dx);
    check_gradient(recur, t.w, t.dw);
    check_gradient(recur, t.h[0], t.h[3]);
    if (t.mode == CUDNN_LSTM)
        check_gradient(recur, t.c[0], t.c[3]);
}

static void recurrent_networks(void **state) {
    (void)state;
    for (t.mode = 0; t.mode <= CUDNN_GRU; t.mode++)
        for (t.option = 0; t.option < (t.mode == CUDNN_LSTM ? 8 : 4); t.option++)
            check_network();
}

static void run_ctc(void *gradients) {
    REQUIRE(cudnnCTCLoss(dnn(), ARRAY(t.x), (int[]){1, 1, 2, 3, 2}, (int[]){3, 2, 0}, (int[]){6, 4, 5},
                         t.y->data, t.dx->shape, gradients, 0, t.ctc, NULL, 0));
}

static void ctc_costs(void) {
    run_ctc(NULL);
}

static void ctc(void **state) {
    (void)state;
    create_arrays(DIMS(6, 3, 4), DIMS(1, 1, 3));
    REQUIRE(cudnnSetCTCLossDescriptor_v9(t.ctc, F64, CUDNN_LOSS_NORMALIZATION_SOFTMAX, 0, 3));
    REQUIRE(cudnnSetTensor(dnn(), ARRAY(t.dy), &one) || cudnnSetTensor(dnn(), ARRAY(t.dx), &zero));
    run_ctc(t.dx->data);
    check_gradient(ctc_costs, t.x, t.dx);
}

static int create_descriptors(void **state) {
    (void)state;
    return cudnnCreateActivationDescriptor(&t.activation) ||
           cudnnCreateConvolutionDescriptor(&t.convolution) || cudnnCreatePoolingDescriptor(&t.pooling) ||
           cudnnCreateLRNDescriptor(&t.lrn) || cudnnCreateDropoutDescriptor(&t.dropout) ||
           cudnnCreateRNNDescriptor(&t.rnn) || cudnnCreateRNNDataDescriptor(&t.inputs) ||
           cudnnCreateRNNDataDescriptor(&t.outputs) || cudnnCreateCTCLossDescriptor(&t.ctc) ||
           cudaMalloc(&t.states, 256);
}

int main(void) {
    const struct CMUnitTest tests[] = {DNN_TEST(convolution),
                                       DNN_TEST(activation),
                                       DNN_TEST(graph_activation),
                                       DNN_TEST(softmax),
                                       DNN_TEST(pooling),
                                       DNN_TEST(batch_norm),
                                       DNN_TEST(local_response),
                                       DNN_TEST(dropout),
                                       DNN_TEST(recurrent_networks),
                                       DNN_TEST(ctc)};
    return cmocka_run_group_tests(tests, create_descriptors, NULL);
}
