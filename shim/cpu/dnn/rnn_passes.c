/* The arithmetic of a recurrent network. What does not depend on the previous step is one large product for
 * all steps; the rest is a small product and a cell at each step. Matrices are row-major. */
#include "cpu/blas/gemm.h"
#include "cpu/dnn/rnn.h"
#include "cpu/dnn/tile.h"
#include "cpu/parallel.h"

#include <math.h>
#include <stdlib.h>

#define GATES_PER_TASK 8192

struct run {
    const struct rnn_job *job;
    const struct cudnnRNNStruct *rnn;
    const struct rnn_layout *layout;
    const struct arithmetic *arithmetic;
    int64_t gates;  /* reals in all the gates of a row */
    int64_t *order; /* the sequences, longest first */
    int64_t *start; /* the first row of each step, and the end */
    void *weights, *record;
    bool out_of_memory;
};

struct step {
    struct run *run;
    int64_t unit, first_row, rows, rows_per_task;
};

static struct view matrix(const struct run *run, const void *reals, int64_t rows, int64_t columns,
                          int64_t pitch) {
    return (struct view){(void *)reals, run->arithmetic->type, 2, {rows, columns}, {pitch, 1}};
}

static void *at(const struct run *run, const void *reals, int64_t offset) {
    return real_at(run->arithmetic, reals, offset);
}

static void *in_work(const struct run *run, int64_t array) {
    return at(run, run->job->work, array);
}

static void *of_unit(const struct run *run, int64_t array, int64_t unit, int64_t row, int64_t width) {
    return at(run, run->record, array + unit * run->layout->unit_pitch + row * width);
}

static void *of_layer(const struct run *run, int64_t array, int64_t layer) {
    return at(run, run->record, array + layer * run->layout->layer_pitch);
}

/* to = from + beta to; a pitch of 0 repeats one row. */
static void copy_rows(const struct run *run, void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                      int64_t rows, int64_t columns, double beta) {
    struct view target = matrix(run, to, rows, columns, to_pitch);
    struct view source = matrix(run, from, rows, columns, from_pitch);
    run->arithmetic->transform(&target, &source, 1, beta);
}

/* c (m by n) = op(a) op(b) + beta c, all dense. */
static void product(struct run *run, void *c, double beta, int64_t m, int64_t n, int64_t k, const void *a,
                    bool transpose_a, const void *b, bool transpose_b) {
    size_t a_pitch = (size_t)(transpose_a ? m : k), b_pitch = (size_t)(transpose_b ? k : n);
    bool done = run->arithmetic->type == CUDNN_DATA_DOUBLE
                    ? gemm_f64(GEMM_ALL_THREADS, transpose_b, transpose_a, n, m, k, 1, b, b_pitch, a, a_pitch,
                               beta, c, n)
                    : gemm_f32(GEMM_ALL_THREADS, transpose_b, transpose_a, n, m, k, 1, b, b_pitch, a, a_pitch,
                               (float)beta, c, n);
    run->out_of_memory |= !done;
}

/* Rows of the caller's data, `count` of them from `first`, to or from reals. */
static void exchange(const struct run *run, void *reals, void *data, int64_t first, int64_t count,
                     int64_t width, bool inward) {
    struct view inner = matrix(run, reals, count, width, width), outer = inner;
    outer.data = data;
    outer.type = run->rnn->type;
    outer.data = view_at(&outer, first * width);
    run->arithmetic->blend(inward ? &inner : &outer, inward ? &outer : &inner, 1, 0);
}

static void pad_row(const struct run *run, void *data, int64_t row, int64_t width) {
    struct view gap = {data, run->rnn->type, 1, {width}, {1}};
    gap.data = view_at(&gap, row * width);
    run->arithmetic->blend(
        &gap, &(struct view){.data = (void *)&run->job->data.fill, .type = CUDNN_DATA_DOUBLE}, 1, 0);
}

static void exchange_sequences(const struct run *run, void *reals, void *data, int64_t width, bool inward) {
    const struct cudnnRNNDataStruct *shape = &run->job->data;
    if (shape->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) {
        exchange(run, reals, data, 0, run->job->rows, width, inward);
        return;
    }
    bool batch_major = shape->layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;

    for (int64_t t = 0; t < shape->steps; t++) {
        for (int64_t i = 0; i < shape->batch; i++) {
            int64_t row = batch_major ? run->order[i] * shape->steps + t : t * shape->batch + run->order[i];
            if (run->start[t] + i < run->start[t + 1]) {
                exchange(run, at(run, reals, (run->start[t] + i) * width), data, row, 1, width, inward);
            } else if (!inward) {
                pad_row(run, data, row, width);
            }
        }
    }
}

static void exchange_state(const struct run *run, int64_t array, void *data, int64_t unit, int64_t width,
                           bool inward) {
    int64_t batch = run->job->data.batch;
    if (!data && inward)
        run->arithmetic->fill(in_work(run, array), batch * width, 0);
    for (int64_t i = 0; data && i < batch; i++) {
        if (!inward && run->job->lengths[run->order[i]] == 0)
            pad_row(run, data, unit * batch + run->order[i], width);
        else
            exchange(run, in_work(run, array + i * width), data, unit * batch + run->order[i], 1, width,
                     inward);
    }
}

static void exchange_states(const struct run *run, int64_t unit, bool inward) {
    const struct rnn_job *job = run->job;
    exchange_state(run, run->layout->hidden, inward ? job->hidden_in : job->hidden_out, unit,
                   run->rnn->outputs, inward);
    exchange_state(run, run->layout->state, inward ? job->state_in : job->state_out, unit, run->rnn->hidden,
                   inward);
}

static void cell_task(void *context, size_t task, int worker) {
    const struct step *step = context;
    const struct run *run = step->run;
    const struct rnn_layout *layout = run->layout;
    const struct cudnnRNNStruct *rnn = run->rnn;
    (void)worker;
    bool backward = run->job->pass == RNN_BACKWARD_DATA, clips = rnn->clip == CUDNN_RNN_CLIP_MINMAX;
    int64_t first = (int64_t)task * step->rows_per_task, unit = step->unit, size = rnn->hidden;
    for (int64_t i = first; i < smaller(first + step->rows_per_task, step->rows); i++) {
        int64_t row = step->first_row + i;
        struct cell cell = {.mode = rnn->cell,
                            .size = size,
                            .lowest = clips ? rnn->lowest : -INFINITY,
                            .highest = clips ? rnn->highest : INFINITY,
                            .gates = of_unit(run, layout->gates, unit, row, run->gates),
                            .recurrent = in_work(run, layout->step_gates + i * run->gates),
                            .kept = of_unit(run, layout->kept, unit, row, size),
                            .previous = of_unit(run, layout->previous, unit, row, rnn->outputs),
                            .hidden = in_work(run, layout->hidden + i * size),
                            .state = in_work(run, layout->state + i * size)};
        if (rnn->outputs < size)
            cell.hidden = backward ? in_work(run, layout->step_cells + i * size)
                                   : of_unit(run, layout->cells, unit, row, size);
        if (backward) {
            cell.recurrent = of_unit(run, layout->recurrent_gradients, unit, row, run->gates);
            cell.gate_gradients = of_unit(run, layout->gate_gradients, unit, row, run->gates);
        }
        (backward ? run->arithmetic->cell_backward : run->arithmetic->cell_forward)(&cell);
    }
}

static struct step step_at(struct run *run, int64_t unit, int64_t count) {
    bool reversed = (unit % run->rnn->directions == 1) != (run->job->pass == RNN_BACKWARD_DATA);
    int64_t t = reversed ? run->job->data.steps - 1 - count : count;
    return (struct step){run, unit, run->start[t], run->start[t + 1] - run->start[t],
                         divide_up(GATES_PER_TASK, run->gates)};
}

static void run_cells(struct step *step) {
    parallel_for((size_t)divide_up(step->rows, step->rows_per_task), cell_task, step);
}

/* result = input weights^T + bias. Without weights, every gate gets the input itself. */
static void affine(struct run *run, void *result, const void *input, int64_t rows, int64_t inputs,
                   int64_t weights, int64_t bias) {
    if (bias >= 0)
        copy_rows(run, result, run->gates, at(run, run->weights, bias), 0, rows, run->gates, 0);
    if (weights >= 0)
        product(run, result, bias >= 0, rows, run->gates, inputs, input, false,
                at(run, run->weights, weights), true);
    for (int64_t gate = 0; weights < 0 && gate < run->gates; gate += inputs)
        copy_rows(run, at(run, result, gate), run->gates, input, inputs, rows, inputs, bias >= 0);
}

static void forward_unit(struct run *run, int64_t unit, const void *input, void *output) {
    const struct rnn_layout *layout = run->layout;
    struct unit_weights weights = rnn_unit_weights(run->rnn, unit);
    int64_t outputs = run->rnn->outputs, size = run->rnn->hidden, pitch = run->rnn->directions * outputs;
    void *hidden = in_work(run, layout->hidden);
    affine(run, of_unit(run, layout->gates, unit, 0, 0), input, run->job->rows, weights.inputs, weights.input,
           weights.input_bias);
    for (int64_t count = 0; count < run->job->data.steps; count++) {
        struct step step = step_at(run, unit, count);
        if (!step.rows)
            continue;
        copy_rows(run, of_unit(run, layout->previous, unit, step.first_row, outputs), outputs, hidden,
                  outputs, step.rows, outputs, 0);
        affine(run, in_work(run, layout->step_gates), hidden, step.rows, outputs, weights.recurrent,
               weights.recurrent_bias);
        run_cells(&step);
        if (weights.projection >= 0)
            product(run, hidden, 0, step.rows, outputs, size,
                    of_unit(run, layout->cells, unit, step.first_row, size), false,
                    at(run, run->weights, weights.projection), true);
        copy_rows(run, at(run, output, step.first_row * pitch), pitch, hidden, outputs, step.rows, outputs,
                  0);
    }
}

static void backward_unit(struct run *run, int64_t unit, const void *dy, void *dx) {
    const struct rnn_layout *layout = run->layout;
    struct unit_weights weights = rnn_unit_weights(run->rnn, unit);
    int64_t outputs = run->rnn->outputs, size = run->rnn->hidden, pitch = run->rnn->directions * outputs;
    void *hidden = in_work(run, layout->hidden), *gates = of_unit(run, layout->gate_gradients, unit, 0, 0);
    for (int64_t count = 0; count < run->job->data.steps; count++) {
        struct step step = step_at(run, unit, count);
        if (!step.rows)
            continue;
        copy_rows(run, hidden, outputs, at(run, dy, step.first_row * pitch), pitch, step.rows, outputs, 1);
        if (weights.projection >= 0) {
            copy_rows(run, of_unit(run, layout->output_gradients, unit, step.first_row, outputs), outputs,
                      hidden, outputs, step.rows, outputs, 0);
            product(run, in_work(run, layout->step_cells), 0, step.rows, size, outputs, hidden, false,
                    at(run, run->weights, weights.projection), false);
        }
        run_cells(&step);
        product(run, hidden, run->rnn->cell == CUDNN_GRU, step.rows, outputs, run->gates,
                of_unit(run, layout->recurrent_gradients, unit, step.first_row, run->gates), false,
                at(run, run->weights, weights.recurrent), false);
    }
    bool second = unit % run->rnn->directions;
    if (weights.input >= 0)
        product(run, dx, second, run->job->rows, weights.inputs, run->gates, gates, false,
                at(run, run->weights, weights.input), false);
    for (int64_t gate = 0; weights.input < 0 && gate < run->gates; gate += size)
        copy_rows(run, dx, size, at(run, gates, gate), run->gates, run->job->rows, size, second || gate);
}

/* Dropout on the values that enter a layer, or on their gradients. */
static void drop(const struct run *run, int64_t layer, void *values) {
    const struct cudnnDropoutStruct *dropout = &run->job->dropout;
    if (layer == 0 || dropout->probability == 0)
        return;
    int64_t width = run->rnn->directions * run->rnn->outputs;
    struct view view = matrix(run, values, run->job->rows, width, width);
    uint8_t *mask = of_layer(run, run->layout->mask, layer);
    if (run->job->pass == RNN_TRAINING)
        dropout_draw(dropout->states, dropout->probability, mask, view_count(&view));
    dropout_apply(&view, &view, dropout->probability, mask);
}

static void *layer_input(const struct run *run, int64_t layer) {
    bool recorded = run->job->pass == RNN_TRAINING && layer < run->rnn->layers;
    return recorded ? of_layer(run, run->layout->input, layer) : in_work(run, run->layout->flow[layer % 2]);
}

/* Either way, layer_input(n) is the boundary between layers n - 1 and n. */
static void propagate(struct run *run) {
    const struct cudnnRNNStruct *rnn = run->rnn;
    bool backward = run->job->pass == RNN_BACKWARD_DATA;
    int64_t units = rnn->layers * rnn->directions, widths[] = {rnn->inputs, rnn->directions * rnn->outputs};
    exchange_sequences(run, layer_input(run, backward ? rnn->layers : 0), run->job->in, widths[backward],
                       true);
    for (int64_t count = 0; count < units; count++) {
        int64_t layer = backward ? rnn->layers - 1 - count / rnn->directions : count / rnn->directions;
        int64_t direction = count % rnn->directions, unit = layer * rnn->directions + direction;
        void *below = layer_input(run, layer),
             *above = at(run, layer_input(run, layer + 1), direction * rnn->outputs);
        exchange_states(run, unit, true);
        if (run->job->rows && backward) {
            backward_unit(run, unit, above, below);
            if (direction == rnn->directions - 1)
                drop(run, layer, below);
        } else if (run->job->rows) {
            if (direction == 0)
                drop(run, layer, below);
            forward_unit(run, unit, below, above);
        }
        exchange_states(run, unit, false);
    }
    exchange_sequences(run, layer_input(run, backward ? 0 : rnn->layers), run->job->out, widths[!backward],
                       false);
}

static void add_weight_gradient(struct run *run, int64_t weights, int64_t bias, const void *gradients,
                                int64_t outputs, const void *input, int64_t inputs) {
    int64_t rows = run->job->rows;
    if (weights >= 0)
        product(run, at(run, run->weights, weights), 1, outputs, inputs, rows, gradients, true, input, false);
    if (bias >= 0)
        run->arithmetic->reduce(
            &(struct reduction){.kind = CUDNN_REDUCE_TENSOR_ADD,
                                .in = matrix(run, gradients, rows, outputs, outputs),
                                .out = matrix(run, at(run, run->weights, bias), 1, outputs, 0),
                                .alpha = 1,
                                .beta = 1});
}

static void learn(struct run *run) {
    const struct cudnnRNNStruct *rnn = run->rnn;
    const struct rnn_layout *layout = run->layout;
    if (!run->job->add)
        run->arithmetic->fill(run->weights, rnn_weight_count(rnn), 0);
    for (int64_t unit = 0; run->job->rows && unit < rnn->layers * rnn->directions; unit++) {
        struct unit_weights weights = rnn_unit_weights(rnn, unit);
        add_weight_gradient(run, weights.input, weights.input_bias,
                            of_unit(run, layout->gate_gradients, unit, 0, 0), run->gates,
                            of_layer(run, layout->input, unit / rnn->directions), weights.inputs);
        add_weight_gradient(run, weights.recurrent, weights.recurrent_bias,
                            of_unit(run, layout->recurrent_gradients, unit, 0, 0), run->gates,
                            of_unit(run, layout->previous, unit, 0, 0), rnn->outputs);
        add_weight_gradient(run, weights.projection, -1, of_unit(run, layout->output_gradients, unit, 0, 0),
                            rnn->outputs, of_unit(run, layout->cells, unit, 0, 0), rnn->hidden);
    }
    if (run->weights != run->job->weights)
        exchange(run, run->weights, run->job->weights, 0, 1, rnn_weight_count(rnn), false);
}

/* A counting sort. `longer` has room for a count for each step and one more. */
static void sort_sequences(const struct run *run, int64_t *longer) {
    const struct rnn_job *job = run->job;
    for (int i = 0; i < job->data.batch; i++)
        if (job->lengths[i] > 0)
            longer[job->lengths[i] - 1]++;
    for (int t = job->data.steps - 1; t >= 0; t--)
        longer[t] += longer[t + 1];
    for (int t = 0; t < job->data.steps; t++)
        run->start[t + 1] = run->start[t] + longer[t];
    for (int i = 0; i < job->data.batch; i++)
        run->order[longer[job->lengths[i]]++] = i;
}

enum operation_status rnn_run(const void *arguments) {
    const struct rnn_job *job = arguments;
    size_t steps = (size_t)job->data.steps + 1;
    int64_t *indices = calloc(2 * steps + (size_t)job->data.batch, sizeof *indices);
    if (!indices)
        return OPERATION_NO_MEMORY;
    struct run run = {.job = job,
                      .rnn = &job->rnn,
                      .layout = &job->layout,
                      .arithmetic = arithmetic_for(job->rnn.type, job->rnn.type),
                      .gates = rnn_gates(&job->rnn) * job->rnn.hidden,
                      .order = indices + 2 * steps,
                      .start = indices + steps,
                      .weights = job->weights};
    run.record = job->reserve ? job->reserve : in_work(&run, job->layout.record);
    sort_sequences(&run, indices);
    if (job->rnn.type != run.arithmetic->type) {
        run.weights = in_work(&run, job->layout.weights);
        exchange(&run, run.weights, job->weights, 0, 1, rnn_weight_count(&job->rnn), true);
    }
    (job->pass == RNN_BACKWARD_WEIGHTS ? learn : propagate)(&run);
    free(indices);
    return run.out_of_memory ? OPERATION_NO_MEMORY : OPERATION_DONE;
}
