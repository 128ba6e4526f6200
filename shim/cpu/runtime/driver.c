#include "cpu/runtime/state.h"

CUresult driver_begin(void) {
    return this_thread.context ? driver_result(runtime_begin()) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult driver_result(cudaError_t error) {
    return (CUresult)error;
}
