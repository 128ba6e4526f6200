/* Graphs: nodes that hold work, and the edges between them. */
#ifndef CUDASHIM_CPU_RUNTIME_GRAPH_H
#define CUDASHIM_CPU_RUNTIME_GRAPH_H

#include "cpu/runtime/stream.h"

struct node {
    struct object object;
    struct graph *graph;
    size_t index; /* in the graph's nodes */
    enum cudaGraphNodeType type;
    struct kept_work *work; /* NULL in an empty node, and in one with a child */
    struct graph *child;
    struct node_list dependencies, dependents;
    cudaGraphNode_t cloned_from;
    bool disabled; /* only in an executable's copy */
    /* Scratch for walks. */
    size_t mark;
    struct node *next_to_visit;
};

struct graph {
    struct object object;
    struct node_list nodes;
    unsigned depth; /* how many graphs it lies inside */
};

/* Walks recurse into child graphs, on the program's stack. */
#define GRAPH_MOST_DEPTH 100

static inline struct graph *graph_of(cudaGraph_t handle) {
    return object_find(handle, OBJECT_GRAPH);
}

static inline struct node *node_of(cudaGraphNode_t handle) {
    return object_find(handle, OBJECT_NODE);
}

/* Adds those of `nodes` that the list lacks. */
cudaError_t node_list_merge(struct node_list *list, struct node_list nodes);
void node_list_clear(struct node_list *list);

struct graph *graph_create(void);
struct graph *graph_clone(const struct graph *original, unsigned depth);
/* NULL if there is none, or if either argument is. */
struct node *graph_find_clone(const struct graph *clone, const struct node *original);
void graph_destroy(struct graph *graph);
/* False for a NULL graph. */
bool graph_has_all(const struct graph *graph, struct node_list nodes);
/* Takes the work over, and checks all else. */
cudaError_t graph_add(cudaGraphNode_t *added, struct graph *graph, struct node_list dependencies,
                      enum cudaGraphNodeType type, struct kept_work *work);
/* Sets `mark` in these nodes and in all that they depend on, and clears it in the others. */
void graph_mark_ancestors(struct graph *graph, struct node_list nodes);

/* An executable's own copy of a node, about to be changed; NULL if it has none. */
struct node *executable_edit(cudaGraphExec_t handle, cudaGraphNode_t original);

#endif
