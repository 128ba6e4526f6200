/* The driver API is served by cudart's functions, on the same state and with the same handles. */
#ifndef CUDASHIM_CPU_RUNTIME_DRIVER_H
#define CUDASHIM_CPU_RUNTIME_DRIVER_H

/* This declares every version of each function under its own name. It must come before any other header. */
#define __CUDA_API_VERSION_INTERNAL

#include "cpu/runtime/copy.h"
#include "cpu/runtime/stream.h"

enum need { NEEDS_INIT, NEEDS_CONTEXT };

CUresult driver_enter(enum need need);
CUresult driver_leave(cudaError_t error);

/* The body of a driver function. The expression gives a cudart error, and may call cudart, which then
 * neither makes a context current nor keeps a last error. */
#define RETURN_FORWARDED(need, expression)                                                                   \
    do {                                                                                                     \
        CUresult driver_refusal = driver_enter(need);                                                        \
        return driver_refusal ? driver_refusal : driver_leave(expression);                                   \
    } while (0)

/* The same for an expression that needs the lock. */
#define RETURN_FORWARDED_LOCKED(need, expression)                                                            \
    RETURN_FORWARDED(need, (state_lock(), state_leave(expression)))

static inline struct cudaMemLocation location_of(CUmemLocation location) {
    return (struct cudaMemLocation){.type = (enum cudaMemLocationType)location.type, .id = location.id};
}

/* How CUDA 12 and earlier name a location. */
static inline struct cudaMemLocation location_of_device(CUdevice device) {
    return (struct cudaMemLocation){
        .type = device == CU_DEVICE_CPU ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, .id = device};
}

static inline cudaError_t fill_rows(void *base, size_t pitch, uint32_t value, unsigned element_size,
                                    size_t width, size_t height, cudaStream_t stream) {
    return fill_submit((struct block){base, pitch, height}, value, element_size,
                       (struct cudaExtent){width, height, 1}, stream);
}

/* Generated: the versions of every driver function of which any is served, each function's in rising order.
 */
struct entry_point {
    const char *name;
    int since;
    void (*legacy)(void), (*per_thread)(void); /* NULL if this version is not served */
};
extern const struct entry_point entry_points[];

/* Generated: cudart's codes and the driver's, which share their numbers. A name is NULL where the API lacks
 * it. */
struct error_text {
    int code;
    const char *runtime_name, *driver_name, *description;
};
extern const struct error_text error_texts[];

#endif
