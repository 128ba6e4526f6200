/* The calls that run a recurrent network. Lengths come from the descriptors, so devSeqLengths is not read. */
#include "cpu/dnn/rnn.h"

#include <stdlib.h>
#include <string.h>

/* Lays arrays out one after another. The count is a double, so that absurd sizes cannot overflow it. */
static int64_t place(double *next, int64_t rows, int64_t width) {
    double offset = *next;
    *next += (double)rows * (double)width;
    return offset <= VIEW_LIMIT ? (int64_t)offset : 0;
}

/* The record holds what the backward passes need. Inference keeps one unit's worth, in the workspace. */
static struct rnn_layout plan_layout(struct call *call, const struct cudnnRNNStruct *rnn, int64_t rows,
                                     int64_t batch, bool training) {
    struct rnn_layout layout = {0};
    int64_t gates = rnn_gates(rnn) * rnn->hidden,
            widest = larger(rnn->inputs, rnn->directions * rnn->outputs);
    int64_t trained = training ? rows : 0, size = rnn->type == CUDNN_DATA_DOUBLE ? 8 : 4;
    bool projects = rnn->outputs < rnn->hidden;
    double work = 0, record = 0;
    layout.gates = place(&record, rows, gates);
    layout.kept = place(&record, rows, rnn->cell >= CUDNN_LSTM ? rnn->hidden : 0);
    layout.previous = place(&record, rows, rnn->outputs);
    layout.cells = place(&record, rows, projects ? rnn->hidden : 0);
    layout.gate_gradients = layout.recurrent_gradients = place(&record, trained, gates);
    if (rnn->cell == CUDNN_GRU)
        layout.recurrent_gradients = place(&record, trained, gates);
    layout.output_gradients = place(&record, trained, projects ? rnn->outputs : 0);
    if (training) {
        layout.unit_pitch = place(&record, 0, 0);
        record *= (double)(rnn->layers * rnn->directions);
        layout.input = place(&record, rows, widest);
        layout.mask = place(&record, rows, divide_up(widest, 32));
        layout.layer_pitch = place(&record, 0, 0) - layout.input;
        place(&record, rnn->layers - 1, layout.layer_pitch);
    }
    layout.weights = place(&work, element_size(rnn->type) == 2, rnn_weight_count(rnn));
    layout.hidden = place(&work, batch, rnn->outputs);
    layout.state = place(&work, batch, rnn->hidden);
    layout.step_gates = place(&work, batch, gates);
    layout.step_cells = place(&work, batch, rnn->hidden);
    layout.flow[0] = place(&work, rows, widest);
    layout.flow[1] = place(&work, rows, widest);
    layout.record = place(&work, 0, 0);
    if (call_support(call, work + record <= VIEW_LIMIT, "a network that needs more than 2^46 values")) {
        layout.work_bytes = (size_t)(training ? work : work + record) * (size_t)size;
        layout.reserve_bytes = training ? (size_t)record * (size_t)size : 0;
    }
    return layout;
}

static bool check_data(struct call *call, const struct cudnnRNNStruct *rnn,
                       const struct cudnnRNNDataStruct *data, bool is_input) {
    if (!rnn_check(call, rnn) ||
        !call_require(call, data && data->lengths, "a data descriptor is NULL or was never set"))
        return false;
    call_require(call, data->type == rnn->type, "the data and the network differ in type");
    call_require(call, rnn->input_mode == CUDNN_LINEAR_INPUT || rnn->inputs == rnn->hidden,
                 "SKIP_INPUT needs as many inputs as hidden values");
    return call_require(call, data->width == (is_input ? rnn->inputs : rnn->directions * rnn->outputs),
                        "the data's vector size is not the network's");
}

/* Sizes suit any lengths up to the maximum, as callers often ask once for their longest batch. */
cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                        cudnnForwardMode_t fwdMode, cudnnRNNDataDescriptor_t xDesc,
                                        size_t *workSpaceSize, size_t *reserveSpaceSize) {
    struct call call;
    call_begin(&call, __func__, handle);
    call_require(&call, (unsigned)fwdMode <= CUDNN_FWD_MODE_TRAINING, "the mode is unknown");
    if (!check_data(&call, rnnDesc, xDesc, true))
        return call.status;
    int64_t rows = (int64_t)xDesc->steps * xDesc->batch;
    /* The workspace for inference is the larger, and a size asked for training must serve for both. */
    struct rnn_layout inference = plan_layout(&call, rnnDesc, rows, xDesc->batch, false);
    struct rnn_layout asked =
        plan_layout(&call, rnnDesc, rows, xDesc->batch, fwdMode == CUDNN_FWD_MODE_TRAINING);
    GIVE(workSpaceSize, inference.work_bytes);
    GIVE(reserveSpaceSize, asked.reserve_bytes);
    return call.status;
}

struct space {
    const void *data;
    size_t size;
};

static size_t job_size(int batch) {
    return sizeof(struct rnn_job) + (size_t)batch * sizeof(int);
}

static struct rnn_job *begin_job(struct call *call, enum rnn_pass pass, cudnnRNNDescriptor_t rnn,
                                 cudnnRNNDataDescriptor_t x, cudnnRNNDataDescriptor_t y) {
    if (!check_data(call, rnn, x, true) || !check_data(call, rnn, y, false) ||
        !call_require(call,
                      x->layout == y->layout && x->steps == y->steps && x->batch == y->batch &&
                          memcmp(x->lengths, y->lengths, (size_t)x->batch * sizeof(int)) == 0,
                      "x and y differ in layout or in their sequences"))
        return NULL;
    struct rnn_job *job = calloc(1, job_size(x->batch));
    if (!job) {
        call->status = status_of_operation(call->name, OPERATION_NO_MEMORY);
        return NULL;
    }
    job->pass = pass;
    job->rnn = *rnn;
    job->data = pass == RNN_BACKWARD_DATA ? *x : *y;
    if (rnn->dropout && rnn->layers > 1 && pass != RNN_INFERENCE)
        job->dropout = *rnn->dropout;
    for (int i = 0; i < x->batch; i++)
        job->rows += job->lengths[i] = x->lengths[i];
    job->layout = plan_layout(call, rnn, job->rows, x->batch, pass != RNN_INFERENCE);
    return job;
}

static void add_array(struct call *call, void **field, const void *data, size_t bytes, size_t alignment,
                      enum access access) {
    *field = (void *)data;
    call_check(call, (uintptr_t)data % alignment == 0, CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER,
               "a data pointer is not aligned to its type");
    call_memory(call, field, bytes, access);
}

static void add_sequences(struct call *call, struct rnn_job *job, void **field,
                          const struct cudnnRNNDataStruct *descriptor, const void *data, enum access access) {
    bool packed = descriptor->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    int64_t rows = packed ? job->rows : (int64_t)descriptor->steps * descriptor->batch;
    size_t size = element_size(descriptor->type);
    add_array(call, field, data, (size_t)(rows * descriptor->width) * size, size, access);
}

static void add_states(struct call *call, struct rnn_job *job, cudnnTensorDescriptor_t descriptor,
                       int64_t width, void **in_field, const void *in, void **out_field, void *out) {
    if (!in && !out)
        return;
    struct view shape = call_shape(call, TENSOR(descriptor));
    struct view expected = {.rank = 3,
                            .dim = {job->rnn.layers * job->rnn.directions, job->data.batch, width}};
    call_require(call,
                 view_same_shape(&shape, &expected) && shape.type == job->rnn.type && view_is_dense(&shape),
                 "a state's descriptor is not of dense layers by batch by size, in the network's type");
    size_t size = element_size(job->rnn.type), bytes = (size_t)view_count(&shape) * size;
    add_array(call, in_field, in, in ? bytes : 0, size, ACCESS_READ);
    add_array(call, out_field, out, out ? bytes : 0, size, ACCESS_WRITE);
}

static void add_space(struct call *call, void **field, struct space space, size_t bytes, size_t alignment,
                      enum access access) {
    call_require(call, space.size >= bytes, "the weight space, workspace or reserve space is too small");
    add_array(call, field, space.data, bytes, alignment, access);
}

static cudnnStatus_t submit_job(struct call *call, struct rnn_job *job, struct space weights,
                                struct space work, struct space reserve) {
    size_t size = element_size(job->rnn.type), real_size = size == 8 ? 8 : 4;
    bool learns = job->pass == RNN_BACKWARD_WEIGHTS;
    add_space(call, &job->weights, weights, (size_t)rnn_weight_count(&job->rnn) * size, size,
              learns ? ACCESS_UPDATE : ACCESS_READ);
    add_space(call, &job->work, work, job->layout.work_bytes, real_size, ACCESS_UPDATE);
    if (job->pass != RNN_INFERENCE)
        add_space(call, &job->reserve, reserve, job->layout.reserve_bytes, real_size,
                  learns ? ACCESS_READ : ACCESS_UPDATE);
    if (job->pass == RNN_TRAINING && job->dropout.probability > 0) {
        call_require(call, job->dropout.states, "the dropout descriptor has no states");
        call_memory(call, &job->dropout.states, DROPOUT_STATE_BYTES, ACCESS_UPDATE);
    }
    cudnnStatus_t status = call_submit(call, rnn_run, job, job_size(job->data.batch));
    free(job);
    return status;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnForwardMode_t fwdMode,
                              const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t xDesc, const void *x,
                              cudnnRNNDataDescriptor_t yDesc, void *y, cudnnTensorDescriptor_t hDesc,
                              const void *hx, void *hy, cudnnTensorDescriptor_t cDesc, const void *cx,
                              void *cy, size_t weights_size, const void *weights, size_t work_size,
                              void *work, size_t reserve_size, void *reserve) {
    (void)devSeqLengths;
    struct call call;
    call_begin(&call, __func__, handle);
    call_require(&call, (unsigned)fwdMode <= CUDNN_FWD_MODE_TRAINING, "the mode is unknown");
    struct rnn_job *job = begin_job(&call, fwdMode ? RNN_TRAINING : RNN_INFERENCE, rnnDesc, xDesc, yDesc);
    if (!job)
        return call.status;
    add_sequences(&call, job, &job->in, xDesc, x, ACCESS_READ);
    add_sequences(&call, job, &job->out, yDesc, y, ACCESS_WRITE);
    add_states(&call, job, hDesc, rnnDesc->outputs, &job->hidden_in, hx, &job->hidden_out, hy);
    if (rnnDesc->cell == CUDNN_LSTM)
        add_states(&call, job, cDesc, rnnDesc->hidden, &job->state_in, cx, &job->state_out, cy);
    return submit_job(&call, job, (struct space){weights, weights_size}, (struct space){work, work_size},
                      (struct space){reserve, reserve_size});
}

/* The backward passes find x, y and the initial states in the reserve space. */
cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                      const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t yDesc,
                                      const void *y, const void *dy, cudnnRNNDataDescriptor_t xDesc, void *dx,
                                      cudnnTensorDescriptor_t hDesc, const void *hx, const void *dhy,
                                      void *dhx, cudnnTensorDescriptor_t cDesc, const void *cx,
                                      const void *dcy, void *dcx, size_t weights_size, const void *weights,
                                      size_t work_size, void *work, size_t reserve_size, void *reserve) {
    (void)devSeqLengths, (void)y, (void)hx, (void)cx;
    struct call call;
    call_begin(&call, __func__, handle);
    struct rnn_job *job = begin_job(&call, RNN_BACKWARD_DATA, rnnDesc, xDesc, yDesc);
    if (!job)
        return call.status;
    add_sequences(&call, job, &job->in, yDesc, dy, ACCESS_READ);
    add_sequences(&call, job, &job->out, xDesc, dx, ACCESS_WRITE);
    add_states(&call, job, hDesc, rnnDesc->outputs, &job->hidden_in, dhy, &job->hidden_out, dhx);
    if (rnnDesc->cell == CUDNN_LSTM)
        add_states(&call, job, cDesc, rnnDesc->hidden, &job->state_in, dcy, &job->state_out, dcx);
    return submit_job(&call, job, (struct space){weights, weights_size}, (struct space){work, work_size},
                      (struct space){reserve, reserve_size});
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                         cudnnWgradMode_t addGrad, const int32_t devSeqLengths[],
                                         cudnnRNNDataDescriptor_t xDesc, const void *x,
                                         cudnnTensorDescriptor_t hDesc, const void *hx,
                                         cudnnRNNDataDescriptor_t yDesc, const void *y, size_t weights_size,
                                         void *gradients, size_t work_size, void *work, size_t reserve_size,
                                         void *reserve) {
    (void)devSeqLengths, (void)x, (void)hDesc, (void)hx, (void)y;
    struct call call;
    call_begin(&call, __func__, handle);
    call_require(&call, (unsigned)addGrad <= CUDNN_WGRAD_MODE_SET, "the mode is unknown");
    struct rnn_job *job = begin_job(&call, RNN_BACKWARD_WEIGHTS, rnnDesc, xDesc, yDesc);
    if (!job)
        return call.status;
    job->add = addGrad == CUDNN_WGRAD_MODE_ADD;
    return submit_job(&call, job, (struct space){gradients, weights_size}, (struct space){work, work_size},
                      (struct space){reserve, reserve_size});
}
