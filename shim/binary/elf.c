#include "binary/elf_tables.h"

#include <string.h>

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

uint64_t elf_dynamic_value(const struct image *image, int64_t tag) {
    for (size_t i = 0; i < image->elf_tables->dynamic_count; i++)
        if (image->elf_tables->dynamic[i].d_tag == tag)
            return image->elf_tables->dynamic[i].d_val;
    return 0;
}

uint64_t elf_dynamic_offset(const struct image *image, int64_t tag) {
    uint64_t address = elf_dynamic_value(image, tag);
    for (size_t i = 0; address && i < image->elf_tables->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->elf_tables->segments[i];
        if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
            address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    }
    return 0;
}

/* One string at a time: a library's whole table can be megabytes. */
static const char *dynamic_string(struct arena *arena, const struct image *image, uint64_t table,
                                  uint64_t index) {
    if (!table || !input_fits(&image->input, table, index))
        return NULL;
    uint64_t offset = table + index, left = image->input.size - offset;
    for (uint64_t size = 64; size <= ELF_LONGEST_NAME; size *= 4) {
        const char *string = input_copy(arena, &image->input, offset, size < left ? size : left);
        if (!string || strlen(string) < (size < left ? size : left))
            return string;
    }
    return NULL;
}

static enum image_status read_dynamic(struct arena *arena, const Elf64_Phdr *segment,
                                      struct elf_tables *tables, struct image *image) {
    size_t count = segment->p_filesz / sizeof(Elf64_Dyn), name_bytes = 0;
    if (count > ELF_MOST_DYNAMIC_ENTRIES)
        return IMAGE_DAMAGED;
    tables->dynamic = input_copy(arena, &image->input, segment->p_offset, count * sizeof(Elf64_Dyn));
    if (!tables->dynamic)
        return IMAGE_DAMAGED;
    while (tables->dynamic_count < count && tables->dynamic[tables->dynamic_count].d_tag != DT_NULL)
        tables->dynamic_count++;
    uint64_t strings = elf_dynamic_offset(image, DT_STRTAB);
    for (size_t i = 0; i < tables->dynamic_count; i++) {
        int64_t tag = tables->dynamic[i].d_tag;
        if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH)
            continue;
        const char *string = dynamic_string(arena, image, strings, tables->dynamic[i].d_val);
        name_bytes += string ? strlen(string) : 0;
        if (!string || name_bytes > 4 * (size_t)ELF_LONGEST_NAME)
            return IMAGE_DAMAGED;
        if (tag == DT_NEEDED)
            list_add(arena, &image->needed, string);
        else
            *(tag == DT_SONAME ? &image->soname : tag == DT_RPATH ? &image->rpath : &image->runpath) = string;
    }
    image->is_library = tables->header.e_type == ET_DYN && !(elf_dynamic_value(image, DT_FLAGS_1) & DF_1_PIE);
    return strings ? IMAGE_OK : IMAGE_DAMAGED;
}

enum image_status elf_read_headers(struct arena *arena, struct image *image) {
    image->expected_size = sizeof(Elf64_Ehdr);
    image->elf_tables = arena_alloc(arena, sizeof *image->elf_tables);
    size_t size = image->input.size < sizeof(Elf64_Ehdr) ? image->input.size : sizeof(Elf64_Ehdr);
    if (!image->elf_tables || !input_read(&image->input, 0, &image->elf_tables->header, size))
        return IMAGE_DAMAGED;
    if (size < offsetof(Elf64_Ehdr, e_version))
        return IMAGE_TRUNCATED;
    const Elf64_Ehdr *header = &image->elf_tables->header;
    unsigned class = header->e_ident[EI_CLASS];
    bool little_endian = header->e_ident[EI_DATA] == ELFDATA2LSB;
    image->machine = machine_name(little_endian ? header->e_machine : EM_NONE, class);
    if (class != ELFCLASS64 || !little_endian)
        return IMAGE_FOREIGN;
    return size < sizeof *header ? IMAGE_TRUNCATED : IMAGE_OK;
}

enum image_status elf_read_segments(struct arena *arena, struct image *image) {
    struct elf_tables *tables = image->elf_tables;
    const Elf64_Ehdr *header = &tables->header;
    if (header->e_phnum == 0 || header->e_phnum > ELF_MOST_SEGMENTS ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phoff > INT64_MAX)
        return IMAGE_DAMAGED;
    image->expected_size = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    if (image->expected_size > image->input.size)
        return IMAGE_TRUNCATED;
    tables->segments =
        input_copy(arena, &image->input, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    if (!tables->segments)
        return IMAGE_DAMAGED;
    const Elf64_Phdr *dynamic = NULL;
    for (const Elf64_Phdr *segment = tables->segments; segment < tables->segments + header->e_phnum;
         segment++) {
        if (segment->p_offset > INT64_MAX || segment->p_filesz > INT64_MAX)
            return IMAGE_DAMAGED;
        if (segment->p_type == PT_LOAD && segment->p_offset + segment->p_filesz > image->expected_size)
            image->expected_size = segment->p_offset + segment->p_filesz;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    /* Only the segments count: in many intact files the section table is not at the end. */
    if (image->expected_size > image->input.size)
        return IMAGE_TRUNCATED;
    return dynamic ? read_dynamic(arena, dynamic, tables, image) : IMAGE_OK;
}

bool elf_find_section(struct arena *arena, const struct image *image, const char *name, uint64_t *offset,
                      uint64_t *size) {
    const Elf64_Ehdr *header = &image->elf_tables->header;
    if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum)
        return false;
    const Elf64_Shdr *sections =
        input_copy(arena, &image->input, header->e_shoff, header->e_shnum * sizeof *sections);
    const Elf64_Shdr *table = sections ? &sections[header->e_shstrndx] : NULL;
    if (!table || table->sh_size > ELF_LARGEST_STRING_TABLE)
        return false;
    const char *names = input_copy(arena, &image->input, table->sh_offset, table->sh_size);
    for (const Elf64_Shdr *section = sections; names && section < sections + header->e_shnum; section++)
        if (section->sh_name < table->sh_size && strcmp(names + section->sh_name, name) == 0) {
            *offset = section->sh_offset;
            *size = section->sh_size;
            return section->sh_type != SHT_NOBITS && input_fits(&image->input, *offset, *size);
        }
    return false;
}
