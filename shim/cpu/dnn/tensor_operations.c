/* Add, set, scale, op and reduce. */
#include "cpu/dnn/call.h"

struct cudnnOpTensorStruct {
    cudnnOpTensorOp_t kind;
    cudnnDataType_t compute_type;
    cudnnNanPropagation_t nan;
};

struct cudnnReduceTensorStruct {
    cudnnReduceTensorOp_t kind;
    cudnnDataType_t compute_type;
    cudnnNanPropagation_t nan;
    cudnnReduceTensorIndices_t indices;
    cudnnIndicesType_t indices_type;
};

struct blending {
    struct view to, from;
    double alpha, beta;
    double value; /* stands in for `from` when that is absent */
};

enum operation_status run_pointwise(const void *arguments) {
    const struct pointwise *job = arguments;
    cudnnDataType_t widest = job->in[element_needs_f64(job->in[1].type)].type;
    arithmetic_for(job->out.type, widest)->pointwise(job);
    return OPERATION_DONE;
}

enum operation_status run_reduction(const void *arguments) {
    const struct reduction *job = arguments;
    arithmetic_for(job->in.type, job->out.type)->reduce(job);
    return OPERATION_DONE;
}

static enum operation_status run_blending(const void *arguments) {
    struct blending job = *(const struct blending *)arguments;
    const struct arithmetic *arithmetic = arithmetic_for(job.to.type, job.from.type);
    if (!job.from.rank)
        job.from = (struct view){.data = &job.value, .type = CUDNN_DATA_DOUBLE};
    arithmetic->transform(&job.to, &job.from, job.alpha, job.beta);
    return OPERATION_DONE;
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t aDesc,
                             const void *A, const void *beta, cudnnTensorDescriptor_t cDesc, void *C) {
    struct call call;
    struct blending job = {0};
    call_begin(&call, __func__, handle);
    job.alpha = call_factor(&call, alpha, TENSOR(cDesc));
    job.beta = call_factor(&call, beta, TENSOR(cDesc));
    call_input(&call, &job.from, TENSOR(aDesc), A);
    call_output(&call, &job.to, TENSOR(cDesc), C, job.beta);
    view_raise_rank(&job.from, job.from.rank, job.to.rank);
    call_require(&call, view_broadcast(&job.from, &job.to), "a dimension of A is neither 1 nor that of C");
    call_require(&call, job.from.type == job.to.type, "A and C differ in type");
    return call_submit(&call, run_blending, &job, sizeof job);
}

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t yDesc, void *y,
                             const void *valuePtr) {
    struct call call;
    struct blending job = {.alpha = 1};
    call_begin(&call, __func__, handle);
    call_output(&call, &job.to, TENSOR(yDesc), y, 0);
    job.value = call_factor(&call, valuePtr, TENSOR(yDesc));
    return call_submit(&call, run_blending, &job, sizeof job);
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t yDesc, void *y,
                               const void *alpha) {
    struct call call;
    struct blending job = {0};
    call_begin(&call, __func__, handle);
    job.alpha = call_factor(&call, alpha, TENSOR(yDesc));
    call_input(&call, &job.from, TENSOR(yDesc), y);
    call_output(&call, &job.to, TENSOR(yDesc), y, 1);
    return call_submit(&call, run_blending, &job, sizeof job);
}

cudnnStatus_t cudnnCreateOpTensorDescriptor(cudnnOpTensorDescriptor_t *opTensorDesc) {
    return create_descriptor(__func__, opTensorDesc, sizeof **opTensorDesc, NULL);
}

cudnnStatus_t cudnnDestroyOpTensorDescriptor(cudnnOpTensorDescriptor_t opTensorDesc) {
    return destroy_descriptor(opTensorDesc);
}

cudnnStatus_t cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t opTensorDesc, cudnnOpTensorOp_t kind,
                                         cudnnDataType_t compute_type, cudnnNanPropagation_t nan) {
    if (!opTensorDesc || (unsigned)kind > CUDNN_OP_TENSOR_NOT || !element_is_floating(compute_type) ||
        !is_nan_option(nan))
        return BAD_PARAM("the descriptor is NULL, or the operation, compute type or NaN option is unknown");
    *opTensorDesc = (struct cudnnOpTensorStruct){kind, compute_type, nan};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetOpTensorDescriptor(cudnnOpTensorDescriptor_t opTensorDesc, cudnnOpTensorOp_t *kind,
                                         cudnnDataType_t *compute_type, cudnnNanPropagation_t *nan) {
    if (!opTensorDesc)
        return NULL_ARGUMENT();
    GIVE(kind, opTensorDesc->kind);
    GIVE(compute_type, opTensorDesc->compute_type);
    GIVE(nan, opTensorDesc->nan);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t opTensorDesc, const void *alpha1,
                            cudnnTensorDescriptor_t aDesc, const void *A, const void *alpha2,
                            cudnnTensorDescriptor_t bDesc, const void *B, const void *beta,
                            cudnnTensorDescriptor_t cDesc, void *C) {
    static const int modes[] = {CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_MUL,  CUDNN_POINTWISE_MIN,
                                CUDNN_POINTWISE_MAX, CUDNN_POINTWISE_SQRT, POINTWISE_ONE_MINUS};
    struct call call;
    struct pointwise job = {.alpha = 1};
    call_begin(&call, __func__, handle);
    if (!call_require(&call, opTensorDesc, "the operation's descriptor is NULL"))
        return call.status;
    job.function.mode = modes[opTensorDesc->kind];
    job.function.propagate_nan = opTensorDesc->nan == CUDNN_PROPAGATE_NAN;
    job.beta = call_factor(&call, beta, TENSOR(cDesc));
    call_output(&call, &job.out, TENSOR(cDesc), C, job.beta);
    for (int i = 0; i < (opTensorDesc->kind < CUDNN_OP_TENSOR_SQRT ? 2 : 1); i++) {
        job.scale[i] = call_factor(&call, i ? alpha2 : alpha1, TENSOR(cDesc));
        call_input(&call, &job.in[i], i ? TENSOR(bDesc) : TENSOR(aDesc), i ? B : A);
        call_require(&call, view_broadcast(&job.in[i], &job.out),
                     "a dimension of A or B is neither 1 nor that of C");
    }
    return call_submit(&call, run_pointwise, &job, sizeof job);
}

cudnnStatus_t cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t *reduceTensorDesc) {
    return create_descriptor(__func__, reduceTensorDesc, sizeof **reduceTensorDesc, NULL);
}

cudnnStatus_t cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc) {
    return destroy_descriptor(reduceTensorDesc);
}

cudnnStatus_t cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnReduceTensorOp_t kind, cudnnDataType_t compute_type,
                                             cudnnNanPropagation_t nan, cudnnReduceTensorIndices_t indices,
                                             cudnnIndicesType_t indices_type) {
    if (!reduceTensorDesc || (unsigned)kind > CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS ||
        (unsigned)compute_type > CUDNN_DATA_HALF || !is_nan_option(nan) ||
        (unsigned)indices > CUDNN_REDUCE_TENSOR_FLATTENED_INDICES ||
        (unsigned)indices_type > CUDNN_8BIT_INDICES)
        return BAD_PARAM("the descriptor is NULL, or one of the settings is unknown");
    *reduceTensorDesc = (struct cudnnReduceTensorStruct){kind, compute_type, nan, indices, indices_type};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnReduceTensorOp_t *kind, cudnnDataType_t *compute_type,
                                             cudnnNanPropagation_t *nan, cudnnReduceTensorIndices_t *indices,
                                             cudnnIndicesType_t *indices_type) {
    if (!reduceTensorDesc)
        return NULL_ARGUMENT();
    GIVE(kind, reduceTensorDesc->kind);
    GIVE(compute_type, reduceTensorDesc->compute_type);
    GIVE(nan, reduceTensorDesc->nan);
    GIVE(indices, reduceTensorDesc->indices);
    GIVE(indices_type, reduceTensorDesc->indices_type);
    return CUDNN_STATUS_SUCCESS;
}

static void plan_reduction(struct call *call, struct reduction *job, cudnnReduceTensorDescriptor_t descriptor,
                           cudnnTensorDescriptor_t in, cudnnTensorDescriptor_t out) {
    *job = (struct reduction){.in = call_shape(call, TENSOR(in))};
    job->out = call_shape(call, TENSOR(out));
    struct view spread = job->out;
    call_require(call, view_broadcast(&spread, &job->in), "a dimension of C is neither 1 nor that of A");
    if (!call_require(call, descriptor, "the reduction's descriptor is NULL"))
        return;
    job->kind = descriptor->kind;
    job->propagate_nan = descriptor->nan == CUDNN_PROPAGATE_NAN;
    if (descriptor->indices == CUDNN_REDUCE_TENSOR_FLATTENED_INDICES &&
        job->kind >= CUDNN_REDUCE_TENSOR_MIN && job->kind <= CUDNN_REDUCE_TENSOR_AMAX) {
        call_support(call, descriptor->indices_type == CUDNN_32BIT_INDICES, "indices of other than 32 bits");
        job->indices = job->out;
        job->indices.type = CUDNN_DATA_INT32;
        view_pack(&job->indices, false);
    }
}

static size_t indices_bytes(const struct reduction *job) {
    return job->indices.rank ? (size_t)view_count(&job->indices) * sizeof(int32_t) : 0;
}

static cudnnStatus_t give_size(const char *function, cudnnHandle_t handle,
                               cudnnReduceTensorDescriptor_t descriptor, cudnnTensorDescriptor_t in,
                               cudnnTensorDescriptor_t out, bool of_indices, size_t *size) {
    struct call call;
    struct reduction job;
    call_begin(&call, function, handle);
    plan_reduction(&call, &job, descriptor, in, out);
    if (call_require(&call, size, "the address for the size is NULL"))
        *size = of_indices ? indices_bytes(&job) : 0;
    return call.status;
}

cudnnStatus_t cudnnGetReductionIndicesSize(cudnnHandle_t handle,
                                           cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                           cudnnTensorDescriptor_t aDesc, cudnnTensorDescriptor_t cDesc,
                                           size_t *sizeInBytes) {
    return give_size(__func__, handle, reduceTensorDesc, aDesc, cDesc, true, sizeInBytes);
}

cudnnStatus_t cudnnGetReductionWorkspaceSize(cudnnHandle_t handle,
                                             cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnTensorDescriptor_t aDesc, cudnnTensorDescriptor_t cDesc,
                                             size_t *sizeInBytes) {
    return give_size(__func__, handle, reduceTensorDesc, aDesc, cDesc, false, sizeInBytes);
}

cudnnStatus_t cudnnReduceTensor(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                void *indices, size_t indicesSizeInBytes, void *workspace,
                                size_t workspaceSizeInBytes, const void *alpha, cudnnTensorDescriptor_t aDesc,
                                const void *A, const void *beta, cudnnTensorDescriptor_t cDesc, void *C) {
    (void)workspace, (void)workspaceSizeInBytes;
    struct call call;
    struct reduction job;
    call_begin(&call, __func__, handle);
    plan_reduction(&call, &job, reduceTensorDesc, aDesc, cDesc);
    job.alpha = call_factor(&call, alpha, TENSOR(cDesc));
    job.beta = call_factor(&call, beta, TENSOR(cDesc));
    call_view(&call, &job.in, A, ACCESS_READ);
    call_view(&call, &job.out, C, output_access(job.beta));
    call_check(&call, indicesSizeInBytes >= indices_bytes(&job), CUDNN_STATUS_INVALID_VALUE,
               "the space for the indices is too small");
    if (job.indices.rank)
        call_view(&call, &job.indices, indices, ACCESS_WRITE);
    return call_submit(&call, run_reduction, &job, sizeof job);
}
