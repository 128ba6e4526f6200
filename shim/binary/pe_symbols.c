/* Exports, imports and delay imports. */
#include "binary/pe_tables.h"

#include <stdlib.h>
#include <string.h>

struct pe_exports {
    size_t name_count;               /* the first of the symbols, sorted */
    struct image_symbol *by_ordinal; /* with no name where there is a gap */
    uint32_t first_ordinal, ordinal_count;
};

static int compare_names(const void *first, const void *second) {
    return strcmp(((const struct image_symbol *)first)->name, ((const struct image_symbol *)second)->name);
}

static bool read_functions(struct pe_reader *reader, const struct pe_export_directory *directory,
                           struct pe_exports *exports) {
    struct pe_directory range = reader->image->pe_tables->directories[PE_EXPORTS];
    const uint32_t *functions =
        pe_copy(reader, directory->functions, directory->function_count * sizeof *functions);
    exports->by_ordinal =
        functions ? arena_alloc(reader->arena, (directory->function_count + 1) * sizeof *exports->by_ordinal)
                  : NULL;
    if (!exports->by_ordinal)
        return false;
    exports->first_ordinal = directory->first_ordinal;
    exports->ordinal_count = directory->function_count;
    for (uint32_t i = 0; i < directory->function_count; i++) {
        struct image_symbol *function = &exports->by_ordinal[i];
        function->is_defined = functions[i] != 0;
        if (functions[i] < range.address || functions[i] - range.address >= range.size)
            continue;
        function->forwarder = pe_string(reader, functions[i]);
        if (!function->forwarder)
            return false;
    }
    return true;
}

static bool read_exports(struct pe_reader *reader, const struct pe_export_directory *directory,
                         struct pe_exports *exports, struct image_symbols *symbols) {
    const uint32_t *names = pe_copy(reader, directory->names, directory->name_count * sizeof *names);
    const uint16_t *indexes =
        pe_copy(reader, directory->name_indexes, directory->name_count * sizeof *indexes);
    if (!names || !indexes || !read_functions(reader, directory, exports))
        return false;
    for (uint32_t i = 0; i < directory->name_count; i++) {
        const char *name = pe_string(reader, names[i]);
        if (!name || indexes[i] >= directory->function_count)
            return false;
        struct image_symbol *function = &exports->by_ordinal[indexes[i]];
        if (function->is_defined) {
            function->name = name;
            symbols->items[symbols->count++] = *function;
        }
    }
    exports->name_count = symbols->count;
    qsort(symbols->items, symbols->count, sizeof *symbols->items, compare_names);
    for (uint32_t i = 0; i < directory->function_count; i++) {
        struct image_symbol *function = &exports->by_ordinal[i];
        if (function->is_defined && !function->name) {
            function->name = arena_format(reader->arena, "#%u", (unsigned)(directory->first_ordinal + i));
            symbols->items[symbols->count++] = *function;
        }
    }
    return true;
}

/* A library's table without its closing zero, or NULL. */
static const uint64_t *read_import_table(struct pe_reader *reader, const struct pe_library *library,
                                         size_t *count) {
    size_t width = reader->image->pe_tables->is_64_bit ? 8 : 4;
    for (*count = 0;; ++*count) {
        uint64_t entry = 0;
        if (*count > PE_MOST_SYMBOLS || !pe_read_at(reader, library->imports + *count * width, &entry, width))
            return NULL;
        if (!entry)
            break;
    }
    uint64_t *table = arena_alloc(reader->arena, (*count + 1) * sizeof *table);
    for (size_t i = 0; table && i < *count; i++)
        if (!pe_read_at(reader, library->imports + i * width, &table[i], width))
            return NULL;
    return table;
}

struct import_table {
    const uint64_t *entries;
    size_t count;
};

static bool read_imports(struct pe_reader *reader, const struct pe_library *library,
                         struct import_table table, struct image_symbols *symbols) {
    enum { HINT_SIZE = 2 };
    for (size_t i = 0; i < table.count; i++) {
        uint64_t entry = table.entries[i];
        const char *name = entry >> (reader->image->pe_tables->is_64_bit ? 63 : 31)
                               ? arena_format(reader->arena, "#%u", (unsigned)(entry & 0xffff))
                               : pe_string(reader, entry - library->bias + HINT_SIZE);
        if (!name)
            return false;
        symbols->items[symbols->count++] =
            (struct image_symbol){.name = name, .file = library->name, .is_delayed = library->is_delayed};
    }
    return true;
}

bool pe_read_symbols(struct arena *arena, const struct image *image, struct image_symbols *symbols) {
    struct pe_reader reader = pe_reader(arena, image);
    const struct list *libraries = &image->pe_tables->libraries;
    struct pe_export_directory directory = {0};
    uint32_t address = image->pe_tables->directories[PE_EXPORTS].address;
    struct pe_exports *exports = arena_alloc(arena, sizeof *exports);
    struct import_table *tables = arena_alloc(arena, (libraries->count + 1) * sizeof *tables);
    if (!exports || !tables || (address && !pe_read_at(&reader, address, &directory, sizeof directory)))
        return false;
    uint64_t count = (uint64_t)directory.function_count + directory.name_count;
    for (size_t i = 0; i < libraries->count && count <= PE_MOST_SYMBOLS; i++) {
        tables[i].entries = read_import_table(&reader, libraries->items[i], &tables[i].count);
        if (!tables[i].entries)
            return false;
        count += tables[i].count;
    }
    if (count > PE_MOST_SYMBOLS || count > image->input.size)
        return false;
    symbols->items = arena_alloc(arena, (count + 1) * sizeof *symbols->items);
    if (!symbols->items || !read_exports(&reader, &directory, exports, symbols))
        return false;
    symbols->pe_exports = exports;
    for (size_t i = 0; i < libraries->count; i++)
        if (!read_imports(&reader, libraries->items[i], tables[i], symbols))
            return false;
    return true;
}

const struct image_symbol *pe_find_export(const struct image_symbols *symbols, const char *name) {
    const struct pe_exports *exports = symbols->pe_exports;
    if (!exports)
        return NULL;
    if (*name != '#')
        return bsearch(&(struct image_symbol){.name = name}, symbols->items, exports->name_count,
                       sizeof *symbols->items, compare_names);
    unsigned long long index = strtoull(name + 1, NULL, 10) - exports->first_ordinal;
    return index < exports->ordinal_count && exports->by_ordinal[index].is_defined
               ? &exports->by_ordinal[index]
               : NULL;
}
