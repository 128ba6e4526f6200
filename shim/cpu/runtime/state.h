/* The runtime's lock, handles and per-thread state. Unless it says otherwise, a function declared in the
 * runtime's private headers needs the lock. */
#ifndef CUDASHIM_CPU_RUNTIME_STATE_H
#define CUDASHIM_CPU_RUNTIME_STATE_H

#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

void state_lock(void);
void state_unlock(void);
void state_wait(void);
void state_wake(void);

/* Why this thread may make no call now, if it may not. Needs no lock. */
cudaError_t state_refusal(void);
/* Takes the lock and does runtime_begin's work. */
cudaError_t state_enter(void);
/* Drops the lock and does runtime_result's work. */
cudaError_t state_leave(cudaError_t error);

/* The body of a cudart function whose work is one expression, evaluated under the lock. */
#define RETURN_LOCKED(expression)                                                                            \
    do {                                                                                                     \
        cudaError_t refusal = state_enter();                                                                 \
        return state_leave(refusal ? refusal : (expression));                                                \
    } while (0)

/* The same for an expression that must run without the lock. */
#define RETURN_UNLOCKED(expression)                                                                          \
    do {                                                                                                     \
        cudaError_t refusal = runtime_begin();                                                               \
        return runtime_result(refusal ? refusal : (expression));                                             \
    } while (0)

/* Stores a query's answer, as an expression that gives the query's status. */
#define ANSWER(destination, value)                                                                           \
    ((destination) ? (*(destination) = (value), cudaSuccess) : cudaErrorInvalidValue)

/* None of these needs the lock. The driver is initialised by cuInit, or by any cudart call. */
void state_initialize(void);
bool state_initialized(void);
cudaError_t state_sticky(void);
void state_clear_sticky(void);

/* Something to do as soon as the lock is dropped, because it runs code outside the runtime. */
struct deferred {
    struct deferred *next;
    void (*run)(struct deferred *self);
};
void state_defer(struct deferred *deferred);

enum object_kind {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_ARRAY,
    OBJECT_POOL,
    OBJECT_PHYSICAL_MEMORY,
    OBJECT_GRAPH,
    OBJECT_NODE,
    OBJECT_EXECUTABLE,
    OBJECT_GENERATOR,
};

/* The first member of whatever has a handle. A handle is a number that is never used twice, not an address,
 * so a stale or invented one is always recognised. */
struct object {
    enum object_kind kind;
    void *handle;
    CUcontext context;                    /* NULL: it outlives every context */
    void (*destroy)(struct object *self); /* called when its context ends */
};

/* Allocates `size` zeroed bytes and gives them a handle. With `destroy` they belong to the current context.
 */
void *object_create(enum object_kind kind, size_t size, void (*destroy)(struct object *self));
void *object_find(const void *handle, enum object_kind kind);
/* Ends the handle; object_free also frees the memory. */
void object_retire(struct object *object);
void object_free(struct object *object);
void objects_destroy_in(CUcontext context);

struct thread_state {
    cudaError_t last_error;
    enum cudaStreamCaptureMode capture_mode;
    int in_driver;              /* not 0 while a driver function uses cudart's to do its work */
    bool default_is_per_thread; /* inside a _ptsz or _ptds function */
    bool in_callback;
    bool has_turn;         /* it is running a stream's work */
    unsigned long long id; /* 0 until thread_id() is asked */
    cudaStream_t stream;   /* what cudaStreamPerThread stands for */
    CUcontext context;
    struct pushed_context *pushed; /* the contexts below the current one */
    bool collecting;
    struct kept_work *collected; /* the work sent to STREAM_COLLECTOR while collecting */
};
/* Needs no lock. */
struct thread_state *this_thread(void);

struct pushed_context {
    struct pushed_context *below;
    CUcontext context;
};

unsigned long long thread_id(void);

/* Makes room for one more element in a growing array. Needs no lock. */
bool array_reserve(void *array_address, size_t count, size_t element_size);

#endif
