#include "cpu/runtime/graph.h"

#include <stdlib.h>
#include <string.h>

static cudaError_t append(struct node_list *list, cudaGraphNode_t node) {
    if (!array_reserve(&list->nodes, list->count, sizeof node))
        return cudaErrorMemoryAllocation;
    list->nodes[list->count++] = node;
    return cudaSuccess;
}

static size_t position_in(struct node_list list, cudaGraphNode_t node) {
    size_t i = list.count;
    while (i-- && list.nodes[i] != node) {
    }
    return i;
}

static bool contains(struct node_list list, cudaGraphNode_t node) {
    return position_in(list, node) < list.count;
}

static void erase(struct node_list *list, cudaGraphNode_t node) {
    size_t i = position_in(*list, node);
    memmove(list->nodes + i, list->nodes + i + 1, (--list->count - i) * sizeof node);
}

static void set_marks(struct node_list list, size_t mark) {
    for (size_t i = 0; i < list.count; i++)
        if (node_of(list.nodes[i]))
            node_of(list.nodes[i])->mark = mark;
}

cudaError_t node_list_merge(struct node_list *list, struct node_list nodes) {
    set_marks(nodes, 0);
    set_marks(*list, 1);
    for (size_t i = 0; i < nodes.count; i++) {
        struct node *node = node_of(nodes.nodes[i]);
        if (node && !node->mark++ && append(list, nodes.nodes[i]))
            return cudaErrorMemoryAllocation;
    }
    return cudaSuccess;
}

void node_list_clear(struct node_list *list) {
    free(list->nodes);
    *list = (struct node_list){0};
}

struct graph *graph_create(void) {
    return object_create(OBJECT_GRAPH, sizeof(struct graph), NULL);
}

static void free_node(struct node *node) {
    work_drop(node->work);
    if (node->child)
        graph_destroy(node->child);
    node_list_clear(&node->dependencies);
    node_list_clear(&node->dependents);
    object_free(&node->object);
}

void graph_destroy(struct graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        free_node(node_of(graph->nodes.nodes[i]));
    node_list_clear(&graph->nodes);
    object_free(&graph->object);
}

bool graph_has_all(const struct graph *graph, struct node_list nodes) {
    if (!graph || (nodes.count && !nodes.nodes))
        return false;
    for (size_t i = 0; i < nodes.count; i++)
        if (!node_of(nodes.nodes[i]) || node_of(nodes.nodes[i])->graph != graph)
            return false;
    return true;
}

static cudaError_t link_nodes(struct node *from, struct node *to) {
    if (append(&to->dependencies, from->object.handle))
        return cudaErrorMemoryAllocation;
    cudaError_t error = append(&from->dependents, to->object.handle);
    if (error)
        to->dependencies.count--;
    return error;
}

static void unlink_nodes(struct node *from, struct node *to) {
    erase(&to->dependencies, from->object.handle);
    erase(&from->dependents, to->object.handle);
}

static void remove_node(struct node *node) {
    while (node->dependencies.count)
        unlink_nodes(node_of(node->dependencies.nodes[node->dependencies.count - 1]), node);
    while (node->dependents.count)
        unlink_nodes(node, node_of(node->dependents.nodes[node->dependents.count - 1]));
    struct node_list *all = &node->graph->nodes;
    cudaGraphNode_t last = all->nodes[--all->count];
    all->nodes[node->index] = last;
    node_of(last)->index = node->index;
    free_node(node);
}

static bool has_duplicates(struct node_list nodes) {
    set_marks(nodes, 0);
    for (size_t i = 0; i < nodes.count; i++)
        if (node_of(nodes.nodes[i])->mark++)
            return true;
    return false;
}

cudaError_t graph_add(cudaGraphNode_t *added, struct graph *graph, struct node_list dependencies,
                      enum cudaGraphNodeType type, struct kept_work *work) {
    bool valid = added && graph_has_all(graph, dependencies) && !has_duplicates(dependencies);
    struct node *node = valid ? object_create(OBJECT_NODE, sizeof *node, NULL) : NULL;
    if (!node) {
        work_drop(work);
        return valid ? cudaErrorMemoryAllocation : cudaErrorInvalidValue;
    }
    *node = (struct node){
        .object = node->object, .graph = graph, .index = graph->nodes.count, .type = type, .work = work};
    if (append(&graph->nodes, node->object.handle)) {
        free_node(node);
        return cudaErrorMemoryAllocation;
    }
    for (size_t i = 0; i < dependencies.count; i++)
        if (link_nodes(node_of(dependencies.nodes[i]), node)) {
            remove_node(node);
            return cudaErrorMemoryAllocation;
        }
    *added = node->object.handle;
    return cudaSuccess;
}

static void push_unmarked(struct node **stack, struct node_list nodes) {
    for (size_t i = 0; i < nodes.count; i++) {
        struct node *node = node_of(nodes.nodes[i]);
        if (node && !node->mark++) {
            node->next_to_visit = *stack;
            *stack = node;
        }
    }
}

void graph_mark_ancestors(struct graph *graph, struct node_list nodes) {
    set_marks(graph->nodes, 0);
    struct node *stack = NULL;
    push_unmarked(&stack, nodes);
    while (stack) {
        struct node *node = stack;
        stack = node->next_to_visit;
        push_unmarked(&stack, node->dependencies);
    }
}

static bool clone_into(struct graph *clone, const struct graph *original) {
    for (size_t i = 0; i < original->nodes.count; i++) {
        const struct node *source = node_of(original->nodes.nodes[i]);
        cudaGraphNode_t added;
        if (graph_add(&added, clone, (struct node_list){0}, source->type, work_share(source->work)))
            return false;
        struct node *node = node_of(added);
        node->cloned_from = source->object.handle;
        if (source->child && !(node->child = graph_clone(source->child, clone->depth + 1)))
            return false;
    }
    for (size_t i = 0; i < original->nodes.count; i++) {
        struct node_list before = node_of(original->nodes.nodes[i])->dependencies;
        for (size_t j = 0; j < before.count; j++)
            if (link_nodes(node_of(clone->nodes.nodes[node_of(before.nodes[j])->index]),
                           node_of(clone->nodes.nodes[i])))
                return false;
    }
    return true;
}

struct graph *graph_clone(const struct graph *original, unsigned depth) {
    struct graph *clone = graph_create();
    if (clone)
        clone->depth = depth;
    if (clone && !clone_into(clone, original)) {
        graph_destroy(clone);
        return NULL;
    }
    return clone;
}

static cudaError_t hand_out(cudaGraph_t *handle, const struct graph *graph) {
    return graph ? ANSWER(handle, graph->object.handle) : cudaErrorMemoryAllocation;
}

cudaError_t cudaGraphCreate(cudaGraph_t *pGraph, unsigned int flags) {
    RETURN_LOCKED(pGraph && !flags ? hand_out(pGraph, graph_create()) : cudaErrorInvalidValue);
}

cudaError_t cudaGraphClone(cudaGraph_t *pGraphClone, cudaGraph_t originalGraph) {
    RETURN_LOCKED(pGraphClone && graph_of(originalGraph)
                      ? hand_out(pGraphClone, graph_clone(graph_of(originalGraph), 0))
                      : cudaErrorInvalidValue);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    RETURN_LOCKED(graph_of(graph) && !graph_of(graph)->depth ? (graph_destroy(graph_of(graph)), cudaSuccess)
                                                             : cudaErrorInvalidValue);
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
    RETURN_LOCKED(node_of(node) ? (remove_node(node_of(node)), cudaSuccess) : cudaErrorInvalidValue);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *pType) {
    RETURN_LOCKED(node_of(node) ? ANSWER(pType, node_of(node)->type) : cudaErrorInvalidValue);
}

struct node *graph_find_clone(const struct graph *clone, const struct node *original) {
    /* It has the original's index unless nodes were destroyed since. */
    for (size_t i = 0; clone && original && i < clone->nodes.count; i++) {
        struct node *candidate = node_of(clone->nodes.nodes[(original->index + i) % clone->nodes.count]);
        if (candidate->cloned_from == original->object.handle)
            return candidate;
    }
    return NULL;
}

static cudaError_t hand_out_node(cudaGraphNode_t *handle, const struct node *node) {
    return node ? ANSWER(handle, node->object.handle) : cudaErrorInvalidValue;
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t *pNode, cudaGraphNode_t originalNode,
                                     cudaGraph_t clonedGraph) {
    RETURN_LOCKED(hand_out_node(pNode, graph_find_clone(graph_of(clonedGraph), node_of(originalNode))));
}

/* Fills a caller's arrays as CUDA does: without them it counts, and it clears what it does not need. */
struct listing {
    cudaGraphNode_t *nodes, *second_nodes;
    cudaGraphEdgeData *edges;
    size_t *count, found;
};

static void list_entry(struct listing *listing, cudaGraphNode_t node, cudaGraphNode_t second_node) {
    size_t i = listing->found++;
    if (!listing->nodes || i >= *listing->count)
        return;
    listing->nodes[i] = node;
    if (listing->second_nodes)
        listing->second_nodes[i] = second_node;
    if (listing->edges)
        listing->edges[i] = (cudaGraphEdgeData){0};
}

static cudaError_t close_listing(struct listing *listing) {
    size_t found = listing->found;
    while (listing->nodes && listing->found < *listing->count)
        list_entry(listing, NULL, NULL);
    if (!listing->nodes || found < *listing->count)
        *listing->count = found;
    return cudaSuccess;
}

static cudaError_t list_nodes(const struct node_list *list, bool roots_only, struct listing listing) {
    if (!list || !listing.count)
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < list->count; i++)
        if (!roots_only || !node_of(list->nodes[i])->dependencies.count)
            list_entry(&listing, list->nodes[i], NULL);
    return close_listing(&listing);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *numNodes) {
    struct listing listing = {.nodes = nodes, .count = numNodes};
    RETURN_LOCKED(list_nodes(graph_of(graph) ? &graph_of(graph)->nodes : NULL, false, listing));
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t *pRootNodes, size_t *pNumRootNodes) {
    struct listing listing = {.nodes = pRootNodes, .count = pNumRootNodes};
    RETURN_LOCKED(list_nodes(graph_of(graph) ? &graph_of(graph)->nodes : NULL, true, listing));
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *pDependencies,
                                         cudaGraphEdgeData *edgeData, size_t *pNumDependencies) {
    struct listing listing = {.nodes = pDependencies, .edges = edgeData, .count = pNumDependencies};
    RETURN_LOCKED(list_nodes(node_of(node) ? &node_of(node)->dependencies : NULL, false, listing));
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *pDependentNodes,
                                           cudaGraphEdgeData *edgeData, size_t *pNumDependentNodes) {
    struct listing listing = {.nodes = pDependentNodes, .edges = edgeData, .count = pNumDependentNodes};
    RETURN_LOCKED(list_nodes(node_of(node) ? &node_of(node)->dependents : NULL, false, listing));
}

static cudaError_t list_edges(const struct graph *graph, struct listing listing) {
    if (!graph || !listing.count || !listing.nodes != !listing.second_nodes)
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node_list before = node_of(graph->nodes.nodes[i])->dependencies;
        for (size_t j = 0; j < before.count; j++)
            list_entry(&listing, before.nodes[j], graph->nodes.nodes[i]);
    }
    return close_listing(&listing);
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                              cudaGraphEdgeData *edgeData, size_t *numEdges) {
    struct listing listing = {.nodes = from, .second_nodes = to, .edges = edgeData, .count = numEdges};
    RETURN_LOCKED(list_edges(graph_of(graph), listing));
}

static cudaError_t change_edges(const struct graph *graph, const cudaGraphNode_t *from,
                                const cudaGraphNode_t *to, size_t count, bool add) {
    if (!graph_has_all(graph, (struct node_list){(cudaGraphNode_t *)from, count}) ||
        !graph_has_all(graph, (struct node_list){(cudaGraphNode_t *)to, count}))
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < count; i++) {
        struct node *source = node_of(from[i]), *target = node_of(to[i]);
        bool linked = source->dependents.count < target->dependencies.count
                          ? contains(source->dependents, to[i])
                          : contains(target->dependencies, from[i]);
        if (source == target || linked == add)
            return cudaErrorInvalidValue;
        if (!add)
            unlink_nodes(source, target);
        else if (link_nodes(source, target))
            return cudaErrorMemoryAllocation;
    }
    return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, const cudaGraphEdgeData *edgeData,
                                     size_t numDependencies) {
    (void)edgeData; /* Waiting for the whole of a node satisfies every kind of edge. */
    RETURN_LOCKED(change_edges(graph_of(graph), from, to, numDependencies, true));
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                        const cudaGraphNode_t *to, const cudaGraphEdgeData *edgeData,
                                        size_t numDependencies) {
    (void)edgeData;
    RETURN_LOCKED(change_edges(graph_of(graph), from, to, numDependencies, false));
}
