/* The helpers that the expressions in stubs/adapters.tsv use. Statuses are in the numbering of the row's ABI.
 */
#ifndef CUDASHIM_BIND_ADAPTERS_H
#define CUDASHIM_BIND_ADAPTERS_H

#include "bind/refusal.h"
#include "bind/registration.h"
#include "bind/resolve.h"

#define W(argument) (uintptr_t)(argument)
#define RECORD(function, module, ...)                                                                        \
    registration_record(module, (struct registration_call){function, {__VA_ARGS__}})

/* versions.c: what the program was built for. `caller` 0 means the process's CUDA. */
int built_for_cuda(int caller);
int built_for_cublas(int caller);
int built_for_cudnn(int caller);
int version_property(enum library library, int caller, int property, int *value);
int store_int(int *destination, int value, enum library library);
int driver_entry_point(const char *symbol, void **function, int caller, uint64_t flags, int *result,
                       bool per_thread);
int driver_entry_point_or_error(const char *symbol, void **function, int caller, uint64_t flags,
                                bool per_thread);

/* adapt_runtime.c */
int refuse(const char *function);
int kernel_as_function(void **kernel, void *function);
int add_callback(int (*add)(void *, void *, void *, uint32_t), int caller, int provider, void *stream,
                 void *callback, void *data, uint32_t flags);
int pointer_attributes_for_10(int (*get)(void *, void *), void *attributes, void *pointer);
int pointer_attributes_from_10(int (*get)(void *, void *), int (*clear_error)(void), void *attributes,
                               void *pointer);
void clear_graph_log(void **error_node, char *log, size_t log_size);
int graph_update_for_11(int (*update)(void *, void *, void *), void *executable, void *graph,
                        void **error_node, int *result);
int graph_update_from_11(int (*update)(void *, void *, void *, void *), void *executable, void *graph,
                         void *info);
uint32_t location_type(int device);
uint32_t location_id(int device);
int device_of(uint32_t type, uint32_t id);
void no_failed_index(size_t *index);

/* adapt_math.c */
int compute_type_of(int data_type);
int data_type_of(int compute_type, int result_type);
int choose_algorithm(int (*rank)(void *, void *, void *, void *, void *, int32_t, void *, void *),
                     int (*workspace)(void *, void *, void *, void *, void *, int32_t, void *), void *handle,
                     void *first, void *second, void *convolution, void *result, int preference, size_t limit,
                     int *algorithm);

#endif
