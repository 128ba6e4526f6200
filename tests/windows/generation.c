/* Built with the wrapper headers, over NVIDIA's of an older CUDA. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    int version = 0;
    struct cudaDeviceProp properties;
    if (cudaRuntimeGetVersion(&version) != 0 || cudaGetDeviceProperties(&properties, 0) != 0)
        return 1;
    printf("%d %d %d\n", version == CUDART_VERSION, properties.warpSize, properties.multiProcessorCount > 0);
    return 0;
}
