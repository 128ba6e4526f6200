#include "cpu/blas/gemm.h"

#include "cpu/blas/workspace.h"
#include "cpu/parallel.h"

#include <cblas.h>

struct product {
    size_t size;
    bool ta, tb;
    size_t m, n, k;
    double alpha, beta;
    const char *a, *b;
    char *c;
    size_t lda, ldb, ldc, rows, columns;
};

static void run_tile(const void *context, size_t index, void *staging) {
    (void)staging;
    const struct product *p = context;
    size_t down = (p->m + p->rows - 1) / p->rows, i = index % down * p->rows, j = index / down * p->columns;
    int m = p->m - i < p->rows ? p->m - i : p->rows, n = p->n - j < p->columns ? p->n - j : p->columns;
    const void *a = p->a + p->size * (p->ta ? i * p->lda : i), *b = p->b + p->size * (p->tb ? j : j * p->ldb);
    void *c = p->c + p->size * (i + j * p->ldc);
    enum CBLAS_TRANSPOSE ta = p->ta ? CblasTrans : CblasNoTrans, tb = p->tb ? CblasTrans : CblasNoTrans;
    if (p->size == sizeof(float))
        cblas_sgemm(CblasColMajor, ta, tb, m, n, p->k, p->alpha, a, p->lda, b, p->ldb, p->beta, c, p->ldc);
    else
        cblas_dgemm(CblasColMajor, ta, tb, m, n, p->k, p->alpha, a, p->lda, b, p->ldb, p->beta, c, p->ldc);
}

static bool run(struct product p, enum gemm_threads threads) {
    if (!p.m || !p.n)
        return true;
    size_t parts = threads == GEMM_ALL_THREADS && (double)p.m * p.n * p.k > 1e6 ? parallel_workers() : 1;
    p.rows = p.m > p.n ? (p.m + parts - 1) / parts : p.m;
    p.columns = p.m > p.n ? p.n : (p.n + parts - 1) / parts;
    if (p.columns > WORKSPACE_ROW_BYTES / p.size)
        p.columns = WORKSPACE_ROW_BYTES / p.size;
    return workspace_for((p.m + p.rows - 1) / p.rows * ((p.n + p.columns - 1) / p.columns), parts, run_tile,
                         &p);
}

bool gemm_f32(enum gemm_threads threads, bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k,
              float alpha, const float *a, size_t lda, const float *b, size_t ldb, float beta, float *c,
              size_t ldc) {
    return run((struct product){sizeof *c, transpose_a, transpose_b, m, n, k, alpha, beta, (const char *)a,
                                (const char *)b, (char *)c, lda, ldb, ldc, 0, 0},
               threads);
}

bool gemm_f64(enum gemm_threads threads, bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k,
              double alpha, const double *a, size_t lda, const double *b, size_t ldb, double beta, double *c,
              size_t ldc) {
    return run((struct product){sizeof *c, transpose_a, transpose_b, m, n, k, alpha, beta, (const char *)a,
                                (const char *)b, (char *)c, lda, ldb, ldc, 0, 0},
               threads);
}
