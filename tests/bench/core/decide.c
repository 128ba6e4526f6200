/* Prints the milliseconds that the choice of cudart and cuBLAS takes. */
#include "cudashim.h"

#include <stdio.h>
#include <time.h>

int main(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    cudashim_backend backend = cudashim_process_backend();
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6);
    return backend == CUDASHIM_BACKEND_NONE;
}
