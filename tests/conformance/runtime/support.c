#include "support.h"

#include <pthread.h>

char host[BUFFER_BYTES], *pinned, *device, *other_device;
cudaStream_t stream;

static void randomize(char *buffer) {
    for (size_t i = 0; i < BUFFER_BYTES; i++)
        buffer[i] = (char)conformance_random();
}

void begin_case(const char *name) {
    conformance_case("%s", name);
    if (!device) {
        REQUIRE(cudaMalloc((void **)&device, BUFFER_BYTES));
        REQUIRE(cudaMalloc((void **)&other_device, BUFFER_BYTES));
        REQUIRE(cudaMallocHost((void **)&pinned, BUFFER_BYTES));
        REQUIRE(cudaStreamCreate(&stream));
    }
    REQUIRE(cudaDeviceSynchronize());
    randomize(host);
    REQUIRE(cudaMemcpy(device, host, BUFFER_BYTES, cudaMemcpyHostToDevice));
    randomize(host);
    REQUIRE(cudaMemcpy(other_device, host, BUFFER_BYTES, cudaMemcpyHostToDevice));
    REQUIRE(cudaDeviceSynchronize());
    randomize(host);
    randomize(pinned);
    cudaGetLastError();
}

void observe_device(const char *file, int line) {
    char copy[BUFFER_BYTES];
    REQUIRE(cudaDeviceSynchronize());
    REQUIRE(cudaMemcpy(copy, device, BUFFER_BYTES, cudaMemcpyDeviceToHost));
    observe_bytes(file, line, "the device's buffer", copy, BUFFER_BYTES);
}

void count_call(void *counter) {
    ++*(int *)counter;
}

void run_in_thread(void *(*function)(void *)) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, NULL));
    REQUIRE(pthread_join(thread, NULL));
}
