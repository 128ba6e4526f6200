/* The graph API's descriptors: each is a type and a list of attributes.
 *
 * A finalized node never changes, so the nodes that name it share it, and it outlives its own descriptor. */
#ifndef CUDASHIM_CPU_DNN_GRAPH_NODE_H
#define CUDASHIM_CPU_DNN_GRAPH_NODE_H

#include "cpu/dnn/call.h"

#include <stdatomic.h>

#define MOST_ATTRIBUTES 12

/* The longest list: of operations, of tensors in a variant pack, or of inputs to join. */
#define MOST_ITEMS 1024

enum attribute_use {
    ATTRIBUTE_OPTIONAL,
    ATTRIBUTE_REQUIRED,
    ATTRIBUTE_ANSWER,  /* only read; finalizing sets it, or leaves it an empty list */
    ATTRIBUTE_UNSERVED /* may be set, but then finalizing is refused */
};

struct attribute_rule {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type; /* DOUBLE also takes and gives FLOAT */
    enum attribute_use use;
    int most;                            /* elements; 0 stands for 1 */
    cudnnBackendDescriptorType_t target; /* of a BACKEND_DESCRIPTOR, or ANY_OPERATION */
    double fallback;                     /* the value of an optional number that was not set */
};

#define ANY_OPERATION ((cudnnBackendDescriptorType_t)-1)

struct node;

struct node_kind {
    const struct attribute_rule *rules; /* NULL for a kind that is not served */
    int rule_count;
    bool is_operation;
    void (*finalize)(struct call *call, struct node *node);
};

union value {
    int64_t integer;
    double real;
    void *pointer;
    struct node *node;
};

struct attribute {
    int64_t count;
    union value *values;
};

struct node {
    atomic_int references;
    cudnnBackendDescriptorType_t type;
    bool finalized;
    struct attribute attributes[MOST_ATTRIBUTES]; /* in the order of the kind's rules */
    struct program *program;                      /* of an operation graph */
};

/* What a cudnnBackendDescriptor_t points to. */
struct backend_descriptor {
    struct node *node;
};

const struct node_kind *node_kind(cudnnBackendDescriptorType_t type);

struct node *node_create(struct call *call, cudnnBackendDescriptorType_t type);
void node_release(struct node *node);
void node_assign(struct call *call, struct node *node, cudnnBackendAttributeName_t name, union value value);
void node_finalize(struct call *call, struct node *node);

/* The name must be one of the node's. A missing child is NULL. */
const struct attribute *node_list(const struct node *node, cudnnBackendAttributeName_t name);
int64_t node_integer(const struct node *node, cudnnBackendAttributeName_t name);
double node_real(const struct node *node, cudnnBackendAttributeName_t name);
struct node *node_child(const struct node *node, cudnnBackendAttributeName_t name);

#endif
