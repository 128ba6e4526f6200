#include "cpu/runtime/staging.h"

#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/machine.h"

#include <stdlib.h>

/* The GPU's cudart. It is looked up at each call, which is cheap beside the copies. */
struct gpu {
    __typeof__(cudaMemcpyAsync) *copy;
    __typeof__(cudaStreamSynchronize) *synchronize;
    __typeof__(cudaStreamIsCapturing) *is_capturing;
    __typeof__(cudaThreadExchangeStreamCaptureMode) *exchange_capture_mode;
    __typeof__(cudaPointerGetAttributes) *describe_pointer;
    __typeof__(cudaPeekAtLastError) *peek_at_error;
    __typeof__(cudaGetLastError) *clear_error;
};

/* One buffer that the body will use. */
struct piece {
    uintptr_t start, end;
    const struct operand *operand;
    void *field; /* where its host address goes */
    char *host;
};

struct stage {
    struct gpu gpu;
    const struct operation *operation;
    struct piece *pieces;
    size_t count;
    void **batches; /* the host's copies of the arrays of pointers, end to end */
    char *memory;
};

static bool find_gpu(struct gpu *gpu) {
    void *(*find)(const char *name) = cpu_host()->gpu_function;
    return (gpu->copy = find("cudaMemcpyAsync")) && (gpu->synchronize = find("cudaStreamSynchronize")) &&
           (gpu->is_capturing = find("cudaStreamIsCapturing")) &&
           (gpu->exchange_capture_mode = find("cudaThreadExchangeStreamCaptureMode")) &&
           (gpu->describe_pointer = find("cudaPointerGetAttributes")) &&
           (gpu->peek_at_error = find("cudaPeekAtLastError")) &&
           (gpu->clear_error = find("cudaGetLastError"));
}

/* The GPU's copies would take any other address for the host's, and crash on it. */
static bool gpu_knows(const struct stage *stage, uintptr_t start, size_t bytes) {
    struct cudaPointerAttributes first, last;
    return bytes <= UINTPTR_MAX - start && !stage->gpu.describe_pointer(&first, (void *)start) &&
           first.type != cudaMemoryTypeUnregistered &&
           !stage->gpu.describe_pointer(&last, (void *)(start + bytes - 1)) && last.type == first.type;
}

static enum operation_status status_of_copy(const struct stage *stage, const struct operand *operand,
                                            cudaError_t error) {
    return error == cudaErrorInvalidValue ? operand_refuse(stage->operation, operand)
                                          : operation_status_of(error);
}

static enum operation_status add_piece(struct stage *stage, const struct operand *operand, void *field) {
    uintptr_t start = (uintptr_t)operand_pointer(&(struct operand){.field = field});
    if (!operand_is_aligned(operand, (void *)start) || !gpu_knows(stage, start, operand->bytes))
        return operand_refuse(stage->operation, operand);
    stage->pieces[stage->count++] = (struct piece){start, start + operand->bytes, operand, field, NULL};
    return OPERATION_DONE;
}

static enum operation_status add_batch(struct stage *stage, const struct operand *operand) {
    void **pointers = stage->batches + stage->count, *array = operand_pointer(operand);
    size_t bytes = operand->batch * sizeof *pointers;
    if (!gpu_knows(stage, (uintptr_t)array, bytes))
        return operand_refuse(stage->operation, operand);
    cudaError_t error = stage->gpu.copy(pointers, array, bytes, cudaMemcpyDefault, stage->operation->stream);
    if (!error)
        error = stage->gpu.synchronize(stage->operation->stream);
    enum operation_status status = status_of_copy(stage, operand, error);
    for (size_t i = 0; i < operand->batch && !status; i++)
        status = add_piece(stage, operand, &pointers[i]);
    memcpy(operand->field, &pointers, sizeof pointers);
    return status;
}

static enum operation_status gather_pieces(struct stage *stage) {
    const struct operand *operands = stage->operation->operands;
    size_t total = 1;
    for (size_t i = 0; i < stage->operation->operand_count; i++)
        if (operands[i].bytes &&
            __builtin_add_overflow(total, operands[i].batch ? operands[i].batch : 1, &total))
            return OPERATION_NO_MEMORY;
    if (total > machine()->memory.total / sizeof *stage->pieces ||
        !(stage->pieces = calloc(total, sizeof *stage->pieces)) ||
        !(stage->batches = calloc(total, sizeof *stage->batches)))
        return OPERATION_NO_MEMORY;
    enum operation_status status = OPERATION_DONE;
    for (size_t i = 0; i < stage->operation->operand_count && !status; i++)
        if (operands[i].bytes)
            status = operands[i].batch ? add_batch(stage, &operands[i])
                                       : add_piece(stage, &operands[i], operands[i].field);
    return status;
}

static int by_start(const void *a, const void *b) {
    const struct piece *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

/* Lays the sorted pieces out so that each keeps its alignment and those that overlap still do, as in-place
 * operations need. Returns the bytes that it takes; without `memory` it only measures. */
static size_t lay_out(struct stage *stage, char *memory) {
    size_t used = 0;
    uintptr_t reach = 0; /* the device address that `used` stands for */
    for (struct piece *piece = stage->pieces; piece < stage->pieces + stage->count; piece++) {
        if (piece->start > reach) {
            used += (piece->start - used) % ALLOCATION_ALIGNMENT;
            reach = piece->start;
        }
        if (memory) {
            piece->host = memory + used - (reach - piece->start);
            memcpy(piece->field, &piece->host, sizeof piece->host);
        }
        if (piece->end > reach) {
            used += piece->end - reach;
            reach = piece->end;
        }
    }
    return used;
}

static cudaError_t copy_range(const struct stage *stage, const struct piece *first, uintptr_t end,
                              enum access direction) {
    void *device = (void *)first->start;
    return stage->gpu.copy(direction == ACCESS_READ ? first->host : device,
                           direction == ACCESS_READ ? device : first->host, end - first->start,
                           cudaMemcpyDefault, stage->operation->stream);
}

/* Copies the pieces from `first` that touch one another, in one go if the GPU takes them for one buffer. */
static enum operation_status copy_run(const struct stage *stage, const struct piece **cursor,
                                      enum access direction) {
    const struct piece *first = *cursor, *limit = stage->pieces + stage->count, *next = first;
    uintptr_t end = first->end;
    for (; next < limit && next->start <= end; next++)
        if ((next->operand->access & direction) && next->end > end)
            end = next->end;
    *cursor = next;
    cudaError_t error = copy_range(stage, first, end, direction);
    if (error != cudaErrorInvalidValue)
        return operation_status_of(error);
    enum operation_status status = OPERATION_DONE;
    for (const struct piece *piece = first; piece < next && !status; piece++)
        if (piece->operand->access & direction)
            status = status_of_copy(stage, piece->operand, copy_range(stage, piece, piece->end, direction));
    return status;
}

static enum operation_status copy_pieces(const struct stage *stage, enum access direction) {
    enum operation_status status = OPERATION_DONE;
    for (const struct piece *piece = stage->pieces; piece < stage->pieces + stage->count && !status;) {
        if (piece->operand->access & direction)
            status = copy_run(stage, &piece, direction);
        else
            piece++;
    }
    /* Also after a failure: the staged memory is about to be freed. */
    cudaError_t error = stage->gpu.synchronize(stage->operation->stream);
    return status ? status : operation_status_of(error);
}

static enum operation_status run_staged(struct stage *stage) {
    enum operation_status status = gather_pieces(stage);
    if (status)
        return status;
    qsort(stage->pieces, stage->count, sizeof *stage->pieces, by_start);
    size_t bytes = lay_out(stage, NULL);
    if (bytes > machine()->memory.total || !(stage->memory = malloc(bytes + ALLOCATION_ALIGNMENT)))
        return OPERATION_NO_MEMORY;
    lay_out(stage, stage->memory + -(uintptr_t)stage->memory % ALLOCATION_ALIGNMENT);
    if ((status = copy_pieces(stage, ACCESS_READ)) || (status = operation_run(stage->operation)))
        return status;
    return copy_pieces(stage, ACCESS_WRITE);
}

static enum operation_status run_unless_capturing(struct stage *stage, const struct operation *operation) {
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    enum operation_status status = operation_status_of(stage->gpu.is_capturing(operation->stream, &capture));
    if (status == OPERATION_NOT_CAPTURABLE || capture != cudaStreamCaptureStatusNone) {
        cpu_report(CPU_REPORT_UNSUPPORTED, operation->name, "stream capture while its operands are on a GPU");
        return OPERATION_NOT_CAPTURABLE;
    }
    if (status)
        return status;
    struct operation *clone = operation_clone(operation);
    if (!clone)
        return OPERATION_NO_MEMORY;
    stage->operation = clone;
    /* Waiting for this stream must not break the capture of another. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    stage->gpu.exchange_capture_mode(&mode);
    status = run_staged(stage);
    stage->gpu.exchange_capture_mode(&mode);
    free(stage->memory);
    free(stage->batches);
    free(stage->pieces);
    free(clone);
    return status;
}

enum operation_status staging_run(const struct operation *operation) {
    struct stage stage = {0};
    if (!find_gpu(&stage.gpu))
        return OPERATION_FAILED;
    bool had_error = stage.gpu.peek_at_error() != cudaSuccess;
    enum operation_status status = run_unless_capturing(&stage, operation);
    if (!had_error)
        stage.gpu.clear_error();
    return status;
}
