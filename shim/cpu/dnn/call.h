/* One API call, from checking its arguments to submitting its work.
 *
 * The first failed check decides the status and the later ones are ignored, so a function can list its checks
 * without a branch after each. An operand that failed is left absent. */
#ifndef CUDASHIM_CPU_DNN_CALL_H
#define CUDASHIM_CPU_DNN_CALL_H

#include "cpu/dnn/descriptors.h"
#include "cpu/runtime/operation.h"

#define CALL_OPERANDS 16

struct call {
    const char *name;
    cudnnStatus_t status;
    cudaStream_t stream;
    size_t operand_count;
    struct operand operands[CALL_OPERANDS];
};

/* Reports the reason, keeps it for cudnnGetLastErrorString, and returns the status. */
cudnnStatus_t refuse(const char *function, cudnnStatus_t status, const char *reason);
#define BAD_PARAM(reason) refuse(__func__, CUDNN_STATUS_BAD_PARAM, reason)
#define NOT_SUPPORTED(reason) refuse(__func__, CUDNN_STATUS_NOT_SUPPORTED, reason)
#define NULL_ARGUMENT() BAD_PARAM("an argument is NULL")

cudnnStatus_t status_of_operation(const char *function, enum operation_status status);

/* Makes a zeroed descriptor, or a copy of `initial`. */
cudnnStatus_t create_descriptor(const char *function, void *address, size_t size, const void *initial);
cudnnStatus_t destroy_descriptor(void *descriptor);

void call_begin(struct call *call, const char *name, cudnnHandle_t handle);

/* These three return whether the call is still good. */
static inline bool call_check(struct call *call, bool condition, cudnnStatus_t status,
                              const char *otherwise) {
    if (!condition && !call->status)
        call->status = refuse(call->name, status, otherwise);
    return condition && !call->status;
}

static inline bool call_require(struct call *call, bool condition, const char *otherwise) {
    return call_check(call, condition, CUDNN_STATUS_BAD_PARAM, otherwise);
}

static inline bool call_support(struct call *call, bool condition, const char *otherwise) {
    return call_check(call, condition, CUDNN_STATUS_NOT_SUPPORTED, otherwise);
}

/* The shape that a descriptor gives, if an operation can use it. */
struct view call_shape(struct call *call, const struct tensor *tensor);

/* Makes memory an operand. The pointer or view must lie inside the job that is submitted. */
void call_memory(struct call *call, void *pointer_field, size_t bytes, enum access access);
void call_view(struct call *call, struct view *view, const void *data, enum access access);
void call_input(struct call *call, struct view *view, const struct tensor *tensor, const void *data);
void call_output(struct call *call, struct view *view, const struct tensor *tensor, void *data, double beta);

/* An alpha or a beta: a double for f64 tensors, and a float for all others. */
double call_factor(struct call *call, const void *factor, const struct tensor *tensor);

/* Requires a floating-point type, and that `other` has the same type and shape. */
void call_alike(struct call *call, const struct view *view, const struct view *other);

cudnnStatus_t call_submit(struct call *call, enum operation_status (*body)(const void *), const void *job,
                          size_t size);

static inline enum access output_access(double beta) {
    return beta == 0 ? ACCESS_WRITE : ACCESS_UPDATE;
}

/* For getters. A NULL array is left alone by give_ints, and refused by give_dims. */
void give_ints(int *to, const int *from, int count);
void point_into(int **pointers, int *array, int count);
cudnnStatus_t give_dims(struct call *call, const struct view *shape, int count, int *const *dims);

/* Bodies that several calls share. */
enum operation_status run_pointwise(const void *job);
enum operation_status run_reduction(const void *job);

#endif
