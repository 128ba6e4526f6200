/* Recurrent networks and the CTC loss. */
#include "arrays.h"

#include <math.h>
#include <stdio.h>

#define F32 CUDNN_DATA_FLOAT
#define STEPS 5
#define BATCH 4
#define HIDDEN 8

struct network {
    const char *name;
    cudnnRNNMode_t cell;
    int layers, directions, input, projection;
    cudnnRNNBiasMode_t bias;
    cudnnRNNInputMode_t input_mode;
    float clip;
    bool stateless;
};

static const struct network networks[] = {
    {"relu", CUDNN_RNN_RELU, 2, 1, 6, HIDDEN, CUDNN_RNN_DOUBLE_BIAS, CUDNN_LINEAR_INPUT, 0, false},
    {"tanh", CUDNN_RNN_TANH, 2, 2, 6, HIDDEN, CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_LINEAR_INPUT, 0, false},
    {"lstm", CUDNN_LSTM, 2, 2, 6, HIDDEN, CUDNN_RNN_DOUBLE_BIAS, CUDNN_LINEAR_INPUT, 0, false},
    {"lstm projected", CUDNN_LSTM, 2, 2, 6, 4, CUDNN_RNN_SINGLE_REC_BIAS, CUDNN_LINEAR_INPUT, 0, false},
    {"lstm clipped", CUDNN_LSTM, 1, 1, 6, HIDDEN, CUDNN_RNN_DOUBLE_BIAS, CUDNN_LINEAR_INPUT, 0.25, false},
    {"lstm stateless", CUDNN_LSTM, 1, 1, 6, HIDDEN, CUDNN_RNN_NO_BIAS, CUDNN_LINEAR_INPUT, 0, true},
    {"lstm skip", CUDNN_LSTM, 2, 1, HIDDEN, HIDDEN, CUDNN_RNN_DOUBLE_BIAS, CUDNN_SKIP_INPUT, 0, false},
    {"gru", CUDNN_GRU, 3, 2, 6, HIDDEN, CUDNN_RNN_DOUBLE_BIAS, CUDNN_LINEAR_INPUT, 0, false},
    {"gru recurrent bias", CUDNN_GRU, 1, 1, 6, HIDDEN, CUDNN_RNN_SINGLE_REC_BIAS, CUDNN_LINEAR_INPUT, 0,
     true},
    {"gru skip", CUDNN_GRU, 1, 2, HIDDEN, HIDDEN, CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_SKIP_INPUT, 0, false},
};

static cudnnRNNDescriptor_t rnn;
static cudnnRNNDataDescriptor_t inputs, outputs;
static cudnnDropoutDescriptor_t dropout;
static cudnnCTCLossDescriptor_t ctc;

static void *device_ints(const int *values, int count) {
    void *memory = device_bytes(count * sizeof *values);
    REQUIRE(cudaMemcpy(memory, values, count * sizeof *values, cudaMemcpyHostToDevice));
    return memory;
}

static cudnnStatus_t describe(const struct network *n, cudnnDataType_t type) {
    cudnnStatus_t status = cudnnSetRNNDescriptor_v8(
        rnn, CUDNN_RNN_ALGO_STANDARD, n->cell, n->bias, n->directions - 1, n->input_mode, type,
        type == CUDNN_DATA_DOUBLE ? type : F32, type == F32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH, n->input,
        HIDDEN, n->projection, n->layers, dropout, CUDNN_RNN_PADDED_IO_ENABLED);
    return status ? status : cudnnRNNSetClip_v9(rnn, n->clip > 0, -n->clip, n->clip);
}

static void weight_layout(const struct network *n) {
    CASE("weights %s", n->name);
    size_t size = 0;
    REQUIRE(describe(n, F32));
    OBSERVE(cudnnGetRNNWeightSpaceSize(dnn(), rnn, &size));
    OBSERVE(size);
    char *space = device_bytes(size);
    cudnnTensorDescriptor_t matrix = array_random(F32, NCHW, DIMS(1, 1, 1))->shape;
    cudnnTensorDescriptor_t vector = array_random(F32, NCHW, DIMS(1, 1, 1))->shape;
    for (int i = 0; i < 20; i++) {
        void *weights = NULL, *bias = NULL;
        int layer = i < 10 ? 0 : n->layers * n->directions - 1;
        cudnnStatus_t status =
            cudnnGetRNNWeightParams(dnn(), rnn, layer, size, space, i % 10, matrix, &weights, vector, &bias);
        OBSERVE(status ? -(long)status : weights ? (char *)weights - space : -1);
        OBSERVE(bias ? (char *)bias - space : -1);
        if (!status && i % 4 == 0) {
            observe_shape(matrix);
            observe_shape(vector);
        }
    }
}

static void train(const struct network *n, cudnnDataType_t type, cudnnRNNDataLayout_t layout,
                  const int *lengths, bool filled) {
    CASE("%s, type %d, layout %d, lengths %d%d%d%d%s", n->name, type, layout, lengths[0], lengths[1],
         lengths[2], lengths[3], filled ? ", filled" : "");
    int width = n->directions * n->projection, states = n->layers * n->directions;
    size_t weight_size = 0, work_size = 0, reserve_size = 0;
    double zero = 0;
    void *fill = !filled ? NULL : type <= CUDNN_DATA_DOUBLE ? (void *)factor(type, 0.5) : &zero;
    REQUIRE(describe(n, type));
    REQUIRE(cudnnSetRNNDataDescriptor(inputs, type, layout, STEPS, BATCH, n->input, lengths, fill));
    REQUIRE(cudnnSetRNNDataDescriptor(outputs, type, layout, STEPS, BATCH, width, lengths, fill));
    REQUIRE(cudnnGetRNNWeightSpaceSize(dnn(), rnn, &weight_size));
    OBSERVE(
        cudnnGetRNNTempSpaceSizes(dnn(), rnn, CUDNN_FWD_MODE_TRAINING, inputs, &work_size, &reserve_size));
    int weights = (int)weight_size / (type == F32 ? 4 : type == CUDNN_DATA_DOUBLE ? 8 : 2);
    struct array *w = array_between(type, NCHW, DIMS(1, 1, weights), -0.5, 0.5), *dw = array_like(w);
    struct array *x = array_random(type, NCHW, DIMS(STEPS, BATCH, n->input)), *dx = array_like(x);
    struct array *y = array_random(type, NCHW, DIMS(STEPS, BATCH, width)), *dy = array_like(y),
                 *inferred = array_like(y);
    struct array *h[4] = {array_random(type, NCHW, DIMS(states, BATCH, n->projection))};
    struct array *c[4] = {array_random(type, NCHW, DIMS(states, BATCH, HIDDEN))};
    for (int i = 1; i < 4; i++) {
        h[i] = array_like(h[0]);
        c[i] = array_like(c[0]);
    }
    void *hx = n->stateless ? NULL : h[0]->data, *cx = n->stateless ? NULL : c[0]->data;
    void *work = device_bytes(work_size), *reserve = device_bytes(reserve_size),
         *steps = device_ints(lengths, BATCH);
    OBSERVE(cudnnRNNForward(dnn(), rnn, CUDNN_FWD_MODE_INFERENCE, steps, inputs, x->data, outputs,
                            inferred->data, h[0]->shape, hx, NULL, c[0]->shape, cx, NULL, weight_size,
                            w->data, work_size, work, 0, NULL));
    OBSERVE(cudnnRNNForward(dnn(), rnn, CUDNN_FWD_MODE_TRAINING, steps, inputs, x->data, outputs, y->data,
                            h[0]->shape, hx, h[1]->data, c[0]->shape, cx, c[1]->data, weight_size, w->data,
                            work_size, work, reserve_size, reserve));
    OBSERVE(cudnnRNNBackwardData_v8(dnn(), rnn, steps, outputs, y->data, dy->data, inputs, dx->data,
                                    h[0]->shape, hx, n->stateless ? NULL : h[2]->data, h[3]->data,
                                    c[0]->shape, cx, n->stateless ? NULL : c[2]->data, c[3]->data,
                                    weight_size, w->data, work_size, work, reserve_size, reserve));
    OBSERVE(cudnnRNNBackwardWeights_v8(dnn(), rnn, CUDNN_WGRAD_MODE_ADD, steps, inputs, x->data, h[0]->shape,
                                       hx, outputs, y->data, weight_size, dw->data, work_size, work,
                                       reserve_size, reserve));
    const struct array *results[] = {inferred, y, h[1], c[1], dx, h[3], c[3], dw};
    for (int i = 0; i < COUNT(results); i++)
        OBSERVE_ARRAY(results[i]);
}

struct labelling {
    const char *name;
    int labels[8], label_lengths[3], input_lengths[3];
};

static void ctc_loss(const struct labelling *l, int api, cudnnLossNormalizationMode_t normalization,
                     cudnnCTCGradMode_t out_of_bounds) {
    CASE("ctc %s, api %d, normalization %d, mode %d", l->name, api, normalization, out_of_bounds);
    struct array *x = array_between(F32, NCHW, DIMS(6, 3, 4), 0.1, 1), *gradients = array_like(x);
    struct array *costs = array_random(F32, NCHW, DIMS(1, 1, 3));
    for (size_t i = 0; normalization == CUDNN_LOSS_NORMALIZATION_NONE && i < x->count; i += 4) {
        double sum = array_get(x, i) + array_get(x, i + 1) + array_get(x, i + 2) + array_get(x, i + 3);
        for (size_t j = i; j < i + 4; j++)
            array_set(x, j, array_get(x, j) / sum);
    }
    size_t size = 0;
    REQUIRE(cudnnSetCTCLossDescriptor_v9(ctc, F32, normalization, out_of_bounds, 6));
    if (api == 7) {
        OBSERVE(cudnnGetCTCLossWorkspaceSize(dnn(), x->shape, x->shape, l->labels, l->label_lengths,
                                             l->input_lengths, 0, ctc, &size));
        OBSERVE(cudnnCTCLoss(dnn(), x->shape, x->data, l->labels, l->label_lengths, l->input_lengths,
                             costs->data, x->shape, gradients->data, 0, ctc, device_bytes(size), size));
    } else {
        OBSERVE(cudnnGetCTCLossWorkspaceSize_v8(dnn(), 0, ctc, x->shape, x->shape, &size));
        OBSERVE(cudnnCTCLoss_v8(dnn(), 0, ctc, x->shape, x->data, device_ints(l->labels, 8),
                                device_ints(l->label_lengths, 3), device_ints(l->input_lengths, 3),
                                costs->data, x->shape, gradients->data, size, device_bytes(size)));
    }
    OBSERVE_ARRAY(costs);
    OBSERVE_ARRAY(gradients);
}

void conformance_run(void) {
    static const int full[] = {5, 5, 5, 5}, sorted[] = {5, 4, 2, 1}, mixed[] = {2, 5, 1, 4},
                     empty[] = {3, 0, 4, 1};
    static const struct labelling labellings[] = {
        {"plain", {1, 2, 3, 3, 3, 2}, {3, 2, 1}, {6, 6, 6}},
        {"short inputs", {1, 2, 2, 3, 1}, {3, 1, 1}, {5, 3, 2}},
        {"impossible", {1, 1, 1, 1, 2, 3, 1, 2}, {4, 3, 1}, {6, 2, 6}},
    };
    REQUIRE(cudnnCreateRNNDescriptor(&rnn));
    REQUIRE(cudnnCreateRNNDataDescriptor(&inputs));
    REQUIRE(cudnnCreateRNNDataDescriptor(&outputs));
    REQUIRE(cudnnCreateDropoutDescriptor(&dropout));
    REQUIRE(cudnnSetDropoutDescriptor(dropout, dnn(), 0, NULL, 0, 0));
    REQUIRE(cudnnCreateCTCLossDescriptor(&ctc));
    for (int i = 0; i < 8 * COUNT(labellings); i++)
        ctc_loss(&labellings[i / 8], 7 + i / 4 % 2, i / 2 % 2, i % 2);
    for (const struct network *n = networks; n < networks + COUNT(networks); n++) {
        weight_layout(n);
        train(n, F32, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, full, false);
        train(n, F32, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, sorted, false);
        train(n, F32, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, mixed, true);
        train(n, F32, CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, mixed, false);
        train(n, CUDNN_DATA_DOUBLE, CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, mixed, true);
        train(n, CUDNN_DATA_HALF, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, sorted, false);
        train(n, CUDNN_DATA_BFLOAT16, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, sorted, false);
    }
    train(&networks[2], F32, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, empty, true);
    release_arrays();
}
