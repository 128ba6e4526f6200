/* Gives each assignment in some PTX a register of its own, as nvcc does. A compiler learns little about a
 * register that is used for many things, and its cleverest paths would go untested. */
#ifndef CUDASHIM_TESTS_RENAMING_H
#define CUDASHIM_TESTS_RENAMING_H

#include "base/text.h"

#include <stdint.h>

/* The variables are r0-r7, w0-w2, f0-f2, d0, d1, p0-p2, u0-u2 and h, and after them some temporaries. */
enum { LASTING_VARIABLES = 23, VARIABLES = 34 };

#define RENAMED_REGISTERS                                                                                    \
    ".reg .b32 %r<9999>; .reg .b64 %w<9999>; .reg .f32 %f<9999>; .reg .f64 %d<9999>; .reg .pred %p<9999>;\n"

/* Copy it before a branch and restore it at the join: what was not pinned gets its earlier value back. */
struct names {
    unsigned numbers[VARIABLES];
    uint64_t pinned; /* these are assigned in place */
};

struct renaming {
    struct text *out;
    struct names names;
    unsigned registers;
};

void write_renamed(struct renaming *renaming, const char *instructions);
void pin_variable(struct renaming *renaming, int variable);

#endif
