/* Every way to launch a kernel. */
#include "cpu/kernel/api/module.h"

#include "cpu/kernel/interpreter/interpreter.h"
#include "cpu/module.h"
#include "os/per_thread.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

struct request {
    const void *function;
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
    void **arguments, **extra;
    bool cooperative, in_clusters, from_driver;
};

/* The work of a stream or of a graph's node. It holds a reference to the module. */
struct job {
    struct kernel *kernel;
    struct launch launch;
    _Alignas(16) unsigned char arguments[];
};

static cudaError_t run_job(void *payload) {
    struct job *job = payload;
    struct launch launch = job->launch;
    launch.arguments = job->arguments;
    struct engine engine =
        interpreter_engine(job->kernel->steps, launch.shape[0] * launch.shape[1] * launch.shape[2]);
    cudaError_t error = run_tiered(&job->kernel->tiers, &launch, &engine);
    if (error)
        runtime_set_sticky(error);
    return cudaSuccess;
}

static void release_job(void *payload) {
    module_release(((struct job *)payload)->kernel->module);
    free(payload);
}

static bool is_within(const uint32_t shape[3], const int limits[3]) {
    return shape[0] - 1 < (uint32_t)limits[0] && shape[1] - 1 < (uint32_t)limits[1] &&
           shape[2] - 1 < (uint32_t)limits[2];
}

static cudaError_t plan(const struct request *request, const struct kernel *kernel, struct launch *launch) {
    const struct cudaDeviceProp *device = runtime_device();
    const uint32_t *required = kernel->signature.required_shape;
    *launch = (struct launch){.name = kernel->name,
                              .program = &kernel->program,
                              .grid = {request->grid.x, request->grid.y, request->grid.z},
                              .shape = {request->block.x, request->block.y, request->block.z},
                              .dynamic_shared_bytes = request->shared,
                              .cooperative = request->cooperative,
                              .argument_bytes = kernel->signature.argument_bytes};
    uint32_t threads = launch->shape[0] * launch->shape[1] * launch->shape[2];
    if (!is_within(launch->grid, device->maxGridSize) || !is_within(launch->shape, device->maxThreadsDim) ||
        threads > kernel_max_threads(kernel) || request->shared > kernel_max_dynamic_shared(kernel) ||
        (required[0] && memcmp(required, launch->shape, sizeof launch->shape) != 0))
        return cudaErrorInvalidValue;
    launch->resident_blocks =
        device->multiProcessorCount * kernel_blocks_per_processor(kernel, threads, request->shared);
    if (!launch->resident_blocks)
        return cudaErrorLaunchOutOfResources;
    if (request->cooperative &&
        (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] > launch->resident_blocks)
        return cudaErrorCooperativeLaunchTooLarge;
    if (!request->in_clusters)
        return cudaSuccess;
    cpu_report(CPU_REPORT_KERNEL_UNSUPPORTED, kernel->name, "clusters of blocks");
    return cudaErrorNotSupported;
}

static cudaError_t copy_argument_buffer(void **extra, size_t expected, unsigned char *arguments) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return cudaErrorInvalidValue;
    if (!buffer || !size)
        return expected ? cudaErrorInvalidValue : cudaSuccess;
    if (*size > expected)
        return cudaErrorLaunchOutOfResources;
    memcpy(arguments, buffer, *size);
    return cudaSuccess;
}

static cudaError_t copy_arguments(const struct request *request, const struct signature *signature,
                                  unsigned char *arguments) {
    if (request->extra)
        return request->arguments
                   ? cudaErrorInvalidValue
                   : copy_argument_buffer(request->extra, signature->argument_bytes, arguments);
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        if (!request->arguments || !request->arguments[i])
            return cudaErrorInvalidValue;
        memcpy(arguments + signature->parameters[i].offset, request->arguments[i],
               signature->parameters[i].size);
    }
    return cudaSuccess;
}

static cudaError_t submit(struct request request) {
    struct kernel *kernel = registry_find(HANDLE_KERNEL, request.function);
    if (!kernel)
        return unless_lost(request.function || request.from_driver ? cudaErrorInvalidResourceHandle
                                                                   : cudaErrorInvalidDeviceFunction);
    struct job *job = NULL;
    cudaError_t error = kernel_prepare(kernel);
    if (!error && !(job = calloc(1, sizeof *job + round_up(kernel->signature.argument_bytes, 16))))
        error = cudaErrorMemoryAllocation;
    if (error || (error = plan(&request, kernel, &job->launch)) ||
        (error = copy_arguments(&request, &kernel->signature, job->arguments))) {
        free(job);
        module_release(kernel->module);
        return error;
    }
    job->kernel = kernel;
    return runtime_submit(request.stream,
                          (struct work){cudaGraphNodeTypeKernel, run_job, release_job, job, 0});
}

static cudaError_t submit_for_runtime(struct request request) {
    cudaError_t error = runtime_begin();
    return runtime_result(error ? error : submit(request));
}

static CUresult submit_for_driver(struct request request) {
    CUresult result = driver_begin();
    request.from_driver = true;
    return result ? result : driver_result(submit(request));
}

/* Both APIs lay their attributes out alike. Those not named here are hints, or order what here is in order.
 */
static cudaError_t read_attributes(const void *list, unsigned count, struct request *request) {
    if (count && !list)
        return cudaErrorInvalidValue;
    for (unsigned i = 0; i < count; i++) {
        cudaLaunchAttribute attribute;
        memcpy(&attribute, (const char *)list + i * sizeof attribute, sizeof attribute);
        if (attribute.id == cudaLaunchAttributeCooperative) {
            request->cooperative = attribute.val.cooperative;
        } else if (attribute.id == cudaLaunchAttributeClusterDimension) {
            request->in_clusters = attribute.val.clusterDim.x > 1 || attribute.val.clusterDim.y > 1 ||
                                   attribute.val.clusterDim.z > 1;
        } else if (attribute.id == cudaLaunchAttributeProgrammaticEvent ||
                   attribute.id == cudaLaunchAttributeLaunchCompletionEvent ||
                   attribute.id == cudaLaunchAttributeDeviceUpdatableKernelNode) {
            cpu_report(CPU_REPORT_UNSUPPORTED, "cudaLaunchKernelEx", "the launch attribute %d", attribute.id);
            return cudaErrorNotSupported;
        }
    }
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                             cudaStream_t stream) {
    return submit_for_runtime(
        (struct request){func, gridDim, blockDim, sharedMem, stream, .arguments = args});
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 gridDim, dim3 blockDim, void **args,
                               size_t sharedMem, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, gridDim, blockDim, args, sharedMem, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                                        size_t sharedMem, cudaStream_t stream) {
    return submit_for_runtime(
        (struct request){func, gridDim, blockDim, sharedMem, stream, args, .cooperative = true});
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args) {
    if (!config)
        return runtime_result(cudaErrorInvalidValue);
    struct request request = {func,           config->gridDim,  config->blockDim, config->dynamicSmemBytes,
                              config->stream, .arguments = args};
    cudaError_t error = read_attributes(config->attrs, config->numAttrs, &request);
    return error ? runtime_result(error) : submit_for_runtime(request);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra) {
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    struct request request = {f,
                              {config->gridDimX, config->gridDimY, config->gridDimZ},
                              {config->blockDimX, config->blockDimY, config->blockDimZ},
                              config->sharedMemBytes,
                              config->hStream,
                              kernelParams,
                              .extra = extra};
    cudaError_t error = read_attributes(config->attrs, config->numAttrs, &request);
    return error ? driver_result(error) : submit_for_driver(request);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
                        CUstream hStream, void **kernelParams, void **extra) {
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  NULL,      0};
    return cuLaunchKernelEx(&config, f, kernelParams, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                                   unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                                   unsigned sharedMemBytes, CUstream hStream, void **kernelParams) {
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX,    blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  &cooperative, 1};
    return cuLaunchKernelEx(&config, f, kernelParams, NULL);
}

/* <<<>>> pushes its configuration before it evaluates the arguments, which may launch kernels themselves. */
struct configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};
struct configurations {
    struct configuration items[16];
    unsigned count;
};
OS_PER_THREAD(struct configurations, configurations_of_thread)

unsigned __cudaPushCallConfiguration(dim3 gridDim, dim3 blockDim, size_t sharedMem, cudaStream_t stream) {
    struct configurations *pushed = configurations_of_thread();
    /* An exception in an argument leaves one behind, so the oldest gives way. */
    pushed->items[pushed->count++ % LENGTH(pushed->items)] =
        (struct configuration){gridDim, blockDim, sharedMem, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *gridDim, dim3 *blockDim, size_t *sharedMem, void *stream) {
    struct configurations *pushed = configurations_of_thread();
    if (!pushed->count)
        return runtime_result(cudaErrorMissingConfiguration);
    if (!gridDim || !blockDim || !sharedMem || !stream)
        return runtime_result(cudaErrorInvalidValue);
    const struct configuration *configuration = &pushed->items[--pushed->count % LENGTH(pushed->items)];
    *gridDim = configuration->grid;
    *blockDim = configuration->block;
    *sharedMem = configuration->shared;
    *(cudaStream_t *)stream = configuration->stream;
    return cudaSuccess;
}
