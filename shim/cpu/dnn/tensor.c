/* Tensor and filter descriptors. */
#include "cpu/dnn/call.h"

#include <limits.h>

int vector_width(cudnnDataType_t type) {
    return type == CUDNN_DATA_INT8x32 ? 32 : type == CUDNN_DATA_INT8x4 || type == CUDNN_DATA_UINT8x4 ? 4 : 1;
}

cudnnDataType_t scalar_type(cudnnDataType_t type) {
    return vector_width(type) == 1 ? type : type == CUDNN_DATA_UINT8x4 ? CUDNN_DATA_UINT8 : CUDNN_DATA_INT8;
}

/* The tensor as an array of whole vectors. */
static struct view stored_view(const struct tensor *tensor) {
    struct view view = tensor->view;
    if (tensor->format == CUDNN_TENSOR_NCHW_VECT_C)
        view.dim[1] /= vector_width(view.type);
    return view;
}

size_t tensor_bytes(const struct tensor *tensor) {
    struct view view = stored_view(tensor);
    size_t size = element_size(scalar_type(view.type)) * (size_t)vector_width(view.type);
    return view.rank ? (size_t)view_span(&view) * size : 0;
}

static void describe(struct call *call, struct tensor *tensor, cudnnTensorFormat_t format,
                     cudnnDataType_t type, int rank, const int64_t *dims) {
    *tensor = (struct tensor){{.type = type}, format};
    call_support(call, rank <= CUDNN_DIM_MAX, "more than 8 dimensions");
    call_require(call, (unsigned)type <= CUDNN_DATA_BFLOAT16, "the data type is not one for a tensor");
    call_require(call, (unsigned)format <= CUDNN_TENSOR_NCHW_VECT_C, "the format is unknown");
    for (int axis = 0; !call->status && axis < rank; axis++) {
        call_require(call, dims[axis] > 0, "a dimension is not positive");
        call_support(call, dims[axis] <= INT_MAX, "a dimension of 2^31 or more");
        tensor->view.dim[tensor->view.rank++] = dims[axis];
    }
    if (format == CUDNN_TENSOR_NCHW_VECT_C)
        call_require(call, vector_width(type) > 1 && tensor->view.dim[1] % vector_width(type) == 0,
                     "NCHW_VECT_C needs a vector type, and channels that fill its vectors");
    call_support(call, view_within_limit(&tensor->view), "a tensor of more than 2^46 elements");
}

static void pack(struct tensor *tensor) {
    struct view stored = stored_view(tensor);
    view_pack(&stored, tensor->format == CUDNN_TENSOR_NHWC);
    for (int axis = 0; axis < stored.rank; axis++)
        tensor->view.stride[axis] = stored.stride[axis];
}

static cudnnStatus_t set_tensor(const char *function, struct tensor *tensor, cudnnTensorFormat_t format,
                                cudnnDataType_t type, int rank, const int64_t *dims, const int *strides) {
    struct call call = {.name = function};
    struct tensor result;
    if (!call_require(&call, tensor && dims && rank >= 2,
                      "an argument is NULL, or there is only one dimension"))
        return call.status;
    describe(&call, &result, format, type, rank, dims);
    if (!call.status && !strides)
        pack(&result);
    for (int axis = 0; !call.status && strides && axis < rank; axis++) {
        call_require(&call, strides[axis] || dims[axis] == 1, "a stride is 0");
        result.view.stride[axis] = strides[axis];
    }
    struct view stored = stored_view(&result);
    if (call_support(&call, view_within_limit(&stored) && view_span(&stored) <= INT_MAX,
                     "a tensor that spans 2^31 elements or more"))
        *tensor = result;
    return call.status;
}

cudnnStatus_t tensor_set_dense(const char *function, struct tensor *tensor, cudnnTensorFormat_t format,
                               cudnnDataType_t type, int rank, const int64_t *dims) {
    return set_tensor(function, tensor, format, type, rank, dims, NULL);
}

cudnnStatus_t filter_set(const char *function, struct tensor *filter, cudnnTensorFormat_t format,
                         cudnnDataType_t type, int rank, const int64_t *dims) {
    struct call call = {.name = function};
    struct tensor result;
    if (!call_require(&call, filter && dims && rank >= 3,
                      "an argument is NULL, or there are under 3 dimensions"))
        return call.status;
    describe(&call, &result, format, type, rank, dims);
    call_require(&call, type != CUDNN_DATA_INT32, "a filter cannot be INT32");
    if (!call.status) {
        pack(&result);
        *filter = result;
    }
    return call.status;
}

static const int64_t *widen_dims(int64_t *wide, int rank, const int *dims) {
    for (int axis = 0; dims && axis < rank && axis < CUDNN_DIM_MAX; axis++)
        wide[axis] = dims[axis];
    return dims ? wide : NULL;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensorDesc) {
    return create_descriptor(__func__, tensorDesc, sizeof **tensorDesc, NULL);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc) {
    return destroy_descriptor(tensorDesc);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnTensorFormat_t format,
                                         cudnnDataType_t dataType, int n, int c, int h, int w) {
    return set_tensor(__func__, TENSOR(tensorDesc), format, dataType, 4, (int64_t[]){n, c, h, w}, NULL);
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType,
                                           int n, int c, int h, int w, int nStride, int cStride, int hStride,
                                           int wStride) {
    return set_tensor(__func__, TENSOR(tensorDesc), CUDNN_TENSOR_NCHW, dataType, 4, (int64_t[]){n, c, h, w},
                      (int[]){nStride, cStride, hStride, wStride});
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType,
                                         int nbDims, const int dimA[], const int strideA[]) {
    int64_t dims[CUDNN_DIM_MAX] = {0};
    return set_tensor(__func__, TENSOR(tensorDesc), CUDNN_TENSOR_NCHW, dataType, nbDims,
                      widen_dims(dims, nbDims, strideA ? dimA : NULL), strideA);
}

cudnnStatus_t cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t tensorDesc, cudnnTensorFormat_t format,
                                           cudnnDataType_t dataType, int nbDims, const int dimA[]) {
    int64_t dims[CUDNN_DIM_MAX] = {0};
    return set_tensor(__func__, TENSOR(tensorDesc), format, dataType, nbDims, widen_dims(dims, nbDims, dimA),
                      NULL);
}

static void give_four(const int64_t *values, int *a, int *b, int *c, int *d) {
    *a = (int)values[0];
    *b = (int)values[1];
    *c = (int)values[2];
    *d = (int)values[3];
}

cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t *dataType,
                                         int *n, int *c, int *h, int *w, int *nStride, int *cStride,
                                         int *hStride, int *wStride) {
    if (!tensorDesc || !dataType || !n || !c || !h || !w || !nStride || !cStride || !hStride || !wStride)
        return NULL_ARGUMENT();
    *dataType = tensorDesc->tensor.view.type;
    give_four(tensorDesc->tensor.view.dim, n, c, h, w);
    give_four(tensorDesc->tensor.view.stride, nStride, cStride, hStride, wStride);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, int nbDimsRequested,
                                         cudnnDataType_t *dataType, int *nbDims, int dimA[], int strideA[]) {
    if (!tensorDesc || !nbDims)
        return NULL_ARGUMENT();
    const struct view *view = &tensorDesc->tensor.view;
    *nbDims = view->rank;
    GIVE(dataType, view->type);
    for (int axis = 0; axis < view->rank && axis < nbDimsRequested; axis++) {
        if (dimA)
            dimA[axis] = (int)view->dim[axis];
        if (strideA)
            strideA[axis] = (int)view->stride[axis];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensorDesc, size_t *size) {
    if (!tensorDesc || !size)
        return NULL_ARGUMENT();
    *size = tensor_bytes(&tensorDesc->tensor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filterDesc) {
    return create_descriptor(__func__, filterDesc, sizeof **filterDesc, NULL);
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filterDesc) {
    return destroy_descriptor(filterDesc);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t dataType,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
    return filter_set(__func__, TENSOR(filterDesc), format, dataType, 4, (int64_t[]){k, c, h, w});
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t dataType,
                                         cudnnTensorFormat_t format, int nbDims, const int filterDimA[]) {
    int64_t dims[CUDNN_DIM_MAX] = {0};
    return filter_set(__func__, TENSOR(filterDesc), format, dataType, nbDims,
                      widen_dims(dims, nbDims, filterDimA));
}

cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t *dataType,
                                         cudnnTensorFormat_t *format, int *k, int *c, int *h, int *w) {
    if (!filterDesc || !dataType || !format || !k || !c || !h || !w)
        return NULL_ARGUMENT();
    *dataType = filterDesc->tensor.view.type;
    *format = filterDesc->tensor.format;
    give_four(filterDesc->tensor.view.dim, k, c, h, w);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc, int nbDimsRequested,
                                         cudnnDataType_t *dataType, cudnnTensorFormat_t *format, int *nbDims,
                                         int filterDimA[]) {
    if (!filterDesc || !nbDims || !filterDimA)
        return NULL_ARGUMENT();
    *nbDims = filterDesc->tensor.view.rank;
    GIVE(dataType, filterDesc->tensor.view.type);
    GIVE(format, filterDesc->tensor.format);
    for (int axis = 0; axis < CUDNN_DIM_MAX && axis < nbDimsRequested; axis++)
        filterDimA[axis] = (int)filterDesc->tensor.view.dim[axis];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filterDesc, size_t *size) {
    if (!filterDesc || !size)
        return NULL_ARGUMENT();
    *size = tensor_bytes(&filterDesc->tensor);
    return CUDNN_STATUS_SUCCESS;
}
