#include "support.h"

#include <cuda_profiler_api.h>

/* A machine that records may have several devices, but not this many. */
#define NO_DEVICE 99

static void *observe_own_last_error(void *unused) {
    OBSERVE(cudaPeekAtLastError());
    OBSERVE(cudaSetDevice(NO_DEVICE));
    return unused;
}

static void error_cases(void) {
    begin_case("last error");
    OBSERVE(cudaMalloc(NULL, 1));
    OBSERVE(cudaDeviceSynchronize());
    run_in_thread(observe_own_last_error);
    OBSERVE(cudaPeekAtLastError());
    OBSERVE(cudaGetLastError());
    OBSERVE(cudaGetLastError());

    begin_case("error names");
    for (int code = 0; code < 1000; code += 100) {
        char names[8192] = "";
        for (int i = code; i < code + 16; i++)
            strcat(names, cudaGetErrorName(i));
        OBSERVE_BYTES(names, strlen(names));
    }
    OBSERVE(strcmp(cudaGetErrorString(cudaSuccess), "no error"));
    OBSERVE(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
}

static void identity_cases(void) {
    int value = -1;
    struct cudaDeviceProp properties;
    begin_case("device choice");
    OBSERVE_ANSWER(cudaGetDeviceCount(&value), value > 0);
    OBSERVE(cudaGetDeviceCount(NULL));
    OBSERVE(cudaSetDevice(0));
    OBSERVE(cudaSetDevice(-1));
    OBSERVE_ANSWER(cudaGetDevice(&value), value);
    OBSERVE(cudaInitDevice(0, 0, 0));
    OBSERVE(cudaInitDevice(NO_DEVICE, 0, 0));
    OBSERVE(cudaSetValidDevices((int[]){0}, 1));
    OBSERVE(cudaSetValidDevices((int[]){NO_DEVICE}, 1));
    OBSERVE_ANSWER(cudaRuntimeGetVersion(&value), value / 1000);
    OBSERVE_ANSWER(cudaDriverGetVersion(&value), value >= 13000);

    begin_case("device properties");
    OBSERVE(cudaGetDeviceProperties(&properties, NO_DEVICE));
    OBSERVE(cudaGetDeviceProperties(NULL, 0));
    OBSERVE_ANSWER(cudaGetDeviceProperties(&properties, 0), properties.warpSize);
    OBSERVE_BYTES(properties.maxGridSize, sizeof properties.maxGridSize);
    OBSERVE_ANSWER(cudaChooseDevice(&value, &properties), value);

    begin_case("device attributes");
    static const int same_as_a_gpu[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
                                        14, 17, 18, 19, 20, 39, 41, 81, 82, 83, 97, 115};
    for (size_t i = 0; i < sizeof same_as_a_gpu / sizeof *same_as_a_gpu; i++)
        OBSERVE_ANSWER(cudaDeviceGetAttribute(&value, same_as_a_gpu[i], 0), value);
    OBSERVE_ANSWER(cudaDeviceGetAttribute(&value, cudaDevAttrClockRate, 0), value > 100000);
    OBSERVE_ANSWER(cudaDeviceGetAttribute(&value, cudaDevAttrMemoryClockRate, 0), value > 100000);
    OBSERVE(cudaDeviceGetAttribute(&value, 0, 0));
    OBSERVE(cudaDeviceGetAttribute(&value, 9999, 0));
    OBSERVE(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, NO_DEVICE));

    begin_case("bus id");
    char id[32];
    OBSERVE_ANSWER(cudaDeviceGetPCIBusId(id, sizeof id, 0), strlen(id));
    OBSERVE_ANSWER(cudaDeviceGetByPCIBusId(&value, id), value);
    OBSERVE(cudaDeviceGetByPCIBusId(&value, "00ff:ff:1f.0"));
    OBSERVE(cudaDeviceGetByPCIBusId(&value, "what"));
    OBSERVE(cudaDeviceGetPCIBusId(id, 4, 0));

    begin_case("peers");
    OBSERVE_ANSWER(cudaDeviceCanAccessPeer(&value, 0, 0), value);
    OBSERVE(cudaDeviceCanAccessPeer(&value, 0, NO_DEVICE));
    OBSERVE(cudaDeviceEnablePeerAccess(0, 0));
    OBSERVE(cudaDeviceEnablePeerAccess(NO_DEVICE, 0));
    OBSERVE(cudaDeviceDisablePeerAccess(0));
    OBSERVE(cudaDeviceDisablePeerAccess(NO_DEVICE));
}

static void setting_cases(void) {
    unsigned flags = 0;
    size_t limit = 0;
    begin_case("device flags");
    OBSERVE_ANSWER(cudaGetDeviceFlags(&flags), flags);
    OBSERVE(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    OBSERVE_ANSWER(cudaGetDeviceFlags(&flags), flags);
    OBSERVE(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
    OBSERVE(cudaSetDeviceFlags(1 << 20));

    begin_case("limits");
    OBSERVE_ANSWER(cudaDeviceGetLimit(&limit, cudaLimitStackSize), limit);
    OBSERVE_ANSWER(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), limit);
    OBSERVE(cudaDeviceSetLimit(cudaLimitStackSize, 2001));
    OBSERVE_ANSWER(cudaDeviceGetLimit(&limit, cudaLimitStackSize), limit);
    OBSERVE(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 30));
    OBSERVE(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    OBSERVE_ANSWER(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), limit);
    OBSERVE(cudaDeviceSetLimit(99, 1));
    OBSERVE(cudaDeviceGetLimit(&limit, 99));

    begin_case("cache settings");
    enum cudaFuncCache cache;
    enum cudaSharedMemConfig banks;
    OBSERVE(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    OBSERVE_ANSWER(cudaDeviceGetCacheConfig(&cache), cache);
    OBSERVE(cudaDeviceSetCacheConfig(9));
    OBSERVE(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
    OBSERVE_ANSWER(cudaDeviceGetSharedMemConfig(&banks), banks);
    OBSERVE(cudaCtxResetPersistingL2Cache());
    OBSERVE(cudaProfilerStart());
    OBSERVE(cudaProfilerStop());
}

void device_cases(void) {
    error_cases();
    identity_cases();
    setting_cases();
}

void reset_cases(void) {
    struct cudaPointerAttributes attributes;
    size_t limit = 0;
    unsigned flags = 0;
    void *ordered;
    begin_case("reset");
    REQUIRE(cudaHostRegister(host, sizeof host, 0));
    REQUIRE(cudaMallocAsync(&ordered, 100, stream));
    REQUIRE(cudaStreamSynchronize(stream));
    OBSERVE(cudaMalloc(NULL, 1));
    OBSERVE(cudaDeviceReset());
    OBSERVE(cudaGetLastError());
    OBSERVE_ANSWER(cudaPointerGetAttributes(&attributes, device), attributes.type);
    OBSERVE_ANSWER(cudaPointerGetAttributes(&attributes, host), attributes.type);
    OBSERVE_ANSWER(cudaPointerGetAttributes(&attributes, ordered), attributes.type);
    OBSERVE(cudaFree(device));
    OBSERVE(cudaFreeHost(pinned));
    OBSERVE_ANSWER(cudaDeviceGetLimit(&limit, cudaLimitStackSize), limit);
    OBSERVE_ANSWER(cudaGetDeviceFlags(&flags), flags);
    OBSERVE(cudaMalloc((void **)&device, BUFFER_BYTES));
    OBSERVE_EFFECT(cudaMemset(device, 1, BUFFER_BYTES));
}
