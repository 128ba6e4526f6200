#include "arrays.h"

#include "cpu/half.h"

#include <math.h>
#include <stdlib.h>

#define MOST_ARRAYS 64

const struct variant variants[7] = {
    {"f32", CUDNN_DATA_FLOAT, NCHW},          {"f32 nhwc", CUDNN_DATA_FLOAT, NHWC},
    {"f32 gapped", CUDNN_DATA_FLOAT, GAPPED}, {"f64", CUDNN_DATA_DOUBLE, NCHW},
    {"f16", CUDNN_DATA_HALF, NCHW},           {"f16 nhwc", CUDNN_DATA_HALF, NHWC},
    {"bf16 nhwc", CUDNN_DATA_BFLOAT16, NHWC},
};

static struct array arrays[MOST_ARRAYS];
static int array_count;

cudnnHandle_t dnn(void) {
    static cudnnHandle_t handle;
    if (!handle)
        REQUIRE(cudnnCreate(&handle));
    return handle;
}

void release_arrays(void) {
    while (array_count > 0) {
        struct array *array = &arrays[--array_count];
        REQUIRE(cudaFree(array->data));
        REQUIRE(cudnnDestroyTensorDescriptor(array->shape));
        REQUIRE(cudnnDestroyFilterDescriptor(array->filter));
    }
}

static struct array *new_array(size_t bytes) {
    REQUIRE(array_count == MOST_ARRAYS);
    struct array *array = &arrays[array_count++];
    *array = (struct array){0};
    REQUIRE(cudaMalloc(&array->data, bytes));
    return array;
}

void *device_bytes(size_t size) {
    return new_array(size)->data;
}

static size_t size_of(cudnnDataType_t type) {
    switch (type) {
    case CUDNN_DATA_DOUBLE: return 8;
    case CUDNN_DATA_FLOAT:
    case CUDNN_DATA_INT32: return 4;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16: return 2;
    default: return 1;
    }
}

static void encode(cudnnDataType_t type, void *host, size_t i, double value) {
    switch (type) {
    case CUDNN_DATA_DOUBLE: ((double *)host)[i] = value; break;
    case CUDNN_DATA_FLOAT: ((float *)host)[i] = (float)value; break;
    case CUDNN_DATA_INT32: ((int32_t *)host)[i] = (int32_t)floor(value); break;
    case CUDNN_DATA_HALF: ((uint16_t *)host)[i] = f32_to_f16((float)value); break;
    case CUDNN_DATA_BFLOAT16: ((uint16_t *)host)[i] = f32_to_bf16((float)value); break;
    default: ((int8_t *)host)[i] = (int8_t)floor(value);
    }
}

static double decode(cudnnDataType_t type, const void *host, size_t i) {
    switch (type) {
    case CUDNN_DATA_DOUBLE: return ((const double *)host)[i];
    case CUDNN_DATA_FLOAT: return ((const float *)host)[i];
    case CUDNN_DATA_INT32: return ((const int32_t *)host)[i];
    case CUDNN_DATA_HALF: return f16_to_f32(((const uint16_t *)host)[i]);
    case CUDNN_DATA_BFLOAT16: return bf16_to_f32(((const uint16_t *)host)[i]);
    default: return ((const int8_t *)host)[i];
    }
}

static void *host_bytes(size_t size) {
    void *memory = malloc(size);
    if (!memory)
        abort();
    return memory;
}

static void describe(struct array *array, enum layout layout) {
    cudnnTensorFormat_t format = layout == NHWC         ? CUDNN_TENSOR_NHWC
                                 : layout == VECTORIZED ? CUDNN_TENSOR_NCHW_VECT_C
                                                        : CUDNN_TENSOR_NCHW;
    REQUIRE(cudnnCreateTensorDescriptor(&array->shape));
    REQUIRE(cudnnCreateFilterDescriptor(&array->filter));
    if (array->type != CUDNN_DATA_INT32)
        REQUIRE(cudnnSetFilterNdDescriptor(array->filter, array->type, format, array->rank, array->dim));
    if (layout == VECTORIZED)
        REQUIRE(cudnnSetTensorNdDescriptorEx(array->shape, format, array->type, array->rank, array->dim));
    else
        REQUIRE(
            cudnnSetTensorNdDescriptor(array->shape, array->type, array->rank, array->dim, array->stride));
}

static struct array *allocate(struct array shape, enum layout layout, double low, double high) {
    size_t bytes = shape.count * size_of(shape.type);
    struct array *array = new_array(bytes);
    shape.data = array->data;
    *array = shape;
    describe(array, layout);
    void *host = host_bytes(bytes);
    for (size_t i = 0; i < array->count; i++)
        encode(array->type, host, i, low + (high - low) * (conformance_uniform() + 1) / 2);
    REQUIRE(cudaMemcpy(array->data, host, bytes, cudaMemcpyHostToDevice));
    free(host);
    return array;
}

struct array *array_between(cudnnDataType_t type, enum layout layout, const int *dims, double low,
                            double high) {
    struct array shape = {.type = type};
    for (; dims[shape.rank]; shape.rank++)
        shape.dim[shape.rank] = dims[shape.rank];
    int stride = layout == NHWC ? dims[1] : 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        shape.stride[axis] = layout == NHWC && axis == 1 ? 1 : stride;
        if (layout != NHWC || axis != 1)
            stride = stride * dims[axis] + (layout == GAPPED ? 3 : 0);
    }
    shape.count = (size_t)stride;
    return allocate(shape, layout, low, high);
}

struct array *array_random(cudnnDataType_t type, enum layout layout, const int *dims) {
    return array_between(type, layout, dims, -1, 1);
}

struct array *array_like(const struct array *other) {
    return allocate(*other, NCHW, -1, 1);
}

struct array *array_of(cudnnDataType_t type, const int *dims, const double *values) {
    struct array *array = array_between(type, NCHW, dims, 0, 0);
    for (size_t i = 0; i < array->count; i++)
        array_set(array, i, values[i]);
    return array;
}

void array_set(const struct array *array, size_t index, double value) {
    size_t size = size_of(array->type);
    void *host = host_bytes(size);
    encode(array->type, host, 0, value);
    REQUIRE(cudaMemcpy((char *)array->data + index * size, host, size, cudaMemcpyHostToDevice));
    free(host);
}

double *array_values(const struct array *array, size_t first, size_t count) {
    size_t size = size_of(array->type);
    void *host = host_bytes(count * size);
    double *values = host_bytes(count * sizeof *values);
    REQUIRE(cudaMemcpy(host, (char *)array->data + first * size, count * size, cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < count; i++)
        values[i] = decode(array->type, host, i);
    free(host);
    return values;
}

double array_get(const struct array *array, size_t index) {
    double *values = array_values(array, index, 1), value = *values;
    free(values);
    return value;
}

const void *factor(cudnnDataType_t type, double value) {
    static union {
        float f32;
        double f64;
    } factors[16];
    static int next;
    next = (next + 1) % COUNT(factors);
    if (type == CUDNN_DATA_DOUBLE)
        factors[next].f64 = value;
    else
        factors[next].f32 = (float)value;
    return &factors[next];
}
