/* The seam between a library call (cuBLAS, cuDNN, cuRAND) and the memory and stream that it works on.
 *
 * A call checks its arguments, copies them into one flat struct and submits it. The seam checks each device
 * pointer, then runs the body: at once, at each launch of a graph if the stream is capturing, or on staged
 * copies if device memory is on a GPU. */
#ifndef CUDASHIM_CPU_RUNTIME_OPERATION_H
#define CUDASHIM_CPU_RUNTIME_OPERATION_H

#include <driver_types.h>
#include <stddef.h>

enum access { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_UPDATE = ACCESS_READ | ACCESS_WRITE };

/* A device pointer inside the arguments. With bytes == 0 it is left alone.
 * ACCESS_WRITE promises that every byte is written; an output with gaps is ACCESS_UPDATE. */
struct operand {
    void *field; /* the address of the pointer, inside the arguments */
    size_t bytes;
    enum access access;
    size_t batch;     /* if not 0, the pointer leads to this many device pointers, each to `bytes` bytes */
    size_t alignment; /* of those bytes: a power of two, or 0 if the caller has checked it */
};

enum operation_status {
    OPERATION_DONE,
    OPERATION_BAD_POINTER,
    OPERATION_BAD_STREAM,
    OPERATION_NO_MEMORY,
    OPERATION_NOT_CAPTURABLE,
    OPERATION_FAILED,
};

struct operation {
    const char *name; /* the API function, for reports */
    cudaStream_t stream;
    /* Sees a copy of the arguments in which every operand is host memory. */
    enum operation_status (*body)(const void *arguments);
    const void *arguments;
    size_t arguments_size;
    const struct operand *operands;
    size_t operand_count;
    _Bool writes_host; /* the body stores a result in host memory, so it cannot be captured */
};

enum operation_status operation_submit(const struct operation *operation);

/* Runs the body at once, on operands that are host memory. */
enum operation_status operation_run(const struct operation *operation);

#endif
