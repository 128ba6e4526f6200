/* Contexts. They all share the one device and its memory; a context decides only what is freed when it ends.
 */
#ifndef CUDASHIM_CPU_RUNTIME_CONTEXT_H
#define CUDASHIM_CPU_RUNTIME_CONTEXT_H

#include "cpu/runtime/state.h"

#define LIMIT_COUNT (cudaLimitPersistingL2CacheSize + 1)

struct context {
    struct object object;
    bool active; /* only the primary context is ever inactive */
    bool held_by_cudart;
    size_t retains;
    unsigned flags;
    unsigned long long id;
    size_t limits[LIMIT_COUNT];
    enum cudaFuncCache cache_config;
};

extern struct context primary_context;

struct context *context_find(CUcontext handle);
void context_activate(struct context *context);
/* Frees all that the context owns. */
void context_clear(struct context *context);
/* Makes the primary context current if none is, as every cudart call does. */
cudaError_t context_bind(void);
cudaError_t context_push(CUcontext handle);
void context_pop(void);
bool context_flags_valid(unsigned flags);

#endif
