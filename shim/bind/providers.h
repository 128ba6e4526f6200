/* Who serves each library in this process: chosen under a lock, loaded with none held, then published. */
#ifndef CUDASHIM_BIND_PROVIDERS_H
#define CUDASHIM_BIND_PROVIDERS_H

#include "cudashim.h"
#include "discover/program.h"

/* It never changes once it is published. */
struct provider {
    enum backend backend;
    void *handle;
    int generation;
    const struct candidate *candidate; /* on the GPU */
    const char *path;
    int failure; /* with no backend: the status of cuInit that explains it */
    struct version driver_cuda;
};

/* `caller` is the generation that asks, or 0. `starts_cuda`: the call would itself run cuInit. */
const struct provider *provider_for(enum library library, int caller, bool starts_cuda);

/* NULL until provider_for() has been asked. */
const struct provider *published_provider(enum library library);

/* The generation that the core's own exports stand for. */
int plain_generation(enum library library);
int requested_cuda_generation(void);
void warn_of_mixed_generations(void);

cudashim_result providers_set(const char *name, const char *value);
enum backend providers_overall_backend(void);
void providers_report(struct text *text, bool json);

/* A cudart function in the newest ABI, for the CPU module. resolve.c provides it. */
void *runtime_function(const char *name);

#endif
