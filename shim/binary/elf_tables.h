/* What elf.c hands on to elf_symbols.c. */
#ifndef CUDASHIM_BINARY_ELF_elf_H
#define CUDASHIM_BINARY_ELF_elf_H

#include "binary/elf.h"
#include "binary/elf_format.h"

struct elf_tables {
    Elf64_Ehdr header;
    const Elf64_Phdr *segments;
    const Elf64_Dyn *dynamic;
    size_t dynamic_count;
};

/* The value of a dynamic entry, or 0. */
uint64_t elf_dynamic_value(const struct image *image, int64_t tag);
/* Where in the file the address in a dynamic entry lies, or 0. */
uint64_t elf_dynamic_offset(const struct image *image, int64_t tag);

#endif
