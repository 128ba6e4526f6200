/* Copies between layouts and types, with padding, cropping and folding.
 *
 * Folding by f moves position p of a spatial axis to p / f, and p % f into the channels: each phase of the
 * spatial axes gets a block of channels of its own. Padding comes before a fold and after an unfold, but
 * padded channels follow the last block. */
#include "cpu/dnn/convolution.h"

#include <limits.h>

struct cudnnTensorTransformStruct {
    cudnnTensorFormat_t format;
    cudnnFoldingDirection_t direction;
    int before[CUDNN_DIM_MAX], after[CUDNN_DIM_MAX];
    uint32_t fold[MOST_SPATIAL_AXES]; /* 0 means 1 */
};

struct transformation {
    struct cudnnTensorTransformStruct settings;
    struct view to, from;
    double alpha, beta;
};

cudnnStatus_t cudnnCreateTensorTransformDescriptor(cudnnTensorTransformDescriptor_t *transformDesc) {
    return create_descriptor(__func__, transformDesc, sizeof **transformDesc, NULL);
}

cudnnStatus_t cudnnDestroyTensorTransformDescriptor(cudnnTensorTransformDescriptor_t transformDesc) {
    return destroy_descriptor(transformDesc);
}

/* An array that is NULL leaves its settings as they were. */
cudnnStatus_t cudnnSetTensorTransformDescriptor(cudnnTensorTransformDescriptor_t transformDesc,
                                                uint32_t nbDims, cudnnTensorFormat_t destFormat,
                                                const int32_t padBeforeA[], const int32_t padAfterA[],
                                                const uint32_t foldA[], cudnnFoldingDirection_t direction) {
    if (!transformDesc)
        return NULL_ARGUMENT();
    if (nbDims > CUDNN_DIM_MAX || (unsigned)destFormat > CUDNN_TENSOR_NCHW_VECT_C)
        return NOT_SUPPORTED("more than 8 dimensions, or an unknown format");
    transformDesc->format = destFormat;
    transformDesc->direction = direction ? CUDNN_TRANSFORM_UNFOLD : CUDNN_TRANSFORM_FOLD;
    give_ints(transformDesc->before, padBeforeA, padBeforeA ? (int)nbDims : 0);
    give_ints(transformDesc->after, padAfterA, padAfterA ? (int)nbDims : 0);
    for (uint32_t axis = 2; foldA && axis < nbDims; axis++)
        transformDesc->fold[axis - 2] = foldA[axis - 2];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorTransformDescriptor(cudnnTensorTransformDescriptor_t transformDesc,
                                                uint32_t nbDimsRequested, cudnnTensorFormat_t *destFormat,
                                                int32_t padBeforeA[], int32_t padAfterA[], uint32_t foldA[],
                                                cudnnFoldingDirection_t *direction) {
    if (!transformDesc || nbDimsRequested > CUDNN_DIM_MAX)
        return BAD_PARAM("the descriptor is NULL, or more than 8 dimensions are asked for");
    GIVE(destFormat, transformDesc->format);
    GIVE(direction, transformDesc->direction);
    give_ints(padBeforeA, transformDesc->before, (int)nbDimsRequested);
    give_ints(padAfterA, transformDesc->after, (int)nbDimsRequested);
    for (uint32_t axis = 2; foldA && axis < nbDimsRequested; axis++)
        foldA[axis - 2] = transformDesc->fold[axis - 2];
    return CUDNN_STATUS_SUCCESS;
}

static int64_t fold_of(const struct cudnnTensorTransformStruct *settings, int axis) {
    return axis < 2 ? 1 : larger(1, settings->fold[axis - 2]);
}

/* At most 2^31, so that it cannot overflow. */
static int64_t phase_count(const struct cudnnTensorTransformStruct *settings, int rank) {
    int64_t phases = 1;
    for (int axis = 2; axis < rank; axis++)
        phases = smaller(phases * fold_of(settings, axis), (int64_t)INT_MAX + 1);
    return phases;
}

static struct view transformed_shape(struct call *call, const struct cudnnTensorTransformStruct *settings,
                                     const struct view *from) {
    struct view to = *from;
    int64_t phases = phase_count(settings, from->rank);
    bool folds = settings->direction == CUDNN_TRANSFORM_FOLD;
    if (!call_require(call, phases <= INT_MAX && (folds || from->dim[1] % phases == 0),
                      "the channels do not hold a whole number of phases"))
        return to;
    to.dim[1] /= folds ? 1 : phases;
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t fold = fold_of(settings, axis),
                padding = (int64_t)settings->before[axis] + settings->after[axis];
        to.dim[axis] = folds ? divide_up(to.dim[axis] + padding, fold) : to.dim[axis] * fold + padding;
    }
    if (call_require(call, to.dim[1] > 0 && to.dim[1] <= INT_MAX,
                     "the padding leaves no channels, or too many"))
        to.dim[1] *= folds ? phases : 1;
    return to;
}

cudnnStatus_t cudnnInitTransformDest(cudnnTensorTransformDescriptor_t transformDesc,
                                     cudnnTensorDescriptor_t srcDesc, cudnnTensorDescriptor_t destDesc,
                                     size_t *destSizeInBytes) {
    if (!transformDesc || !srcDesc || !destDesc || !destSizeInBytes)
        return NULL_ARGUMENT();
    struct call call = {.name = __func__};
    struct view to = transformed_shape(&call, transformDesc, &srcDesc->tensor.view);
    if (!call.status)
        call.status =
            tensor_set_dense(__func__, &destDesc->tensor, transformDesc->format, to.type, to.rank, to.dim);
    if (!call.status)
        *destSizeInBytes = tensor_bytes(&destDesc->tensor);
    return call.status;
}

/* Position i of the folded tensor's block is position i * fold + shift of the other. */
static void copy_phase(const struct transformation *job, int64_t phase, int64_t phases, double beta) {
    const struct cudnnTensorTransformStruct *settings = &job->settings;
    bool folds = settings->direction == CUDNN_TRANSFORM_FOLD;
    struct view folded = folds ? job->to : job->from, plain = folds ? job->from : job->to;
    int64_t block =
        smaller(folded.dim[1] / phases, plain.dim[1] + (folds ? 1 : -1) * (int64_t)settings->before[1]);
    if (block <= 0)
        return;
    view_narrow(&folded, 1, block * phase, block);
    for (int axis = plain.rank - 1; axis >= 0; axis--) {
        int64_t fold = fold_of(settings, axis), before = settings->before[axis];
        int64_t shift = phase % fold + (folds ? -before : before);
        int64_t extent = plain.dim[axis] + (folds ? smaller(0, settings->after[axis]) : 0);
        int64_t first = larger(0, divide_up(-shift, fold));
        int64_t size = smaller(folded.dim[axis], divide_up(extent - shift, fold)) - first;
        if (size <= 0)
            return;
        view_narrow(&folded, axis, first, size);
        view_narrow(&plain, axis, first * fold + shift, size);
        plain.stride[axis] *= size > 1 ? fold : 0;
        phase /= fold;
    }
    arithmetic_for(plain.type, folded.type)
        ->transform(folds ? &folded : &plain, folds ? &plain : &folded, job->alpha, beta);
}

static bool only_copies(const struct cudnnTensorTransformStruct *settings, int rank) {
    for (int axis = 0; axis < rank; axis++)
        if (settings->before[axis] || settings->after[axis])
            return false;
    return phase_count(settings, rank) == 1;
}

static enum operation_status run_transformation(const void *arguments) {
    const struct transformation *job = arguments;
    bool pads = !only_copies(&job->settings, job->to.rank);
    if (pads)
        arithmetic_for(job->to.type, job->to.type)
            ->transform(&job->to, &(struct view){.data = &(float){0}, .type = CUDNN_DATA_FLOAT}, 1,
                        job->beta);
    int64_t phases = phase_count(&job->settings, job->to.rank);
    for (int64_t phase = 0; phase < phases; phase++)
        copy_phase(job, phase, phases, pads ? 1 : job->beta);
    return OPERATION_DONE;
}

/* Splits the channels into three axes, at both tensors' vector widths, so that each layout is a set of
 * strides. */
static struct view split_channels(struct call *call, const struct tensor *tensor, int narrow, int wide) {
    struct tensor scalars = *tensor;
    struct view *view = &scalars.view;
    int width = vector_width(view->type);
    if (width == 1 && wide == 1)
        return call_shape(call, tensor);
    if (!call_support(
            call, (width == 1 || tensor->format == CUDNN_TENSOR_NCHW_VECT_C) && view->rank <= VIEW_RANK - 2,
            "a vector type outside NCHW_VECT_C, or in more than 6 dimensions"))
        return (struct view){0};
    view->type = scalar_type(view->type);
    int64_t vector_stride = view->stride[1] * width;
    for (int axis = 0; axis < view->rank; axis++)
        view->stride[axis] *= width;
    view_split(view, 1, narrow);
    view_split(view, 1, wide / narrow);
    view->stride[1] = vector_stride * (wide / width);
    view->stride[2] = width == wide ? narrow : vector_stride * (narrow / width);
    view->stride[3] = width > 1 ? 1 : vector_stride;
    return call_shape(call, &scalars);
}

static cudnnStatus_t submit_transformation(const char *function, cudnnHandle_t handle,
                                           const struct cudnnTensorTransformStruct *settings,
                                           const void *alpha, const struct tensor *from,
                                           const void *from_data, const void *beta, const struct tensor *to,
                                           void *to_data) {
    struct call call;
    call_begin(&call, function, handle);
    if (!call_require(&call, settings && from && to, "a descriptor is NULL"))
        return call.status;
    struct transformation job = {.settings = *settings};
    struct view expected = transformed_shape(&call, settings, &from->view);
    call_require(&call, view_same_shape(&expected, &to->view),
                 "the destination's dimensions are not those of the result");
    int widths[] = {vector_width(from->view.type), vector_width(to->view.type)};
    int narrow = (int)smaller(widths[0], widths[1]), wide = (int)larger(widths[0], widths[1]);
    call_support(&call, wide == 1 || only_copies(settings, CUDNN_DIM_MAX),
                 "padding or folding a vectorised tensor");
    job.alpha = call_factor(&call, alpha, from);
    job.beta = call_factor(&call, beta, from);
    job.from = split_channels(&call, from, narrow, wide);
    job.to = split_channels(&call, to, narrow, wide);
    call_view(&call, &job.from, from_data, ACCESS_READ);
    call_view(&call, &job.to, to_data, output_access(job.beta));
    return call_submit(&call, run_transformation, &job, sizeof job);
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t xDesc,
                                   const void *x, const void *beta, cudnnTensorDescriptor_t yDesc, void *y) {
    return submit_transformation(__func__, handle, &(struct cudnnTensorTransformStruct){0}, alpha,
                                 TENSOR(xDesc), x, beta, TENSOR(yDesc), y);
}

cudnnStatus_t cudnnTransformTensorEx(cudnnHandle_t handle, cudnnTensorTransformDescriptor_t transDesc,
                                     const void *alpha, cudnnTensorDescriptor_t srcDesc, const void *src,
                                     const void *beta, cudnnTensorDescriptor_t destDesc, void *dest) {
    return submit_transformation(__func__, handle, transDesc, alpha, TENSOR(srcDesc), src, beta,
                                 TENSOR(destDesc), dest);
}

cudnnStatus_t cudnnTransformFilter(cudnnHandle_t handle, cudnnTensorTransformDescriptor_t transDesc,
                                   const void *alpha, cudnnFilterDescriptor_t srcDesc, const void *src,
                                   const void *beta, cudnnFilterDescriptor_t destDesc, void *dest) {
    return submit_transformation(__func__, handle, transDesc, alpha, TENSOR(srcDesc), src, beta,
                                 TENSOR(destDesc), dest);
}

enum { FOLD_FILTER, PAD_DY, FOLD_DX, UNFOLD_DX, TRANSFORMS };

/* A strided convolution is one of stride 1 on folded tensors. Channels are padded towards a multiple of 8. */
static void plan_folding(const struct problem *problem, struct cudnnTensorTransformStruct *plans,
                         struct cudnnConvolutionStruct *folded) {
    const struct view *x = &problem->x->view, *w = &problem->w->view, *y = &problem->y->view;
    for (int i = 0; i < folded->rank; i++) {
        int axis = i + 2;
        int64_t stride = folded->stride[i], pad = folded->pad[i], lead = round_up(pad, stride) - pad;
        int64_t taps = divide_up(w->dim[axis] + lead, stride), extent = x->dim[axis];
        int64_t inputs = divide_up(smaller(extent, (y->dim[axis] - 1) * stride + w->dim[axis] - pad), stride);
        folded->pad[i] = (int)divide_up(pad, stride);
        folded->stride[i] = 1;
        plans[FOLD_FILTER].fold[i] = plans[FOLD_DX].fold[i] = plans[UNFOLD_DX].fold[i] = (uint32_t)stride;
        plans[FOLD_FILTER].before[axis] = (int)lead;
        plans[FOLD_FILTER].after[axis] = (int)(taps * stride - w->dim[axis] - lead);
        plans[PAD_DY].after[axis] = (int)(inputs + 2 * (int64_t)folded->pad[i] - taps + 1 - y->dim[axis]);
        plans[UNFOLD_DX].after[axis] = (int)(extent - inputs * stride);
        plans[FOLD_DX].after[axis] = (int)smaller(0, inputs * stride - extent);
    }
    int64_t phases = phase_count(&plans[FOLD_DX], x->rank);
    plans[FOLD_FILTER].after[0] = plans[PAD_DY].after[1] = (int)(round_up(w->dim[0], 8) - w->dim[0]);
    plans[FOLD_FILTER].after[1] = plans[FOLD_DX].after[1] =
        (int)(round_up(x->dim[1] * phases, 8) / phases - x->dim[1]);
    plans[UNFOLD_DX].after[1] = -plans[FOLD_DX].after[1];
    plans[UNFOLD_DX].direction = CUDNN_TRANSFORM_UNFOLD;
}

cudnnStatus_t cudnnGetFoldedConvBackwardDataDescriptors(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx, cudnnTensorFormat_t format,
    cudnnFilterDescriptor_t folded_w, cudnnTensorDescriptor_t padded_dy,
    cudnnConvolutionDescriptor_t folded_convolution, cudnnTensorDescriptor_t folded_dx,
    cudnnTensorTransformDescriptor_t fold_w, cudnnTensorTransformDescriptor_t pad_dy,
    cudnnTensorTransformDescriptor_t fold_dx, cudnnTensorTransformDescriptor_t unfold_dx) {
    struct call call;
    struct convolution_job job;
    struct problem problem = {PASS_DATA, convolution, TENSOR(dx), TENSOR(w), TENSOR(dy)};
    call_begin(&call, __func__, handle);
    convolution_plan(&call, &problem, &job);
    bool dilated = false;
    for (int axis = 0; axis < BOX_RANK; axis++)
        dilated |= job.convolution.window.dilation[axis] > 1;
    if (!call_require(&call,
                      convolution && w && dy && dx && folded_convolution && fold_w && pad_dy && fold_dx &&
                          unfold_dx,
                      "a descriptor is NULL") ||
        !call_support(&call, job.convolution.groups == 1 && !dilated, "folding with groups or dilation"))
        return call.status;
    struct cudnnTensorTransformStruct plans[TRANSFORMS] = {
        {.format = format}, {.format = format}, {.format = format}, {.format = format}};
    struct cudnnConvolutionStruct folded = *convolution;
    plan_folding(&problem, plans, &folded);
    const struct tensor *sources[] = {problem.w, problem.y, problem.x};
    struct tensor *results[] = {TENSOR(folded_w), TENSOR(padded_dy), TENSOR(folded_dx)};
    for (int i = FOLD_FILTER; i <= FOLD_DX; i++) {
        struct view shape = transformed_shape(&call, &plans[i], &sources[i]->view);
        if (!call.status)
            call.status = (i == FOLD_FILTER ? filter_set : tensor_set_dense)(
                __func__, results[i], format, shape.type, shape.rank, shape.dim);
    }
    if (!call.status) {
        *folded_convolution = folded;
        *fold_w = plans[FOLD_FILTER];
        *pad_dy = plans[PAD_DY];
        *fold_dx = plans[FOLD_DX];
        *unfold_dx = plans[UNFOLD_DX];
    }
    return call.status;
}
