/* The driver's modules and libraries. */
#include "conformance.h"

#include <cuda.h>
#include <string.h>

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .global .align 4 .u32 total[2] = {5};\n"
                          ".visible .entry add(.param .u8 small, .param .u64 large) {\n"
                          "  .reg .b32 a, b;\n"
                          "  ld.param.u8 a, [small]; ld.param.u32 b, [large]; add.u32 a, a, b;\n"
                          "  red.global.add.u32 [total], a;\n"
                          "}\n";

static unsigned read_word(CUdeviceptr address) {
    unsigned word;
    REQUIRE(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

static struct {
    unsigned char small;
    unsigned long long large;
} arguments = {1, 10};
static void *pointers[] = {&arguments.small, &arguments.large};

static void observe_launches(CUfunction add, CUdeviceptr total) {
    size_t size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    conformance_case("launches");
    OBSERVE(cuLaunchKernel(add, 2, 1, 1, 3, 1, 1, 0, NULL, pointers, NULL));
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    OBSERVE(cuLaunchCooperativeKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, pointers));
    OBSERVE(cuLaunchKernelEx(&(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0}, add, pointers, NULL));
    OBSERVE(read_word(total));
    conformance_case("bad launches");
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, pointers, extra));
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OBSERVE(cuLaunchKernel(add, 0, 1, 1, 1, 1, 1, 0, NULL, pointers, NULL));
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1025, 1, 1, 0, NULL, pointers, NULL));
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 50000, NULL, pointers, NULL));
    OBSERVE(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, pointers, NULL));
    size++;
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
}

static void observe_module(void) {
    CUmodule module, other;
    CUfunction add, missing;
    CUdeviceptr total, address;
    size_t size;
    unsigned count;
    int value, grid;
    conformance_case("module");
    OBSERVE(cuModuleLoadData(&module, ptx));
    OBSERVE(cuModuleGetFunction(&add, module, "add"));
    OBSERVE(cuModuleGetGlobal(&total, &size, module, "total"));
    OBSERVE(size);
    OBSERVE(cuModuleGetFunctionCount(&count, module));
    OBSERVE(count);
    OBSERVE(cuFuncGetModule(&other, add));
    OBSERVE(other == module);
    OBSERVE(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_PTX_VERSION, add));
    OBSERVE(value);
    OBSERVE(cuOccupancyMaxPotentialBlockSize(&grid, &value, add, NULL, 0, 0));
    OBSERVE(value);
    observe_launches(add, total);
    conformance_case("misused module");
    OBSERVE(cuModuleGetFunction(&missing, module, "total"));
    OBSERVE(cuModuleGetFunction(&missing, module, NULL));
    OBSERVE(cuModuleGetFunction(&missing, NULL, "add"));
    OBSERVE(cuModuleGetGlobal(&address, &size, module, "add"));
    OBSERVE(cuModuleGetGlobal(NULL, NULL, module, "total"));
    OBSERVE(cuFuncGetAttribute(&value, 99, add));
    OBSERVE(cuModuleUnload(NULL));
    OBSERVE(cuModuleUnload(module));
    conformance_case("bad images");
    OBSERVE(cuModuleLoadData(&other, NULL));
    OBSERVE(cuModuleLoadData(&other, "this is no PTX, nor anything else"));
    OBSERVE(cuModuleLoadData(&other, ".version 7.0\n.target sm_75\n.address_size 64\n.entry broken( {"));
    OBSERVE(cuModuleLoad(&other, "no such file"));
}

static void observe_library(void) {
    CUlibrary library;
    CUkernel kernel;
    CUfunction add;
    CUdeviceptr total;
    conformance_case("library");
    OBSERVE(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OBSERVE(cuLibraryGetKernel(&kernel, library, "missing"));
    OBSERVE(cuLibraryGetKernel(&kernel, library, "add"));
    OBSERVE(cuKernelGetFunction(&add, kernel));
    OBSERVE(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, pointers, NULL));
    OBSERVE(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, pointers, NULL));
    OBSERVE(cuLibraryGetManaged(&total, NULL, library, "total"));
    OBSERVE(cuLibraryGetGlobal(&total, NULL, library, "total"));
    OBSERVE(read_word(total));
    OBSERVE(cuLibraryUnload(library));
}

void conformance_run(void) {
    CUcontext context;
    REQUIRE(cuInit(0));
    REQUIRE(cuDevicePrimaryCtxRetain(&context, 0));
    REQUIRE(cuCtxSetCurrent(context));
    observe_module();
    observe_library();
}
