#include "binary/input.h"

#include <string.h>

bool input_fits(const struct input *input, uint64_t offset, uint64_t size) {
    return offset <= input->size && size <= input->size - offset;
}

bool input_read(const struct input *input, uint64_t offset, void *buffer, size_t size) {
    if (!input_fits(input, offset, size))
        return false;
    if (input->file)
        return os_read_at(input->file, offset, buffer, size);
    if (size)
        memcpy(buffer, input->memory + offset, size);
    return true;
}

void *input_copy(struct arena *arena, const struct input *input, uint64_t offset, uint64_t size) {
    void *copy = input_fits(input, offset, size) ? arena_alloc(arena, size + 1) : NULL;
    return copy && input_read(input, offset, copy, size) ? copy : NULL;
}
