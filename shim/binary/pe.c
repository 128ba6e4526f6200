#include "binary/pe_tables.h"

#include <string.h>

enum { DOS_HEADER_SIZE = 64, PE32 = 0x10b, PE32_PLUS = 0x20b, IS_EXECUTABLE = 2, IS_DLL = 0x2000 };

struct file_header {
    char signature[4];
    uint16_t machine, section_count;
    uint32_t unused[3];
    uint16_t optional_size, flags;
};

static const struct {
    uint16_t number, magic;
    const char *name;
} machines[] = {{0x8664, PE32_PLUS, "x86-64"},
                {0x14c, PE32, "32-bit x86"},
                {0xaa64, PE32_PLUS, "aarch64"},
                {0x1c4, PE32, "32-bit Arm"}};

static uint64_t smaller(uint64_t first, uint64_t second) {
    return first < second ? first : second;
}

static uint64_t number_at(const unsigned char *bytes, size_t size) {
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

static bool ends_before(struct image *image, uint64_t end) {
    image->expected_size = end > image->expected_size ? end : image->expected_size;
    return end > image->input.size;
}

static uint32_t size_in_memory(const struct pe_section *section) {
    return section->size ? section->size : section->size_in_file;
}

static bool read_optional_header(struct image *image, const struct file_header *header, uint64_t offset) {
    struct pe_tables *tables = image->pe_tables;
    unsigned char bytes[112 + sizeof tables->directories] = {0};
    if (!input_read(&image->input, offset, bytes, smaller(header->optional_size, sizeof bytes)))
        return false;
    uint64_t magic = number_at(bytes, 2);
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].number == header->machine && machines[i].magic != magic)
            return false;
    tables->is_64_bit = magic == PE32_PLUS;
    tables->base = tables->is_64_bit ? number_at(bytes + 24, 8) : number_at(bytes + 28, 4);
    tables->headers_size = number_at(bytes + 60, 4);
    size_t directories = tables->is_64_bit ? 112 : 96;
    memcpy(tables->directories, bytes + directories,
           smaller(number_at(bytes + directories - 4, 4), PE_DIRECTORIES) * sizeof(struct pe_directory));
    return (magic == PE32 || magic == PE32_PLUS) && header->optional_size >= directories;
}

enum image_status pe_read_headers(struct arena *arena, struct image *image) {
    struct file_header header;
    uint32_t start = 0;
    if (ends_before(image, DOS_HEADER_SIZE))
        return IMAGE_TRUNCATED;
    if (!input_read(&image->input, DOS_HEADER_SIZE - sizeof start, &start, sizeof start))
        return IMAGE_DAMAGED;
    if (ends_before(image, start + sizeof header))
        return start >> 16 ? IMAGE_WRONG_FORMAT : IMAGE_TRUNCATED; /* Text can begin with "MZ" too. */
    if (!input_read(&image->input, start, &header, sizeof header))
        return IMAGE_DAMAGED;
    if (memcmp(header.signature, "PE\0", 4) != 0)
        return IMAGE_WRONG_FORMAT;
    image->machine = "another kind of processor";
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].number == header.machine)
            image->machine = machines[i].name;
    image->is_library = header.flags & IS_DLL;
    struct pe_tables *tables = image->pe_tables = arena_alloc(arena, sizeof *tables);
    if (!tables || header.section_count > PE_MOST_SECTIONS || !(header.flags & IS_EXECUTABLE))
        return IMAGE_DAMAGED;
    uint64_t sections_at = start + sizeof header + header.optional_size;
    uint64_t sections_size = header.section_count * sizeof(struct pe_section);
    if (ends_before(image, sections_at + sections_size))
        return IMAGE_TRUNCATED;
    tables->sections = input_copy(arena, &image->input, sections_at, sections_size);
    if (!tables->sections || !read_optional_header(image, &header, start + sizeof header))
        return IMAGE_DAMAGED;
    tables->section_count = header.section_count;
    /* Only the sections count: the loader does not miss a signature or symbols after them. */
    for (size_t i = 0; i < tables->section_count; i++)
        if (tables->sections[i].size_in_file)
            ends_before(image, (uint64_t)tables->sections[i].offset + tables->sections[i].size_in_file);
    return image->expected_size > image->input.size ? IMAGE_TRUNCATED : IMAGE_OK;
}

struct pe_reader pe_reader(struct arena *arena, const struct image *image) {
    return (struct pe_reader){arena, image, .budget = 4 * image->input.size + 4096};
}

static bool move_window(struct pe_reader *reader, uint64_t address) {
    const struct pe_tables *tables = reader->image->pe_tables;
    uint32_t headers_size = smaller(tables->headers_size, reader->image->input.size);
    const struct pe_section headers = {.size_in_file = headers_size};
    reader->window_size = 0;
    for (size_t i = 0; address && i <= tables->section_count; i++) {
        const struct pe_section *section = i < tables->section_count ? &tables->sections[i] : &headers;
        uint64_t skipped = address - section->address;
        if (address < section->address || skipped >= size_in_memory(section))
            continue;
        size_t size = smaller(size_in_memory(section) - skipped, sizeof reader->window);
        size_t stored = skipped < section->size_in_file ? smaller(section->size_in_file - skipped, size) : 0;
        if (stored && !input_read(&reader->image->input, section->offset + skipped, reader->window, stored))
            return false;
        memset(reader->window + stored, 0, size - stored);
        reader->window_address = address;
        reader->window_size = size;
        return true;
    }
    return false;
}

/* Some bytes from this address on, or NULL. */
static const unsigned char *peek(struct pe_reader *reader, uint64_t address, size_t *size) {
    if ((address < reader->window_address || address - reader->window_address >= reader->window_size) &&
        !move_window(reader, address))
        return NULL;
    *size = reader->window_size - (address - reader->window_address);
    return reader->window + (address - reader->window_address);
}

bool pe_read_at(struct pe_reader *reader, uint64_t address, void *buffer, size_t size) {
    if (size > reader->budget)
        return false;
    reader->budget -= size;
    for (size_t done = 0, piece = 0; done < size; done += piece) {
        const unsigned char *bytes = peek(reader, address + done, &piece);
        if (!bytes)
            return false;
        piece = smaller(piece, size - done);
        memcpy((char *)buffer + done, bytes, piece);
    }
    return true;
}

void *pe_copy(struct pe_reader *reader, uint64_t address, uint64_t size) {
    void *copy = size <= reader->budget ? arena_alloc(reader->arena, size + 1) : NULL;
    return copy && pe_read_at(reader, address, copy, size) ? copy : NULL;
}

const char *pe_string(struct pe_reader *reader, uint64_t address) {
    for (size_t length = 0, piece = 0; length <= PE_LONGEST_NAME; length += piece) {
        const unsigned char *bytes = peek(reader, address + length, &piece);
        if (!bytes)
            return NULL;
        const unsigned char *end = memchr(bytes, 0, piece);
        if (end)
            return pe_copy(reader, address, length + (end - bytes));
    }
    return NULL;
}

/* False at the end of the table. */
static bool describe_library(const struct pe_tables *tables, const uint32_t *entry,
                             struct pe_library *library, uint64_t *name) {
    if (!library->is_delayed) {
        *name = entry[3];
        library->imports = entry[0] ? entry[0] : entry[4]; /* Some linkers write only the table to patch. */
        return entry[3] && entry[4];
    }
    /* Before Visual C++ 7 the addresses included the base. */
    library->bias = entry[0] & 1 || tables->is_64_bit ? 0 : tables->base;
    *name = entry[1] - library->bias;
    library->imports = entry[4] - library->bias;
    return entry[1];
}

static bool read_libraries(struct pe_reader *reader, struct image *image, bool is_delayed) {
    struct pe_tables *tables = image->pe_tables;
    uint64_t address = tables->directories[is_delayed ? PE_DELAY_IMPORTS : PE_IMPORTS].address, name = 0;
    uint32_t entry[8];
    for (size_t size = is_delayed ? 32 : 20; address; address += size) {
        struct pe_library *library = arena_alloc(reader->arena, sizeof *library);
        if (!library || !pe_read_at(reader, address, entry, size))
            return false;
        library->is_delayed = is_delayed;
        if (!describe_library(tables, entry, library, &name))
            break;
        library->name = pe_string(reader, name);
        if (!library->name || !*library->name || strlen(library->name) > PE_LONGEST_LIBRARY_NAME ||
            tables->libraries.count == PE_MOST_LIBRARIES || reader->arena->failed)
            return false;
        list_add(reader->arena, &tables->libraries, library);
        list_add(reader->arena, is_delayed ? &image->delayed : &image->needed, library->name);
    }
    return true;
}

enum image_status pe_read_names(struct arena *arena, struct image *image) {
    struct pe_reader reader = pe_reader(arena, image);
    struct pe_export_directory exports = {0};
    uint32_t address = image->pe_tables->directories[PE_EXPORTS].address;
    if (address && !pe_read_at(&reader, address, &exports, sizeof exports))
        return IMAGE_DAMAGED;
    const char *name = pe_string(&reader, exports.name); /* which the loader never reads */
    image->soname = name ? name : "";
    return read_libraries(&reader, image, false) && read_libraries(&reader, image, true) ? IMAGE_OK
                                                                                         : IMAGE_DAMAGED;
}

bool pe_find_section(const struct image *image, const char *name, uint64_t *offset, uint64_t *size) {
    for (size_t i = 0; i < image->pe_tables->section_count; i++) {
        const struct pe_section *section = &image->pe_tables->sections[i];
        if (strncmp(section->name, name, sizeof section->name) == 0) {
            *offset = section->offset;
            *size = smaller(size_in_memory(section), section->size_in_file);
            return *size > 0;
        }
    }
    return false;
}
