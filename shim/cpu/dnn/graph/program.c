/* Joins the lowered operations: matches their tensors, orders them and places the virtual tensors. */
#include "cpu/dnn/graph/program.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STEPS (4 * MOST_ITEMS)
#define WORKSPACE_ALIGNMENT 64
#define SLICE_BYTES (8 << 20)

static bool make_room(struct builder *builder, void *array_field, int count, int *room, size_t size) {
    if (!call_support(builder->call, count < MOST_STEPS, "a graph of more than 4096 steps or tensors"))
        return false;
    if (count < *room)
        return true;
    void *array;
    memcpy(&array, array_field, sizeof array);
    array = realloc(array, (size_t)(2 * count + 4) * size);
    if (!array) {
        builder->call->status = status_of_operation(builder->call->name, OPERATION_NO_MEMORY);
        return false;
    }
    memcpy(array_field, &array, sizeof array);
    *room = 2 * count + 4;
    return true;
}

static int64_t element_bits(cudnnDataType_t type) {
    switch (type) {
    case CUDNN_DATA_INT4:
    case CUDNN_DATA_UINT4:
    case CUDNN_DATA_FP4_E2M1: return 4;
    case CUDNN_DATA_FP8_E8M0: return 8;
    case CUDNN_DATA_COMPLEX_FP32: return 64;
    case CUDNN_DATA_COMPLEX_FP64: return 128;
    default: return 8 * (int64_t)element_size(type);
    }
}

/* Strides of a virtual tensor are ours to choose: dense, with axis 0 outermost. */
static struct step_operand add_tensor(struct builder *builder, struct graph_tensor tensor) {
    if (tensor.home == HOME_WORKSPACE)
        view_pack(&tensor.view, tensor.view.rank > 3 && view_is_channels_last(&tensor.view));
    tensor.bytes = divide_up(view_span(&tensor.view) * element_bits(tensor.view.type), 8);
    tensor.producer = -1;
    int index = 0;
    for (; index < builder->tensor_count; index++) {
        const struct graph_tensor *known = &builder->tensors[index];
        if (!tensor.named || !known->named || known->uid != tensor.uid)
            continue;
        if (!call_require(builder->call,
                          known->home == tensor.home && known->view.type == tensor.view.type &&
                              view_same_shape(&known->view, &tensor.view) && known->bytes == tensor.bytes,
                          "two different tensors have one id"))
            return (struct step_operand){0};
        return (struct step_operand){.tensor = index, .view = known->view};
    }
    if (!make_room(builder, &builder->tensors, index, &builder->tensor_room, sizeof tensor))
        return (struct step_operand){0};
    builder->tensors[builder->tensor_count++] = tensor;
    return (struct step_operand){.tensor = index, .view = tensor.view};
}

struct step_operand builder_operand(struct builder *builder, const struct node *node) {
    struct call *call = builder->call;
    if (!call_require(call, node, "the operation lacks a tensor that it needs"))
        return (struct step_operand){0};
    const struct attribute *dims = node_list(node, CUDNN_ATTR_TENSOR_DIMENSIONS);
    const struct attribute *strides = node_list(node, CUDNN_ATTR_TENSOR_STRIDES);
    struct graph_tensor tensor = {.uid = node_integer(node, CUDNN_ATTR_TENSOR_UNIQUE_ID), .named = true};
    struct view *view = &tensor.view;
    view->type = (cudnnDataType_t)node_integer(node, CUDNN_ATTR_TENSOR_DATA_TYPE);
    tensor.home = node_integer(node, CUDNN_ATTR_TENSOR_IS_VIRTUAL)    ? HOME_WORKSPACE
                  : node_integer(node, CUDNN_ATTR_TENSOR_IS_BY_VALUE) ? HOME_HOST_VALUE
                                                                      : HOME_DEVICE;
    call_support(call, dims->count <= VIEW_RANK, "a tensor of more than 8 dimensions");
    for (; !call->status && view->rank < dims->count; view->rank++) {
        int64_t dim = dims->values[view->rank].integer;
        call_check(call, dim > 0, CUDNN_STATUS_NOT_SUPPORTED_SHAPE, "a tensor with no elements");
        view->dim[view->rank] = dim;
        view->stride[view->rank] = dim > 1 ? strides->values[view->rank].integer : 0;
    }
    call_check(call, view_within_limit(view), CUDNN_STATUS_NOT_SUPPORTED_SHAPE,
               "a tensor of more than 2^46 elements");
    call_check(
        call, element_bits(view->type) && (view->type != CUDNN_DATA_BOOLEAN || tensor.home == HOME_WORKSPACE),
        CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "a tensor of bits, or of an unknown type");
    call_check(call,
               node_integer(node, CUDNN_ATTR_TENSOR_VECTOR_COUNT) == 1 &&
                   !node_integer(node, CUDNN_ATTR_TENSOR_REORDERING_MODE),
               CUDNN_STATUS_NOT_SUPPORTED_LAYOUT, "a vectorised or reordered tensor in a graph");
    if (call->status ||
        !call_support(call,
                      tensor.home != HOME_HOST_VALUE || (view_count(view) == 1 && element_size(view->type)),
                      "a tensor passed by value that is not one real number"))
        return (struct step_operand){0};
    return add_tensor(builder, tensor);
}

struct step_operand builder_temporary(struct builder *builder, const struct view *shape,
                                      cudnnDataType_t type) {
    struct graph_tensor tensor = {.home = HOME_WORKSPACE, .view = *shape};
    tensor.view.type = type;
    return builder->call->status ? (struct step_operand){0} : add_tensor(builder, tensor);
}

void builder_add(struct builder *builder, const struct step *step) {
    struct call *call = builder->call;
    for (int i = 0; i < STEP_OPERANDS && step->operands[i].view.rank; i++) {
        cudnnDataType_t type = step->operands[i].view.type;
        call_check(call,
                   element_size(type) || (step->kind == STEP_DEQUANTIZE && i > 0 && element_bits(type) <= 8),
                   CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
                   "complex numbers outside a product, or packed ones outside block scaling");
    }
    if (!make_room(builder, &builder->steps, builder->step_count, &builder->step_room, sizeof *step))
        return;
    struct graph_tensor *output = &builder->tensors[step->operands[0].tensor];
    call_require(call, output->home != HOME_HOST_VALUE, "an output is passed by value");
    call_check(call, output->producer < 0 || output->producer == builder->operation,
               CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN, "two operations that write one tensor");
    call_support(call, output->home != HOME_WORKSPACE || output->producer >= 0 || step->beta == 0,
                 "a beta on a virtual tensor");
    output->producer = builder->operation;
    output->read |= step->beta != 0;
    for (int i = 1; i < STEP_OPERANDS && step->operands[i].view.rank; i++)
        builder->tensors[step->operands[i].tensor].read = true;
    builder->steps[builder->step_count] = *step;
    builder->steps[builder->step_count++].operation = builder->operation;
}

struct ordering {
    const struct builder *builder;
    struct program *program;
    int first_step[MOST_ITEMS + 1];
    enum { UNSEEN, WAITING, PLACED } state[MOST_ITEMS];
};

/* Places an operation's steps after those of the operations that it reads from. */
static void place_operation(struct ordering *ordering, int operation) {
    const struct builder *builder = ordering->builder;
    if (ordering->state[operation] == PLACED ||
        !call_require(builder->call, ordering->state[operation] == UNSEEN, "the graph has a cycle"))
        return;
    ordering->state[operation] = WAITING;
    int first = ordering->first_step[operation], end = ordering->first_step[operation + 1];
    for (const struct step *step = builder->steps + first; step < builder->steps + end; step++) {
        for (int i = 1; i < STEP_OPERANDS && step->operands[i].view.rank; i++) {
            const struct graph_tensor *input = &builder->tensors[step->operands[i].tensor];
            bool own = input->producer == operation;
            call_require(builder->call,
                         input->home != HOME_WORKSPACE || (input->producer >= 0 && !(own && input->named)),
                         "no other operation writes a virtual tensor that is read");
            if (input->producer >= 0 && !own)
                place_operation(ordering, input->producer);
        }
    }
    for (int i = first; i < end; i++)
        ordering->program->steps[ordering->program->step_count++] = builder->steps[i];
    ordering->state[operation] = PLACED;
}

/* The size of axis 0 if every step treats the items along it separately, or else 0. */
static int64_t separable_batch(const struct program *program) {
    const struct graph_tensor *tensors = program_tensors(program);
    int64_t batch = program->steps[0].operands[0].view.dim[0];
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (tensors[step->operands[0].tensor].view.dim[0] != batch || step->pass == PASS_FILTER ||
            step->kind == STEP_DEQUANTIZE || (step->kind == STEP_MATMUL && step->operands[0].view.rank < 3) ||
            (step->function.mode == CUDNN_POINTWISE_GEN_INDEX && step->axis == 0))
            return 0;
        for (int i = 0; i < STEP_OPERANDS && step->operands[i].view.rank; i++)
            if (follows_batch(step, i) ? step->operands[i].view.dim[0] != batch
                                       : tensors[step->operands[i].tensor].producer >= 0)
                return 0;
    }
    return batch;
}

/* Virtual tensors live in the workspace. Running the batch in slices keeps that small, and in the cache. */
static void place_virtual_tensors(struct call *call, struct program *program) {
    struct graph_tensor *tensors = program_tensors(program), *end = tensors + program->tensor_count;
    double total = 0;
    for (struct graph_tensor *tensor = tensors; tensor < end; tensor++)
        total += tensor->home == HOME_WORKSPACE ? (double)tensor->bytes : 0;
    if (!call_support(call, total <= VIEW_LIMIT, "virtual tensors of more than 2^46 bytes"))
        return;
    program->batch = total > SLICE_BYTES ? separable_batch(program) : 0;
    program->slice = larger(1, (int64_t)((double)program->batch * SLICE_BYTES / (total + 1)));
    for (struct graph_tensor *tensor = tensors; tensor < end; tensor++) {
        if (tensor->home != HOME_WORKSPACE)
            continue;
        int64_t bytes = program->batch ? tensor->bytes / program->batch * program->slice : tensor->bytes;
        tensor->workspace_offset = program->workspace_bytes;
        program->workspace_bytes += round_up(bytes, WORKSPACE_ALIGNMENT);
    }
}

static struct program *link_program(struct ordering *ordering, int operations) {
    const struct builder *builder = ordering->builder;
    struct program *program = ordering->program =
        calloc(1, program_size(builder->step_count, builder->tensor_count));
    if (!program) {
        builder->call->status = status_of_operation(builder->call->name, OPERATION_NO_MEMORY);
        return NULL;
    }
    for (int operation = 0; operation < operations; operation++)
        place_operation(ordering, operation);
    for (; !builder->call->status && program->tensor_count < builder->tensor_count; program->tensor_count++)
        program_tensors(program)[program->tensor_count] = builder->tensors[program->tensor_count];
    if (!builder->call->status)
        place_virtual_tensors(builder->call, program);
    if (!builder->call->status)
        return program;
    free(program);
    return NULL;
}

struct program *program_build(struct call *call, const union value *operations, int count, bool whole) {
    struct builder builder = {.call = call};
    struct ordering ordering = {.builder = &builder};
    for (; !call->status && builder.operation < count; builder.operation++) {
        lower_operation(&builder, operations[builder.operation].node);
        ordering.first_step[builder.operation + 1] = builder.step_count;
    }
    struct program *program = whole && !call->status ? link_program(&ordering, count) : NULL;
    free(builder.steps);
    free(builder.tensors);
    return program;
}
