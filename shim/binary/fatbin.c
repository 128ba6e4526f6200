#include "binary/fatbin.h"

#include <string.h>

#define WRAPPER_MAGIC 0x466243B1u
#define CONTAINER_MAGIC 0xBA55ED50u

enum { WRAPPER_WHOLE_PROGRAM = 1, WRAPPER_LINKED = 2 };

/* Offsets of the fields, all little-endian. */
enum { CONTAINER_VERSION = 4, CONTAINER_HEADER_SIZE = 6, CONTAINER_ENTRIES_SIZE = 8, CONTAINER_HEADER = 16 };
enum {
    ENTRY_KIND = 0,
    ENTRY_HEADER_SIZE = 4,
    ENTRY_PADDED_SIZE = 8,
    ENTRY_PACKED_SIZE = 16,
    ENTRY_MINOR = 24,
    ENTRY_MAJOR = 26,
    ENTRY_ARCHITECTURE = 28,
    ENTRY_FLAGS = 40,
    ENTRY_UNPACKED_SIZE = 56,
    ENTRY_HEADER = 64,
};
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAGS_OF_COMPRESSION = 0xF000 };
enum { FLAG_ONE_ARCHITECTURE = 0x100000, FLAG_ONE_FAMILY = 0x200000 };

struct wrapper {
    uint32_t magic, version;
    const void *container;
    const void *const *linked; /* ends with NULL */
};

static uint64_t field(const unsigned char *header, size_t offset, int bytes) {
    uint64_t value = 0;
    while (bytes--)
        value = value << 8 | header[offset + bytes];
    return value;
}

static void skip(struct fatbin_range *range, size_t bytes) {
    range->data += bytes;
    range->size -= bytes;
}

static bool read_container(struct fatbin_range from, struct fatbin_range *entries) {
    if (from.size < CONTAINER_HEADER || field(from.data, 0, 4) != CONTAINER_MAGIC ||
        field(from.data, CONTAINER_VERSION, 2) != 1)
        return false;
    uint64_t header = field(from.data, CONTAINER_HEADER_SIZE, 2);
    uint64_t size = field(from.data, CONTAINER_ENTRIES_SIZE, 8);
    if (header < CONTAINER_HEADER || header > from.size || size > from.size - header)
        return false;
    *entries = (struct fatbin_range){from.data + header, size};
    return true;
}

enum fatbin_step fatbin_next_container(struct fatbin_range *section, struct fatbin_range *entries) {
    while (section->size && !section->data[0]) /* the linker's padding */
        skip(section, 1);
    if (!section->size)
        return FATBIN_END;
    if (!read_container(*section, entries))
        return FATBIN_DAMAGED;
    skip(section, entries->data + entries->size - section->data);
    return FATBIN_FOUND;
}

static enum fatbin_compression compression_of(uint64_t flags) {
    switch (flags & FLAGS_OF_COMPRESSION) {
    case 0: return FATBIN_PLAIN;
    case FLAG_LZ4: return FATBIN_LZ4;
    case FLAG_ZSTD: return FATBIN_ZSTD;
    default: return FATBIN_UNKNOWN_COMPRESSION;
    }
}

static enum fatbin_reach reach_of(uint64_t flags) {
    return flags & FLAG_ONE_ARCHITECTURE ? FATBIN_ONE_ARCHITECTURE
           : flags & FLAG_ONE_FAMILY     ? FATBIN_ONE_FAMILY
                                         : FATBIN_UNRESTRICTED;
}

enum fatbin_step fatbin_next_entry(struct fatbin_range *entries, struct fatbin_entry *entry) {
    if (!entries->size)
        return FATBIN_END;
    if (entries->size < ENTRY_HEADER)
        return FATBIN_DAMAGED;
    const unsigned char *start = entries->data;
    uint64_t header = field(start, ENTRY_HEADER_SIZE, 4), padded = field(start, ENTRY_PADDED_SIZE, 8);
    if (header < ENTRY_HEADER || header > entries->size || padded > entries->size - header)
        return FATBIN_DAMAGED;
    *entry = (struct fatbin_entry){
        .kind = field(start, ENTRY_KIND, 2),
        .architecture = field(start, ENTRY_ARCHITECTURE, 4),
        .major = field(start, ENTRY_MAJOR, 2),
        .minor = field(start, ENTRY_MINOR, 2),
        .reach = reach_of(field(start, ENTRY_FLAGS, 8)),
        .compression = compression_of(field(start, ENTRY_FLAGS, 8)),
        .payload = {start + header, padded},
        .unpacked_size = padded,
    };
    if (entry->compression != FATBIN_PLAIN) {
        entry->payload.size = field(start, ENTRY_PACKED_SIZE, 4);
        entry->unpacked_size = field(start, ENTRY_UNPACKED_SIZE, 8);
        if (entry->payload.size > padded)
            return FATBIN_DAMAGED;
    }
    skip(entries, header + padded);
    return FATBIN_FOUND;
}

bool fatbin_entries_have_ptx(struct fatbin_range entries) {
    struct fatbin_entry entry;
    while (fatbin_next_entry(&entries, &entry) == FATBIN_FOUND)
        if (entry.kind == FATBIN_PTX)
            return true;
    return false;
}

bool fatbin_open_container(const void *container, struct fatbin_range *entries) {
    return container && read_container((struct fatbin_range){container, PTRDIFF_MAX}, entries);
}

bool fatbin_is_wrapper(const void *wrapper) {
    if (!wrapper || field(wrapper, 0, 4) != WRAPPER_MAGIC)
        return false;
    uint64_t version = field(wrapper, offsetof(struct wrapper, version), 4);
    return version == WRAPPER_WHOLE_PROGRAM || version == WRAPPER_LINKED;
}

enum fatbin_step fatbin_wrapper_next(const void *wrapper, size_t *position, struct fatbin_range *entries) {
    size_t index = (*position)++;
    if (!fatbin_is_wrapper(wrapper))
        return index ? FATBIN_END : FATBIN_DAMAGED;
    struct wrapper fields;
    memcpy(&fields, wrapper, sizeof fields);
    if (index && (fields.version != WRAPPER_LINKED || !fields.linked || !fields.linked[index - 1])) {
        *position = index;
        return FATBIN_END;
    }
    const void *container = index ? fields.linked[index - 1] : fields.container;
    return fatbin_open_container(container, entries) ? FATBIN_FOUND : FATBIN_DAMAGED;
}
