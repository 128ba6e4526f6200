/* Checks each kind of operation and turns it into steps. */
#include "cpu/dnn/graph/program.h"

#include <limits.h>

static struct step_operand operand(struct builder *builder, const struct node *operation,
                                   cudnnBackendAttributeName_t name) {
    return builder_operand(builder, node_child(operation, name));
}

static bool require_shapes(struct builder *builder, bool condition, const char *otherwise) {
    return call_check(builder->call, condition, CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH, otherwise);
}

static void add_pointwise(struct builder *builder, struct step step) {
    const struct view *shape = &step.operands[0].view;
    for (int i = 1; i < STEP_OPERANDS && step.operands[i].view.rank; i++) {
        struct view *input = &step.operands[i].view;
        if (view_count(input) == 1) {
            view_raise_rank(input, 0, shape->rank);
            input->rank = shape->rank;
        }
        require_shapes(builder, view_broadcast(input, shape),
                       "a dimension of an input is neither 1 nor the output's");
    }
    builder_add(builder, &step);
}

/* out = alpha mode(a, b) + beta out */
static void add_function(struct builder *builder, struct step_operand out, double alpha, int mode,
                         struct step_operand a, struct step_operand b, double beta) {
    add_pointwise(builder, (struct step){STEP_POINTWISE, .operands = {out, a, b}, .alpha = alpha,
                                         .beta = beta, .scale = {1, 1}, .function = {.mode = mode}});
}

static void add_reduction(struct builder *builder, struct step_operand out, cudnnReduceTensorOp_t kind,
                          struct step_operand in, bool squares) {
    struct view spread = out.view;
    require_shapes(builder, view_broadcast(&spread, &in.view),
                   "a dimension of the output is neither 1 nor the input's");
    builder_add(builder, &(struct step){STEP_REDUCTION, .operands = {out, in}, .alpha = 1, .reduction = kind,
                                        .squares = squares});
}

static int input_count(int mode) {
    static const struct {
        int first, last, inputs;
    } ranges[] = {
        {CUDNN_POINTWISE_SQRT, CUDNN_POINTWISE_SQRT, 1},
        {CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_SUB, 2},
        {CUDNN_POINTWISE_ABS, CUDNN_POINTWISE_RECIPROCAL, 1},
        {CUDNN_POINTWISE_ATAN2, CUDNN_POINTWISE_ATAN2, 2},
        {CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, 1},
        {CUDNN_POINTWISE_RELU_BWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD, 2},
        {CUDNN_POINTWISE_CMP_EQ, CUDNN_POINTWISE_CMP_LE, 2},
        {CUDNN_POINTWISE_LOGICAL_AND, CUDNN_POINTWISE_LOGICAL_OR, 2},
        {CUDNN_POINTWISE_LOGICAL_NOT, CUDNN_POINTWISE_LOGICAL_NOT, 1},
        {CUDNN_POINTWISE_GEN_INDEX, CUDNN_POINTWISE_GEN_INDEX, 1},
        {CUDNN_POINTWISE_BINARY_SELECT, CUDNN_POINTWISE_BINARY_SELECT, 3},
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (mode >= ranges[i].first && mode <= ranges[i].last)
            return ranges[i].inputs;
    return 0;
}

static struct function function_of(const struct node *settings) {
    int mode = (int)node_integer(settings, CUDNN_ATTR_POINTWISE_MODE);
    cudnnBackendAttributeName_t coefficient = CUDNN_ATTR_POINTWISE_SWISH_BETA;
    if (mode == CUDNN_POINTWISE_ELU_FWD || mode == CUDNN_POINTWISE_ELU_BWD)
        coefficient = CUDNN_ATTR_POINTWISE_ELU_ALPHA;
    if (mode == CUDNN_POINTWISE_SOFTPLUS_FWD || mode == CUDNN_POINTWISE_SOFTPLUS_BWD)
        coefficient = CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA;
    return (struct function){mode,
                             node_integer(settings, CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) ==
                                 CUDNN_PROPAGATE_NAN,
                             node_real(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP),
                             node_real(settings, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP),
                             node_real(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE),
                             node_real(settings, coefficient)};
}

static void lower_pointwise(struct builder *builder, const struct node *operation) {
    static const cudnnBackendAttributeName_t names[2][STEP_OPERANDS] = {
        {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
         CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC},
        {CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, CUDNN_ATTR_OPERATION_POINTWISE_DYDESC,
         CUDNN_ATTR_OPERATION_POINTWISE_XDESC}};
    const struct node *settings = node_child(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    struct step step = {STEP_POINTWISE, .alpha = 1, .function = function_of(settings),
                        .scale = {node_real(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1),
                                  node_real(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)}};
    int mode = step.function.mode, inputs = input_count(mode);
    bool backward = mode >= CUDNN_POINTWISE_RELU_BWD && mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_BWD;
    call_support(builder->call, inputs, "an unknown pointwise mode");
    for (int i = 0; i <= inputs; i++)
        step.operands[i] = operand(builder, operation, names[backward][i]);
    if (mode == CUDNN_POINTWISE_GEN_INDEX) {
        int64_t axis = node_integer(settings, CUDNN_ATTR_POINTWISE_AXIS);
        call_require(builder->call, axis >= 0 && axis < step.operands[0].view.rank,
                     "the tensor has no such axis");
        step.axis = (int)axis;
    }
    add_pointwise(builder, step);
}

static void describe_window(struct builder *builder, struct step *step, const struct node *settings,
                            const struct view *x, const struct view *w, const struct view *y) {
    static const cudnnBackendAttributeName_t names[] = {
        CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_ATTR_CONVOLUTION_DILATIONS,
        CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS};
    int rank = x->rank - 2;
    step->window = window_of_one();
    for (int i = 0; i < rank; i++) {
        int64_t values[4], size = w->dim[i + 2];
        for (int j = 0; j < 4; j++) {
            const struct attribute *list = node_list(settings, names[j]);
            values[j] = list->count == rank ? list->values[i].integer : -1;
            if (!call_require(builder->call, values[j] >= (j < 2) && values[j] <= INT_MAX && size <= INT_MAX,
                              "a stride, dilation or padding is missing or out of range"))
                return;
        }
        int64_t room = x->dim[i + 2] + values[2] + values[3] - (size - 1) * values[1] - 1;
        require_shapes(builder, room >= 0 && y->dim[i + 2] == room / values[0] + 1,
                       "the output's dimensions are not those that the convolution gives");
        int axis = BOX_RANK - rank + i;
        step->window.size[axis] = size;
        step->window.stride[axis] = values[0];
        step->window.dilation[axis] = values[1];
        step->window.pad[axis] = values[2];
    }
}

static void lower_convolution(struct builder *builder, const struct node *operation, enum pass pass) {
    /* kinds.c lists the attributes of all three passes in this order. */
    enum { X, W, Y, SETTINGS, ALPHA, BETA };
    const struct attribute_rule *rules = node_kind(operation->type)->rules;
    const struct node *settings = node_child(operation, rules[SETTINGS].name);
    struct step_operand x = operand(builder, operation, rules[X].name),
                        w = operand(builder, operation, rules[W].name);
    struct step_operand y = operand(builder, operation, rules[Y].name);
    int64_t rank = node_integer(settings, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
    if (!require_shapes(builder,
                        x.view.rank - 2 == rank && w.view.rank == x.view.rank && y.view.rank == x.view.rank,
                        "the tensors and the convolution differ in their number of dimensions") ||
        !call_support(builder->call, rank >= 1 && rank <= 3, "more than 3 spatial dimensions"))
        return;
    struct step step = {STEP_CONVOLUTION,
                        .pass = pass,
                        .groups = x.view.dim[1] / w.view.dim[1],
                        .alpha = node_real(operation, rules[ALPHA].name),
                        .beta = node_real(operation, rules[BETA].name),
                        .flip = node_integer(settings, CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION,
                        .exact_integers =
                            node_integer(settings, CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_INT32};
    require_shapes(builder,
                   x.view.dim[1] % w.view.dim[1] == 0 && y.view.dim[1] % step.groups == 0 &&
                       y.view.dim[1] == w.view.dim[0] && y.view.dim[0] == x.view.dim[0],
                   "the batches or the channels of the convolution's tensors do not agree");
    describe_window(builder, &step, settings, &x.view, &w.view, &y.view);
    step.operands[0] = pass == PASS_FORWARD ? y : pass == PASS_DATA ? x : w;
    step.operands[1] = pass == PASS_DATA ? w : x;
    step.operands[2] = pass == PASS_FORWARD ? w : y;
    for (int i = 0; i < 3; i++)
        view_raise_rank(&step.operands[i].view, 2, IMAGE_RANK);
    builder_add(builder, &step);
}

static bool is_complex(const struct step_operand *operand) {
    return operand->view.type == CUDNN_DATA_COMPLEX_FP32 || operand->view.type == CUDNN_DATA_COMPLEX_FP64;
}

static struct step_operand component(struct step_operand operand, bool imaginary) {
    operand.view.type = operand.view.type == CUDNN_DATA_COMPLEX_FP32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
    operand.offset = imaginary;
    for (int axis = 0; axis < operand.view.rank; axis++)
        operand.view.stride[axis] *= 2;
    return operand;
}

static void lower_matmul(struct builder *builder, const struct node *operation) {
    struct step_operand c = operand(builder, operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    struct step_operand a = operand(builder, operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    struct step_operand b = operand(builder, operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    int rows = c.view.rank - 2, columns = rows + 1;
    if (!require_shapes(builder,
                        rows >= 0 && a.view.rank == c.view.rank && b.view.rank == c.view.rank &&
                            a.view.dim[rows] == c.view.dim[rows] && a.view.dim[columns] == b.view.dim[rows] &&
                            b.view.dim[columns] == c.view.dim[columns],
                        "the matrices do not fit a product"))
        return;
    struct view a_shape = c.view, b_shape = c.view;
    a_shape.dim[columns] = b_shape.dim[rows] = a.view.dim[columns];
    call_check(builder->call, view_broadcast(&a.view, &a_shape) && view_broadcast(&b.view, &b_shape),
               CUDNN_STATUS_NOT_SUPPORTED_SHAPE, "a batch of A or B that is neither 1 nor that of C");
    const struct node *settings = node_child(operation, CUDNN_ATTR_OPERATION_MATMUL_DESC);
    struct step step = {STEP_MATMUL, .operands = {c, a, b}, .alpha = 1,
                        .exact_integers =
                            node_integer(settings, CUDNN_ATTR_MATMUL_COMP_TYPE) == CUDNN_DATA_INT32};
    bool complex = is_complex(&a) && is_complex(&b) && is_complex(&c);
    if (!complex)
        builder_add(builder, &step);
    for (int i = 0; complex && i < 4; i++) {
        bool of_a = i / 2, of_b = i % 2;
        builder_add(builder, &(struct step){STEP_MATMUL, .alpha = of_a && of_b ? -1 : 1, .beta = of_a,
                                            .operands = {component(c, of_a != of_b), component(a, of_a),
                                                         component(b, of_b)}});
    }
}

static void lower_reduction(struct builder *builder, const struct node *operation) {
    const struct node *settings = node_child(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC);
    int64_t kind = node_integer(settings, CUDNN_ATTR_REDUCTION_OPERATOR);
    call_support(builder->call, kind >= 0 && kind <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS,
                 "an unknown reduction");
    struct step_operand x = operand(builder, operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    add_reduction(builder, operand(builder, operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC),
                  (cudnnReduceTensorOp_t)kind, x, false);
}

static void lower_statistics(struct builder *builder, const struct node *operation) {
    struct step_operand x = operand(builder, operation, CUDNN_ATTR_OPERATION_GENSTATS_XDESC);
    add_reduction(builder, operand(builder, operation, CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC),
                  CUDNN_REDUCE_TENSOR_ADD, x, false);
    add_reduction(builder, operand(builder, operation, CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC),
                  CUDNN_REDUCE_TENSOR_ADD, x, true);
}

/* Batch normalisation's parameter gradients, and the coefficients of dx = dy_gain dy + x_gain x + offset. */
static void lower_norm_weights(struct builder *b, const struct node *operation) {
    enum { PRECISION, X, DY, MEAN, INVERSE, SCALE, DSCALE, DBIAS, DY_GAIN, X_GAIN, OFFSET, COUNT };
    const int multiply = CUDNN_POINTWISE_MUL, copy = CUDNN_POINTWISE_IDENTITY;
    struct step_operand given[COUNT] = {{0}}, none = {0};
    for (int i = X; i < COUNT; i++)
        given[i] = operand(b, operation, node_kind(operation->type)->rules[i].name);
    cudnnDataType_t type = given[X].view.type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    struct step_operand terms = builder_temporary(b, &given[X].view, type);
    struct step_operand moment = builder_temporary(b, &given[MEAN].view, type);
    struct step_operand sum = builder_temporary(b, &given[MEAN].view, type);
    struct step_operand gain = builder_temporary(b, &given[MEAN].view, type);
    double share = (double)view_count(&given[MEAN].view) / (double)view_count(&given[X].view);
    add_function(b, terms, 1, CUDNN_POINTWISE_SUB, given[X], given[MEAN], 0);
    add_function(b, terms, 1, multiply, terms, given[DY], 0);
    add_reduction(b, moment, CUDNN_REDUCE_TENSOR_ADD, terms, false);
    add_reduction(b, sum, CUDNN_REDUCE_TENSOR_ADD, given[DY], false);
    add_function(b, moment, 1, multiply, moment, given[INVERSE], 0);
    add_function(b, gain, 1, multiply, given[SCALE], given[INVERSE], 0);
    add_function(b, given[DSCALE], 1, copy, moment, none, 0);
    add_function(b, given[DBIAS], 1, copy, sum, none, 0);
    add_function(b, given[DY_GAIN], 1, copy, gain, none, 0);
    add_function(b, moment, -share, multiply, moment, given[INVERSE], 0);
    add_function(b, given[X_GAIN], 1, multiply, moment, gain, 0);
    add_function(b, sum, -1, multiply, moment, given[MEAN], -share);
    add_function(b, given[OFFSET], 1, multiply, sum, gain, 0);
}

static void lower_concatenation(struct builder *builder, const struct node *operation) {
    const struct attribute *inputs = node_list(operation, CUDNN_ATTR_OPERATION_CONCAT_INPUT_DESCS);
    struct step_operand part = operand(builder, operation, CUDNN_ATTR_OPERATION_CONCAT_OUTPUT_DESC);
    int64_t axis = node_integer(operation, CUDNN_ATTR_OPERATION_CONCAT_AXIS);
    if (!call_require(builder->call, axis >= 0 && axis < part.view.rank, "the tensor has no such axis"))
        return;
    int64_t left = part.view.dim[axis];
    for (int64_t i = 0; i < inputs->count; i++) {
        struct step_operand input = builder_operand(builder, inputs->values[i].node);
        left -= part.view.dim[axis] = input.view.dim[axis];
        if (!require_shapes(builder,
                            view_same_shape(&part.view, &input.view) &&
                                (i + 1 < inputs->count ? left > 0 : !left),
                            "the inputs do not make up the output"))
            return;
        add_function(builder, part, 1, CUDNN_POINTWISE_IDENTITY, input, (struct step_operand){0}, 0);
        part.offset += part.view.dim[axis] * part.view.stride[axis];
    }
}

/* Several block sizes belong to the last axes; a single one, to whichever axis has fewer scales than
 * elements. */
static void lower_dequantization(struct builder *builder, const struct node *operation) {
    const struct attribute *sizes =
        node_list(operation, CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_BLOCK_SIZE);
    struct step step = {STEP_DEQUANTIZE, .alpha = 1};
    step.operands[0] = operand(builder, operation, CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_YDESC);
    step.operands[1] = operand(builder, operation, CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_XDESC);
    step.operands[2] = operand(builder, operation, CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_SCALE_DESC);
    const struct view *x = &step.operands[1].view, *scales = &step.operands[2].view;
    require_shapes(builder,
                   view_same_shape(x, &step.operands[0].view) && scales->rank == x->rank &&
                       sizes->count <= x->rank,
                   "the tensors and the block sizes do not agree");
    step.signed_scales = node_integer(operation, CUDNN_ATTR_OPERATION_BLOCK_SCALE_DEQUANTIZE_NEG_SCALE);
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t index = sizes->count > 1                   ? axis - (x->rank - sizes->count)
                        : scales->dim[axis] < x->dim[axis] ? 0
                                                           : -1;
        int64_t block = step.block[axis] = index < 0 ? 1 : sizes->values[index].integer;
        require_shapes(builder, block > 0 && scales->dim[axis] >= divide_up(x->dim[axis], block),
                       "a block has no scale");
    }
    builder_add(builder, &step);
}

void lower_operation(struct builder *builder, const struct node *operation) {
    switch (operation->type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        lower_convolution(builder, operation, PASS_FORWARD);
        break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        lower_convolution(builder, operation, PASS_DATA);
        break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
        lower_convolution(builder, operation, PASS_FILTER);
        break;
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: lower_matmul(builder, operation); break;
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: lower_reduction(builder, operation); break;
    case CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR: lower_statistics(builder, operation); break;
    case CUDNN_BACKEND_OPERATION_BN_BWD_WEIGHTS_DESCRIPTOR: lower_norm_weights(builder, operation); break;
    case CUDNN_BACKEND_OPERATION_CONCAT_DESCRIPTOR: lower_concatenation(builder, operation); break;
    case CUDNN_BACKEND_OPERATION_BLOCK_SCALE_DEQUANTIZE_DESCRIPTOR:
        lower_dequantization(builder, operation);
        break;
    default: lower_pointwise(builder, operation);
    }
}
