/* The PE half of image.h, and what only EXE and DLL files have. */
#ifndef CUDASHIM_BINARY_PE_H
#define CUDASHIM_BINARY_PE_H

#include "binary/image.h"

/* Beyond these a file counts as damaged. */
enum {
    PE_MOST_SECTIONS = 512,
    PE_MOST_LIBRARIES = 4096,
    PE_MOST_SYMBOLS = 1 << 20,
    PE_LONGEST_NAME = 64 << 10,
    PE_LONGEST_LIBRARY_NAME = 260,
};

enum image_status pe_read_headers(struct arena *arena, struct image *image);
enum image_status pe_read_names(struct arena *arena, struct image *image);
bool pe_read_symbols(struct arena *arena, const struct image *image, struct image_symbols *symbols);
bool pe_find_section(const struct image *image, const char *name, uint64_t *offset, uint64_t *size);

/* By name, or by ordinal as in "#12". NULL if there is none. */
const struct image_symbol *pe_find_export(const struct image_symbols *symbols, const char *name);

struct pe_version {
    unsigned file[4], product[4];
    /* "" where the file has none. What is not ASCII becomes '?'. */
    const char *description, *product_name, *product_version, *original_name;
};

/* False if the file has no version resource that can be read. */
bool pe_read_version(struct arena *arena, const struct image *image, struct pe_version *version);

/* "12.9.79", or NULL. NVIDIA states it in the description, and puts a display driver's in the numbers. */
const char *pe_release(struct arena *arena, const struct image *image);

#endif
