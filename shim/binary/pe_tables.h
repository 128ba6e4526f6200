/* What pe.c hands on to pe_symbols.c and pe_version.c. An address is relative to the image's base. */
#ifndef CUDASHIM_BINARY_PE_TABLES_H
#define CUDASHIM_BINARY_PE_TABLES_H

#include "binary/pe.h"

enum { PE_EXPORTS = 0, PE_IMPORTS = 1, PE_RESOURCES = 2, PE_DELAY_IMPORTS = 13, PE_DIRECTORIES = 16 };

struct pe_directory {
    uint32_t address, size;
};

struct pe_section {
    char name[8];
    uint32_t size, address, size_in_file, offset, unused[4];
};

struct pe_export_directory {
    uint32_t unused[3], name, first_ordinal, function_count, name_count, functions, names, name_indexes;
};

struct pe_library {
    const char *name;
    uint64_t imports; /* the address of its table of names */
    uint64_t bias;    /* to take from the addresses in that table */
    bool is_delayed;
};

struct pe_tables {
    bool is_64_bit;
    uint64_t base;
    uint32_t headers_size;
    struct pe_directory directories[PE_DIRECTORIES];
    const struct pe_section *sections;
    size_t section_count;
    struct list libraries; /* of struct pe_library */
};

/* Reads the image as it would lie in memory. Tables and names may overlap, so that a small file could cost
 * quadratic time: a reader fails once it has been asked for several times the file. */
struct pe_reader {
    struct arena *arena;
    const struct image *image;
    uint64_t budget, window_address;
    size_t window_size;
    unsigned char window[1024];
};

struct pe_reader pe_reader(struct arena *arena, const struct image *image);
bool pe_read_at(struct pe_reader *reader, uint64_t address, void *buffer, size_t size);
void *pe_copy(struct pe_reader *reader, uint64_t address, uint64_t size); /* or NULL */
const char *pe_string(struct pe_reader *reader, uint64_t address);        /* or NULL */

#endif
