#include "support.h"

static void linear_cases(void) {
    char *const places[] = {host, pinned, device};
    for (int kind = cudaMemcpyHostToHost; kind <= cudaMemcpyDefault + 1; kind++) {
        conformance_case("copy of kind %d between all kinds of memory", kind);
        for (int to = 0; to < 3; to++)
            for (int from = 0; from < 3; from++)
                OBSERVE(cudaMemcpy(places[to], places[from] + 100, 50, kind));
    }

    begin_case("copy");
    OBSERVE_EFFECT(cudaMemcpy(device + 3, host + 1, 1001, cudaMemcpyHostToDevice));
    OBSERVE_EFFECT(cudaMemcpyAsync(device + 7, pinned, 33, cudaMemcpyDefault, stream));
    OBSERVE_EFFECT(cudaMemcpyPeer(device, 0, other_device, 0, 17));
    OBSERVE_EFFECT(cudaMemcpyPeerAsync(device + 99, 0, other_device, 0, 17, stream));
    OBSERVE(cudaMemcpyPeer(device, 99, other_device, 0, 17));
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
    OBSERVE_EFFECT(cudaMemcpyBatchAsync((void *[]){device, device + 500},
                                        (const void *[]){pinned, other_device}, (size_t[]){10, 20}, 2,
                                        &attributes, (size_t[]){0}, 1, stream));

    begin_case("bad copy");
    char *small;
    REQUIRE(cudaMalloc((void **)&small, 100));
    OBSERVE(cudaMemcpy(NULL, NULL, 0, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy(NULL, host, 1, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy(device, NULL, 1, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy(NULL, device, 1, cudaMemcpyDeviceToHost));
    OBSERVE(cudaMemcpy(small, host, 101, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy(host, small + 50, 51, cudaMemcpyDefault));
    OBSERVE(cudaMemcpy(device, pinned + 4000, 100, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy(device, host, SIZE_MAX, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemset(small, 0, 101));
    REQUIRE(cudaFree(small));
    OBSERVE(cudaMemcpy(small, host, 1, cudaMemcpyHostToDevice));
    OBSERVE_EFFECT(cudaMemset(small, 0, 1));

    begin_case("memset");
    OBSERVE_EFFECT(cudaMemset(device + 1, 0x1234, 77));
    OBSERVE_EFFECT(cudaMemsetAsync(device + 200, -1, 3, stream));
    OBSERVE_EFFECT(cudaMemset2D(device + 5, 100, 9, 33, 7));
    OBSERVE_EFFECT(cudaMemset2DAsync(device, 64, 8, 64, 2, stream));
    struct cudaPitchedPtr volume = {device, 50, 40, 6};
    OBSERVE_EFFECT(cudaMemset3D(volume, 3, (struct cudaExtent){7, 4, 3}));
    OBSERVE_EFFECT(cudaMemset3DAsync(volume, 4, (struct cudaExtent){50, 6, 2}, stream));
    OBSERVE(cudaMemset(NULL, 0, 0));
    OBSERVE(cudaMemset(NULL, 0, 1));
    OBSERVE(cudaMemset(host, 0, 1));
    OBSERVE(cudaMemset(pinned, 0, 1));
    OBSERVE(cudaMemset2D(device, 10, 0, 11, 2));
    OBSERVE(cudaMemset2D(device, 1024, 0, 1, 5));
}

static void pitched_cases(void) {
    begin_case("2D copy");
    OBSERVE_EFFECT(cudaMemcpy2D(device + 1, 100, host, 37, 31, 9, cudaMemcpyHostToDevice));
    OBSERVE_EFFECT(cudaMemcpy2DAsync(device, 1365, other_device, 3, 1, 4, cudaMemcpyDeviceToDevice, stream));
    OBSERVE(cudaMemcpy2D(device, 10, host, 37, 31, 9, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy2D(device, 10, host, 37, 31, 1, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy2D(device, 10, host, 37, 31, 0, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy2D(device, 1024, host, 1, 1, 5, cudaMemcpyHostToDevice));

    begin_case("a single row");
    OBSERVE_EFFECT(cudaMemcpy2D(device, 0, host, 0, 31, 1, cudaMemcpyHostToDevice));
    OBSERVE_EFFECT(cudaMemset2D(device, 0, 1, 20, 1));
    OBSERVE_EFFECT(cudaMemset2D(device, 5, 2, 10, 1));

    begin_case("3D copy");
    struct cudaMemcpy3DParms copy = {.srcPtr = {host, 20, 20, 5},
                                     .srcPos = {1, 2, 1},
                                     .dstPtr = {device, 64, 60, 7},
                                     .dstPos = {3, 1, 2},
                                     .extent = {11, 3, 4},
                                     .kind = cudaMemcpyHostToDevice};
    OBSERVE_EFFECT(cudaMemcpy3D(&copy));
    copy.srcPtr.ptr = pinned;
    OBSERVE_EFFECT(cudaMemcpy3DAsync(&copy, stream));
    struct cudaMemcpy3DPeerParms peer = {
        .srcPtr = {other_device, 20, 20, 5}, .dstPtr = copy.dstPtr, .extent = copy.extent};
    OBSERVE_EFFECT(cudaMemcpy3DPeer(&peer));
    peer.dstPos.z = 1;
    OBSERVE_EFFECT(cudaMemcpy3DPeerAsync(&peer, stream));

    begin_case("bad 3D copy");
    OBSERVE(cudaMemcpy3D(NULL));
    copy.extent.width = 21;
    OBSERVE(cudaMemcpy3D(&copy));
    copy.extent = (struct cudaExtent){11, 6, 2};
    OBSERVE(cudaMemcpy3D(&copy));
    copy.extent = (struct cudaExtent){11, 3, 20};
    OBSERVE(cudaMemcpy3D(&copy));
    copy.extent.depth = 1;
    copy.srcPtr.ptr = NULL;
    OBSERVE(cudaMemcpy3D(&copy));
}

static void array_cases(void) {
    cudaArray_t array = NULL, second = NULL;
    struct cudaChannelFormatDesc format = cudaCreateChannelDesc(16, 16, 0, 0, cudaChannelFormatKindUnsigned),
                                 seen;
    struct cudaExtent extent;
    unsigned flags = 9;
    begin_case("array");
    OBSERVE(cudaMallocArray(&array, &format, 10, 6, 0));
    OBSERVE(cudaMallocArray(&second, &format, 10, 6, 0));
    OBSERVE_ANSWER(cudaArrayGetInfo(&seen, &extent, &flags, array), flags);
    OBSERVE_BYTES(&extent, sizeof extent);
    OBSERVE_ANSWER(cudaGetChannelDesc(&seen, array), memcmp(&seen, &format, sizeof seen));
    OBSERVE(cudaMemcpyToArray(array, 0, 0, host, 240, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpyToArrayAsync(array, 8, 1, pinned, 100, cudaMemcpyHostToDevice, stream));
    OBSERVE_EFFECT(cudaMemcpyFromArray(device, array, 4, 0, 200, cudaMemcpyDeviceToDevice));
    OBSERVE(cudaMemcpy2DToArray(array, 4, 1, host, 50, 12, 3, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy2DToArrayAsync(array, 16, 2, pinned, 50, 8, 2, cudaMemcpyHostToDevice, stream));
    OBSERVE(cudaMemcpy2DArrayToArray(second, 0, 0, array, 0, 0, 40, 6, cudaMemcpyDeviceToDevice));
    OBSERVE_EFFECT(cudaMemcpy2DFromArray(device, 64, second, 0, 0, 40, 6, cudaMemcpyDeviceToDevice));
    OBSERVE_EFFECT(
        cudaMemcpy2DFromArrayAsync(device, 30, array, 8, 1, 20, 4, cudaMemcpyDeviceToDevice, stream));
    OBSERVE_EFFECT(cudaMemcpyFromArrayAsync(device, array, 0, 2, 80, cudaMemcpyDeviceToDevice, stream));

    begin_case("bad array use");
    OBSERVE(cudaMemcpy2DToArray(array, 4, 0, host, 50, 40, 1, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy2DToArray(array, 0, 4, host, 50, 40, 3, cudaMemcpyHostToDevice));
    OBSERVE(cudaMemcpy2DToArray(array, 0, 0, host, 50, 40, 3, cudaMemcpyDeviceToHost));
    OBSERVE(cudaMemcpyToArray(array, 0, 0, host, 244, cudaMemcpyHostToDevice));
    OBSERVE(cudaFreeArray(array));
    OBSERVE(cudaFreeArray(second));
    OBSERVE(cudaFreeArray(NULL));
    OBSERVE(cudaMallocArray(&array, &format, 0, 6, 0));
    OBSERVE(cudaMallocArray(&array, &(struct cudaChannelFormatDesc){8, 8, 8, 0, 0}, 10, 6, 0));

    begin_case("3D array");
    OBSERVE(cudaMalloc3DArray(&array, &format, (struct cudaExtent){5, 4, 3}, 0));
    OBSERVE(cudaMemcpy3D(&(struct cudaMemcpy3DParms){
        .srcPtr = {host, 24, 5, 4}, .dstArray = array, .extent = {5, 4, 3}, .kind = cudaMemcpyHostToDevice}));
    OBSERVE_EFFECT(cudaMemcpy3D(&(struct cudaMemcpy3DParms){.srcArray = array,
                                                            .srcPos = {1, 1, 1},
                                                            .dstPtr = {device, 32, 8, 5},
                                                            .dstPos = {4, 0, 0},
                                                            .extent = {3, 2, 2},
                                                            .kind = cudaMemcpyDeviceToDevice}));
    OBSERVE(cudaFreeArray(array));
}

void copy_cases(void) {
    begin_case("copy of nothing");
    OBSERVE_EFFECT(cudaMemcpy(device, host, 0, cudaMemcpyHostToDevice));
    linear_cases();
    pitched_cases();
    array_cases();
}
