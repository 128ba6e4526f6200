/* The version resource: a tree of blocks, each with a UTF-16 key, a value and children. */
#include "binary/pe_tables.h"

#include <string.h>

enum { VERSION_TYPE = 16, ANY_ENTRY = 0, FIXED_INFO_WORDS = 26 };
static const uint32_t is_directory = 0x80000000, fixed_info_signature = 0xfeef04bd;

/* Goes one level down the resource tree. */
static bool descend(struct pe_reader *reader, uint32_t wanted, uint32_t *offset) {
    uint64_t address =
        (uint64_t)reader->image->pe_tables->directories[PE_RESOURCES].address + (*offset & ~is_directory);
    uint16_t header[8];
    if (!pe_read_at(reader, address, header, sizeof header))
        return false;
    for (size_t i = 0; i < (size_t)header[6] + header[7]; i++) {
        uint32_t entry[2];
        if (!pe_read_at(reader, address + sizeof header + i * sizeof entry, entry, sizeof entry))
            return false;
        if (wanted == ANY_ENTRY || entry[0] == wanted) {
            *offset = entry[1];
            return true;
        }
    }
    return false;
}

/* Positions count 16-bit words. */
struct range {
    const uint16_t *words;
    size_t start, end;
};

struct block {
    const char *key;
    struct range rest; /* its value, then its children */
};

static size_t aligned(size_t position) {
    return position + (position & 1);
}

static const char *take_string(struct arena *arena, struct range *range) {
    struct text text = {0};
    for (; range->start < range->end && range->words[range->start]; range->start++) {
        uint16_t unit = range->words[range->start];
        text_add_bytes(&text, &(char){(char)(unit < 0x80 ? unit : '?')}, 1);
    }
    range->start = aligned(range->start + 1);
    return arena_take(arena, &text);
}

static bool take_block(struct arena *arena, struct range *range, struct block *block) {
    enum { HEADER_WORDS = 3 };
    size_t length = range->start < range->end ? range->words[range->start] / 2 : 0;
    if (length <= HEADER_WORDS || length > range->end - range->start)
        return false;
    block->rest = (struct range){range->words, range->start + HEADER_WORDS, range->start + length};
    block->key = take_string(arena, &block->rest);
    range->start = aligned(block->rest.end);
    return true;
}

static void read_strings(struct arena *arena, struct range strings, struct pe_version *version) {
    const struct {
        const char *key, **value;
    } wanted[] = {{"FileDescription", &version->description},
                  {"ProductName", &version->product_name},
                  {"ProductVersion", &version->product_version},
                  {"OriginalFilename", &version->original_name}};
    for (struct block string; take_block(arena, &strings, &string);)
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (strcmp(string.key, wanted[i].key) == 0)
                *wanted[i].value = take_string(arena, &string.rest);
}

bool pe_read_version(struct arena *arena, const struct image *image, struct pe_version *version) {
    struct pe_reader reader = pe_reader(arena, image);
    uint64_t resources = image->pe_tables->directories[PE_RESOURCES].address;
    uint32_t offset = 0;
    struct pe_directory data;
    *version = (struct pe_version){
        .description = "", .product_name = "", .product_version = "", .original_name = ""};
    /* The levels are type, name and language. */
    if (!resources || !descend(&reader, VERSION_TYPE, &offset) || !descend(&reader, ANY_ENTRY, &offset) ||
        !descend(&reader, ANY_ENTRY, &offset) ||
        !pe_read_at(&reader, resources + offset, &data, sizeof data) || data.size > UINT16_MAX)
        return false;
    struct range whole = {pe_copy(&reader, data.address, data.size), 0, data.size / 2};
    struct block root, child, language;
    if (!whole.words || !take_block(arena, &whole, &root) ||
        root.rest.start + FIXED_INFO_WORDS > root.rest.end)
        return false;
    const uint16_t *fixed = whole.words + root.rest.start;
    if (memcmp(fixed, &fixed_info_signature, sizeof fixed_info_signature) != 0)
        return false;
    for (size_t i = 0; i < 4; i++) { /* Each pair is one 32-bit number, whose high half comes first. */
        version->file[i] = fixed[4 + (i ^ 1)];
        version->product[i] = fixed[8 + (i ^ 1)];
    }
    root.rest.start += FIXED_INFO_WORDS;
    while (take_block(arena, &root.rest, &child))
        if (strcmp(child.key, "StringFileInfo") == 0 && take_block(arena, &child.rest, &language))
            read_strings(arena, language.rest, version);
    return true;
}

const char *pe_release(struct arena *arena, const struct image *image) {
    struct pe_version version;
    if (!pe_read_version(arena, image, &version))
        return NULL;
    const char *stated = strstr(version.description, ", Version ");
    stated = stated ? stated + strlen(", Version ") : "";
    size_t length = strspn(stated, "0123456789.");
    return length ? arena_slice(arena, stated, length)
                  : arena_format(arena, "%u.%u.%u.%u", version.file[0], version.file[1], version.file[2],
                                 version.file[3]);
}
