#include "binary/elf.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    struct arena arena = {0};
    struct elf elf;
    struct elf_symbols symbols;
    uint64_t offset = 0, length = 0;
    size_t bytes = 0;
    if (elf_read(&arena, (struct input){.memory = data, .size = size}, &elf) == ELF_OK) {
        if (elf_find_section(&arena, &elf, ".rodata", &offset, &length) && length)
            bytes += data[offset] + data[offset + length - 1];
        if (elf_read_symbols(&arena, &elf, &symbols))
            for (size_t i = 0; i < symbols.count; i++)
                bytes += strlen(symbols.items[i].name);
    }
    arena_free(&arena);
    return bytes == SIZE_MAX; /* so that the reads are not optimised away */
}
