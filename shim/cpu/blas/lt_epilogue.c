/* cublasLtMatmul's arithmetic: the product, and what happens to each piece of it while it is in the cache. */
#include "cpu/blas/lt_matmul.h"

#include "cpu/blas/product.h"
#include "cpu/blas/ranges.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Gathered along a row of D, which one thread has to itself. */
struct row_totals {
    double sum, greatest, aux_greatest;
};

struct item {
    const struct matmul *call;
    int64_t index;
    scalar beta;
    struct matrix c, d;
    struct vector bias;
    struct row_totals *totals; /* NULL if none is wanted */
};

static double scale_of(const struct matmul *t, int which) {
    return t->desc.scales[which] ? creal(scalar_load(CUDA_R_32F, t->desc.scales[which])) : 1;
}

/* GELU in its tanh form is x times this. */
#define GELU_SLOPE 1.5957691216057308 /* 2 sqrt(2 / pi) */
#define GELU_CUBIC 0.044715

static double gelu_gate(double x) {
    return 1 / (1 + exp(-GELU_SLOPE * (x + GELU_CUBIC * x * x * x)));
}

static double gelu_derivative(double x) {
    double gate = gelu_gate(x);
    return gate + x * gate * (1 - gate) * GELU_SLOPE * (1 + 3 * GELU_CUBIC * x * x);
}

static struct vector doubles(double *values) {
    return (struct vector){(char *)values, 1, CUDA_R_64F};
}

/* Halves go by way of float, for which there are vector instructions both ways. */
static void convert(int64_t count, struct vector to, struct vector from) {
    float middle[PRODUCT_MOST_ROWS];
    if (type_size(to.type) == 2 || type_size(from.type) == 2) {
        struct vector floats = {(char *)middle, 1, CUDA_R_32F};
        vector_copy(count, floats, from);
        from = floats;
    }
    vector_copy(count, to, from);
}

static void apply_relu(unsigned epilogue, uint8_t *mask, int64_t count, double *values) {
    for (int64_t i = 0; mask && epilogue & EPILOGUE_RELU && i < count; i++)
        mask[i / 8] = (i % 8 ? mask[i / 8] : 0) | (values[i] >= 0) << i % 8;
    for (int64_t i = 0; epilogue & EPILOGUE_RELU && i < count; i++)
        values[i] = values[i] < 0 ? 0 : values[i];
    for (int64_t i = 0; mask && epilogue & EPILOGUE_RELU_GRADIENT && i < count; i++)
        values[i] = mask[i / 8] >> i % 8 & 1 ? values[i] : 0;
}

static void apply_gelu(const struct item *item, struct vector aux, int64_t row, int64_t count,
                       double *values) {
    const struct lt_matmul *desc = &item->call->desc;
    double inputs[PRODUCT_MOST_ROWS];
    if (desc->epilogue & EPILOGUE_GELU_GRADIENT) {
        convert(count, doubles(inputs), aux);
        for (int64_t i = 0; i < count; i++)
            values[i] *= gelu_derivative(inputs[i]);
        return;
    }
    double scale = scale_of(item->call, SCALE_AUX);
    for (int64_t i = 0; i < count; i++) {
        if (item->totals)
            item->totals[row + i].aux_greatest = fmax(item->totals[row + i].aux_greatest, fabs(values[i]));
        inputs[i] = scale * values[i];
        values[i] *= gelu_gate(values[i]);
    }
    if (aux.data)
        convert(count, aux, doubles(inputs));
}

static void activate(const struct item *item, int64_t row, int64_t column, int64_t count,
                     struct vector column_values) {
    const struct lt_matmul *desc = &item->call->desc;
    double values[PRODUCT_MOST_ROWS];
    char *aux = desc->epilogue & EPILOGUE_AUX ? desc->aux : NULL;
    int64_t place = aux ? item->index * desc->aux_stride + column * desc->aux_ld + row : 0;
    vector_copy(count, doubles(values), column_values);
    if (desc->epilogue & EPILOGUE_MASKED)
        apply_relu(desc->epilogue, aux ? (uint8_t *)aux + place / 8 : NULL, count, values);
    else if (desc->epilogue & (EPILOGUE_GELU | EPILOGUE_GELU_GRADIENT))
        apply_gelu(item,
                   (struct vector){aux ? aux + place * type_size(desc->aux_type) : NULL, 1, desc->aux_type},
                   row, count, values);
    for (int64_t i = 0; item->totals && i < count; i++) {
        struct row_totals *totals = &item->totals[row + i];
        totals->sum += values[i];
        totals->greatest = fabs(values[i]) > totals->greatest ? fabs(values[i]) : totals->greatest;
    }
    vector_copy(count, column_values, doubles(values));
}

static void finish_column(const void *context, int64_t row, int64_t column, int64_t count,
                          struct vector values) {
    const struct item *item = context;
    const struct matmul *t = item->call;
    scalar buffer[PRODUCT_MOST_ROWS];
    struct vector term = {(char *)buffer, 1, values.type};
    if (t->alphas)
        vector_multiply(count,
                        vector_from((struct vector){(char *)t->alphas, 1, t->alpha.type},
                                    item->index * t->desc.alpha_stride + row),
                        values);
    if (item->beta != 0) {
        matrix_read(&item->c, row, column, count, term);
        if (t->betas)
            vector_multiply(count, vector_from((struct vector){(char *)t->betas, 1, t->beta.type}, row),
                            term);
        vector_axpy(count, item->beta, term, values);
    }
    if (t->desc.epilogue & EPILOGUE_BIAS) {
        vector_copy(count, term, vector_from(item->bias, row));
        vector_axpy(count, 1, term, values);
    }
    if (item->totals || t->desc.epilogue & (EPILOGUE_RELU | EPILOGUE_GELU | EPILOGUE_GRADIENTS))
        activate(item, row, column, count, values);
    if (t->desc.scales[SCALE_D])
        vector_scale(count, scale_of(t, SCALE_D), values);
    matrix_write(&item->d, row, column, count, values);
}

/* Sums each row of a matrix, reading it in the order in which it is stored. */
static void sum_rows(const struct matrix *m, int64_t rows, int64_t columns, struct vector sums) {
    scalar buffer[PRODUCT_MOST_ROWS / 2];
    double totals[PRODUCT_MOST_ROWS], line[PRODUCT_MOST_ROWS];
    struct vector read = {(char *)buffer, 1, type_working(m->type)};
    struct matrix stored = m->transposed ? matrix_transposed(*m) : *m;
    for (int64_t top = 0; top < rows; top += PRODUCT_MOST_ROWS) {
        int64_t height = smaller(PRODUCT_MOST_ROWS, rows - top), step = m->transposed ? PRODUCT_MOST_ROWS : 1;
        vector_apply_beta(height, 0, doubles(totals));
        for (int64_t left = 0; left < columns; left += step) {
            for (int64_t run = 0; run < (m->transposed ? height : 1); run++) {
                int64_t length = m->transposed ? smaller(step, columns - left) : height;
                matrix_read(&stored, m->transposed ? left : top, m->transposed ? top + run : left, length,
                            read);
                vector_copy(length, doubles(line), read);
                for (int64_t i = 0; i < length; i++)
                    totals[m->transposed ? run : i] += line[i];
            }
        }
        vector_copy(height, vector_from(sums, top), doubles(totals));
    }
}

static bool is_same_matrix(struct matrix a, struct matrix b) {
    return a.data == b.data && a.ld == b.ld && a.type == b.type && a.transposed == b.transposed &&
           a.storage == b.storage && a.plane == b.plane;
}

static bool run_item(const struct matmul *t, int64_t index, bool one_thread, struct row_totals *totals) {
    const struct lt_matmul *desc = &t->desc;
    struct item item = {t,
                        index,
                        factor_value(&t->beta) * scale_of(t, SCALE_C),
                        lt_matrix(&t->c, index),
                        lt_matrix(&t->d, index),
                        {desc->bias, 1, desc->bias_type},
                        totals};
    if (desc->epilogue & (EPILOGUE_BIAS | EPILOGUE_SUMS))
        item.bias = vector_from(item.bias, index * desc->bias_stride);
    struct matrix a = lt_matrix(&t->a, index), b = lt_matrix(&t->b, index), b_rows = matrix_transposed(b);
    struct product product = {t->m,
                              t->n,
                              t->k,
                              factor_value(&t->alpha) * scale_of(t, SCALE_A) * scale_of(t, SCALE_B),
                              item.beta,
                              a,
                              b,
                              item.d,
                              .one_thread = one_thread};
    if (desc->epilogue & ~(unsigned)(CUBLASLT_EPILOGUE_DEFAULT | EPILOGUE_SUM_A | EPILOGUE_SUM_B) ||
        t->alphas || totals || desc->scales[SCALE_D] || (item.beta != 0 && !is_same_matrix(item.c, item.d))) {
        product.sink = finish_column, product.sink_context = &item;
    } else if (item.d.transposed) {
        product.m = t->n, product.n = t->m;
        product.a = b_rows, product.b = matrix_transposed(a), product.c = matrix_transposed(item.d);
    }
    if (!product_run(&product))
        return false;
    if (desc->epilogue & EPILOGUE_SUM_A)
        sum_rows(&a, t->m, t->k, item.bias);
    if (desc->epilogue & EPILOGUE_SUM_B)
        sum_rows(&b_rows, t->n, t->k, item.bias);
    for (int64_t i = 0; totals && desc->epilogue & EPILOGUE_SUM_D && i < t->m; i++) {
        vector_set(item.bias, i, totals[i].sum);
        totals[i].sum = 0;
    }
    return true;
}

struct items {
    const struct matmul *call;
    bool one_thread;
    struct row_totals *totals;
    atomic_bool *out_of_memory;
};

static void run_items(const void *context, int64_t first, int64_t count) {
    const struct items *items = context;
    for (int64_t index = first; index < first + count; index++)
        if (!run_item(items->call, index, items->one_thread, items->totals))
            *items->out_of_memory = true;
}

enum operation_status matmul_run(const void *arguments) {
    const struct matmul *t = arguments;
    struct row_totals *totals = NULL, all = {0};
    if ((t->desc.epilogue & EPILOGUE_SUM_D || t->desc.amax || t->desc.aux_amax) &&
        !(totals = calloc(t->m, sizeof *totals)))
        return OPERATION_NO_MEMORY;
    atomic_bool out_of_memory = false;
    double cost = totals ? 0 : batch_item_cost(t->d.layout.batch, t->m, t->n, t->k);
    for_ranges(t->d.layout.batch, cost, run_items, &(struct items){t, cost > 0, totals, &out_of_memory});
    for (int64_t i = 0; totals && i < t->m; i++) {
        all.greatest = fmax(all.greatest, totals[i].greatest);
        all.aux_greatest = fmax(all.aux_greatest, totals[i].aux_greatest);
    }
    if (t->desc.amax)
        scalar_store(CUDA_R_32F, t->desc.amax, all.greatest);
    if (t->desc.aux_amax)
        scalar_store(CUDA_R_32F, t->desc.aux_amax, all.aux_greatest);
    free(totals);
    return out_of_memory ? OPERATION_NO_MEMORY : OPERATION_DONE;
}
