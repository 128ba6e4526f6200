/* The convolution calls. Every algorithm means the same code here, and none needs the caller's workspace. */
#include "cpu/dnn/convolution.h"

/* A view of rank 5. */
static struct view image_shape(struct call *call, const struct tensor *tensor) {
    struct tensor plain = *tensor;
    if (vector_width(plain.view.type) > 1) {
        call_support(call, plain.format == CUDNN_TENSOR_NCHW_VECT_C, "a vector type outside NCHW_VECT_C");
        plain.view.type = scalar_type(plain.view.type);
        view_pack(&plain.view, true);
    }
    struct view view = call_shape(call, &plain);
    view_raise_rank(&view, 2, IMAGE_RANK);
    return view;
}

static void check_types(struct call *call, const struct problem *problem) {
    cudnnDataType_t x = problem->x->view.type, w = problem->w->view.type, y = problem->y->view.type;
    cudnnDataType_t compute = problem->convolution->compute_type;
    if (element_size(scalar_type(x)) == 1) {
        call_support(call, problem->pass == PASS_FORWARD, "a backward pass on integers");
        call_require(call, scalar_type(w) == CUDNN_DATA_INT8 && vector_width(w) == vector_width(x),
                     "the input and the filter differ in type");
        call_support(call, compute == CUDNN_DATA_INT32 && (y == w || y == CUDNN_DATA_FLOAT),
                     "an integer convolution without INT32 sums and an INT8 or FLOAT output");
        return;
    }
    call_support(call, x == w && x == y, "tensors and a filter that differ in type");
    bool narrow = x == CUDNN_DATA_HALF || x == CUDNN_DATA_BFLOAT16;
    call_support(call, element_is_floating(x) && (compute == x || (narrow && compute == CUDNN_DATA_FLOAT)),
                 "this compute type for this data type");
}

void convolution_plan(struct call *call, const struct problem *problem, struct convolution_job *job) {

    *job = (struct convolution_job){.convolution = {.pass = problem->pass, .window = window_of_one()}};
    if (!call_require(call, problem->convolution && problem->x && problem->w && problem->y,
                      "a descriptor is NULL"))
        return;
    /* Like NVIDIA's library, take the number of groups from the shapes, whatever the descriptor says. */
    struct cudnnConvolutionStruct settings = *problem->convolution, *descriptor = &settings;
    settings.groups = (int)larger(1, problem->x->view.dim[1] / larger(1, problem->w->view.dim[1]));
    struct view expected = convolution_output(call, descriptor, problem->x, problem->w);
    call_require(call, view_same_shape(&problem->y->view, &expected),
                 "the output's dimensions are not those that the convolution gives");
    call_require(call, expected.dim[1] % descriptor->groups == 0,
                 "the output's channels are not a multiple of the group count");
    check_types(call, problem);
    if (!call_support(call, descriptor->rank >= 1 && descriptor->rank <= 3, "more than 3 spatial dimensions"))
        return;
    struct convolution *convolution = &job->convolution;
    convolution->x = image_shape(call, problem->x);
    convolution->w = image_shape(call, problem->w);
    convolution->y = image_shape(call, problem->y);
    convolution->groups = descriptor->groups;
    convolution->flip = descriptor->mode == CUDNN_CONVOLUTION;
    convolution->exact_integers = descriptor->compute_type == CUDNN_DATA_INT32;
    for (int i = 0; i < descriptor->rank; i++) {
        int axis = BOX_RANK - descriptor->rank + i;
        convolution->window.size[axis] = problem->w->view.dim[i + 2];
        convolution->window.stride[axis] = descriptor->stride[i];
        convolution->window.dilation[axis] = descriptor->dilation[i];
        convolution->window.pad[axis] = descriptor->pad[i];
    }
    job->vector_width = vector_width(problem->w->view.type);
    job->reordered = job->vector_width == 32 && descriptor->reorder_type == CUDNN_NO_REORDER;

    call_support(call, !job->reordered || expected.dim[1] % 32 == 0,
                 "a reordered filter whose outputs are not a multiple of 32");
}

int convolution_algorithm_count(enum pass pass) {
    return (int[]){CUDNN_CONVOLUTION_FWD_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                   CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT}[pass];
}

void convolution_check_algorithm(struct call *call, enum pass pass, int algorithm) {
    call_support(call, algorithm >= 0 && algorithm < convolution_algorithm_count(pass),
                 "an unknown algorithm");
}

static enum operation_status run_convolution(const void *arguments) {
    const struct convolution_job *job = arguments;
    bool done = job->vector_width > 1 ? convolve_vectorized(job) : convolve(&job->convolution);
    return done ? OPERATION_DONE : OPERATION_NO_MEMORY;
}

cudnnStatus_t convolution_submit(struct call *call, struct convolution_job *job, const void *x, const void *w,
                                 const void *y) {
    struct convolution *convolution = &job->convolution;
    enum access written = output_access(convolution->beta);
    call_view(call, &convolution->x, x, convolution->pass == PASS_DATA ? written : ACCESS_READ);
    call_view(call, &convolution->w, w, convolution->pass == PASS_FILTER ? written : ACCESS_READ);
    call_view(call, &convolution->y, y, convolution->pass == PASS_FORWARD ? written : ACCESS_READ);
    return call_submit(call, run_convolution, job, sizeof *job);
}

static cudnnStatus_t run_pass(const char *function, cudnnHandle_t handle, struct problem problem,
                              int algorithm, const void *alpha, const void *beta, const void *x,
                              const void *w, const void *y) {
    struct call call;
    struct convolution_job job;
    call_begin(&call, function, handle);
    convolution_plan(&call, &problem, &job);
    convolution_check_algorithm(&call, problem.pass, algorithm);
    job.convolution.alpha = call_factor(&call, alpha, problem.y);
    job.convolution.beta = call_factor(&call, beta, problem.y);
    return convolution_submit(&call, &job, x, w, y);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t xDesc,
                                      const void *x, cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc, cudnnConvolutionFwdAlgo_t algo,
                                      void *workSpace, size_t workSpaceSizeInBytes, const void *beta,
                                      cudnnTensorDescriptor_t yDesc, void *y) {
    (void)workSpace, (void)workSpaceSizeInBytes;
    struct problem problem = {PASS_FORWARD, convDesc, TENSOR(xDesc), TENSOR(wDesc), TENSOR(yDesc)};
    return run_pass(__func__, handle, problem, algo, alpha, beta, x, w, y);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workSpace,
                                           size_t workSpaceSizeInBytes, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx) {
    (void)workSpace, (void)workSpaceSizeInBytes;
    struct problem problem = {PASS_DATA, convDesc, TENSOR(dxDesc), TENSOR(wDesc), TENSOR(dyDesc)};
    return run_pass(__func__, handle, problem, algo, alpha, beta, dx, w, dy);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t dyDesc, const void *dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workSpace,
                                             size_t workSpaceSizeInBytes, const void *beta,
                                             cudnnFilterDescriptor_t dwDesc, void *dw) {
    (void)workSpace, (void)workSpaceSizeInBytes;
    struct problem problem = {PASS_FILTER, convDesc, TENSOR(xDesc), TENSOR(dwDesc), TENSOR(dyDesc)};
    return run_pass(__func__, handle, problem, algo, alpha, beta, x, dw, dy);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnFilterDescriptor_t wDesc, const void *w, cudnnConvolutionDescriptor_t convDesc,
    cudnnConvolutionFwdAlgo_t algo, void *workSpace, size_t workSpaceSizeInBytes, const void *alpha2,
    cudnnTensorDescriptor_t zDesc, const void *z, cudnnTensorDescriptor_t biasDesc, const void *bias,
    cudnnActivationDescriptor_t activationDesc, cudnnTensorDescriptor_t yDesc, void *y) {
    (void)workSpace, (void)workSpaceSizeInBytes;
    struct call call;
    struct convolution_job job;
    struct convolution *fused = &job.convolution;
    call_begin(&call, __func__, handle);
    convolution_plan(
        &call, &(struct problem){PASS_FORWARD, convDesc, TENSOR(xDesc), TENSOR(wDesc), TENSOR(yDesc)}, &job);
    convolution_check_algorithm(&call, PASS_FORWARD, algo);
    if (!call_require(&call, zDesc && biasDesc && activationDesc && yDesc, "a descriptor is NULL"))
        return call.status;
    fused->alpha = call_factor(&call, alpha1, &yDesc->tensor);
    fused->z_scale = call_factor(&call, alpha2, &yDesc->tensor);
    fused->activation = activation_forward(activationDesc);
    fused->z = image_shape(&call, &zDesc->tensor);
    fused->bias = image_shape(&call, &biasDesc->tensor);
    call_require(&call, view_same_shape(&fused->z, &fused->y), "z and y differ in shape");
    call_require(&call, zDesc->tensor.view.type == yDesc->tensor.view.type, "z and y differ in type");
    call_require(&call,
                 fused->bias.rank == IMAGE_RANK && fused->bias.dim[1] == fused->y.dim[1] &&
                     view_count(&fused->bias) == fused->y.dim[1],
                 "the bias must have one value for each output channel");
    call_view(&call, &fused->bias, bias, ACCESS_READ);
    view_broadcast(&fused->bias, &fused->y);
    if (fused->z_scale != 0)
        call_view(&call, &fused->z, z, ACCESS_READ);
    return convolution_submit(&call, &job, x, w, y);
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void *alpha,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy, const void *beta,
                                           cudnnTensorDescriptor_t dbDesc, void *db) {
    struct call call;
    struct reduction job = {.kind = CUDNN_REDUCE_TENSOR_ADD};
    call_begin(&call, __func__, handle);
    job.alpha = call_factor(&call, alpha, TENSOR(dbDesc));
    job.beta = call_factor(&call, beta, TENSOR(dbDesc));
    call_input(&call, &job.in, TENSOR(dyDesc), dy);
    call_output(&call, &job.out, TENSOR(dbDesc), db, job.beta);
    call_require(&call, job.out.dim[1] == job.in.dim[1] && view_count(&job.out) == job.in.dim[1],
                 "db must have one value for each channel of dy");
    call_require(&call, job.out.type == job.in.type, "dy and db differ in type");
    view_raise_rank(&job.out, job.out.rank, job.in.rank);
    job.out.rank = job.in.rank;
    return call_submit(&call, run_reduction, &job, sizeof job);
}
