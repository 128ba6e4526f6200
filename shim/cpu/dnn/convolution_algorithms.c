/* The queries that come before a convolution: which algorithms there are, how fast, and with what workspace.
 */
#include "cpu/dnn/convolution.h"
#include "os/workers.h"

#include <stdlib.h>
#include <string.h>

/* The three kinds of result differ only in the enumeration of their first member. */
typedef cudnnConvolutionFwdAlgoPerf_t performance;
_Static_assert(sizeof(performance) == sizeof(cudnnConvolutionBwdDataAlgoPerf_t) &&
                   sizeof(performance) == sizeof(cudnnConvolutionBwdFilterAlgoPerf_t),
               "one layout for all results");

struct query {
    const char *function;
    cudnnHandle_t handle;
    struct problem problem;
    enum { QUERY_GUESS, QUERY_TIME_OWN_DATA, QUERY_TIME_GIVEN_DATA } kind;
    const void *x, *w, *y;
};

static double milliseconds(void) {
    return (double)os_steady_nanoseconds() / 1e6;
}

/* Times a few images of zeros and scales the result, so that memory does not grow with the batch. */
static float time_own_data(struct call *call, struct convolution convolution) {
    int64_t batch = convolution.x.dim[0], sample = smaller(batch, 8);
    convolution.x.dim[0] = convolution.y.dim[0] = sample;
    struct view *views[] = {&convolution.x, &convolution.w, &convolution.y};
    bool done = true;
    for (int i = 0; i < 3; i++) {
        view_pack(views[i], view_is_channels_last(views[i]));
        views[i]->data = calloc((size_t)view_count(views[i]), element_size(views[i]->type));
        done = done && views[i]->data;
    }
    double start = milliseconds();
    done = done && convolve(&convolution);
    double elapsed = milliseconds() - start;
    for (int i = 0; i < 3; i++)
        free(views[i]->data);
    call->status = status_of_operation(call->name, done ? OPERATION_DONE : OPERATION_NO_MEMORY);
    return (float)(elapsed * (double)batch / (double)sample);
}

static cudnnStatus_t list_algorithms(struct query query, int requested, int *returned, void *results) {
    struct call call;
    struct convolution_job job;
    call_begin(&call, query.function, query.handle);
    convolution_plan(&call, &query.problem, &job);
    if (!call_require(&call, returned && results && requested >= 0,
                      "an argument is NULL, or the count negative"))
        return call.status;
    performance result = {
        .time = -1, .determinism = CUDNN_DETERMINISTIC, .mathType = query.problem.convolution->math_type};
    job.convolution.alpha = 1;
    if (query.kind == QUERY_TIME_OWN_DATA) {
        result.time = time_own_data(&call, job.convolution);
    } else if (query.kind == QUERY_TIME_GIVEN_DATA) {
        double start = milliseconds();
        call.status = convolution_submit(&call, &job, query.x, query.w, query.y);
        result.time = (float)(milliseconds() - start);
    }
    if (call.status)
        return call.status;
    *returned = (int)smaller(requested, convolution_algorithm_count(query.problem.pass));
    for (int i = 0; i < *returned; i++) {
        /* Algorithm 1 comes first: in all three passes it is the deterministic one that callers expect. */
        result.algo = (cudnnConvolutionFwdAlgo_t)(i < 2 ? 1 - i : i);
        memcpy((performance *)results + i, &result, sizeof result);
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t give_workspace(const char *function, cudnnHandle_t handle, struct problem problem,
                                    int algorithm, size_t *size) {
    struct call call;
    struct convolution_job job;
    call_begin(&call, function, handle);
    convolution_plan(&call, &problem, &job);
    convolution_check_algorithm(&call, problem.pass, algorithm);
    if (call_require(&call, size, "the address for the size is NULL"))
        *size = 0;
    return call.status;
}

static cudnnStatus_t give_count(const char *function, cudnnHandle_t handle, enum pass pass, int *count) {
    if (!handle || !count)
        return refuse(function, CUDNN_STATUS_BAD_PARAM, "an argument is NULL");
    *count = convolution_algorithm_count(pass);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int *count) {
    return give_count(__func__, handle, PASS_FORWARD, count);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                     cudnnFilterDescriptor_t wDesc,
                                                     cudnnConvolutionDescriptor_t convDesc,
                                                     cudnnTensorDescriptor_t yDesc, int requested,
                                                     int *returned, cudnnConvolutionFwdAlgoPerf_t *results) {
    struct problem problem = {PASS_FORWARD, convDesc, TENSOR(xDesc), TENSOR(wDesc), TENSOR(yDesc)};
    return list_algorithms((struct query){__func__, handle, problem, .kind = QUERY_GUESS}, requested,
                           returned, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                   cudnnFilterDescriptor_t wDesc,
                                                   cudnnConvolutionDescriptor_t convDesc,
                                                   cudnnTensorDescriptor_t yDesc, int requested,
                                                   int *returned, cudnnConvolutionFwdAlgoPerf_t *results) {
    struct problem problem = {PASS_FORWARD, convDesc, TENSOR(xDesc), TENSOR(wDesc), TENSOR(yDesc)};
    return list_algorithms((struct query){__func__, handle, problem, .kind = QUERY_TIME_OWN_DATA}, requested,
                           returned, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                     const void *x, cudnnFilterDescriptor_t wDesc,
                                                     const void *w, cudnnConvolutionDescriptor_t convDesc,
                                                     cudnnTensorDescriptor_t yDesc, void *y, int requested,
                                                     int *returned, cudnnConvolutionFwdAlgoPerf_t *results,
                                                     void *workspace, size_t workspace_size) {
    (void)workspace, (void)workspace_size;
    struct problem problem = {PASS_FORWARD, convDesc, TENSOR(xDesc), TENSOR(wDesc), TENSOR(yDesc)};
    return list_algorithms((struct query){__func__, handle, problem, QUERY_TIME_GIVEN_DATA, x, w, y},
                           requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                      cudnnFilterDescriptor_t wDesc,
                                                      cudnnConvolutionDescriptor_t convDesc,
                                                      cudnnTensorDescriptor_t yDesc,
                                                      cudnnConvolutionFwdAlgo_t algo, size_t *size) {
    struct problem problem = {PASS_FORWARD, convDesc, TENSOR(xDesc), TENSOR(wDesc), TENSOR(yDesc)};
    return give_workspace(__func__, handle, problem, algo, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int *count) {
    return give_count(__func__, handle, PASS_DATA, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc,
                                                          cudnnTensorDescriptor_t dyDesc,
                                                          cudnnConvolutionDescriptor_t convDesc,
                                                          cudnnTensorDescriptor_t dxDesc, int requested,
                                                          int *returned,
                                                          cudnnConvolutionBwdDataAlgoPerf_t *results) {
    struct problem problem = {PASS_DATA, convDesc, TENSOR(dxDesc), TENSOR(wDesc), TENSOR(dyDesc)};
    return list_algorithms((struct query){__func__, handle, problem, .kind = QUERY_GUESS}, requested,
                           returned, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc,
                                                        cudnnTensorDescriptor_t dyDesc,
                                                        cudnnConvolutionDescriptor_t convDesc,
                                                        cudnnTensorDescriptor_t dxDesc, int requested,
                                                        int *returned,
                                                        cudnnConvolutionBwdDataAlgoPerf_t *results) {
    struct problem problem = {PASS_DATA, convDesc, TENSOR(dxDesc), TENSOR(wDesc), TENSOR(dyDesc)};
    return list_algorithms((struct query){__func__, handle, problem, .kind = QUERY_TIME_OWN_DATA}, requested,
                           returned, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, const void *w, cudnnTensorDescriptor_t dyDesc,
    const void *dy, cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc, void *dx,
    int requested, int *returned, cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace,
    size_t workspace_size) {
    (void)workspace, (void)workspace_size;
    struct problem problem = {PASS_DATA, convDesc, TENSOR(dxDesc), TENSOR(wDesc), TENSOR(dyDesc)};
    return list_algorithms((struct query){__func__, handle, problem, QUERY_TIME_GIVEN_DATA, dx, w, dy},
                           requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle,
                                                           cudnnFilterDescriptor_t wDesc,
                                                           cudnnTensorDescriptor_t dyDesc,
                                                           cudnnConvolutionDescriptor_t convDesc,
                                                           cudnnTensorDescriptor_t dxDesc,
                                                           cudnnConvolutionBwdDataAlgo_t algo, size_t *size) {
    struct problem problem = {PASS_DATA, convDesc, TENSOR(dxDesc), TENSOR(wDesc), TENSOR(dyDesc)};
    return give_workspace(__func__, handle, problem, algo, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int *count) {
    return give_count(__func__, handle, PASS_FILTER, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc, int requested, int *returned,
    cudnnConvolutionBwdFilterAlgoPerf_t *results) {
    struct problem problem = {PASS_FILTER, convDesc, TENSOR(xDesc), TENSOR(dwDesc), TENSOR(dyDesc)};
    return list_algorithms((struct query){__func__, handle, problem, .kind = QUERY_GUESS}, requested,
                           returned, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc,
                                                          cudnnTensorDescriptor_t dyDesc,
                                                          cudnnConvolutionDescriptor_t convDesc,
                                                          cudnnFilterDescriptor_t dwDesc, int requested,
                                                          int *returned,
                                                          cudnnConvolutionBwdFilterAlgoPerf_t *results) {
    struct problem problem = {PASS_FILTER, convDesc, TENSOR(xDesc), TENSOR(dwDesc), TENSOR(dyDesc)};
    return list_algorithms((struct query){__func__, handle, problem, .kind = QUERY_TIME_OWN_DATA}, requested,
                           returned, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void *x, cudnnTensorDescriptor_t dyDesc,
    const void *dy, cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc, void *dw,
    int requested, int *returned, cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace,
    size_t workspace_size) {
    (void)workspace, (void)workspace_size;
    struct problem problem = {PASS_FILTER, convDesc, TENSOR(xDesc), TENSOR(dwDesc), TENSOR(dyDesc)};
    return list_algorithms((struct query){__func__, handle, problem, QUERY_TIME_GIVEN_DATA, x, dw, dy},
                           requested, returned, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *size) {
    struct problem problem = {PASS_FILTER, convDesc, TENSOR(xDesc), TENSOR(dwDesc), TENSOR(dyDesc)};
    return give_workspace(__func__, handle, problem, algo, size);
}
