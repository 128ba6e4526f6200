/* Matrix layouts as operands, and cublasLtMatrixTransform, which converts between them. */
#include "cpu/blas/lt.h"

/* A layout is `count` runs of `length` elements, ld apart. */
struct runs {
    size_t length;
    int64_t count;
};

static struct runs runs_of(const struct lt_layout *layout) {
    int64_t tile_rows = layout->order == CUBLASLT_ORDER_COL32         ? 1
                        : layout->order == CUBLASLT_ORDER_COL4_4R2_8C ? 8
                                                                      : 32;
    if (layout->order == CUBLASLT_ORDER_COL)
        return (struct runs){layout->rows, layout->columns};
    if (layout->order == CUBLASLT_ORDER_ROW)
        return (struct runs){layout->columns, layout->rows};
    return (struct runs){saturating(divide_up(layout->rows, tile_rows), 32 * tile_rows, 0),
                         divide_up(layout->columns, 32)};
}

void lt_check_operand(struct plan *plan, const struct lt_operand *operand, int64_t rows, int64_t columns,
                      int batch) {
    const struct lt_layout *layout = &operand->layout;
    plan_require(plan, (unsigned)operand->operation <= CUBLAS_OP_C, "an operation is not N, T or C");
    plan_require(plan,
                 layout->order <= CUBLASLT_ORDER_COL32_2R_4R4 &&
                     layout->batch_mode <= CUBLASLT_BATCH_MODE_POINTER_ARRAY,
                 "a layout's order or batch mode is unknown");
    plan_require(plan, (layout->rows | layout->columns | layout->batch) >= 0, "a size is negative");
    plan_require(plan,
                 layout->rows == (operand->operation ? columns : rows) &&
                     layout->columns == (operand->operation ? rows : columns),
                 "the matrices' sizes do not match");
    plan_require(plan, layout->batch == batch || layout->batch == 1, "the batch counts differ");
    plan_require(plan, layout->ld >= 0 && (size_t)layout->ld >= runs_of(layout).length,
                 "a leading dimension is too small");
    plan_support(plan, type_size(layout->type), UNSERVED_TYPES);
    plan_support(plan, layout->stride >= 0 || layout->batch <= 1, "a negative batch stride");
    plan_support(plan,
                 !layout->plane || (type_is_complex(layout->type) && layout->order <= CUBLASLT_ORDER_ROW &&
                                    !layout->batch_mode),
                 "planes that are real, tiled or behind arrays of pointers");
}

static int64_t unit_size(const struct lt_layout *layout) {
    return type_size(layout->plane ? type_real_part(layout->type) : (cudaDataType)layout->type);
}

void lt_plan_operand(struct plan *plan, struct lt_operand *operand, enum access access) {
    const struct lt_layout *layout = &operand->layout;
    size_t elements = extent(runs_of(layout).length, runs_of(layout).count, layout->ld);
    size_t bytes = saturating(layout->batch_mode ? elements : extent(elements, layout->batch, layout->stride),
                              unit_size(layout), 0);
    if (!bytes || !access) {
        operand->data = NULL;
        return;
    }
    plan_require(plan, operand->data, "a matrix's pointer is NULL");
    /* Planes whose spans overlap must be staged as one. */
    size_t distance = extent(1, 2, layout->plane) - 1;
    if (layout->plane && distance < bytes) {
        operand->data = (char *)operand->data + smaller(0, layout->plane);
        bytes = saturating(1, bytes, distance);
    } else if (layout->plane) {
        operand->imaginary = (void *)((uintptr_t)operand->data + (uintptr_t)layout->plane);
        plan_operand(plan, &operand->imaginary, layout->type, bytes, access, 0);
    }
    plan_operand(plan, &operand->data, layout->type, bytes, access, layout->batch_mode ? layout->batch : 0);
}

struct matrix lt_matrix(const struct lt_operand *operand, int64_t item) {
    static const uint8_t storages[] = {STORAGE_COLUMNS, STORAGE_COLUMNS, STORAGE_COL32, STORAGE_COL4_4R2_8C,
                                       STORAGE_COL32_2R_4R4};
    const struct lt_layout *layout = &operand->layout;
    struct matrix m = {
        operand->data,
        larger(1, layout->ld),
        layout->type,
        .transposed = (operand->operation != CUBLAS_OP_N) != (layout->order == CUBLASLT_ORDER_ROW),
        .conjugated = operand->operation == CUBLAS_OP_C,
        .storage = layout->plane ? STORAGE_PLANAR : storages[layout->order],
        .plane = operand->imaginary ? (char *)operand->imaginary - (char *)operand->data : layout->plane};
    item = layout->batch == 1 ? 0 : item;
    if (m.data && layout->batch_mode)
        m.data = ((char **)operand->data)[item];
    else if (m.data)
        m.data +=
            item * layout->stride * unit_size(layout) - (operand->imaginary ? 0 : smaller(0, layout->plane));
    return m;
}

struct transform {
    struct factor alpha, beta;
    struct lt_operand a, b, c;
};

/* The tiles at the edges are filled up with zeros. */
static void clear_padding(const struct lt_layout *layout, struct matrix m) {
    struct runs runs = runs_of(layout);
    float zero = 0;
    for (int64_t column = 0; column < 32 * runs.count; column++) {
        int64_t first = column < layout->columns ? layout->rows : 0;
        matrix_write(&m, first, column, (int64_t)runs.length / 32 - first,
                     (struct vector){(char *)&zero, 0, CUDA_R_32F});
    }
}

static enum operation_status run_transform(const void *arguments) {
    const struct transform *t = arguments;
    scalar alpha = t->a.data ? factor_value(&t->alpha) : 0, beta = t->b.data ? factor_value(&t->beta) : 0;
    for (int item = 0; item < t->c.layout.batch; item++) {
        matrix_add(t->c.layout.rows, t->c.layout.columns, alpha, lt_matrix(&t->a, item), beta,
                   lt_matrix(&t->b, item), lt_matrix(&t->c, item));
        if (t->c.layout.order > CUBLASLT_ORDER_ROW)
            clear_padding(&t->c.layout, lt_matrix(&t->c, item));
    }
    return OPERATION_DONE;
}

static void plan_term(struct plan *plan, struct factor *factor, struct lt_operand *term, const void *layout,
                      const struct lt_layout *out) {
    plan_factor(plan, factor);
    if (plan->idle || (factor->data ? !term->data && !layout : factor->value == 0)) {
        term->data = NULL;
        return;
    }
    if (!plan_require(plan, lt_is(layout, LT_LAYOUT), "a layout is NULL or was not initialised"))
        return;
    term->layout = *(const struct lt_layout *)layout;
    /* As on a GPU, this function alone counts the stride of planes in complex numbers. */
    if (term->layout.plane)
        term->layout.stride = (int64_t)saturating(2, term->layout.stride, 0);
    lt_check_operand(plan, term, out->rows, out->columns, out->batch);
    plan_support(plan, type_is_complex(term->layout.type) == type_is_complex(out->type), UNSERVED_TYPES);
    lt_plan_operand(plan, term, ACCESS_READ);
}

cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t descriptor,
                                       const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                                       const void *beta, const void *b, cublasLtMatrixLayout_t b_layout,
                                       void *c, cublasLtMatrixLayout_t c_layout, cudaStream_t stream) {
    if (!lt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!lt_is(descriptor, LT_TRANSFORM) || !lt_is(c_layout, LT_LAYOUT))
        return refuse_argument(__func__, "a descriptor is NULL or was not initialised");
    const struct lt_transform *desc = (const void *)descriptor;
    struct transform t = {{alpha, desc->scale_type, 0},
                          {beta, desc->scale_type, 0},
                          {.operation = desc->transa, .data = (void *)a},
                          {.operation = desc->transb, .data = (void *)b},
                          {*(const struct lt_layout *)c_layout, .data = c}};
    const struct lt_layout *out = &t.c.layout;
    if (out->plane)
        t.c.layout.stride = (int64_t)saturating(2, out->stride, 0);
    struct plan plan;
    plan_start(&plan, __func__, desc->pointer_mode == CUBLASLT_POINTER_MODE_DEVICE);
    plan_support(&plan, desc->pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE, "vectors for alpha and beta");
    plan_support(&plan, type_size(desc->scale_type), UNSERVED_TYPES);
    lt_check_operand(&plan, &t.c, out->rows, out->columns, out->batch);
    plan.idle = !out->rows || !out->columns || !out->batch;
    plan_term(&plan, &t.alpha, &t.a, a_layout, out);
    if (beta || b)
        plan_term(&plan, &t.beta, &t.b, b_layout, out);
    lt_plan_operand(&plan, &t.c, ACCESS_UPDATE);
    return plan_submit(&plan, stream, run_transform, &t, sizeof t);
}
