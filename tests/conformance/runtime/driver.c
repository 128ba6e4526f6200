/* This declares the driver's older names too, and turns off the macros that rename them. */
#define __CUDA_API_VERSION_INTERNAL
#include "support.h"

static void start_cases(void) {
    int number = 0;
    CUdeviceptr pointer;
    CUcontext context = (CUcontext)host;
    const char *text = NULL;
    conformance_case("before cuInit");
    OBSERVE_ANSWER(cuDriverGetVersion(&number), number >= 13000);
    OBSERVE(cuDeviceGetCount(&number));
    OBSERVE(cuCtxGetCurrent(&context));
    OBSERVE(cuMemAlloc_v2(&pointer, 1));
    OBSERVE_ANSWER(cuGetErrorName(CUDA_ERROR_INVALID_HANDLE, &text),
                   strcmp(text, "CUDA_ERROR_INVALID_HANDLE"));
    OBSERVE_ANSWER(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text), strcmp(text, "out of memory"));
    OBSERVE_ANSWER(cuGetErrorName(12, &text), text == NULL);
    OBSERVE(cuGetErrorString(12345, &text));
    OBSERVE(cuInit(77));
    OBSERVE(cuInit(0));

    conformance_case("without a context");
    CUstream created;
    OBSERVE_ANSWER(cuCtxGetCurrent(&context), context == NULL);
    OBSERVE(cuMemAlloc_v2(&pointer, 1));
    OBSERVE(cuStreamCreate(&created, 0));
    OBSERVE(cuCtxSynchronize());
    OBSERVE(cuCtxGetDevice(&number));
    OBSERVE(cuCtxPopCurrent_v2(&context));
    OBSERVE(cudaPeekAtLastError());
}

static void identity_cases(void) {
    int number = 9, minor = 0;
    size_t total = 0;
    char name[256];
    CUuuid uuid, old_uuid;
    struct cudaDeviceProp properties;
    conformance_case("driver's device");
    REQUIRE(cudaGetDeviceProperties(&properties, 0));
    OBSERVE_ANSWER(cuDeviceGetCount(&number), number > 0);
    OBSERVE_ANSWER(cuDeviceGet(&number, 0), number);
    OBSERVE(cuDeviceGet(&number, 99));
    OBSERVE_ANSWER(cuDeviceGetName(name, sizeof name, 0), strcmp(name, properties.name));
    OBSERVE_ANSWER(cuDeviceGetName(name, 4, 0), strlen(name));
    OBSERVE_ANSWER(cuDeviceTotalMem_v2(&total, 0), total == properties.totalGlobalMem);
    OBSERVE_ANSWER(cuDeviceGetUuid_v2(&uuid, 0), memcmp(&uuid, &properties.uuid, sizeof uuid));
    OBSERVE_ANSWER(cuDeviceGetUuid(&old_uuid, 0), memcmp(&uuid, &old_uuid, sizeof uuid));
    OBSERVE_ANSWER(cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0), number);
    OBSERVE_ANSWER(cuDeviceComputeCapability(&number, &minor, 0), number == properties.major);
    OBSERVE(cuDeviceGetPCIBusId(name, sizeof name, 0));
    OBSERVE_ANSWER(cuDeviceGetByPCIBusId(&number, name), number);
    OBSERVE_ANSWER(cuDeviceCanAccessPeer(&number, 0, 0), number);
}

static void entry_point_cases(void) {
    void *function = NULL, *other = NULL;
    CUdriverProcAddressQueryResult found = 9;
    enum cudaDriverEntryPointQueryResult runtime_found = 9;
    int count = 0;
    conformance_case("entry points");
    OBSERVE_ANSWER(cuGetProcAddress_v2("cuDeviceGetCount", &function, 12000, 0, &found), found);
    OBSERVE_ANSWER(((CUresult(*)(int *))function)(&count), count > 0);
    OBSERVE_ANSWER(cuGetProcAddress("cuDeviceGetCount", &other, 11030, 0), other == function);
    OBSERVE_ANSWER(cudaGetDriverEntryPoint("cuDeviceGetCount", &other, 0, &runtime_found), other == function);
    OBSERVE_ANSWER(cudaGetDriverEntryPointByVersion("cuMemAllocAsync", &other, 11000, 0, &runtime_found),
                   runtime_found);
    REQUIRE(cuGetProcAddress_v2("cuCtxCreate", &function, 11000, 0, NULL));
    for (int version = 11030; version <= 12080; version += version == 11040 ? 1000 : 10)
        OBSERVE_ANSWER(cuGetProcAddress_v2("cuCtxCreate", &other, version, 0, NULL), other == function),
            function = other;
    REQUIRE(cuGetProcAddress_v2("cuStreamQuery", &function, 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL));
    OBSERVE_ANSWER(cuGetProcAddress_v2("cuStreamQuery", &other, 12000,
                                       CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL),
                   other == function);

    conformance_case("missing entry points");
    OBSERVE_ANSWER(cuGetProcAddress_v2("cuNothing", &function, 12000, 0, &found), found);
    OBSERVE(function == NULL);
    OBSERVE_ANSWER(cuGetProcAddress_v2("cuMemAlloc_v2", &function, 12000, 0, &found), found);
    OBSERVE_ANSWER(cuGetProcAddress_v2("cuMemAllocAsync", &function, 11000, 0, &found), found);
    OBSERVE(cuGetProcAddress("cuNothing", &function, 12000, 0));
    OBSERVE(cuGetProcAddress_v2("cuInit", &function, 99000, 0, &found));
    OBSERVE(cuGetProcAddress_v2("cuInit", &function, 12000, 64, &found));
}

static void start_and_device_cases(void) {
    start_cases();
    identity_cases();
    entry_point_cases();
}

void conformance_run(void) {
    conformance_isolate(start_and_device_cases);
    conformance_isolate(driver_memory_cases);
    conformance_isolate(driver_stream_cases);
}
