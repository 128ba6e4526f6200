/* Single values of cuDNN's scalar types. */
#ifndef CUDASHIM_CPU_DNN_ELEMENT_H
#define CUDASHIM_CPU_DNN_ELEMENT_H

#include <cudnn.h>
#include <stdbool.h>
#include <stddef.h>

/* 0 for a type that is not a scalar of whole bytes. */
size_t element_size(cudnnDataType_t type);

/* f32, f64, f16 or bf16. */
bool element_is_floating(cudnnDataType_t type);

/* Whether f32 would lose some of the type's values. */
bool element_needs_f64(cudnnDataType_t type);

double element_get(cudnnDataType_t type, const void *address);

/* Rounds to nearest; integers and 8-bit floats saturate. */
void element_set(cudnnDataType_t type, void *address, double value);

#endif
