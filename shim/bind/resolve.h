/* From a name and the caller's generation to the code that serves it. */
#ifndef CUDASHIM_BIND_RESOLVE_H
#define CUDASHIM_BIND_RESOLVE_H

#include "abi.h"

/* What a trampoline hands to cudashim_bind_slot. Programs and drop-ins carry these, so it never changes. */
struct slot {
    int32_t target_offset; /* from here to the pointer that the trampoline jumps through */
    uint16_t library;
    uint16_t generation; /* 0 in the core's own exports */
    char name[];
};

/* Both always give something to call, once and at once: for a call that cannot be served, a function that
 * returns the error. That one is never stored, so each such call comes here again. */
void *resolve_slot(const struct slot *slot);
void *bound_function(void *_Atomic *cache, enum library library, int generation, const char *name);

/* Generated: the wrappers, and the provider's function behind each. */
extern void *const abi_wrappers[];
extern void *_Atomic abi_wrapper_targets[];
void *wrapper_target(int wrapper);

#endif
