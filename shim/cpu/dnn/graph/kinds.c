/* The attributes of each kind of descriptor, and the kinds that lead from a graph to a plan.
 * There is one engine, number 0, with no knobs. */
#include "cpu/dnn/graph/program.h"

#include <math.h>
#include <stdlib.h>

#define VALUE(name, type, use, ...)                                                                          \
    { CUDNN_ATTR_##name, CUDNN_TYPE_##type, ATTRIBUTE_##use, __VA_ARGS__ }
#define ONE(name, type, use) VALUE(name, type, use, .most = 0)
#define LIST(name, type, use, count) VALUE(name, type, use, .most = (count))
#define DEFAULT(name, type, value) VALUE(name, type, OPTIONAL, .fallback = (value))
#define CHILDREN(name, kind, use, count)                                                                     \
    VALUE(name, BACKEND_DESCRIPTOR, use, count, CUDNN_BACKEND_##kind##_DESCRIPTOR, 0)
#define CHILD(name, kind, use) CHILDREN(name, kind, use, 0)
#define OPERAND(name, use) CHILD(OPERATION_##name, TENSOR, use)

/* NVIDIA's limit, which is above the rank that an operation can use here. */
#define MOST_DIMENSIONS 12

static const struct attribute_rule tensor_rules[] = {
    ONE(TENSOR_DATA_TYPE, DATA_TYPE, REQUIRED),
    LIST(TENSOR_DIMENSIONS, INT64, REQUIRED, MOST_DIMENSIONS),
    LIST(TENSOR_STRIDES, INT64, REQUIRED, MOST_DIMENSIONS),
    ONE(TENSOR_UNIQUE_ID, INT64, REQUIRED),
    ONE(TENSOR_BYTE_ALIGNMENT, INT64, REQUIRED),
    ONE(TENSOR_IS_VIRTUAL, BOOLEAN, OPTIONAL),
    ONE(TENSOR_IS_BY_VALUE, BOOLEAN, OPTIONAL),
    DEFAULT(TENSOR_VECTOR_COUNT, INT64, 1),
    DEFAULT(TENSOR_VECTORIZED_DIMENSION, INT64, -1),
    ONE(TENSOR_REORDERING_MODE, TENSOR_REORDERING_MODE, OPTIONAL),
    CHILD(TENSOR_RAGGED_OFFSET_DESC, TENSOR, UNSERVED),
};

static const struct attribute_rule pointwise_rules[] = {
    ONE(POINTWISE_MODE, POINTWISE_MODE, OPTIONAL),
    ONE(POINTWISE_MATH_PREC, DATA_TYPE, OPTIONAL),
    ONE(POINTWISE_NAN_PROPAGATION, NAN_PROPOGATION, OPTIONAL),
    DEFAULT(POINTWISE_RELU_LOWER_CLIP, DOUBLE, 0),
    DEFAULT(POINTWISE_RELU_UPPER_CLIP, DOUBLE, INFINITY),
    DEFAULT(POINTWISE_RELU_LOWER_CLIP_SLOPE, DOUBLE, 0),
    DEFAULT(POINTWISE_ELU_ALPHA, DOUBLE, 1),
    DEFAULT(POINTWISE_SOFTPLUS_BETA, DOUBLE, 1),
    DEFAULT(POINTWISE_SWISH_BETA, DOUBLE, 1),
    DEFAULT(POINTWISE_AXIS, INT64, -1),
};

static const struct attribute_rule convolution_rules[] = {
    ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE, REQUIRED),
    ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, REQUIRED),
    ONE(CONVOLUTION_SPATIAL_DIMS, INT64, REQUIRED),
    LIST(CONVOLUTION_DILATIONS, INT64, REQUIRED, MOST_SPATIAL_AXES),
    LIST(CONVOLUTION_FILTER_STRIDES, INT64, REQUIRED, MOST_SPATIAL_AXES),
    LIST(CONVOLUTION_PRE_PADDINGS, INT64, REQUIRED, MOST_SPATIAL_AXES),
    LIST(CONVOLUTION_POST_PADDINGS, INT64, REQUIRED, MOST_SPATIAL_AXES),
};

static const struct attribute_rule matmul_rules[] = {
    ONE(MATMUL_COMP_TYPE, DATA_TYPE, REQUIRED),
    DEFAULT(MATMUL_PADDING_VALUE, DOUBLE, 0),
};

static const struct attribute_rule reduction_rules[] = {
    ONE(REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, REQUIRED),
    ONE(REDUCTION_COMP_TYPE, DATA_TYPE, REQUIRED),
    ONE(REDUCTION_IS_DETERMINISTIC, BOOLEAN, OPTIONAL),
};

static const struct attribute_rule forward_rules[] = {
    OPERAND(CONVOLUTION_FORWARD_X, REQUIRED),
    OPERAND(CONVOLUTION_FORWARD_W, REQUIRED),
    OPERAND(CONVOLUTION_FORWARD_Y, REQUIRED),
    CHILD(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CONVOLUTION, REQUIRED),
    DEFAULT(OPERATION_CONVOLUTION_FORWARD_ALPHA, DOUBLE, 1),
    DEFAULT(OPERATION_CONVOLUTION_FORWARD_BETA, DOUBLE, 0),
};

static const struct attribute_rule backward_data_rules[] = {
    OPERAND(CONVOLUTION_BWD_DATA_DX, REQUIRED),
    OPERAND(CONVOLUTION_BWD_DATA_W, REQUIRED),
    OPERAND(CONVOLUTION_BWD_DATA_DY, REQUIRED),
    CHILD(OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CONVOLUTION, REQUIRED),
    DEFAULT(OPERATION_CONVOLUTION_BWD_DATA_ALPHA, DOUBLE, 1),
    DEFAULT(OPERATION_CONVOLUTION_BWD_DATA_BETA, DOUBLE, 0),
};

static const struct attribute_rule backward_filter_rules[] = {
    OPERAND(CONVOLUTION_BWD_FILTER_X, REQUIRED),
    OPERAND(CONVOLUTION_BWD_FILTER_DW, REQUIRED),
    OPERAND(CONVOLUTION_BWD_FILTER_DY, REQUIRED),
    CHILD(OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CONVOLUTION, REQUIRED),
    DEFAULT(OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, DOUBLE, 1),
    DEFAULT(OPERATION_CONVOLUTION_BWD_FILTER_BETA, DOUBLE, 0),
};

static const struct attribute_rule pointwise_operation_rules[] = {
    CHILD(OPERATION_POINTWISE_PW_DESCRIPTOR, POINTWISE, REQUIRED),
    OPERAND(POINTWISE_XDESC, OPTIONAL),
    OPERAND(POINTWISE_BDESC, OPTIONAL),
    OPERAND(POINTWISE_TDESC, OPTIONAL),
    OPERAND(POINTWISE_YDESC, OPTIONAL),
    OPERAND(POINTWISE_DXDESC, OPTIONAL),
    OPERAND(POINTWISE_DYDESC, OPTIONAL),
    DEFAULT(OPERATION_POINTWISE_ALPHA1, DOUBLE, 1),
    DEFAULT(OPERATION_POINTWISE_ALPHA2, DOUBLE, 1),
};

static const struct attribute_rule matmul_operation_rules[] = {
    CHILD(OPERATION_MATMUL_DESC, MATMUL, REQUIRED),
    OPERAND(MATMUL_ADESC, REQUIRED),
    OPERAND(MATMUL_BDESC, REQUIRED),
    OPERAND(MATMUL_CDESC, REQUIRED),
    OPERAND(MATMUL_GEMM_M_OVERRIDE_DESC, UNSERVED),
    OPERAND(MATMUL_GEMM_N_OVERRIDE_DESC, UNSERVED),
    OPERAND(MATMUL_GEMM_K_OVERRIDE_DESC, UNSERVED),
};

static const struct attribute_rule reduction_operation_rules[] = {
    CHILD(OPERATION_REDUCTION_DESC, REDUCTION, REQUIRED),
    OPERAND(REDUCTION_XDESC, REQUIRED),
    OPERAND(REDUCTION_YDESC, REQUIRED),
};

static const struct attribute_rule statistics_rules[] = {
    ONE(OPERATION_GENSTATS_MODE, GENSTATS_MODE, OPTIONAL),
    ONE(OPERATION_GENSTATS_MATH_PREC, DATA_TYPE, OPTIONAL),
    OPERAND(GENSTATS_XDESC, REQUIRED),
    OPERAND(GENSTATS_SUMDESC, REQUIRED),
    OPERAND(GENSTATS_SQSUMDESC, REQUIRED),
};

static const struct attribute_rule norm_weights_rules[] = {
    ONE(OPERATION_BN_BWD_WEIGHTS_MATH_PREC, DATA_TYPE, OPTIONAL),
    OPERAND(BN_BWD_WEIGHTS_X_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_DY_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_MEAN_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_INVSTD_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_BN_SCALE_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_DBN_SCALE_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_DBN_BIAS_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_EQ_DY_SCALE_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_EQ_X_SCALE_DESC, REQUIRED),
    OPERAND(BN_BWD_WEIGHTS_EQ_BIAS, REQUIRED),
};

static const struct attribute_rule concatenation_rules[] = {
    ONE(OPERATION_CONCAT_AXIS, INT64, REQUIRED),
    DEFAULT(OPERATION_CONCAT_INPLACE_INDEX, INT64, -1),
    CHILDREN(OPERATION_CONCAT_INPUT_DESCS, TENSOR, REQUIRED, MOST_ITEMS),
    OPERAND(CONCAT_OUTPUT_DESC, REQUIRED),
};

static const struct attribute_rule dequantization_rules[] = {
    OPERAND(BLOCK_SCALE_DEQUANTIZE_XDESC, REQUIRED),
    OPERAND(BLOCK_SCALE_DEQUANTIZE_SCALE_DESC, REQUIRED),
    OPERAND(BLOCK_SCALE_DEQUANTIZE_YDESC, REQUIRED),
    LIST(OPERATION_BLOCK_SCALE_DEQUANTIZE_BLOCK_SIZE, INT32, REQUIRED, VIEW_RANK),
    ONE(OPERATION_BLOCK_SCALE_DEQUANTIZE_MATH_PREC, DATA_TYPE, OPTIONAL),
    ONE(OPERATION_BLOCK_SCALE_DEQUANTIZE_NEG_SCALE, BOOLEAN, OPTIONAL),
};

static const struct attribute_rule graph_rules[] = {
    VALUE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, REQUIRED, MOST_ITEMS, ANY_OPERATION, 0),
    ONE(OPERATIONGRAPH_HANDLE, HANDLE, OPTIONAL),
    ONE(OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, BOOLEAN, OPTIONAL),
    VALUE(OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, INT64, ANSWER, .fallback = 1),
};

static const struct attribute_rule engine_rules[] = {
    CHILD(ENGINE_OPERATION_GRAPH, OPERATIONGRAPH, REQUIRED),
    ONE(ENGINE_GLOBAL_INDEX, INT64, REQUIRED),
    ONE(ENGINE_SM_COUNT_TARGET, INT32, OPTIONAL),
    CHILD(ENGINE_DEVICEPROP, DEVICEPROP, OPTIONAL),
    CHILDREN(ENGINE_KNOB_INFO, KNOB_INFO, ANSWER, MOST_ITEMS),
    CHILDREN(ENGINE_LAYOUT_INFO, LAYOUT_INFO, ANSWER, MOST_ITEMS),
    LIST(ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, ANSWER, MOST_ITEMS),
    LIST(ENGINE_BEHAVIOR_NOTE, BEHAVIOR_NOTE, ANSWER, MOST_ITEMS),
};

static const struct attribute_rule configuration_rules[] = {
    CHILD(ENGINECFG_ENGINE, ENGINE, REQUIRED),
    CHILDREN(ENGINECFG_KNOB_CHOICES, KNOB_CHOICE, UNSERVED, MOST_ITEMS),
    CHILDREN(ENGINECFG_INTERMEDIATE_INFO, INTERMEDIATE_INFO, ANSWER, MOST_ITEMS),
    ONE(ENGINECFG_WORKSPACE_SIZE, INT64, ANSWER),
    ONE(ENGINECFG_SHARED_MEMORY_USED, INT32, ANSWER),
};

static const struct attribute_rule heuristic_rules[] = {
    CHILD(ENGINEHEUR_OPERATION_GRAPH, OPERATIONGRAPH, REQUIRED),
    ONE(ENGINEHEUR_MODE, HEUR_MODE, OPTIONAL),
    ONE(ENGINEHEUR_SM_COUNT_TARGET, INT32, OPTIONAL),
    CHILD(ENGINEHEUR_DEVICEPROP, DEVICEPROP, OPTIONAL),
    CHILDREN(ENGINEHEUR_RESULTS, ENGINECFG, ANSWER, MOST_ITEMS),
};

static const struct attribute_rule plan_rules[] = {
    ONE(EXECUTION_PLAN_JSON_REPRESENTATION, CHAR, UNSERVED),
    CHILD(EXECUTION_PLAN_ENGINE_CONFIG, ENGINECFG, REQUIRED),
    ONE(EXECUTION_PLAN_HANDLE, HANDLE, OPTIONAL),
    CHILD(EXECUTION_PLAN_KERNEL_CACHE, KERNEL_CACHE, OPTIONAL),
    CHILD(EXECUTION_PLAN_DEVICEPROP, DEVICEPROP, OPTIONAL),
    ONE(EXECUTION_PLAN_WORKSPACE_SIZE, INT64, ANSWER),
    LIST(EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS, INT64, ANSWER, MOST_ITEMS),
    LIST(EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS, INT64, ANSWER, MOST_ITEMS),
};

static const struct attribute_rule pack_rules[] = {
    LIST(VARIANT_PACK_UNIQUE_IDS, INT64, REQUIRED, MOST_ITEMS),
    LIST(VARIANT_PACK_DATA_POINTERS, VOID_PTR, REQUIRED, MOST_ITEMS),
    ONE(VARIANT_PACK_WORKSPACE, VOID_PTR, OPTIONAL),
    ONE(VARIANT_PACK_OVERRIDE_UNIQUE_IDS, INT64, UNSERVED),
    ONE(VARIANT_PACK_OVERRIDE_SHAPES, VOID_PTR, UNSERVED),
    ONE(VARIANT_PACK_OVERRIDE_STRIDES, VOID_PTR, UNSERVED),
};

static const struct attribute_rule kernel_cache_rules[] = {
    CHILD(KERNEL_CACHE_OPERATION_GRAPH, OPERATIONGRAPH, OPTIONAL),
    ONE(KERNEL_CACHE_JSON_REPRESENTATION, CHAR, UNSERVED),
};

static const struct attribute_rule device_rules[] = {
    ONE(DEVICEPROP_DEVICE_ID, INT32, OPTIONAL),
    ONE(DEVICEPROP_HANDLE, HANDLE, OPTIONAL),
    ONE(DEVICEPROP_JSON_REPRESENTATION, CHAR, UNSERVED),
};

static void finalize_tensor(struct call *call, struct node *node) {
    const struct attribute *strides = node_list(node, CUDNN_ATTR_TENSOR_STRIDES);
    int64_t size = (int64_t)element_size((cudnnDataType_t)node_integer(node, CUDNN_ATTR_TENSOR_DATA_TYPE));
    int64_t alignment = node_integer(node, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    call_require(call, strides->count == node_list(node, CUDNN_ATTR_TENSOR_DIMENSIONS)->count,
                 "the dimensions and the strides differ in number");
    for (int64_t i = 0; i < strides->count; i++)
        call_require(call, strides->values[i].integer >= 0, "a stride is negative");
    call_require(call, alignment > 0 && alignment % larger(size, 1) == 0,
                 "the alignment is not a multiple of the type's size");
}

static void finalize_pack(struct call *call, struct node *node) {
    call_require(call,
                 node_list(node, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)->count ==
                     node_list(node, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->count,
                 "the ids and the pointers differ in number");
}

static void finalize_operation(struct call *call, struct node *node) {
    free(program_build(call, &(union value){.node = node}, 1, false));
}

static void finalize_graph(struct call *call, struct node *node) {
    const struct attribute *operations = node_list(node, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    node->program = program_build(call, operations->values, (int)operations->count, true);
}

static void finalize_engine(struct call *call, struct node *node) {
    call_require(call, node_integer(node, CUDNN_ATTR_ENGINE_GLOBAL_INDEX) == 0, "there is only engine 0");
}

const struct program *configuration_program(const struct node *configuration) {
    const struct node *engine = node_child(configuration, CUDNN_ATTR_ENGINECFG_ENGINE);
    return node_child(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH)->program;
}

static void finalize_configuration(struct call *call, struct node *node) {
    node_assign(call, node, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE,
                (union value){.integer = configuration_program(node)->workspace_bytes});
}

static void finalize_heuristic(struct call *call, struct node *node) {
    struct node *engine = node_create(call, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    struct node *configuration = node_create(call, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    node_assign(call, engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
                (union value){.node = node_child(node, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)});
    node_assign(call, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, (union value){.integer = 0});
    node_finalize(call, engine);
    node_assign(call, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, (union value){.node = engine});
    node_finalize(call, configuration);
    node_assign(call, node, CUDNN_ATTR_ENGINEHEUR_RESULTS, (union value){.node = configuration});
    node_release(configuration);
    node_release(engine);
}

static void finalize_plan(struct call *call, struct node *node) {
    const struct program *program =
        configuration_program(node_child(node, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
    node_assign(call, node, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                (union value){.integer = program->workspace_bytes});
}

#define KIND(name, rules, finalize, is_operation)                                                            \
    [CUDNN_BACKEND_##name##_DESCRIPTOR] = {rules, sizeof(rules) / sizeof *(rules), is_operation, finalize}
#define OPERATION(name, rules) KIND(OPERATION_##name, rules, finalize_operation, true)

static const struct node_kind kinds[] = {
    KIND(TENSOR, tensor_rules, finalize_tensor, false),
    KIND(POINTWISE, pointwise_rules, NULL, false),
    KIND(CONVOLUTION, convolution_rules, NULL, false),
    KIND(MATMUL, matmul_rules, NULL, false),
    KIND(REDUCTION, reduction_rules, NULL, false),
    KIND(OPERATIONGRAPH, graph_rules, finalize_graph, false),
    KIND(ENGINE, engine_rules, finalize_engine, false),
    KIND(ENGINECFG, configuration_rules, finalize_configuration, false),
    KIND(ENGINEHEUR, heuristic_rules, finalize_heuristic, false),
    KIND(EXECUTION_PLAN, plan_rules, finalize_plan, false),
    KIND(VARIANT_PACK, pack_rules, finalize_pack, false),
    KIND(KERNEL_CACHE, kernel_cache_rules, NULL, false),
    KIND(DEVICEPROP, device_rules, NULL, false),
    OPERATION(CONVOLUTION_FORWARD, forward_rules),
    OPERATION(CONVOLUTION_BACKWARD_DATA, backward_data_rules),
    OPERATION(CONVOLUTION_BACKWARD_FILTER, backward_filter_rules),
    OPERATION(POINTWISE, pointwise_operation_rules),
    OPERATION(MATMUL, matmul_operation_rules),
    OPERATION(REDUCTION, reduction_operation_rules),
    OPERATION(GEN_STATS, statistics_rules),
    OPERATION(BN_BWD_WEIGHTS, norm_weights_rules),
    OPERATION(CONCAT, concatenation_rules),
    OPERATION(BLOCK_SCALE_DEQUANTIZE, dequantization_rules),
};

const struct node_kind *node_kind(cudnnBackendDescriptorType_t type) {
    static const struct node_kind unserved = {0};
    return (unsigned)type < sizeof kinds / sizeof *kinds ? &kinds[type] : &unserved;
}
