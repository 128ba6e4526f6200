/* What the runtime's and the driver's conformance programs share. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_RUNTIME_SUPPORT_H
#define CUDASHIM_TESTS_CONFORMANCE_RUNTIME_SUPPORT_H

#include "conformance.h"

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <string.h>

#define BUFFER_BYTES 4096

/* A query's status, then its answer. */
#define OBSERVE_ANSWER(call, answer) (OBSERVE(call), OBSERVE(answer))
/* A call's status, then all of `device`. */
#define OBSERVE_EFFECT(call) (OBSERVE(call), observe_device(__FILE__, __LINE__))

/* Buffers of BUFFER_BYTES, and a blocking stream. */
extern char host[BUFFER_BYTES], *pinned, *device, *other_device;
extern cudaStream_t stream;

/* Starts a case, with random bytes in all four buffers and no last error. */
void begin_case(const char *name);
void observe_device(const char *file, int line);

void count_call(void *counter);
void run_in_thread(void *(*function)(void *));

void device_cases(void);
void reset_cases(void);
void memory_cases(void);
void copy_cases(void);
void stream_cases(void);
void capture_cases(void);
void graph_cases(void);
void driver_memory_cases(void);
void driver_stream_cases(void);

#endif
