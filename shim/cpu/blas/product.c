/* Cuts C into tiles, one OpenBLAS call each. What OpenBLAS cannot read or write in place is staged. */
#include "cpu/blas/product.h"

#include "cpu/blas/gemm.h"
#include "cpu/blas/openblas.h"
#include "cpu/blas/workspace.h"
#include "cpu/parallel.h"

/* The staging area holds a tile of C, then a panel of A and one of B. */
enum { TILE_BYTES = WORKSPACE_STAGING_BYTES / 2, PANEL_BYTES = WORKSPACE_STAGING_BYTES / 4 };
/* Every kernel's register block divides a multiple of these. */
enum { ROW_UNIT = 16, COLUMN_UNIT = 4 };
enum { LEAST_THREAD_MULTIPLIES = 1 << 18, TRIANGLE_TILE = 256 };

struct tiling {
    const struct product *product;
    cudaDataType type;
    int64_t k;                    /* 0 if A and B are not to be read */
    int64_t rows, columns, depth; /* of a tile and its panels */
    int64_t down;                 /* tiles */
};

struct block {
    int64_t row, column, rows, columns;
};

static enum CBLAS_TRANSPOSE operation_of(struct matrix m) {
    if (m.conjugated && type_is_complex(m.type))
        return m.transposed ? CblasConjTrans : CblasConjNoTrans;
    return m.transposed ? CblasTrans : CblasNoTrans;
}

static void openblas_gemm(int m, int n, int k, scalar alpha, struct matrix a, struct matrix b, scalar beta,
                          struct matrix c) {
    enum CBLAS_TRANSPOSE op_a = operation_of(a), op_b = operation_of(b);
    void *left = a.data, *right = b.data, *out = c.data;
    float _Complex narrow[] = {(float _Complex)alpha, (float _Complex)beta};
    if (c.type == CUDA_R_32F)
        openblas.sgemm(CblasColMajor, op_a, op_b, m, n, k, crealf(narrow[0]), left, a.ld, right, b.ld,
                       crealf(narrow[1]), out, c.ld);
    else if (c.type == CUDA_R_64F)
        openblas.dgemm(CblasColMajor, op_a, op_b, m, n, k, creal(alpha), left, a.ld, right, b.ld, creal(beta),
                       out, c.ld);
    else if (c.type == CUDA_C_32F)
        openblas.cgemm(CblasColMajor, op_a, op_b, m, n, k, &narrow[0], left, a.ld, right, b.ld, &narrow[1],
                       out, c.ld);
    else
        openblas.zgemm(CblasColMajor, op_a, op_b, m, n, k, &alpha, left, a.ld, right, b.ld, &beta, out, c.ld);
}

/* A block as OpenBLAS can read it. A copy keeps the order of the original, which is the quick way to read it.
 */
static struct matrix panel_of(struct matrix m, struct block block, cudaDataType type, char *area) {
    if (matrix_suits_openblas(m, type))
        return matrix_from(m, block.row, block.column);
    struct matrix copy = {area, 0, type, m.transposed, m.conjugated, STORAGE_COLUMNS, TRIANGLE_NONE, 0};
    if (m.transposed)
        block = (struct block){block.column, block.row, block.columns, block.rows};
    m.transposed = m.conjugated = false;
    copy.ld = block.rows;
    for (int64_t j = 0; j < block.columns; j++)
        matrix_read(&m, block.row, block.column + j, block.rows,
                    (struct vector){area + j * copy.ld * type_size(type), 1, type});
    return copy;
}

static void multiply_tile(const struct tiling *t, struct block tile, scalar beta, struct matrix out,
                          char *staging) {
    const struct product *p = t->product;
    for (int64_t j = 0; !t->k && j < tile.columns; j++)
        vector_apply_beta(tile.rows, beta, matrix_column(out, 0, j));
    for (int64_t l = 0; l < t->k; l += t->depth) {
        int64_t depth = smaller(t->depth, t->k - l);
        struct matrix a =
            panel_of(p->a, (struct block){tile.row, l, tile.rows, depth}, t->type, staging + TILE_BYTES);
        struct matrix b = panel_of(p->b, (struct block){l, tile.column, depth, tile.columns}, t->type,
                                   staging + TILE_BYTES + PANEL_BYTES);
        openblas_gemm(tile.rows, tile.columns, depth, p->alpha, a, b, l ? 1 : beta, out);
    }
}

static bool writes_in_place(const struct product *p, cudaDataType type) {
    return !p->sink && !p->c.transposed && matrix_suits_openblas(p->c, type);
}

/* The rows of a tile's column j that are to be touched, counted from the tile's top. */
static struct block wanted_rows(enum triangle triangle, struct block tile, int64_t j) {
    int64_t diagonal = tile.column + j - tile.row;
    int64_t first = triangle == TRIANGLE_LOWER ? larger(0, diagonal) : 0;
    int64_t end = triangle == TRIANGLE_UPPER ? smaller(tile.rows, diagonal + 1) : tile.rows;
    return (struct block){.row = first, .rows = larger(0, end - first)};
}

static void run_tile(const struct tiling *t, struct block tile, char *staging) {
    const struct product *p = t->product;
    int64_t in_first = wanted_rows(p->triangle, tile, 0).rows,
            in_last = wanted_rows(p->triangle, tile, tile.columns - 1).rows;
    if (!in_first && !in_last)
        return;
    if (writes_in_place(p, t->type) && smaller(in_first, in_last) == tile.rows) {
        multiply_tile(t, tile, p->beta, matrix_from(p->c, tile.row, tile.column), staging);
        return;
    }
    struct matrix out = {.data = staging, .ld = tile.rows, .type = t->type};
    scalar beta = p->sink ? 0 : p->beta;
    for (int64_t j = 0; beta != 0 && j < tile.columns; j++) {
        struct block part = wanted_rows(p->triangle, tile, j);
        if (part.rows < tile.rows) /* leftovers could be subnormal, and so slow */
            vector_apply_beta(tile.rows, 0, matrix_column(out, 0, j));
        matrix_read(&p->c, tile.row + part.row, tile.column + j, part.rows, matrix_column(out, part.row, j));
    }
    multiply_tile(t, tile, beta, out, staging);
    for (int64_t j = 0; j < tile.columns; j++) {
        struct block part = wanted_rows(p->triangle, tile, j);
        if (p->sink)
            p->sink(p->sink_context, tile.row, tile.column + j, tile.rows, matrix_column(out, 0, j));
        else
            matrix_write(&p->c, tile.row + part.row, tile.column + j, part.rows,
                         matrix_column(out, part.row, j));
    }
}

/* One tile; or for a sink, a whole row of them. */
static void run_task(const void *context, size_t index, void *staging) {
    const struct tiling *t = context;
    const struct product *p = t->product;
    int64_t row = (int64_t)index % t->down * t->rows, column = (int64_t)index / t->down * t->columns;
    do {
        run_tile(
            t, (struct block){row, column, smaller(t->rows, p->m - row), smaller(t->columns, p->n - column)},
            staging);
        column += t->columns;
    } while (p->sink && column < p->n);
}

/* The length of even pieces: a multiple of `parts` of them, none longer than `most`. */
static int64_t piece_length(int64_t total, int64_t parts, int64_t most, int64_t unit) {
    int64_t pieces = divide_up(divide_up(total, most), parts) * parts;
    return divide_up(divide_up(total, pieces), unit) * unit;
}

/* Chooses the grid whose tile costs least: its products, and the packing of its rows and columns. */
static void choose_tiles(struct tiling *t, int64_t threads, int64_t most_rows, int64_t most_columns) {
    const struct product *p = t->product;
    double least = INFINITY;
    for (int64_t down = p->sink ? threads : 1; down <= threads; down++) {
        int64_t rows = piece_length(p->m, down, most_rows, ROW_UNIT);
        int64_t columns = piece_length(p->n, threads / down, most_columns, COLUMN_UNIT);
        int64_t rounds = divide_up(divide_up(p->m, rows) * divide_up(p->n, columns), threads);
        double height = (double)smaller(rows, p->m), width = (double)smaller(columns, p->n);
        double cost = (double)rounds * (height * width + 16 * (height + width));
        if (cost < least)
            least = cost, t->rows = rows, t->columns = columns;
    }
}

bool product_run(const struct product *p) {
    if (!p->m || !p->n || product_run_small(p))
        return true;
    struct tiling t = {p, type_working(p->a.type), p->alpha == 0 ? 0 : p->k, 1 << 30, 0, 1 << 30, 0};
    int64_t size = type_size(t.type), threads = p->one_thread ? 1 : parallel_workers();
    double shares =
        (double)p->m * (double)p->n * (double)(t.k + 8) * (double)size / 4 / LEAST_THREAD_MULTIPLIES;
    threads = shares < (double)threads ? larger(1, (int64_t)shares) : threads;

    t.columns = OPENBLAS_ROW_BYTES / size;
    if (!writes_in_place(p, t.type) || !matrix_suits_openblas(p->a, t.type) ||
        !matrix_suits_openblas(p->b, t.type)) {
        t.rows = t.columns = size == sizeof(float) ? PRODUCT_MOST_ROWS : PRODUCT_MOST_ROWS / 2;
        t.depth = piece_length(larger(t.k, 1), 1, PANEL_BYTES / size / t.rows, 1);
    }
    if (p->triangle)
        t.rows = t.columns = piece_length(p->n, 2 * smaller(threads, 4), TRIANGLE_TILE, 2 * ROW_UNIT);
    else if (threads > 1 || p->m > t.rows || p->n > t.columns)
        choose_tiles(&t, threads, t.rows, t.columns);
    t.down = divide_up(p->m, t.rows);
    return workspace_for(p->sink ? t.down : t.down * divide_up(p->n, t.columns), threads, run_task, &t);
}

static struct matrix operand_of(const void *data, size_t ld, cudaDataType type, bool transposed) {
    return (struct matrix){.data = (char *)data, .ld = (int64_t)ld, .type = type, .transposed = transposed};
}

bool gemm_start(const char *function) {
    return openblas_start(function);
}

bool gemm_f32(enum gemm_threads threads, bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k,
              float alpha, const float *a, size_t lda, const float *b, size_t ldb, float beta, float *c,
              size_t ldc) {
    return product_run(&(struct product){m, n, k, alpha, beta, operand_of(a, lda, CUDA_R_32F, transpose_a),
                                         operand_of(b, ldb, CUDA_R_32F, transpose_b),
                                         operand_of(c, ldc, CUDA_R_32F, false),
                                         .one_thread = threads == GEMM_ONE_THREAD});
}

bool gemm_f64(enum gemm_threads threads, bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k,
              double alpha, const double *a, size_t lda, const double *b, size_t ldb, double beta, double *c,
              size_t ldc) {
    return product_run(&(struct product){m, n, k, alpha, beta, operand_of(a, lda, CUDA_R_64F, transpose_a),
                                         operand_of(b, ldb, CUDA_R_64F, transpose_b),
                                         operand_of(c, ldc, CUDA_R_64F, false),
                                         .one_thread = threads == GEMM_ONE_THREAD});
}
