/* Programs and libraries, ELF or PE, read without loading them. Every offset and size is checked against the
 * file, and only the headers and tables are read. */
#ifndef CUDASHIM_BINARY_IMAGE_H
#define CUDASHIM_BINARY_IMAGE_H

#include "binary/input.h"

enum image_format { FORMAT_UNKNOWN, FORMAT_ELF, FORMAT_PE };

enum image_status { IMAGE_OK, IMAGE_WRONG_FORMAT, IMAGE_FOREIGN, IMAGE_TRUNCATED, IMAGE_DAMAGED };

struct image {
    struct input input;
    enum image_format format;
    const char *machine;    /* "x86-64"; set for a foreign file too, NULL if the file ends before it */
    uint64_t expected_size; /* as far as the headers could be read */
    bool is_library;        /* can be given to dlopen, or is a DLL */
    const char *soname;     /* of a DLL: the name in its export directory; "" if it has none */
    const char *rpath, *runpath;
    struct list needed;  /* as the file spells them */
    struct list delayed; /* DLLs that are loaded at the first call */

    struct elf_tables *elf_tables;
    struct pe_tables *pe_tables;
};

/* What this process can load. */
enum image_format image_native_format(void);
const char *image_native_machine(void);

/* By the first bytes alone. */
enum image_format image_format_of(const void *head, size_t size);
const char *image_format_name(enum image_format format); /* "an ELF file" */

/* For a file that this process is to load: the other system's is of the wrong format, and one for another
 * processor is foreign. Only IMAGE_OK allows the functions below, which need the input still to be open. */
enum image_status image_read(struct arena *arena, struct input input, struct image *image);
/* The same for another system or processor. FORMAT_UNKNOWN and NULL allow any. */
enum image_status image_read_for(struct arena *arena, struct input input, enum image_format format,
                                 const char *machine, struct image *image);
/* For any system and processor. Only 32-bit and big-endian ELF files are foreign. */
enum image_status image_read_any(struct arena *arena, struct input input, struct image *image);

struct image_symbol {
    const char *name;      /* "#12" for what has only an ordinal */
    const char *version;   /* NULL for none */
    const char *file;      /* of an import: the library that must define it, or NULL if any may */
    const char *forwarder; /* of an export that another DLL serves: "NTDLL.RtlFree" or "NTDLL.#12" */
    bool is_defined, is_weak, is_delayed;
};

struct image_symbols {
    struct image_symbol *items;
    size_t count;
    struct list defined_versions;
    struct list needed_versions; /* of struct image_symbol, with no name */
    const struct pe_exports *pe_exports;
};

/* Exports and imports. */
bool image_read_symbols(struct arena *arena, const struct image *image, struct image_symbols *symbols);

/* A PE file keeps only the first 8 characters of a name. */
bool image_find_section(struct arena *arena, const struct image *image, const char *name, uint64_t *offset,
                        uint64_t *size);

#endif
