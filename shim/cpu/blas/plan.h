/* Gathers the verdict on a call's arguments and the list of its operands, then submits it. */
#ifndef CUDASHIM_CPU_BLAS_PLAN_H
#define CUDASHIM_CPU_BLAS_PLAN_H

#include "cpu/blas/handle.h"
#include "cpu/blas/scalar.h"
#include "cpu/runtime/operation.h"

#define UNSERVED_TYPES "this combination of data types"

struct plan {
    const char *name;
    cublasStatus_t status; /* of the first complaint */
    const char *complaint;
    bool device_factors; /* the pointer mode */
    bool any_memory;     /* operands may be plain host memory */
    bool idle;           /* there is nothing to do, and pointers are not looked at */
    bool on_host;        /* no device memory is involved, so the stream is not either */
    bool writes_host;
    size_t operand_count;
    struct operand operands[20];
};

/* alpha or beta. Once it has been read, `data` is NULL and `value` holds it. */
struct factor {
    const void *data;
    cudaDataType type;
    scalar value;
};

static inline void plan_start(struct plan *plan, const char *name, bool device_factors) {
    plan->name = name;
    plan->status = CUBLAS_STATUS_SUCCESS;
    plan->device_factors = device_factors;
    plan->any_memory = plan->idle = plan->on_host = plan->writes_host = false;
    plan->operand_count = 0;
}

static inline bool plan_demand(struct plan *plan, bool condition, cublasStatus_t status,
                               const char *complaint) {
    if (!condition && plan->status == CUBLAS_STATUS_SUCCESS)
        plan->status = status, plan->complaint = complaint;
    return plan->status == CUBLAS_STATUS_SUCCESS;
}

/* Each returns whether the call is still sound. */
static inline bool plan_require(struct plan *plan, bool condition, const char *complaint) {
    return plan_demand(plan, condition, CUBLAS_STATUS_INVALID_VALUE, complaint);
}

static inline bool plan_support(struct plan *plan, bool condition, const char *unserved_use) {
    return plan_demand(plan, condition, CUBLAS_STATUS_NOT_SUPPORTED, unserved_use);
}

/* a * b + c, or SIZE_MAX if that is too great. */
static inline size_t saturating(size_t a, size_t b, size_t c) {
    size_t result;
    return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ? SIZE_MAX
                                                                                               : result;
}

/* The elements from the first to the last of `count` runs of `length`, whose starts are `step` apart. */
static inline size_t extent(size_t length, int64_t count, int64_t step) {
    return length && count > 0 ? saturating(count - 1, step < 0 ? -(size_t)step : (size_t)step, length) : 0;
}

/* `field` is the address of a device pointer within the arguments. It must be aligned for the type. */
void plan_operand(struct plan *plan, void *field, cudaDataType type, size_t bytes, enum access access,
                  size_t pointers);
/* Reads a host factor now, and a device factor when the body runs. */
void plan_factor(struct plan *plan, struct factor *factor);
/* A few numbers that lie where the pointer mode says. */
void plan_by_pointer_mode(struct plan *plan, void **field, cudaDataType type, size_t bytes,
                          enum access access);

static inline scalar factor_value(const struct factor *factor) {
    return factor->data ? scalar_load(factor->type, factor->data) : factor->value;
}

/* Reports the complaint, if there is one. */
cublasStatus_t plan_verdict(const struct plan *plan);
cublasStatus_t plan_submit(const struct plan *plan, cudaStream_t stream,
                           enum operation_status (*body)(const void *), const void *arguments,
                           size_t arguments_size);

/* The status for a call that is refused before it has a plan. */
cublasStatus_t refuse_argument(const char *name, const char *complaint);

#endif
