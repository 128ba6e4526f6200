/* Runs a kernel on the interpreter until it is worth compiling, and from then on as machine code. */
#ifndef CUDASHIM_CPU_KERNEL_JIT_TIERS_H
#define CUDASHIM_CPU_KERNEL_JIT_TIERS_H

#include "cpu/kernel/grid/grid.h"

/* A kernel's code, for each shape of block that it has been launched with. Starts zeroed. */
struct tiers {
    struct version_for_shape *_Atomic versions;
};

/* As run_grid. */
cudaError_t run_tiered(struct tiers *tiers, const struct launch *launch, const struct engine *interpreter);

void tiers_free(struct tiers *tiers);

#endif
