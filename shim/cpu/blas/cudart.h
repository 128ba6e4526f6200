/* The runtime that owns device memory: the GPU's in `mixed`, else the module's own. */
#ifndef CUDASHIM_CPU_BLAS_CUDART_H
#define CUDASHIM_CPU_BLAS_CUDART_H

#include "cpu/module.h"

#include <cuda_runtime_api.h>

#define GPU_FUNCTION(name) ((__typeof__(name) *)cpu_host()->gpu_function(#name))
#define CUDART(name, ...)                                                                                    \
    (!cpu_host()->gpu_function ? name(__VA_ARGS__)                                                           \
     : GPU_FUNCTION(name)      ? GPU_FUNCTION(name)(__VA_ARGS__)                                             \
                               : cudaErrorNotSupported)

#endif
