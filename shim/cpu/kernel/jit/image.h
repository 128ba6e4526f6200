/* What passes between the CPU module and the helper that runs LLVM.
 *
 * A question is the text of an LLVM module after comment lines that say all else that the code depends on.
 * The answer is an image: code that runs at any page, as hexadecimal digits. It starts with a struct
 * image_header. */
#ifndef CUDASHIM_CPU_KERNEL_JIT_IMAGE_H
#define CUDASHIM_CPU_KERNEL_JIT_IMAGE_H

#include <stddef.h>
#include <stdint.h>

#define QUESTION_FEATURES "\n; features "
#define QUESTION_PASSES "\n; passes "
#define QUESTION_ENTRY "\n; entry "

/* A failure that starts with this is LLVM's own, and would be that of any kernel. */
#define LLVM_UNUSABLE "unusable: "

/* What LLVM calls for want of an instruction. */
#define REAL_IMPORT(X, name) X(name) X(name##f)
/* clang-format off */
#define IMAGE_IMPORTS(X) \
    X(memcpy) X(memmove) X(memset) REAL_IMPORT(X, fma) REAL_IMPORT(X, floor) REAL_IMPORT(X, ceil) \
    REAL_IMPORT(X, trunc) REAL_IMPORT(X, rint) REAL_IMPORT(X, nearbyint) REAL_IMPORT(X, round) \
    REAL_IMPORT(X, fmin) REAL_IMPORT(X, fmax)
/* clang-format on */

/* The helper's file may have been replaced by another release's since the host started. */
#define IMPORT_WORD(name) " " #name
#define QUESTION_INTERFACE "\n; interface 1" IMAGE_IMPORTS(IMPORT_WORD) "\n"

#define IMPORT_NUMBER(name) IMPORT_##name,
enum { IMAGE_IMPORTS(IMPORT_NUMBER) IMPORT_COUNT };

struct image_header {
    uint64_t entry;                      /* from the start of the image */
    void (*imports[IMPORT_COUNT])(void); /* filled in when it is loaded */
};

struct image {
    void *code; /* NULL if there is none */
    size_t size;
    const void *entry;
};

struct image image_load(const char *digits);
void image_free(struct image *image);

#endif
