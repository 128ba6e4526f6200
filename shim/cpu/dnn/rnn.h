/* Recurrent networks: the descriptors, where things lie in the caller's buffers, and the passes.
 *
 * Inside, sequences are packed: longest first, with the rows of one step together. A "unit" is one direction
 * of one layer, which cuDNN calls a pseudo-layer. */
#ifndef CUDASHIM_CPU_DNN_RNN_H
#define CUDASHIM_CPU_DNN_RNN_H

#include "cpu/dnn/dropout.h"

struct cudnnRNNStruct {
    cudnnRNNAlgo_t algorithm;
    cudnnRNNMode_t cell;
    cudnnRNNBiasMode_t bias;
    cudnnRNNInputMode_t input_mode;
    cudnnDataType_t type, precision;
    cudnnMathType_t math_type;
    int64_t inputs, hidden, outputs, layers, directions; /* `outputs` is the projected size; 0 until set */
    cudnnDropoutDescriptor_t dropout;
    uint32_t flags;
    cudnnRNNClipMode_t clip;
    cudnnNanPropagation_t clip_nan;
    double lowest, highest;
};

struct cudnnRNNDataStruct {
    cudnnDataType_t type;
    cudnnRNNDataLayout_t layout;
    int steps, batch, width;
    bool fills;
    double fill;
    int *lengths;
};

/* Offsets in the weight space, in elements; -1 for a part that the unit lacks. */
struct unit_weights {
    int64_t inputs; /* the width of what the unit takes in */
    int64_t input, recurrent, projection, input_bias, recurrent_bias;
};

/* Offsets of arrays, in reals. Those of a unit or a layer repeat at the given pitch. */
struct rnn_layout {
    int64_t weights, hidden, state, step_gates, step_cells, flow[2], record; /* in the workspace */
    int64_t input, mask, layer_pitch;                                        /* in the record */
    int64_t gates, kept, previous, cells, gate_gradients, recurrent_gradients, output_gradients, unit_pitch;
    size_t work_bytes, reserve_bytes;
};

enum rnn_pass { RNN_INFERENCE, RNN_TRAINING, RNN_BACKWARD_DATA, RNN_BACKWARD_WEIGHTS };

/* The backward pass runs from `in` (dy, dhy, dcy) to `out` (dx, dhx, dcx) too. Any state may be NULL. */
struct rnn_job {
    enum rnn_pass pass;
    struct cudnnRNNStruct rnn;
    struct cudnnRNNDataStruct data; /* of `out`; its lengths are those below */
    struct cudnnDropoutStruct dropout;
    struct rnn_layout layout;
    bool add;
    int64_t rows;
    void *in, *out, *hidden_in, *hidden_out, *state_in, *state_out, *weights, *work, *reserve;
    int lengths[];
};

static inline int64_t rnn_gates(const struct cudnnRNNStruct *rnn) {
    return rnn->cell == CUDNN_LSTM ? 4 : rnn->cell == CUDNN_GRU ? 3 : 1;
}

bool rnn_check(struct call *call, const struct cudnnRNNStruct *rnn);
struct unit_weights rnn_unit_weights(const struct cudnnRNNStruct *rnn, int64_t unit);
int64_t rnn_weight_count(const struct cudnnRNNStruct *rnn);

enum operation_status rnn_run(const void *job);

#endif
