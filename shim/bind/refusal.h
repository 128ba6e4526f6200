/* Answers for calls that nothing serves, and the per-thread error that they leave behind. */
#ifndef CUDASHIM_BIND_REFUSAL_H
#define CUDASHIM_BIND_REFUSAL_H

#include "bind/providers.h"

struct call {
    enum library library;
    int caller;
    const char *name;
    enum abi_result result;
};

/* Each gives a function that, called next on this thread, returns the error in the caller's numbering. */
void *refuse_for_no_backend(const struct call *call, const struct provider *provider);
void *refuse_as_unsupported(const struct call *call, const struct provider *provider);

/* In the newest generation's numbering. */
int note_runtime_error(int status);
int last_error(bool reset);
int last_cublas_error(void);

#endif
