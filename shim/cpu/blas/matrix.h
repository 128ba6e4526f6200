/* A matrix in any of the storage schemes of levels 3 and cuBLASLt, seen through a transposition. */
#ifndef CUDASHIM_CPU_BLAS_MATRIX_H
#define CUDASHIM_CPU_BLAS_MATRIX_H

#include "cpu/blas/vector.h"

enum triangle { TRIANGLE_NONE, TRIANGLE_LOWER, TRIANGLE_UPPER };

enum storage {
    STORAGE_COLUMNS,
    STORAGE_SYMMETRIC,
    STORAGE_HERMITIAN,
    STORAGE_SYMMETRIC_PACKED, /* ld is the order */
    STORAGE_PLANAR,           /* columns, with the imaginary parts `plane` bytes further on */
    STORAGE_COL32,            /* this and the next two are cuBLASLt's tiled orders */
    STORAGE_COL4_4R2_8C,
    STORAGE_COL32_2R_4R4,
};

struct matrix {
    char *data;
    int64_t ld;
    cudaDataType type;
    bool transposed, conjugated;
    uint8_t storage;
    uint8_t stored_triangle; /* of the symmetric and Hermitian schemes, which can only be read */
    int64_t plane;
};

static inline struct matrix matrix_transposed(struct matrix m) {
    m.transposed = !m.transposed;
    return m;
}

/* These two are for STORAGE_COLUMNS alone. A column is given as stored, not conjugated. */
static inline struct matrix matrix_from(struct matrix m, int64_t row, int64_t column) {
    m.data += (m.transposed ? column + row * m.ld : row + column * m.ld) * type_size(m.type);
    return m;
}

static inline struct vector matrix_column(struct matrix m, int64_t row, int64_t column) {
    return (struct vector){matrix_from(m, row, column).data, m.transposed ? m.ld : 1, m.type};
}

static inline bool matrix_suits_openblas(struct matrix m, cudaDataType type) {
    return m.type == type && m.storage == STORAGE_COLUMNS && m.ld <= INT32_MAX;
}

static inline int64_t packed_index(enum triangle triangle, int64_t order, int64_t row, int64_t column) {
    return row + column * (triangle == TRIANGLE_UPPER ? column + 1 : 2 * order - column - 1) / 2;
}

/* Copy `count` elements down a column, converting them. */
void matrix_read(const struct matrix *m, int64_t row, int64_t column, int64_t count, struct vector to);
void matrix_write(const struct matrix *m, int64_t row, int64_t column, int64_t count, struct vector from);

/* C = alpha A + beta B. A matrix with a factor of 0 is not read; C may be A or B if it is laid out alike. */
void matrix_add(int64_t m, int64_t n, scalar alpha, struct matrix a, scalar beta, struct matrix b,
                struct matrix c);

#endif
