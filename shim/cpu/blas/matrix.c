#include "cpu/blas/matrix.h"

#include "cpu/blas/ranges.h"

static int64_t element_index(const struct matrix *m, int64_t row, int64_t column) {
    int64_t group = column / 32 * m->ld, c = column % 32;
    switch (m->storage) {
    case STORAGE_SYMMETRIC_PACKED:
        if ((m->stored_triangle == TRIANGLE_UPPER) == (row <= column))
            return packed_index(m->stored_triangle, m->ld, row, column);
        return packed_index(m->stored_triangle, m->ld, column, row);
    case STORAGE_COL32: return group + row * 32 + c;
    case STORAGE_COL4_4R2_8C:
        return group + row / 8 * 256 + row % 2 * 128 + c / 4 * 16 + row % 8 / 2 * 4 + c % 4;
    case STORAGE_COL32_2R_4R4:
        return group + row / 32 * 1024 + ((row % 8 / 2 * 4 + row % 32 / 8) * 2 + row % 2) * 32 + c;
    default: return row + column * m->ld;
    }
}

static char *element(const struct matrix *m, int64_t row, int64_t column, cudaDataType type) {
    return m->data +
           type_size(type) * (m->transposed ? element_index(m, column, row) : element_index(m, row, column));
}

/* The stored triangle gives part of the column, and the row of the same number gives the rest. */
static void read_mirrored(const struct matrix *m, int64_t row, int64_t column, int64_t count,
                          struct vector to) {
    int64_t above = larger(0, smaller(count, column - row));
    for (int below = 0; below < 2; below++) {
        int64_t first = below ? above : 0, length = below ? count - above : above;
        struct matrix half = {m->data, m->ld, m->type,
                              .transposed = below == (m->stored_triangle == TRIANGLE_UPPER)};
        half.conjugated = half.transposed && m->storage == STORAGE_HERMITIAN;
        if (length)
            matrix_read(&half, row + first, column, length, vector_from(to, first));
    }
    if (m->storage == STORAGE_HERMITIAN && row + above == column && above < count)
        vector_set(to, above, creal(vector_get(to, above)));
}

void matrix_read(const struct matrix *m, int64_t row, int64_t column, int64_t count, struct vector to) {
    if (m->storage == STORAGE_COLUMNS) {
        vector_copy(count, to, matrix_column(*m, row, column));
    } else if (m->storage == STORAGE_SYMMETRIC || m->storage == STORAGE_HERMITIAN) {
        read_mirrored(m, row, column, count, to);
    } else {
        cudaDataType type = m->storage == STORAGE_PLANAR ? type_real_part(m->type) : m->type;
        for (int64_t i = 0; i < count; i++) {
            const char *from = element(m, row + i, column, type);
            scalar value = scalar_load(type, from);
            vector_set(to, i,
                       type == m->type ? value
                                       : scalar_of(creal(value), creal(scalar_load(type, from + m->plane))));
        }
    }
    if (m->conjugated)
        vector_conjugate(count, to);
}

void matrix_write(const struct matrix *m, int64_t row, int64_t column, int64_t count, struct vector from) {
    if (m->storage == STORAGE_COLUMNS) {
        vector_copy(count, matrix_column(*m, row, column), from);
        return;
    }
    cudaDataType type = m->storage == STORAGE_PLANAR ? type_real_part(m->type) : m->type;
    for (int64_t i = 0; i < count; i++) {
        char *to = element(m, row + i, column, type);
        scalar_store(type, to, vector_get(from, i));
        if (type != m->type)
            scalar_store(type, to + m->plane, cimag(vector_get(from, i)));
    }
}

/* A block's cache lines stay near while a transposed operand is read across them. */
enum { BLOCK_ROWS = 256, BLOCK_COLUMNS = 32 };

struct sum {
    int64_t m, n;
    scalar alpha, beta;
    struct matrix a, b, c;
};

static void add_blocks(const void *context, int64_t first, int64_t count) {
    const struct sum *s = context;
    scalar buffers[2][BLOCK_ROWS];
    struct vector total = {(char *)buffers[0], 1, type_working(s->c.type)},
                  term = {(char *)buffers[1], 1, total.type};
    int64_t down = divide_up(s->m, BLOCK_ROWS);
    for (int64_t block = first; block < first + count; block++) {
        int64_t row = block % down * BLOCK_ROWS, rows = smaller(BLOCK_ROWS, s->m - row);
        int64_t left = block / down * BLOCK_COLUMNS;
        for (int64_t column = left; column < smaller(s->n, left + BLOCK_COLUMNS); column++) {
            if (s->alpha != 0)
                matrix_read(&s->a, row, column, rows, total);
            vector_apply_beta(rows, s->alpha, total);
            if (s->beta != 0) {
                matrix_read(&s->b, row, column, rows, term);
                vector_axpy(rows, s->beta, term, total);
            }
            matrix_write(&s->c, row, column, rows, total);
        }
    }
}

void matrix_add(int64_t m, int64_t n, scalar alpha, struct matrix a, scalar beta, struct matrix b,
                struct matrix c) {
    for_ranges(divide_up(m, BLOCK_ROWS) * divide_up(n, BLOCK_COLUMNS),
               smaller(m, BLOCK_ROWS) * smaller(n, BLOCK_COLUMNS), add_blocks,
               &(struct sum){m, n, alpha, beta, a, b, c});
}
