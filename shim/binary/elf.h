/* Reads ELF files without loading them. Every offset and size is checked against the file. */
#ifndef CUDASHIM_BINARY_ELF_H
#define CUDASHIM_BINARY_ELF_H

#include "base/arena.h"
#include "os/files.h"

/* Beyond these a file counts as damaged. */
enum {
    ELF_MOST_SEGMENTS = 512,
    ELF_MOST_DYNAMIC_ENTRIES = 4096,
    ELF_MOST_VERSIONS = 4096,
    ELF_MOST_SYMBOLS = 4 << 20,
    ELF_LONGEST_NAME = 64 << 10,
    ELF_LARGEST_STRING_TABLE = 256 << 20,
};

/* An open file, or bytes in memory. */
struct input {
    const struct file *file;
    const unsigned char *memory;
    uint64_t size;
};

bool input_read(const struct input *input, uint64_t offset, void *buffer, size_t size);
void *input_copy(struct arena *arena, const struct input *input, uint64_t offset,
                 uint64_t size); /* or NULL */

enum elf_status { ELF_OK, ELF_NOT_ELF, ELF_FOREIGN, ELF_TRUNCATED, ELF_DAMAGED };

struct elf {
    struct input input;
    const char *machine;    /* "x86-64"; set for a foreign file too */
    uint64_t expected_size; /* as far as the headers could be read */
    bool is_library;        /* can be given to dlopen */
    const char *soname;     /* "" if it has none */
    const char *rpath, *runpath;
    struct list needed;

    const struct elf_tables *tables;
};

const char *elf_native_machine(void);

/* Only ELF_OK allows the functions below, which need the input still to be open. */
enum elf_status elf_read(struct arena *arena, struct input input, struct elf *elf);

struct elf_symbol {
    const char *name;
    const char *version; /* NULL for none */
    const char *file;    /* of an import with a version: the library that must define it */
    bool is_defined, is_weak;
};

struct elf_symbols {
    struct elf_symbol *items;
    size_t count;
    struct list defined_versions;
    struct list needed_versions; /* of struct elf_symbol, with no name */
};

bool elf_read_symbols(struct arena *arena, const struct elf *elf, struct elf_symbols *symbols);

bool elf_find_section(struct arena *arena, const struct elf *elf, const char *name, uint64_t *offset,
                      uint64_t *size);

#endif
