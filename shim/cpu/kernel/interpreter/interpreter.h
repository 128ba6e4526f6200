/* The engine that is always there: it steps through a program a warp at a time. */
#ifndef CUDASHIM_CPU_KERNEL_INTERPRETER_INTERPRETER_H
#define CUDASHIM_CPU_KERNEL_INTERPRETER_INTERPRETER_H

#include "cpu/kernel/grid/grid.h"

enum { MAX_REGISTER_BYTES = 32 << 20 }; /* of a warp */

/* May give up. The result is in `keep`, and refers to the program. */
const struct steps *interpreter_prepare(const struct program *program, struct pool *keep,
                                        struct pool *scratch);

struct engine interpreter_engine(const struct steps *steps, uint32_t threads);

/* A pure op on rows of 32 lanes, in which a predicate takes 32 bits. The caller sets the rounding. */
typedef void lane_function(void *out, const void *a, const void *b, const void *c,
                           const struct instruction *instruction);

/* NULL if the op is not defined for its types. */
lane_function *lane_function_for(const struct instruction *instruction);

/* Calls the function in the instruction's rounding mode. */
void run_rounded(lane_function *function, void *out, const void *a, const void *b, const void *c,
                 const struct instruction *instruction);

#endif
