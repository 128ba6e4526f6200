/* What the descriptor calls accept, refuse and give back. */
#include "graph.h"

#include <string.h>

#define F32 CUDNN_DATA_FLOAT

static const int ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, twos[9] = {2, 2, 2, 2, 2, 2, 2, 2, 2};
static cudnnTensorDescriptor_t tensor, derived;
static cudnnFilterDescriptor_t filter;

static void observe_ints(const int *values, int count) {
    for (int i = 0; i < count; i++)
        OBSERVE(values[i]);
}

static void observe_tensor(cudnnStatus_t status, cudnnTensorDescriptor_t result) {
    OBSERVE(status);
    if (!status)
        observe_shape(result);
}

static void tensors(void) {
    static const int dense[][6] = {
        {0, 0, 2, 3, 4, 5},         {1, 2, 1, 3, 1, 5}, {2, 5, 2, 8, 4, 5},  {2, 8, 2, 64, 4, 5},
        {2, 3, 2, 8, 4, 5},         {0, 5, 2, 8, 4, 5}, {3, 0, 2, 3, 4, 5},  {0, 9, 2, 3, 4, 5},
        {0, 10, 2, 3, 4, 5},        {0, 0, 0, 3, 4, 5}, {0, 0, 2, 3, -1, 5}, {0, 0, 65536, 65536, 1, 1},
        {0, 0, 2, 1024, 1024, 1024}};
    static const int strided[][5] = {{2, 0, 1, 1, 1}, {1, 0, 20, 5, 1},   {2, -60, 20, 5, 1},
                                     {2, 1, 1, 1, 1}, {2, 100, 25, 6, 1}, {4, 1 << 30, 20, 5, 1}};
    CASE("new tensor");
    observe_shape(tensor);
    OBSERVE(cudnnSetTensor4dDescriptor(NULL, 0, F32, 1, 1, 1, 1));
    OBSERVE(cudnnDestroyTensorDescriptor(NULL));
    for (int i = 0; i < COUNT(dense); i++) {
        const int *d = dense[i];
        size_t size = 0;
        CASE("dense %d", i);
        observe_tensor(cudnnSetTensor4dDescriptor(tensor, d[0], d[1], d[2], d[3], d[4], d[5]), tensor);
        OBSERVE(cudnnSetFilter4dDescriptor(filter, d[1], d[0], d[2], d[3], d[4], d[5]) ||
                cudnnGetFilterSizeInBytes(filter, &size));
        OBSERVE(size);
    }
    for (int i = 0; i < COUNT(strided); i++) {
        const int *s = strided[i];
        CASE("strided %d", i);
        observe_tensor(cudnnSetTensor4dDescriptorEx(tensor, F32, s[0], 3, 4, 5, s[1], s[2], s[3], s[4]),
                       tensor);
    }
    for (int rank = 0; rank <= 9; rank++) {
        CASE("rank %d", rank);
        observe_tensor(
            cudnnSetTensorNdDescriptor(tensor, F32, rank, twos, (int[]){256, 128, 64, 32, 16, 8, 4, 2, 1}),
            tensor);
        if (rank != 2)
            observe_tensor(cudnnSetTensorNdDescriptorEx(tensor, CUDNN_TENSOR_NHWC, F32, rank,
                                                        (int[]){2, 3, 4, 5, 6, 1, 2, 1, 1}),
                           tensor);
        OBSERVE(cudnnSetFilterNdDescriptor(filter, F32, CUDNN_TENSOR_NCHW, rank, twos));
    }
    for (int i = 0; i < 12; i++) {
        CASE("derived %d", i);
        REQUIRE(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NHWC, i / 4, 2, 3, 4, 5));
        observe_tensor(cudnnDeriveBNTensorDescriptor(derived, tensor, i % 4), derived);
    }
}

static void convolutions(void) {
    /* Padding, stride, dilation, mode, compute type, groups, filter channels and size. */
    static const int settings[][8] = {{1, 2, 1, 1, 0, 1, 4, 3},  {0, 1, 2, 0, 1, 2, 2, 4},
                                      {-1, 1, 1, 1, 0, 1, 4, 3}, {0, 0, 1, 1, 0, 1, 4, 3},
                                      {0, 1, 0, 1, 0, 1, 4, 3},  {0, 1, 1, 2, 0, 1, 4, 3},
                                      {0, 1, 1, 1, 9, 1, 4, 3},  {0, 1, 1, 1, 4, 0, 4, 3},
                                      {0, 1, 1, 1, 2, 2, 4, 3},  {0, 2, 1, 1, 0, 1, 4, 10}};
    cudnnConvolutionDescriptor_t convolution;
    REQUIRE(cudnnCreateConvolutionDescriptor(&convolution));
    REQUIRE(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, F32, 2, 4, 9, 9));
    for (int i = 0; i < COUNT(settings); i++) {
        const int *s = settings[i];
        int got[10] = {0};
        cudnnConvolutionMode_t mode;
        cudnnDataType_t type;
        CASE("convolution %d", i);
        REQUIRE(cudnnSetFilter4dDescriptor(filter, F32, CUDNN_TENSOR_NCHW, 6, s[6], s[7], 2));
        OBSERVE(cudnnSetConvolutionGroupCount(convolution, s[5]));
        cudnnStatus_t status =
            cudnnSetConvolution2dDescriptor(convolution, s[0], 2, s[1], 3, s[2], 1, s[3], s[4]);
        OBSERVE(status);
        if (status)
            continue;
        OBSERVE(cudnnGetConvolution2dDescriptor(convolution, got, got + 1, got + 2, got + 3, got + 4, got + 5,
                                                &mode, &type));
        status = cudnnGetConvolution2dForwardOutputDim(convolution, tensor, filter, got + 6, got + 7, got + 8,
                                                       got + 9);
        OBSERVE(status + 10 * mode + type);
        observe_ints(got, status ? 6 : 10);
    }
    CASE("convolution options");
    OBSERVE(cudnnSetConvolutionMathType(convolution, 4));
    OBSERVE(cudnnSetConvolutionReorderType(convolution, 2));
    for (int rank = -1; rank <= 7; rank++)
        OBSERVE(cudnnSetConvolutionNdDescriptor(convolution, rank, ones, ones, ones, CUDNN_CONVOLUTION, F32));
    REQUIRE(cudnnDestroyConvolutionDescriptor(convolution));
}

static void poolings(void) {
    static const int settings[][5] = {{0, 1, 3, 1, 2}, {3, 0, 2, -1, 1}, {4, 0, 2, 0, 1}, {0, 2, 2, 0, 1},
                                      {1, 0, 0, 0, 1}, {1, 0, 2, 0, 0},  {2, 0, 10, 0, 2}};
    cudnnPoolingDescriptor_t pooling;
    REQUIRE(cudnnCreatePoolingDescriptor(&pooling));
    for (int i = 0; i < COUNT(settings); i++) {
        const int *s = settings[i];
        int got[11] = {0};
        cudnnPoolingMode_t mode;
        cudnnNanPropagation_t nan;
        CASE("pooling %d", i);
        cudnnStatus_t status = cudnnSetPooling2dDescriptor(pooling, s[0], s[1], s[2], 2, s[3], 1, s[4], 3);
        OBSERVE(status);
        if (status)
            continue;
        OBSERVE(cudnnGetPoolingNdDescriptor(pooling, 2, &mode, &nan, got, got + 1, got + 3, got + 5));
        status = cudnnGetPoolingNdForwardOutputDim(pooling, tensor, 4, got + 7);
        OBSERVE(status + 10 * mode + nan);
        observe_ints(got, status ? 7 : 11);
    }
    CASE("pooling ranks");
    for (int rank = 0; rank <= 7; rank++)
        OBSERVE(cudnnSetPoolingNdDescriptor(pooling, CUDNN_POOLING_MAX, 0, rank, twos, ones, ones));
    REQUIRE(cudnnDestroyPoolingDescriptor(pooling));
}

static void small_descriptors(void) {
    cudnnActivationDescriptor_t activation = NULL;
    cudnnLRNDescriptor_t lrn = NULL;
    cudnnOpTensorDescriptor_t operation = NULL;
    cudnnReduceTensorDescriptor_t reduce = NULL;
    cudnnCTCLossDescriptor_t ctc = NULL;
    REQUIRE(cudnnCreateActivationDescriptor(&activation) || cudnnCreateLRNDescriptor(&lrn) ||
            cudnnCreateOpTensorDescriptor(&operation) || cudnnCreateReduceTensorDescriptor(&reduce) ||
            cudnnCreateCTCLossDescriptor(&ctc));
    CASE("defaults");
    double defaults[4];
    unsigned window;
    OBSERVE(cudnnGetLRNDescriptor(lrn, &window, defaults, defaults + 1, defaults + 2));
    OBSERVE(cudnnGetActivationDescriptorSwishBeta(activation, defaults + 3));
    OBSERVE(window);
    OBSERVE_BYTES(defaults, sizeof defaults);
    for (int i = 0; i <= 10; i++) {
        CASE("setting %d", i);
        OBSERVE(cudnnSetFilter4dDescriptor(filter, i, CUDNN_TENSOR_NCHW, 1, 32, 1, 1));
        OBSERVE(cudnnSetActivationDescriptor(activation, i, 0, 1));
        OBSERVE(cudnnSetActivationDescriptor(activation, 0, i, 1));
        OBSERVE(cudnnSetLRNDescriptor(lrn, 2 * i, 1, 1, 1));
        OBSERVE(cudnnSetLRNDescriptor(lrn, 5, 1, i * 0.004, 1));
        OBSERVE(cudnnSetOpTensorDescriptor(operation, i, F32, 0));
        OBSERVE(cudnnSetOpTensorDescriptor(operation, 0, i, 0));
        OBSERVE(cudnnSetReduceTensorDescriptor(reduce, i, F32, 0, 0, 0));
        OBSERVE(cudnnSetReduceTensorDescriptor(reduce, 0, i, 0, 0, 0));
        OBSERVE(cudnnSetReduceTensorDescriptor(reduce, 0, F32, 0, 1, i));
        OBSERVE(cudnnSetCTCLossDescriptor_v9(ctc, i, 1, 1, 9));
    }
    REQUIRE(cudnnDestroyActivationDescriptor(activation) || cudnnDestroyLRNDescriptor(lrn) ||
            cudnnDestroyOpTensorDescriptor(operation) || cudnnDestroyReduceTensorDescriptor(reduce) ||
            cudnnDestroyCTCLossDescriptor(ctc));
}

static void networks(void) {
    static const int changes[][2] = {{0, 0}, {0, 4}, {1, 4},  {2, 4},  {3, 2},   {4, 2},  {4, 1},
                                     {5, 1}, {5, 2}, {5, 9},  {5, 3},  {6, 1},   {6, 2},  {7, 4},
                                     {8, 0}, {9, 0}, {10, 0}, {10, 8}, {10, 17}, {11, 0}, {12, 2}};
    static const int sequences[][8] = {
        {0, 1, 4, 3, 5, 4, 3, 1}, {0, 1, 4, 3, 5, 3, 4, 1}, {0, 0, 4, 3, 5, 3, 4, 0},
        {0, 1, 4, 3, 5, 3, 2, 0}, {0, 0, 4, 3, 5, 5, 4, 0}, {0, 3, 4, 3, 5, 3, 4, 0},
        {3, 0, 4, 3, 5, 3, 4, 0}, {0, 0, 4, 3, 0, 1, 1, 1}, {0, 0, 70000, 3, 5, 1, 1, 1}};
    cudnnRNNDescriptor_t rnn;
    cudnnRNNDataDescriptor_t data = NULL;
    REQUIRE(cudnnCreateRNNDescriptor(&rnn) || cudnnCreateRNNDataDescriptor(&data));
    CASE("networks");
    for (int i = 0; i < COUNT(changes); i++) {
        int s[] = {0, CUDNN_LSTM, 2, 0, 0, F32, F32, 0, 8, 16, 16, 2, 0};
        s[changes[i][0]] = changes[i][1];
        OBSERVE(cudnnSetRNNDescriptor_v8(rnn, s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9],
                                         s[10], s[11], NULL, s[12]));
    }
    OBSERVE(cudnnRNNSetClip_v9(rnn, CUDNN_RNN_CLIP_MINMAX, 2, 1));
    CASE("sequences");
    for (int i = 0; i < COUNT(sequences); i++) {
        const int *s = sequences[i];
        OBSERVE(cudnnSetRNNDataDescriptor(data, s[0], s[1], s[2], s[3], s[4], s + 5, NULL));
    }
    REQUIRE(cudnnDestroyRNNDescriptor(rnn) || cudnnDestroyRNNDataDescriptor(data));
}

static void attributes(void) {
    CASE("attributes");
    node described = CREATE(TENSOR);
    int64_t values[4] = {2, 3, 4}, count = 0;
    OBSERVE(cudnnBackendFinalize(described));
    OBSERVE(cudnnBackendGetAttribute(described, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, &count,
                                     values));
    OBSERVE(cudnnBackendSetAttribute(described, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_INT64, 1, values));
    OBSERVE(cudnnBackendSetAttribute(described, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 2, values));
    OBSERVE(cudnnBackendSetAttribute(described, CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, 1, values));
    described = virtual_like(&(struct array){.rank = 3, .dim = {5, 6, 7}, .stride = {42, 7, 1}}, F32);
    OBSERVE(cudnnBackendFinalize(described));
    OBSERVE(cudnnBackendSetAttribute(described, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, values));
    OBSERVE(cudnnBackendGetAttribute(described, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, &count,
                                     values));
    OBSERVE(count);
    OBSERVE(cudnnBackendGetAttribute(described, CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64, 1, &count,
                                     values + 3));
    OBSERVE_BYTES(values, sizeof values);
    CASE("status names");
    for (int status = 0; status < 5010; status += status % 1000 < 13 ? 1 : 987)
        OBSERVE_BYTES(cudnnGetErrorString(status), strlen(cudnnGetErrorString(status)));
}

void conformance_run(void) {
    REQUIRE(cudnnCreateTensorDescriptor(&tensor) || cudnnCreateTensorDescriptor(&derived) ||
            cudnnCreateFilterDescriptor(&filter));
    tensors();
    convolutions();
    poolings();
    small_descriptors();
    networks();
    attributes();
}
