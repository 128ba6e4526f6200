/* Local response normalisation: y = x (k + alpha / n * sum of x^2 over n neighbouring channels)^-beta. */
#include "cpu/dnn/call.h"
#include "cpu/dnn/scratch.h"
#include "cpu/dnn/tile.h"
#include "cpu/parallel.h"

#include <math.h>

#define TILE_ELEMENTS 8192

struct cudnnLRNStruct {
    unsigned window;
    double alpha, beta, k;
};

struct response {
    struct cudnnLRNStruct lrn;
    struct view x, dy, out; /* forward, dy is absent */
    double alpha, beta;
};

struct response_plan {
    const struct response *job;
    const struct arithmetic *arithmetic;
    struct tiling tiling;
    struct scratch scratch;
    struct scratch_array x, dy, out, terms;
};

cudnnStatus_t cudnnCreateLRNDescriptor(cudnnLRNDescriptor_t *normDesc) {
    return create_descriptor(__func__, normDesc, sizeof **normDesc,
                             &(struct cudnnLRNStruct){5, 1e-4, 0.75, 2});
}

cudnnStatus_t cudnnDestroyLRNDescriptor(cudnnLRNDescriptor_t lrnDesc) {
    return destroy_descriptor(lrnDesc);
}

cudnnStatus_t cudnnSetLRNDescriptor(cudnnLRNDescriptor_t normDesc, unsigned lrnN, double lrnAlpha,
                                    double lrnBeta, double lrnK) {
    if (!normDesc || lrnN < CUDNN_LRN_MIN_N || lrnN > CUDNN_LRN_MAX_N || lrnBeta < CUDNN_LRN_MIN_BETA ||
        lrnK < CUDNN_LRN_MIN_K)
        return BAD_PARAM("the descriptor is NULL, or n, beta or k is out of range");
    *normDesc = (struct cudnnLRNStruct){lrnN, lrnAlpha, lrnBeta, lrnK};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetLRNDescriptor(cudnnLRNDescriptor_t normDesc, unsigned *lrnN, double *lrnAlpha,
                                    double *lrnBeta, double *lrnK) {
    if (!normDesc)
        return NULL_ARGUMENT();
    GIVE(lrnN, normDesc->window);
    GIVE(lrnAlpha, normDesc->alpha);
    GIVE(lrnBeta, normDesc->beta);
    GIVE(lrnK, normDesc->k);
    return CUDNN_STATUS_SUCCESS;
}

static double sum_around(const double *terms, int64_t count, int64_t first, int64_t window) {
    double sum = 0;
    for (int64_t i = larger(first, 0); i < smaller(first + window, count); i++)
        sum += terms[i];
    return sum;
}

/* All the channels of one pixel. `terms` has room for two values a channel. */
static void respond(const struct cudnnLRNStruct *lrn, int64_t channels, const double *x, const double *dy,
                    double *out, double *terms) {
    int64_t window = lrn->window, behind = (window - 1) / 2;
    double weight = lrn->alpha / (double)window, *shares = terms + channels;
    for (int64_t c = 0; c < channels; c++)
        terms[c] = x[c] * x[c];
    for (int64_t c = 0; c < channels; c++) {
        double base = lrn->k + weight * sum_around(terms, channels, c - behind, window);
        double gain = lrn->beta == 0.75 ? 1 / sqrt(base * sqrt(base)) : pow(base, -lrn->beta);
        out[c] = gain * (dy ? dy[c] : x[c]);
        shares[c] = dy ? out[c] * x[c] / base : 0;
    }
    for (int64_t c = 0; dy && c < channels; c++)
        out[c] -=
            2 * weight * lrn->beta * x[c] * sum_around(shares, channels, c + behind + 1 - window, window);
}

static void response_task(void *context, size_t task, int worker) {
    const struct response_plan *plan = context;
    const struct response *job = plan->job;
    int64_t channels = job->x.dim[1];
    struct box box = tile_at(&plan->tiling, (int64_t)task);
    struct layout layout = layout_channels_last(box.size, channels);
    double *x = scratch_at(&plan->scratch, plan->x, worker),
           *dy = scratch_at(&plan->scratch, plan->dy, worker);
    double *out = scratch_at(&plan->scratch, plan->out, worker);
    copy_in(plan->arithmetic, &layout, x, &job->x, &box);
    if (job->dy.rank)
        copy_in(plan->arithmetic, &layout, dy, &job->dy, &box);
    for (int64_t first = 0; first < layout.size; first += channels)
        respond(&job->lrn, channels, x + first, job->dy.rank ? dy + first : NULL, out + first,
                scratch_at(&plan->scratch, plan->terms, worker));
    copy_out(plan->arithmetic, &layout, out, &job->out, &box, job->alpha, job->beta);
}

static enum operation_status run_response(const void *arguments) {
    const struct response *job = arguments;
    struct response_plan plan = {.job = job,
                                 .arithmetic = arithmetic_for(CUDNN_DATA_DOUBLE, job->x.type),
                                 .tiling = tiling_of(&job->x, TILE_ELEMENTS / job->x.dim[1])};
    int64_t size = volume(plan.tiling.extent) * job->x.dim[1];
    plan.x = scratch_per_worker(&plan.scratch, size, sizeof(double));
    plan.dy = scratch_per_worker(&plan.scratch, size, sizeof(double));
    plan.out = scratch_per_worker(&plan.scratch, size, sizeof(double));
    plan.terms = scratch_per_worker(&plan.scratch, 2 * job->x.dim[1], sizeof(double));
    if (!scratch_take(&plan.scratch))
        return OPERATION_NO_MEMORY;
    parallel_for((size_t)plan.tiling.count, response_task, &plan);
    scratch_give_back(&plan.scratch);
    return OPERATION_DONE;
}

static cudnnStatus_t submit_response(struct call *call, struct response *job, cudnnLRNDescriptor_t lrn,
                                     cudnnLRNMode_t mode, const void *alpha, const void *beta,
                                     const struct tensor *tensor, void *output) {
    if (call_require(call, lrn && mode == CUDNN_LRN_CROSS_CHANNEL_DIM1,
                     "the descriptor is NULL, or the mode unknown"))
        job->lrn = *lrn;
    job->alpha = call_factor(call, alpha, tensor);
    job->beta = call_factor(call, beta, tensor);
    call_output(call, &job->out, tensor, output, job->beta);
    call_alike(call, &job->x, &job->out);
    call_support(call, job->x.rank <= IMAGE_RANK, "more than 5 dimensions");
    view_raise_rank(&job->x, 2, IMAGE_RANK);
    view_raise_rank(&job->dy, 2, IMAGE_RANK);
    view_raise_rank(&job->out, 2, IMAGE_RANK);
    return call_submit(call, run_response, job, sizeof *job);
}

cudnnStatus_t cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t normDesc,
                                          cudnnLRNMode_t lrnMode, const void *alpha,
                                          cudnnTensorDescriptor_t xDesc, const void *x, const void *beta,
                                          cudnnTensorDescriptor_t yDesc, void *y) {
    struct call call;
    struct response job = {0};
    call_begin(&call, __func__, handle);
    call_input(&call, &job.x, TENSOR(xDesc), x);
    return submit_response(&call, &job, normDesc, lrnMode, alpha, beta, TENSOR(yDesc), y);
}

cudnnStatus_t cudnnLRNCrossChannelBackward(cudnnHandle_t handle, cudnnLRNDescriptor_t normDesc,
                                           cudnnLRNMode_t lrnMode, const void *alpha,
                                           cudnnTensorDescriptor_t yDesc, const void *y,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnTensorDescriptor_t xDesc, const void *x, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx) {
    struct call call;
    struct response job = {0};
    call_begin(&call, __func__, handle);
    struct view recomputed = call_shape(&call, TENSOR(yDesc));
    call_require(&call, y, "a data pointer is NULL");
    call_input(&call, &job.x, TENSOR(xDesc), x);
    call_input(&call, &job.dy, TENSOR(dyDesc), dy);
    call_alike(&call, &job.x, &job.dy);
    call_alike(&call, &job.x, &recomputed);
    return submit_response(&call, &job, normDesc, lrnMode, alpha, beta, TENSOR(dxDesc), dx);
}
