/* Builds and runs one graph at a time through the cudnnBackend API. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_DNN_GRAPH_H
#define CUDASHIM_TESTS_CONFORMANCE_DNN_GRAPH_H

#include "arrays.h"

typedef cudnnBackendDescriptor_t node;

#define SET(descriptor, name, type, c_type, ...)                                                             \
    REQUIRE(cudnnBackendSetAttribute(descriptor, CUDNN_ATTR_##name, CUDNN_TYPE_##type,                       \
                                     COUNT(((c_type[]){__VA_ARGS__})), (c_type[]){__VA_ARGS__}))
#define LINK(descriptor, name, ...) SET(descriptor, name, BACKEND_DESCRIPTOR, node, __VA_ARGS__)
#define CREATE(kind) node_create(CUDNN_BACKEND_##kind##_DESCRIPTOR)

node node_create(cudnnBackendDescriptorType_t type);
node finalized(node descriptor);
void graph_add(node operation);

node tensor_of(const struct array *array);
node virtual_like(const struct array *array, cudnnDataType_t type);
node scalar_by_value(float *value, int rank);

/* Settings that a caller may add to before they are used. A backward mode takes dy as `a` and x as `b`. */
node pointwise_mode(cudnnPointwiseMode_t mode);
node pointwise_with(node settings, cudnnPointwiseMode_t mode, node out, node a, node b, node condition);
node pointwise(cudnnPointwiseMode_t mode, node out, node a, node b);
node reduction(cudnnReduceTensorOp_t kind, node out, node in);
node matmul(cudnnDataType_t compute, node c, node a, node b);

/* Runs the graph on the first engine that takes it without TF32, and destroys all its descriptors. */
cudnnStatus_t graph_run(void);
/* What the last graph asked for. */
int64_t graph_workspace_size(void);

#endif
