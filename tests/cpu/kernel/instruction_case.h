/* Runs one form of an instruction over edge values, through the driver API, on whichever device serves it. */
#ifndef CUDASHIM_TESTS_INSTRUCTION_CASE_H
#define CUDASHIM_TESTS_INSTRUCTION_CASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CASE_MAX_INPUTS = 4, CASE_MAX_POINTS = 4096, CASE_MAX_BATCH = 32 };

struct value_type {
    const char *name;
    int bits;          /* of its register; 1 for a predicate */
    int element_bits;  /* a packed pair has two elements */
    int fraction_bits; /* 0 unless it is a float */
};

struct instruction_case {
    const char *signature, *error, *ptx, *recorded; /* the columns of its line; the last may be NULL */
    const struct value_type *result, *inputs[CASE_MAX_INPUTS];
    size_t input_count, points;
    _Alignas(32) uint64_t arguments[CASE_MAX_POINTS][CASE_MAX_INPUTS];
    uint64_t results[CASE_MAX_POINTS]; /* every NaN is made the same: PTX does not say which one results */
};

/* Splits the line in place and chooses the arguments. */
bool case_read(char *line, struct instruction_case *test);

bool case_is_exact(const struct instruction_case *test);

/* Runs the cases as one kernel, which a compiler gets through much sooner than one for each. Needs a current
 * context. Gives the driver's status. */
int case_run(struct instruction_case *tests, size_t count);

uint64_t case_digest(const struct instruction_case *test);

#endif
