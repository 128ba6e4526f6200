/* The ELF half of image.h. */
#ifndef CUDASHIM_BINARY_ELF_H
#define CUDASHIM_BINARY_ELF_H

#include "binary/image.h"

/* Beyond these a file counts as damaged. */
enum {
    ELF_MOST_SEGMENTS = 512,
    ELF_MOST_DYNAMIC_ENTRIES = 4096,
    ELF_MOST_VERSIONS = 4096,
    ELF_MOST_SYMBOLS = 4 << 20,
    ELF_LONGEST_NAME = 64 << 10,
    ELF_LARGEST_STRING_TABLE = 256 << 20,
};

enum image_status elf_read_headers(struct arena *arena, struct image *image);
enum image_status elf_read_segments(struct arena *arena, struct image *image);
bool elf_read_dynamic_symbols(struct arena *arena, const struct image *image, struct image_symbols *symbols);
bool elf_find_section(struct arena *arena, const struct image *image, const char *name, uint64_t *offset,
                      uint64_t *size);

#endif
