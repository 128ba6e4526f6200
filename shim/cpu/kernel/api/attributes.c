/* What a program can ask and set about a kernel, in both APIs. A function and a kernel are one handle here.
 */
#include "cpu/kernel/api/module.h"

#include <cuda_runtime_api.h>
#include <limits.h>

/* Few enough that registers never limit occupancy. */
enum { REGISTERS_PER_THREAD = 32, SHARED_ALLOCATION_UNIT = 128 };

uint32_t kernel_max_threads(const struct kernel *kernel) {
    return kernel->signature.max_threads ? kernel->signature.max_threads : MAX_BLOCK_THREADS;
}

static uint32_t beside_static_shared(const struct kernel *kernel, uint64_t bytes) {
    return bytes - smaller(bytes, kernel->program.static_shared_bytes);
}

uint32_t kernel_max_dynamic_shared(const struct kernel *kernel) {
    int chosen = kernel->max_dynamic_shared;
    return chosen >= 0 ? (uint32_t)chosen : beside_static_shared(kernel, runtime_device()->sharedMemPerBlock);
}

uint32_t kernel_blocks_per_processor(const struct kernel *kernel, uint64_t threads, uint64_t dynamic_shared) {
    const struct cudaDeviceProp *device = runtime_device();
    if (threads > MAX_BLOCK_THREADS || dynamic_shared > kernel_max_dynamic_shared(kernel))
        return 0;
    uint64_t shared =
        kernel->program.static_shared_bytes + dynamic_shared + device->reservedSharedMemPerBlock;
    return smaller(smaller(device->maxBlocksPerMultiProcessor,
                           device->maxThreadsPerMultiProcessor / round_up(threads, WARP_SIZE)),
                   device->sharedMemPerMultiprocessor / round_up(shared, SHARED_ALLOCATION_UNIT));
}

enum api { RUNTIME, DRIVER };

static cudaError_t begin(enum api api) {
    return api == RUNTIME ? runtime_begin() : (cudaError_t)driver_begin();
}

/* On success the caller releases the kernel's module. */
static cudaError_t acquire(enum api api, const void *function, struct kernel **kernel) {
    cudaError_t error = begin(api);
    if (error)
        return error;
    if (!(*kernel = registry_find(HANDLE_KERNEL, function)))
        return unless_lost(function || api == DRIVER ? cudaErrorInvalidResourceHandle
                                                     : cudaErrorInvalidDeviceFunction);
    if ((error = kernel_describe(*kernel)))
        module_release((*kernel)->module);
    return error;
}

static cudaError_t finish(struct kernel *kernel, bool valid) {
    module_release(kernel->module);
    return valid ? cudaSuccess : cudaErrorInvalidValue;
}

static cudaError_t read_attributes(enum api api, const void *function, int values[CU_FUNC_ATTRIBUTE_MAX]) {
    struct kernel *kernel;
    cudaError_t error = acquire(api, function, &kernel);
    if (error)
        return error;
    values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = kernel_max_threads(kernel);
    values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = kernel->program.static_shared_bytes;
    values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = smaller(kernel->module->constant_bytes, INT_MAX);
    values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = kernel->program.stack_bytes;
    values[CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS_PER_THREAD;
    values[CU_FUNC_ATTRIBUTE_PTX_VERSION] = kernel->signature.architecture;
    values[CU_FUNC_ATTRIBUTE_BINARY_VERSION] = runtime_device()->major * 10 + runtime_device()->minor;
    values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = kernel_max_dynamic_shared(kernel);
    values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = kernel->carveout;
    return finish(kernel, true);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    int values[CU_FUNC_ATTRIBUTE_MAX] = {0};
    cudaError_t error = attr ? read_attributes(RUNTIME, func, values) : cudaErrorInvalidValue;
    if (!error)
        *attr = (struct cudaFuncAttributes){
            .sharedSizeBytes = values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
            .constSizeBytes = values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
            .localSizeBytes = values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
            .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
            .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
            .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
            .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
            .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
            .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT]};
    return runtime_result(error);
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    int values[CU_FUNC_ATTRIBUTE_MAX] = {0};
    cudaError_t error = pi && (unsigned)attrib < LENGTH(values) ? read_attributes(DRIVER, hfunc, values)
                                                                : cudaErrorInvalidValue;
    if (!error)
        *pi = values[attrib];
    return driver_result(error);
}

CUresult cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice dev) {
    return dev ? CUDA_ERROR_INVALID_DEVICE : cuFuncGetAttribute(pi, attrib, (CUfunction)kernel);
}

static cudaError_t set_attribute(enum api api, const void *function, int attribute, int value) {
    struct kernel *kernel;
    cudaError_t error = acquire(api, function, &kernel);
    if (error)
        return error;
    bool limits = attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    bool valid =
        limits
            ? (uint32_t)value <= beside_static_shared(kernel, runtime_device()->sharedMemPerBlockOptin)
            : attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 && value <= 100;
    if (valid)
        *(limits ? &kernel->max_dynamic_shared : &kernel->carveout) = value;
    return finish(kernel, valid);
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
    return runtime_result(set_attribute(RUNTIME, func, attr, value));
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attr, int value,
                                            int device) {
    return device ? runtime_result(cudaErrorInvalidDevice) : cudaFuncSetAttribute(kernel, attr, value);
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    return driver_result(set_attribute(DRIVER, hfunc, attrib, value));
}

CUresult cuKernelSetAttribute(CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice dev) {
    return dev ? CUDA_ERROR_INVALID_DEVICE : cuFuncSetAttribute((CUfunction)kernel, attrib, val);
}

/* A GPU too is free to ignore these. */
static cudaError_t accept_preference(enum api api, const void *function, unsigned choice,
                                     unsigned last_choice) {
    struct kernel *kernel;
    cudaError_t error = acquire(api, function, &kernel);
    return error ? error : finish(kernel, choice <= last_choice);
}

cudaError_t cudaFuncSetCacheConfig(const void *func, enum cudaFuncCache cacheConfig) {
    return runtime_result(accept_preference(RUNTIME, func, cacheConfig, cudaFuncCachePreferEqual));
}

cudaError_t cudaFuncSetSharedMemConfig(const void *func, enum cudaSharedMemConfig config) {
    return runtime_result(
        accept_preference(RUNTIME, func, config, CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
}

CUresult cuFuncSetCacheConfig(CUfunction hfunc, CUfunc_cache config) {
    return driver_result(accept_preference(DRIVER, hfunc, config, CU_FUNC_CACHE_PREFER_EQUAL));
}

CUresult cuFuncSetSharedMemConfig(CUfunction hfunc, CUsharedconfig config) {
    return driver_result(accept_preference(DRIVER, hfunc, config, CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice dev) {
    return dev ? CUDA_ERROR_INVALID_DEVICE : cuFuncSetCacheConfig((CUfunction)kernel, config);
}

static cudaError_t get_parameter(enum api api, const void *function, size_t index, size_t *offset,
                                 size_t *size) {
    struct kernel *kernel;
    cudaError_t error = acquire(api, function, &kernel);
    if (error)
        return error;
    bool valid = offset && index < kernel->signature.parameter_count;
    if (valid)
        *offset = kernel->signature.parameters[index].offset;
    if (valid && size)
        *size = kernel->signature.parameters[index].size;
    return finish(kernel, valid);
}

cudaError_t cudaFuncGetParamInfo(const void *func, size_t paramIndex, size_t *paramOffset,
                                 size_t *paramSize) {
    return runtime_result(get_parameter(RUNTIME, func, paramIndex, paramOffset, paramSize));
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
    return driver_result(get_parameter(DRIVER, func, paramIndex, paramOffset, paramSize));
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
    return cuFuncGetParamInfo((CUfunction)kernel, paramIndex, paramOffset, paramSize);
}

enum relative { ITSELF, ITS_NAME, ITS_MODULE };

/* These need nothing translated, so they work for any kernel. */
static cudaError_t get_relative(const void *function, enum relative relative, void *result,
                                cudaError_t if_unknown) {
    if (!result)
        return cudaErrorInvalidValue;
    struct kernel *kernel = registry_find(HANDLE_KERNEL, function);
    if (!kernel)
        return if_unknown;
    *(const void **)result = relative == ITSELF     ? (void *)kernel
                             : relative == ITS_NAME ? (void *)kernel->name
                                                    : kernel->module;
    return finish(kernel, true);
}

cudaError_t cudaGetKernel(cudaKernel_t *kernelPtr, const void *entryFuncAddr) {
    return runtime_result(get_relative(entryFuncAddr, ITSELF, kernelPtr, cudaErrorInvalidDeviceFunction));
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function) {
    return cudaGetKernel(kernel, function);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *functionPtr, const void *symbolPtr) {
    return runtime_result(get_relative(symbolPtr, ITSELF, functionPtr, cudaErrorInvalidDeviceFunction));
}

cudaError_t cudaFuncGetName(const char **name, const void *func) {
    return runtime_result(get_relative(func, ITS_NAME, (void *)name, cudaErrorInvalidDeviceFunction));
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel) {
    return driver_result(get_relative(kernel, ITSELF, pFunc, cudaErrorInvalidResourceHandle));
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    return driver_result(get_relative(hfunc, ITS_NAME, (void *)name, cudaErrorInvalidResourceHandle));
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc) {
    return cuFuncGetName(name, (CUfunction)hfunc);
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc) {
    return driver_result(get_relative(hfunc, ITS_MODULE, hmod, cudaErrorInvalidResourceHandle));
}

CUresult cuKernelGetLibrary(CUlibrary *pLib, CUkernel kernel) {
    return cuFuncGetModule((CUmodule *)pLib, (CUfunction)kernel);
}

CUresult cuFuncLoad(CUfunction function) {
    struct kernel *kernel;
    cudaError_t error = acquire(DRIVER, function, &kernel);
    if (!error) {
        error = kernel_prepare(kernel);
        finish(kernel, true);
    }
    return driver_result(error);
}

static cudaError_t count_blocks(enum api api, int *blocks, const void *function, int threads, size_t shared,
                                unsigned flags) {
    struct kernel *kernel;
    cudaError_t error = acquire(api, function, &kernel);
    if (error)
        return error;
    bool valid = blocks && threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE;
    if (valid)
        *blocks = kernel_blocks_per_processor(kernel, threads, shared);
    return finish(kernel, valid);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize, size_t dynamicSMemSize,
                                                                   unsigned flags) {
    return runtime_result(count_blocks(RUNTIME, numBlocks, func, blockSize, dynamicSMemSize, flags));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func, int blockSize,
                                                          size_t dynamicSMemSize) {
    return runtime_result(count_blocks(RUNTIME, numBlocks, func, blockSize, dynamicSMemSize, 0));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, CUfunction func, int blockSize,
                                                              size_t dynamicSMemSize, unsigned flags) {
    return driver_result(count_blocks(DRIVER, numBlocks, func, blockSize, dynamicSMemSize, flags));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize) {
    return driver_result(count_blocks(DRIVER, numBlocks, func, blockSize, dynamicSMemSize, 0));
}

static cudaError_t find_shared_left(enum api api, size_t *bytes, const void *function, int blocks,
                                    int threads) {
    struct kernel *kernel;
    cudaError_t error = acquire(api, function, &kernel);
    if (error)
        return error;
    const struct cudaDeviceProp *device = runtime_device();
    bool valid = bytes && blocks > 0 && threads > 0 &&
                 (uint32_t)blocks <= kernel_blocks_per_processor(kernel, threads, 0);
    if (valid) {
        size_t each =
            device->sharedMemPerMultiprocessor / blocks / SHARED_ALLOCATION_UNIT * SHARED_ALLOCATION_UNIT;
        *bytes = smaller(beside_static_shared(kernel, each - device->reservedSharedMemPerBlock),
                         kernel_max_dynamic_shared(kernel));
    }
    return finish(kernel, valid);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *dynamicSmemSize, const void *func,
                                                      int numBlocks, int blockSize) {
    return runtime_result(find_shared_left(RUNTIME, dynamicSmemSize, func, numBlocks, blockSize));
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *dynamicSmemSize, CUfunction func, int numBlocks,
                                                 int blockSize) {
    return driver_result(find_shared_left(DRIVER, dynamicSmemSize, func, numBlocks, blockSize));
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *minGridSize, int *blockSize, CUfunction func,
                                                   CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                                   size_t dynamicSMemSize, int blockSizeLimit,
                                                   unsigned flags) {
    struct kernel *kernel;
    cudaError_t error = acquire(DRIVER, func, &kernel);
    if (error)
        return driver_result(error);
    if (!minGridSize || !blockSize || blockSizeLimit < 0 || flags > CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
        return driver_result(finish(kernel, false));
    int most_threads = *minGridSize = *blockSize = 0;
    int largest = smaller(blockSizeLimit ? blockSizeLimit : INT_MAX, kernel_max_threads(kernel));
    for (int threads = largest; threads > 0; threads = (threads - 1) / WARP_SIZE * WARP_SIZE) {
        int blocks = kernel_blocks_per_processor(
            kernel, threads,
            blockSizeToDynamicSMemSize ? blockSizeToDynamicSMemSize(threads) : dynamicSMemSize);
        if (blocks * threads > most_threads) {
            most_threads = blocks * threads;
            *minGridSize = blocks * runtime_device()->multiProcessorCount;
            *blockSize = threads;
        }
    }
    return driver_result(finish(kernel, true));
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                          size_t dynamicSMemSize, int blockSizeLimit) {
    return cuOccupancyMaxPotentialBlockSizeWithFlags(minGridSize, blockSize, func, blockSizeToDynamicSMemSize,
                                                     dynamicSMemSize, blockSizeLimit, 0);
}
