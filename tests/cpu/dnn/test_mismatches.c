/* Calls on tensors that are nearly alike, in rank, shape, strides and type. Each must be refused or stay
 * within its operands, which the sanitizers and the guard bytes watch. */
#include "support.h"

#include <string.h>

#define TENSORS 4
#define GUARD 64

struct operand {
    cudnnTensorDescriptor_t shape;
    cudnnFilterDescriptor_t filter;
    unsigned char *data;
    size_t size;
};

static struct {
    cudnnConvolutionDescriptor_t convolution;
    cudnnPoolingDescriptor_t pooling;
    cudnnActivationDescriptor_t activation;
    cudnnLRNDescriptor_t lrn;
    cudnnOpTensorDescriptor_t operation;
    cudnnReduceTensorDescriptor_t reduction;
    cudnnTensorTransformDescriptor_t transform;
} d;

static int usually(int value, int low, int high) {
    return random_between(0, 11) ? value : random_between(low, high);
}

static void create_operand(struct operand *o, int rank, const int *like, cudnnDataType_t type) {
    int dims[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
    bool per_channel = random_between(0, 3) == 0;
    size_t filter_size = 0;
    for (int axis = 0; axis < CUDNN_DIM_MAX; axis++) {
        dims[axis] = usually(per_channel && axis != 1 ? 1 : like[axis], 1, 5);
        strides[axis] = usually(random_between(1, 40), -2, 2);
    }
    rank = usually(rank, 1, 6);
    type = usually(type, 0, 9);
    cudnnTensorFormat_t format =
        usually(type == CUDNN_DATA_INT8x4 ? CUDNN_TENSOR_NCHW_VECT_C : random_between(0, 1), 0, 2);
    REQUIRE(cudnnCreateTensorDescriptor(&o->shape));
    REQUIRE(cudnnCreateFilterDescriptor(&o->filter));
    if (random_between(0, 4))
        cudnnSetTensorNdDescriptorEx(o->shape, format, type, rank, dims);
    else
        cudnnSetTensorNdDescriptor(o->shape, type, rank, dims, strides);
    cudnnSetFilterNdDescriptor(o->filter, type, format, rank, dims);
    REQUIRE(cudnnGetTensorSizeInBytes(o->shape, &o->size) ||
            cudnnGetFilterSizeInBytes(o->filter, &filter_size));
    o->size = o->size > filter_size ? o->size : filter_size;
    REQUIRE(cudaMalloc((void **)&o->data, o->size + GUARD));
    memset(o->data, 0x3c, o->size + GUARD);
}

static void choose_settings(int rank, cudnnDataType_t type) {
    int size[8], pad[8], stride[8], before[8], after[8];
    uint32_t fold[8];
    for (int i = 0; i < 8; i++) {
        size[i] = usually(1, 1, 7);
        pad[i] = usually(1, -3, 9);
        stride[i] = usually(1, 1, 9);
        before[i] = usually(0, -2, 2);
        after[i] = -before[i];
        fold[i] = usually(1, 0, 3);
    }
    cudnnSetConvolutionNdDescriptor(d.convolution, rank - 2, pad, stride, size, random_between(0, 1),
                                    type >= CUDNN_DATA_INT8 ? CUDNN_DATA_INT32 : type);
    cudnnSetPoolingNdDescriptor(d.pooling, random_between(0, 3), 0, rank - 2, size, pad, stride);
    REQUIRE(cudnnSetTensorTransformDescriptor(d.transform, 8, 0, before, after, fold, random_between(0, 1)));
    REQUIRE(cudnnSetActivationDescriptor(d.activation, random_between(0, 6), 0, 1));
    REQUIRE(cudnnSetOpTensorDescriptor(d.operation, random_between(0, 5), F32, 0));
    REQUIRE(
        cudnnSetReduceTensorDescriptor(d.reduction, random_between(0, 8), F32, 0, 1, CUDNN_32BIT_INDICES));
}

enum { CALLS = 14 };

static cudnnStatus_t call(int which, struct operand *a, struct operand *b, struct operand *c,
                          struct operand *e) {
    const void *k = &(double){1.1}; /* as a float too it is finite and not 0 */
    cudnnHandle_t h = dnn();
    switch (which) {
    case 0:
        return cudnnConvolutionForward(h, k, ARRAY(a), b->filter, b->data, d.convolution, 1, NULL, 0, k,
                                       ARRAY(c));
    case 1:
        return cudnnConvolutionBackwardData(h, k, b->filter, b->data, ARRAY(c), d.convolution, 1, NULL, 0, k,
                                            ARRAY(a));
    case 2:
        return cudnnConvolutionBackwardFilter(h, k, ARRAY(a), ARRAY(c), d.convolution, 1, NULL, 0, k,
                                              b->filter, b->data);
    case 3:
        return cudnnConvolutionBiasActivationForward(h, k, ARRAY(a), b->filter, b->data, d.convolution, 1,
                                                     NULL, 0, k, ARRAY(c), ARRAY(e), d.activation, ARRAY(c));
    case 4: return cudnnConvolutionBackwardBias(h, k, ARRAY(a), k, ARRAY(b));
    case 5: return cudnnPoolingForward(h, d.pooling, k, ARRAY(a), k, ARRAY(b));
    case 6: return cudnnPoolingBackward(h, d.pooling, k, ARRAY(a), ARRAY(a), ARRAY(b), k, ARRAY(c));
    case 7: return cudnnSoftmaxBackward(h, 1, random_between(0, 1), k, ARRAY(a), ARRAY(b), k, ARRAY(c));
    case 8: return cudnnLRNCrossChannelBackward(h, d.lrn, 0, k, ARRAY(a), ARRAY(b), ARRAY(a), k, ARRAY(c));
    case 9:
        return cudnnBatchNormalizationForwardTraining(h, 1, k, k, ARRAY(a), ARRAY(b), ARRAY(c), c->data, 1,
                                                      NULL, NULL, 1, NULL, NULL);
    case 10: return cudnnAddTensor(h, k, ARRAY(a), k, ARRAY(b));
    case 11: return cudnnOpTensor(h, d.operation, k, ARRAY(a), k, ARRAY(b), k, ARRAY(c));
    case 12: return cudnnReduceTensor(h, d.reduction, c->data, c->size, NULL, 0, k, ARRAY(a), k, ARRAY(b));
    default: return cudnnTransformTensorEx(h, d.transform, k, ARRAY(a), k, ARRAY(b));
    }
}

static void near_misses_are_refused_or_harmless(void **state) {
    (void)state;
    static const cudnnDataType_t types[] = {F32, F32, F64, CUDNN_DATA_HALF, CUDNN_DATA_INT8x4};
    int served[CALLS] = {0}, refused[CALLS] = {0};
    unsigned char guard[GUARD];
    memset(guard, 0x3c, sizeof guard);
    for (int round = 0; round < 6000; round++) {
        struct operand o[TENSORS] = {{0}};
        int rank = random_between(3, 5);
        cudnnDataType_t type = types[random_between(0, COUNT(types) - 1)];
        choose_settings(rank, type);
        for (int i = 0; i < TENSORS; i++)
            create_operand(&o[i], rank, (int[]){4, 4, 3, 3, 3, 2, 2, 2}, type);
        for (int which = 0; which < CALLS; which++)
            (call(which, &o[0], &o[1], &o[2], &o[3]) ? refused : served)[which]++;
        for (int i = 0; i < TENSORS; i++) {
            assert_memory_equal(o[i].data + o[i].size, guard, GUARD);
            REQUIRE(cudaFree(o[i].data) || cudnnDestroyTensorDescriptor(o[i].shape) ||
                    cudnnDestroyFilterDescriptor(o[i].filter));
        }
    }
    for (int which = 0; which < CALLS; which++)
        assert_true(served[which] > 0 && refused[which] > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {DNN_TEST(near_misses_are_refused_or_harmless)};
    return cudnnCreateConvolutionDescriptor(&d.convolution) || cudnnCreatePoolingDescriptor(&d.pooling) ||
           cudnnCreateActivationDescriptor(&d.activation) || cudnnCreateLRNDescriptor(&d.lrn) ||
           cudnnCreateOpTensorDescriptor(&d.operation) || cudnnCreateReduceTensorDescriptor(&d.reduction) ||
           cudnnCreateTensorTransformDescriptor(&d.transform) || cmocka_run_group_tests(tests, NULL, NULL);
}
