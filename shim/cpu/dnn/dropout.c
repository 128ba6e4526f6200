#include "cpu/dnn/dropout.h"

#include "cpu/parallel.h"

#include <string.h>

#define MASK_BYTES_PER_TASK 4096

struct generator {
    uint64_t key, counter;
};

_Static_assert(sizeof(struct generator) == DROPOUT_STATE_BYTES, "the states hold one generator");

struct draw {
    struct generator generator;
    uint64_t threshold;
    uint8_t *mask;
    int64_t bytes;
};

struct dropout {
    struct cudnnDropoutStruct descriptor; /* its states are NULL in the backward pass */
    struct view from, to;
    uint8_t *mask;
};

/* The output function of SplitMix64. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

static void draw_task(void *context, size_t task, int worker) {
    const struct draw draw = *(const struct draw *)context;
    (void)worker;
    int64_t first = (int64_t)task * MASK_BYTES_PER_TASK;
    for (int64_t byte = first; byte < smaller(first + MASK_BYTES_PER_TASK, draw.bytes); byte++) {
        unsigned kept = 0;
        for (unsigned pair = 0; pair < 4; pair++) {
            uint64_t position = draw.generator.counter + 4 * (uint64_t)byte + pair;
            uint64_t bits = scramble(draw.generator.key + position * 0x9e3779b97f4a7c15u);
            kept = kept << 2 | (bits >> 32 >= draw.threshold) << 1 | ((bits & UINT32_MAX) >= draw.threshold);
        }
        draw.mask[byte] = (uint8_t)kept;
    }
}

void dropout_draw(void *states, float probability, uint8_t *mask, int64_t elements) {
    struct draw draw = {
        .threshold = (uint64_t)(probability * 0x1p32), .mask = mask, .bytes = dropout_mask_bytes(elements)};
    memcpy(&draw.generator, states, sizeof draw.generator);
    parallel_for((size_t)divide_up(draw.bytes, MASK_BYTES_PER_TASK), draw_task, &draw);
    draw.generator.counter += 4 * (uint64_t)draw.bytes;
    memcpy(states, &draw.generator, sizeof draw.generator);
}

void dropout_apply(const struct view *to, const struct view *from, float probability, const uint8_t *mask) {
    arithmetic_for(to->type, from->type)->mask(to, from, mask, probability < 1 ? 1 / (1.0 - probability) : 0);
}

cudnnStatus_t cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t *dropoutDesc) {
    return create_descriptor(__func__, dropoutDesc, sizeof **dropoutDesc, NULL);
}

cudnnStatus_t cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc) {
    return destroy_descriptor(dropoutDesc);
}

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t handle, size_t *sizeInBytes) {
    if (!handle || !sizeInBytes)
        return NULL_ARGUMENT();
    *sizeInBytes = DROPOUT_STATE_BYTES;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDropoutGetReserveSpaceSize(cudnnTensorDescriptor_t xdesc, size_t *sizeInBytes) {
    if (!xdesc || !sizeInBytes)
        return NULL_ARGUMENT();
    *sizeInBytes = (size_t)dropout_mask_bytes(view_count(&xdesc->tensor.view));
    return CUDNN_STATUS_SUCCESS;
}

static enum operation_status run_seeding(const void *arguments) {
    const struct cudnnDropoutStruct *job = arguments;
    memcpy(job->states, &(struct generator){scramble(job->seed), 0}, DROPOUT_STATE_BYTES);
    return OPERATION_DONE;
}

static cudnnStatus_t set_dropout(const char *function, cudnnDropoutDescriptor_t descriptor,
                                 cudnnHandle_t handle, struct cudnnDropoutStruct settings, size_t size,
                                 bool seeds) {
    struct call call;
    call_begin(&call, function, handle);
    if (!call_require(&call, descriptor && settings.probability >= 0 && settings.probability <= 1,
                      "the descriptor is NULL, or the probability is not between 0 and 1") ||
        !call_require(&call, !settings.states || size >= DROPOUT_STATE_BYTES,
                      "the space for the states is too small"))
        return call.status;
    if (settings.states && seeds) {
        call_memory(&call, &settings.states, DROPOUT_STATE_BYTES, ACCESS_WRITE);
        call.status = call_submit(&call, run_seeding, &settings, sizeof settings);
    }
    /* Without states only the probability changes. */
    if (!settings.states)
        settings.states = descriptor->states;
    if (!call.status)
        *descriptor = settings;
    return call.status;
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc, cudnnHandle_t handle,
                                        float dropout, void *states, size_t stateSizeInBytes,
                                        unsigned long long seed) {
    return set_dropout(__func__, dropoutDesc, handle, (struct cudnnDropoutStruct){dropout, states, seed},
                       stateSizeInBytes, true);
}

cudnnStatus_t cudnnRestoreDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc, cudnnHandle_t handle,
                                            float dropout, void *states, size_t stateSizeInBytes,
                                            unsigned long long seed) {
    return set_dropout(__func__, dropoutDesc, handle, (struct cudnnDropoutStruct){dropout, states, seed},
                       stateSizeInBytes, false);
}

cudnnStatus_t cudnnGetDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc, cudnnHandle_t handle,
                                        float *dropout, void **states, unsigned long long *seed) {
    if (!dropoutDesc || !handle)
        return NULL_ARGUMENT();
    GIVE(dropout, dropoutDesc->probability);
    GIVE(states, dropoutDesc->states);
    GIVE(seed, dropoutDesc->seed);
    return CUDNN_STATUS_SUCCESS;
}

static enum operation_status run_dropout(const void *arguments) {
    const struct dropout *job = arguments;
    if (job->descriptor.states)
        dropout_draw(job->descriptor.states, job->descriptor.probability, job->mask, view_count(&job->to));
    dropout_apply(&job->to, &job->from, job->descriptor.probability, job->mask);
    return OPERATION_DONE;
}

static cudnnStatus_t submit_dropout(const char *function, cudnnHandle_t handle,
                                    cudnnDropoutDescriptor_t descriptor, const struct tensor *from,
                                    const void *from_data, const struct tensor *to, void *to_data,
                                    void *reserve, size_t reserve_size, bool forward) {
    struct call call;
    struct dropout job = {.mask = reserve};
    call_begin(&call, function, handle);
    if (!call_require(&call, descriptor, "the dropout descriptor is NULL"))
        return call.status;
    job.descriptor.probability = descriptor->probability;
    call_input(&call, &job.from, from, from_data);
    call_output(&call, &job.to, to, to_data, 0);
    call_alike(&call, &job.to, &job.from);
    size_t bytes = (size_t)dropout_mask_bytes(view_count(&job.to));
    call_require(&call, reserve_size >= bytes, "the reserve space is too small");
    call_memory(&call, &job.mask, bytes, forward ? ACCESS_WRITE : ACCESS_READ);
    if (forward) {
        job.descriptor.states = descriptor->states;
        call_require(&call, descriptor->states, "the dropout descriptor has no states");
        call_memory(&call, &job.descriptor.states, DROPOUT_STATE_BYTES, ACCESS_UPDATE);
    }
    return call_submit(&call, run_dropout, &job, sizeof job);
}

cudnnStatus_t cudnnDropoutForward(cudnnHandle_t handle, cudnnDropoutDescriptor_t dropoutDesc,
                                  cudnnTensorDescriptor_t xdesc, const void *x, cudnnTensorDescriptor_t ydesc,
                                  void *y, void *reserve, size_t reserve_size) {
    return submit_dropout(__func__, handle, dropoutDesc, TENSOR(xdesc), x, TENSOR(ydesc), y, reserve,
                          reserve_size, true);
}

cudnnStatus_t cudnnDropoutBackward(cudnnHandle_t handle, cudnnDropoutDescriptor_t dropoutDesc,
                                   cudnnTensorDescriptor_t dydesc, const void *dy,
                                   cudnnTensorDescriptor_t dxdesc, void *dx, void *reserve,
                                   size_t reserve_size) {
    return submit_dropout(__func__, handle, dropoutDesc, TENSOR(dydesc), dy, TENSOR(dxdesc), dx, reserve,
                          reserve_size, false);
}
