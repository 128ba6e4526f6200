/* nvcc's code registers kernels and variables before main. That must load nothing, so the calls are recorded,
 * and replayed into the runtime once there is one. */
#ifndef CUDASHIM_BIND_REGISTRATION_H
#define CUDASHIM_BIND_REGISTRATION_H

#include "discover/planner.h"

/* Every argument of these calls travels in an integer register or a stack word. */
enum { MOST_REGISTRATION_ARGUMENTS = 9 };
struct registration_call {
    const char *function;
    uintptr_t arguments[MOST_REGISTRATION_ARGUMENTS];
};

void *registration_open(void *wrapper, int caller);
void registration_record(void *module, struct registration_call call);
void registration_end(void *module);
void registration_close(void *module);
char registration_init_module(void *module);

/* From now on registrations go to this library. False: another thread is stuck in the middle of a module,
 * so come back at the next call. */
bool registration_replay(void *runtime);

/* CUDA 10.0 does not say where a module's registration ends; by the next ordinary call it has. */
void registration_settle(void);

struct kernel_needs registration_kernel_needs(const struct list *gpus);

void registration_before_fork(void);
void registration_after_fork(bool in_child);

#endif
