/* Bounded reading from an open file, or from bytes in memory. */
#ifndef CUDASHIM_BINARY_INPUT_H
#define CUDASHIM_BINARY_INPUT_H

#include "base/arena.h"
#include "os/files.h"

struct input {
    const struct file *file;
    const unsigned char *memory;
    uint64_t size;
};

bool input_fits(const struct input *input, uint64_t offset, uint64_t size);
bool input_read(const struct input *input, uint64_t offset, void *buffer, size_t size);
/* With a NUL after it, or NULL. */
void *input_copy(struct arena *arena, const struct input *input, uint64_t offset, uint64_t size);

#endif
