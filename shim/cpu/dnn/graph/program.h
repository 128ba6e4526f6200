/* An operation graph, lowered to a list of steps that run one after another. */
#ifndef CUDASHIM_CPU_DNN_GRAPH_PROGRAM_H
#define CUDASHIM_CPU_DNN_GRAPH_PROGRAM_H

#include "cpu/dnn/convolve.h"
#include "cpu/dnn/graph/node.h"

#define STEP_OPERANDS 4

enum home { HOME_DEVICE, HOME_HOST_VALUE, HOME_WORKSPACE };

struct graph_tensor {
    int64_t uid;
    bool named; /* false for a temporary of the lowering */
    enum home home;
    struct view view;
    int64_t bytes, workspace_offset;
    int producer; /* the operation that writes it, or -1 */
    bool read;
    double value; /* the bytes of a scalar that was passed by value */
};

/* A tensor or a part of it. The view has no data until the step runs. */
struct step_operand {
    int tensor;
    int64_t offset; /* in elements of the view */
    struct view view;
};

enum step_kind { STEP_POINTWISE, STEP_REDUCTION, STEP_MATMUL, STEP_CONVOLUTION, STEP_DEQUANTIZE };

/* Operand 0 is the output. A convolution's inputs are its two others of x, w and y, in that order. */
struct step {
    enum step_kind kind;
    int operation;
    struct step_operand operands[STEP_OPERANDS];
    double alpha, beta, scale[2];
    struct function function;
    int axis;
    cudnnReduceTensorOp_t reduction;
    bool squares, exact_integers, flip, signed_scales;
    enum pass pass;
    struct window window;
    int64_t groups, block[VIEW_RANK];
};

/* One flat block, so that a copy of it can be an operation's arguments: the steps, then the tensors. */
struct program {
    int step_count, tensor_count;
    int64_t workspace_bytes;
    int64_t batch, slice; /* if batch is not 0, the steps run on `slice` items of axis 0 at a time */
    void *workspace;
    struct step steps[];
};

static inline struct graph_tensor *program_tensors(const struct program *program) {
    return (struct graph_tensor *)(program->steps + program->step_count);
}

static inline size_t program_size(int steps, int tensors) {
    return sizeof(struct program) + (size_t)steps * sizeof(struct step) +
           (size_t)tensors * sizeof(struct graph_tensor);
}

/* Whether an operand is cut along axis 0 when the program runs in slices. */
static inline bool follows_batch(const struct step *step, int operand) {
    return step->kind != STEP_CONVOLUTION || operand != (step->pass == PASS_FORWARD ? 2 : 1);
}

/* Returns a block from malloc, or NULL. Unless `whole`, the operations are only checked one by one. */
struct program *program_build(struct call *call, const union value *operations, int count, bool whole);
const struct program *configuration_program(const struct node *configuration);

/* What lowering an operation needs. After a failed check they return absent operands and add nothing. */
struct builder {
    struct call *call;
    int operation;
    int step_count, step_room, tensor_count, tensor_room;
    struct step *steps;
    struct graph_tensor *tensors;
};

struct step_operand builder_operand(struct builder *builder, const struct node *tensor);
struct step_operand builder_temporary(struct builder *builder, const struct view *shape,
                                      cudnnDataType_t type);
void builder_add(struct builder *builder, const struct step *step);

void lower_operation(struct builder *builder, const struct node *operation);
void run_dequantization(const struct step *step, const struct view *views);

#endif
