/* What the fake runtime lacks for the CPU module to stage operands through it, and a destructor. */
#include "fakes/fake.h"

#include <string.h>

int cudaMemcpy(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
    return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t size) {
    return cudaMemcpy(to, from, size);
}

int cudaPointerGetAttributes(int *type) {
    *type = 2; /* device memory */
    return 0;
}

int cudaStreamIsCapturing(void *stream, int *status) {
    (void)stream;
    return *status = 0;
}

int cudaStreamSynchronize(void) {
    return 0;
}

int cudaThreadExchangeStreamCaptureMode(void) {
    return 0;
}

int cudaPeekAtLastError(void) {
    return 0;
}

__attribute__((destructor)) static void on_unload(void) {
    reach("unload");
}
