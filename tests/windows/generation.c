/* Built with the wrapper headers twice: as a DLL for an older CUDA, and as its program for the newest. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int ask_in_dll(void);

static int ask(void) {
    int version = 0;
    struct cudaDeviceProp properties;
    if (cudaRuntimeGetVersion(&version) != 0 || cudaGetDeviceProperties(&properties, 0) != 0)
        return 1;
    printf("%d %d %d\n", version == CUDART_VERSION, properties.warpSize, properties.multiProcessorCount > 0);
    return 0;
}

#if CUDART_VERSION < 13000
int ask_in_dll(void) {
    return ask();
}
#else
int main(void) {
    return ask() || ask_in_dll();
}
#endif
