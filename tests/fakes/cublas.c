/* MAJOR is its major version. As in the real one, the version comes from cuBLASLt. */
#include "fake.h"

#include <stdio.h>

long fake_lt_minor(void);

struct complex_double {
    double x, y;
};

int cublasGetProperty(int property, int *value) {
    *value = property == 0 ? MAJOR : property == 1 ? (int)fake_lt_minor() : 0;
    return behaviour("stub", 0) ? 50 : 0;
}

size_t cublasGetCudartVersion(void) {
    return behaviour("cuda", MAJOR * 1000L + fake_lt_minor() * 10);
}

int cublasCreate_v2(void **handle) {
    reach("cublasCreate");
    *handle = handle;
    return (int)behaviour("create", 0);
}

/* These print their arguments into the memory that the first pointer gives. */
void cublasSrot(int n, char *text, int incx, float *y, int incy, float c, float s) {
    sprintf(text, "%d %d %g %d %g %g", n, incx, *y, incy, c, s);
}

void cublasZgemv(char trans, int m, int n, struct complex_double alpha, char *text, int lda, const void *x,
                 int incx, struct complex_double beta, void *y, int incy) {
    sprintf(text, "%c %d %d %g %g %d %zu %d %g %g %zu %d", trans, m, n, alpha.x, alpha.y, lda, (size_t)x,
            incx, beta.x, beta.y, (size_t)y, incy);
}

int cublasGemmStridedBatchedEx(char *text, int a1, int a2, int a3, int a4, int a5, size_t a6, size_t a7,
                               int a8, int a9, long long a10, size_t a11, int a12, int a13, long long a14,
                               size_t a15, size_t a16, int a17, int a18, long long a19, int a20, int a21,
                               int a22) {
    sprintf(text, "%d %d %d %d %d %zu %zu %d %d %lld %zu %d %d %lld %zu %zu %d %d %lld %d %d %d", a1, a2, a3,
            a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, a21, a22);
    return 0;
}
