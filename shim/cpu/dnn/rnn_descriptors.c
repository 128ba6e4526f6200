/* The descriptors of a recurrent network and its data, and the layout of its weights, which is NVIDIA's. */
#include "cpu/dnn/rnn.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STEPS 65535

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t *rnnDesc) {
    return create_descriptor(__func__, rnnDesc, sizeof **rnnDesc, NULL);
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t rnnDesc) {
    return destroy_descriptor(rnnDesc);
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t algo,
                                       cudnnRNNMode_t cellMode, cudnnRNNBiasMode_t biasMode,
                                       cudnnDirectionMode_t dirMode, cudnnRNNInputMode_t inputMode,
                                       cudnnDataType_t dataType, cudnnDataType_t mathPrec,
                                       cudnnMathType_t mathType, int32_t inputSize, int32_t hiddenSize,
                                       int32_t projSize, int32_t numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc, uint32_t auxFlags) {
    if (!rnnDesc || (unsigned)algo >= CUDNN_RNN_ALGO_COUNT || (unsigned)cellMode > CUDNN_GRU ||
        (unsigned)biasMode > CUDNN_RNN_SINGLE_REC_BIAS || (unsigned)dirMode > CUDNN_BIDIRECTIONAL ||
        (unsigned)inputMode > CUDNN_SKIP_INPUT || (unsigned)mathType > CUDNN_FMA_MATH ||
        auxFlags & ~CUDNN_RNN_PADDED_IO_ENABLED)
        return BAD_PARAM("the descriptor is NULL, or a mode or flag is unknown");
    if (inputSize < 1 || hiddenSize < 1 || projSize < 1 || numLayers < 1)
        return BAD_PARAM("a size or the number of layers is not positive");
    bool widened = element_size(dataType) == 2 && mathPrec == CUDNN_DATA_FLOAT;
    if (!element_is_floating(dataType) || (mathPrec != dataType && !widened))
        return NOT_SUPPORTED("this precision for this data type");
    if (projSize > hiddenSize || (projSize < hiddenSize && cellMode != CUDNN_LSTM))
        return NOT_SUPPORTED("a projection that widens, or on a cell other than LSTM");
    if (16. * numLayers * hiddenSize * (inputSize + 4. * hiddenSize) > VIEW_LIMIT)
        return NOT_SUPPORTED("a network of more than 2^46 weights");
    *rnnDesc = (struct cudnnRNNStruct){
        algo,        cellMode,  biasMode,      inputMode,         dataType,        mathPrec,
        mathType,    inputSize, hiddenSize,    projSize,          numLayers,       dirMode + 1,
        dropoutDesc, auxFlags,  rnnDesc->clip, rnnDesc->clip_nan, rnnDesc->lowest, rnnDesc->highest};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t *algo,
                                       cudnnRNNMode_t *cellMode, cudnnRNNBiasMode_t *biasMode,
                                       cudnnDirectionMode_t *dirMode, cudnnRNNInputMode_t *inputMode,
                                       cudnnDataType_t *dataType, cudnnDataType_t *mathPrec,
                                       cudnnMathType_t *mathType, int32_t *inputSize, int32_t *hiddenSize,
                                       int32_t *projSize, int32_t *numLayers,
                                       cudnnDropoutDescriptor_t *dropoutDesc, uint32_t *auxFlags) {
    struct call call = {.name = __func__};
    if (!rnn_check(&call, rnnDesc))
        return call.status;
    GIVE(algo, rnnDesc->algorithm);
    GIVE(cellMode, rnnDesc->cell);
    GIVE(biasMode, rnnDesc->bias);
    GIVE(dirMode, (cudnnDirectionMode_t)(rnnDesc->directions - 1));
    GIVE(inputMode, rnnDesc->input_mode);
    GIVE(dataType, rnnDesc->type);
    GIVE(mathPrec, rnnDesc->precision);
    GIVE(mathType, rnnDesc->math_type);
    GIVE(inputSize, (int32_t)rnnDesc->inputs);
    GIVE(hiddenSize, (int32_t)rnnDesc->hidden);
    GIVE(projSize, (int32_t)rnnDesc->outputs);
    GIVE(numLayers, (int32_t)rnnDesc->layers);
    GIVE(dropoutDesc, rnnDesc->dropout);
    GIVE(auxFlags, rnnDesc->flags);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_clip(const char *function, cudnnRNNDescriptor_t rnn, cudnnRNNClipMode_t mode,
                              cudnnNanPropagation_t nan, double lowest, double highest) {
    if (!rnn || !(lowest <= highest))
        return refuse(function, CUDNN_STATUS_BAD_PARAM,
                      "the descriptor is NULL, or the bounds are not in order");
    rnn->clip = mode;
    rnn->clip_nan = nan;
    rnn->lowest = lowest;
    rnn->highest = highest;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNSetClip_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t clipMode,
                                 cudnnNanPropagation_t clipNanOpt, double lclip, double rclip) {
    return set_clip(__func__, rnnDesc, clipMode, clipNanOpt, lclip, rclip);
}

cudnnStatus_t cudnnRNNSetClip_v9(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t clipMode, double lclip,
                                 double rclip) {
    return set_clip(__func__, rnnDesc, clipMode, CUDNN_PROPAGATE_NAN, lclip, rclip);
}

cudnnStatus_t cudnnRNNGetClip_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t *clipMode,
                                 cudnnNanPropagation_t *clipNanOpt, double *lclip, double *rclip) {
    if (!rnnDesc)
        return NULL_ARGUMENT();
    GIVE(clipMode, rnnDesc->clip);
    GIVE(clipNanOpt, rnnDesc->clip_nan);
    GIVE(lclip, rnnDesc->lowest);
    GIVE(rclip, rnnDesc->highest);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNGetClip_v9(cudnnRNNDescriptor_t rnnDesc, cudnnRNNClipMode_t *clipMode, double *lclip,
                                 double *rclip) {
    return cudnnRNNGetClip_v8(rnnDesc, clipMode, NULL, lclip, rclip);
}

bool rnn_check(struct call *call, const struct cudnnRNNStruct *rnn) {
    return call_require(call, rnn, "the network's descriptor is NULL") &&
           call_check(call, rnn->outputs, CUDNN_STATUS_NOT_INITIALIZED,
                      "the network's descriptor was never set");
}

/* Every algorithm means the same code here, so there is nothing to compile. */
cudnnStatus_t cudnnBuildRNNDynamic(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int miniBatch) {
    struct call call;
    call_begin(&call, __func__, handle);
    rnn_check(&call, rnnDesc);
    call_require(&call, miniBatch > 0, "the batch is not positive");
    return call.status;
}

static int64_t place(int64_t *next, int64_t size) {
    *next += size;
    return size ? *next - size : -1;
}

static struct unit_weights place_matrices(const struct cudnnRNNStruct *rnn, bool first_layer, int64_t *next) {
    int64_t rows = rnn_gates(rnn) * rnn->hidden;
    struct unit_weights weights = {.inputs = first_layer ? rnn->inputs : rnn->directions * rnn->outputs};
    weights.input =
        place(next, first_layer && rnn->input_mode == CUDNN_SKIP_INPUT ? 0 : rows * weights.inputs);
    weights.recurrent = place(next, rows * rnn->outputs);
    weights.projection = place(next, rnn->outputs < rnn->hidden ? rnn->outputs * rnn->hidden : 0);
    return weights;
}

/* The matrices of all units come first, then all the biases. */
static int64_t matrices_before(const struct cudnnRNNStruct *rnn, int64_t unit) {
    int64_t first = 0, later = 0;
    place_matrices(rnn, true, &first);
    place_matrices(rnn, false, &later);
    return smaller(unit, rnn->directions) * first + larger(0, unit - rnn->directions) * later;
}

static int64_t biases_before(const struct cudnnRNNStruct *rnn, int64_t unit) {
    int64_t vectors = rnn->bias == CUDNN_RNN_DOUBLE_BIAS ? 2 : rnn->bias != CUDNN_RNN_NO_BIAS;
    return matrices_before(rnn, rnn->layers * rnn->directions) +
           unit * vectors * rnn_gates(rnn) * rnn->hidden;
}

struct unit_weights rnn_unit_weights(const struct cudnnRNNStruct *rnn, int64_t unit) {
    int64_t next = matrices_before(rnn, unit), rows = rnn_gates(rnn) * rnn->hidden;
    struct unit_weights weights = place_matrices(rnn, unit < rnn->directions, &next);
    bool both = rnn->bias == CUDNN_RNN_DOUBLE_BIAS;
    next = biases_before(rnn, unit);
    weights.input_bias = place(&next, both || rnn->bias == CUDNN_RNN_SINGLE_INP_BIAS ? rows : 0);
    weights.recurrent_bias = place(&next, both || rnn->bias == CUDNN_RNN_SINGLE_REC_BIAS ? rows : 0);
    return weights;
}

int64_t rnn_weight_count(const struct cudnnRNNStruct *rnn) {
    return biases_before(rnn, rnn->layers * rnn->directions);
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, size_t *size) {
    struct call call;
    call_begin(&call, __func__, handle);
    if (rnn_check(&call, rnnDesc) && call_require(&call, size, "the address for the size is NULL"))
        *size = (size_t)rnn_weight_count(rnnDesc) * element_size(rnnDesc->type);
    return call.status;
}

/* Describes the matrix of one gate, out of those that start at `first`. */
static void give_weights(struct call *call, cudnnDataType_t type, const void *space, size_t space_size,
                         int64_t first, int64_t gate, int64_t rows, int64_t columns,
                         cudnnTensorDescriptor_t descriptor, void **address) {
    size_t size = element_size(type), offset = (size_t)(first + gate * rows * columns) * size;
    if (first < 0) {
        GIVE(address, NULL);
        GIVE(descriptor, (struct cudnnTensorStruct){0});
    } else if (call_check(call, offset + (size_t)(rows * columns) * size <= space_size,
                          CUDNN_STATUS_INVALID_VALUE, "the weight space is too small")) {
        /* Callers pass NULL to learn the offsets, so this is not pointer arithmetic. */
        GIVE(address, (void *)((uintptr_t)space + offset));
        if (descriptor)
            call->status = tensor_set_dense(call->name, &descriptor->tensor, CUDNN_TENSOR_NCHW, type, 3,
                                            (int64_t[]){1, rows, columns});
    }
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int32_t pseudoLayer,
                                      size_t size, const void *space, int32_t linLayerID,
                                      cudnnTensorDescriptor_t mDesc, void **mAddr,
                                      cudnnTensorDescriptor_t bDesc, void **bAddr) {
    struct call call;
    call_begin(&call, __func__, handle);
    if (!rnn_check(&call, rnnDesc) ||
        !call_require(&call,
                      pseudoLayer >= 0 && pseudoLayer < rnnDesc->layers * rnnDesc->directions &&
                          linLayerID >= 0 && linLayerID <= 2 * rnn_gates(rnnDesc),
                      "the network has no such layer or matrix"))
        return call.status;
    struct unit_weights weights = rnn_unit_weights(rnnDesc, pseudoLayer);
    int64_t part = linLayerID / rnn_gates(rnnDesc), gate = linLayerID % rnn_gates(rnnDesc);
    const struct {
        int64_t matrix, rows, columns, bias;
    } parts[] = {{weights.input, rnnDesc->hidden, weights.inputs, weights.input_bias},
                 {weights.recurrent, rnnDesc->hidden, rnnDesc->outputs, weights.recurrent_bias},
                 {weights.projection, rnnDesc->outputs, rnnDesc->hidden, -1}};
    give_weights(&call, rnnDesc->type, space, size, parts[part].matrix, gate, parts[part].rows,
                 parts[part].columns, mDesc, mAddr);
    give_weights(&call, rnnDesc->type, space, size, parts[part].bias, gate, rnnDesc->hidden, 1, bDesc, bAddr);
    return call.status;
}

cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t *rnnDataDesc) {
    return create_descriptor(__func__, rnnDataDesc, sizeof **rnnDataDesc, NULL);
}

cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc) {
    if (rnnDataDesc)
        free(rnnDataDesc->lengths);
    return destroy_descriptor(rnnDataDesc);
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc, cudnnDataType_t dataType,
                                        cudnnRNNDataLayout_t layout, int maxSeqLength, int batchSize,
                                        int vectorSize, const int seqLengthArray[], void *paddingFill) {
    if (!rnnDataDesc || !seqLengthArray || (unsigned)layout > CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED ||
        maxSeqLength < 1 || batchSize < 1 || vectorSize < 1)
        return BAD_PARAM("an argument is NULL, the layout is unknown, or a size is not positive");
    if (!element_is_floating(dataType) || maxSeqLength > MOST_STEPS ||
        (double)maxSeqLength * batchSize * vectorSize > VIEW_LIMIT)
        return NOT_SUPPORTED("integer data, more than 65535 steps, or more than 2^46 elements");
    for (int i = 0; i < batchSize; i++) {
        int length = seqLengthArray[i];
        if (length < 0 || length > maxSeqLength)
            return BAD_PARAM("a sequence's length is negative or above the maximum");
        if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED &&
            (i ? length > seqLengthArray[i - 1] : length < maxSeqLength))
            return BAD_PARAM("packed sequences must fall in length, starting at the maximum");
    }
    int *lengths = malloc((size_t)batchSize * sizeof *lengths);
    if (!lengths)
        return status_of_operation(__func__, OPERATION_NO_MEMORY);
    give_ints(lengths, seqLengthArray, batchSize);
    free(rnnDataDesc->lengths);
    *rnnDataDesc = (struct cudnnRNNDataStruct){dataType,
                                               layout,
                                               maxSeqLength,
                                               batchSize,
                                               vectorSize,
                                               paddingFill != NULL,
                                               paddingFill ? element_get(dataType, paddingFill) : 0,
                                               lengths};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc, cudnnDataType_t *dataType,
                                        cudnnRNNDataLayout_t *layout, int *maxSeqLength, int *batchSize,
                                        int *vectorSize, int arrayLengthRequested, int seqLengthArray[],
                                        void *paddingFill) {
    if (!rnnDataDesc || !dataType || !layout || !maxSeqLength || !batchSize || !vectorSize || !paddingFill ||
        arrayLengthRequested < 0 || (arrayLengthRequested && !seqLengthArray))
        return NULL_ARGUMENT();
    *dataType = rnnDataDesc->type;
    *layout = rnnDataDesc->layout;
    *maxSeqLength = rnnDataDesc->steps;
    *batchSize = rnnDataDesc->batch;
    *vectorSize = rnnDataDesc->width;
    for (int i = 0; i < arrayLengthRequested; i++)
        seqLengthArray[i] = i < rnnDataDesc->batch ? rnnDataDesc->lengths[i] : 0;
    if (rnnDataDesc->fills)
        element_set(rnnDataDesc->type, paddingFill, rnnDataDesc->fill);
    return CUDNN_STATUS_SUCCESS;
}
