#include "cpu/runtime/state.h"

#include "cpu/runtime/context.h"
#include "cpu/runtime/stream.h"
#include "os/per_thread.h"
#include "os/workers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static os_lock lock = OS_LOCK_INITIALIZER;
static os_condition changed;
static int waiters;
static struct deferred *deferred_jobs;
static _Atomic cudaError_t sticky;
static atomic_bool initialized;

void state_lock(void) {
    os_acquire(&lock);
}

void state_unlock(void) {
    struct deferred *job = deferred_jobs;
    deferred_jobs = NULL;
    os_release(&lock);
    while (job) {
        struct deferred *next = job->next;
        job->run(job);
        job = next;
    }
}

void state_wait(void) {
    waiters++;
    os_wait(&changed, &lock);
    waiters--;
}

void state_wake(void) {
    if (waiters)
        os_wake_all(&changed);
}

void state_defer(struct deferred *deferred) {
    deferred->next = deferred_jobs;
    deferred_jobs = deferred;
}

cudaError_t state_refusal(void) {
    /* Work that other threads had begun will never end. */
    if (os_is_last_thread())
        return cudaErrorCudartUnloading;
    return this_thread()->in_callback ? cudaErrorNotPermitted : cudaSuccess;
}

cudaError_t state_enter(void) {
    state_lock();
    cudaError_t error = state_refusal();
    if (!error)
        error = context_bind();
    return error ? error : sticky;
}

cudaError_t state_leave(cudaError_t error) {
    state_unlock();
    return runtime_result(error);
}

cudaError_t runtime_begin(void) {
    cudaError_t error = state_enter();
    state_unlock();
    return error;
}

void state_initialize(void) {
    if (!initialized)
        initialized = true;
}

bool state_initialized(void) {
    return initialized;
}

cudaError_t runtime_result(cudaError_t error) {
    if (this_thread()->in_driver)
        return error;
    state_initialize();
    if (error && error != cudaErrorNotReady)
        this_thread()->last_error = error;
    return error;
}

void runtime_set_sticky(cudaError_t error) {
    cudaError_t none = cudaSuccess;
    atomic_compare_exchange_strong(&sticky, &none, error);
}

cudaError_t state_sticky(void) {
    return sticky;
}

void state_clear_sticky(void) {
    sticky = cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void) {
    return this_thread()->last_error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = this_thread()->last_error;
    this_thread()->last_error = cudaSuccess;
    return error;
}

unsigned long long thread_id(void) {
    static unsigned long long count;
    if (!this_thread()->id)
        this_thread()->id = ++count;
    return this_thread()->id;
}

static void clean_up_thread(void) {
    state_lock();
    stream_end_thread();
    while (this_thread()->pushed)
        context_pop();
    state_unlock();
}

struct thread_state *this_thread(void) {
    static const struct os_per_thread variable = {sizeof(struct thread_state), clean_up_thread};
    return os_per_thread(&variable);
}

static void resume_in_child(void) {
    changed = (os_condition){0};
    waiters = 0;
    stream_forget_other_threads();
    state_unlock();
}

__attribute__((constructor)) static void prepare_state(void) {
    os_on_fork(state_lock, state_unlock, resume_in_child);
}

bool array_reserve(void *array_address, size_t count, size_t element_size) {
    /* The capacity is implied: at least the next power of two. */
    if (count & (count - 1))
        return true;
    void *array;
    memcpy(&array, array_address, sizeof array);
    array =
        count > SIZE_MAX / 2 / element_size ? NULL : realloc(array, (count ? 2 * count : 1) * element_size);
    if (array)
        memcpy(array_address, &array, sizeof array);
    return array;
}

/* A handle is a serial number above a slot's index, shifted so that it looks like an aligned pointer. */
#define HANDLE_SLOT_SHIFT 4
#define HANDLE_SLOT_BITS 26
#define NO_SLOT SIZE_MAX

static struct slot {
    struct object *object;
    size_t next_free;
} * slots;
static size_t slot_count, first_free_slot = NO_SLOT;

static size_t slot_of(const void *handle) {
    return (uintptr_t)handle >> HANDLE_SLOT_SHIFT & ((1u << HANDLE_SLOT_BITS) - 1);
}

void *object_create(enum object_kind kind, size_t size, void (*destroy)(struct object *self)) {
    static uintptr_t serial;
    if (first_free_slot == NO_SLOT) {
        if (slot_count >> HANDLE_SLOT_BITS || !array_reserve(&slots, slot_count, sizeof *slots))
            return NULL;
        slots[slot_count] = (struct slot){.next_free = NO_SLOT};
        first_free_slot = slot_count++;
    }
    struct object *object = calloc(1, size);
    if (!object)
        return NULL;
    size_t slot = first_free_slot;
    first_free_slot = slots[slot].next_free;
    slots[slot].object = object;
    *object = (struct object){.kind = kind,
                              .handle = (void *)((++serial << HANDLE_SLOT_BITS | slot) << HANDLE_SLOT_SHIFT),
                              .context = destroy ? this_thread()->context : NULL,
                              .destroy = destroy};
    return object;
}

void *object_find(const void *handle, enum object_kind kind) {
    struct object *object = slot_of(handle) < slot_count ? slots[slot_of(handle)].object : NULL;
    return object && object->handle == handle && object->kind == kind ? object : NULL;
}

void object_retire(struct object *object) {
    if (!object->handle)
        return;
    size_t slot = slot_of(object->handle);
    slots[slot] = (struct slot){.next_free = first_free_slot};
    first_free_slot = slot;
    object->handle = NULL;
}

void object_free(struct object *object) {
    object_retire(object);
    free(object);
}

void objects_destroy_in(CUcontext context) {
    for (size_t slot = 0; slot < slot_count; slot++) {
        struct object *object = slots[slot].object;
        if (object && object->context == context)
            object->destroy(object);
    }
}
