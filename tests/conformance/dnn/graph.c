#include "graph.h"

#define MOST_NODES 256
#define MOST_ENGINES 16

static struct {
    node nodes[MOST_NODES], operations[MOST_NODES];
    int64_t uids[MOST_NODES];
    void *pointers[MOST_NODES];
    int node_count, operation_count, bound_count;
    bool uses_f32, multiplies;
    int64_t workspace_size;
} graph;

node node_create(cudnnBackendDescriptorType_t type) {
    REQUIRE(graph.node_count == MOST_NODES);
    graph.multiplies |=
        type == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR || type == CUDNN_BACKEND_MATMUL_DESCRIPTOR;
    REQUIRE(cudnnBackendCreateDescriptor(type, &graph.nodes[graph.node_count]));
    return graph.nodes[graph.node_count++];
}

node finalized(node descriptor) {
    REQUIRE(cudnnBackendFinalize(descriptor));
    return descriptor;
}

void graph_add(node operation) {
    graph.operations[graph.operation_count++] = finalized(operation);
}

static node describe(const struct array *array, cudnnDataType_t type, void *data, bool by_value) {
    node tensor = CREATE(TENSOR);
    int64_t dims[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
    for (int axis = 0; axis < array->rank; axis++) {
        dims[axis] = array->dim[axis];
        strides[axis] = array->stride[axis];
    }
    REQUIRE(
        cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, array->rank, dims));
    REQUIRE(
        cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, array->rank, strides));
    SET(tensor, TENSOR_DATA_TYPE, DATA_TYPE, cudnnDataType_t, type);
    SET(tensor, TENSOR_UNIQUE_ID, INT64, int64_t, graph.node_count);
    SET(tensor, TENSOR_BYTE_ALIGNMENT, INT64, int64_t, 16);
    SET(tensor, TENSOR_IS_VIRTUAL, BOOLEAN, bool, !data);
    SET(tensor, TENSOR_IS_BY_VALUE, BOOLEAN, bool, by_value);
    if (data) {
        graph.uids[graph.bound_count] = graph.node_count;
        graph.pointers[graph.bound_count++] = data;
    }
    return finalized(tensor);
}

node tensor_of(const struct array *array) {
    graph.uses_f32 |= graph.bound_count == 0 && array->type == CUDNN_DATA_FLOAT;
    return describe(array, array->type, array->data, false);
}

node virtual_like(const struct array *array, cudnnDataType_t type) {
    return describe(array, type, NULL, false);
}

node scalar_by_value(float *value, int rank) {
    return describe(&(struct array){.rank = rank, .dim = {1, 1, 1, 1}, .stride = {1, 1, 1, 1}},
                    CUDNN_DATA_FLOAT, value, true);
}

node pointwise_mode(cudnnPointwiseMode_t mode) {
    node settings = CREATE(POINTWISE);
    bool logical = mode >= CUDNN_POINTWISE_LOGICAL_AND && mode <= CUDNN_POINTWISE_LOGICAL_NOT;
    SET(settings, POINTWISE_MODE, POINTWISE_MODE, cudnnPointwiseMode_t, mode);
    SET(settings, POINTWISE_MATH_PREC, DATA_TYPE, cudnnDataType_t,
        logical ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT);
    return settings;
}

node pointwise_with(node settings, cudnnPointwiseMode_t mode, node out, node a, node b, node condition) {
    node operation = CREATE(OPERATION_POINTWISE);
    LINK(operation, OPERATION_POINTWISE_PW_DESCRIPTOR, finalized(settings));
    if (mode >= CUDNN_POINTWISE_RELU_BWD && mode < CUDNN_POINTWISE_CMP_EQ) {
        LINK(operation, OPERATION_POINTWISE_DXDESC, out);
        LINK(operation, OPERATION_POINTWISE_DYDESC, a);
        LINK(operation, OPERATION_POINTWISE_XDESC, b);
    } else {
        LINK(operation, OPERATION_POINTWISE_YDESC, out);
        LINK(operation, OPERATION_POINTWISE_XDESC, a);
        if (b)
            LINK(operation, OPERATION_POINTWISE_BDESC, b);
        if (condition)
            LINK(operation, OPERATION_POINTWISE_TDESC, condition);
    }
    graph_add(operation);
    return out;
}

node pointwise(cudnnPointwiseMode_t mode, node out, node a, node b) {
    return pointwise_with(pointwise_mode(mode), mode, out, a, b, NULL);
}

node reduction(cudnnReduceTensorOp_t kind, node out, node in) {
    node settings = CREATE(REDUCTION), operation = CREATE(OPERATION_REDUCTION);
    SET(settings, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, cudnnReduceTensorOp_t, kind);
    SET(settings, REDUCTION_COMP_TYPE, DATA_TYPE, cudnnDataType_t, CUDNN_DATA_FLOAT);
    LINK(operation, OPERATION_REDUCTION_DESC, finalized(settings));
    LINK(operation, OPERATION_REDUCTION_XDESC, in);
    LINK(operation, OPERATION_REDUCTION_YDESC, out);
    graph_add(operation);
    return out;
}

node matmul(cudnnDataType_t compute, node c, node a, node b) {
    node settings = CREATE(MATMUL), operation = CREATE(OPERATION_MATMUL);
    SET(settings, MATMUL_COMP_TYPE, DATA_TYPE, cudnnDataType_t, compute);
    LINK(operation, OPERATION_MATMUL_DESC, finalized(settings));
    LINK(operation, OPERATION_MATMUL_ADESC, a);
    LINK(operation, OPERATION_MATMUL_BDESC, b);
    LINK(operation, OPERATION_MATMUL_CDESC, c);
    graph_add(operation);
    return c;
}

static bool loses_precision(node configuration) {
    node engine = CREATE(ENGINE);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    REQUIRE(cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine));
    REQUIRE(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                     COUNT(notes), &count, notes));
    for (int i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            (graph.uses_f32 && notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE))
            return true;
    return false;
}

static node find_plan(node operations, cudnnBackendHeurMode_t mode) {
    node heuristic = CREATE(ENGINEHEUR), configurations[MOST_ENGINES];
    int64_t count = 0;
    LINK(heuristic, ENGINEHEUR_OPERATION_GRAPH, operations);
    SET(heuristic, ENGINEHEUR_MODE, HEUR_MODE, cudnnBackendHeurMode_t, mode);
    for (int i = 0; i < MOST_ENGINES; i++)
        configurations[i] = CREATE(ENGINECFG);
    if (cudnnBackendFinalize(heuristic) ||
        cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                 MOST_ENGINES, &count, configurations))
        return NULL;
    for (int i = 0; i < count; i++) {
        if (graph.multiplies && loses_precision(configurations[i]))
            continue;
        node plan = CREATE(EXECUTION_PLAN);
        SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, cudnnHandle_t, dnn());
        LINK(plan, EXECUTION_PLAN_ENGINE_CONFIG, configurations[i]);
        if (cudnnBackendFinalize(plan) == CUDNN_STATUS_SUCCESS)
            return plan;
    }
    return NULL;
}

static cudnnStatus_t execute(node plan) {
    node pack = CREATE(VARIANT_PACK);
    REQUIRE(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                     NULL, &graph.workspace_size));
    void *workspace = NULL;
    REQUIRE(cudaMalloc(&workspace, (size_t)graph.workspace_size));
    REQUIRE(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                     graph.bound_count, graph.uids));
    REQUIRE(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                     graph.bound_count, graph.pointers));
    SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, void *, workspace);
    cudnnStatus_t status = cudnnBackendExecute(dnn(), plan, finalized(pack));
    REQUIRE(cudaDeviceSynchronize() || cudaFree(workspace));
    return status;
}

int64_t graph_workspace_size(void) {
    return graph.workspace_size;
}

cudnnStatus_t graph_run(void) {
    node operations = CREATE(OPERATIONGRAPH), plan = NULL;
    SET(operations, OPERATIONGRAPH_HANDLE, HANDLE, cudnnHandle_t, dnn());
    cudnnStatus_t status =
        cudnnBackendSetAttribute(operations, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                 graph.operation_count, graph.operations);
    if (!status)
        status = cudnnBackendFinalize(operations);
    if (!status && !(plan = find_plan(operations, CUDNN_HEUR_MODE_A)))
        plan = find_plan(operations, CUDNN_HEUR_MODE_FALLBACK);
    if (!status)
        status = plan ? execute(plan) : CUDNN_STATUS_NOT_SUPPORTED;
    while (graph.node_count > 0)
        REQUIRE(cudnnBackendDestroyDescriptor(graph.nodes[--graph.node_count]));
    graph.operation_count = graph.bound_count = 0;
    graph.uses_f32 = graph.multiplies = false;
    return status;
}
