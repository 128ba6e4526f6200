/* The engine that is always there: it steps through a program a warp at a time. */
#ifndef CUDASHIM_CPU_KERNEL_INTERPRETER_INTERPRETER_H
#define CUDASHIM_CPU_KERNEL_INTERPRETER_INTERPRETER_H

#include "cpu/kernel/grid/grid.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `lane` */
#define FOR_LANES(lane, mask)                                                                                \
    for (uint32_t lane##_left = (mask), lane; lane##_left && (lane = __builtin_ctz(lane##_left), true);      \
         lane##_left &= lane##_left - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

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

/* Of a ballot, a match or a reduction, for a lane that gave `own`. */
uint32_t collective_result(const struct instruction *instruction, uint32_t members, const uint64_t *given,
                           uint64_t own);

/* Carries out an OP_COPY for one thread. False after a fault. */
bool copy_for_thread(struct block *block, uint32_t thread, const struct instruction *instruction, uint64_t to,
                     uint64_t from, uint32_t present, struct window guesses[2]);

/* Reports an OP_TRAP as a fault. */
void trap_thread(struct block *block, uint32_t thread, const struct instruction *instruction);

#endif
