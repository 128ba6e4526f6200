/* A treap of disjoint address ranges. */
#include "cpu/runtime/allocation.h"

static uintptr_t start_of(const struct allocation *node) {
    return (uintptr_t)node->region.base;
}

static uint64_t rank_of(const struct allocation *node) {
    uint64_t mixed = start_of(node) * 0x9e3779b97f4a7c15ULL;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
}

struct allocation *tree_find_overlap(struct allocation *root, const void *base, size_t size) {
    uintptr_t start = (uintptr_t)base;
    while (root) {
        if (start < start_of(root) ? start_of(root) - start < size
                                   : start - start_of(root) < root->region.size)
            return root;
        root = start < start_of(root) ? root->left : root->right;
    }
    return NULL;
}

struct allocation *tree_find(struct allocation *root, const void *address) {
    return tree_find_overlap(root, address, 1);
}

static struct allocation **link_toward(struct allocation *node, const struct allocation *target) {
    return start_of(target) < start_of(node) ? &node->left : &node->right;
}

void tree_insert(struct allocation **root, struct allocation *allocation) {
    while (*root && rank_of(*root) > rank_of(allocation))
        root = link_toward(*root, allocation);
    struct allocation **left = &allocation->left, **right = &allocation->right;
    for (struct allocation *node = *root; node;) {
        struct allocation ***side = start_of(node) < start_of(allocation) ? &left : &right;
        **side = node;
        *side = link_toward(node, allocation);
        node = **side;
    }
    *left = *right = NULL;
    *root = allocation;
}

void tree_remove(struct allocation **root, struct allocation *allocation) {
    while (*root != allocation)
        root = link_toward(*root, allocation);
    struct allocation *left = allocation->left, *right = allocation->right;
    while (left && right) {
        struct allocation **winner = rank_of(left) > rank_of(right) ? &left : &right;
        *root = *winner;
        root = link_toward(*winner, allocation);
        *winner = *root;
    }
    *root = left ? left : right;
}
