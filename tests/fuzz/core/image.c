#include "binary/pe.h"

#include <stdlib.h>
#include <string.h>

static size_t visit_symbols(const struct image_symbols *symbols) {
    size_t bytes = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        const struct image_symbol *symbol = &symbols->items[i];
        bytes += strlen(symbol->name) + (symbol->forwarder ? strlen(symbol->forwarder) : 0);
        bool is_found = pe_find_export(symbols, symbol->name);
        if (symbols->pe_exports && symbol->is_defined && *symbol->name != '#' && !is_found)
            abort();
    }
    return bytes;
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    struct arena arena = {0};
    struct image image;
    struct image_symbols symbols;
    struct pe_version version;
    uint64_t offset = 0, length = 0;
    size_t bytes = 0;
    if (image_read_any(&arena, (struct input){.memory = data, .size = size}, &image) == IMAGE_OK) {
        bool is_pe = image.format == FORMAT_PE;
        if (image_find_section(&arena, &image, is_pe ? ".rdata" : ".rodata", &offset, &length) && length)
            bytes += data[offset] + data[offset + length - 1];
        if (image_read_symbols(&arena, &image, &symbols))
            bytes += visit_symbols(&symbols);
        if (is_pe && pe_read_version(&arena, &image, &version))
            bytes += strlen(version.description);
    }
    arena_free(&arena);
    return bytes == SIZE_MAX; /* so that the reads are not optimised away */
}
