#include "cpu/runtime/operation.h"

#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/capture.h"
#include "cpu/runtime/staging.h"
#include "os/floating_point.h"
#include "os/threads.h"

#include <stdlib.h>
#include <string.h>

/* These two need the lock. */
static bool buffer_exists(const struct operand *operand, const void *buffer) {
    return operand_is_aligned(operand, buffer) && allocation_covers(buffer, operand->bytes);
}

static bool operand_exists(const struct operand *operand) {
    if (!operand->bytes)
        return true;
    void *pointer = operand_pointer(operand);
    if (!operand->batch)
        return buffer_exists(operand, pointer);
    if (operand->batch > SIZE_MAX / sizeof pointer || (uintptr_t)pointer % sizeof pointer ||
        !allocation_covers(pointer, operand->batch * sizeof pointer))
        return false;
    for (size_t i = 0; i < operand->batch; i++)
        if (!buffer_exists(operand, ((void **)pointer)[i]))
            return false;
    return true;
}

enum operation_status operation_run(const struct operation *operation) {
    if (os_is_last_thread()) /* OpenBLAS has shut down */
        return OPERATION_FAILED;
    os_float_mode hosts = os_use_default_float_mode();
    enum operation_status status = operation->body(operation->arguments);
    os_set_float_mode(hosts);
    return status;
}

/* Starts under the lock, and drops it. */
static enum operation_status check_and_run(const struct operation *operation) {
    size_t good = 0;
    while (good < operation->operand_count && operand_exists(&operation->operands[good]))
        good++;
    state_unlock();
    if (good < operation->operand_count)
        return operand_refuse(operation, &operation->operands[good]);
    return state_sticky() ? OPERATION_FAILED : operation_run(operation);
}

static cudaError_t replay(void *payload) {
    state_lock();
    switch (check_and_run(payload)) {
    case OPERATION_DONE: return cudaSuccess;
    case OPERATION_BAD_POINTER: return cudaErrorIllegalAddress;
    case OPERATION_NO_MEMORY: return cudaErrorMemoryAllocation;
    default: return cudaErrorLaunchFailure;
    }
}

struct operation *operation_clone(const struct operation *operation) {
    size_t operands_size = operation->operand_count * sizeof(struct operand);
    size_t header_size = sizeof *operation + operands_size;
    header_size += -header_size % _Alignof(max_align_t);
    struct operation *clone = malloc(header_size + operation->arguments_size);
    if (!clone)
        return NULL;
    struct operand *operands = (struct operand *)(clone + 1);
    char *arguments = memcpy((char *)clone + header_size, operation->arguments, operation->arguments_size);
    for (size_t i = 0; i < operation->operand_count; i++) {
        operands[i] = operation->operands[i];
        if (operands[i].bytes)
            operands[i].field = arguments + ((char *)operands[i].field - (const char *)operation->arguments);
    }
    *clone = *operation;
    clone->arguments = arguments;
    clone->operands = operands;
    return clone;
}

enum operation_status operand_refuse(const struct operation *operation, const struct operand *operand) {
    /* No address in the text: each distinct report is said once. */
    cpu_report(CPU_REPORT_BAD_ARGUMENT, operation->name,
               "%s of %zu bytes is not inside device memory, or is misaligned",
               operand->batch ? "an array of pointers, or one of its operands" : "an operand",
               operand->bytes);
    return OPERATION_BAD_POINTER;
}

enum operation_status operation_status_of(cudaError_t error) {
    switch (error) {
    case cudaSuccess: return OPERATION_DONE;
    case cudaErrorMemoryAllocation: return OPERATION_NO_MEMORY;
    case cudaErrorInvalidResourceHandle: return OPERATION_BAD_STREAM;
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureInvalidated:
    case cudaErrorStreamCaptureImplicit: return OPERATION_NOT_CAPTURABLE;
    default: return OPERATION_FAILED;
    }
}

static cudaError_t capture(const struct operation *operation) {
    struct operation *clone = operation_clone(operation);
    if (!clone)
        return cudaErrorMemoryAllocation;
    return runtime_submit(
        operation->stream,
        (struct work){.type = cudaGraphNodeTypeKernel, .run = replay, .release = free, .payload = clone});
}

enum operation_status operation_submit(const struct operation *operation) {
    if (cpu_host()->gpu_function)
        return staging_run(operation);
    struct stream *stream = NULL;
    cudaError_t error = state_enter();
    if (!error)
        error = stream_find_usable(operation->stream, &stream);
    if (!error && stream->capture && operation->writes_host)
        error = capture_invalidate(stream->capture, cudaErrorStreamCaptureUnsupported);
    if (error || stream->capture) {
        state_unlock();
        return operation_status_of(error ? error : capture(operation));
    }
    struct turn turn;
    stream_take_turn(stream, &turn);
    enum operation_status status = check_and_run(operation);
    state_lock();
    stream_end_turn(&turn);
    state_unlock();
    return status;
}
