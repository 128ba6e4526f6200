/* Givens rotations, plain and modified: making them and applying them. */
#include "cpu/blas/level1.h"

#include <string.h>

struct rotation {
    const struct call *call;
    scalar h[4];
};

static void rotate_range(const void *context, int64_t first, int64_t count) {
    const struct rotation *r = context;
    vector_rotate(count, r->h, vector_from(vector_of(&r->call->x, r->call->n), first),
                  vector_from(vector_of(&r->call->y, r->call->n), first));
}

static void plan_rotated_vectors(struct plan *plan, struct call *call) {
    plan->idle = call->n <= 0;
    plan_vector_types(plan, call, true, true);
    plan_vector(plan, call, &call->x, call->n, ACCESS_UPDATE);
    plan_vector(plan, call, &call->y, call->n, ACCESS_UPDATE);
}

/* alpha is the cosine, which is real, and beta the sine. */
static void plan_rot(struct plan *plan, struct call *call) {
    plan_rotated_vectors(plan, call);
    plan_support(plan, call->beta.type == call->x.type || call->beta.type == type_real_part(call->x.type),
                 UNSERVED_TYPES);
    call->alpha.type = type_real_part(call->alpha.type);
    plan_factor(plan, &call->alpha);
    plan_factor(plan, &call->beta);
}

static bool run_rot(const struct call *call) {
    scalar cosine = call->alpha.value, sine = call->beta.value;
    for_elements(call, rotate_range, &(struct rotation){call, {cosine, sine, -conj(sine), cosine}});
    return true;
}

const struct family rot_family = {plan_rot, run_rot};

/* A modified rotation is a flag and H by columns. The flag says which entries are implied. */
enum { FLAG, H11, H21, H12, H22, PARAMETERS };
enum { FLAG_IDENTITY = -2, FLAG_FULL = -1, FLAG_UNIT_DIAGONAL = 0, FLAG_UNIT_CORNERS = 1 };

static void fill_implied(double h[PARAMETERS]) {
    if (h[FLAG] == FLAG_UNIT_DIAGONAL)
        h[H11] = h[H22] = 1;
    else if (h[FLAG] > 0)
        h[H21] = -1, h[H12] = 1;
    h[FLAG] = FLAG_FULL;
}

/* Host parameters travel with the call, which a graph may run long after they are gone. */
static void plan_rotm(struct plan *plan, struct call *call) {
    plan_rotated_vectors(plan, call);
    plan_support(plan, call->c.type == call->x.type && !type_is_complex(call->c.type), UNSERVED_TYPES);
    if (plan->idle || !plan_require(plan, call->c.data, "the parameters' pointer is NULL"))
        return;
    if (plan->device_factors) {
        plan_elements(plan, call, &call->c, PARAMETERS, ACCESS_READ);
        return;
    }
    double h[PARAMETERS];
    vector_copy(PARAMETERS, (struct vector){(char *)h, 1, CUDA_R_64F},
                (struct vector){call->c.data, 1, call->c.type});
    plan->idle = h[FLAG] == FLAG_IDENTITY;
    fill_implied(h);
    call->alpha.value = scalar_of(h[H11], h[H21]);
    call->beta.value = scalar_of(h[H12], h[H22]);
    call->c.data = NULL;
}

static bool run_rotm(const struct call *call) {
    double h[] = {FLAG_FULL, creal(call->alpha.value), cimag(call->alpha.value), creal(call->beta.value),
                  cimag(call->beta.value)};
    if (call->c.data)
        vector_copy(PARAMETERS, (struct vector){(char *)h, 1, CUDA_R_64F},
                    (struct vector){call->c.data, 1, call->c.type});
    if (h[FLAG] == FLAG_IDENTITY)
        return true;
    fill_implied(h);
    for_elements(call, rotate_range, &(struct rotation){call, {h[H11], h[H12], h[H21], h[H22]}});
    return true;
}

const struct family rotm_family = {plan_rotm, run_rotm};

static void plan_numbers(struct plan *plan, struct array *array, size_t count, enum access access) {
    plan_by_pointer_mode(plan, &array->data, array->type, count * type_size(array->type), access);
    plan->on_host = !plan->device_factors;
}

static scalar number(const struct array *array) {
    return scalar_load(array->type, array->data);
}

static void set_number(const struct array *array, scalar value) {
    scalar_store(array->type, array->data, value);
}

/* x is the cosine and y the sine. */
static void plan_rotg(struct plan *plan, struct call *call) {
    plan_vector_types(plan, call, true, true);
    plan_support(plan, call->a.type == call->y.type && !(call->extended && type_is_complex(call->a.type)),
                 UNSERVED_TYPES);
    call->x.type = type_real_part(call->x.type);
    plan_numbers(plan, &call->a, 1, ACCESS_UPDATE);
    plan_numbers(plan, &call->b, 1, ACCESS_UPDATE);
    plan_numbers(plan, &call->x, 1, ACCESS_WRITE);
    plan_numbers(plan, &call->y, 1, ACCESS_WRITE);
}

static bool run_rotg(const struct call *call) {
    scalar a = number(&call->a), b = number(&call->b), r = b, sine = 1;
    double norm = hypot(cabs(a), cabs(b)), cosine = 0;
    if (!type_is_complex(call->a.type)) {
        bool a_leads = cabs(a) > cabs(b);
        r = copysign(norm, creal(a_leads ? a : b));
        cosine = norm != 0 ? creal(a) / creal(r) : 1;
        sine = norm != 0 ? creal(b) / creal(r) : 0;
        /* b becomes the one number from which the rotation can be rebuilt. */
        set_number(&call->b, a_leads || norm == 0 ? sine : cosine != 0 ? 1 / cosine : 1);
    } else if (a != 0) {
        scalar phase = a / cabs(a);
        r = phase * norm, cosine = cabs(a) / norm, sine = phase * conj(b) / norm;
    }
    set_number(&call->a, r);
    set_number(&call->x, cosine);
    set_number(&call->y, sine);
    return true;
}

const struct family rotg_family = {plan_rotg, run_rotg};

/* a and b are the weights of x and y; c takes the parameters. */
static void plan_rotmg(struct plan *plan, struct call *call) {
    cudaDataType type = call->x.type;
    plan_vector_types(plan, call, true, true);
    plan_support(
        plan, call->a.type == type && call->b.type == type && call->c.type == type && !type_is_complex(type),
        UNSERVED_TYPES);
    plan_numbers(plan, &call->a, 1, ACCESS_UPDATE);
    plan_numbers(plan, &call->b, 1, ACCESS_UPDATE);
    plan_numbers(plan, &call->x, 1, ACCESS_UPDATE);
    plan_numbers(plan, &call->y, 1, ACCESS_READ);
    plan_numbers(plan, &call->c, PARAMETERS, ACCESS_UPDATE);
}

/* Brings a weight within 2^-24 to 2^24, and returns the factor that makes up for it in its row of H. */
static double rescale(double *weight, double h[PARAMETERS]) {
    double factor = 1;
    while (*weight != 0 && isfinite(*weight) && (fabs(*weight) <= 0x1p-24 || fabs(*weight) >= 0x1p24)) {
        double step = fabs(*weight) < 1 ? 0x1p-12 : 0x1p12;
        fill_implied(h);
        *weight /= step * step;
        factor *= step;
    }
    return factor;
}

static bool run_rotmg(const struct call *call) {
    double d1 = creal(number(&call->a)), d2 = creal(number(&call->b));
    double x = creal(number(&call->x)), y = creal(number(&call->y));
    double h[PARAMETERS] = {FLAG_FULL}, p1 = d1 * x, p2 = d2 * y, u = 0;
    struct vector parameters = {call->c.data, 1, call->c.type};
    if (d1 >= 0 && p2 == 0) {
        vector_set(parameters, FLAG, FLAG_IDENTITY);
        return true;
    }
    if (d1 >= 0 && fabs(p1 * x) > fabs(p2 * y)) {
        h[FLAG] = FLAG_UNIT_DIAGONAL, h[H21] = -y / x, h[H12] = p2 / p1;
        u = 1 - h[H12] * h[H21];
        d1 /= u, d2 /= u, x *= u;
    } else if (d1 >= 0 && p2 * y >= 0) {
        h[FLAG] = FLAG_UNIT_CORNERS, h[H11] = p1 / p2, h[H22] = x / y;
        u = 1 + h[H11] * h[H22];
        double first = d2 / u;
        d2 = d1 / u, d1 = first, x = y * u;
    }
    if (u <= 0) {
        memset(h, 0, sizeof h);
        h[FLAG] = FLAG_FULL, d1 = d2 = x = 0;
    }
    double upper = rescale(&d1, h), lower = rescale(&d2, h);
    for (int i = H11; i <= H22; i++)
        if (h[FLAG] == FLAG_FULL || (h[FLAG] == FLAG_UNIT_CORNERS) == (i == H11 || i == H22))
            vector_set(parameters, i, h[i] * (i == H11 || i == H12 ? upper : lower));
    vector_set(parameters, FLAG, h[FLAG]);
    set_number(&call->a, d1);
    set_number(&call->b, d2);
    set_number(&call->x, x * upper);
    return true;
}

const struct family rotmg_family = {plan_rotmg, run_rotmg};
