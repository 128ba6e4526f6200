/* A program that was linked to NVIDIA's cudart64_12.dll, and needs a function that came with CUDA 12.3.
 * It prints its arguments but the first, which is its exit status. */
#include <stdio.h>
#include <stdlib.h>

int cudaGetDeviceCount(int *count);
int cudaGraphCreate(void **graph, unsigned flags);
int cudaGraphGetEdges_v2(void *graph, void *from, void *to, void *data, size_t *count);

int main(int count, char **words) {
    int devices = 0, status = cudaGetDeviceCount(&devices);
    void *graph = NULL;
    size_t edges = 99;
    cudaGraphCreate(&graph, 0);
    int asked = cudaGraphGetEdges_v2(graph, NULL, NULL, NULL, &edges);
    printf("count %d %d, edges %d %zu\n", status, devices, asked, edges);
    for (int i = 2; i < count; i++)
        printf("[%s]", words[i]);
    return count > 1 ? (int)strtol(words[1], NULL, 10) : 0;
}
