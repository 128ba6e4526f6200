/* to = alpha from + beta to, between any layouts and types. `to` is not read when beta is 0. */
#ifndef CUDASHIM_CPU_DNN_TYPED_BLEND_H
#define CUDASHIM_CPU_DNN_TYPED_BLEND_H

#include "cpu/dnn/typed/real.h"

#if defined __AVX2__ && REAL_BITS == 32
#include <immintrin.h>
#endif

/* Whole vectors, then one more that overlaps them: short rows are common and a scalar tail would dominate. */
SPECIALIZED void blend_row(real *to, const real *from, int64_t step, int64_t count, real alpha, real beta) {
    if (count < LANES) {
        for (int64_t i = 0; i < count; i++)
            to[i] = beta != 0 ? alpha * from[i * step] + beta * to[i] : alpha * from[i * step];
        return;
    }
    vector repeated = alpha * *from - (vector){0};
    vector last = step ? alpha * *(const vector *)(from + count - LANES) : repeated;
    if (beta != 0) {
        last += beta * *(vector *)(to + count - LANES);
        for (int64_t i = 0; i < count - LANES; i += LANES)
            *(vector *)(to + i) =
                (step ? alpha * *(const vector *)(from + i) : repeated) + beta * *(vector *)(to + i);
    } else {
        for (int64_t i = 0; i < count - LANES; i += LANES)
            *(vector *)(to + i) = step ? alpha * *(const vector *)(from + i) : repeated;
    }
    *(vector *)(to + count - LANES) = last;
}

static void fill(void *to, int64_t count, double value) {
    blend_row(to, &(real){(real)value}, 0, count, 1, 0);
}

#define PATCH_ROWS 4
#define PATCH_COLUMNS 8

/* Transposes one patch. */
SPECIALIZED void blend_patch(real *to, int64_t to_pitch, const real *from, int64_t from_pitch, real alpha,
                             real beta) {
#if defined __AVX2__ && REAL_BITS == 32
    __m256 in[4], pair[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        in[i] = _mm256_loadu2_m128(from + (i + 4) * from_pitch, from + i * from_pitch);
    }
    UNROLLED for (int i = 0; i < 4; i += 2) {
        pair[i] = _mm256_unpacklo_ps(in[i], in[i + 1]);
        pair[i + 1] = _mm256_unpackhi_ps(in[i], in[i + 1]);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        __m256 row = i % 2 ? _mm256_shuffle_ps(pair[i / 2], pair[i / 2 + 2], 0xee)
                           : _mm256_shuffle_ps(pair[i / 2], pair[i / 2 + 2], 0x44);
        row *= alpha;
        if (beta != 0)
            row += beta * _mm256_loadu_ps(to + i * to_pitch);
        _mm256_storeu_ps(to + i * to_pitch, row);
    }
#elif REAL_BITS == 32 && (defined __clang__ || __GNUC__ >= 12)
    UNROLLED for (int left = 0; left < PATCH_COLUMNS; left += 4) {
        vector pair[4];
        UNROLLED for (int i = 0; i < 4; i += 2) {
            vector a = *(const vector *)(from + (left + i) * from_pitch);
            vector b = *(const vector *)(from + (left + i + 1) * from_pitch);
            pair[i] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
            pair[i + 1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
        }
        UNROLLED for (int i = 0; i < 4; i++) {
            vector row = i % 2 ? __builtin_shufflevector(pair[i / 2], pair[i / 2 + 2], 2, 3, 6, 7)
                               : __builtin_shufflevector(pair[i / 2], pair[i / 2 + 2], 0, 1, 4, 5);
            vector *place = (vector *)(to + i * to_pitch + left);
            *place = beta != 0 ? alpha * row + beta * *place : alpha * row;
        }
    }
#else
    for (int i = 0; i < PATCH_ROWS; i++)
        blend_row(to + i * to_pitch,
                  (real[PATCH_COLUMNS]){from[i], from[i + from_pitch], from[i + 2 * from_pitch],
                                        from[i + 3 * from_pitch], from[i + 4 * from_pitch],
                                        from[i + 5 * from_pitch], from[i + 6 * from_pitch],
                                        from[i + 7 * from_pitch]},
                  1, PATCH_COLUMNS, alpha, beta);
#endif
}

static void blend_strided(const struct plane *to, const struct plane *from, int64_t rows, int64_t columns,
                          real alpha, real beta) {
    for (int64_t row = 0; row < rows; row++) {
        real *target = (real *)to->data + row * to->row_stride;
        const real *source = (const real *)from->data + row * from->row_stride;
        for (int64_t i = 0; i < columns; i++) {
            real value = alpha * source[i * from->column_stride];
            real *place = target + i * to->column_stride;
            *place = beta != 0 ? value + beta * *place : value;
        }
    }
}

static struct plane plane_at(const struct plane *plane, int64_t row, int64_t column) {
    struct plane moved = *plane;
    moved.data = (char *)plane->data + (row * plane->row_stride + column * plane->column_stride) *
                                           (int64_t)element_size(plane->type);
    return moved;
}

/* The last patches overlap those before them, which is harmless only when beta is 0. */
SPECIALIZED void blend_patches(const struct plane *to, const struct plane *from, int64_t rows,
                               int64_t columns, real alpha, real beta) {
    real *target = to->data;
    const real *source = from->data;
    int64_t to_pitch = to->row_stride, from_pitch = from->column_stride;
    for (int64_t row = 0; row < rows; row += PATCH_ROWS) {
        int64_t i = smaller(row, rows - PATCH_ROWS);
        for (int64_t column = 0; column < columns; column += PATCH_COLUMNS) {
            int64_t j = smaller(column, columns - PATCH_COLUMNS);
            blend_patch(target + i * to_pitch + j, to_pitch, source + j * from_pitch + i, from_pitch, alpha,
                        beta);
        }
    }
}

static void blend_transposed(const struct plane *to, const struct plane *from, int64_t rows, int64_t columns,
                             real alpha, real beta) {
    if (beta == 0) {
        blend_patches(to, from, rows, columns, alpha, 0);
        return;
    }
    int64_t whole_rows = rows - rows % PATCH_ROWS, whole_columns = columns - columns % PATCH_COLUMNS;
    blend_patches(to, from, whole_rows, whole_columns, alpha, beta);
    struct plane to_right = plane_at(to, 0, whole_columns), from_right = plane_at(from, 0, whole_columns);
    blend_strided(&to_right, &from_right, whole_rows, columns - whole_columns, alpha, beta);
    struct plane to_below = plane_at(to, whole_rows, 0), from_below = plane_at(from, whole_rows, 0);
    blend_strided(&to_below, &from_below, rows - whole_rows, columns, alpha, beta);
}

static void blend_reals(const struct plane *to, const struct plane *from, int64_t rows, int64_t columns,
                        real alpha, real beta) {
    real *target = to->data;
    const real *source = from->data;
    int64_t to_pitch = to->row_stride, from_pitch = from->row_stride;
    if (to->column_stride == 1 && from->column_stride == 1) {
        for (int64_t row = 0; row < rows; row++)
            blend_row(target + row * to_pitch, source + row * from_pitch, 1, columns, alpha, beta);
    } else if (to->column_stride == 1 && from->column_stride == 0) {
        for (int64_t row = 0; row < rows; row++)
            blend_row(target + row * to_pitch, source + row * from_pitch, 0, columns, alpha, beta);
    } else if (to->column_stride == 1 && from_pitch == 1 && rows >= PATCH_ROWS && columns >= PATCH_COLUMNS) {
        blend_transposed(to, from, rows, columns, alpha, beta);
    } else {
        blend_strided(to, from, rows, columns, alpha, beta);
    }
}

static void widen(real *to, const struct plane *from, int64_t rows, int64_t columns) {
    int64_t size = (int64_t)element_size(from->type);
    for (int64_t row = 0; row < rows; row++, to += columns) {
        const void *source = (const char *)from->data + row * from->row_stride * size;
#if REAL_BITS == 32
        if (size == 2 && from->column_stride == 1) {
            (from->type == CUDNN_DATA_HALF ? f16_to_f32_array : bf16_to_f32_array)(to, source, columns);
            continue;
        }
#endif
        for (int64_t i = 0; i < columns; i++)
            to[i] = (real)element_get(from->type, (const char *)source + i * from->column_stride * size);
    }
}

static void narrow(const struct plane *to, const real *from, int64_t rows, int64_t columns) {
    int64_t size = (int64_t)element_size(to->type);
    for (int64_t row = 0; row < rows; row++, from += columns) {
        void *target = (char *)to->data + row * to->row_stride * size;
#if REAL_BITS == 32
        if (size == 2 && to->column_stride == 1) {
            (to->type == CUDNN_DATA_HALF ? f32_to_f16_array : f32_to_bf16_array)(target, from, columns);
            continue;
        }
#endif
        for (int64_t i = 0; i < columns; i++)
            element_set(to->type, (char *)target + i * to->column_stride * size, from[i]);
    }
}

/* Converts each distinct element once, in the order of memory. */
static struct plane widen_plane(real *buffer, struct plane from, int64_t rows, int64_t columns) {
    bool repeated_rows = from.row_stride == 0, repeated_columns = from.column_stride == 0;
    rows = repeated_rows ? 1 : rows;
    columns = repeated_columns ? 1 : columns;
    if (from.row_stride == 1 && from.column_stride != 1) {
        widen(buffer, &(struct plane){from.data, from.type, from.column_stride, 1}, columns, rows);
        return (struct plane){buffer, REAL_TYPE, 1, repeated_columns ? 0 : rows};
    }
    widen(buffer, &from, rows, columns);
    return (struct plane){buffer, REAL_TYPE, repeated_rows ? 0 : columns, !repeated_columns};
}

/* For at most SWEEP_BLOCK elements. */
static void blend_block(struct plane to, struct plane from, int64_t rows, int64_t columns, real alpha,
                        real beta) {
    real source[SWEEP_BLOCK], target[SWEEP_BLOCK];
    if (from.type != REAL_TYPE)
        from = widen_plane(source, from, rows, columns);
    if (to.type == REAL_TYPE) {
        blend_reals(&to, &from, rows, columns, alpha, beta);
        return;
    }
    if (beta != 0)
        widen(target, &to, rows, columns);
    blend_reals(&(struct plane){target, REAL_TYPE, columns, 1}, &from, rows, columns, alpha, beta);
    narrow(&to, target, rows, columns);
}

static void blend_plane(const struct plane *to, const struct plane *from, int64_t rows, int64_t columns,
                        real alpha, real beta) {
    bool reals = to->type == REAL_TYPE && from->type == REAL_TYPE;
    bool transposed = from->row_stride == 1 && from->column_stride != 1;
    /* A transposition takes a cache line from each column: few enough columns keep them all in the cache. */
    int64_t width = smaller(columns, transposed ? (reals ? 256 : 64) : reals ? columns : SWEEP_BLOCK);
    int64_t height = reals ? rows : SWEEP_BLOCK / width;
    if (reals && width == columns) {
        blend_reals(to, from, rows, columns, alpha, beta);
        return;
    }
    for (int64_t row = 0; row < rows; row += height)
        for (int64_t column = 0; column < columns; column += width)
            blend_block(plane_at(to, row, column), plane_at(from, row, column), smaller(height, rows - row),
                        smaller(width, columns - column), alpha, beta);
}

static void blend(const struct view *to, const struct view *from, double alpha, double beta) {
    const struct view *views[] = {to, from};
    struct sweep sweep;
    sweep_plan_planes(&sweep, views, 2);
    const struct sweep_axis *axis = sweep.reduced.axis;
    struct plane planes[2];
    int64_t size[2], position[VIEW_RANK + 2] = {0};
    for (int v = 0; v < 2; v++) {
        planes[v] = (struct plane){views[v]->data, views[v]->type, axis[1].stride[v], axis[0].stride[v]};
        size[v] = (int64_t)element_size(views[v]->type);
    }
    for (int carry = 0; carry < sweep.reduced.count;) {
        blend_plane(&planes[0], &planes[1], axis[1].size, axis[0].size, (real)alpha, (real)beta);
        for (carry = 2; carry < sweep.reduced.count; carry++) {
            int64_t move = position[carry] + 1 < axis[carry].size ? 1 : -position[carry];
            position[carry] += move;
            for (int v = 0; v < 2; v++)
                planes[v].data = (char *)planes[v].data + move * axis[carry].stride[v] * size[v];
            if (move == 1)
                break;
        }
    }
}

static void transform_block(const void *context, const struct group *group, const struct block *block) {
    const real *factors = context;
    blend_block(block_plane(group, block, 0), block_plane(group, block, 1), block->rows, block->columns,
                factors[0], factors[1]);
}

static void transform(const struct view *to, const struct view *from, double alpha, double beta) {
    const struct view *views[] = {to, from};
    struct sweep sweep;
    sweep_plan(&sweep, views, 2, SWEEP_ALL_AXES);
    sweep_each_block(&sweep, transform_block, (real[]){(real)alpha, (real)beta});
}

/* The block itself if it is a plain array of reals, or else NULL. */
static real *block_in_place(const struct plane *plane, const struct block *block) {
    bool plain = plane->type == REAL_TYPE && plane->column_stride == 1 &&
                 (block->rows == 1 || plane->row_stride == block->columns);
    return plain ? plane->data : NULL;
}

/* A block of one view as a plain array, in `buffer` if need be. */
static const real *load(const struct group *group, const struct block *block, int view, real scale,
                        real *buffer) {
    struct plane plane = block_plane(group, block, view);
    const real *in_place = block_in_place(&plane, block);
    if (in_place && scale == 1)
        return in_place;
    blend_block((struct plane){buffer, REAL_TYPE, block->columns, 1}, plane, block->rows, block->columns,
                scale, 0);
    return buffer;
}

struct output {
    real *values; /* compute them here, then call store */
    struct plane plane;
    real alpha, beta;
};

static struct output output_for(const struct group *group, const struct block *block, int view, double alpha,
                                double beta, real *buffer) {
    struct plane plane = block_plane(group, block, view);
    real *in_place = alpha == 1 && beta == 0 ? block_in_place(&plane, block) : NULL;
    return (struct output){in_place ? in_place : buffer, plane, (real)alpha, (real)beta};
}

static void store(const struct output *output, const struct block *block) {
    if (output->values != output->plane.data)
        blend_block(output->plane, (struct plane){output->values, REAL_TYPE, block->columns, 1}, block->rows,
                    block->columns, output->alpha, output->beta);
}

#endif
