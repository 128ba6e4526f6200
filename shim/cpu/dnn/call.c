#include "cpu/dnn/call.h"

#include "cpu/module.h"
#include "os/per_thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct failure {
    const char *function, *reason;
};
OS_PER_THREAD(struct failure, last_error)

cudnnStatus_t refuse(const char *function, cudnnStatus_t status, const char *reason) {
    *last_error() = (struct failure){function, reason};
    bool unsupported = CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
    cpu_report(unsupported ? CPU_REPORT_UNSUPPORTED : CPU_REPORT_BAD_ARGUMENT, function, "%s", reason);
    return status;
}

void cudnnGetLastErrorString(char *message, size_t max_size) {
    if (!message || !max_size)
        return;
    message[0] = '\0';
    if (last_error()->reason)
        snprintf(message, max_size, "%s: %s", last_error()->function, last_error()->reason);
    last_error()->reason = NULL;
}

/* The seam has already reported these. */
static cudnnStatus_t remember(const char *function, cudnnStatus_t status, const char *reason) {
    *last_error() = (struct failure){function, reason};
    return status;
}

cudnnStatus_t status_of_operation(const char *function, enum operation_status status) {
    switch (status) {
    case OPERATION_DONE: return CUDNN_STATUS_SUCCESS;
    case OPERATION_BAD_POINTER:
        return remember(function, CUDNN_STATUS_BAD_PARAM, "an operand does not lie within device memory");
    case OPERATION_BAD_STREAM:
        return remember(function, CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH, "the handle's stream is not valid");
    case OPERATION_NO_MEMORY: return remember(function, CUDNN_STATUS_ALLOC_FAILED, "out of host memory");
    case OPERATION_NOT_CAPTURABLE:
        return remember(function, CUDNN_STATUS_NOT_SUPPORTED, "the call cannot be captured in a graph");
    default: return remember(function, CUDNN_STATUS_EXECUTION_FAILED, "the operation failed");
    }
}

cudnnStatus_t create_descriptor(const char *function, void *address, size_t size, const void *initial) {
    if (!address)
        return refuse(function, CUDNN_STATUS_BAD_PARAM, "the address for the result is NULL");
    void *descriptor = calloc(1, size);
    memcpy(address, &descriptor, sizeof descriptor);
    if (descriptor && initial)
        memcpy(descriptor, initial, size);
    return status_of_operation(function, descriptor ? OPERATION_DONE : OPERATION_NO_MEMORY);
}

cudnnStatus_t destroy_descriptor(void *descriptor) {
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

void call_begin(struct call *call, const char *name, cudnnHandle_t handle) {
    call->name = name;
    call->status = CUDNN_STATUS_SUCCESS;
    call->operand_count = 0;
    call->stream = handle ? handle->stream : NULL;
    call_require(call, handle, "the handle is NULL");
}

struct view call_shape(struct call *call, const struct tensor *tensor) {
    if (!call_require(call, tensor && tensor->view.rank, "a descriptor is NULL or was never set"))
        return (struct view){0};
    for (int axis = 0; axis < tensor->view.rank; axis++)
        call_support(call, tensor->view.stride[axis] >= 0 || tensor->view.dim[axis] == 1,
                     "a negative stride");
    call_support(call, element_size(tensor->view.type), "a vectorised type in this operation");
    call_support(call, view_within_limit(&tensor->view), "a tensor of more than 2^46 elements");
    return call->status ? (struct view){0} : tensor->view;
}

void call_memory(struct call *call, void *pointer_field, size_t bytes, enum access access) {
    void *pointer;
    memcpy(&pointer, pointer_field, sizeof pointer);
    if (call_require(call, pointer || !bytes, "a data pointer is NULL"))
        call->operands[call->operand_count++] = (struct operand){pointer_field, bytes, access, 0, 0};
}

void call_view(struct call *call, struct view *view, const void *data, enum access access) {
    if (call->status)
        return;
    size_t size = element_size(view->type);
    view->data = (void *)data;
    call_check(call, (uintptr_t)data % size == 0, CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER,
               "a data pointer is not aligned to its type");
    if (access == ACCESS_WRITE && !view_is_dense(view))
        access = ACCESS_UPDATE;
    call_memory(call, &view->data, (size_t)view_span(view) * size, access);
}

void call_input(struct call *call, struct view *view, const struct tensor *tensor, const void *data) {
    *view = call_shape(call, tensor);
    call_view(call, view, data, ACCESS_READ);
}

void call_output(struct call *call, struct view *view, const struct tensor *tensor, void *data, double beta) {
    *view = call_shape(call, tensor);
    call_view(call, view, data, output_access(beta));
}

double call_factor(struct call *call, const void *factor, const struct tensor *tensor) {
    if (!call_require(call, factor && tensor, "a scaling factor or a descriptor is NULL"))
        return 0;
    return tensor->view.type == CUDNN_DATA_DOUBLE ? *(const double *)factor : *(const float *)factor;
}

void call_alike(struct call *call, const struct view *view, const struct view *other) {
    call_require(call, view_same_shape(view, other), "the tensors differ in shape");
    call_require(call, view->type == other->type, "the tensors differ in type");
    call_support(call, element_is_floating(view->type), "an integer tensor in this operation");
}

cudnnStatus_t call_submit(struct call *call, enum operation_status (*body)(const void *), const void *job,
                          size_t size) {
    if (call->status)
        return call->status;
    struct operation operation = {.name = call->name,
                                  .stream = call->stream,
                                  .body = body,
                                  .arguments = job,
                                  .arguments_size = size,
                                  .operands = call->operands,
                                  .operand_count = call->operand_count};
    return status_of_operation(call->name, operation_submit(&operation));
}

void give_ints(int *to, const int *from, int count) {
    for (int i = 0; to && i < count; i++)
        to[i] = from[i];
}

void point_into(int **pointers, int *array, int count) {
    for (int i = 0; i < CUDNN_DIM_MAX; i++)
        pointers[i] = array && i < count ? &array[i] : NULL;
}

cudnnStatus_t give_dims(struct call *call, const struct view *shape, int count, int *const *dims) {
    call_require(call, count >= 0 && count <= shape->rank,
                 "the output has fewer dimensions than were asked for");
    for (int axis = 0; !call->status && axis < count; axis++)
        if (call_require(call, dims[axis], "an address for the result is NULL"))
            *dims[axis] = (int)shape->dim[axis];
    return call->status;
}
