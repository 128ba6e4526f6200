/* Activations and softmax. */
#include "cpu/dnn/call.h"

#include <math.h>

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *activationDesc) {
    return create_descriptor(__func__, activationDesc, sizeof **activationDesc,
                             &(struct cudnnActivationStruct){.swish_beta = 1});
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activationDesc) {
    return destroy_descriptor(activationDesc);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activationDesc,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t reluNanOpt,
                                           double coef) {
    if (!activationDesc || (unsigned)mode > CUDNN_ACTIVATION_SWISH || !is_nan_option(reluNanOpt))
        return BAD_PARAM("the descriptor is NULL, or the mode or NaN option is unknown");
    *activationDesc = (struct cudnnActivationStruct){mode, reluNanOpt, coef, activationDesc->swish_beta};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t activationDesc,
                                           cudnnActivationMode_t *mode, cudnnNanPropagation_t *reluNanOpt,
                                           double *coef) {
    if (!activationDesc)
        return NULL_ARGUMENT();
    GIVE(mode, activationDesc->mode);
    GIVE(reluNanOpt, activationDesc->nan);
    GIVE(coef, activationDesc->coefficient);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t activationDesc,
                                                    double swish_beta) {
    if (!activationDesc)
        return NULL_ARGUMENT();
    activationDesc->swish_beta = swish_beta;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t activationDesc,
                                                    double *swish_beta) {
    if (!activationDesc || !swish_beta)
        return NULL_ARGUMENT();
    *swish_beta = activationDesc->swish_beta;
    return CUDNN_STATUS_SUCCESS;
}

static const struct {
    int forward, backward;
} activation_modes[] = {
    [CUDNN_ACTIVATION_SIGMOID] = {CUDNN_POINTWISE_SIGMOID_FWD, POINTWISE_SIGMOID_BWD_FROM_Y},
    [CUDNN_ACTIVATION_RELU] = {CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_RELU_BWD},
    [CUDNN_ACTIVATION_TANH] = {CUDNN_POINTWISE_TANH_FWD, POINTWISE_TANH_BWD_FROM_Y},
    [CUDNN_ACTIVATION_CLIPPED_RELU] = {CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_RELU_BWD},
    [CUDNN_ACTIVATION_ELU] = {CUDNN_POINTWISE_ELU_FWD, POINTWISE_ELU_BWD_FROM_Y},
    [CUDNN_ACTIVATION_IDENTITY] = {CUDNN_POINTWISE_IDENTITY, CUDNN_POINTWISE_IDENTITY},
    [CUDNN_ACTIVATION_SWISH] = {CUDNN_POINTWISE_SWISH_FWD, CUDNN_POINTWISE_SWISH_BWD},
};

struct function activation_forward(const struct cudnnActivationStruct *activation) {
    bool swish = activation->mode == CUDNN_ACTIVATION_SWISH;

    return (struct function){
        .mode = activation_modes[activation->mode].forward,
        .propagate_nan = activation->nan == CUDNN_PROPAGATE_NAN,
        .upper = activation->mode == CUDNN_ACTIVATION_CLIPPED_RELU ? activation->coefficient : INFINITY,
        .coefficient = swish ? activation->swish_beta : activation->coefficient};
}

struct function activation_backward(const struct cudnnActivationStruct *activation) {
    struct function function = activation_forward(activation);
    function.mode = activation_modes[activation->mode].backward;
    return function;
}

static void begin_activation(struct call *call, struct pointwise *job, cudnnActivationDescriptor_t activation,
                             const void *alpha, const void *beta, const struct tensor *tensor, void *output) {
    *job = (struct pointwise){.scale = {1, 1}};
    if (call_require(call, activation, "the activation descriptor is NULL"))
        call_require(call, activation->mode != CUDNN_ACTIVATION_IDENTITY,
                     "IDENTITY is only for cudnnConvolutionBiasActivationForward");
    job->alpha = call_factor(call, alpha, tensor);
    job->beta = call_factor(call, beta, tensor);
    call_output(call, &job->out, tensor, output, job->beta);
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t activationDesc,
                                     const void *alpha, cudnnTensorDescriptor_t xDesc, const void *x,
                                     const void *beta, cudnnTensorDescriptor_t yDesc, void *y) {
    struct call call;
    struct pointwise job;
    call_begin(&call, __func__, handle);
    begin_activation(&call, &job, activationDesc, alpha, beta, TENSOR(yDesc), y);
    call_input(&call, &job.in[0], TENSOR(xDesc), x);
    call_alike(&call, &job.out, &job.in[0]);
    if (!call.status)
        job.function = activation_forward(activationDesc);
    return call_submit(&call, run_pointwise, &job, sizeof job);
}

cudnnStatus_t cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t activationDesc,
                                      const void *alpha, cudnnTensorDescriptor_t yDesc, const void *y,
                                      cudnnTensorDescriptor_t dyDesc, const void *dy,
                                      cudnnTensorDescriptor_t xDesc, const void *x, const void *beta,
                                      cudnnTensorDescriptor_t dxDesc, void *dx) {
    struct call call;
    struct pointwise job;
    call_begin(&call, __func__, handle);
    begin_activation(&call, &job, activationDesc, alpha, beta, TENSOR(dxDesc), dx);
    if (call.status)
        return call.status;
    job.function = activation_backward(activationDesc);
    bool from_x =
        job.function.mode == CUDNN_POINTWISE_RELU_BWD || job.function.mode == CUDNN_POINTWISE_SWISH_BWD;
    call_input(&call, &job.in[0], TENSOR(dyDesc), dy);
    call_input(&call, &job.in[1], from_x ? TENSOR(xDesc) : TENSOR(yDesc), from_x ? x : y);
    struct view unread = call_shape(&call, from_x ? TENSOR(yDesc) : TENSOR(xDesc));
    call_alike(&call, &job.out, &job.in[0]);
    call_alike(&call, &job.out, &job.in[1]);
    call_alike(&call, &job.out, &unread);
    return call_submit(&call, run_pointwise, &job, sizeof job);
}

static enum operation_status run_softmax(const void *arguments) {
    const struct softmax *job = arguments;
    arithmetic_for(job->in.type, job->out.type)->softmax(job);
    return OPERATION_DONE;
}

/* FAST is served as ACCURATE, which differs only where FAST would overflow. */
static void begin_softmax(struct call *call, struct softmax *job, cudnnSoftmaxAlgorithm_t algorithm,
                          cudnnSoftmaxMode_t mode, const void *alpha, const void *beta,
                          const struct tensor *tensor, void *output) {
    call_require(call,
                 (unsigned)algorithm <= CUDNN_SOFTMAX_LOG && (unsigned)mode <= CUDNN_SOFTMAX_MODE_CHANNEL,
                 "the algorithm or the mode is unknown");
    *job = (struct softmax){.logarithm = algorithm == CUDNN_SOFTMAX_LOG,
                            .axes = mode == CUDNN_SOFTMAX_MODE_CHANNEL ? 1u << 1 : ~1u};
    job->alpha = call_factor(call, alpha, tensor);
    job->beta = call_factor(call, beta, tensor);
    call_output(call, &job->out, tensor, output, job->beta);
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algo, cudnnSoftmaxMode_t mode,
                                  const void *alpha, cudnnTensorDescriptor_t xDesc, const void *x,
                                  const void *beta, cudnnTensorDescriptor_t yDesc, void *y) {
    struct call call;
    struct softmax job;
    call_begin(&call, __func__, handle);
    begin_softmax(&call, &job, algo, mode, alpha, beta, TENSOR(yDesc), y);
    call_input(&call, &job.in, TENSOR(xDesc), x);
    call_alike(&call, &job.out, &job.in);
    return call_submit(&call, run_softmax, &job, sizeof job);
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algo,
                                   cudnnSoftmaxMode_t mode, const void *alpha, cudnnTensorDescriptor_t yDesc,
                                   const void *y, cudnnTensorDescriptor_t dyDesc, const void *dy,
                                   const void *beta, cudnnTensorDescriptor_t dxDesc, void *dx) {
    struct call call;
    struct softmax job;
    call_begin(&call, __func__, handle);
    begin_softmax(&call, &job, algo, mode, alpha, beta, TENSOR(dxDesc), dx);
    call_input(&call, &job.in, TENSOR(yDesc), y);
    call_input(&call, &job.dy, TENSOR(dyDesc), dy);
    call_alike(&call, &job.out, &job.in);
    call_alike(&call, &job.out, &job.dy);
    return call_submit(&call, run_softmax, &job, sizeof job);
}
