/* The descriptors that more than one file reads. */
#ifndef CUDASHIM_CPU_DNN_DESCRIPTORS_H
#define CUDASHIM_CPU_DNN_DESCRIPTORS_H

#include "cpu/dnn/arithmetic.h"

#define MOST_SPATIAL_AXES (CUDNN_DIM_MAX - 2)

struct cudnnContext {
    cudaStream_t stream;
};

/* A tensor or a filter. Its rank is 0 until it is set. In NCHW_VECT_C the strides count whole vectors. */
struct tensor {
    struct view view;
    cudnnTensorFormat_t format;
};

struct cudnnTensorStruct {
    struct tensor tensor;
};

struct cudnnFilterStruct {
    struct tensor tensor;
};

/* Either kind of descriptor, which may be NULL. */
#define TENSOR(descriptor) ((descriptor) ? &(descriptor)->tensor : NULL)

struct cudnnConvolutionStruct {
    int rank, groups;
    int pad[MOST_SPATIAL_AXES], stride[MOST_SPATIAL_AXES], dilation[MOST_SPATIAL_AXES];
    cudnnConvolutionMode_t mode;
    cudnnDataType_t compute_type;
    cudnnMathType_t math_type;
    cudnnReorderType_t reorder_type;
};

struct cudnnActivationStruct {
    cudnnActivationMode_t mode;
    cudnnNanPropagation_t nan;
    double coefficient, swish_beta;
};

struct cudnnDropoutStruct {
    float probability;
    void *states;
    unsigned long long seed;
};

/* 4 or 32 for the types that pack channels into vectors, or else 1. */
int vector_width(cudnnDataType_t type);
cudnnDataType_t scalar_type(cudnnDataType_t type);
size_t tensor_bytes(const struct tensor *tensor);

/* Describes a dense tensor in a format, as cudnnSetTensorNdDescriptorEx does. */
cudnnStatus_t tensor_set_dense(const char *function, struct tensor *tensor, cudnnTensorFormat_t format,
                               cudnnDataType_t type, int rank, const int64_t *dims);
cudnnStatus_t filter_set(const char *function, struct tensor *filter, cudnnTensorFormat_t format,
                         cudnnDataType_t type, int rank, const int64_t *dims);

struct function activation_forward(const struct cudnnActivationStruct *activation);

/* Its second input is y; for swish it is x, and for the ReLUs either will do. */
struct function activation_backward(const struct cudnnActivationStruct *activation);

static inline bool is_nan_option(cudnnNanPropagation_t option) {
    return option == CUDNN_NOT_PROPAGATE_NAN || option == CUDNN_PROPAGATE_NAN;
}

/* Stores through a getter's pointer, unless the caller passed NULL. */
#define GIVE(pointer, value)                                                                                 \
    do {                                                                                                     \
        if (pointer)                                                                                         \
            *(pointer) = (value);                                                                            \
    } while (0)

#endif
