/* The dynamic symbols and their versions, found as the loader finds them: without section headers. */
#include "binary/elf_tables.h"

#include <string.h>

struct reader {
    struct arena *arena;
    const struct image *image;
    const char *strings;
    uint64_t strings_size;
    struct image_symbol *versions; /* by version index */
    struct image_symbols *symbols;
};

static const char *string_at(const struct reader *reader, uint64_t index) {
    return index < reader->strings_size ? reader->strings + index : "";
}

/* The GNU hash table holds no count: the last chain has to be followed to its end. */
static uint64_t count_by_gnu_hash(const struct reader *reader, uint64_t offset) {
    const struct input *input = &reader->image->input;
    struct {
        uint32_t buckets, first_symbol, bloom_words, shift;
    } header;
    if (!input_read(input, offset, &header, sizeof header) || header.buckets > ELF_MOST_SYMBOLS)
        return 0;
    offset += sizeof header + header.bloom_words * sizeof(uint64_t);
    const uint32_t *buckets = input_copy(reader->arena, input, offset, header.buckets * sizeof *buckets);
    if (!buckets)
        return 0;
    uint64_t last = 0;
    for (uint32_t i = 0; i < header.buckets; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < header.first_symbol)
        return header.first_symbol;
    offset += header.buckets * sizeof *buckets;
    for (uint32_t link = 0; !(link & 1); last++)
        if (last > ELF_MOST_SYMBOLS ||
            !input_read(input, offset + (last - header.first_symbol) * 4, &link, 4))
            return 0;
    return last;
}

static uint64_t count_symbols(const struct reader *reader) {
    uint64_t offset = elf_dynamic_offset(reader->image, DT_HASH), size = 0;
    uint32_t header[2];
    if (offset)
        return input_read(&reader->image->input, offset, header, sizeof header) ? header[1] : 0;
    offset = elf_dynamic_offset(reader->image, DT_GNU_HASH);
    uint64_t count = offset ? count_by_gnu_hash(reader, offset) : 0;
    /* A file that defines nothing has an empty hash table, whatever it imports. */
    if (count <= 1 && elf_find_section(reader->arena, reader->image, ".dynsym", &offset, &size))
        return size / sizeof(Elf64_Sym);
    return count;
}

static bool read_defined_versions(struct reader *reader) {
    uint64_t offset = elf_dynamic_offset(reader->image, DT_VERDEF);
    for (size_t seen = 0; offset; seen++) {
        Elf64_Verdef definition;
        Elf64_Verdaux name;
        if (seen == ELF_MOST_VERSIONS ||
            !input_read(&reader->image->input, offset, &definition, sizeof definition) ||
            !input_read(&reader->image->input, offset + definition.vd_aux, &name, sizeof name) ||
            definition.vd_ndx >= ELF_MOST_VERSIONS)
            return false;
        list_add(reader->arena, &reader->symbols->defined_versions, string_at(reader, name.vda_name));
        if (!(definition.vd_flags & VER_FLG_BASE))
            reader->versions[definition.vd_ndx].version = string_at(reader, name.vda_name);
        offset = definition.vd_next ? offset + definition.vd_next : 0;
    }
    return true;
}

static bool read_needed_versions(struct reader *reader) {
    uint64_t offset = elf_dynamic_offset(reader->image, DT_VERNEED);
    for (size_t seen = 0; offset;) {
        Elf64_Verneed library;
        Elf64_Vernaux version = {0};
        if (++seen > ELF_MOST_VERSIONS ||
            !input_read(&reader->image->input, offset, &library, sizeof library))
            return false;
        uint64_t position = offset + library.vn_aux;
        for (unsigned i = 0; i < library.vn_cnt; i++, position += version.vna_next) {
            if (++seen > ELF_MOST_VERSIONS ||
                !input_read(&reader->image->input, position, &version, sizeof version) ||
                version.vna_other >= ELF_MOST_VERSIONS)
                return false;
            reader->versions[version.vna_other] = (struct image_symbol){
                .version = string_at(reader, version.vna_name),
                .file = string_at(reader, library.vn_file),
                .is_weak = version.vna_flags & VER_FLG_WEAK,
            };
            list_add(reader->arena, &reader->symbols->needed_versions, &reader->versions[version.vna_other]);
        }
        offset = library.vn_next ? offset + library.vn_next : 0;
    }
    return true;
}

/* Names may overlap in the table, so a small file could otherwise cost its readers quadratic time. */
static bool names_are_bounded(const struct image_symbols *symbols, uint64_t strings_size) {
    uint64_t budget = 64 * strings_size + 4096;
    for (size_t i = 0; i < symbols->count; i++) {
        const struct image_symbol *symbol = &symbols->items[i];
        uint64_t length =
            strnlen(symbol->name, budget + 1) + (symbol->version ? strnlen(symbol->version, 257) : 0);
        if (length > budget || (symbol->version && strnlen(symbol->version, 257) > 256))
            return false;
        budget -= length;
    }
    return true;
}

bool elf_read_dynamic_symbols(struct arena *arena, const struct image *image, struct image_symbols *symbols) {
    if (!image->elf_tables->dynamic)
        return true;
    struct reader reader = {arena, image, .strings_size = elf_dynamic_value(image, DT_STRSZ),
                            .symbols = symbols};
    uint64_t count = count_symbols(&reader), indexes_at = elf_dynamic_offset(image, DT_VERSYM);
    if (count == 0 || count > ELF_MOST_SYMBOLS || reader.strings_size > ELF_LARGEST_STRING_TABLE)
        return false;
    reader.strings =
        input_copy(arena, &image->input, elf_dynamic_offset(image, DT_STRTAB), reader.strings_size);
    reader.versions = arena_alloc(arena, ELF_MOST_VERSIONS * sizeof *reader.versions);
    const Elf64_Sym *table =
        input_copy(arena, &image->input, elf_dynamic_offset(image, DT_SYMTAB), count * sizeof *table);
    const uint16_t *indexes =
        indexes_at ? input_copy(arena, &image->input, indexes_at, count * sizeof *indexes) : NULL;
    symbols->items = table ? arena_alloc(arena, count * sizeof *symbols->items) : NULL;
    if (!reader.strings || !reader.versions || !symbols->items || !read_defined_versions(&reader) ||
        !read_needed_versions(&reader))
        return false;
    for (size_t i = 1; i < count; i++) {
        if (ELF64_ST_BIND(table[i].st_info) == STB_LOCAL)
            continue;
        unsigned index = indexes ? indexes[i] & 0x7fff : 0;
        /* 0 and 1 mean no version. The loader takes any other on trust, and then crashes only in some
         * processes. */
        if (index >= ELF_MOST_VERSIONS || (index > 1 && !reader.versions[index].version))
            return false;
        struct image_symbol symbol = reader.versions[index];
        symbol.name = string_at(&reader, table[i].st_name);
        symbol.is_defined = table[i].st_shndx != SHN_UNDEF;
        symbol.is_weak = ELF64_ST_BIND(table[i].st_info) == STB_WEAK;
        symbols->items[symbols->count++] = symbol;
    }
    return names_are_bounded(symbols, reader.strings_size);
}
