#include "arrays.h"

#include <stdlib.h>

void observe_array(const char *file, int line, const char *what, const struct array *array,
                   cudnnDataType_t precision) {
    double *values = array_values(array, 0, array->count);
    double tolerance = precision == CUDNN_DATA_DOUBLE     ? 1e-12
                       : precision == CUDNN_DATA_FLOAT    ? 1e-5
                       : precision == CUDNN_DATA_HALF     ? 2e-3
                       : precision == CUDNN_DATA_BFLOAT16 ? 1.5e-2
                                                          : 0;
    if (tolerance > 0)
        observe_reals(file, line, what, values, array->count, REAL_F64, tolerance, 0);
    else
        observe_bytes(file, line, what, values, array->count * sizeof *values);
    free(values);
}

void observe_shape(cudnnTensorDescriptor_t shape) {
    cudnnDataType_t type;
    int rank = 0, dims[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
    size_t size;
    REQUIRE(cudnnGetTensorNdDescriptor(shape, CUDNN_DIM_MAX, &type, &rank, dims, strides));
    REQUIRE(cudnnGetTensorSizeInBytes(shape, &size));
    OBSERVE(rank ? type : 0);
    OBSERVE(size);
    for (int axis = 0; axis < rank; axis++) {
        OBSERVE(dims[axis]);
        OBSERVE(strides[axis]);
    }
}
