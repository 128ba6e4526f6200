/* An image is the header, a stub for each import, and the object's read-only sections. */
#include "cpu/kernel/jit/helper/helper.h"

#include "cpu/kernel/jit/image.h"
#include "os/errand.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { STUB_BYTES = 8, LARGEST_IMAGE = LONGEST_ERRAND_ANSWER / 2 - 1, PAGE = 4096, MOST_SECTIONS = 256 };

struct link {
    struct bytes object;
    Elf64_Ehdr header;
    Elf64_Shdr sections[MOST_SECTIONS], symbols;
    uint64_t places[MOST_SECTIONS]; /* in the image; 0 for a section that is left out */
    unsigned char *image;
    uint64_t size;
};

static const unsigned char *part(const struct link *link, uint64_t offset, uint64_t size) {
    if (offset > link->object.size || size > link->object.size - offset)
        fail("its object file is cut short");
    return link->object.data + offset;
}

static const char *name_in(const struct link *link, unsigned table, uint64_t offset) {
    const Elf64_Shdr *strings = &link->sections[table % MOST_SECTIONS];
    const unsigned char *start = part(link, strings->sh_offset, strings->sh_size);
    if (offset >= strings->sh_size || start[strings->sh_size - 1])
        fail("its object file has a damaged name");
    return (const char *)start + offset;
}

static Elf64_Sym symbol_at(const struct link *link, uint64_t index) {
    Elf64_Sym symbol;
    memcpy(&symbol, part(link, link->symbols.sh_offset + index * sizeof symbol, sizeof symbol),
           sizeof symbol);
    return symbol;
}

static void put32(struct link *link, uint64_t place, uint32_t word) {
    memcpy(link->image + place, &word, sizeof word);
}

static uint64_t slot_of(int import) {
    return offsetof(struct image_header, imports) + import * sizeof(void *);
}

static uint64_t stub_of(int import) {
    return sizeof(struct image_header) + (uint64_t)import * STUB_BYTES;
}

static void add_stub(struct link *link, int import) {
    uint64_t stub = stub_of(import), slot = slot_of(import);
    if (link->header.e_machine == EM_X86_64) {
        put32(link, stub, 0x25ff); /* jmp *slot(%rip) */
        put32(link, stub + 2, slot - (stub + 6));
    } else {
        put32(link, stub, 0x58000010 | ((slot - stub) >> 2 & 0x7ffff) << 5); /* ldr x16, slot */
        put32(link, stub + 4, 0xd61f0200);                                   /* br x16 */
    }
}

static void place_sections(struct link *link) {
    for (unsigned i = 0; i < link->header.e_shnum; i++) {
        const Elf64_Shdr *section = &link->sections[i];
        const char *name = name_in(link, link->header.e_shstrndx, section->sh_name);
        if (section->sh_type == SHT_SYMTAB)
            link->symbols = *section;
        if (!(section->sh_flags & SHF_ALLOC) || strcmp(name, ".eh_frame") == 0)
            continue;
        if ((section->sh_flags & SHF_WRITE && section->sh_size) || section->sh_addralign > PAGE)
            fail("its code needs the section %s", name);
        uint64_t alignment = section->sh_addralign > 64 ? section->sh_addralign : 64;
        const unsigned char *content = part(link, section->sh_offset, section->sh_size);
        link->places[i] = (link->size + alignment - 1) / alignment * alignment;
        link->size = link->places[i] + section->sh_size;
        if (link->size > LARGEST_IMAGE)
            fail("its code is larger than %d bytes", LARGEST_IMAGE);
        memcpy(link->image + link->places[i], content, section->sh_size);
    }
}

static uint64_t place_of(const struct link *link, Elf64_Sym symbol) {
#define IMPORT_NAME(name) #name,
    static const char *const imports[] = {IMAGE_IMPORTS(IMPORT_NAME)};
    if (symbol.st_shndx < MOST_SECTIONS && link->places[symbol.st_shndx])
        return link->places[symbol.st_shndx] + symbol.st_value;
    const char *name = name_in(link, link->symbols.sh_link, symbol.st_name);
    /* The same under the default rounding, and in every libm. */
    name = strcmp(name, "roundeven") == 0    ? "nearbyint"
           : strcmp(name, "roundevenf") == 0 ? "nearbyintf"
                                             : name;
    for (int import = 0; import < IMPORT_COUNT; import++)
        if (strcmp(name, imports[import]) == 0)
            return stub_of(import);
    fail("its code needs the function %s", name);
}

/* An image is small enough for every distance to fit. The two processors' kinds have different numbers. */
static uint32_t relocated(uint32_t word, unsigned kind, uint64_t place, uint64_t target) {
    uint64_t pages = target / PAGE - place / PAGE, in_page = target % PAGE;
    switch (kind) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
    case R_AARCH64_PREL32: return target - place;
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: return word | ((target - place) >> 2 & 0x3ffffff);
    case R_AARCH64_ADR_PREL_PG_HI21: return word | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: return word | in_page << 10;
    case R_AARCH64_LDST16_ABS_LO12_NC: return word | in_page / 2 << 10;
    case R_AARCH64_LDST32_ABS_LO12_NC: return word | in_page / 4 << 10;
    case R_AARCH64_LDST64_ABS_LO12_NC: return word | in_page / 8 << 10;
    case R_AARCH64_LDST128_ABS_LO12_NC: return word | in_page / 16 << 10;
    default: fail("its code needs a relocation of kind %u", kind);
    }
}

static void relocate(struct link *link, const Elf64_Shdr *table) {
    Elf64_Rela entry;
    for (uint64_t offset = 0; offset < table->sh_size; offset += sizeof entry) {
        memcpy(&entry, part(link, table->sh_offset + offset, sizeof entry), sizeof entry);
        uint64_t place = link->places[table->sh_info] + entry.r_offset;
        uint64_t target = place_of(link, symbol_at(link, ELF64_R_SYM(entry.r_info))) + entry.r_addend;
        uint32_t word = 0;
        if (place > link->size - sizeof word)
            fail("its object file has a damaged relocation");
        memcpy(&word, link->image + place, sizeof word);
        put32(link, place, relocated(word, ELF64_R_TYPE(entry.r_info), place, target));
    }
}

static uint64_t find_entry(const struct link *link, const char *name) {
    for (uint64_t i = 0; i < link->symbols.sh_size / sizeof(Elf64_Sym); i++)
        if (strcmp(name_in(link, link->symbols.sh_link, symbol_at(link, i).st_name), name) == 0)
            return place_of(link, symbol_at(link, i));
    fail("its code lacks %s", name);
}

struct bytes link_image(struct bytes object, const char *entry) {
    static unsigned char image[LARGEST_IMAGE];
    struct link link = {.object = object, .image = image, .size = stub_of(IMPORT_COUNT)};
    memcpy(&link.header, part(&link, 0, sizeof link.header), sizeof link.header);
    if (memcmp(link.header.e_ident, ELFMAG, SELFMAG) != 0 || link.header.e_shnum > MOST_SECTIONS)
        fail("it made no object file");
    size_t table_bytes = link.header.e_shnum * sizeof(Elf64_Shdr);
    memcpy(link.sections, part(&link, link.header.e_shoff, table_bytes), table_bytes);
    for (int import = 0; import < IMPORT_COUNT; import++)
        add_stub(&link, import);
    place_sections(&link);
    for (const Elf64_Shdr *section = link.sections; section < link.sections + link.header.e_shnum; section++)
        if (section->sh_type == SHT_RELA && section->sh_info < MOST_SECTIONS && link.places[section->sh_info])
            relocate(&link, section);
    memcpy(image, &(uint64_t){find_entry(&link, entry)}, sizeof(uint64_t));
    return (struct bytes){image, link.size};
}
