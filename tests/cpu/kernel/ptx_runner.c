#include "cpu/kernel/ptx_runner.h"

#include <cudashim.h>
#include <stdio.h>
#include <string.h>

uint32_t output[OUTPUT_WORDS];
static char last_message[2000];

static void keep_message(void *context, cudashim_log_level level, const char *code, const char *message) {
    (void)context, (void)code;
    if (level != CUDASHIM_LOG_WARN)
        fprintf(stderr, "%s\n", message); /* for compiled.sh */
    else
        snprintf(last_message, sizeof last_message, "%s", message);
}

int fresh_device(void **state) {
    (void)state;
    cudashim_set("SHIM_LOG", "info");
    cudashim_set_log_callback(keep_message, NULL);
    last_message[0] = '\0';
    CUcontext context;
    return cuInit(0) || cuDevicePrimaryCtxReset(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
           cuCtxSetCurrent(context);
}

static CUresult run_module(CUmodule module, unsigned threads) {
    CUfunction kernel;
    CUdeviceptr memory;
    assert_int_equal(cuModuleGetFunction(&kernel, module, "k"), CUDA_SUCCESS);
    assert_int_equal(cuMemAlloc(&memory, sizeof output), CUDA_SUCCESS);
    assert_int_equal(cuMemsetD32(memory, 0, OUTPUT_WORDS), CUDA_SUCCESS);
    CUresult status = cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, NULL, (void *[]){&memory}, NULL);
    if (!status)
        status = cuMemcpyDtoH(output, memory, sizeof output);
    cuMemFree(memory);
    return status;
}

CUresult run_image(const void *image, unsigned threads) {
    CUmodule module;
    CUresult status = cuModuleLoadData(&module, image);
    if (status)
        return status;
    status = run_module(module, threads);
    cuModuleUnload(module);
    return status;
}

void assert_logged(const char *part) {
    if (!strstr(last_message, part))
        fail_msg("\"%s\" is not in \"%s\"", part, last_message);
}
