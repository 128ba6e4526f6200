/* What the rest of the module needs from the runtime. Call these with no runtime lock held; any thread may.
 */
#ifndef CUDASHIM_CPU_RUNTIME_RUNTIME_H
#define CUDASHIM_CPU_RUNTIME_RUNTIME_H

#include <cuda.h>
#include <driver_types.h>
#include <stdbool.h>
#include <stddef.h>

/* Memory that the device can reach. */
struct region {
    char *base;
    size_t size;
    enum cudaMemoryType type;
};

/* Finds the region that holds an address, with the padding that a kernel on a GPU could also touch.
 * It takes a lock: keep the answer for the length of a launch. */
bool runtime_find_region(const void *address, struct region *found);

/* Makes the caller's memory reachable, as for a device variable. cudaFree refuses it and a reset keeps it. */
cudaError_t runtime_add_region(struct region region);
void runtime_remove_region(const void *base);

/* Starts a cudart call: makes a context current, and gives the error that the call must fail with, if any. */
cudaError_t runtime_begin(void);

/* Ends a cudart call: keeps a failure as the thread's last error, and returns its argument. */
cudaError_t runtime_result(cudaError_t error);

/* Starts a driver call that needs a current context. */
CUresult driver_begin(void);

/* The driver's code for a cudart error. */
CUresult driver_result(cudaError_t error);

/* A fault on the device: every later call fails with the first one, until a reset. */
void runtime_set_sticky(cudaError_t error);

/* Rises at each reset, after which device variables must have their initial values again. */
unsigned runtime_reset_count(void);

const struct cudaDeviceProp *runtime_device(void);
size_t runtime_limit(enum cudaLimit limit);

/* One step of a stream. Both functions run with no lock held. */
struct work {
    enum cudaGraphNodeType type;
    /* Runs once, or at each launch of a graph, perhaps on several threads at once. */
    cudaError_t (*run)(void *payload);
    void (*release)(void *payload); /* may be NULL */
    void *payload;
    size_t copy_size; /* if not 0, the payload is only borrowed, and this many bytes are copied to keep it */
};

/* Runs the work in the stream's turn and returns its result, or adds it to the graph being captured.
 * The payload is released in the end, whatever happens. The last error is left alone. */
cudaError_t runtime_submit(cudaStream_t stream, struct work work);

#endif
