#include "support.h"

#define IMPOSSIBLE_BYTES ((size_t)1 << 50)

static void observe_pointer(void *pointer) {
    struct cudaPointerAttributes attributes = {0};
    OBSERVE_ANSWER(cudaPointerGetAttributes(&attributes, pointer), attributes.type);
    OBSERVE(attributes.device);
    OBSERVE(attributes.devicePointer == pointer);
    OBSERVE(attributes.hostPointer == pointer);
}

static void device_memory_cases(void) {
    void *pointer = host;
    size_t pitch = 1, before = 0, after = 0, total = 0;
    begin_case("malloc");
    OBSERVE_ANSWER(cudaMalloc(&pointer, 0), pointer == NULL);
    pointer = host;
    OBSERVE_ANSWER(cudaMalloc(&pointer, IMPOSSIBLE_BYTES), pointer == NULL);
    OBSERVE(cudaMalloc(&pointer, SIZE_MAX));
    OBSERVE_ANSWER(cudaMalloc(&pointer, 100), (uintptr_t)pointer % 512);
    observe_pointer((char *)pointer + 99);
    OBSERVE(cudaFree((char *)pointer + 1));
    OBSERVE(cudaFreeHost(pointer));
    OBSERVE(cudaFree(pointer));
    OBSERVE(cudaFree(pointer));
    OBSERVE(cudaFree(NULL));
    OBSERVE(cudaFree(host));
    OBSERVE(cudaFree(pinned));

    begin_case("unknown pointers");
    observe_pointer(host);
    observe_pointer(NULL);
    OBSERVE(cudaPointerGetAttributes(NULL, device));

    begin_case("free memory");
    OBSERVE(cudaMemGetInfo(&before, &total));
    REQUIRE(cudaMalloc(&pointer, 8 << 20));
    OBSERVE_ANSWER(cudaMemGetInfo(&after, &total), 0 < after && after + (8 << 20) <= total);
    REQUIRE(cudaFree(pointer));

    begin_case("pitched");
    OBSERVE_ANSWER(cudaMallocPitch(&pointer, &pitch, 513, 3), pitch);
    OBSERVE(cudaMemset(pointer, 0, 3 * pitch));
    OBSERVE(cudaFree(pointer));
    OBSERVE_ANSWER(cudaMallocPitch(&pointer, &pitch, 100, 0), pitch);
    OBSERVE(cudaMallocPitch(&pointer, &pitch, 1 << 20, (size_t)1 << 30));
    OBSERVE(cudaMallocPitch(&pointer, NULL, 1, 1));
    struct cudaPitchedPtr volume;
    OBSERVE_ANSWER(cudaMalloc3D(&volume, (struct cudaExtent){10, 3, 2}), volume.pitch);
    OBSERVE(volume.xsize * 100 + volume.ysize);
    OBSERVE(cudaFree(volume.ptr));
}

static void host_memory_cases(void) {
    void *pointer = host, *alias = NULL;
    unsigned flags = 0;
    begin_case("pinned");
    OBSERVE_ANSWER(cudaMallocHost(&pointer, 0), pointer == NULL);
    OBSERVE(cudaHostAlloc(&pointer, 100, 64));
    OBSERVE_ANSWER(cudaHostAlloc(&pointer, 100, cudaHostAllocPortable), (uintptr_t)pointer % 512);
    observe_pointer(pointer);
    OBSERVE_ANSWER(cudaHostGetFlags(&flags, pointer), flags);
    OBSERVE_ANSWER(cudaHostGetDevicePointer(&alias, (char *)pointer + 8, 0), alias == (char *)pointer + 8);
    OBSERVE(cudaHostGetDevicePointer(&alias, pointer, 1));
    OBSERVE(cudaHostGetDevicePointer(&alias, host, 0));
    OBSERVE(cudaHostGetFlags(&flags, host));
    OBSERVE(cudaHostRegister(pointer, 100, 0));
    OBSERVE(cudaHostUnregister(pointer));
    OBSERVE(cudaFreeHost(pointer));
    OBSERVE(cudaFreeHost(pointer));
    OBSERVE(cudaFreeHost(NULL));

    begin_case("registered");
    OBSERVE(cudaHostRegister(NULL, 100, 0));
    OBSERVE(cudaHostRegister(host, 0, 0));
    OBSERVE(cudaHostRegister(host, 100, 256));
    OBSERVE(cudaHostRegister(host + 8, 100, 0));
    observe_pointer(host + 20);
    OBSERVE(cudaHostRegister(host + 50, 100, 0));
    OBSERVE(cudaHostUnregister(host + 20));
    OBSERVE(cudaFreeHost(host + 8));
    OBSERVE(cudaHostUnregister(host + 8));
    OBSERVE(cudaHostUnregister(host + 8));
}

static void observe_range(enum cudaMemRangeAttribute attribute, void *pointer) {
    int value = 77;
    OBSERVE_ANSWER(cudaMemRangeGetAttribute(&value, sizeof value, attribute, pointer, BUFFER_BYTES), value);
}

static void managed_memory_cases(void) {
    void *pointer = host;
    struct cudaMemLocation gpu = {.type = cudaMemLocationTypeDevice, .id = 0},
                           cpu = {.type = cudaMemLocationTypeHost, .id = 0};
    begin_case("managed");
    OBSERVE(cudaMallocManaged(&pointer, 0, cudaMemAttachGlobal));
    OBSERVE(cudaMallocManaged(&pointer, 100, 0));
    REQUIRE(cudaMallocManaged(&pointer, BUFFER_BYTES, cudaMemAttachGlobal));
    observe_pointer(pointer);
    memset(pointer, 7, BUFFER_BYTES);
    OBSERVE_EFFECT(cudaMemcpy(device, pointer, 100, cudaMemcpyDeviceToDevice));
    OBSERVE(cudaStreamAttachMemAsync(stream, pointer, 0, cudaMemAttachSingle));
    OBSERVE(cudaStreamAttachMemAsync(stream, pointer, 8, cudaMemAttachGlobal));
    OBSERVE(cudaStreamAttachMemAsync(stream, device, 0, cudaMemAttachGlobal));
    OBSERVE(cudaStreamAttachMemAsync(stream, pointer, 0, 64));

    begin_case("advice");
    for (int attribute = 1; attribute <= cudaMemRangeAttributePreferredLocationType; attribute++)
        observe_range(attribute, pointer);
    OBSERVE(cudaMemAdvise(pointer, BUFFER_BYTES, cudaMemAdviseSetReadMostly, gpu));
    OBSERVE(cudaMemAdvise(pointer, BUFFER_BYTES, cudaMemAdviseSetPreferredLocation, cpu));
    OBSERVE(cudaMemAdvise(pointer, BUFFER_BYTES, cudaMemAdviseSetAccessedBy, gpu));
    OBSERVE(cudaMemPrefetchAsync(pointer, BUFFER_BYTES, gpu, 0, stream));
    REQUIRE(cudaStreamSynchronize(stream));
    for (int attribute = 1; attribute <= cudaMemRangeAttributePreferredLocationType; attribute++)
        observe_range(attribute, pointer);
    int value = 77;
    OBSERVE(cudaMemAdvise(pointer, BUFFER_BYTES, cudaMemAdviseUnsetReadMostly, gpu));
    OBSERVE_ANSWER(cudaMemRangeGetAttributes((void *[]){&value}, (size_t[]){4},
                                             (enum cudaMemRangeAttribute[]){cudaMemRangeAttributeReadMostly},
                                             1, pointer, BUFFER_BYTES),
                   value);

    begin_case("bad advice");
    OBSERVE(cudaMemAdvise(pointer, BUFFER_BYTES, 99, gpu));
    OBSERVE(cudaMemAdvise(device, BUFFER_BYTES, cudaMemAdviseSetReadMostly, gpu));
    OBSERVE(cudaMemPrefetchAsync(device, BUFFER_BYTES, gpu, 0, stream));
    OBSERVE(cudaMemPrefetchAsync(pointer, 0, gpu, 0, stream));
    OBSERVE(cudaMemPrefetchAsync(
        pointer, 8, (struct cudaMemLocation){.type = cudaMemLocationTypeDevice, .id = 99}, 0, stream));
    observe_range(cudaMemRangeAttributeReadMostly, device);
    OBSERVE(cudaFree(pointer));
}

static void observe_pool(cudaMemPool_t pool, enum cudaMemPoolAttr attribute) {
    uint64_t value = 77;
    OBSERVE_ANSWER(cudaMemPoolGetAttribute(pool, attribute, &value), value);
}

static void pool_cases(void) {
    void *pointer = host;
    cudaMemPool_t first = NULL, pool = NULL, current = NULL;
    begin_case("stream-ordered");
    OBSERVE_ANSWER(cudaMallocAsync(&pointer, 0, stream), pointer == NULL);
    OBSERVE(cudaMallocAsync(&pointer, IMPOSSIBLE_BYTES, stream));
    OBSERVE_ANSWER(cudaMallocAsync(&pointer, 100, stream), (uintptr_t)pointer % 512);
    observe_pointer(pointer);
    OBSERVE(cudaFreeAsync(pointer, stream));
    OBSERVE(cudaFreeAsync(NULL, stream));
    OBSERVE(cudaFreeAsync(host, stream));
    REQUIRE(cudaMallocAsync(&pointer, 100, stream));
    OBSERVE(cudaFree(pointer));
    REQUIRE(cudaMalloc(&pointer, 100));
    OBSERVE(cudaFreeAsync(pointer, stream));

    begin_case("pools");
    OBSERVE(cudaDeviceGetDefaultMemPool(&first, 0));
    OBSERVE(cudaDeviceGetDefaultMemPool(&pool, 99));
    OBSERVE(cudaMemPoolDestroy(first));
    struct cudaMemPoolProps properties = {.location = {.type = cudaMemLocationTypeDevice, .id = 0}};
    OBSERVE(cudaMemPoolCreate(&pool, &properties));
    properties.allocType = cudaMemAllocationTypePinned;
    OBSERVE(cudaMemPoolCreate(&pool, &properties));
    OBSERVE(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){1 << 30}));
    observe_pool(pool, cudaMemPoolAttrReleaseThreshold);
    OBSERVE(cudaMallocFromPoolAsync(&pointer, 1000, pool, stream));
    observe_pool(pool, cudaMemPoolAttrUsedMemCurrent);
    REQUIRE(cudaFreeAsync(pointer, stream));
    REQUIRE(cudaStreamSynchronize(stream));
    observe_pool(pool, cudaMemPoolAttrUsedMemCurrent);
    observe_pool(pool, cudaMemPoolAttrUsedMemHigh);
    OBSERVE(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &(uint64_t){1}));
    OBSERVE(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &(uint64_t){0}));
    observe_pool(pool, cudaMemPoolAttrUsedMemHigh);
    OBSERVE(cudaMemPoolTrimTo(pool, 0));
    observe_pool(pool, cudaMemPoolAttrReservedMemCurrent);
    OBSERVE(cudaDeviceSetMemPool(0, pool));
    OBSERVE_ANSWER(cudaDeviceGetMemPool(&current, 0), current == pool);
    OBSERVE(cudaMemPoolDestroy(pool));
    OBSERVE_ANSWER(cudaDeviceGetMemPool(&current, 0), current == first);
}

void memory_cases(void) {
    device_memory_cases();
    host_memory_cases();
    managed_memory_cases();
    pool_cases();
}
