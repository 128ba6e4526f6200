/* Level 3, with geam and dgmm. */
#include "cpu/blas/call.h"

#include "cpu/blas/gemm_types.h"
#include "cpu/blas/product.h"
#include "cpu/blas/ranges.h"
#include "cpu/blas/triangular.h"

static void plan_common(struct plan *plan, struct call *call, bool has_beta) {
    plan_modes(plan, call);
    plan_sizes(plan, call);
    plan->idle = call->m == 0 || call->n == 0 || call->batch == 0;
    plan_factor(plan, &call->alpha);
    if (has_beta)
        plan_factor(plan, &call->beta);
}

/* `rows` and `columns` are those of op(matrix). */
static void plan_input(struct plan *plan, struct call *call, struct array *array, int operation, int64_t rows,
                       int64_t columns, enum access access) {
    plan_matrix(plan, call, array, operation ? columns : rows, operation ? rows : columns, access);
}

static bool is_algorithm(int algo) {
    return (algo >= CUBLAS_GEMM_DEFAULT && algo <= CUBLAS_GEMM_ALGO23) || algo == CUBLAS_GEMM_AUTOTUNE ||
           (algo >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algo <= CUBLAS_GEMM_ALGO15_TENSOR_OP);
}

static void plan_gemm(struct plan *plan, struct call *call) {
    if (call->has_compute)
        call->alpha.type = call->beta.type = gemm_factor_type(call->compute, call->c.type);
    if (call->extended) {
        plan_require(plan, is_algorithm(call->algo), "the algorithm is unknown");
        plan_support(plan,
                     call->a.type == call->b.type &&
                         gemm_types_fit(call->alpha.type, call->a.type, call->c.type),
                     UNSERVED_TYPES);
    }
    plan_common(plan, call, true);
    plan_input(plan, call, &call->a, call->transa, call->m, call->k, read_unless_zero(&call->alpha));
    plan_input(plan, call, &call->b, call->transb, call->k, call->n, read_unless_zero(&call->alpha));
    plan_matrix(plan, call, &call->c, call->m, call->n, ACCESS_UPDATE);
}

static struct product product_of(const struct call *call, int64_t k, struct matrix a, struct matrix b) {
    return (struct product){call->m,
                            call->n,
                            k,
                            call->alpha.value,
                            call->beta.value,
                            a,
                            b,
                            matrix_of(&call->c, CUBLAS_OP_N),
                            .one_thread = call->one_thread};
}

static bool run_gemm(const struct call *call) {
    struct product product =
        product_of(call, call->k, matrix_of(&call->a, call->transa), matrix_of(&call->b, call->transb));
    return product_run(&product);
}

const struct family gemm_family = {plan_gemm, run_gemm};

static int64_t order_of(const struct call *call) {
    return call->side == CUBLAS_SIDE_RIGHT ? call->n : call->m;
}

static void plan_symm(struct plan *plan, struct call *call) {
    int64_t order = order_of(call);
    plan_common(plan, call, true);
    enum access input = read_unless_zero(&call->alpha);
    if (call->variant & VARIANT_PACKED) {
        call->a.ld = order;
        plan_elements(plan, call, &call->a, saturating(order, order, order) / 2, input);
    } else {
        plan_matrix(plan, call, &call->a, order, order, input);
    }
    plan_matrix(plan, call, &call->b, call->m, call->n, input);
    plan_matrix(plan, call, &call->c, call->m, call->n, ACCESS_UPDATE);
}

static bool run_symm(const struct call *call) {
    struct matrix a = matrix_of(&call->a, CUBLAS_OP_N), b = matrix_of(&call->b, CUBLAS_OP_N);
    a.storage = call->variant & VARIANT_CONJUGATE ? STORAGE_HERMITIAN
                : call->variant & VARIANT_PACKED  ? STORAGE_SYMMETRIC_PACKED
                                                  : STORAGE_SYMMETRIC;
    a.stored_triangle = triangle_of(call);
    struct product product =
        call->side == CUBLAS_SIDE_RIGHT ? product_of(call, call->n, b, a) : product_of(call, call->m, a, b);
    return product_run(&product);
}

const struct family symm_family = {plan_symm, run_symm};

static void plan_syrk(struct plan *plan, struct call *call) {
    call->m = call->n;
    plan_common(plan, call, true);
    plan_support(plan, !call->extended || gemm_types_fit(CUDA_C_32F, call->a.type, call->c.type),
                 UNSERVED_TYPES);
    plan_input(plan, call, &call->a, call->transa, call->n, call->k, read_unless_zero(&call->alpha));
    if (call->variant & VARIANT_SECOND_OPERAND)
        plan_input(plan, call, &call->b, call->transa, call->n, call->k, read_unless_zero(&call->alpha));
    plan_matrix(plan, call, &call->c, call->n, call->n, ACCESS_UPDATE);
}

static void drop_imaginary_diagonal(const struct call *call) {
    struct vector imaginary = {(char *)call->c.data + type_size(call->c.type) / 2, 2 * (call->c.ld + 1),
                               type_real_part(call->c.type)};
    vector_apply_beta(call->n, 0, imaginary);
}

/* C's triangle = alpha left right' + beta C, where ' conjugates too if C is Hermitian. */
static bool add_outer_product(const struct call *call, scalar alpha, const struct array *left,
                              const struct array *right, scalar beta) {
    int adjoint = call->variant & VARIANT_CONJUGATE ? CUBLAS_OP_C : CUBLAS_OP_T;
    struct product product = product_of(call, call->k, matrix_of(left, call->transa ? adjoint : CUBLAS_OP_N),
                                        matrix_of(right, call->transa ? CUBLAS_OP_N : adjoint));
    product.alpha = alpha, product.beta = beta, product.triangle = triangle_of(call);
    return product_run(&product);
}

static bool run_syrk(const struct call *call) {
    bool hermitian = call->variant & VARIANT_CONJUGATE;
    scalar alpha = call->alpha.value;
    if ((alpha == 0 || call->k == 0) && call->beta.value == 1)
        return true;
    if (hermitian)
        drop_imaginary_diagonal(call);
    bool done =
        add_outer_product(call, alpha, &call->a, call->variant & VARIANT_SECOND_OPERAND ? &call->b : &call->a,
                          call->beta.value);
    if (done && call->variant & VARIANT_BOTH_WAYS)
        done = add_outer_product(call, hermitian ? conj(alpha) : alpha, &call->b, &call->a, 1);
    if (hermitian)
        drop_imaginary_diagonal(call);
    return done;
}

const struct family syrk_family = {plan_syrk, run_syrk};

static void plan_trmm(struct plan *plan, struct call *call) {
    plan_common(plan, call, false);
    enum access input = read_unless_zero(&call->alpha);
    plan_matrix(plan, call, &call->a, order_of(call), order_of(call), input);
    plan_matrix(plan, call, &call->b, call->m, call->n, call->in_place ? ACCESS_UPDATE : input);
    if (!call->in_place)
        plan_matrix(plan, call, &call->c, call->m, call->n, ACCESS_UPDATE);
}

static bool run_trmm(const struct call *call) {
    struct matrix b = matrix_of(&call->b, CUBLAS_OP_N),
                  out = call->in_place ? b : matrix_of(&call->c, CUBLAS_OP_N);
    if (out.data != b.data && call->alpha.value != 0)
        matrix_add(call->m, call->n, 1, b, 0, b, out);
    return triangular_run((struct triangular){
        call->m, call->n, call->alpha.value, matrix_of(&call->a, call->transa), out, triangle_of(call),
        .inverse = call->variant & VARIANT_INVERSE, .on_right = call->side == CUBLAS_SIDE_RIGHT,
        .unit_diagonal = call->diag == CUBLAS_DIAG_UNIT, .one_thread = call->one_thread});
}

const struct family trmm_family = {plan_trmm, run_trmm};

static bool may_share_memory(const struct array *input, int operation, const struct array *output) {
    return !input->data || input->data != output->data ||
           (operation == CUBLAS_OP_N && input->ld == output->ld);
}

/* A term may be NULL if its factor is 0, which for a factor on the device is known only when the call runs.
 */
static enum access term_access(const struct factor *factor, const struct array *term) {
    return factor->data && !term->data ? 0 : read_unless_zero(factor);
}

static void plan_geam(struct plan *plan, struct call *call) {
    plan_common(plan, call, true);
    plan_input(plan, call, &call->a, call->transa, call->m, call->n, term_access(&call->alpha, &call->a));
    plan_input(plan, call, &call->b, call->transb, call->m, call->n, term_access(&call->beta, &call->b));
    plan_matrix(plan, call, &call->c, call->m, call->n, ACCESS_UPDATE);
    plan_require(plan,
                 may_share_memory(&call->a, call->transa, &call->c) &&
                     may_share_memory(&call->b, call->transb, &call->c),
                 "C is also an input, but transposed or with another leading dimension");
}

static bool run_geam(const struct call *call) {
    matrix_add(call->m, call->n, call->alpha.value, matrix_of(&call->a, call->transa), call->beta.value,
               matrix_of(&call->b, call->transb), matrix_of(&call->c, CUBLAS_OP_N));
    return true;
}

const struct family geam_family = {plan_geam, run_geam};

static void plan_dgmm(struct plan *plan, struct call *call) {
    plan_modes(plan, call);
    plan_sizes(plan, call);
    plan->idle = call->m == 0 || call->n == 0;
    plan_matrix(plan, call, &call->a, call->m, call->n, ACCESS_READ);
    plan_vector(plan, call, &call->x, order_of(call), ACCESS_READ);
    plan_matrix(plan, call, &call->c, call->m, call->n, ACCESS_UPDATE);
}

static void dgmm_columns(const void *context, int64_t first, int64_t count) {
    const struct call *call = context;
    struct vector x = vector_of(&call->x, order_of(call));
    for (int64_t j = first; j < first + count; j++) {
        struct vector column = matrix_column(matrix_of(&call->c, CUBLAS_OP_N), 0, j);
        vector_copy(call->m, column, matrix_column(matrix_of(&call->a, CUBLAS_OP_N), 0, j));
        if (call->side == CUBLAS_SIDE_RIGHT)
            vector_scale(call->m, vector_get(x, j), column);
        else
            vector_multiply(call->m, x, column);
    }
}

static bool run_dgmm(const struct call *call) {
    for_ranges(call->n, (double)call->m, dgmm_columns, call);
    return true;
}

const struct family dgmm_family = {plan_dgmm, run_dgmm};
