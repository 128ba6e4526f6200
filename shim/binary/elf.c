#include "binary/elf_tables.h"

#include <string.h>

#if defined(__x86_64__)
enum { NATIVE_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { NATIVE_MACHINE = EM_AARCH64 };
#endif

static bool fits(const struct input *input, uint64_t offset, uint64_t size) {
    return offset <= input->size && size <= input->size - offset;
}

bool input_read(const struct input *input, uint64_t offset, void *buffer, size_t size) {
    if (!fits(input, offset, size))
        return false;
    if (input->file)
        return os_read_at(input->file, offset, buffer, size);
    if (size)
        memcpy(buffer, input->memory + offset, size);
    return true;
}

void *input_copy(struct arena *arena, const struct input *input, uint64_t offset, uint64_t size) {
    void *copy = fits(input, offset, size) ? arena_alloc(arena, size + 1) : NULL; /* with a NUL after it */
    return copy && input_read(input, offset, copy, size) ? copy : NULL;
}

static const char *machine_name(unsigned machine, unsigned class) {
    switch (machine) {
    case EM_X86_64: return class == ELFCLASS64 ? "x86-64" : "32-bit x86";
    case EM_386: return "32-bit x86";
    case EM_AARCH64: return class == ELFCLASS64 ? "aarch64" : "32-bit Arm";
    case EM_ARM: return "32-bit Arm";
    case EM_PPC64: return "POWER";
    default: return "another kind of processor";
    }
}

const char *elf_native_machine(void) {
    return machine_name(NATIVE_MACHINE, ELFCLASS64);
}

uint64_t elf_dynamic_value(const struct elf *elf, int64_t tag) {
    for (size_t i = 0; i < elf->tables->dynamic_count; i++)
        if (elf->tables->dynamic[i].d_tag == tag)
            return elf->tables->dynamic[i].d_un.d_val;
    return 0;
}

uint64_t elf_dynamic_offset(const struct elf *elf, int64_t tag) {
    uint64_t address = elf_dynamic_value(elf, tag);
    for (size_t i = 0; address && i < elf->tables->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &elf->tables->segments[i];
        if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
            address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    }
    return 0;
}

/* One string at a time: a library's whole table can be megabytes. */
static const char *dynamic_string(struct arena *arena, const struct elf *elf, uint64_t table,
                                  uint64_t index) {
    if (!table || !fits(&elf->input, table, index))
        return NULL;
    uint64_t offset = table + index, left = elf->input.size - offset;
    for (uint64_t size = 64; size <= ELF_LONGEST_NAME; size *= 4) {
        const char *string = input_copy(arena, &elf->input, offset, size < left ? size : left);
        if (!string || strlen(string) < (size < left ? size : left))
            return string;
    }
    return NULL;
}

static enum elf_status read_dynamic(struct arena *arena, const Elf64_Phdr *segment, struct elf_tables *tables,
                                    struct elf *elf) {
    size_t count = segment->p_filesz / sizeof(Elf64_Dyn), name_bytes = 0;
    if (count > ELF_MOST_DYNAMIC_ENTRIES)
        return ELF_DAMAGED;
    tables->dynamic = input_copy(arena, &elf->input, segment->p_offset, count * sizeof(Elf64_Dyn));
    if (!tables->dynamic)
        return ELF_DAMAGED;
    while (tables->dynamic_count < count && tables->dynamic[tables->dynamic_count].d_tag != DT_NULL)
        tables->dynamic_count++;
    uint64_t strings = elf_dynamic_offset(elf, DT_STRTAB);
    for (size_t i = 0; i < tables->dynamic_count; i++) {
        int64_t tag = tables->dynamic[i].d_tag;
        if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH)
            continue;
        const char *string = dynamic_string(arena, elf, strings, tables->dynamic[i].d_un.d_val);
        name_bytes += string ? strlen(string) : 0;
        if (!string || name_bytes > 4 * (size_t)ELF_LONGEST_NAME)
            return ELF_DAMAGED;
        if (tag == DT_NEEDED)
            list_add(arena, &elf->needed, string);
        else
            *(tag == DT_SONAME ? &elf->soname : tag == DT_RPATH ? &elf->rpath : &elf->runpath) = string;
    }
    elf->is_library = tables->header.e_type == ET_DYN && !(elf_dynamic_value(elf, DT_FLAGS_1) & DF_1_PIE);
    return strings ? ELF_OK : ELF_DAMAGED;
}

static enum elf_status read_segments(struct arena *arena, struct elf_tables *tables, struct elf *elf) {
    const Elf64_Ehdr *header = &tables->header;
    if (header->e_phnum == 0 || header->e_phnum > ELF_MOST_SEGMENTS ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phoff > INT64_MAX)
        return ELF_DAMAGED;
    elf->expected_size = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    if (elf->expected_size > elf->input.size)
        return ELF_TRUNCATED;
    tables->segments = input_copy(arena, &elf->input, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    if (!tables->segments)
        return ELF_DAMAGED;
    const Elf64_Phdr *dynamic = NULL;
    for (const Elf64_Phdr *segment = tables->segments; segment < tables->segments + header->e_phnum;
         segment++) {
        if (segment->p_offset > INT64_MAX || segment->p_filesz > INT64_MAX)
            return ELF_DAMAGED;
        if (segment->p_type == PT_LOAD && segment->p_offset + segment->p_filesz > elf->expected_size)
            elf->expected_size = segment->p_offset + segment->p_filesz;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    /* Only the segments count: in many intact files the section table is not at the end. */
    if (elf->expected_size > elf->input.size)
        return ELF_TRUNCATED;
    return dynamic ? read_dynamic(arena, dynamic, tables, elf) : ELF_OK;
}

enum elf_status elf_read(struct arena *arena, struct input input, struct elf *elf) {
    struct elf_tables *tables = arena_alloc(arena, sizeof *tables);
    *elf = (struct elf){.input = input, .soname = "", .expected_size = sizeof(Elf64_Ehdr), .tables = tables};
    if (!tables)
        return ELF_DAMAGED;
    Elf64_Ehdr *header = &tables->header;
    size_t size = input.size < sizeof *header ? input.size : sizeof *header;
    if (!input_read(&input, 0, header, size))
        return ELF_DAMAGED;
    if (memcmp(header->e_ident, ELFMAG, size < SELFMAG ? size : SELFMAG) != 0)
        return ELF_NOT_ELF;
    if (size < offsetof(Elf64_Ehdr, e_version))
        return ELF_TRUNCATED;
    unsigned class = header->e_ident[EI_CLASS];
    bool little_endian = header->e_ident[EI_DATA] == ELFDATA2LSB;
    elf->machine = machine_name(little_endian ? header->e_machine : EM_NONE, class);
    if (class != ELFCLASS64 || !little_endian || header->e_machine != NATIVE_MACHINE)
        return ELF_FOREIGN;
    return size < sizeof *header ? ELF_TRUNCATED : read_segments(arena, tables, elf);
}

bool elf_find_section(struct arena *arena, const struct elf *elf, const char *name, uint64_t *offset,
                      uint64_t *size) {
    const Elf64_Ehdr *header = &elf->tables->header;
    if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum)
        return false;
    const Elf64_Shdr *sections =
        input_copy(arena, &elf->input, header->e_shoff, header->e_shnum * sizeof *sections);
    const Elf64_Shdr *table = sections ? &sections[header->e_shstrndx] : NULL;
    if (!table || table->sh_size > ELF_LARGEST_STRING_TABLE)
        return false;
    const char *names = input_copy(arena, &elf->input, table->sh_offset, table->sh_size);
    for (const Elf64_Shdr *section = sections; names && section < sections + header->e_shnum; section++)
        if (section->sh_name < table->sh_size && strcmp(names + section->sh_name, name) == 0) {
            *offset = section->sh_offset;
            *size = section->sh_size;
            return section->sh_type != SHT_NOBITS && fits(&elf->input, *offset, *size);
        }
    return false;
}
