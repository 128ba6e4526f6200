/* Level 2. Full, band and packed storage differ only in where a column's stored part lies. */
#include "cpu/blas/call.h"

#include "cpu/blas/openblas.h"
#include "cpu/blas/ranges.h"
#include "cpu/blas/workspace.h"
#include "cpu/parallel.h"

struct segment {
    int64_t first, count;
    struct vector elements;
};

static bool is_upper(const struct call *call) {
    return call->uplo == CUBLAS_FILL_MODE_UPPER;
}

/* Column j of a stored triangle, with the diagonal. */
static struct segment stored_column(const struct call *call, const struct array *a, unsigned variant,
                                    int64_t j) {
    int64_t room = is_upper(call) ? j : call->n - 1 - j;
    int64_t reach = variant & VARIANT_BAND ? smaller(room, call->k) : room,
            first = is_upper(call) ? j - reach : j;
    int64_t index = first + j * a->ld;
    if (variant & VARIANT_PACKED)
        index = packed_index(triangle_of(call), call->n, first, j);
    else if (variant & VARIANT_BAND)
        index += (is_upper(call) ? call->k : 0) - j;
    return (struct segment){first, reach + 1, vector_from((struct vector){a->data, 1, a->type}, index)};
}

static struct segment off_diagonal(const struct call *call, int64_t j, struct vector *diagonal) {
    struct segment column = stored_column(call, &call->a, call->variant, j);
    *diagonal = vector_from(column.elements, j - column.first);
    if (is_upper(call))
        return (struct segment){column.first, column.count - 1, column.elements};
    return (struct segment){j + 1, column.count - 1, vector_from(column.elements, 1)};
}

static scalar conjugate_if(bool wanted, scalar value) {
    return wanted ? conj(value) : value;
}

static void plan_common(struct plan *plan, struct call *call, bool has_y) {
    plan_modes(plan, call);
    plan_sizes(plan, call);
    plan_require(plan, call->x.ld && (call->y.ld || !has_y), "an increment is 0");
    plan->idle = call->n == 0;
}

static void plan_packed(struct plan *plan, struct call *call, struct array *a, enum access access) {
    size_t twice = saturating(call->n, call->n, call->n);
    plan_elements(plan, call, a, twice == SIZE_MAX ? twice : twice / 2, access);
}

/* The corners of a band's array lie outside the matrix, and a program may leave the last one unallocated. */
static void plan_band(struct plan *plan, struct call *call, int64_t rows, int64_t below, int64_t above,
                      enum access access) {
    if (!plan_require(plan, above >= 0 && call->a.ld > above && call->a.ld - above > below,
                      "lda is less than the band's height"))
        return;
    int64_t columns = rows ? smaller(call->n - above, rows) + above : 0;
    if (columns)
        plan_elements(plan, call, &call->a,
                      extent(above + 1 + smaller(below, rows - columns), columns, call->a.ld), access);
}

static void plan_triangle(struct plan *plan, struct call *call, enum access access) {
    if (call->variant & VARIANT_PACKED)
        plan_packed(plan, call, &call->a, access);
    else if (call->variant & VARIANT_BAND)
        plan_band(plan, call, call->n, is_upper(call) ? 0 : call->k, is_upper(call) ? call->k : 0, access);
    else
        plan_matrix(plan, call, &call->a, call->n, call->n, access);
}

static void plan_gemv(struct plan *plan, struct call *call) {
    plan_common(plan, call, true);
    plan->idle |= call->m == 0;
    plan_factor(plan, &call->alpha);
    plan_factor(plan, &call->beta);
    enum access input = read_unless_zero(&call->alpha);
    if (!(call->variant & VARIANT_BAND))
        plan_let_empty_pass(&call->a, call->m);
    if (call->variant & VARIANT_BAND)
        plan_band(plan, call, call->m, call->kl, call->ku, input);
    else
        plan_matrix(plan, call, &call->a, call->m, call->n, input);
    plan_vector(plan, call, &call->x, call->transa ? call->m : call->n, input);
    plan_vector(plan, call, &call->y, call->transa ? call->n : call->m, ACCESS_UPDATE);
}

struct gemv {
    const struct call *call;
    struct matrix a;
    int64_t rows, columns; /* of op(A) */
    struct vector x, y;
    int64_t share;
};

/* One dot product for each element of y, which serves any type and the band. */
static void gemv_by_rows(const void *context, int64_t first, int64_t count) {
    const struct gemv *g = context;
    const struct call *call = g->call;
    for (int64_t i = first; i < first + count; i++) {
        int64_t left = 0, right = g->columns;
        if (call->variant & VARIANT_BAND) {
            left = larger(0, i - (call->transa ? call->ku : call->kl));
            right = i + 1 + smaller(g->columns - i - 1, call->transa ? call->kl : call->ku);
        }
        scalar sum = left < right ? vector_dot(right - left, g->a.conjugated,
                                               matrix_column(matrix_transposed(g->a), left, i),
                                               vector_from(g->x, left))
                                  : 0;
        scalar kept = call->beta.value == 0 ? 0 : scalar_times(call->beta.value, vector_get(g->y, i));
        vector_set(g->y, i, scalar_times(call->alpha.value, sum) + kept);
    }
}

/* The vectors go through the staging area, where it does no harm that some kernels read past their ends. */
static void gemv_by_openblas(const void *context, size_t index, void *staging) {
    const struct gemv *g = context;
    int64_t first = (int64_t)index * g->share, rows = smaller(g->share, g->rows - first);
    void *x = staging, *y = (scalar *)staging + VECTOR_PIECE;
    struct vector sums = {y, 1, g->a.type};
    scalar alpha = g->call->alpha.value, one = 1;
    float _Complex narrow[] = {(float _Complex)alpha, 1};
    enum CBLAS_TRANSPOSE op = !g->a.transposed ? CblasNoTrans : g->a.conjugated ? CblasConjTrans : CblasTrans;
    vector_copy(rows, sums, vector_from(g->y, first));
    vector_apply_beta(rows, g->call->beta.value, sums);
    for (int64_t left = 0; left < g->columns; left += VECTOR_PIECE) {
        int64_t columns = smaller(VECTOR_PIECE, g->columns - left);
        int m = g->a.transposed ? columns : rows, n = g->a.transposed ? rows : columns, lda = g->a.ld;
        void *a = matrix_from(g->a, first, left).data;
        vector_copy(columns, (struct vector){x, 1, g->a.type}, vector_from(g->x, left));
        if (g->a.type == CUDA_R_32F)
            openblas.sgemv(CblasColMajor, op, m, n, crealf(narrow[0]), a, lda, x, 1, 1, y, 1);
        else if (g->a.type == CUDA_R_64F)
            openblas.dgemv(CblasColMajor, op, m, n, creal(alpha), a, lda, x, 1, 1, y, 1);
        else if (g->a.type == CUDA_C_32F)
            openblas.cgemv(CblasColMajor, op, m, n, &narrow[0], a, lda, x, 1, &narrow[1], y, 1);
        else
            openblas.zgemv(CblasColMajor, op, m, n, &alpha, a, lda, x, 1, &one, y, 1);
    }
    vector_copy(rows, vector_from(g->y, first), sums);
}

static bool run_gemv(const struct call *call) {
    int64_t rows = call->transa ? call->n : call->m, columns = call->transa ? call->m : call->n;
    if (call->alpha.value == 0) {
        vector_apply_beta(rows, call->beta.value, vector_of(&call->y, rows));
        return true;
    }
    struct gemv g = {call,    matrix_of(&call->a, call->transa), rows,
                     columns, vector_of(&call->x, columns),      vector_of(&call->y, rows),
                     0};
    if (call->variant & VARIANT_BAND) {
        /* A band is a full matrix that starts ku rows down and whose columns are one element closer. */
        g.a.data += call->ku * type_size(g.a.type);
        g.a.ld--;
        for_ranges(rows, (double)call->kl + (double)call->ku + 16, gemv_by_rows, &g);
        return true;
    }
    if (!matrix_suits_openblas(g.a, type_working(g.a.type))) {
        for_ranges(rows, 8 * (double)columns, gemv_by_rows, &g);
        return true;
    }
    int64_t threads = call->one_thread ? 1 : parallel_workers();
    g.share =
        smaller(VECTOR_PIECE, 16 * divide_up(larger(divide_up(rows, threads), (1 << 16) / columns), 16));
    return workspace_for(divide_up(rows, g.share), threads, gemv_by_openblas, &g);
}

const struct family gemv_family = {plan_gemv, run_gemv};

static void plan_symv(struct plan *plan, struct call *call) {
    plan_common(plan, call, true);
    plan_factor(plan, &call->alpha);
    plan_factor(plan, &call->beta);
    if (!(call->variant & VARIANT_BAND))
        plan_let_empty_pass(&call->a, call->n);
    plan_triangle(plan, call, read_unless_zero(&call->alpha));
    plan_vector(plan, call, &call->x, call->n, read_unless_zero(&call->alpha));
    plan_vector(plan, call, &call->y, call->n, ACCESS_UPDATE);
}

static bool run_symv(const struct call *call) {
    bool hermitian = call->variant & VARIANT_CONJUGATE;
    scalar alpha = call->alpha.value;
    struct vector y = vector_of(&call->y, call->n), diagonal;
    vector_apply_beta(call->n, call->beta.value, y);
    for (int64_t j = 0; j < call->n && alpha != 0; j++) {
        struct vector x = vector_of(&call->x, call->n);
        struct segment s = off_diagonal(call, j, &diagonal);
        scalar x_j = vector_get(x, j), a_jj = vector_get(diagonal, 0);
        scalar sum = scalar_times(hermitian ? creal(a_jj) : a_jj, x_j) +
                     vector_dot(s.count, hermitian, s.elements, vector_from(x, s.first));
        vector_axpy(s.count, scalar_times(alpha, x_j), s.elements, vector_from(y, s.first));
        vector_set(y, j, vector_get(y, j) + scalar_times(alpha, sum));
    }
    return true;
}

const struct family symv_family = {plan_symv, run_symv};

static void plan_trmv(struct plan *plan, struct call *call) {
    plan_common(plan, call, false);
    plan_triangle(plan, call, ACCESS_READ);
    plan_vector(plan, call, &call->x, call->n, ACCESS_UPDATE);
}

/* In place: a product visits the columns so that it reads only old elements of x, a solution only new ones.
 */
static bool run_trmv(const struct call *call) {
    bool solve = call->variant & VARIANT_INVERSE, conjugate = call->transa == CUBLAS_OP_C;
    bool forward = (is_upper(call) == (call->transa == CUBLAS_OP_N)) != solve;
    struct vector x = vector_of(&call->x, call->n), diagonal;
    for (int64_t step = 0; step < call->n; step++) {
        int64_t j = forward ? step : call->n - 1 - step;
        struct segment s = off_diagonal(call, j, &diagonal);
        scalar a_jj = call->diag == CUBLAS_DIAG_UNIT ? 1 : conjugate_if(conjugate, vector_get(diagonal, 0));
        scalar x_j = vector_get(x, j);
        scalar sum = call->transa ? vector_dot(s.count, conjugate, s.elements, vector_from(x, s.first)) : 0;
        vector_set(x, j, solve ? scalar_over(x_j - sum, a_jj) : scalar_times(x_j, a_jj) + sum);
        if (!call->transa)
            vector_axpy(s.count, solve ? -vector_get(x, j) : x_j, s.elements, vector_from(x, s.first));
    }
    return true;
}

const struct family trmv_family = {plan_trmv, run_trmv};

static void plan_rank_update(struct plan *plan, struct call *call) {
    bool general = call->family == &ger_family, has_y = general || call->variant & VARIANT_SECOND_OPERAND;
    plan_common(plan, call, has_y);
    plan->idle |= general && call->m == 0;
    plan_factor(plan, &call->alpha);
    plan->idle |= !read_unless_zero(&call->alpha);
    if (general)
        plan_matrix(plan, call, &call->a, call->m, call->n, ACCESS_UPDATE);
    else
        plan_triangle(plan, call, ACCESS_UPDATE);
    plan_vector(plan, call, &call->x, general ? call->m : call->n, ACCESS_READ);
    plan_vector(plan, call, &call->y, has_y ? call->n : 0, ACCESS_READ);
}

static void ger_columns(const void *context, int64_t first, int64_t count) {
    const struct call *call = context;
    for (int64_t j = first; j < first + count; j++) {
        scalar y_j =
            conjugate_if(call->variant & VARIANT_CONJUGATE, vector_get(vector_of(&call->y, call->n), j));
        vector_axpy(call->m, scalar_times(call->alpha.value, y_j), vector_of(&call->x, call->m),
                    matrix_column(matrix_of(&call->a, CUBLAS_OP_N), 0, j));
    }
}

static void syr_columns(const void *context, int64_t first, int64_t count) {
    const struct call *call = context;
    bool hermitian = call->variant & VARIANT_CONJUGATE, rank_two = call->variant & VARIANT_SECOND_OPERAND;
    struct vector x = vector_of(&call->x, call->n), y = rank_two ? vector_of(&call->y, call->n) : x;
    scalar alpha = call->alpha.value;
    for (int64_t j = first; j < first + count; j++) {
        struct segment s = stored_column(call, &call->a, call->variant, j);
        vector_axpy(s.count, scalar_times(alpha, conjugate_if(hermitian, vector_get(y, j))),
                    vector_from(x, s.first), s.elements);
        if (rank_two)
            vector_axpy(s.count, conjugate_if(hermitian, scalar_times(alpha, vector_get(x, j))),
                        vector_from(y, s.first), s.elements);
        if (hermitian)
            vector_set(s.elements, j - s.first, creal(vector_get(s.elements, j - s.first)));
    }
}

static bool run_rank_update(const struct call *call) {
    bool general = call->family == &ger_family;
    if (call->alpha.value != 0)
        for_ranges(call->n, (double)(general ? call->m : call->n / 2), general ? ger_columns : syr_columns,
                   call);
    return true;
}

const struct family ger_family = {plan_rank_update, run_rank_update},
                    syr_family = {plan_rank_update, run_rank_update};

/* a is the full matrix and b the packed one. */
static void plan_trttp(struct plan *plan, struct call *call) {
    bool unpack = call->variant & VARIANT_INVERSE;
    plan_modes(plan, call);
    plan_sizes(plan, call);
    plan->idle = call->n == 0;
    plan_matrix(plan, call, &call->a, call->n, call->n, unpack ? ACCESS_UPDATE : ACCESS_READ);
    plan_packed(plan, call, &call->b, unpack ? ACCESS_READ : ACCESS_WRITE);
}

static bool run_trttp(const struct call *call) {
    bool unpack = call->variant & VARIANT_INVERSE;
    for (int64_t j = 0; j < call->n; j++) {
        struct segment full = stored_column(call, &call->a, 0, j),
                       packed = stored_column(call, &call->b, VARIANT_PACKED, j);
        vector_copy(full.count, unpack ? full.elements : packed.elements,
                    unpack ? packed.elements : full.elements);
    }
    return true;
}

const struct family trttp_family = {plan_trttp, run_trttp};
