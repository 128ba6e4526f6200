#define __CUDA_API_VERSION_INTERNAL
#include "support.h"

#define DEVICE ((CUdeviceptr)device)
#define OTHER_DEVICE ((CUdeviceptr)other_device)

static void allocation_cases(void) {
    CUdeviceptr pointer = 0, base = 0;
    size_t size = 0, total = 0;
    unsigned flags = 0;
    void *memory = NULL;
    begin_case("driver's allocations");
    OBSERVE(cuMemAlloc_v2(&pointer, 0));
    OBSERVE(cuMemAlloc_v2(&pointer, (size_t)1 << 50));
    OBSERVE(cuMemAlloc_v2(&pointer, 100));
    OBSERVE_ANSWER(cuMemGetAddressRange_v2(&base, &size, pointer + 50), size);
    OBSERVE(base == pointer);
    OBSERVE(cuMemGetAddressRange_v2(&base, &size, (CUdeviceptr)host));
    OBSERVE(cuMemFree_v2(pointer));
    OBSERVE(cuMemFree_v2(pointer));
    OBSERVE(cuMemFree_v2(0));
    OBSERVE(cuMemAllocPitch_v2(&pointer, &size, 100, 2, 3));
    OBSERVE_ANSWER(cuMemAllocPitch_v2(&pointer, &size, 100, 2, 4), size);
    OBSERVE_ANSWER(cuMemGetInfo_v2(&size, &total), size > 0 && size < total);
    OBSERVE(cuMemAllocHost_v2(&memory, 100));
    OBSERVE(cuMemFreeHost(memory));
    OBSERVE(cuMemHostAlloc(&memory, 100, CU_MEMHOSTALLOC_DEVICEMAP));
    OBSERVE_ANSWER(cuMemHostGetFlags(&flags, memory), flags);
    OBSERVE_ANSWER(cuMemHostGetDevicePointer_v2(&pointer, memory, 0), pointer == (CUdeviceptr)memory);
    OBSERVE(cuMemHostRegister_v2(host, 100, 0));
    OBSERVE(cuMemHostUnregister(host));
    OBSERVE(cuMemHostUnregister(host));
    OBSERVE(cudaPeekAtLastError());

    begin_case("driver's pools");
    CUmemoryPool pool = NULL, current = NULL;
    uint64_t used = 0;
    OBSERVE(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                     .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}}));
    OBSERVE(cuDeviceSetMemPool(0, pool));
    OBSERVE_ANSWER(cuDeviceGetMemPool(&current, 0), current == pool);
    OBSERVE_ANSWER(cuDeviceGetDefaultMemPool(&current, 0), current == pool);
    OBSERVE(cuMemAllocAsync(&pointer, 512, stream));
    OBSERVE(cuMemAllocFromPoolAsync(&base, 1024, pool, stream));
    OBSERVE_ANSWER(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used), used);
    OBSERVE(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    OBSERVE(cuMemFreeAsync(pointer, stream));
    OBSERVE(cuMemPoolTrimTo(pool, 0));
    OBSERVE(cuMemPoolDestroy(pool));
}

static void pointer_cases(void) {
    CUdeviceptr managed = 0;
    CUcontext context = NULL;
    CUmemLocation gpu = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    int value = 9;
    begin_case("driver's managed memory");
    OBSERVE(cuMemAllocManaged(&managed, 0, CU_MEM_ATTACH_GLOBAL));
    OBSERVE(cuMemAllocManaged(&managed, BUFFER_BYTES, CU_MEM_ATTACH_GLOBAL));
    OBSERVE(cuStreamAttachMemAsync(stream, managed, 0, CU_MEM_ATTACH_GLOBAL));
    OBSERVE(cuMemAdvise_v2(managed, BUFFER_BYTES, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    OBSERVE(cuMemAdvise(managed, BUFFER_BYTES, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU));
    OBSERVE(cuMemPrefetchAsync_v2(managed, BUFFER_BYTES, gpu, 0, stream));
    OBSERVE(cuMemPrefetchAsync(managed, BUFFER_BYTES, CU_DEVICE_CPU, stream));
    for (CUmem_range_attribute attribute = 1; attribute <= 4; attribute++)
        OBSERVE_ANSWER(cuMemRangeGetAttribute(&value, 4, attribute, managed, BUFFER_BYTES), value);

    REQUIRE(cuCtxGetCurrent(&context));
    const CUdeviceptr pointers[] = {DEVICE, (CUdeviceptr)pinned, managed, (CUdeviceptr)host};
    static const CUpointer_attribute attributes[] = {1, 2, 3, 4, 8, 9, 11, 12, 13, 17};
    for (int i = 0; i < 8; i++) {
        conformance_case("attributes of pointer %d, asked %s", i % 4, i < 4 ? "alone" : "in a list");
        for (size_t j = 0; j < sizeof attributes / sizeof *attributes; j++) {
            uint64_t answer = 0;
            CUdeviceptr base = pointers[i % 4];
            CUpointer_attribute attribute = attributes[j];
            OBSERVE(i < 4 ? cuPointerGetAttribute(&answer, attribute, base + 8)
                          : cuPointerGetAttributes(1, &attribute, (void *[]){&answer}, base + 8));
            OBSERVE(answer == (uintptr_t)context ? 1000 : answer >= base ? 2000 + answer - base : answer);
        }
    }
}

static void copy_and_fill_cases(void) {
    CUcontext context = NULL;
    begin_case("driver's copies");
    REQUIRE(cuCtxGetCurrent(&context));
    OBSERVE_EFFECT(cuMemcpyHtoD_v2(DEVICE, host, 100));
    OBSERVE_EFFECT(cuMemcpyHtoDAsync_v2(DEVICE + 1, pinned, 50, stream));
    OBSERVE_EFFECT(cuMemcpyDtoD_v2(DEVICE + 2, OTHER_DEVICE, 40));
    OBSERVE_EFFECT(cuMemcpyDtoDAsync_v2(DEVICE + 3, OTHER_DEVICE, 30, stream));
    OBSERVE_EFFECT(cuMemcpy(DEVICE + 4, (CUdeviceptr)host, 20));
    OBSERVE_EFFECT(cuMemcpyAsync(DEVICE + 5, (CUdeviceptr)pinned, 10, stream));
    OBSERVE_EFFECT(cuMemcpyPeer(DEVICE + 6, context, OTHER_DEVICE, context, 10));
    OBSERVE_EFFECT(cuMemcpyPeerAsync(DEVICE + 7, context, OTHER_DEVICE, context, 10, stream));
    OBSERVE(cuMemcpyDtoHAsync_v2(host, DEVICE, 10, stream));
    OBSERVE(cuMemcpyDtoH_v2(host + 20, DEVICE, 10));
    OBSERVE_BYTES(host, sizeof host);
    OBSERVE(cuMemcpyHtoD_v2(DEVICE + 4000, host, 100));

    begin_case("driver's pitched copies");
    CUDA_MEMCPY2D plane = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = pinned,
                           .srcPitch = 32,
                           .srcY = 1,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = DEVICE,
                           .dstPitch = 512,
                           .WidthInBytes = 20,
                           .Height = 3};
    OBSERVE_EFFECT(cuMemcpy2D_v2(&plane));
    plane.dstXInBytes = 5;
    OBSERVE_EFFECT(cuMemcpy2DUnaligned_v2(&plane));
    plane.dstY = 2;
    OBSERVE_EFFECT(cuMemcpy2DAsync_v2(&plane, stream));
    plane.WidthInBytes = 33;
    OBSERVE(cuMemcpy2D_v2(&plane));
    CUDA_MEMCPY3D volume = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                            .srcDevice = OTHER_DEVICE,
                            .srcPitch = 32,
                            .srcHeight = 4,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                            .dstDevice = DEVICE,
                            .dstPitch = 64,
                            .dstHeight = 5,
                            .WidthInBytes = 20,
                            .Height = 3,
                            .Depth = 2};
    OBSERVE_EFFECT(cuMemcpy3D_v2(&volume));
    volume.srcZ = 2;
    OBSERVE_EFFECT(cuMemcpy3DAsync_v2(&volume, stream));
    volume.srcMemoryType = 9;
    OBSERVE(cuMemcpy3D_v2(&volume));

    begin_case("driver's arrays");
    CUarray array = NULL;
    OBSERVE(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){8, 4, CU_AD_FORMAT_FLOAT, 3}));
    OBSERVE(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){8, 4, CU_AD_FORMAT_HALF, 2}));
    OBSERVE(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                           .srcHost = host,
                                           .srcPitch = 32,
                                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                           .dstArray = array,
                                           .WidthInBytes = 32,
                                           .Height = 4}));
    OBSERVE_EFFECT(
        cudaMemcpy2DFromArray(device, 40, (cudaArray_t)array, 4, 1, 20, 2, cudaMemcpyDeviceToDevice));
    OBSERVE(cuArrayDestroy(array));

    begin_case("driver's fills");
    OBSERVE_EFFECT(cuMemsetD8_v2(DEVICE + 1, 1, 99));
    OBSERVE_EFFECT(cuMemsetD16_v2(DEVICE + 2, 0x0203, 33));
    OBSERVE_EFFECT(cuMemsetD32_v2(DEVICE + 4, 0x04050607, 11));
    OBSERVE_EFFECT(cuMemsetD8Async(DEVICE + 1, 8, 9, stream));
    OBSERVE_EFFECT(cuMemsetD16Async(DEVICE + 2, 0x090a, 3, stream));
    OBSERVE_EFFECT(cuMemsetD32Async(DEVICE + 4, 0x0b0c0d0e, 1, stream));
    OBSERVE_EFFECT(cuMemsetD2D8_v2(DEVICE, 100, 1, 7, 3));
    OBSERVE_EFFECT(cuMemsetD2D16_v2(DEVICE, 100, 0x0203, 7, 3));
    OBSERVE_EFFECT(cuMemsetD2D32_v2(DEVICE, 100, 0x04050607, 7, 3));
    OBSERVE_EFFECT(cuMemsetD2D8Async(DEVICE, 64, 1, 5, 2, stream));
    OBSERVE_EFFECT(cuMemsetD2D16Async(DEVICE, 64, 0x0203, 5, 2, stream));
    OBSERVE_EFFECT(cuMemsetD2D32Async(DEVICE, 64, 0x04050607, 5, 2, stream));
    OBSERVE(cuMemsetD32_v2(DEVICE + 2, 0, 1));
    OBSERVE(cuMemsetD2D32_v2(DEVICE, 30, 0, 1, 2));
    OBSERVE(cuMemsetD32_v2(DEVICE, 0, 1025));
}

static void mapping_cases(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr base = 0;
    size_t unit = 0;
    unsigned long long flags = 9;
    begin_case("one memory mapped twice");
    OBSERVE_ANSWER(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), unit);
    OBSERVE(cuMemCreate(&handle, 100, &properties, 0));
    OBSERVE(cuMemCreate(&handle, unit, &properties, 0));
    OBSERVE(cuMemAddressReserve(&base, 100, 0, 0, 0));
    OBSERVE_ANSWER(cuMemAddressReserve(&base, 3 * unit, 0, 0, 0), base % unit);
    OBSERVE(cuMemMap(base, unit, 0, handle, 0));
    OBSERVE(cuMemMap(base, unit, 0, handle, 0));
    OBSERVE(cuMemMap(base + unit, unit, 0, handle, 0));
    OBSERVE(cuMemRelease(handle));
    OBSERVE_ANSWER(cuMemGetAccess(&flags, &properties.location, base), flags);
    OBSERVE(cuMemSetAccess(base, 3 * unit, &access, 1));
    OBSERVE(cuMemSetAccess(base, 2 * unit, &access, 1));
    OBSERVE_ANSWER(cuMemGetAccess(&flags, &properties.location, base), flags);
    OBSERVE(cuMemcpyHtoD_v2(base + unit - 100, host, 200));
    OBSERVE_EFFECT(cuMemcpyDtoD_v2(DEVICE, base, 100));
    OBSERVE(cuMemcpyHtoD_v2(base + 2 * unit - 100, host, 200));
    OBSERVE(cuMemFree_v2(base));
    OBSERVE(cuMemAddressFree(base, 3 * unit));
    OBSERVE(cuMemUnmap(base, 2 * unit));
    OBSERVE(cuMemAddressFree(base, unit));
    OBSERVE(cuMemAddressFree(base, 3 * unit));
}

void driver_memory_cases(void) {
    allocation_cases();
    pointer_cases();
    copy_and_fill_cases();
    mapping_cases();
}
