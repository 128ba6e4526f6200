#include "cpu/dnn/graph/node.h"

#include <stdlib.h>
#include <string.h>

static bool check_memory(struct call *call, const void *memory) {
    if (!memory && !call->status)
        call->status = status_of_operation(call->name, OPERATION_NO_MEMORY);
    return memory != NULL;
}

struct node *node_create(struct call *call, cudnnBackendDescriptorType_t type) {
    struct node *node = calloc(1, sizeof *node);
    if (check_memory(call, node)) {
        atomic_init(&node->references, 1);
        node->type = type;
    }
    return node;
}

static void clear_attribute(struct attribute *attribute, const struct attribute_rule *rule) {
    for (int64_t i = 0; rule->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute->count; i++)
        node_release(attribute->values[i].node);
    free(attribute->values);
    *attribute = (struct attribute){0};
}

void node_release(struct node *node) {
    if (!node || --node->references > 0)
        return;
    const struct node_kind *kind = node_kind(node->type);
    for (int i = 0; i < kind->rule_count; i++)
        clear_attribute(&node->attributes[i], &kind->rules[i]);
    free(node->program);
    free(node);
}

static int rule_index(const struct node *node, cudnnBackendAttributeName_t name) {
    const struct node_kind *kind = node_kind(node->type);
    for (int i = 0; i < kind->rule_count; i++)
        if (kind->rules[i].name == name)
            return i;
    return -1;
}

const struct attribute *node_list(const struct node *node, cudnnBackendAttributeName_t name) {
    return &node->attributes[rule_index(node, name)];
}

static union value first_value(const struct node *node, int index) {
    const struct attribute_rule *rule = &node_kind(node->type)->rules[index];
    if (node->attributes[index].count)
        return node->attributes[index].values[0];
    return rule->type == CUDNN_TYPE_DOUBLE ? (union value){.real = rule->fallback}
                                           : (union value){.integer = (int64_t)rule->fallback};
}

int64_t node_integer(const struct node *node, cudnnBackendAttributeName_t name) {
    return first_value(node, rule_index(node, name)).integer;
}

double node_real(const struct node *node, cudnnBackendAttributeName_t name) {
    return first_value(node, rule_index(node, name)).real;
}

struct node *node_child(const struct node *node, cudnnBackendAttributeName_t name) {
    const struct attribute *list = node_list(node, name);
    return list->count ? list->values[0].node : NULL;
}

/* Takes over an array from malloc. */
static void replace_attribute(struct node *node, int index, union value *values, int64_t count) {
    const struct attribute_rule *rule = &node_kind(node->type)->rules[index];
    for (int64_t i = 0; rule->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++)
        values[i].node->references++;
    clear_attribute(&node->attributes[index], rule);
    node->attributes[index] = (struct attribute){count, values};
}

void node_assign(struct call *call, struct node *node, cudnnBackendAttributeName_t name, union value value) {
    union value *values = call->status ? NULL : malloc(sizeof value);
    if (check_memory(call, values)) {
        *values = value;
        replace_attribute(node, rule_index(node, name), values, 1);
    }
}

void node_finalize(struct call *call, struct node *node) {
    if (call->status)
        return;
    const struct node_kind *kind = node_kind(node->type);
    call_require(call, !node->finalized, "the descriptor is already finalized");
    call_support(call, kind->rules, "this kind of graph operation");
    for (int i = 0; i < kind->rule_count; i++) {
        bool set = node->attributes[i].count > 0;
        call_require(call, set || kind->rules[i].use != ATTRIBUTE_REQUIRED,
                     "a required attribute was not set");
        call_support(call, !set || kind->rules[i].use != ATTRIBUTE_UNSERVED,
                     "ragged tensors, sizes that are overridden at run time, knobs, or a serialised plan");
    }
    if (!call->status && kind->finalize)
        kind->finalize(call, node);
    if (!call->status)
        node->finalized = true;
}

static union value read_value(cudnnBackendAttributeType_t type, const void *array, int64_t i) {
    switch (type) {
    case CUDNN_TYPE_INT64: return (union value){.integer = ((const int64_t *)array)[i]};
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return (union value){.integer = ((const unsigned char *)array)[i]};
    case CUDNN_TYPE_FLOAT: return (union value){.real = ((const float *)array)[i]};
    case CUDNN_TYPE_DOUBLE: return (union value){.real = ((const double *)array)[i]};
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return (union value){.pointer = ((void *const *)array)[i]};
    default: return (union value){.integer = ((const int32_t *)array)[i]};
    }
}

static void write_value(cudnnBackendAttributeType_t type, void *array, int64_t i, union value value) {
    switch (type) {
    case CUDNN_TYPE_INT64: ((int64_t *)array)[i] = value.integer; break;
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: ((unsigned char *)array)[i] = (unsigned char)value.integer; break;
    case CUDNN_TYPE_FLOAT: ((float *)array)[i] = (float)value.real; break;
    case CUDNN_TYPE_DOUBLE: ((double *)array)[i] = value.real; break;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR: ((void **)array)[i] = value.pointer; break;
    default: ((int32_t *)array)[i] = (int32_t)value.integer;
    }
}

static const struct attribute_rule *find_rule(struct call *call, const struct node *node,
                                              cudnnBackendAttributeName_t name,
                                              cudnnBackendAttributeType_t type) {
    int index = rule_index(node, name);
    if (!call_require(call, index >= 0, "this kind of descriptor has no such attribute"))
        return NULL;
    const struct attribute_rule *rule = &node_kind(node->type)->rules[index];
    bool fits = type == rule->type || (type == CUDNN_TYPE_FLOAT && rule->type == CUDNN_TYPE_DOUBLE) ||
                (type == CUDNN_TYPE_INT64 && rule->type == CUDNN_TYPE_TENSOR_REORDERING_MODE);
    return call_check(call, fits, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "the attribute has another type")
               ? rule
               : NULL;
}

static struct node *child_node(struct call *call, const struct attribute_rule *rule,
                               const struct backend_descriptor *descriptor) {
    if (!call_check(call, descriptor, CUDNN_STATUS_BAD_PARAM_NULL_POINTER,
                    "a descriptor in the array is NULL"))
        return NULL;
    struct node *node = descriptor->node;
    call_check(call,
               rule->target == ANY_OPERATION ? node_kind(node->type)->is_operation
                                             : node->type == rule->target,
               CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE, "a descriptor in the array is of the wrong kind");
    return node;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor) {
    struct call call = {.name = __func__};
    if (!call_require(&call, descriptor, "the address for the result is NULL") ||
        !call_check(&call, (unsigned)type < 100, CUDNN_STATUS_ALLOC_FAILED,
                    "the kind of descriptor is unknown"))
        return call.status;
    struct backend_descriptor *result = malloc(sizeof *result);
    if (check_memory(&call, result) && (result->node = node_create(&call, type)))
        *descriptor = result;
    else
        free(result);
    return call.status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    if (descriptor)
        node_release(((struct backend_descriptor *)descriptor)->node);
    return destroy_descriptor(descriptor);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    struct call call = {.name = __func__};
    if (call_require(&call, descriptor, "the descriptor is NULL"))
        node_finalize(&call, ((struct backend_descriptor *)descriptor)->node);
    return call.status;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void *array) {
    struct call call = {.name = __func__};
    if (!call_require(&call, descriptor && count >= 0 && (array || !count),
                      "an argument is NULL, or the count negative"))
        return call.status;
    struct node *node = ((struct backend_descriptor *)descriptor)->node;
    /* Callers expect an operation that is not served to be refused when they finalize it. */
    if (!call_require(&call, !node->finalized, "the descriptor is already finalized") ||
        !node_kind(node->type)->rules)
        return call.status;
    const struct attribute_rule *rule = find_rule(&call, node, name, type);
    if (!rule || !call_require(&call, rule->use != ATTRIBUTE_ANSWER, "the attribute can only be read"))
        return call.status;
    if (rule->use == ATTRIBUTE_UNSERVED)
        count = smaller(count, 1);
    if (!call_require(&call, count <= larger(rule->most, 1) && (count || rule->use != ATTRIBUTE_REQUIRED),
                      "the attribute cannot have that many elements"))
        return call.status;
    union value *values = calloc((size_t)count + 1, sizeof *values);
    for (int64_t i = 0; check_memory(&call, values) && i < count; i++) {
        values[i] = read_value(type, array, i);
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR &&
            (values[i].node = child_node(&call, rule, values[i].pointer)))
            call_check(&call, values[i].node->finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
                       "a descriptor in the array is not finalized");
    }
    if (call.status || !values)
        free(values);
    else
        replace_attribute(node, rule_index(node, name), values, count);
    return call.status;
}

/* The caller's descriptor becomes another name for the node. */
static void give_node(struct call *call, const struct attribute_rule *rule,
                      struct backend_descriptor *descriptor, struct node *node) {
    if (child_node(call, rule, descriptor) && !call->status) {
        node->references++;
        node_release(descriptor->node);
        descriptor->node = node;
    }
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t requested, int64_t *count,
                                       void *array) {
    struct call call = {.name = __func__};
    if (!call_require(&call, descriptor && requested >= 0, "the descriptor is NULL, or the count negative"))
        return call.status;
    const struct node *node = ((struct backend_descriptor *)descriptor)->node;
    call_check(&call, node->finalized, CUDNN_STATUS_NOT_INITIALIZED, "the descriptor is not finalized");
    const struct attribute_rule *rule = find_rule(&call, node, name, type);
    if (!rule ||
        !call_support(&call, type != CUDNN_TYPE_CHAR, "serialising a plan, a kernel cache or a device"))
        return call.status;
    struct attribute list = *node_list(node, name);
    union value fallback = first_value(node, rule_index(node, name));
    if (!list.count && !rule->most && type != CUDNN_TYPE_BACKEND_DESCRIPTOR)
        list = (struct attribute){1, &fallback};
    /* With no room for elements, the caller is asking how many there are. */
    int64_t given = array ? smaller(requested, list.count) : 0;
    for (int64_t i = 0; i < given; i++) {
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            give_node(&call, rule, ((void **)array)[i], list.values[i].node);
        else
            write_value(type, array, i, list.values[i]);
    }
    GIVE(count, array && requested ? given : list.count);
    return call.status;
}
