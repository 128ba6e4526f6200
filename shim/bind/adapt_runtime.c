/* Changes in the runtime that go beyond moving fields. */
#include "bind/adapters.h"
#include "bind/log.h"

#include <stdlib.h>

enum { INVALID_VALUE = 1, MEMORY_ALLOCATION = 2, NOT_SUPPORTED = 801 };
enum { MEMORY_UNREGISTERED, MEMORY_HOST, MEMORY_DEVICE, MEMORY_MANAGED };
enum { LOCATION_DEVICE = 1, LOCATION_HOST = 2, CPU_DEVICE = -1, INVALID_DEVICE = -2 };

int refuse(const char *function) {
    struct arena arena = {0};
    const struct candidate *runtime = published_provider(LIBRARY_CUDART)->candidate;
    log_problem(CODE_FUNCTION_NOT_BRIDGED,
                (struct details){.name = arena_format(&arena, "This use of %s", function),
                                 .library = "CUDA",
                                 .needed = version_string(&arena, version_of_cuda(built_for_cuda(0))),
                                 .version = runtime ? version_string(&arena, runtime->version) : NULL,
                                 .install = "see shimprobe"});
    arena_free(&arena);
    return note_runtime_error(NOT_SUPPORTED);
}

/* Before CUDA 12 the host's function stands for the kernel. */
int kernel_as_function(void **kernel, void *function) {
    if (!kernel)
        return note_runtime_error(INVALID_VALUE);
    *kernel = function;
    return 0;
}

struct pending_callback {
    void (*callback)(void *stream, int status, void *data);
    void *data;
    int caller, provider;
};

static void call_renumbered(void *stream, int status, void *context) {
    struct pending_callback pending = *(struct pending_callback *)context;
    free(context);
    pending.callback(stream, abi_convert_status(LIBRARY_CUDART, pending.provider, pending.caller, status),
                     pending.data);
}

int add_callback(int (*add)(void *, void *, void *, uint32_t), int caller, int provider, void *stream,
                 void *callback, void *data, uint32_t flags) {
    if (!callback)
        return add(stream, NULL, data, flags);
    struct pending_callback *pending = malloc(sizeof *pending);
    if (!pending)
        return note_runtime_error(MEMORY_ALLOCATION);
    *pending = (struct pending_callback){callback, data, caller, provider};
    int status = add(stream, call_renumbered, pending, flags);
    if (status != 0)
        free(pending);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the callback frees it */
}

struct pointer_attributes_10 {
    int memory_type, type, device;
    void *device_pointer, *host_pointer;
    int is_managed;
};

struct pointer_attributes_11 {
    int type, device;
    void *device_pointer, *host_pointer;
};

/* CUDA 10 gives an error for ordinary host memory; 11 calls it unregistered. */
int pointer_attributes_for_10(int (*get)(void *, void *), void *attributes, void *pointer) {
    struct pointer_attributes_11 new = {0};
    int status = get(attributes ? &new : NULL, pointer);
    if (status != 0 || !attributes)
        return status;
    if (new.type == MEMORY_UNREGISTERED)
        return note_runtime_error(INVALID_VALUE);
    bool managed = new.type == MEMORY_MANAGED;
    *(struct pointer_attributes_10 *)attributes =
        (struct pointer_attributes_10){managed ? MEMORY_DEVICE : new.type,
                                       new.type,
                                       new.device,
                                       new.device_pointer,
                                       new.host_pointer,
                                       managed};
    return 0;
}

int pointer_attributes_from_10(int (*get)(void *, void *), int (*clear_error)(void), void *attributes,
                               void *pointer) {
    struct pointer_attributes_10 old = {0};
    int earlier = last_error(false), status = get(attributes ? &old : NULL, pointer);
    if (status == INVALID_VALUE && attributes) {
        clear_error();
        note_runtime_error(earlier);
        old = (struct pointer_attributes_10){.device = INVALID_DEVICE, .host_pointer = pointer};
    } else if (status != 0 || !attributes) {
        return status;
    }
    *(struct pointer_attributes_11 *)attributes =
        (struct pointer_attributes_11){old.type, old.device, old.device_pointer, old.host_pointer};
    return 0;
}

void clear_graph_log(void **error_node, char *log, size_t log_size) {
    if (error_node)
        *error_node = NULL;
    if (log && log_size)
        log[0] = '\0';
}

struct graph_update_info {
    int result;
    void *error_node, *error_from_node;
};

int graph_update_for_11(int (*update)(void *, void *, void *), void *executable, void *graph,
                        void **error_node, int *result) {
    struct graph_update_info info = {0};
    int status = update(executable, graph, result ? &info : NULL);
    if (error_node)
        *error_node = info.error_node;
    if (result)
        *result = info.result;
    return status;
}

int graph_update_from_11(int (*update)(void *, void *, void *, void *), void *executable, void *graph,
                         void *info) {
    struct graph_update_info *theirs = info;
    if (!theirs)
        return note_runtime_error(INVALID_VALUE);
    theirs->error_from_node = NULL;
    return update(executable, graph, &theirs->error_node, &theirs->result);
}

uint32_t location_type(int device) {
    return device == CPU_DEVICE ? LOCATION_HOST : LOCATION_DEVICE;
}

uint32_t location_id(int device) {
    return device == CPU_DEVICE ? 0 : (uint32_t)device;
}

int device_of(uint32_t type, uint32_t id) {
    return type == LOCATION_DEVICE ? (int)id : type >= LOCATION_HOST ? CPU_DEVICE : INVALID_DEVICE;
}

/* CUDA 13 does not say which copy failed; SIZE_MAX is 12's word for that. */
void no_failed_index(size_t *index) {
    if (index)
        *index = SIZE_MAX;
}
