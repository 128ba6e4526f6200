#include "cpu/blas/operands.h"

#include <stdlib.h>

cublasHandle_t handle;

static struct operand live[16];
static size_t live_count;

int set_up(void **state) {
    (void)state;
    return cublasCreate(&handle);
}

int tear_down(void **state) {
    (void)state;
    free_operands();
    return cublasDestroy(handle);
}

int pick(int least, int most) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return least + (int)((state >> 33) % (most - least + 1));
}

/* The last column has no padding, so that a sanitizer sees a step past the end. */
static size_t elements(const struct operand *m) {
    return (size_t)(m->columns - 1) * m->ld + m->rows;
}

struct operand new_operand(cudaDataType type, int rows, int columns) {
    struct operand m = {rows, columns, rows + pick(0, 3), type, NULL, NULL};
    m.host = malloc(elements(&m) * sizeof *m.host);
    assert_non_null(m.host);
    assert_ok(cudaMalloc(&m.device, elements(&m) * type_size(type)));
    for (size_t i = 0; i < elements(&m); i++) {
        int random = pick(0, 24);
        m.host[i] = scalar_of(random % 5 - 2, type_is_complex(type) ? (random - random % 5) / 5.0 - 2 : 0);
    }
    upload(&m);
    assert_true(live_count < COUNT(live));
    return live[live_count++] = m;
}

void free_operands(void) {
    while (live_count) {
        free(live[--live_count].host);
        assert_ok(cudaFree(live[live_count].device));
    }
}

/* On the CPU device, a test may touch device memory. */
static void *device_element(const struct operand *m, size_t i) {
    return (char *)m->device + i * type_size(m->type);
}

void upload(const struct operand *m) {
    for (size_t i = 0; i < elements(m); i++)
        scalar_store(m->type, device_element(m, i), m->host[i]);
}

void reference_gemm(scalar alpha, const struct operand *a, cublasOperation_t transa, const struct operand *b,
                    cublasOperation_t transb, scalar beta, const struct operand *c) {
    for (int j = 0; j < c->columns; j++) {
        for (int i = 0; i < c->rows; i++) {
            scalar sum = 0;
            for (int l = 0; l < (transa ? a->rows : a->columns); l++)
                sum += entry(a, transa, i, l) * entry(b, transb, l, j);
            *at(c, i, j) = alpha * sum + (beta == 0 ? 0 : beta * *at(c, i, j));
        }
    }
}

void assert_device_matches(const struct operand *m, double tolerance) {
    for (size_t i = 0; i < elements(m); i++) {
        scalar rounded, found = scalar_load(m->type, device_element(m, i));
        scalar_store(m->type, &rounded, m->host[i]);
        scalar wanted = scalar_load(m->type, &rounded);
        if (!(scalar_abs1(found - wanted) <= tolerance))
            fail_msg("(%zu, %zu) of %d by %d, type %d, is %g%+gi, not %g%+gi", i % m->ld, i / m->ld, m->rows,
                     m->columns, m->type, creal(found), cimag(found), creal(wanted), cimag(wanted));
    }
}
