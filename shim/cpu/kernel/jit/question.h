#ifndef CUDASHIM_CPU_KERNEL_JIT_QUESTION_H
#define CUDASHIM_CPU_KERNEL_JIT_QUESTION_H

#include "base/arena.h"
#include "cpu/kernel/ir/ir.h"

const char *compile_helper_path(struct arena *arena);

/* What to ask the helper for a kernel's code, which is also its key in the cache. NULL: *problem says why it
 * has to stay on the interpreter. */
const char *question_for(struct arena *arena, const struct program *program, const uint32_t shape[3],
                         struct problem *problem);

#endif
