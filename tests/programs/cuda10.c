/* A program as CUDA 10.2 built it. No package has those headers, so it declares what it uses. */
#include <stdio.h>
#include <string.h>

struct device_properties {
    char name[256], before[100];
    int major, minor;
    char between[24];
    int multiprocessors;
    char after[320];
};
_Static_assert(sizeof(struct device_properties) == 712, "cudaDeviceProp of CUDA 10");

int cudaGetDeviceProperties(struct device_properties *properties, int device);
int cudaDeviceGetAttribute(int *value, int attribute, int device);
int cudaRuntimeGetVersion(int *version);
int cudaMalloc(void **memory, size_t size);
int cudaMemcpy(void *to, const void *from, size_t size, int kind);
int cudaThreadSynchronize(void);
int cudaSetDevice(int device);

int main(void) {
    enum { TO_DEVICE = 1, TO_HOST = 2, MULTIPROCESSOR_COUNT = 16 };
    struct {
        _Alignas(8) struct device_properties properties;
        char guard[512];
    } device = {.guard = "intact"};
    char text[] = "there and back", back[sizeof text] = "";
    void *memory = NULL;
    int version = 0, multiprocessors = 0;
    int status = cudaGetDeviceProperties(&device.properties, 0) | cudaRuntimeGetVersion(&version) |
                 cudaDeviceGetAttribute(&multiprocessors, MULTIPROCESSOR_COUNT, 0) |
                 cudaMalloc(&memory, sizeof text);
    status |= cudaMemcpy(memory, text, sizeof text, TO_DEVICE);
    status |= cudaThreadSynchronize();
    status |= cudaMemcpy(back, memory, sizeof text, TO_HOST);
    printf("status %d, version %d, %s, properties %s, guard %s, a bad device gives %d\n", status, version,
           back, device.properties.multiprocessors == multiprocessors ? "agree" : "differ", device.guard,
           cudaSetDevice(999));
    return status;
}
