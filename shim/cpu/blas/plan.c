#include "cpu/blas/plan.h"

#include "cpu/blas/cudart.h"
#include "cpu/blas/log.h"
#include "cpu/blas/openblas.h"

#include <string.h>

static bool is_plain_host_memory(const void *pointer) {
    struct cudaPointerAttributes attributes;
    return pointer && CUDART(cudaPointerGetAttributes, &attributes, pointer) == cudaSuccess &&
           attributes.type == cudaMemoryTypeUnregistered;
}

void plan_operand(struct plan *plan, void *field, cudaDataType type, size_t bytes, enum access access,
                  size_t pointers) {
    if (!bytes || !access ||
        !plan_require(plan, bytes <= PTRDIFF_MAX && pointers <= PTRDIFF_MAX / sizeof field,
                      "an operand is larger than any memory"))
        return;
    const void *pointer;
    memcpy(&pointer, field, sizeof pointer);
    if (!plan->any_memory || !is_plain_host_memory(pointer))
        plan->operands[plan->operand_count++] =
            (struct operand){field, bytes, access, pointers, type_size(type_real_part(type))};
}

void plan_factor(struct plan *plan, struct factor *factor) {
    if (plan->idle || !plan_require(plan, factor->data, "a scalar's pointer is NULL"))
        return;
    if (plan->device_factors) {
        plan_operand(plan, &factor->data, factor->type, type_size(factor->type), ACCESS_READ, 0);
    } else {
        factor->value = factor_value(factor);
        factor->data = NULL;
    }
}

void plan_by_pointer_mode(struct plan *plan, void **field, cudaDataType type, size_t bytes,
                          enum access access) {
    plan_require(plan, *field, "a scalar's pointer is NULL");
    if (plan->device_factors)
        plan_operand(plan, field, type, bytes, access, 0);
    else
        plan->writes_host = true;
}

cublasStatus_t plan_verdict(const struct plan *plan) {
    if (plan->status == CUBLAS_STATUS_SUCCESS)
        return plan->status;
    cpu_report(plan->status == CUBLAS_STATUS_NOT_SUPPORTED ? CPU_REPORT_UNSUPPORTED : CPU_REPORT_BAD_ARGUMENT,
               plan->name, "%s", plan->complaint);
    log_error(plan->name, plan->complaint);
    return plan->status;
}

cublasStatus_t plan_submit(const struct plan *plan, cudaStream_t stream,
                           enum operation_status (*body)(const void *), const void *arguments,
                           size_t arguments_size) {
    log_call(plan->name);
    if (plan->status != CUBLAS_STATUS_SUCCESS || plan->idle)
        return plan_verdict(plan);
    if (!openblas_start(plan->name))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct operation operation = {plan->name,
                                  stream,
                                  body,
                                  arguments,
                                  arguments_size,
                                  plan->operands,
                                  plan->operand_count,
                                  plan->writes_host || plan->any_memory};
    switch (plan->on_host ? operation_run(&operation) : operation_submit(&operation)) {
    case OPERATION_DONE: return CUBLAS_STATUS_SUCCESS;
    case OPERATION_NO_MEMORY: return CUBLAS_STATUS_ALLOC_FAILED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

cublasStatus_t refuse_argument(const char *name, const char *complaint) {
    return plan_verdict(
        &(struct plan){.name = name, .status = CUBLAS_STATUS_INVALID_VALUE, .complaint = complaint});
}
