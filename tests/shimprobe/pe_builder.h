/* Writes small EXE and DLL files that Windows can load, so that the tests need no compiler for it. */
#ifndef CUDASHIM_TESTS_PE_BUILDER_H
#define CUDASHIM_TESTS_PE_BUILDER_H

#include "support/machine.h"

#include <stdlib.h>
#include <string.h>

enum { PE_X86 = 0x14c, PE_X86_64 = 0x8664, PE_ARM64 = 0xaa64 };

struct pe_spec {
    unsigned machine;    /* x86-64 if 0 */
    const char *exports; /* sorted: "f g=other.h #", the last with only an ordinal; they count from 1 */
    const char *imports, *delayed; /* "a.dll:f,#3 b.dll:g" */
    const char *strings;           /* "one two" */
    uint16_t version[4];
    const char *description;
};

enum { PE_HEADERS = 0x200, PE_SECTION = 0x1000, PE_ROOM = 0x1000 };

/* The file is laid out by address, with one section. */
struct pe_draft {
    unsigned char bytes[PE_SECTION + PE_ROOM];
    uint32_t end, directories, width;
    struct arena arena;
};

static void pe_set(struct pe_draft *draft, uint32_t address, uint64_t value, size_t size) {
    memcpy(draft->bytes + address, &value, size);
}

static uint32_t pe_add(struct pe_draft *draft, const void *bytes, size_t size) {
    uint32_t address = draft->end;
    draft->end += (size + 7) / 8 * 8;
    assert_true(draft->end <= sizeof draft->bytes);
    if (bytes)
        memcpy(draft->bytes + address, bytes, size);
    return address;
}

static uint32_t pe_add_string(struct pe_draft *draft, size_t skipped, const char *string) {
    uint32_t address = pe_add(draft, NULL, skipped + strlen(string) + 1);
    memcpy(draft->bytes + address + skipped, string, strlen(string) + 1);
    return address;
}

static void pe_set_directory(struct pe_draft *draft, unsigned index, uint32_t start) {
    pe_set(draft, draft->directories + 8 * index, start | (uint64_t)(draft->end - start) << 32, 8);
}

static void pe_add_exports(struct pe_draft *draft, const char *own_name, const char *exports) {
    struct list words = split(&draft->arena, exports, " ");
    uint32_t start = pe_add(draft, NULL, 40), functions = pe_add(draft, NULL, 4 * words.count);
    uint32_t names = pe_add(draft, NULL, 4 * words.count), indexes = pe_add(draft, NULL, 2 * words.count),
             named = 0;
    for (uint32_t i = 0; i < words.count; i++) {
        struct list sides = split(&draft->arena, words.items[i], "=");
        pe_set(draft, functions + 4 * i,
               sides.count > 1 ? pe_add_string(draft, 0, sides.items[1]) : PE_SECTION, 4);
        if (strcmp(sides.items[0], "#") == 0)
            continue;
        pe_set(draft, names + 4 * named, pe_add_string(draft, 0, sides.items[0]), 4);
        pe_set(draft, indexes + 2 * named++, i, 2);
    }
    uint32_t fields[] = {0,         0,     0,      pe_add_string(draft, 0, own_name), 1, words.count, named,
                         functions, names, indexes};
    memcpy(draft->bytes + start, fields, sizeof fields);
    pe_set_directory(draft, 0, start);
}

static void pe_add_imports(struct pe_draft *draft, const char *imports, bool delayed) {
    struct list dlls = split(&draft->arena, imports, " ");
    size_t size = delayed ? 32 : 20;
    uint32_t start = pe_add(draft, NULL, (dlls.count + 1) * size);
    if (dlls.count)
        pe_set_directory(draft, delayed ? 13 : 1, start);
    for (size_t i = 0; i < dlls.count; i++) {
        struct list words = split(&draft->arena, dlls.items[i], ":,");
        uint32_t table = pe_add(draft, NULL, words.count * draft->width);
        for (size_t j = 1; j < words.count; j++) {
            const char *name = words.items[j];
            pe_set(draft, table + (j - 1) * draft->width,
                   *name == '#' ? 1ULL << (8 * draft->width - 1) | strtoul(name + 1, NULL, 10)
                                : pe_add_string(draft, 2, name),
                   draft->width);
        }
        uint32_t slots = pe_add(draft, draft->bytes + table, words.count * draft->width),
                 name = pe_add_string(draft, 0, words.items[0]);
        memcpy(draft->bytes + start + i * size,
               delayed ? (uint32_t[]){1, name, 0, slots, table} : (uint32_t[]){table, 0, 0, name, slots}, 20);
    }
}

static uint32_t pe_put_wide(struct pe_draft *draft, uint32_t address, const char *string) {
    for (; *string; string++, address += 2)
        pe_set(draft, address, (unsigned char)*string, 2);
    return (address + 2 + 3) / 4 * 4;
}

static void pe_add_version(struct pe_draft *draft, const struct pe_spec *spec) {
    static const char *const keys[] = {"VS_VERSION_INFO", "StringFileInfo", "040904E4", "FileDescription"};
    /* Three directories of one entry each, for type, name and language, and the address of the data. */
    static const uint32_t tree[] = {0,          0, 0, 1 << 16, 16,      0x80000018, 0,    0, 0, 1 << 16, 1,
                                    0x80000030, 0, 0, 0,       1 << 16, 0x409,      0x48, 0, 0, 0,       0};
    uint32_t start = pe_add(draft, tree, sizeof tree), data = pe_add(draft, NULL, 400), at = data,
             blocks[COUNT(keys)];
    for (size_t i = 0; i < COUNT(keys); i++) {
        blocks[i] = at;
        at = pe_put_wide(draft, at + 6, keys[i]);
        if (i > 0)
            continue;
        pe_set(draft, at, 0xfeef04bd, 4);
        for (unsigned part = 0; part < 4; part++)
            pe_set(draft, at + 8 + 2 * (part ^ 1), spec->version[part], 2);
        at += 52;
    }
    at = pe_put_wide(draft, at, spec->description ? spec->description : "");
    for (size_t i = 0; i < COUNT(keys); i++)
        pe_set(draft, blocks[i], at - blocks[i], 2);
    pe_set(draft, start + 0x48, data | (uint64_t)(at - data) << 32, 8);
    pe_set_directory(draft, 2, start);
}

static void pe_add_headers(struct pe_draft *draft, unsigned machine, bool is_program) {
    enum { FILE_HEADER = 0x44, OPTIONAL = 0x58 };
    uint32_t section = draft->directories + 128;
    const struct {
        uint32_t at, value, size;
    } fields[] = {
        {0, 'M' | 'Z' << 8, 2},
        {0x3c, 0x40, 4},
        {0x40, 'P' | 'E' << 8, 4},
        {FILE_HEADER, machine | 1 << 16, 4}, /* and one section */
        {FILE_HEADER + 16, section - OPTIONAL, 2},
        {FILE_HEADER + 18, is_program ? 0x22 : 0x2022, 2},
        {OPTIONAL, draft->width == 8 ? 0x20b : 0x10b, 2},
        {OPTIONAL + 16, is_program ? PE_SECTION : 0, 4},                   /* the entry point */
        {OPTIONAL + 32 - draft->width, is_program ? 1 << 22 : 1 << 28, 4}, /* the base */
        {OPTIONAL + 32, PE_SECTION, 4},                                    /* alignments */
        {OPTIONAL + 36, PE_HEADERS, 4},
        {OPTIONAL + 48, 6, 2}, /* for Windows 6 or newer */
        {OPTIONAL + 56, PE_SECTION + PE_ROOM, 4},
        {OPTIONAL + 60, PE_HEADERS, 4},
        {OPTIONAL + 68, 3, 2},       /* with a console */
        {OPTIONAL + 72, 1 << 20, 4}, /* the stack */
        {draft->directories - 4, 16, 4},
        {section + 8, PE_ROOM, 4},
        {section + 12, PE_SECTION, 4},
        {section + 16, PE_ROOM, 4},
        {section + 20, PE_HEADERS, 4},
        {section + 36, 0xe0000060, 4}, /* code and data, with every permission */
    };
    for (size_t i = 0; i < COUNT(fields); i++)
        pe_set(draft, fields[i].at, fields[i].value, fields[i].size);
    memcpy(draft->bytes + section, ".rdata", sizeof ".rdata");
}

/* A program if the path ends in ".exe". It, and each export, returns 0. */
static void write_pe(const char *path, struct pe_spec spec) {
    struct pe_draft draft = {.end = PE_SECTION, .width = spec.machine == PE_X86 ? 4 : 8};
    draft.directories = 0x58 + (draft.width == 8 ? 112 : 96);
    pe_add_headers(&draft, spec.machine ? spec.machine : PE_X86_64, ends_with(path, ".exe"));
    pe_add(&draft, "\x31\xc0\xc3", 3);
    if (spec.exports)
        pe_add_exports(&draft, base_name(path), spec.exports);
    pe_add_imports(&draft, spec.imports, false);
    pe_add_imports(&draft, spec.delayed, true);
    if (spec.version[0])
        pe_add_version(&draft, &spec);
    struct list strings = split(&draft.arena, spec.strings, " ");
    for (size_t i = 0; i < strings.count; i++)
        pe_add_string(&draft, 1, strings.items[i]);
    memmove(draft.bytes + PE_HEADERS, draft.bytes + PE_SECTION, PE_ROOM);
    write_bytes(path, draft.bytes, PE_HEADERS + PE_ROOM);
    arena_free(&draft.arena);
}

#define put_pe(path, ...) write_pe(path, (struct pe_spec){__VA_ARGS__})

#endif
