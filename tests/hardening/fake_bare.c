/* Libraries with next to nothing in them. One object serves under every SONAME. */
#include "fakes/fake.h"

int cuInit(void) {
    return 0;
}

int cudaFree(void) {
    return 0;
}

int cudnnCreate(void) {
    return 0;
}

/* Gives the compute type that it was asked for. */
int cublasGemmEx(void *handle, int a1, int a2, int a3, int a4, int a5, void *a6, void *a7, int a8, int a9,
                 void *a10, int a11, int a12, void *a13, void *a14, int a15, int a16, int compute_type) {
    (void)handle, (void)a1, (void)a2, (void)a3, (void)a4, (void)a5, (void)a6, (void)a7, (void)a8, (void)a9;
    (void)a10, (void)a11, (void)a12, (void)a13, (void)a14, (void)a15, (void)a16;
    return compute_type;
}

int curandGetProperty(int property, int *value) {
    *value = (int)behaviour(property == 0 ? "major" : property == 1 ? "minor" : "patch", 0);
    return *value < 0;
}
