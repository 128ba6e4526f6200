/* Runs a plan: binds the variant pack to a copy of the program, and submits that as one operation. */
#include "cpu/dnn/graph/program.h"
#include "cpu/parallel.h"

#include <stdlib.h>
#include <string.h>

struct products {
    const struct step *step;
    const struct view *views;
    atomic_bool out_of_memory;
};

/* A matrix product is a convolution with a window of 1: the rows of A are pixels, and B is the filter. */
static void product_task(void *context, size_t task, int worker) {
    struct products *products = context;
    (void)worker;
    struct view images[3];
    for (int i = 0; i < 3; i++) {
        struct view matrix = products->views[i];
        int rows = matrix.rank - 2;
        for (int64_t axis = rows - 1, rest = (int64_t)task; axis >= 0; axis--) {
            int64_t size = matrix.dim[axis];
            view_narrow(&matrix, (int)axis, rest % size, 1);
            rest /= size;
        }
        images[i] = view_permute(&matrix, 2, (int[]){rows + 1, rows});
        if (i < 2)
            view_raise_rank(&images[i], 0, 3);
        view_raise_rank(&images[i], 2, IMAGE_RANK);
    }
    const struct step *step = products->step;
    if (!convolve(&(struct convolution){.x = images[1],
                                        .w = images[2],
                                        .y = images[0],
                                        .window = window_of_one(),
                                        .groups = 1,
                                        .exact_integers = step->exact_integers,
                                        .alpha = step->alpha,
                                        .beta = step->beta}))
        products->out_of_memory = true;
}

static bool run_matmul(const struct step *step, const struct view *views) {
    struct products products = {step, views, false};
    struct view batch = views[0];
    batch.rank -= 2;
    size_t count = (size_t)view_count(&batch);
    /* With few products, the threads share each one instead. */
    if (count >= 4 * (size_t)parallel_workers())
        parallel_for(count, product_task, &products);
    else
        for (size_t i = 0; i < count; i++)
            product_task(&products, i, 0);
    return !products.out_of_memory;
}

static bool run_step(const struct step *step, struct view *views) {
    if (step->kind == STEP_DEQUANTIZE) {
        run_dequantization(step, views);
        return true;
    }
    if (step->kind == STEP_MATMUL)
        return run_matmul(step, views);
    if (step->kind == STEP_CONVOLUTION)
        return convolve(&(struct convolution){.pass = step->pass,
                                              .x = views[step->pass == PASS_DATA ? 0 : 1],
                                              .w = views[step->pass == PASS_FILTER ? 0
                                                         : step->pass == PASS_DATA ? 1
                                                                                   : 2],
                                              .y = views[step->pass == PASS_FORWARD ? 0 : 2],
                                              .window = step->window,
                                              .groups = step->groups,
                                              .flip = step->flip,
                                              .exact_integers = step->exact_integers,
                                              .alpha = step->alpha,
                                              .beta = step->beta});
    if (step->kind == STEP_REDUCTION)
        return !run_reduction(&(struct reduction){.kind = step->reduction,
                                                  .squares = step->squares,
                                                  .in = views[1],
                                                  .out = views[0],
                                                  .alpha = step->alpha});
    for (int axis = 0; step->function.mode == CUDNN_POINTWISE_GEN_INDEX && axis < views[1].rank; axis++)
        views[1].stride[axis] = axis == step->axis;
    return !run_pointwise(&(struct pointwise){step->function,
                                              views[0],
                                              {views[1], views[2], views[3]},
                                              {step->scale[0], step->scale[1]},
                                              step->alpha,
                                              step->beta});
}

static struct view operand_view(const struct program *program, const struct step *step, int index,
                                int64_t first) {
    const struct step_operand *operand = &step->operands[index];
    struct graph_tensor *tensor = &program_tensors(program)[operand->tensor];
    struct view view = operand->view;
    if (!view.rank)
        return view;
    view.data = tensor->home == HOME_DEVICE       ? tensor->view.data
                : tensor->home == HOME_HOST_VALUE ? (void *)&tensor->value
                                                  : (char *)program->workspace + tensor->workspace_offset;
    view.data = view_at(&view, operand->offset);
    if (program->batch && follows_batch(step, index))
        view_narrow(&view, 0, tensor->home == HOME_DEVICE ? first : 0,
                    smaller(program->slice, program->batch - first));
    return view;
}

static enum operation_status run_program(const void *arguments) {
    const struct program *program = arguments;
    for (int64_t first = 0; first < larger(program->batch, 1); first += program->slice) {
        for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
            struct view views[STEP_OPERANDS];
            for (int i = 0; i < STEP_OPERANDS; i++)
                views[i] = operand_view(program, step, i, first);
            if (!run_step(step, views))
                return OPERATION_NO_MEMORY;
        }
    }
    return OPERATION_DONE;
}

static void *packed_pointer(struct call *call, const struct node *pack, const struct graph_tensor *tensor) {
    const struct attribute *uids = node_list(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    void *pointer = NULL;
    for (int64_t i = 0; !pointer && i < uids->count; i++)
        if (uids->values[i].integer == tensor->uid)
            pointer = node_list(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->values[i].pointer;
    call_check(call, pointer, CUDNN_STATUS_BAD_PARAM_NULL_POINTER,
               "the variant pack has no pointer for a tensor");
    size_t size = element_size(tensor->view.type);
    call_check(call,
               (uintptr_t)pointer % (size                                           ? size
                                     : tensor->view.type >= CUDNN_DATA_COMPLEX_FP32 ? 8
                                                                                    : 1) ==
                   0,
               CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER, "a data pointer is not aligned to its type");
    return call->status ? NULL : pointer;
}

static size_t bind(struct call *call, struct program *program, const struct node *pack,
                   struct operand *operands) {
    struct graph_tensor *tensors = program_tensors(program);
    size_t count = 0;
    for (struct graph_tensor *tensor = tensors; tensor < tensors + program->tensor_count; tensor++) {
        void *pointer = tensor->home == HOME_WORKSPACE ? NULL : packed_pointer(call, pack, tensor);
        if (pointer && tensor->home == HOME_HOST_VALUE) {
            memcpy(&tensor->value, pointer, (size_t)tensor->bytes);
        } else if (pointer) {
            bool replaced = !tensor->read && view_is_dense(&tensor->view);
            tensor->view.data = pointer;
            operands[count++] = (struct operand){&tensor->view.data, (size_t)tensor->bytes,
                                                 tensor->producer < 0 ? ACCESS_READ
                                                 : replaced           ? ACCESS_WRITE
                                                                      : ACCESS_UPDATE,
                                                 0, 0};
        }
    }
    const struct attribute *workspace = node_list(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    program->workspace = workspace->count ? workspace->values[0].pointer : NULL;
    call_require(call,
                 !program->workspace_bytes || (program->workspace && (uintptr_t)program->workspace % 8 == 0),
                 "the plan needs a workspace, aligned to 8 bytes");
    operands[count++] =
        (struct operand){&program->workspace, (size_t)program->workspace_bytes, ACCESS_UPDATE, 0, 0};
    return count;
}

static const struct node *finalized(struct call *call, const struct backend_descriptor *descriptor,
                                    cudnnBackendDescriptorType_t type) {
    bool valid = descriptor && descriptor->node->type == type && descriptor->node->finalized;
    return call_require(call, valid,
                        "the plan or the variant pack is NULL, of another kind, or not finalized")
               ? descriptor->node
               : NULL;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
    struct call call;
    call_begin(&call, __func__, handle);
    const struct node *plan = finalized(&call, executionPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    const struct node *pack = finalized(&call, variantPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    if (!plan || !pack)
        return call.status;
    const struct program *source =
        configuration_program(node_child(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
    size_t size = program_size(source->step_count, source->tensor_count);
    struct program *program = malloc(size + ((size_t)source->tensor_count + 1) * sizeof(struct operand));
    if (!program)
        return status_of_operation(__func__, OPERATION_NO_MEMORY);
    memcpy(program, source, size);
    struct operand *operands = (struct operand *)((char *)program + size);
    struct operation operation = {
        __func__, call.stream, run_program, program, size, operands, bind(&call, program, pack, operands),
        false};
    if (!call.status)
        call.status = status_of_operation(__func__, operation_submit(&operation));
    free(program);
    return call.status;
}
