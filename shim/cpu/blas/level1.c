/* Level 1, but for the rotations. */
#include "cpu/blas/level1.h"
#include "cpu/blas/ranges.h"

void plan_vector_types(struct plan *plan, const struct call *call, bool has_y, bool has_execution) {
    if (!call->extended)
        return;
    cudaDataType type = call->x.type;
    plan_support(plan,
                 (type_is_native(type) || type == CUDA_R_16F || type == CUDA_R_16BF) &&
                     (!has_y || call->y.type == type) &&
                     (!has_execution || call->execution == (int)type_working(type)),
                 UNSERVED_TYPES);
}

/* With an increment of 0, threads would race for the one element. */
void for_elements(const struct call *call, range_task *task, const void *context) {
    for_ranges(call->n, call->x.ld && (call->y.ld || !call->y.data), task, context);
}

static void plan_scal(struct plan *plan, struct call *call) {
    plan->idle = call->n <= 0 || call->x.ld <= 0;
    plan_vector_types(plan, call, false, true);
    plan_support(plan, !call->extended || call->alpha.type == type_working(call->x.type), UNSERVED_TYPES);
    plan_factor(plan, &call->alpha);
    plan_vector(plan, call, &call->x, plan->idle ? 0 : call->n, ACCESS_UPDATE);
}

static void plan_pair(struct plan *plan, struct call *call) {
    bool is_axpy = call->family == &axpy_family, is_swap = call->family == &swap_family;
    plan->idle = call->n <= 0;
    plan_vector_types(plan, call, true, is_axpy);
    if (is_axpy) {
        plan_support(plan, call->alpha.type == type_working(call->x.type), UNSERVED_TYPES);
        plan_factor(plan, &call->alpha);
        plan->idle |= !read_unless_zero(&call->alpha);
    }
    plan_vector(plan, call, &call->x, call->n, is_swap ? ACCESS_UPDATE : ACCESS_READ);
    plan_vector(plan, call, &call->y, call->n, ACCESS_UPDATE);
}

static void update_range(const void *context, int64_t first, int64_t count) {
    const struct call *call = context;
    struct vector x = vector_from(vector_of(&call->x, call->n), first);
    if (call->family == &scal_family) {
        vector_scale(count, call->alpha.value, x);
        return;
    }
    struct vector y = vector_from(vector_of(&call->y, call->n), first);
    if (call->family == &copy_family)
        vector_copy(count, y, x);
    else if (call->family == &swap_family)
        vector_swap(count, x, y);
    else if (call->alpha.value != 0)
        vector_axpy(count, call->alpha.value, x, y);
}

static bool run_update(const struct call *call) {
    for_elements(call, update_range, call);
    return true;
}

const struct family scal_family = {plan_scal, run_update}, axpy_family = {plan_pair, run_update},
                    copy_family = {plan_pair, run_update}, swap_family = {plan_pair, run_update};

static void plan_reduction(struct plan *plan, struct call *call) {
    bool is_dot = call->family == &dot_family, is_amax = call->family == &amax_family;
    bool is_norm = call->family == &nrm2_family;
    cudaDataType type = call->x.type, real_working = type_real_part(type_working(type));
    cudaDataType result = is_dot ? type : is_norm ? type_real_part(type) : real_working;
    plan_vector_types(plan, call, is_dot, !is_amax && !is_norm);
    plan_support(plan,
                 !call->extended || is_amax ||
                     (call->result.type == result && (!is_norm || call->execution == (int)real_working)),
                 UNSERVED_TYPES);
    if (call->n < 0 || (!is_dot && call->x.ld <= 0))
        call->n = 0;
    plan_vector(plan, call, &call->x, call->n, ACCESS_READ);
    if (is_dot)
        plan_vector(plan, call, &call->y, call->n, ACCESS_READ);
    cudaDataType stored = call->result.type == CUDA_R_64I ? CUDA_R_64F : call->result.type; /* of its size */
    plan_by_pointer_mode(plan, &call->result.data, stored, type_size(stored), ACCESS_WRITE);
}

/* The parts depend on n alone, so that the result does not depend on the number of threads. */
enum { MOST_PARTS = 64 };

struct reduction {
    const struct call *call;
    int64_t length;
    scalar *values;
    int64_t *indices;
};

static int sign_of(const struct call *call) {
    return call->variant & VARIANT_INVERSE ? -1 : 1;
}

static void reduce_parts(const void *context, int64_t first_part, int64_t parts) {
    const struct reduction *r = context;
    const struct call *call = r->call;
    for (int64_t part = first_part; part < first_part + parts; part++) {
        int64_t first = part * r->length, count = smaller(r->length, call->n - first);
        struct vector x = vector_from(vector_of(&call->x, call->n), first);
        if (call->family == &dot_family) {
            r->values[part] = vector_dot(count, call->variant & VARIANT_CONJUGATE, x,
                                         vector_from(vector_of(&call->y, call->n), first));
        } else if (call->family == &amax_family) {
            int64_t index = vector_extreme(count, sign_of(call), x);
            r->indices[part] = first + index;
            r->values[part] = vector_get(x, index);
        } else {
            r->values[part] = (call->family == &nrm2_family ? vector_norm : vector_sum_abs1)(count, x);
        }
    }
}

static bool run_reduction(const struct call *call) {
    scalar values[MOST_PARTS], total = 0;
    int64_t indices[MOST_PARTS], length = larger(VECTOR_PIECE, divide_up(call->n, MOST_PARTS));
    int64_t parts = divide_up(call->n, length);
    for_ranges(parts, (double)length, reduce_parts, &(struct reduction){call, length, values, indices});
    struct vector partial = {(char *)values, 1, CUDA_C_64F};
    if (call->family == &amax_family) {
        int64_t index = parts ? indices[vector_extreme(parts, sign_of(call), partial)] + 1 : 0;
        if (call->result.type == CUDA_R_64I)
            *(int64_t *)call->result.data = index;
        else
            *(int *)call->result.data = (int)index;
        return true;
    }
    for (int64_t part = 0; part < parts; part++)
        total += values[part];
    scalar_store(call->result.type, call->result.data,
                 call->family == &nrm2_family && parts > 1 ? vector_norm(parts, partial) : total);
    return true;
}

const struct family dot_family = {plan_reduction, run_reduction},
                    nrm2_family = {plan_reduction, run_reduction},
                    asum_family = {plan_reduction, run_reduction},
                    amax_family = {plan_reduction, run_reduction};
