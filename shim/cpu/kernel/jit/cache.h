/* Compiled kernels on disk. An entry holds the whole question, then the answer with its checksum as a
 * comment, so that LLVM's tools can read it. Anything else in its place is a miss. */
#ifndef CUDASHIM_CPU_KERNEL_JIT_CACHE_H
#define CUDASHIM_CPU_KERNEL_JIT_CACHE_H

#include "base/arena.h"

enum { MOST_CACHED_BYTES = 256 << 20, MOST_CACHED_KERNELS = 4096 };

/* NULL for a miss. */
const char *kernel_cache_get(struct arena *arena, const char *cache_dir, const char *question);

/* Makes room by removing the oldest entries. */
void kernel_cache_put(struct arena *arena, const char *cache_dir, const char *question, const char *answer);

#endif
