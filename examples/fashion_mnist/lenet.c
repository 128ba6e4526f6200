#include "lenet.h"

#include "dataset.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WINDOW 5
#define MOMENTUM 0.9f
#define CHECK(call) check((int)(call), #call)

/* An activation and the gradient of the loss with respect to it, in device memory. */
struct tensor {
    cudnnTensorDescriptor_t shape;
    int channels, side;
    float *value, *gradient;
};

/* The backward pass adds each gradient to the decayed velocity, through cuDNN's and cuBLAS's beta. */
struct parameter {
    int count;
    float *value, *velocity;
};

struct layer {
    struct tensor *input;
    struct tensor output, pooled; /* only a convolution is pooled */
    struct parameter weights, bias;
    cudnnTensorDescriptor_t bias_shape;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionFwdAlgoPerf_t forward;
    cudnnConvolutionBwdDataAlgoPerf_t backward_data;
    cudnnConvolutionBwdFilterAlgoPerf_t backward_filter;
};

enum { CONVOLUTION_1, CONVOLUTION_2, HIDDEN, SCORES, LAYERS };

struct lenet {
    cudnnHandle_t cudnn;
    cublasHandle_t cublas;
    cudnnConvolutionDescriptor_t convolution;
    cudnnPoolingDescriptor_t pooling;
    cudnnActivationDescriptor_t relu;
    struct tensor images, probabilities;
    struct layer layers[LAYERS];
    void *workspace;
    size_t workspace_size;
    uint64_t random;
};

static const float one = 1, zero = 0, momentum = MOMENTUM;

static void check(int status, const char *call) {
    if (status != 0) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
        exit(EXIT_FAILURE);
    }
}

static void *host_zeros(size_t size) {
    void *memory = calloc(1, size);
    check(memory == NULL, "calloc");
    return memory;
}

static float *device_zeros(int count) {
    void *memory = NULL;
    CHECK(cudaMalloc(&memory, count * sizeof(float)));
    CHECK(cudaMemset(memory, 0, count * sizeof(float)));
    return memory;
}

static cudnnTensorDescriptor_t create_shape(int batch, int channels, int side) {
    cudnnTensorDescriptor_t shape;
    CHECK(cudnnCreateTensorDescriptor(&shape));
    CHECK(
        cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, channels, side, side));
    return shape;
}

static int features(const struct tensor *tensor) {
    return tensor->channels * tensor->side * tensor->side;
}

static struct tensor create_tensor(int channels, int side) {
    int count = BATCH * channels * side * side;
    return (struct tensor){create_shape(BATCH, channels, side), channels, side, device_zeros(count),
                           device_zeros(count)};
}

static void destroy_tensor(struct tensor *tensor) {
    CHECK(cudnnDestroyTensorDescriptor(tensor->shape));
    CHECK(cudaFree(tensor->value));
    CHECK(cudaFree(tensor->gradient));
}

/* Uniform in [-limit, limit), from a generator of our own so that every machine starts alike. */
static struct parameter create_parameter(struct lenet *net, int count, float limit) {
    struct parameter parameter = {count, device_zeros(count), device_zeros(count)};
    float *values = host_zeros(count * sizeof *values);
    for (int i = 0; i < count; i++) {
        net->random = net->random * 6364136223846793005u + 1442695040888963407u;
        values[i] = limit * ((float)(net->random >> 40) * 0x1p-23f - 1);
    }
    CHECK(cudaMemcpy(parameter.value, values, count * sizeof *values, cudaMemcpyHostToDevice));
    free(values);
    return parameter;
}

static void create_layer(struct lenet *net, struct layer *layer, struct tensor *input, int channels, int side,
                         int fan_in) {
    layer->input = input;
    layer->output = create_tensor(channels, side);
    layer->weights = create_parameter(net, channels * fan_in, sqrtf(3.f / (float)fan_in));
    layer->bias = create_parameter(net, channels, 0);
    layer->bias_shape = create_shape(1, channels, 1);
}

static void create_convolution(struct lenet *net, struct layer *layer, struct tensor *input, int channels) {
    create_layer(net, layer, input, channels, input->side - WINDOW + 1, input->channels * WINDOW * WINDOW);
    layer->pooled = create_tensor(channels, layer->output.side / 2);
    CHECK(cudnnCreateFilterDescriptor(&layer->filter));
    CHECK(cudnnSetFilter4dDescriptor(layer->filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, channels,
                                     input->channels, WINDOW, WINDOW));
    cudnnTensorDescriptor_t x = input->shape, y = layer->output.shape;
    int found;
    CHECK(cudnnGetConvolutionForwardAlgorithm_v7(net->cudnn, x, layer->filter, net->convolution, y, 1, &found,
                                                 &layer->forward));
    CHECK(cudnnGetConvolutionBackwardDataAlgorithm_v7(net->cudnn, layer->filter, y, net->convolution, x, 1,
                                                      &found, &layer->backward_data));
    CHECK(cudnnGetConvolutionBackwardFilterAlgorithm_v7(net->cudnn, x, y, net->convolution, layer->filter, 1,
                                                        &found, &layer->backward_filter));
    size_t sizes[] = {layer->forward.memory, layer->backward_data.memory, layer->backward_filter.memory};
    for (int i = 0; i < 3; i++)
        net->workspace_size = sizes[i] > net->workspace_size ? sizes[i] : net->workspace_size;
}

struct lenet *lenet_create(void) {
    struct lenet *net = host_zeros(sizeof *net);
    CHECK(cudnnCreate(&net->cudnn));
    CHECK(cublasCreate(&net->cublas));
    CHECK(cudnnCreateConvolutionDescriptor(&net->convolution));
    CHECK(cudnnSetConvolution2dDescriptor(net->convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
    CHECK(cudnnCreatePoolingDescriptor(&net->pooling));
    CHECK(
        cudnnSetPooling2dDescriptor(net->pooling, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, 2, 0, 0, 2, 2));
    CHECK(cudnnCreateActivationDescriptor(&net->relu));
    CHECK(cudnnSetActivationDescriptor(net->relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));

    struct layer *layers = net->layers;
    net->images = create_tensor(1, IMAGE_SIDE);
    create_convolution(net, &layers[CONVOLUTION_1], &net->images, 20);
    create_convolution(net, &layers[CONVOLUTION_2], &layers[CONVOLUTION_1].pooled, 50);
    struct tensor *pooled = &layers[CONVOLUTION_2].pooled, *hidden = &layers[HIDDEN].output;
    create_layer(net, &layers[HIDDEN], pooled, 500, 1, features(pooled));
    create_layer(net, &layers[SCORES], hidden, CLASSES, 1, features(hidden));
    net->probabilities = create_tensor(CLASSES, 1);
    if (net->workspace_size)
        CHECK(cudaMalloc(&net->workspace, net->workspace_size));
    return net;
}

void lenet_destroy(struct lenet *net) {
    for (struct layer *layer = net->layers; layer < net->layers + LAYERS; layer++) {
        destroy_tensor(&layer->output);
        if (layer->filter) {
            destroy_tensor(&layer->pooled);
            CHECK(cudnnDestroyFilterDescriptor(layer->filter));
        }
        CHECK(cudnnDestroyTensorDescriptor(layer->bias_shape));
        float *arrays[] = {layer->weights.value, layer->weights.velocity, layer->bias.value,
                           layer->bias.velocity};
        for (int i = 0; i < 4; i++)
            CHECK(cudaFree(arrays[i]));
    }
    destroy_tensor(&net->images);
    destroy_tensor(&net->probabilities);
    CHECK(cudaFree(net->workspace));
    CHECK(cudnnDestroyActivationDescriptor(net->relu));
    CHECK(cudnnDestroyPoolingDescriptor(net->pooling));
    CHECK(cudnnDestroyConvolutionDescriptor(net->convolution));
    CHECK(cublasDestroy(net->cublas));
    CHECK(cudnnDestroy(net->cudnn));
    free(net);
}

static void forward(struct lenet *net, struct layer *layer) {
    struct tensor *x = layer->input, *y = &layer->output;
    if (layer->filter) {
        CHECK(cudnnConvolutionForward(net->cudnn, &one, x->shape, x->value, layer->filter,
                                      layer->weights.value, net->convolution, layer->forward.algo,
                                      net->workspace, net->workspace_size, &zero, y->shape, y->value));
    } else {
        CHECK(cublasSgemm(net->cublas, CUBLAS_OP_T, CUBLAS_OP_N, y->channels, BATCH, features(x), &one,
                          layer->weights.value, features(x), x->value, features(x), &zero, y->value,
                          y->channels));
    }
    CHECK(cudnnAddTensor(net->cudnn, &one, layer->bias_shape, layer->bias.value, &one, y->shape, y->value));
    if (layer->filter)
        CHECK(cudnnPoolingForward(net->cudnn, net->pooling, &one, y->shape, y->value, &zero,
                                  layer->pooled.shape, layer->pooled.value));
    if (layer == &net->layers[HIDDEN])
        CHECK(cudnnActivationForward(net->cudnn, net->relu, &one, y->shape, y->value, &zero, y->shape,
                                     y->value));
}

void lenet_predict(struct lenet *net, const float *images, float *probabilities) {
    struct tensor *scores = &net->layers[SCORES].output;
    CHECK(cudaMemcpy(net->images.value, images, sizeof(float[BATCH][IMAGE_PIXELS]), cudaMemcpyHostToDevice));
    for (int i = 0; i < LAYERS; i++)
        forward(net, &net->layers[i]);
    CHECK(cudnnSoftmaxForward(net->cudnn, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &one,
                              scores->shape, scores->value, &zero, scores->shape, net->probabilities.value));
    CHECK(cudaMemcpy(probabilities, net->probabilities.value, sizeof(float[BATCH][CLASSES]),
                     cudaMemcpyDeviceToHost));
}

static void backward_convolution(struct lenet *net, struct layer *layer) {
    struct tensor *x = layer->input, *y = &layer->output, *pooled = &layer->pooled;
    CHECK(cudnnPoolingBackward(net->cudnn, net->pooling, &one, pooled->shape, pooled->value, pooled->shape,
                               pooled->gradient, y->shape, y->value, &zero, y->shape, y->gradient));
    CHECK(cudnnConvolutionBackwardFilter(net->cudnn, &one, x->shape, x->value, y->shape, y->gradient,
                                         net->convolution, layer->backward_filter.algo, net->workspace,
                                         net->workspace_size, &momentum, layer->filter,
                                         layer->weights.velocity));
    if (x != &net->images)
        CHECK(cudnnConvolutionBackwardData(
            net->cudnn, &one, layer->filter, layer->weights.value, y->shape, y->gradient, net->convolution,
            layer->backward_data.algo, net->workspace, net->workspace_size, &zero, x->shape, x->gradient));
}

static void backward_dense(struct lenet *net, struct layer *layer) {
    struct tensor *x = layer->input, *y = &layer->output;
    if (layer == &net->layers[HIDDEN])
        CHECK(cudnnActivationBackward(net->cudnn, net->relu, &one, y->shape, y->value, y->shape, y->gradient,
                                      y->shape, y->value, &zero, y->shape, y->gradient));
    CHECK(cublasSgemm(net->cublas, CUBLAS_OP_N, CUBLAS_OP_T, features(x), y->channels, BATCH, &one, x->value,
                      features(x), y->gradient, y->channels, &momentum, layer->weights.velocity,
                      features(x)));
    CHECK(cublasSgemm(net->cublas, CUBLAS_OP_N, CUBLAS_OP_N, features(x), BATCH, y->channels, &one,
                      layer->weights.value, features(x), y->gradient, y->channels, &zero, x->gradient,
                      features(x)));
}

static void add_scaled(struct lenet *net, int count, float scale, const float *from, float *to) {
    CHECK(cublasSaxpy(net->cublas, count, &scale, from, 1, to, 1));
}

void lenet_learn(struct lenet *net, const unsigned char *labels, float rate) {
    /* The gradient of the mean cross-entropy with respect to the scores: (probability - truth) / BATCH. */
    float truth[BATCH][CLASSES] = {{0}}, *gradient = net->layers[SCORES].output.gradient;
    for (int i = 0; i < BATCH; i++)
        truth[i][labels[i]] = -1.f / BATCH;
    CHECK(cudaMemcpy(gradient, truth, sizeof truth, cudaMemcpyHostToDevice));
    add_scaled(net, BATCH * CLASSES, 1.f / BATCH, net->probabilities.value, gradient);
    for (int i = LAYERS - 1; i >= 0; i--) {
        struct layer *layer = &net->layers[i];
        (layer->filter ? backward_convolution : backward_dense)(net, layer);
        CHECK(cudnnConvolutionBackwardBias(net->cudnn, &one, layer->output.shape, layer->output.gradient,
                                           &momentum, layer->bias_shape, layer->bias.velocity));
        add_scaled(net, layer->weights.count, -rate, layer->weights.velocity, layer->weights.value);
        add_scaled(net, layer->bias.count, -rate, layer->bias.velocity, layer->bias.value);
    }
}
