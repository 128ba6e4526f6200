/* Convolution in NCHW_VECT_C, where channels are packed by 4 or 32, and the reordered filters of INT8x32.
 * One image at a time is rearranged to NHWC, convolved and put back. */
#include "cpu/dnn/convolution.h"

#include <stdlib.h>

struct reordering {
    struct view filter, reordered_filter, bias, reordered_bias;
};

/* Copies between an array in NCHW_VECT_C and its NHWC equivalent, which `plain` describes. */
static void rearrange(const struct view *plain, void *vectorized, int width, bool to_plain) {
    struct view channels_last = *plain;
    view_split(&channels_last, 1, width);
    channels_last = view_permute(&channels_last, IMAGE_RANK + 1, (int[]){0, 1, 3, 4, 5, 2});
    struct view packed = channels_last;
    packed.data = vectorized;
    view_pack(&packed, false);
    arithmetic_for(plain->type, plain->type)
        ->transform(to_plain ? &channels_last : &packed, to_plain ? &packed : &channels_last, 1, 0);
}

/* The order in which tensor cores take an INT8x32 filter, as two views of one shape. */
static void describe_filter_orders(const struct view *filter, struct view *plain, struct view *reordered) {
    int64_t vectors = view_count(filter) / filter->dim[0] / 32;
    *plain =
        (struct view){.type = CUDNN_DATA_INT8, .rank = 6, .dim = {filter->dim[0] / 8, 4, 2, vectors, 8, 4}};
    view_pack(plain, false);
    *reordered = *plain = view_permute(plain, 6, (int[]){3, 0, 2, 4, 1, 5});
    view_pack(reordered, false);
}

static void describe_bias_orders(int64_t count, struct view *plain, struct view *reordered) {
    *plain = (struct view){.type = CUDNN_DATA_FLOAT, .rank = 4, .dim = {count / 32, 4, 2, 4}};
    view_pack(plain, false);
    *reordered = *plain = view_permute(plain, 4, (int[]){0, 2, 1, 3});
    view_pack(reordered, false);
}

static void copy_data(struct view *to, void *to_data, struct view *from, void *from_data) {
    to->data = to_data;
    from->data = from_data;
    arithmetic_for(to->type, from->type)->transform(to, from, 1, 0);
}

static void *image_of(const struct view *batch, int64_t index) {
    return view_at(batch, index * batch->stride[0]);
}

static bool convolve_images(const struct convolution_job *job, struct convolution *one) {
    const struct convolution *all = &job->convolution;
    bool packed_output = all->y.type != CUDNN_DATA_FLOAT;
    for (int64_t n = 0; n < all->x.dim[0]; n++) {
        rearrange(&one->x, image_of(&all->x, n), job->vector_width, true);
        if (!packed_output)
            one->y.data = image_of(&all->y, n);
        else if (all->beta != 0)
            rearrange(&one->y, image_of(&all->y, n), job->vector_width, true);
        if (all->z_scale != 0 && !packed_output)
            one->z.data = image_of(&all->z, n);
        else if (all->z_scale != 0)
            rearrange(&one->z, image_of(&all->z, n), job->vector_width, true);
        if (!convolve(one))
            return false;
        if (packed_output)
            rearrange(&one->y, image_of(&all->y, n), job->vector_width, false);
    }
    return true;
}

bool convolve_vectorized(const struct convolution_job *job) {
    struct convolution one = job->convolution;
    one.x.dim[0] = one.y.dim[0] = one.z.dim[0] = one.bias.dim[0] = 1;
    size_t outputs = (size_t)one.y.dim[1], weights = (size_t)view_count(&one.w);
    float *bias =
        malloc(outputs * sizeof *bias + 2 * weights + (size_t)(view_count(&one.x) + view_count(&one.y)));
    if (!bias)
        return false;
    char *filter = (char *)(bias + outputs);
    void *vectorized_filter = one.w.data;
    struct view plain, reordered;
    if (job->reordered) {
        describe_filter_orders(&one.w, &plain, &reordered);
        copy_data(&plain, filter, &reordered, one.w.data);
        vectorized_filter = filter;
    }
    if (job->reordered && one.bias.rank && one.bias.type == CUDNN_DATA_FLOAT && one.bias.stride[1] == 1) {
        describe_bias_orders(one.y.dim[1], &plain, &reordered);
        copy_data(&plain, bias, &reordered, one.bias.data);
        one.bias.data = bias;
    }
    one.w.data = filter + weights;
    one.x.data = filter + 2 * weights;
    one.y.data = one.z.data = filter + 2 * weights + view_count(&one.x);
    rearrange(&one.w, vectorized_filter, job->vector_width, true);
    bool done = convolve_images(job, &one);
    free(bias);
    return done;
}

static enum operation_status run_reordering(const void *arguments) {
    struct reordering job = *(const struct reordering *)arguments;
    copy_data(&job.reordered_filter, job.reordered_filter.data, &job.filter, job.filter.data);
    if (job.bias.rank)
        copy_data(&job.reordered_bias, job.reordered_bias.data, &job.bias, job.bias.data);
    return OPERATION_DONE;
}

cudnnStatus_t cudnnReorderFilterAndBias(cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc,
                                        cudnnReorderType_t reorderType, const void *filterData,
                                        void *reorderedFilterData, int reorderBias, const void *biasData,
                                        void *reorderedBiasData) {
    struct call call;
    struct reordering job = {0};
    call_begin(&call, __func__, handle);
    if (!call_require(&call, filterDesc && (unsigned)reorderType <= CUDNN_NO_REORDER,
                      "the descriptor is NULL, or the reorder type is unknown"))
        return call.status;
    const struct view *filter = &filterDesc->tensor.view;
    if (!call_support(&call,
                      filter->type == CUDNN_DATA_INT8x32 &&
                          filterDesc->tensor.format == CUDNN_TENSOR_NCHW_VECT_C &&
                          filter->dim[0] % (reorderBias ? 32 : 8) == 0,
                      "a filter that is not INT8x32, or whose outputs do not fill whole vectors"))
        return call.status;
    describe_filter_orders(filter, &job.filter, &job.reordered_filter);
    if (reorderBias)
        describe_bias_orders(filter->dim[0], &job.bias, &job.reordered_bias);
    if (reorderType == CUDNN_NO_REORDER) {
        job.reordered_filter = job.filter;
        job.reordered_bias = job.bias;
    }
    call_view(&call, &job.filter, filterData, ACCESS_READ);
    call_view(&call, &job.reordered_filter, reorderedFilterData, ACCESS_WRITE);
    if (reorderBias) {
        call_view(&call, &job.bias, biasData, ACCESS_READ);
        call_view(&call, &job.reordered_bias, reorderedBiasData, ACCESS_WRITE);
    }
    return call_submit(&call, run_reordering, &job, sizeof job);
}
