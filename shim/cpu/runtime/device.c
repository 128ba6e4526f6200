/* The one device: what it says about itself. */
#include "cpu/module.h"
#include "cpu/runtime/machine.h"
#include "cpu/runtime/stream.h"
#include "os/workers.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PCI_BUS_ID "0000:00:00.0"

/* The texture and surface sizes stay 0, as neither is served. */
static struct cudaDeviceProp properties = {
    .uuid = {{'c', 'u', 'd', 'a', 's', 'h', 'i', 'm', '-', 'c', 'p', 'u'}},
    .major = 8,
    .minor = 0,
    .warpSize = 32,
    .maxThreadsPerBlock = 1024,
    .maxThreadsDim = {1024, 1024, 64},
    .maxGridSize = {INT_MAX, 65535, 65535},
    .maxThreadsPerMultiProcessor = 2048,
    .maxBlocksPerMultiProcessor = 32,
    .regsPerBlock = 65536,
    .regsPerMultiprocessor = 65536,
    .sharedMemPerBlock = 48 << 10,
    .sharedMemPerBlockOptin = 227 << 10,
    .sharedMemPerMultiprocessor = 228 << 10,
    .reservedSharedMemPerBlock = 1 << 10,
    .totalConstMem = 64 << 10,
    .memPitch = INT_MAX,
    .textureAlignment = 512,
    .texturePitchAlignment = 32,
    .surfaceAlignment = 512,
    .memoryBusWidth = 128,
    .asyncEngineCount = 1,
    .canMapHostMemory = 1,
    .canUseHostPointerForRegisteredMem = 1,
    .computePreemptionSupported = 1,
    .concurrentManagedAccess = 1,
    .cooperativeLaunch = 1,
    .globalL1CacheSupported = 1,
    .localL1CacheSupported = 1,
    .hostRegisterSupported = 1,
    .hostRegisterReadOnlySupported = 1,
    .managedMemory = 1,
    .memoryPoolsSupported = 1,
    .streamPrioritiesSupported = 1,
    .unifiedAddressing = 1,
    .deviceNumaId = -1,
};

/* Indexed by the driver's numbers, which are cudart's too. */
static int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [cudaDevAttrComputeMode] = cudaComputeModeDefault,
    [cudaDevAttrGpuOverlap] = 1,
    [cudaDevAttrMemoryClockRate] = 1600000,
    [cudaDevAttrMemSyncDomainCount] = 1,
    [cudaDevAttrSingleToDoublePrecisionPerfRatio] = 2,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
};

static int known_or(size_t fact, int nominal) {
    return fact && fact <= INT_MAX ? (int)fact : nominal;
}

static void describe_device(void) {
    const struct processor_facts *cpu = &machine()->processor;
    snprintf(properties.name, sizeof properties.name, "CPU (%s)", *cpu->name ? cpu->name : "unknown model");
    properties.totalGlobalMem = machine()->memory.total;
    properties.l2CacheSize = known_or(cpu->cache_bytes, 1 << 20);
    properties.multiProcessorCount = cpu_host()->threads;
    attributes[cudaDevAttrClockRate] = known_or(cpu->kilohertz, 2000000);
#define MIRROR(attribute, member) attributes[cudaDevAttr##attribute] = (int)properties.member
    MIRROR(AsyncEngineCount, asyncEngineCount);
    MIRROR(CanMapHostMemory, canMapHostMemory);
    MIRROR(CanUseHostPointerForRegisteredMem, canUseHostPointerForRegisteredMem);
    MIRROR(ComputeCapabilityMajor, major);
    MIRROR(ComputeCapabilityMinor, minor);
    MIRROR(ComputePreemptionSupported, computePreemptionSupported);
    MIRROR(ConcurrentManagedAccess, concurrentManagedAccess);
    MIRROR(CooperativeLaunch, cooperativeLaunch);
    MIRROR(GlobalL1CacheSupported, globalL1CacheSupported);
    MIRROR(GlobalMemoryBusWidth, memoryBusWidth);
    MIRROR(HostRegisterReadOnlySupported, hostRegisterReadOnlySupported);
    MIRROR(HostRegisterSupported, hostRegisterSupported);
    MIRROR(L2CacheSize, l2CacheSize);
    MIRROR(LocalL1CacheSupported, localL1CacheSupported);
    MIRROR(ManagedMemory, managedMemory);
    MIRROR(MaxBlockDimX, maxThreadsDim[0]);
    MIRROR(MaxBlockDimY, maxThreadsDim[1]);
    MIRROR(MaxBlockDimZ, maxThreadsDim[2]);
    MIRROR(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor);
    MIRROR(MaxGridDimX, maxGridSize[0]);
    MIRROR(MaxGridDimY, maxGridSize[1]);
    MIRROR(MaxGridDimZ, maxGridSize[2]);
    MIRROR(MaxPitch, memPitch);
    MIRROR(MaxRegistersPerBlock, regsPerBlock);
    MIRROR(MaxRegistersPerMultiprocessor, regsPerMultiprocessor);
    MIRROR(MaxSharedMemoryPerBlock, sharedMemPerBlock);
    MIRROR(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin);
    MIRROR(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor);
    MIRROR(MaxThreadsPerBlock, maxThreadsPerBlock);
    MIRROR(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
    MIRROR(MemoryPoolsSupported, memoryPoolsSupported);
    MIRROR(MultiProcessorCount, multiProcessorCount);
    MIRROR(NumaId, deviceNumaId);
    MIRROR(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock);
    MIRROR(StreamPrioritiesSupported, streamPrioritiesSupported);
    MIRROR(SurfaceAlignment, surfaceAlignment);
    MIRROR(TextureAlignment, textureAlignment);
    MIRROR(TexturePitchAlignment, texturePitchAlignment);
    MIRROR(TotalConstantMemory, totalConstMem);
    MIRROR(UnifiedAddressing, unifiedAddressing);
    MIRROR(WarpSize, warpSize);
#undef MIRROR
}

const struct cudaDeviceProp *runtime_device(void) {
    static os_once_flag once;
    os_once(&once, describe_device);
    return &properties;
}

cudaError_t cudaGetDeviceCount(int *count) {
    return runtime_result(ANSWER(count, 1));
}

cudaError_t cudaGetDevice(int *device) {
    return runtime_result(ANSWER(device, 0));
}

cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *prop) {
    return runtime_result(prop ? ANSWER(device, 0) : cudaErrorInvalidValue);
}

cudaError_t cudaSetValidDevices(int *device_arr, int len) {
    if (len < 0 || len > 1 || (len && !device_arr))
        return runtime_result(cudaErrorInvalidValue);
    return runtime_result(len && device_arr[0] != 0 ? cudaErrorInvalidDevice : cudaSuccess);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    return runtime_result(device ? cudaErrorInvalidDevice : ANSWER(prop, *runtime_device()));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    if (device != 0)
        return runtime_result(cudaErrorInvalidDevice);
    if ((int)attr <= 0 || (int)attr >= CU_DEVICE_ATTRIBUTE_MAX)
        return runtime_result(cudaErrorInvalidValue);
    runtime_device();
    return runtime_result(ANSWER(value, attributes[attr]));
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device) {
    if (device != 0)
        return runtime_result(cudaErrorInvalidDevice);
    if (!pciBusId || len <= 0 || snprintf(pciBusId, len, "%s", PCI_BUS_ID) >= len)
        return runtime_result(cudaErrorInvalidValue);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *pciBusId) {
    if (!pciBusId || !strchr(pciBusId, ':') || pciBusId[strspn(pciBusId, "0123456789abcdefABCDEF:.")])
        return runtime_result(cudaErrorInvalidValue);
    bool all_zero = !pciBusId[strspn(pciBusId, "0:.")];
    return runtime_result(all_zero ? ANSWER(device, 0) : cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority) {
    if (leastPriority)
        *leastPriority = 0;
    if (greatestPriority)
        *greatestPriority = STREAM_GREATEST_PRIORITY;
    RETURN_LOCKED(cudaSuccess);
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice) {
    return runtime_result(device || peerDevice ? cudaErrorInvalidDevice : ANSWER(canAccessPeer, 0));
}

/* A device is not its own peer, and there is no other. */
cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned int flags) {
    RETURN_LOCKED(peerDevice ? cudaErrorInvalidDevice
                  : flags    ? cudaErrorInvalidValue
                             : cudaErrorPeerAccessUnsupported);
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice) {
    RETURN_LOCKED(peerDevice ? cudaErrorInvalidDevice : cudaErrorPeerAccessNotEnabled);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    return runtime_result(ANSWER(runtimeVersion, CUDART_VERSION));
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    return runtime_result(ANSWER(driverVersion, CUDA_VERSION));
}
