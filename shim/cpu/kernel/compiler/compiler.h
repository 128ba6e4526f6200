/* Turns a program into the text of an LLVM module, and runs the machine code that LLVM makes of it. It does
 * not itself use LLVM. */
#ifndef CUDASHIM_CPU_KERNEL_COMPILER_COMPILER_H
#define CUDASHIM_CPU_KERNEL_COMPILER_COMPILER_H

#include "cpu/kernel/grid/grid.h"

/* The module's only external definition. It declares only intrinsics, of which LLVM may make calls to libc
 * and libm. */
#define COMPILED_ENTRY "cudashim_kernel"

/* For LLVMRunPasses. */
extern const char compiler_passes[];

struct specialization {
    uint32_t shape[3];    /* of a block */
    const char *features; /* as LLVMGetHostCPUFeatures gives them */
    bool unchecked;       /* a wild access may then end the process */
};

/* Gives up with PROBLEM_UNSUPPORTED, quickly, if the kernel has to stay on the interpreter. The text is in
 * the pool and ends with a 0. It names no target or data layout and holds no address of this process, so it
 * can be the key of a cache. */
const char *compile_to_llvm(const struct program *program, const struct specialization *specialization,
                            struct pool *pool);

/* `entry` is the address of COMPILED_ENTRY. The engine is for launches of that program and shape. */
struct engine compiled_engine(const void *entry);

#endif
