#include "cpu/dnn/convolution.h"

#include <limits.h>

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *convDesc) {
    return create_descriptor(__func__, convDesc, sizeof **convDesc,
                             &(struct cudnnConvolutionStruct){.groups = 1});
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convDesc) {
    return destroy_descriptor(convDesc);
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc, cudnnMathType_t mathType) {
    if (!convDesc || (unsigned)mathType > CUDNN_FMA_MATH)
        return BAD_PARAM("the descriptor is NULL, or the math type is unknown");
    convDesc->math_type = mathType;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc, cudnnMathType_t *mathType) {
    if (!convDesc || !mathType)
        return NULL_ARGUMENT();
    *mathType = convDesc->math_type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
    if (!convDesc || groupCount < 1)
        return BAD_PARAM("the descriptor is NULL, or the group count is not positive");
    convDesc->groups = groupCount;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int *groupCount) {
    if (!convDesc || !groupCount)
        return NULL_ARGUMENT();
    *groupCount = convDesc->groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionReorderType(cudnnConvolutionDescriptor_t convDesc,
                                             cudnnReorderType_t reorderType) {
    if (!convDesc || (unsigned)reorderType > CUDNN_NO_REORDER)
        return BAD_PARAM("the descriptor is NULL, or the reorder type is unknown");
    convDesc->reorder_type = reorderType;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionReorderType(cudnnConvolutionDescriptor_t convDesc,
                                             cudnnReorderType_t *reorderType) {
    if (!convDesc || !reorderType)
        return NULL_ARGUMENT();
    *reorderType = convDesc->reorder_type;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_convolution(const char *function, cudnnConvolutionDescriptor_t convolution, int rank,
                                     const int *pad, const int *stride, const int *dilation,
                                     cudnnConvolutionMode_t mode, cudnnDataType_t type) {
    struct call call = {.name = function};
    if (!call_require(&call, convolution && pad && stride && dilation && rank >= 0,
                      "an argument is NULL, or the array length is negative") ||
        !call_support(&call, rank <= MOST_SPATIAL_AXES, "more than 6 spatial dimensions"))
        return call.status;
    call_require(&call, (unsigned)mode <= CUDNN_CROSS_CORRELATION, "the mode is unknown");
    call_require(&call, (unsigned)type <= CUDNN_DATA_HALF || type == CUDNN_DATA_INT32,
                 "the compute type must be FLOAT, DOUBLE, HALF or INT32");
    struct cudnnConvolutionStruct result = *convolution;
    for (int axis = 0; axis < rank; axis++) {
        call_require(&call, pad[axis] >= 0 && stride[axis] > 0 && dilation[axis] > 0,
                     "a padding is negative, or a stride or dilation is not positive");
        result.pad[axis] = pad[axis];
        result.stride[axis] = stride[axis];
        result.dilation[axis] = dilation[axis];
    }
    result.rank = rank;
    result.mode = mode;
    result.compute_type = type;
    if (!call.status)
        *convolution = result;
    return call.status;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h, int pad_w,
                                              int u, int v, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t computeType) {
    return set_convolution(__func__, convDesc, 2, (int[]){pad_h, pad_w}, (int[]){u, v},
                           (int[]){dilation_h, dilation_w}, mode, computeType);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc, int arrayLength,
                                              const int padA[], const int filterStrideA[],
                                              const int dilationA[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
    return set_convolution(__func__, convDesc, arrayLength, padA, filterStrideA, dilationA, mode,
                           computeType);
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int *pad_h, int *pad_w,
                                              int *u, int *v, int *dilation_h, int *dilation_w,
                                              cudnnConvolutionMode_t *mode, cudnnDataType_t *computeType) {
    if (!convDesc)
        return NULL_ARGUMENT();
    GIVE(pad_h, convDesc->pad[0]);
    GIVE(pad_w, convDesc->pad[1]);
    GIVE(u, convDesc->stride[0]);
    GIVE(v, convDesc->stride[1]);
    GIVE(dilation_h, convDesc->dilation[0]);
    GIVE(dilation_w, convDesc->dilation[1]);
    GIVE(mode, convDesc->mode);
    GIVE(computeType, convDesc->compute_type);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc, int arrayLengthRequested,
                                              int *arrayLength, int padA[], int strideA[], int dilationA[],
                                              cudnnConvolutionMode_t *mode, cudnnDataType_t *computeType) {
    if (!convDesc || arrayLengthRequested < 0)
        return BAD_PARAM("the descriptor is NULL, or the requested length is negative");
    if (arrayLengthRequested > MOST_SPATIAL_AXES)
        return NOT_SUPPORTED("more than 6 spatial dimensions");
    give_ints(padA, convDesc->pad, arrayLengthRequested);
    give_ints(strideA, convDesc->stride, arrayLengthRequested);
    give_ints(dilationA, convDesc->dilation, arrayLengthRequested);
    GIVE(arrayLength, convDesc->rank);
    GIVE(mode, convDesc->mode);
    GIVE(computeType, convDesc->compute_type);
    return CUDNN_STATUS_SUCCESS;
}

struct view convolution_output(struct call *call, const struct cudnnConvolutionStruct *convolution,
                               const struct tensor *x, const struct tensor *w) {
    if (!call_require(call, convolution && x && w, "a descriptor is NULL") ||
        !call_require(call, x->view.rank == convolution->rank + 2 && w->view.rank == x->view.rank,
                      "the input, filter and convolution differ in their number of dimensions"))
        return (struct view){0};
    call_require(call, x->view.dim[1] == w->view.dim[1] * convolution->groups,
                 "the input's channels are not the filter's times the group count");
    struct view y = {.rank = x->view.rank, .dim = {x->view.dim[0], w->view.dim[0]}};
    for (int axis = 0; axis < convolution->rank; axis++) {
        int64_t room = x->view.dim[axis + 2] + 2 * (int64_t)convolution->pad[axis] -
                       (w->view.dim[axis + 2] - 1) * convolution->dilation[axis] - 1;
        y.dim[axis + 2] = room / convolution->stride[axis] + 1;
        call_require(call, room >= 0 && y.dim[axis + 2] <= INT_MAX,
                     "the filter does not fit the padded input");
    }
    return y;
}

static cudnnStatus_t give_output(const char *function, cudnnConvolutionDescriptor_t convolution,
                                 cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w, int rank,
                                 int *const *dims) {
    struct call call = {.name = function};
    struct view y = convolution_output(&call, convolution, TENSOR(x), TENSOR(w));
    return give_dims(&call, &y, rank, dims);
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t inputTensorDesc,
                                                    cudnnFilterDescriptor_t filterDesc, int *n, int *c,
                                                    int *h, int *w) {
    return give_output(__func__, convDesc, inputTensorDesc, filterDesc, 4, (int *[]){n, c, h, w});
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t inputTensorDesc,
                                                    cudnnFilterDescriptor_t filterDesc, int nbDims,
                                                    int tensorOuputDimA[]) {
    int *dims[CUDNN_DIM_MAX];
    point_into(dims, tensorOuputDimA, nbDims);
    return give_output(__func__, convDesc, inputTensorDesc, filterDesc, nbDims, dims);
}
