/* The parts of lib/cudashim/compile. It is a process of its own so that it may simply exit, as LLVM does. */
#ifndef CUDASHIM_CPU_KERNEL_JIT_HELPER_HELPER_H
#define CUDASHIM_CPU_KERNEL_JIT_HELPER_HELPER_H

#include "base/arena.h"

_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);

struct bytes {
    const unsigned char *data;
    size_t size;
};

enum product { PRODUCT_ASSEMBLY, PRODUCT_OBJECT, PRODUCT_IR };

struct order {
    const char *library, *module, *features, *passes;
    enum product product;
};

struct bytes run_llvm(const struct order *order);

/* Makes an image of a relocatable ELF object. */
struct bytes link_image(struct bytes object, const char *entry);

#endif
