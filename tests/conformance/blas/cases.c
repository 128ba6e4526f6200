/* What is asked of every computing function. One line of the recording holds all of a function's answers. */
#include "conformance.h"
#include "conformance/blas/trial.h"
#include "cpu/blas/gemm_types.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LEVEL_1 " scal axpy copy swap dot nrm2 asum amax rot rotg rotm rotmg "

static bool takes(const struct function *f, const char *field) {
    return is_listed(f->fields, field);
}

static int pick(int least, int most) {
    return least + (int)(conformance_random() % (most - least + 1));
}

/* Gives an Ex function its types: the inputs', that of the factors and results, and the one to compute in. */
static void set_types(const struct function *f, struct problem *p, cudaDataType input, cudaDataType other,
                      int compute) {
    p->a.type = p->b.type = p->x.type = p->y.type = input;
    p->c.type = other;
    p->execution = p->compute = compute;
    if (is_listed(" rotg ", f->family))
        p->x.type = p->y.type = other;
    if (takes(f, "result.type"))
        p->result.type = other;
    if (takes(f, "alpha.type"))
        p->alpha.type = p->beta.type = other;
    if (takes(f, "compute"))
        p->alpha.type = p->beta.type = gemm_factor_type(compute, other);
}

static struct problem plain_problem(const struct function *f) {
    struct problem p = f->types;
    p.m = 5, p.n = 3, p.k = 4, p.kl = 1, p.ku = 2, p.algo = CUBLAS_GEMM_DEFAULT;
    p.batch = f->items == ITEMS_GROUPED ? MOST_ITEMS - 1 : MOST_ITEMS;
    p.a.ld = p.b.ld = p.c.ld = 8;
    p.x.ld = p.y.ld = 1;
    p.a.stride = p.b.stride = p.c.stride = p.x.stride = p.y.stride = ITEM_ELEMENTS;
    if (f->extended) {
        cudaDataType type =
            f->name[strlen("cublas")] == 'C' && !is_listed(" copy ", f->family) ? CUDA_C_32F : CUDA_R_32F;
        set_types(f, &p, type, type, takes(f, "compute") ? CUBLAS_COMPUTE_32F : (int)type);
    }
    return p;
}

/* Odd sizes, padded leading dimensions and increments of both signs. */
static struct problem random_problem(const struct function *f) {
    struct problem p = plain_problem(f);
    p.m = pick(1, MOST_ORDER), p.n = pick(1, MOST_ORDER), p.k = pick(1, MOST_ORDER - 1);
    p.kl = pick(0, 2), p.ku = pick(0, 3);
    if (is_listed(" gels ", f->family))
        p.m = MOST_ORDER;
    p.a.ld = pick(MOST_ORDER, 9), p.b.ld = pick(MOST_ORDER, 9), p.c.ld = pick(MOST_ORDER, 9);
    p.x.ld = pick(1, 3), p.y.ld = pick(1, 3);
    if (!is_listed(" scal nrm2 asum amax ", f->family) && pick(0, 2) == 0)
        p.x.ld *= -1;
    if (pick(0, 2) == 0)
        p.y.ld *= -1;
    return p;
}

static void observe_every_mode(const struct function *f) {
    int counts[] = {takes(f, "transa") ? 3 : 1, takes(f, "transb") ? 3 : 1, takes(f, "uplo") ? 2 : 1,
                    takes(f, "diag") ? 2 : 1, takes(f, "side") ? 2 : 1};
    int combinations = counts[0] * counts[1] * counts[2] * counts[3] * counts[4];
    for (int i = 0; i < (combinations < 4 ? 12 : combinations); i++) {
        struct problem p = random_problem(f);
        int *modes[] = {&p.transa, &p.transb, &p.uplo, &p.diag, &p.side};
        for (int mode = 0, rest = i; mode < 5; rest /= counts[mode++])
            *modes[mode] = rest % counts[mode];
        trial_run(f, p, "modes");
    }
    trials_observe(f);
}

struct change {
    const char *field; /* that the function must take */
    size_t offset, size;
    int value;
};

#define SET_FOR(parameter, field, value)                                                                     \
    { #parameter, offsetof(struct problem, field), sizeof((struct problem){0}.field), value }
#define SET(field, value) SET_FOR(field, field, value)
#define FILL(name, how)                                                                                      \
    { #name, offsetof(struct problem, name) + offsetof(struct slot, filling), sizeof(enum filling), how }

/* cuBLAS 13.0 strays from its manual in places: gemv checks next to nothing, cublasXt takes -1 for a size,
 * and most functions read A even when alpha is 0. There the CPU follows the manual, and nothing is recorded.
 */
static const struct edge {
    const char *label;
    const char *not_for; /* parts of the names of the functions whose answer on a GPU is an accident */
    struct change changes[4];
} edges[] = {
    {"no-handle", "gemvBatched gemvStrided", {SET_FOR(handle, without_handle, true)}},
    {"device-scalars", "Grouped spmm", {SET_FOR(handle, device_scalars, true)}},
    {"alpha=0", NULL, {FILL(alpha, FILL_ZERO)}},
    {"alpha=0,nan",
     "Rot rot bmv pmv symv hemv rk r2k symm hemm trmm trsm spmm mBatched vBatched Grouped",
     {FILL(alpha, FILL_ZERO), FILL(a, FILL_NAN), FILL(x, FILL_NAN)}},
    {"alpha=0,beta=1", "Rot rot", {FILL(beta, FILL_ONE), FILL(alpha, FILL_ZERO)}},
    {"beta=0", "Rot rot", {FILL(beta, FILL_ZERO), FILL(c, FILL_NAN), FILL(y, FILL_NAN)}},
    {"device-beta=0",
     "Rot rot Grouped spmm",
     {FILL(beta, FILL_ZERO), FILL(c, FILL_NAN), FILL(y, FILL_NAN), SET_FOR(handle, device_scalars, true)}},
    {"zero-a", "sv sm getrs getri matinv gels", {FILL(a, FILL_ZERO)}},
    {"zero-b", NULL, {FILL(b, FILL_ZERO)}},
    {"ties", NULL, {FILL(result, FILL_NUMBERS), FILL(x, FILL_ONE)}},
    {"nan-x", NULL, {FILL(result, FILL_NUMBERS), FILL(x, FILL_NAN)}},
    {"no-pivots", NULL, {SET_FOR(pivots, without_pivots, true)}},
    {"shared-a", NULL, {SET(a.stride, 0)}},
    {"reversed-a", NULL, {SET(a.stride, -ITEM_ELEMENTS)}},
    {"m=0", NULL, {SET(m, 0)}},
    {"n=0", NULL, {SET(n, 0)}},
    {"k=0", "Xt rk3m", {SET(k, 0)}},
    {"batch=0", "getrs", {SET(batch, 0)}},
    {"m<0", "gemv Xt", {SET(m, -1)}},
    {"n<0", "gemv Xt", {SET(n, -1)}},
    {"k<0", "Xt", {SET(k, -1)}},
    {"kl<0", NULL, {SET(kl, -1)}},
    {"ku<0", NULL, {SET(ku, -1)}},
    {"batch<0", "gemv getrs BatchedEx", {SET(batch, -1)}},
    {"wide", NULL, {SET(m, 2), SET(n, 5)}},
    {"incx=0", "Swap swap Rot rot gemv", {SET(x.ld, 0)}},
    {"incx<0", NULL, {SET(x.ld, -2)}},
    {"incy=0", "xpy opy Swap swap Rot rot gemv", {SET(y.ld, 0)}},
    {"empty,lda=0", NULL, {SET(a.ld, 0), SET(m, 0), SET(n, 0), SET(k, 0)}},
    {"empty,ldb=0", NULL, {SET(b.ld, 0), SET(m, 0), SET(n, 0), SET(k, 0)}},
    {"empty,ldc=0", NULL, {SET(c.ld, 0), SET(m, 0), SET(n, 0), SET(k, 0)}},
    {"conjugate", "gemv", {SET(transa, CUBLAS_OP_CONJG)}},
    {"bad-transa", "gemv", {SET(transa, 5)}},
    {"bad-transb", NULL, {SET(transb, 5)}},
    {"full", NULL, {SET(uplo, CUBLAS_FILL_MODE_FULL)}},
    {"bad-uplo", NULL, {SET(uplo, 5)}},
    {"bad-diag", NULL, {SET(diag, 2)}},
    {"bad-side", NULL, {SET(side, 2)}},
    {"bad-algo", NULL, {SET(algo, 50)}},
    {"other-algo", NULL, {SET(algo, CUBLAS_GEMM_ALGO3_TENSOR_OP)}},
    {"unlike-b", NULL, {SET(b.type, CUDA_R_64F)}},
    {"unlike-y", NULL, {SET(y.type, CUDA_R_64F)}},
};

static bool contains_any(const char *name, const char *parts) {
    char part[32];
    for (int length; sscanf(parts, "%31s%n", part, &length) == 1; parts += length)
        if (strstr(name, part))
            return true;
    return false;
}

static void apply(struct problem *p, struct change change) {
    void *field = (char *)p + change.offset;
    if (change.size == sizeof(int64_t))
        *(int64_t *)field = change.value;
    else if (change.size == sizeof(int))
        *(int *)field = change.value;
    else
        *(bool *)field = change.value;
}

/* An edge concerns the functions that take its first field. */
static void observe_edges(const struct function *f) {
    for (const struct edge *edge = edges; edge < edges + COUNT(edges); edge++) {
        if (!takes(f, edge->changes[0].field) || (edge->not_for && contains_any(f->name, edge->not_for)))
            continue;
        struct problem p = plain_problem(f);
        for (size_t i = 0; i < COUNT(edge->changes) && edge->changes[i].field; i++)
            if (takes(f, edge->changes[i].field))
                apply(&p, edge->changes[i]);
        trial_run(f, p, edge->label);
        trials_observe(f);
    }
}

static void observe_least_leading_dimensions(const struct function *f) {
    const struct change changes[] = {SET(a.ld, 0), SET(b.ld, 0), SET(c.ld, 0)};
    for (size_t i = 0; i < COUNT(changes); i++) {
        for (int flipped = 0; flipped < 2 && takes(f, changes[i].field); flipped++) {
            struct problem p = plain_problem(f);
            struct change change = changes[i];
            p.transa = p.transb = p.side = flipped;
            do
                change.value++, apply(&p, change);
            while (change.value < 8 && trial_run(f, p, change.field) == CUBLAS_STATUS_INVALID_VALUE);
            OBSERVE(change.value);
            trials_forget();
        }
    }
}

static void observe_types(const struct function *f) {
    static const int types[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F,
                                CUDA_C_64F, CUDA_R_8I,   CUDA_C_8I,  CUDA_R_32I};
    static const int computes[] = {CUBLAS_COMPUTE_16F,           CUBLAS_COMPUTE_32F,
                                   CUBLAS_COMPUTE_32F_PEDANTIC,  CUBLAS_COMPUTE_32F_FAST_16F,
                                   CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32,
                                   CUBLAS_COMPUTE_64F,           CUBLAS_COMPUTE_32I};
    int count = is_listed(LEVEL_1, f->family) ? 7 : (int)COUNT(types);
    int others = is_listed(" copy swap amax ", f->family) ? 1 : count;
    int ways = takes(f, "compute") ? (int)COUNT(computes) : takes(f, "execution") ? 6 : 1, unserved = 0;
    for (int i = 0; i < count * others * ways; i++) {
        struct problem p = plain_problem(f);
        int input = types[i % count], other = types[i / count % others],
            way = (takes(f, "compute") ? computes : types)[i / count / others];
        /* The CPU serves more than a GPU here: every type of the plain GEMM. */
        if (f->items == ITEMS_GROUPED &&
            (input != other || way != CUBLAS_COMPUTE_32F || type_is_complex(input)))
            continue;
        char label[32];
        snprintf(label, sizeof label, "types=%d,%d,%d", input, other, way);
        /* The shape that integer kernels demand. */
        p.m = p.n = p.k = 4, p.transa = takes(f, "transb") ? CUBLAS_OP_T : CUBLAS_OP_N;
        set_types(f, &p, input, other, way);
        if (trial_run(f, p, label) == CUBLAS_STATUS_SUCCESS)
            OBSERVE(i), trials_observe(f);
        else
            unserved++, trials_forget();
    }
    OBSERVE(unserved);
}

void observe_functions(const struct function *table, const char *families) {
    for (const struct function *f = table; f->name; f++) {
        if (families && !is_listed(families, f->family))
            continue;
        conformance_case("%s", f->name);
        observe_every_mode(f);
        if (strstr(f->name, "_64"))
            continue;
        observe_edges(f);
        observe_least_leading_dimensions(f);
        /* A GPU pays no heed to the type of C in a rank-k update. */
        if (f->extended && !is_listed(" syrk ", f->family)) {
            conformance_case("%s types", f->name);
            observe_types(f);
        }
    }
}
