/* One call of a computing function, whatever its type, API, index width and batching.
 *
 * A generated wrapper fills a `struct call`. Its family's `plan` checks the arguments and declares the
 * operands; the family's `run` then does one item of the batch, on host memory. */
#ifndef CUDASHIM_CPU_BLAS_CALL_H
#define CUDASHIM_CPU_BLAS_CALL_H

#include "cpu/blas/handle.h"
#include "cpu/blas/matrix.h"
#include "cpu/blas/plan.h"

enum api { API_HANDLE, API_LEGACY, API_XT };
enum batching { BATCHING_NONE, BATCHING_POINTERS, BATCHING_STRIDED };

enum variant {
    VARIANT_CONJUGATE = 1, /* also: Hermitian rather than symmetric */
    VARIANT_BAND = 2,
    VARIANT_PACKED = 4,
    VARIANT_INVERSE = 8, /* solve rather than multiply, least rather than greatest, unpack rather than pack */
    VARIANT_SECOND_OPERAND = 16,
    VARIANT_BOTH_WAYS = 32,
};

struct array {
    void *data;
    int64_t ld; /* or a vector's increment */
    int64_t stride;
    cudaDataType type;
};

struct call {
    const char *name;
    const struct family *family;
    void *handle;
    uint8_t variant, api, batching;
    bool extended, has_compute, in_place, one_thread;
    int transa, transb, uplo, diag, side;
    int execution, compute, algo;
    int64_t m, n, k, kl, ku, batch;
    struct factor alpha, beta;
    struct array a, b, c, x, y;
    struct {
        void *data;
        cudaDataType type;
    } result;
    int *pivots, *info, *item_info;
};

struct family {
    void (*plan)(struct plan *plan, struct call *call);
    bool (*run)(const struct call *call); /* false: out of memory */
};

extern const struct family scal_family, axpy_family, copy_family, swap_family, dot_family, nrm2_family,
    asum_family, amax_family, rot_family, rotg_family, rotm_family, rotmg_family, gemv_family, symv_family,
    trmv_family, ger_family, syr_family, trttp_family, gemm_family, symm_family, syrk_family, trmm_family,
    geam_family, dgmm_family, getrf_family, getrs_family, getri_family, matinv_family, geqrf_family,
    gels_family;

cublasStatus_t blas_submit(struct call *call);

/* The arrays of a grouped GEMM, with one entry a group. Sizes are ints of index_size bytes. */
struct groups {
    int64_t group_count;
    size_t index_size;
    const cublasOperation_t *transa, *transb;
    const void *m, *n, *k, *a_ld, *b_ld, *c_ld, *batch, *alpha, *beta;
};

cublasStatus_t blas_submit_groups(const struct call *common, const struct groups *groups);

/* For a family's plan. A matrix must have ld >= max(1, rows); a vector may have any increment. */
void plan_sizes(struct plan *plan, const struct call *call);
void plan_modes(struct plan *plan, const struct call *call);
void plan_matrix(struct plan *plan, struct call *call, struct array *array, int64_t rows, int64_t columns,
                 enum access access);
/* Some functions take a leading dimension of 0 for a matrix without rows. */
void plan_let_empty_pass(struct array *array, int64_t rows);
void plan_vector(struct plan *plan, struct call *call, struct array *array, int64_t n, enum access access);
void plan_elements(struct plan *plan, struct call *call, struct array *array, size_t count,
                   enum access access);

/* ACCESS_READ, or no access if alpha is known to be 0: BLAS then lets the pointer be anything. */
static inline enum access read_unless_zero(const struct factor *alpha) {
    return alpha->data || alpha->value != 0 ? ACCESS_READ : 0;
}

/* For a family's run. */
static inline struct vector vector_of(const struct array *array, int64_t n) {
    struct vector lowest = {array->data, array->ld, array->type};
    return array->ld < 0 && n > 0 ? vector_from(lowest, 1 - n) : lowest;
}

static inline struct matrix matrix_of(const struct array *array, int operation) {
    return (struct matrix){.data = array->data,
                           .ld = array->ld,
                           .type = array->type,
                           .transposed = operation == CUBLAS_OP_T || operation == CUBLAS_OP_C,
                           .conjugated = operation == CUBLAS_OP_C || operation == CUBLAS_OP_CONJG};
}

static inline enum triangle triangle_of(const struct call *call) {
    return call->uplo == CUBLAS_FILL_MODE_UPPER ? TRIANGLE_UPPER : TRIANGLE_LOWER;
}

/* The legacy API: its letters (-1 for a wrong one), its one stream and its last status. */
int legacy_trans(char letter);
int legacy_uplo(char letter);
int legacy_diag(char letter);
int legacy_side(char letter);
cudaStream_t legacy_kernel_stream(void);
cublasStatus_t legacy_keep(cublasStatus_t status);

bool xt_handle_is_valid(const void *handle);

#endif
