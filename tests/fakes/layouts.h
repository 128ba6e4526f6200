/* The runtime's functions that take a struct whose size differs between generations. */
#ifndef CUDASHIM_TESTS_LAYOUTS_H
#define CUDASHIM_TESTS_LAYOUTS_H

#include <stdbool.h>
#include <stddef.h>

enum { LARGEST_STRUCT = 2048, MOST_STRUCT_ARGUMENTS = 6 };

struct member {
    const char *name;
    size_t offset, size;
};

struct struct_use {
    const char *soname, *function, *family; /* the family is the function without its _v2 */
    int argument;
    bool is_input;
    size_t size;
    const struct member *members; /* ends with a NULL name; of a union, only the first alternative */
};

extern const struct struct_use struct_uses[];
extern const size_t struct_use_count;

/* A fake runtime copies each input to fake_structs[argument], fills each output from there, and sets
 * fake_called to the function's name. */

#endif
