/* Tensors in device memory for the cuDNN conformance programs. They live until the next case begins. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_DNN_ARRAYS_H
#define CUDASHIM_TESTS_CONFORMANCE_DNN_ARRAYS_H

#include "conformance.h"

#include <cudnn.h>
#include <stdbool.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define CASE(...) (release_arrays(), conformance_case(__VA_ARGS__))
#define DIMS(...) ((const int[CUDNN_DIM_MAX + 1]){__VA_ARGS__})

enum layout { NCHW, NHWC, GAPPED, VECTORIZED };

struct array {
    cudnnDataType_t type;
    int rank, dim[CUDNN_DIM_MAX], stride[CUDNN_DIM_MAX];
    size_t count; /* of scalars, gaps included */
    void *data;
    cudnnTensorDescriptor_t shape;
    cudnnFilterDescriptor_t filter;
};

/* A floating type and a layout: most operations are tried in each of these. */
struct variant {
    const char *name;
    cudnnDataType_t type;
    enum layout layout;
};

extern const struct variant variants[7];

cudnnHandle_t dnn(void);
void release_arrays(void);
void *device_bytes(size_t size);

/* `dims` ends at a 0. Values are uniform in [low, high), or in [-1, 1). */
struct array *array_between(cudnnDataType_t type, enum layout layout, const int *dims, double low,
                            double high);
struct array *array_random(cudnnDataType_t type, enum layout layout, const int *dims);
struct array *array_like(const struct array *other);
struct array *array_of(cudnnDataType_t type, const int *dims, const double *values);
void array_set(const struct array *array, size_t index, double value);
double array_get(const struct array *array, size_t index);
/* A copy from malloc. */
double *array_values(const struct array *array, size_t first, size_t count);

/* An alpha or beta for tensors of a type. The last 16 stay valid. */
const void *factor(cudnnDataType_t type, double value);

#define OBSERVE_ARRAY(array) observe_array(__FILE__, __LINE__, #array, array, (array)->type)
/* For a result that is only as exact as another type. */
#define OBSERVE_ARRAY_AS(array, type) observe_array(__FILE__, __LINE__, #array, array, type)
void observe_array(const char *file, int line, const char *what, const struct array *array,
                   cudnnDataType_t precision);

void observe_shape(cudnnTensorDescriptor_t shape);

#endif
