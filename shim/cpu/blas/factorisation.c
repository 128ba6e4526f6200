/* The batched LU and QR factorisations and their solvers, in LAPACK's formats. */
#include "cpu/blas/call.h"

#include "cpu/blas/product.h"
#include "cpu/blas/triangular.h"

enum { UNBLOCKED_COLUMNS = 16, MOST_MATINV_ORDER = 32 };

static scalar entry(struct matrix a, int64_t row, int64_t column) {
    return vector_get(matrix_column(a, row, column), 0);
}

static struct vector row_of(struct matrix a, int64_t row) {
    return matrix_column(matrix_transposed(a), 0, row);
}

/* B = the inverse of op(A)'s stored triangle times B. The lower one is L, with its unit diagonal. */
static bool solve(const struct call *call, struct matrix a, enum triangle triangle, int64_t m, int64_t n,
                  struct matrix b) {
    return triangular_run((struct triangular){m, n, 1, a, b, triangle, .inverse = true,
                                              .unit_diagonal = triangle == TRIANGLE_LOWER,
                                              .one_thread = call->one_thread});
}

static int first_zero_pivot(struct matrix a, int64_t n) {
    for (int64_t j = 0; j < n; j++)
        if (entry(a, j, j) == 0)
            return (int)j + 1;
    return 0;
}

/* cuBLAS pivots on the true modulus, where LAPACK adds the parts. */
static int64_t greatest_modulus(int64_t n, struct vector column) {
    if (!type_is_complex(column.type))
        return vector_extreme(n, 1, column);
    int64_t best = 0;
    double greatest = 0;
    for (int64_t i = 0; i < n; i++) {
        double modulus = cabs(vector_get(column, i));
        if (modulus > greatest)
            greatest = modulus, best = i;
    }
    return best;
}

static void eliminate_column(struct matrix a, int64_t n, int64_t j, int64_t end, int *pivots) {
    if (pivots) {
        pivots[j] = (int)(j + greatest_modulus(n - j, matrix_column(a, j, j))) + 1;
        vector_swap(n, row_of(a, j), row_of(a, pivots[j] - 1));
    }
    scalar pivot = entry(a, j, j);
    struct vector multipliers = matrix_column(a, j + 1, j);
    for (int64_t i = 0; i < n - j - 1 && pivot != 0; i++)
        vector_set(multipliers, i, scalar_over(vector_get(multipliers, i), pivot));
    for (int64_t right = j + 1; right < end; right++)
        vector_axpy(n - j - 1, -entry(a, j, right), multipliers, matrix_column(a, j + 1, right));
}

/* Factors columns first to end - 1, to which those before them have been applied. */
static bool factor_lu(const struct call *call, struct matrix a, int64_t first, int64_t end, int *pivots) {
    if (end - first <= UNBLOCKED_COLUMNS) {
        for (int64_t j = first; j < end; j++)
            eliminate_column(a, call->n, j, end, pivots);
        return true;
    }
    int64_t middle = first + (end - first) / 2;
    struct matrix upper = matrix_from(a, first, middle);
    struct product update = {call->n - middle,
                             end - middle,
                             middle - first,
                             -1,
                             1,
                             matrix_from(a, middle, first),
                             upper,
                             matrix_from(a, middle, middle),
                             .one_thread = call->one_thread};
    return factor_lu(call, a, first, middle, pivots) &&
           solve(call, matrix_from(a, first, first), TRIANGLE_LOWER, middle - first, end - middle, upper) &&
           product_run(&update) && factor_lu(call, a, middle, end, pivots);
}

/* Pivots come from the program: one that is out of range must not lead outside the matrix. */
static void apply_pivots(int64_t n, const int *pivots, bool backwards, int64_t columns, struct matrix b) {
    for (int64_t step = 0; pivots && step < n; step++) {
        int64_t i = backwards ? n - 1 - step : step;
        if (pivots[i] >= 1 && pivots[i] <= n)
            vector_swap(columns, row_of(b, i), row_of(b, pivots[i] - 1));
    }
}

static bool solve_lu(const struct call *call, struct matrix lu, const int *pivots, int64_t columns,
                     struct matrix b) {
    if (!lu.transposed)
        apply_pivots(call->n, pivots, false, columns, b);
    bool done = solve(call, lu, lu.transposed ? TRIANGLE_UPPER : TRIANGLE_LOWER, call->n, columns, b) &&
                solve(call, lu, lu.transposed ? TRIANGLE_LOWER : TRIANGLE_UPPER, call->n, columns, b);
    if (lu.transposed)
        apply_pivots(call->n, pivots, true, columns, b);
    return done;
}

static void plan_pivots(struct plan *plan, struct call *call, enum access access) {
    if (call->pivots)
        plan_operand(plan, &call->pivots, CUDA_R_32I, saturating(call->n * call->batch, sizeof(int), 0),
                     access, 0);
}

static void plan_item_info(struct plan *plan, struct call *call) {
    if (call->item_info)
        plan_operand(plan, &call->item_info, CUDA_R_32I, call->batch * sizeof(int), ACCESS_WRITE, 0);
}

/* getrf, getri and matinv, whose info is an array on the device. */
static void plan_square(struct plan *plan, struct call *call) {
    bool factors = call->family == &getrf_family;
    call->m = call->k = call->n;
    call->item_info = call->info;
    plan->idle = call->n == 0;
    plan_sizes(plan, call);
    plan_require(plan, call->family != &matinv_family || call->n <= MOST_MATINV_ORDER,
                 "the order is above 32");
    plan_let_empty_pass(&call->a, call->n);
    plan_let_empty_pass(&call->c, call->n);
    plan_matrix(plan, call, &call->a, call->n, call->n, factors ? ACCESS_UPDATE : ACCESS_READ);
    if (!factors)
        plan_matrix(plan, call, &call->c, call->n, call->n, ACCESS_UPDATE);
    plan_pivots(plan, call, factors ? ACCESS_WRITE : ACCESS_READ);
    plan_item_info(plan, call);
}

static void set_item_info(const struct call *call, struct matrix factored) {
    if (call->item_info)
        *call->item_info = first_zero_pivot(factored, call->n);
}

static bool run_getrf(const struct call *call) {
    struct matrix a = matrix_of(&call->a, CUBLAS_OP_N);
    bool done = factor_lu(call, a, 0, call->n, call->pivots);
    set_item_info(call, a);
    return done;
}

static bool invert(const struct call *call, struct matrix lu, const int *pivots) {
    struct matrix inverse = matrix_of(&call->c, CUBLAS_OP_N);
    set_item_info(call, lu);
    for (int64_t j = 0; j < call->n; j++) {
        vector_apply_beta(call->n, 0, matrix_column(inverse, 0, j));
        vector_set(matrix_column(inverse, j, j), 0, 1);
    }
    return solve_lu(call, lu, pivots, call->n, inverse);
}

static bool run_getri(const struct call *call) {
    return invert(call, matrix_of(&call->a, CUBLAS_OP_N), call->pivots);
}

static bool run_matinv(const struct call *call) {
    scalar elements[MOST_MATINV_ORDER * MOST_MATINV_ORDER];
    int pivots[MOST_MATINV_ORDER];
    struct matrix a = matrix_of(&call->a, CUBLAS_OP_N),
                  lu = {.data = (char *)elements, .ld = call->n, .type = a.type};
    matrix_add(call->n, call->n, 1, a, 0, a, lu);
    return factor_lu(call, lu, 0, call->n, pivots) && invert(call, lu, pivots);
}

const struct family getrf_family = {plan_square, run_getrf}, getri_family = {plan_square, run_getri},
                    matinv_family = {plan_square, run_matinv};

/* A host info takes minus the position of the first bad argument, counted as cuBLAS does for that function.
 */
static void plan_host_info(struct plan *plan, const struct call *call, const bool *is_bad, int arguments) {
    int position = 0;
    while (position < arguments && !is_bad[position])
        position++;
    if (plan_require(plan, call->info, "info is NULL"))
        *call->info = position < arguments ? -(position + 1) : 0;
    plan_sizes(plan, call);
}

static void plan_getrs(struct plan *plan, struct call *call) {
    int64_t least_ld = larger(1, call->n);
    bool is_bad[] = {(unsigned)call->transa > CUBLAS_OP_C,
                     call->n < 0,
                     call->k < 0,
                     false,
                     call->a.ld < least_ld,
                     false,
                     false,
                     call->b.ld < least_ld};
    plan_host_info(plan, call, is_bad, sizeof is_bad);
    plan_modes(plan, call);
    call->m = call->n;
    plan->idle = call->n == 0 || call->k == 0;
    plan_matrix(plan, call, &call->a, call->n, call->n, ACCESS_READ);
    plan_matrix(plan, call, &call->b, call->n, call->k, ACCESS_UPDATE);
    plan_pivots(plan, call, ACCESS_READ);
}

static bool run_getrs(const struct call *call) {
    return solve_lu(call, matrix_of(&call->a, call->transa), call->pivots, call->k,
                    matrix_of(&call->b, CUBLAS_OP_N));
}

const struct family getrs_family = {plan_getrs, run_getrs};

/* Makes the reflector I - tau v v' that clears a column below its head, and leaves v there, without its
 * leading 1. */
static scalar make_reflector(int64_t length, struct vector column) {
    scalar head = vector_get(column, 0);
    double rest = vector_norm(length - 1, vector_from(column, 1));
    if (rest == 0 && cimag(head) == 0)
        return 0;
    double new_head = -copysign(hypot(cabs(head), rest), creal(head));
    for (int64_t i = 1; i < length; i++)
        vector_set(column, i, scalar_over(vector_get(column, i), head - new_head));
    vector_set(column, 0, new_head);
    return (new_head - head) / new_head;
}

static void apply_reflector(int64_t length, struct vector v, scalar tau, struct vector column) {
    struct vector v_rest = vector_from(v, 1), rest = vector_from(column, 1);
    scalar step = scalar_times(conj(tau), vector_get(column, 0) + vector_dot(length - 1, true, v_rest, rest));
    vector_set(column, 0, vector_get(column, 0) - step);
    vector_axpy(length - 1, -step, v_rest, rest);
}

/* Factors A. x, if any, takes each tau, and the k columns of C are multiplied by Q'. */
static bool run_geqrf(const struct call *call) {
    struct matrix a = matrix_of(&call->a, CUBLAS_OP_N), c = matrix_of(&call->c, CUBLAS_OP_N);
    for (int64_t j = 0; j < smaller(call->m, call->n); j++) {
        struct vector v = matrix_column(a, j, j);
        scalar tau = make_reflector(call->m - j, v);
        if (call->x.data)
            vector_set((struct vector){call->x.data, 1, call->x.type}, j, tau);
        for (int64_t right = j + 1; right < call->n; right++)
            apply_reflector(call->m - j, v, tau, matrix_column(a, j, right));
        for (int64_t side = 0; side < call->k; side++)
            apply_reflector(call->m - j, v, tau, matrix_column(c, j, side));
    }
    return true;
}

static void plan_geqrf(struct plan *plan, struct call *call) {
    bool is_bad[] = {call->m < 0, call->n < 0, false,          call->a.ld < larger(1, call->m),
                     false,       false,       call->batch < 0};
    plan_host_info(plan, call, is_bad, sizeof is_bad);
    plan->idle = call->m == 0 || call->n == 0;
    plan_matrix(plan, call, &call->a, call->m, call->n, ACCESS_UPDATE);
    plan_elements(plan, call, &call->x, smaller(call->m, call->n), ACCESS_WRITE);
}

const struct family geqrf_family = {plan_geqrf, run_geqrf};

static void plan_gels(struct plan *plan, struct call *call) {
    int64_t least_ld = larger(1, call->m);
    bool is_bad[] = {call->m < 0,           call->k < 0, call->n < 0,           false,
                     call->a.ld < least_ld, false,       call->c.ld < least_ld, call->batch < 0};
    plan_host_info(plan, call, is_bad, sizeof is_bad);
    plan->idle = call->m == 0 || call->n == 0;
    plan_matrix(plan, call, &call->a, call->m, call->n, ACCESS_UPDATE);
    plan_matrix(plan, call, &call->c, call->m, call->k, ACCESS_UPDATE);
    plan_support(plan, call->transa == CUBLAS_OP_N && (call->m >= call->n || plan->idle),
                 "a transposed or underdetermined system");
    plan_item_info(plan, call);
}

static bool run_gels(const struct call *call) {
    struct matrix r = matrix_of(&call->a, CUBLAS_OP_N);
    run_geqrf(call);
    set_item_info(call, r);
    return first_zero_pivot(r, call->n) ||
           solve(call, r, TRIANGLE_UPPER, call->n, call->k, matrix_of(&call->c, CUBLAS_OP_N));
}

const struct family gels_family = {plan_gels, run_gels};
