#include "cpu/dnn/element.h"

#include "cpu/float8.h"
#include "cpu/numbers.h"

size_t element_size(cudnnDataType_t type) {
    switch (type) {
    case CUDNN_DATA_INT8:
    case CUDNN_DATA_UINT8:
    case CUDNN_DATA_BOOLEAN:
    case CUDNN_DATA_FP8_E4M3:
    case CUDNN_DATA_FP8_E5M2: return 1;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16: return 2;
    case CUDNN_DATA_FLOAT:
    case CUDNN_DATA_INT32: return 4;
    case CUDNN_DATA_DOUBLE:
    case CUDNN_DATA_INT64: return 8;
    default: return 0;
    }
}

bool element_is_floating(cudnnDataType_t type) {
    return type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_HALF ||
           type == CUDNN_DATA_BFLOAT16;
}

bool element_needs_f64(cudnnDataType_t type) {
    return type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_INT32 || type == CUDNN_DATA_INT64;
}

double element_get(cudnnDataType_t type, const void *address) {
    switch (type) {
    case CUDNN_DATA_FLOAT: return *(const float *)address;
    case CUDNN_DATA_DOUBLE: return *(const double *)address;
    case CUDNN_DATA_HALF: return f16_to_f32(*(const uint16_t *)address);
    case CUDNN_DATA_BFLOAT16: return bf16_to_f32(*(const uint16_t *)address);
    case CUDNN_DATA_INT8: return *(const int8_t *)address;
    case CUDNN_DATA_INT32: return *(const int32_t *)address;
    case CUDNN_DATA_INT64: return (double)*(const int64_t *)address;
    case CUDNN_DATA_FP8_E4M3: return e4m3_to_f32(*(const uint8_t *)address);
    case CUDNN_DATA_FP8_E5M2: return e5m2_to_f32(*(const uint8_t *)address);
    default: return *(const uint8_t *)address;
    }
}

void element_set(cudnnDataType_t type, void *address, double value) {
    switch (type) {
    case CUDNN_DATA_FLOAT: *(float *)address = (float)value; break;
    case CUDNN_DATA_DOUBLE: *(double *)address = value; break;
    case CUDNN_DATA_HALF: *(uint16_t *)address = f32_to_f16((float)value); break;
    case CUDNN_DATA_BFLOAT16: *(uint16_t *)address = f32_to_bf16((float)value); break;
    case CUDNN_DATA_INT8: *(int8_t *)address = (int8_t)saturate(value, INT8_MIN, INT8_MAX); break;
    case CUDNN_DATA_INT32: *(int32_t *)address = (int32_t)saturate(value, INT32_MIN, INT32_MAX); break;
    case CUDNN_DATA_INT64: *(int64_t *)address = (int64_t)saturate(value, -0x1p63, 0x1p63 - 1024); break;
    case CUDNN_DATA_FP8_E4M3: *(uint8_t *)address = f64_to_e4m3(value); break;
    case CUDNN_DATA_FP8_E5M2: *(uint8_t *)address = f64_to_e5m2(value); break;
    case CUDNN_DATA_BOOLEAN: *(uint8_t *)address = value != 0; break;
    default: *(uint8_t *)address = (uint8_t)saturate(value, 0, UINT8_MAX); break;
    }
}
