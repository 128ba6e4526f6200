#include "cpu/blas/call.h"

#include "cpu/blas/gemm_types.h"
#include "cpu/blas/ranges.h"

#include <stdatomic.h>

/* A step that is never taken can be any number; this one cannot overflow an address. */
#define UNUSED_STEP ((int64_t)1 << 40)

void plan_sizes(struct plan *plan, const struct call *call) {
    plan_require(plan, (call->m | call->n | call->k | call->kl | call->ku | call->batch) >= 0,
                 "a size is negative");
}

/* A mode that the function lacks is 0, which is valid. */
void plan_modes(struct plan *plan, const struct call *call) {
    plan_require(plan, (unsigned)call->transa <= CUBLAS_OP_C && (unsigned)call->transb <= CUBLAS_OP_C,
                 "an operation is not N, T or C");
    plan_require(plan, (unsigned)call->uplo <= CUBLAS_FILL_MODE_UPPER,
                 "the fill mode is neither lower nor upper");
    plan_require(plan, (unsigned)call->diag <= CUBLAS_DIAG_UNIT, "the diagonal is neither unit nor non-unit");
    plan_require(plan, (unsigned)call->side <= CUBLAS_SIDE_RIGHT, "the side is neither left nor right");
}

void plan_elements(struct plan *plan, struct call *call, struct array *array, size_t count,
                   enum access access) {
    int64_t size = type_size(array->type);
    size_t bytes = saturating(extent(count, call->batch, array->stride), size, 0);
    if (!bytes || !access) {
        array->data = NULL;
        return;
    }
    /* An operand begins at its lowest address. */
    if (array->stride < 0 && bytes <= PTRDIFF_MAX)
        array->data = (void *)((uintptr_t)array->data - (bytes - count * size));
    plan_operand(plan, &array->data, array->type, bytes, access,
                 call->batching == BATCHING_POINTERS ? call->batch : 0);
}

void plan_matrix(struct plan *plan, struct call *call, struct array *array, int64_t rows, int64_t columns,
                 enum access access) {
    if (plan_require(plan, array->ld >= larger(1, rows),
                     "a leading dimension is less than its matrix's rows"))
        plan_elements(plan, call, array, extent(rows, columns, array->ld), access);
    if (columns <= 1)
        array->ld = smaller(array->ld, larger(rows, UNUSED_STEP));
}

void plan_let_empty_pass(struct array *array, int64_t rows) {
    if (rows == 0 && array->ld == 0)
        array->ld = 1;
}

void plan_vector(struct plan *plan, struct call *call, struct array *array, int64_t n, enum access access) {
    plan_elements(plan, call, array, extent(1, n, array->ld), access);
    if (n <= 1)
        array->ld = 1;
}

static void *item_of(const struct call *call, const struct array *array, int64_t index) {
    if (!array->data)
        return NULL;
    if (call->batching == BATCHING_POINTERS)
        return ((void *const *)array->data)[index];
    return (char *)array->data +
           (array->stride < 0 ? index + 1 - call->batch : index) * array->stride * type_size(array->type);
}

struct items {
    const struct call *call;
    bool one_thread;
    atomic_bool *out_of_memory;
};

static void run_items(const void *context, int64_t first, int64_t count) {
    const struct items *items = context;
    const struct call *call = items->call;
    struct call item = *call;
    item.alpha.value = factor_value(&call->alpha);
    item.beta.value = factor_value(&call->beta);
    item.one_thread = items->one_thread;
    for (int64_t i = first; i < first + count; i++) {
        item.a.data = item_of(call, &call->a, i);
        item.b.data = item_of(call, &call->b, i);
        item.c.data = item_of(call, &call->c, i);
        item.x.data = item_of(call, &call->x, i);
        item.y.data = item_of(call, &call->y, i);
        item.pivots = call->pivots ? call->pivots + i * call->n : NULL;
        item.item_info = call->item_info ? call->item_info + i : NULL;
        if (!call->family->run(&item))
            *items->out_of_memory = true;
    }
}

static enum operation_status body(const void *arguments) {
    const struct call *call = arguments;
    if (call->batching == BATCHING_NONE && !call->alpha.data && !call->beta.data)
        return call->family->run(call) ? OPERATION_DONE : OPERATION_NO_MEMORY;
    if (call->family == &geam_family && ((!call->a.data && factor_value(&call->alpha) != 0) ||
                                         (!call->b.data && factor_value(&call->beta) != 0)))
        return OPERATION_BAD_POINTER;
    atomic_bool out_of_memory = false;
    double cost = batch_item_cost(call->batch, call->m, call->n, call->k);
    for_ranges(call->batch, cost, run_items, &(struct items){call, cost > 0, &out_of_memory});
    return out_of_memory ? OPERATION_NO_MEMORY : OPERATION_DONE;
}

static void make_plan(struct plan *plan, struct call *call) {
    const struct cublasContext *handle = call->handle;
    plan_start(plan, call->name,
               call->api == API_HANDLE && handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE);
    plan->any_memory = call->api == API_XT;
    if (call->batching == BATCHING_NONE)
        call->batch = 1;
    call->family->plan(plan, call);
    plan->idle |= call->batch == 0;
}

cublasStatus_t blas_submit(struct call *call) {
    const struct cublasContext *handle = call->handle;
    if (call->api == API_HANDLE ? !handle_is_valid(handle)
                                : call->api == API_XT && !xt_handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct plan plan;
    make_plan(&plan, call);
    cudaStream_t stream = call->api == API_HANDLE   ? handle->stream
                          : call->api == API_LEGACY ? legacy_kernel_stream()
                                                    : NULL;
    cublasStatus_t status = plan_submit(&plan, stream, body, call, sizeof *call);
    return call->api == API_LEGACY ? legacy_keep(status) : status;
}

static int64_t size_at(const struct groups *groups, const void *sizes, int64_t group) {
    return groups->index_size == sizeof(int) ? ((const int *)sizes)[group] : ((const int64_t *)sizes)[group];
}

static struct call group_call(const struct call *common, const struct groups *g, int64_t group,
                              int64_t first_item) {
    struct call call = *common;
    call.transa = g->transa[group], call.transb = g->transb[group];
    call.m = size_at(g, g->m, group), call.n = size_at(g, g->n, group), call.k = size_at(g, g->k, group);
    call.a.ld = size_at(g, g->a_ld, group), call.b.ld = size_at(g, g->b_ld, group),
    call.c.ld = size_at(g, g->c_ld, group);
    call.batch = size_at(g, g->batch, group);
    call.a.data = (void **)call.a.data + first_item;
    call.b.data = (void **)call.b.data + first_item;
    call.c.data = (void **)call.c.data + first_item;
    int64_t factor_size =
        type_size(call.has_compute ? gemm_factor_type(call.compute, call.c.type) : call.alpha.type);
    call.alpha.data = (const char *)g->alpha + group * factor_size;
    call.beta.data = (const char *)g->beta + group * factor_size;
    return call;
}

/* Checks every group before it runs the first, so that a bad argument leaves all outputs alone. */
cublasStatus_t blas_submit_groups(const struct call *common, const struct groups *g) {
    if (!handle_is_valid(common->handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (g->group_count < 0)
        return refuse_argument(common->name, "the number of groups is negative");
    if (g->group_count &&
        !(g->transa && g->transb && g->m && g->n && g->k && g->a_ld && g->b_ld && g->c_ld && g->batch &&
          g->alpha && g->beta && common->a.data && common->b.data && common->c.data))
        return refuse_argument(common->name, "an array is NULL");
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (int checked = 0; checked < 2; checked++) {
        for (int64_t group = 0, first_item = 0; group < g->group_count; group++) {
            struct call call = group_call(common, g, group, first_item);
            struct plan plan;
            if (!checked) {
                make_plan(&plan, &call);
                plan_require(&plan, call.batch <= (int64_t)(PTRDIFF_MAX / sizeof(void *)) - first_item,
                             "the groups are larger than any memory");
            }
            if ((status = checked ? blas_submit(&call) : plan_verdict(&plan)) != CUBLAS_STATUS_SUCCESS)
                return status;
            first_item += call.batch;
        }
    }
    return status;
}
