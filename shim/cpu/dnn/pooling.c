#include "cpu/dnn/call.h"
#include "cpu/dnn/convolve.h"

#include <limits.h>

#define LARGEST_WINDOW (1 << 26)

struct cudnnPoolingStruct {
    cudnnPoolingMode_t mode;
    cudnnNanPropagation_t nan;
    int rank;
    int size[CUDNN_DIM_MAX], pad[CUDNN_DIM_MAX], stride[CUDNN_DIM_MAX];
};

cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t *poolingDesc) {
    return create_descriptor(__func__, poolingDesc, sizeof **poolingDesc, NULL);
}

cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t poolingDesc) {
    return destroy_descriptor(poolingDesc);
}

static cudnnStatus_t set_pooling(const char *function, cudnnPoolingDescriptor_t pooling,
                                 cudnnPoolingMode_t mode, cudnnNanPropagation_t nan, int rank,
                                 const int *size, const int *pad, const int *stride) {
    struct call call = {.name = function};
    if (!call_require(&call, pooling && size && pad && stride && rank > 0,
                      "an argument is NULL, or there is no dimension") ||
        !call_support(&call, rank <= MOST_SPATIAL_AXES, "more than 6 spatial dimensions"))
        return call.status;
    call_require(&call, (unsigned)mode <= CUDNN_POOLING_MAX_DETERMINISTIC && is_nan_option(nan),
                 "the mode or the NaN option is unknown");
    struct cudnnPoolingStruct result = {.mode = mode, .nan = nan, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        call_require(&call, size[axis] > 0 && stride[axis] > 0, "a window or a stride is not positive");
    give_ints(result.size, size, rank);
    give_ints(result.pad, pad, rank);
    give_ints(result.stride, stride, rank);
    if (!call.status)
        *pooling = result;
    return call.status;
}

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t poolingDesc, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int height, int width, int pad_h,
                                          int pad_w, int stride_h, int stride_w) {
    return set_pooling(__func__, poolingDesc, mode, nan, 2, (int[]){height, width}, (int[]){pad_h, pad_w},
                       (int[]){stride_h, stride_w});
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t poolingDesc, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int nbDims, const int windowDimA[],
                                          const int paddingA[], const int strideA[]) {
    return set_pooling(__func__, poolingDesc, mode, nan, nbDims, windowDimA, paddingA, strideA);
}

cudnnStatus_t cudnnGetPooling2dDescriptor(cudnnPoolingDescriptor_t poolingDesc, cudnnPoolingMode_t *mode,
                                          cudnnNanPropagation_t *nan, int *height, int *width, int *pad_h,
                                          int *pad_w, int *stride_h, int *stride_w) {
    if (!poolingDesc)
        return NULL_ARGUMENT();
    GIVE(mode, poolingDesc->mode);
    GIVE(nan, poolingDesc->nan);
    GIVE(height, poolingDesc->size[0]);
    GIVE(width, poolingDesc->size[1]);
    GIVE(pad_h, poolingDesc->pad[0]);
    GIVE(pad_w, poolingDesc->pad[1]);
    GIVE(stride_h, poolingDesc->stride[0]);
    GIVE(stride_w, poolingDesc->stride[1]);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetPoolingNdDescriptor(cudnnPoolingDescriptor_t poolingDesc, int nbDimsRequested,
                                          cudnnPoolingMode_t *mode, cudnnNanPropagation_t *nan, int *nbDims,
                                          int windowDimA[], int paddingA[], int strideA[]) {
    if (!poolingDesc)
        return NULL_ARGUMENT();
    int count = (int)smaller(nbDimsRequested, CUDNN_DIM_MAX);
    GIVE(mode, poolingDesc->mode);
    GIVE(nan, poolingDesc->nan);
    GIVE(nbDims, poolingDesc->rank);
    give_ints(windowDimA, poolingDesc->size, count);
    give_ints(paddingA, poolingDesc->pad, count);
    give_ints(strideA, poolingDesc->stride, count);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t give_output(const char *function, cudnnPoolingDescriptor_t pooling,
                                 cudnnTensorDescriptor_t input, int rank, int *const *dims) {
    struct call call = {.name = function};
    if (!call_require(&call, pooling && input && input->tensor.view.rank == pooling->rank + 2,
                      "a descriptor is NULL, or the two differ in their number of dimensions"))
        return call.status;
    struct view y = input->tensor.view;
    for (int axis = 0; axis < pooling->rank; axis++) {
        int64_t room = y.dim[axis + 2] + 2 * (int64_t)pooling->pad[axis] - pooling->size[axis];
        y.dim[axis + 2] = room / pooling->stride[axis] + 1;
        call_require(&call, room >= 0 && y.dim[axis + 2] <= INT_MAX,
                     "the window does not fit the padded input");
    }
    return give_dims(&call, &y, rank, dims);
}

cudnnStatus_t cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t poolingDesc,
                                                cudnnTensorDescriptor_t inputTensorDesc, int *n, int *c,
                                                int *h, int *w) {
    return give_output(__func__, poolingDesc, inputTensorDesc, 4, (int *[]){n, c, h, w});
}

cudnnStatus_t cudnnGetPoolingNdForwardOutputDim(cudnnPoolingDescriptor_t poolingDesc,
                                                cudnnTensorDescriptor_t inputTensorDesc, int nbDims,
                                                int outputTensorDimA[]) {
    int *dims[CUDNN_DIM_MAX];
    point_into(dims, outputTensorDimA, nbDims);
    return give_output(__func__, poolingDesc, inputTensorDesc, nbDims, dims);
}

static enum operation_status run_pooling(const void *job) {
    return pool(job) ? OPERATION_DONE : OPERATION_NO_MEMORY;
}

/* The output may be of any size: frameworks round it up, or down, as their own rules say. */
static cudnnStatus_t submit_pooling(struct call *call, struct pooling *job,
                                    cudnnPoolingDescriptor_t pooling) {
    if (!call_require(
            call, pooling && job->x.rank == pooling->rank + 2 && job->y.rank == job->x.rank,
            "the pooling descriptor is NULL, or differs from a tensor in its number of dimensions") ||
        !call_support(call, pooling->rank >= 1 && pooling->rank <= 3, "more than 3 spatial dimensions"))
        return call->status;
    call_require(call, job->x.dim[0] == job->y.dim[0] && job->x.dim[1] == job->y.dim[1],
                 "the input and the output differ in batch or channels");
    call_require(call, job->x.type == job->y.type, "the input and the output differ in type");
    job->mode = pooling->mode;
    job->propagate_nan = pooling->nan == CUDNN_PROPAGATE_NAN;
    job->window = window_of_one();
    double taps = 1;
    for (int i = 0; i < pooling->rank; i++) {
        int axis = BOX_RANK - pooling->rank + i;
        job->window.size[axis] = pooling->size[i];
        job->window.stride[axis] = pooling->stride[i];
        job->window.pad[axis] = pooling->pad[i];
        taps *= pooling->size[i];
    }
    call_support(call, taps <= LARGEST_WINDOW, "a window of more than 2^26 elements");
    view_raise_rank(&job->x, 2, IMAGE_RANK);
    view_raise_rank(&job->y, 2, IMAGE_RANK);
    view_raise_rank(&job->dx, 2, IMAGE_RANK);
    return call_submit(call, run_pooling, job, sizeof *job);
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc,
                                  const void *alpha, cudnnTensorDescriptor_t xDesc, const void *x,
                                  const void *beta, cudnnTensorDescriptor_t yDesc, void *y) {
    struct call call;
    struct pooling job = {0};
    call_begin(&call, __func__, handle);
    job.alpha = call_factor(&call, alpha, TENSOR(yDesc));
    job.beta = call_factor(&call, beta, TENSOR(yDesc));
    call_input(&call, &job.x, TENSOR(xDesc), x);
    call_output(&call, &job.y, TENSOR(yDesc), y, job.beta);
    return submit_pooling(&call, &job, poolingDesc);
}

/* The maxima are found again in x, so y is not read; an average needs neither, and they may be NULL. */
cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc,
                                   const void *alpha, cudnnTensorDescriptor_t yDesc, const void *y,
                                   cudnnTensorDescriptor_t dyDesc, const void *dy,
                                   cudnnTensorDescriptor_t xDesc, const void *x, const void *beta,
                                   cudnnTensorDescriptor_t dxDesc, void *dx) {
    struct call call;
    struct pooling job = {0};
    call_begin(&call, __func__, handle);
    job.alpha = call_factor(&call, alpha, TENSOR(dxDesc));
    job.beta = call_factor(&call, beta, TENSOR(dxDesc));
    call_input(&call, &job.y, TENSOR(dyDesc), dy);
    call_output(&call, &job.dx, TENSOR(dxDesc), dx, job.beta);
    job.x = job.dx;
    if (poolingDesc && pooling_takes_maximum(poolingDesc->mode)) {
        struct view maxima = call_shape(&call, TENSOR(yDesc));
        call_require(&call, y, "a data pointer is NULL");
        call_alike(&call, &job.y, &maxima);
        call_input(&call, &job.x, TENSOR(xDesc), x);
    }
    call_alike(&call, &job.dx, &job.x);
    return submit_pooling(&call, &job, poolingDesc);
}
