/* Batch normalisation. The Ex forms need neither workspace nor reserve: the backward pass reads y instead. */
#include "cpu/dnn/call.h"

static cudnnDataType_t parameter_type(cudnnDataType_t type) {
    return type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT;
}

static struct view parameter_shape(const struct view *x, cudnnBatchNormMode_t mode) {
    struct view shape = *x;
    shape.type = parameter_type(x->type);
    for (int axis = 0; axis < x->rank; axis++)
        if (axis == 0 || (axis > 1 && mode != CUDNN_BATCHNORM_PER_ACTIVATION))
            shape.dim[axis] = 1;
    return shape;
}

static bool is_mode(cudnnBatchNormMode_t mode) {
    return (unsigned)mode <= CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
}

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derivedBnDesc,
                                            cudnnTensorDescriptor_t xDesc, cudnnBatchNormMode_t mode) {
    if (!xDesc || !is_mode(mode))
        return BAD_PARAM("a descriptor is NULL, or the mode is unknown");
    struct view shape = parameter_shape(&xDesc->tensor.view, mode);
    return tensor_set_dense(__func__, TENSOR(derivedBnDesc), CUDNN_TENSOR_NCHW, shape.type, shape.rank,
                            shape.dim);
}

static void check_fusion(struct call *call, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
                         cudnnActivationDescriptor_t activation) {
    call_require(call, is_mode(mode) && (unsigned)ops <= CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION,
                 "the mode or the operations are unknown");
    if (ops != CUDNN_BATCHNORM_OPS_BN && call_require(call, activation, "the activation descriptor is NULL"))
        call_support(call, activation->mode != CUDNN_ACTIVATION_SWISH,
                     "swish fused with batch normalisation");
}

/* What all the passes share: x, the scale and epsilon. */
static void begin(struct call *call, struct normalization *job, cudnnBatchNormMode_t mode,
                  cudnnTensorDescriptor_t xDesc, const void *x, cudnnTensorDescriptor_t parameters,
                  const void *scale, double epsilon) {
    job->epsilon = epsilon;
    job->activation.mode = CUDNN_POINTWISE_IDENTITY;
    call_require(call, is_mode(mode), "the mode is unknown");
    call_require(call, epsilon >= CUDNN_BN_MIN_EPSILON, "epsilon is negative");
    call_input(call, &job->x, TENSOR(xDesc), x);
    call_input(call, &job->scale, TENSOR(parameters), scale);
    struct view expected = parameter_shape(&job->x, mode);
    call_require(call, view_same_shape(&job->scale, &expected) && job->scale.type == expected.type,
                 "the parameters' descriptor is not the one that cudnnDeriveBNTensorDescriptor gives");
}

static void add_parameter(struct call *call, const struct normalization *job, struct view *view,
                          const void *data, enum access access) {
    *view = job->scale;
    view->data = NULL;
    call_view(call, view, data, access);
}

static void add_saved(struct call *call, struct normalization *job, const void *mean, const void *inverse,
                      enum access access) {
    if (call_require(call, !mean == !inverse, "only one of the saved mean and inverse variance is given") &&
        mean) {
        add_parameter(call, job, &job->saved_mean, mean, access);
        add_parameter(call, job, &job->saved_inverse, inverse, access);
    }
}

static void add_like_x(struct call *call, const struct normalization *job, struct view *view,
                       cudnnTensorDescriptor_t descriptor, const void *data, enum access access) {
    *view = call_shape(call, TENSOR(descriptor));
    call_alike(call, &job->x, view);
    call_view(call, view, data, access);
}

static void add_result(struct call *call, struct normalization *job, struct view *view, const void *alpha,
                       const void *beta, cudnnTensorDescriptor_t descriptor, void *data) {
    job->alpha = call_factor(call, alpha, TENSOR(descriptor));
    job->beta = call_factor(call, beta, TENSOR(descriptor));
    add_like_x(call, job, view, descriptor, data, output_access(job->beta));
}

static enum operation_status run_normalization(const void *arguments) {
    const struct normalization *job = arguments;
    arithmetic_for(job->x.type, job->scale.type)->normalize(job);
    return OPERATION_DONE;
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                      const void *alpha, const void *beta,
                                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                                      cudnnTensorDescriptor_t yDesc, void *y,
                                                      cudnnTensorDescriptor_t parameters, const void *scale,
                                                      const void *bias, const void *mean,
                                                      const void *variance, double epsilon) {
    struct call call;
    struct normalization job = {.pass = NORMALIZE_INFERENCE};
    call_begin(&call, __func__, handle);
    begin(&call, &job, mode, xDesc, x, parameters, scale, epsilon);
    add_result(&call, &job, &job.y, alpha, beta, yDesc, y);
    add_parameter(&call, &job, &job.bias, bias, ACCESS_READ);
    add_parameter(&call, &job, &job.mean, mean, ACCESS_READ);
    add_parameter(&call, &job, &job.variance, variance, ACCESS_READ);
    return call_submit(&call, run_normalization, &job, sizeof job);
}

static cudnnStatus_t submit_training(struct call *call, struct normalization *job, const void *bias,
                                     double factor, void *mean, void *variance, void *saved_mean,
                                     void *saved_inverse) {
    job->average_factor = factor;
    add_parameter(call, job, &job->bias, bias, ACCESS_READ);
    if (mean)
        add_parameter(call, job, &job->mean, mean, ACCESS_UPDATE);
    if (variance)
        add_parameter(call, job, &job->variance, variance, ACCESS_UPDATE);
    add_saved(call, job, saved_mean, saved_inverse, ACCESS_WRITE);
    return call_submit(call, run_normalization, job, sizeof *job);
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t xDesc, const void *x, cudnnTensorDescriptor_t yDesc, void *y,
    cudnnTensorDescriptor_t parameters, const void *scale, const void *bias, double factor, void *mean,
    void *variance, double epsilon, void *saved_mean, void *saved_inverse) {
    struct call call;
    struct normalization job = {.pass = NORMALIZE_TRAINING};
    call_begin(&call, __func__, handle);
    begin(&call, &job, mode, xDesc, x, parameters, scale, epsilon);
    add_result(&call, &job, &job.y, alpha, beta, yDesc, y);
    return submit_training(&call, &job, bias, factor, mean, variance, saved_mean, saved_inverse);
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void *alpha,
    const void *beta, cudnnTensorDescriptor_t xDesc, const void *x, cudnnTensorDescriptor_t zDesc,
    const void *z, cudnnTensorDescriptor_t yDesc, void *y, cudnnTensorDescriptor_t parameters,
    const void *scale, const void *bias, double factor, void *mean, void *variance, double epsilon,
    void *saved_mean, void *saved_inverse, cudnnActivationDescriptor_t activation, void *workspace,
    size_t workspace_size, void *reserve, size_t reserve_size) {
    (void)workspace, (void)workspace_size, (void)reserve, (void)reserve_size;
    struct call call;
    struct normalization job = {.pass = NORMALIZE_TRAINING};
    call_begin(&call, __func__, handle);
    check_fusion(&call, mode, ops, activation);
    begin(&call, &job, mode, xDesc, x, parameters, scale, epsilon);
    add_result(&call, &job, &job.y, alpha, beta, yDesc, y);
    if (!call.status && ops != CUDNN_BATCHNORM_OPS_BN)
        job.activation = activation_forward(activation);
    if (ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)
        add_like_x(&call, &job, &job.z, zDesc, z, ACCESS_READ);
    return submit_training(&call, &job, bias, factor, mean, variance, saved_mean, saved_inverse);
}

static cudnnStatus_t submit_backward(struct call *call, struct normalization *job, const void *alpha,
                                     const void *beta, cudnnTensorDescriptor_t dyDesc, const void *dy,
                                     void *dscale, void *dbias, const void *saved_mean,
                                     const void *saved_inverse) {
    job->parameter_alpha = call_factor(call, alpha, TENSOR(dyDesc));
    job->parameter_beta = call_factor(call, beta, TENSOR(dyDesc));
    add_like_x(call, job, &job->dy, dyDesc, dy, ACCESS_READ);
    add_parameter(call, job, &job->dscale, dscale, output_access(job->parameter_beta));
    add_parameter(call, job, &job->dbias, dbias, output_access(job->parameter_beta));
    add_saved(call, job, saved_mean, saved_inverse, ACCESS_READ);
    return call_submit(call, run_normalization, job, sizeof *job);
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    const void *parameter_alpha, const void *parameter_beta, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnTensorDescriptor_t dyDesc, const void *dy, cudnnTensorDescriptor_t dxDesc, void *dx,
    cudnnTensorDescriptor_t parameters, const void *scale, void *dscale, void *dbias, double epsilon,
    const void *saved_mean, const void *saved_inverse) {
    struct call call;
    struct normalization job = {.pass = NORMALIZE_BACKWARD};
    call_begin(&call, __func__, handle);
    begin(&call, &job, mode, xDesc, x, parameters, scale, epsilon);
    add_result(&call, &job, &job.dx, alpha, beta, dxDesc, dx);
    return submit_backward(&call, &job, parameter_alpha, parameter_beta, dyDesc, dy, dscale, dbias,
                           saved_mean, saved_inverse);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void *alpha,
    const void *beta, const void *parameter_alpha, const void *parameter_beta, cudnnTensorDescriptor_t xDesc,
    const void *x, cudnnTensorDescriptor_t yDesc, const void *y, cudnnTensorDescriptor_t dyDesc,
    const void *dy, cudnnTensorDescriptor_t dzDesc, void *dz, cudnnTensorDescriptor_t dxDesc, void *dx,
    cudnnTensorDescriptor_t parameters, const void *scale, const void *bias, void *dscale, void *dbias,
    double epsilon, const void *saved_mean, const void *saved_inverse, cudnnActivationDescriptor_t activation,
    void *workspace, size_t workspace_size, void *reserve, size_t reserve_size) {
    (void)bias, (void)workspace, (void)workspace_size, (void)reserve, (void)reserve_size;
    struct call call;
    struct normalization job = {.pass = NORMALIZE_BACKWARD};
    call_begin(&call, __func__, handle);
    check_fusion(&call, mode, ops, activation);
    begin(&call, &job, mode, xDesc, x, parameters, scale, epsilon);
    add_result(&call, &job, &job.dx, alpha, beta, dxDesc, dx);
    if (!call.status && ops != CUDNN_BATCHNORM_OPS_BN) {
        job.activation = activation_backward(activation);
        add_like_x(&call, &job, &job.y, yDesc, y, ACCESS_READ);
    }
    if (ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)
        add_like_x(&call, &job, &job.dz, dzDesc, dz, ACCESS_WRITE);
    return submit_backward(&call, &job, parameter_alpha, parameter_beta, dyDesc, dy, dscale, dbias,
                           saved_mean, saved_inverse);
}

static cudnnStatus_t give_no_space(const char *function, cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                   cudnnBatchNormOps_t ops, cudnnActivationDescriptor_t activation,
                                   cudnnTensorDescriptor_t xDesc, size_t *size) {
    struct call call;
    call_begin(&call, function, handle);
    check_fusion(&call, mode, ops, activation);
    call_shape(&call, TENSOR(xDesc));
    if (call_require(&call, size, "the address for the size is NULL"))
        *size = 0;
    return call.status;
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, cudnnTensorDescriptor_t xDesc,
    cudnnTensorDescriptor_t zDesc, cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t parameters,
    cudnnActivationDescriptor_t activation, size_t *size) {
    (void)zDesc, (void)yDesc, (void)parameters;
    return give_no_space(__func__, handle, mode, ops, activation, xDesc, size);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, cudnnTensorDescriptor_t xDesc,
    cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t dyDesc, cudnnTensorDescriptor_t dzDesc,
    cudnnTensorDescriptor_t dxDesc, cudnnTensorDescriptor_t parameters,
    cudnnActivationDescriptor_t activation, size_t *size) {
    (void)yDesc, (void)dyDesc, (void)dzDesc, (void)dxDesc, (void)parameters;
    return give_no_space(__func__, handle, mode, ops, activation, xDesc, size);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t xDesc, size_t *size) {
    return give_no_space(__func__, handle, mode, ops, activation, xDesc, size);
}
