/* The elementwise part of a step of a recurrent network. */
#ifndef CUDASHIM_CPU_DNN_TYPED_CELL_H
#define CUDASHIM_CPU_DNN_TYPED_CELL_H

#include "cpu/dnn/typed/real.h"

SPECIALIZED real clip(real value, real lowest, real highest) {
    real raised = value < lowest ? lowest : value;
    return raised > highest ? highest : raised;
}

static void lstm_forward(const struct cell *cell) {
    int64_t n = cell->size;
    real *gates = cell->gates, *kept = cell->kept, *hidden = cell->hidden, *state = cell->state;
    const real *recurrent = cell->recurrent, lowest = (real)cell->lowest, highest = (real)cell->highest;
    SIMD for (int64_t i = 0; i < n; i++) {
        real input = gates[i] = sigmoid(gates[i] + recurrent[i]);
        real forget = gates[n + i] = sigmoid(gates[n + i] + recurrent[n + i]);
        real candidate = gates[2 * n + i] = tanh_real(gates[2 * n + i] + recurrent[2 * n + i]);
        real output = gates[3 * n + i] = sigmoid(gates[3 * n + i] + recurrent[3 * n + i]);
        kept[i] = state[i];
        state[i] = forget * clip(state[i], lowest, highest) + input * candidate;
        hidden[i] = output * tanh_real(clip(state[i], lowest, highest));
    }
}

static void lstm_backward(const struct cell *cell) {
    int64_t n = cell->size;
    const real *gates = cell->gates, *kept = cell->kept, *hidden = cell->hidden;
    real *state = cell->state, *result = cell->gate_gradients;
    real lowest = (real)cell->lowest, highest = (real)cell->highest;
    SIMD for (int64_t i = 0; i < n; i++) {
        real input = gates[i], forget = gates[n + i], candidate = gates[2 * n + i], output = gates[3 * n + i];
        real previous = clip(kept[i], lowest, highest), unclipped = forget * previous + input * candidate;
        real squashed = tanh_real(clip(unclipped, lowest, highest));
        real through_output = hidden[i] * output * (1 - squashed * squashed);
        real gradient = state[i] + (((unclipped < lowest) | (unclipped > highest)) ? 0 : through_output);
        result[i] = gradient * candidate * input * (1 - input);
        result[n + i] = gradient * previous * forget * (1 - forget);
        result[2 * n + i] = gradient * input * (1 - candidate * candidate);
        result[3 * n + i] = hidden[i] * squashed * output * (1 - output);
        state[i] = previous == kept[i] ? gradient * forget : 0;
    }
}

static void gru_forward(const struct cell *cell) {
    int64_t n = cell->size;
    real *gates = cell->gates, *kept = cell->kept, *hidden = cell->hidden;
    const real *recurrent = cell->recurrent, *previous = cell->previous;
    SIMD for (int64_t i = 0; i < n; i++) {
        real reset = gates[i] = sigmoid(gates[i] + recurrent[i]);
        real update = gates[n + i] = sigmoid(gates[n + i] + recurrent[n + i]);
        kept[i] = recurrent[2 * n + i];
        real candidate = gates[2 * n + i] = tanh_real(gates[2 * n + i] + reset * kept[i]);
        hidden[i] = (1 - update) * candidate + update * previous[i];
    }
}

static void gru_backward(const struct cell *cell) {
    int64_t n = cell->size;
    const real *gates = cell->gates, *kept = cell->kept, *previous = cell->previous;
    real *hidden = cell->hidden, *result = cell->gate_gradients, *recurrent = cell->recurrent;
    SIMD for (int64_t i = 0; i < n; i++) {
        real reset = gates[i], update = gates[n + i], candidate = gates[2 * n + i];
        real gradient = hidden[i] * (1 - update) * (1 - candidate * candidate);
        recurrent[i] = result[i] = gradient * kept[i] * reset * (1 - reset);
        recurrent[n + i] = result[n + i] = hidden[i] * (previous[i] - candidate) * update * (1 - update);
        result[2 * n + i] = gradient;
        recurrent[2 * n + i] = gradient * reset;
        hidden[i] *= update;
    }
}

static void cell_forward(const struct cell *cell) {
    real *gates = cell->gates, *hidden = cell->hidden;
    const real *recurrent = cell->recurrent;
    if (cell->mode == CUDNN_LSTM) {
        lstm_forward(cell);
    } else if (cell->mode == CUDNN_GRU) {
        gru_forward(cell);
    } else if (cell->mode == CUDNN_RNN_TANH) {
        SIMD for (int64_t i = 0; i < cell->size; i++) hidden[i] = gates[i] =
            tanh_real(gates[i] + recurrent[i]);
    } else {
        SIMD for (int64_t i = 0; i < cell->size; i++) hidden[i] = gates[i] =
            clip(gates[i] + recurrent[i], 0, INFINITY);
    }
}

static void cell_backward(const struct cell *cell) {
    const real *gates = cell->gates, *hidden = cell->hidden;
    real *result = cell->gate_gradients;
    if (cell->mode == CUDNN_LSTM) {
        lstm_backward(cell);
    } else if (cell->mode == CUDNN_GRU) {
        gru_backward(cell);
    } else if (cell->mode == CUDNN_RNN_TANH) {
        SIMD for (int64_t i = 0; i < cell->size; i++) result[i] = hidden[i] * (1 - gates[i] * gates[i]);
    } else {
        SIMD for (int64_t i = 0; i < cell->size; i++) result[i] = gates[i] > 0 ? hidden[i] : 0;
    }
}

#endif
