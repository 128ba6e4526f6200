/* Halves the triangle until OpenBLAS can take it within a workspace; the corner between halves is a product.
 */
#include "cpu/blas/triangular.h"

#include "cpu/blas/openblas.h"
#include "cpu/blas/product.h"
#include "cpu/blas/workspace.h"
#include "cpu/parallel.h"

enum { MOST_ORDER = 512, MOST_SLICE = OPENBLAS_ROW_BYTES / sizeof(scalar), LEAST_SLICE_MULTIPLIES = 1 << 19 };

struct slices {
    const struct triangular *job;
    int64_t width;
};

/* B's columns are independent of each other, or its rows when A is on the right. */
static void run_slice(const void *context, size_t index, void *staging) {
    (void)staging;
    const struct slices *slices = context;
    const struct triangular *t = slices->job;
    int64_t first = (int64_t)index * slices->width;
    int m = t->on_right ? smaller(slices->width, t->m - first) : t->m;
    int n = t->on_right ? t->n : smaller(slices->width, t->n - first);
    void *a = t->a.data, *b = matrix_from(t->b, t->on_right ? first : 0, t->on_right ? 0 : first).data;
    enum CBLAS_SIDE side = t->on_right ? CblasRight : CblasLeft;
    enum CBLAS_UPLO uplo = t->stored_triangle == TRIANGLE_UPPER ? CblasUpper : CblasLower;
    enum CBLAS_TRANSPOSE op = !t->a.transposed ? CblasNoTrans : t->a.conjugated ? CblasConjTrans : CblasTrans;
    enum CBLAS_DIAG diag = t->unit_diagonal ? CblasUnit : CblasNonUnit;
    float _Complex narrow = (float _Complex)t->alpha;
    if (t->b.type == CUDA_R_32F)
        (t->inverse ? openblas.strsm : openblas.strmm)(CblasColMajor, side, uplo, op, diag, m, n,
                                                       crealf(narrow), a, t->a.ld, b, t->b.ld);
    else if (t->b.type == CUDA_R_64F)
        (t->inverse ? openblas.dtrsm : openblas.dtrmm)(CblasColMajor, side, uplo, op, diag, m, n,
                                                       creal(t->alpha), a, t->a.ld, b, t->b.ld);
    else if (t->b.type == CUDA_C_32F)
        (t->inverse ? openblas.ctrsm : openblas.ctrmm)(CblasColMajor, side, uplo, op, diag, m, n, &narrow, a,
                                                       t->a.ld, b, t->b.ld);
    else
        (t->inverse ? openblas.ztrsm : openblas.ztrmm)(CblasColMajor, side, uplo, op, diag, m, n, &t->alpha,
                                                       a, t->a.ld, b, t->b.ld);
}

static bool run_slices(const struct triangular *t, int64_t order, int64_t breadth) {
    int64_t threads = t->one_thread ? 1 : parallel_workers();
    int64_t width = larger(divide_up(breadth, threads), LEAST_SLICE_MULTIPLIES / (order * order));
    struct slices slices = {t, smaller(divide_up(width, 16) * 16, MOST_SLICE)};
    return workspace_for(divide_up(breadth, slices.width), threads, run_slice, &slices);
}

static bool run_halves(const struct triangular *t, int64_t order) {
    int64_t half = order / 2;
    struct triangular parts[2] = {*t, *t};
    *(t->on_right ? &parts[0].n : &parts[0].m) = half;
    *(t->on_right ? &parts[1].n : &parts[1].m) = order - half;
    parts[1].a = matrix_from(t->a, half, half);
    parts[1].b = matrix_from(t->b, t->on_right ? 0 : half, t->on_right ? half : 0);

    /* One half of B, the source, contributes to the other through the corner of A. */
    bool lower = (t->stored_triangle == TRIANGLE_LOWER) != t->a.transposed;
    struct triangular *source = &parts[lower == t->on_right], *target = &parts[lower != t->on_right];
    struct matrix corner = matrix_from(t->a, lower ? half : 0, lower ? 0 : half);
    struct product update = {target->m,
                             target->n,
                             t->on_right ? source->n : source->m,
                             t->inverse ? -1 : t->alpha,
                             t->inverse ? t->alpha : 1,
                             t->on_right ? source->b : corner,
                             t->on_right ? corner : source->b,
                             target->b,
                             .one_thread = t->one_thread};
    if (!t->inverse)
        return triangular_run(*target) && product_run(&update) && triangular_run(*source);
    target->alpha = 1;
    return triangular_run(*source) && product_run(&update) && triangular_run(*target);
}

bool triangular_run(struct triangular t) {
    int64_t order = t.on_right ? t.n : t.m;
    if (!t.m || !t.n)
        return true;
    if (t.alpha != 0 && order <= MOST_ORDER && t.a.ld <= INT32_MAX && t.b.ld <= INT32_MAX)
        return run_slices(&t, order, t.on_right ? t.m : t.n);
    if (t.alpha != 0 && order > 1)
        return run_halves(&t, order);
    scalar diagonal = 1;
    if (t.alpha != 0 && !t.unit_diagonal)
        matrix_read(&t.a, 0, 0, 1, (struct vector){(char *)&diagonal, 1, CUDA_C_64F});
    matrix_add(t.m, t.n, t.inverse ? scalar_over(t.alpha, diagonal) : scalar_times(t.alpha, diagonal), t.b, 0,
               t.b, t.b);
    return true;
}
