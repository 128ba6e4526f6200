/* What a fake runtime needs besides to serve unchanged.c. */
#include <stddef.h>

int cudaGraphCreate(void **graph, unsigned flags) {
    *graph = graph;
    return (int)flags;
}

#ifndef LACKS_A_SYMBOL
int cudaGraphGetEdges_v2(void *graph, void *from, void *to, void *data, size_t *count) {
    (void)graph, (void)from, (void)to, (void)data;
    *count = 7;
    return 0;
}
#endif
