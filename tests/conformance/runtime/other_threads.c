/* Work that one thread has begun, as another sees it. On the CPU the first is still inside its call. */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_bool started, released, finished;

static void work_until_released(void *unused) {
    (void)unused;
    for (started = true; !released;)
        usleep(100);
    usleep(20000);
    finished = true;
}

static void *submit_work(void *unused) {
    REQUIRE(cudaLaunchHostFunc(stream, work_until_released, NULL));
    return unused;
}

static pthread_t begin_work(const char *name) {
    pthread_t thread;
    begin_case(name);
    started = released = finished = false;
    REQUIRE(pthread_create(&thread, NULL, submit_work, NULL));
    while (!started)
        usleep(100);
    return thread;
}

#define OBSERVE_WAIT(call)                                                                                   \
    do {                                                                                                     \
        pthread_t submitter = begin_work(#call);                                                             \
        released = true;                                                                                     \
        OBSERVE(call);                                                                                       \
        OBSERVE(finished);                                                                                   \
        REQUIRE(pthread_join(submitter, NULL));                                                              \
    } while (0)

void conformance_run(void) {
    void *memory, *pinned_memory;
    cudaArray_t array;
    cudaEvent_t event;
    cudaStream_t apart;
    REQUIRE(cudaMalloc(&memory, 1));
    REQUIRE(cudaMallocHost(&pinned_memory, 1));
    REQUIRE(cudaEventCreate(&event));
    REQUIRE(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
    REQUIRE(cudaMallocArray(&array, &(struct cudaChannelFormatDesc){.x = 8}, 8, 8, 0));

    pthread_t thread = begin_work("calls that do not wait");
    OBSERVE(cudaStreamQuery(stream));
    OBSERVE(cudaStreamQuery(cudaStreamLegacy));
    OBSERVE(cudaGetLastError());
    OBSERVE(cudaStreamQuery(apart));
    OBSERVE(cudaStreamSynchronize(apart));
    released = true;
    REQUIRE(pthread_join(thread, NULL));

    OBSERVE_WAIT(cudaStreamSynchronize(stream));
    OBSERVE_WAIT(cudaStreamSynchronize(cudaStreamLegacy));
    OBSERVE_WAIT(cudaDeviceSynchronize());
    OBSERVE_WAIT(cudaEventRecord(event, stream) || cudaEventSynchronize(event));
    OBSERVE_WAIT(cudaFree(memory));
    OBSERVE_WAIT(cudaFreeHost(pinned_memory));
    OBSERVE_WAIT(cudaFreeArray(array));
}
