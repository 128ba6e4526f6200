/* Operations whose operands are on a GPU, and what both halves of the seam share. No lock is involved. */
#ifndef CUDASHIM_CPU_RUNTIME_STAGING_H
#define CUDASHIM_CPU_RUNTIME_STAGING_H

#include "cpu/runtime/operation.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Copies the operands to the host in stream order, runs the body, and copies the results back. */
enum operation_status staging_run(const struct operation *operation);

/* A copy with its own arguments and operands, in one block for free(). */
struct operation *operation_clone(const struct operation *operation);
enum operation_status operation_status_of(cudaError_t error);
/* Reports the operand, and returns OPERATION_BAD_POINTER. */
enum operation_status operand_refuse(const struct operation *operation, const struct operand *operand);

static inline void *operand_pointer(const struct operand *operand) {
    void *pointer;
    memcpy(&pointer, operand->field, sizeof pointer);
    return pointer;
}

static inline bool operand_is_aligned(const struct operand *operand, const void *buffer) {
    return !operand->alignment || ((uintptr_t)buffer & (operand->alignment - 1)) == 0;
}

#endif
