/* Functions of the runtime whose prototypes differ between generations. They print what they were given. */
#include <stdint.h>
#include <stdio.h>

#if VERSION >= 13000
struct location {
    int type, id;
};

int cudaMemAdvise(void *memory, size_t size, int advice, struct location where) {
    (void)memory, (void)size, (void)advice;
    return printf("at %d %d: ", where.type, where.id) < 0;
}

int cudaMemcpy3DBatchAsync(size_t count, void *copies, uint64_t flags, size_t stream) {
    (void)copies;
    return printf("%zu %d %zu: ", count, (int)flags, stream) < 0;
}
#else
int cudaMemAdvise(void *memory, size_t size, int advice, int device) {
    (void)memory, (void)size, (void)advice;
    return printf("on %d: ", device) < 0;
}
#endif

#if VERSION >= 12000
int cudaGraphInstantiate(void *executable, size_t graph, uint64_t flags) {
    (void)executable;
    return printf("%zu %d: ", graph, (int)flags) < 0;
}

int cudaGraphExecUpdate(void *executable, void *graph, uint64_t info[3]) {
    (void)executable, (void)graph;
    if (!info)
        return 1;
    info[0] = 2, info[1] = 7, info[2] = 8;
    return 910;
}
#else
int cudaGraphExecUpdate(void *executable, void *graph, uint64_t *node, int *result) {
    (void)executable, (void)graph;
    *node = 7, *result = 2;
    return 910;
}

int cudaGraphInstantiate(void) {
    return 0;
}
#endif

int cudaPeekAtLastError(void) {
    return 0;
}

/* The pointer is its own kind of memory: 0 ordinary, 1 pinned, 2 device, 3 managed. Any other is a status. */
int cudaPointerGetAttributes(int *words, uintptr_t kind) {
    if (!words || kind > 3 || (VERSION < 11000 && kind == 0))
        return kind > 3 ? (int)kind : 1;
    if (VERSION < 11000)
        *words++ = kind == 3 ? 2 : (int)kind;
    words[0] = (int)kind;
    words[1] = 5;
    return 0;
}
