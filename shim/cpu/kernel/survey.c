/* A text that stands alone is judged and freed at once. Those built with -rdc=true wait for one another, and
 * the kernels of containers without PTX come last, since the linked machine code repeats them. */
#include "cpu/kernel/survey.h"

#include "binary/elf_format.h"
#include "cpu/kernel/ptx/module.h"
#include "cpu/kernel/unpack.h"

#include <stdio.h>
#include <string.h>

enum { SECTION_OF_SYMBOLS = 2, SYMBOL_OF_FUNCTION = 2, CUBIN_SYMBOL_IS_KERNEL = 0x10 };

struct surveyor {
    struct kernel_survey *survey;
    struct ptx_module alone, linked;
    struct pool scratch;
    struct fatbin_range entries; /* of the container in hand */
    const struct ptx_module *module;
    struct symbol *kernel;
    bool out_of_memory;
};

static void note(struct surveyor *s, const char *subject, const struct problem *problem) {
    s->out_of_memory |= problem->kind == PROBLEM_NO_MEMORY;
    if (!s->survey->reason[0])
        snprintf(s->survey->reason, sizeof s->survey->reason, "%.200s: %s%s", subject,
                 problem->kind == PROBLEM_UNSUPPORTED ? "unsupported: " : "", problem->text);
}

static void check_kernel(void *context) {
    struct surveyor *s = context;
    ptx_signature(s->kernel, &s->scratch);
    ptx_check(s->module, s->kernel, &s->scratch);
}

static void check_kernels(struct surveyor *s, const struct ptx_module *module) {
    s->module = module;
    for (size_t i = 0; i < module->symbol_count; i++) {
        s->kernel = module->symbols[i];
        if (s->kernel->kind != SYMBOL_KERNEL || !ptx_is_chosen(module, s->kernel))
            continue;
        struct problem problem;
        s->survey->kernels++;
        if (attempt(check_kernel, s, &problem))
            s->survey->runnable++;
        else
            note(s, s->kernel->name, &problem);
        pool_empty(&s->scratch);
    }
}

static void survey_ptx(void *context) {
    struct surveyor *s = context;
    struct fatbin_entry entry;
    if (!choose_ptx(s->entries, &entry))
        return;
    struct fatbin_range text = unpack(&s->alone.pool, &entry);
    ptx_add_text(&s->alone, (const char *)text.data);
    if (s->alone.links)
        ptx_add_text(&s->linked, pool_string(&s->linked.pool, (const char *)text.data, text.size));
    else
        check_kernels(s, &s->alone);
}

static void read_at(struct fatbin_range file, uint64_t base, uint64_t index, void *to, size_t size) {
    if (base > file.size || index >= (file.size - base) / size)
        give_up(PROBLEM_INVALID, "its machine code is damaged");
    memcpy(to, file.data + base + index * size, size);
}

static void refuse(void *context) {
    give_up_without_ptx(((struct surveyor *)context)->entries);
}

static void count_symbols(struct surveyor *s, struct fatbin_range cubin, Elf64_Shdr symbols, uint64_t names) {
    for (uint64_t i = 0; i < symbols.sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        read_at(cubin, symbols.sh_offset, i, &symbol, sizeof symbol);
        if ((symbol.st_info & 0xf) != SYMBOL_OF_FUNCTION || !(symbol.st_other & CUBIN_SYMBOL_IS_KERNEL) ||
            !symbol.st_shndx)
            continue;
        read_at(cubin, names, symbol.st_name, &(char){0}, 1);
        const char *name = (const char *)cubin.data + names + symbol.st_name;
        if (ptx_find(&s->linked, 0, name, strnlen(name, 1 << 16)))
            continue;
        struct problem problem;
        s->survey->kernels++;
        attempt(refuse, s, &problem);
        note(s, name, &problem);
    }
}

static void survey_machine_code(void *context) {
    struct surveyor *s = context;
    struct fatbin_range entries = s->entries;
    struct fatbin_entry entry;
    if (fatbin_entries_have_ptx(entries))
        return;
    do {
        if (fatbin_next_entry(&entries, &entry) != FATBIN_FOUND)
            return;
    } while (entry.kind != FATBIN_CUBIN);
    struct fatbin_range cubin = unpack(&s->alone.pool, &entry);
    Elf64_Ehdr header;
    read_at(cubin, 0, 0, &header, sizeof header);
    for (unsigned i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section, names;
        read_at(cubin, header.e_shoff, i, &section, sizeof section);
        if (section.sh_type == SECTION_OF_SYMBOLS) {
            read_at(cubin, header.e_shoff, section.sh_link, &names, sizeof names);
            count_symbols(s, cubin, section, names.sh_offset);
            return;
        }
    }
}

/* False if it met damage between the containers. */
static bool visit_containers(struct surveyor *s, struct fatbin_range section, void (*visit)(void *)) {
    enum fatbin_step step;
    while ((step = fatbin_next_container(&section, &s->entries)) == FATBIN_FOUND) {
        struct problem problem;
        if (!attempt(visit, s, &problem)) {
            s->survey->unread_modules++;
            note(s, "a module", &problem);
        }
        pool_empty(&s->alone.pool);
        s->alone = (struct ptx_module){0};
    }
    return step == FATBIN_END;
}

bool cudashim_cpu_survey_kernels(const void *section, size_t size, struct kernel_survey *survey) {
    *survey = (struct kernel_survey){0};
    struct surveyor s = {.survey = survey};
    visit_containers(&s, (struct fatbin_range){section, size}, survey_ptx);
    check_kernels(&s, &s.linked);
    if (!visit_containers(&s, (struct fatbin_range){section, size}, survey_machine_code)) {
        survey->unread_modules++;
        note(&s, "a module", &(struct problem){PROBLEM_INVALID, "the fat binary is damaged"});
    }
    pool_empty(&s.linked.pool);
    return !s.out_of_memory;
}
