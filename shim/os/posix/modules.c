#include "os/modules.h"

#include "os/files.h"
#include "os/process.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct walk {
    struct arena *arena;
    struct list modules;
    const char *own_path;
};

static const char *at(ElfW(Addr) address) {
    return (const char *)address; /* NOLINT(performance-no-int-to-ptr): the loader gives numbers */
}

static void read_notes(const char *notes, size_t size, size_t alignment, struct module *module) {
    while (size >= sizeof(ElfW(Nhdr))) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)notes;
        size_t value_at = (sizeof *note + note->n_namesz + alignment - 1) / alignment * alignment;
        size_t end = (value_at + note->n_descsz + alignment - 1) / alignment * alignment;
        if (end > size)
            return;
        if (note->n_namesz == sizeof "cudashim" && note->n_descsz == sizeof(uint32_t) &&
            memcmp(note + 1, "cudashim", sizeof "cudashim") == 0)
            module_add_note(module, note->n_type, *(const uint32_t *)(notes + value_at));
        notes += end;
        size -= end;
    }
}

static ElfW(Xword) value_of(const ElfW(Dyn) * dynamic, ElfW(Sxword) tag) {
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

/* The loader relocates these, except in read-only tables. */
static const void *table_of(const ElfW(Dyn) * dynamic, ElfW(Addr) base, ElfW(Sxword) tag) {
    ElfW(Addr) address = value_of(dynamic, tag);
    return at(address && address < base ? base + address : address);
}

/* Nothing says how many symbols there are, but each import has a relocation. */
static void read_imports(struct arena *arena, const ElfW(Dyn) * dynamic, ElfW(Addr) base,
                         struct module *module) {
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const char *strings = table_of(dynamic, base, DT_STRTAB);
    const ElfW(Sym) *symbols = table_of(dynamic, base, DT_SYMTAB);
    for (size_t i = 0; strings && symbols && i < COUNT_OF(tables); i++) {
        const ElfW(Rela) *relocations = table_of(dynamic, base, tables[i][0]);
        size_t count = relocations ? value_of(dynamic, tables[i][1]) / sizeof *relocations : 0;
        for (size_t j = tables[i][0] == DT_RELA ? value_of(dynamic, DT_RELACOUNT) : 0; j < count; j++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[j].r_info)];
            if (symbol->st_shndx == SHN_UNDEF)
                module_add_import(arena, module, strings + symbol->st_name, NULL);
        }
    }
}

static void read_dynamic(struct arena *arena, const ElfW(Dyn) * dynamic, ElfW(Addr) base,
                         struct module *module) {
    const char *strings = table_of(dynamic, base, DT_STRTAB);
    for (const ElfW(Dyn) *entry = dynamic; strings && entry->d_tag != DT_NULL; entry++) {
        switch (entry->d_tag) {
        case DT_SONAME: module->soname = arena_copy(arena, strings + entry->d_un.d_val); break;
        case DT_RPATH: module->rpath = arena_copy(arena, strings + entry->d_un.d_val); break;
        case DT_RUNPATH: module->runpath = arena_copy(arena, strings + entry->d_un.d_val); break;
        case DT_NEEDED:
            list_add(arena, &module->needed, arena_copy(arena, strings + entry->d_un.d_val));
            break;
        default: break;
        }
    }
    module->needs_shim = list_has_string(&module->needed, SHIM_SONAME);
}

static struct module *new_module(struct arena *arena, const char *name) {
    struct module *module = arena_alloc(arena, sizeof *module);
    if (module) {
        module->is_program = name[0] == '\0';
        module->path = module->is_program ? os_program_path(arena) : arena_copy(arena, name);
        module->soname = "";
    }
    return module;
}

static bool is_mapped(const struct dl_phdr_info *info, ElfW(Addr) address, size_t size) {
    for (int i = 0; i < info->dlpi_phnum; i++) {
        ElfW(Addr) start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
        if (info->dlpi_phdr[i].p_type == PT_LOAD && address >= start &&
            address + size <= start + info->dlpi_phdr[i].p_memsz)
            return true;
    }
    return false;
}

static int add_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct walk *walk = context;
    struct module *module = new_module(walk->arena, info->dlpi_name);
    if (!module)
        return 1;
    const ElfW(Dyn) *dynamic = NULL;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        ElfW(Addr) address = info->dlpi_addr + segment->p_vaddr;
        /* patchelf can leave headers behind that describe nothing mapped. */
        if (segment->p_type == PT_NOTE && is_mapped(info, address, segment->p_memsz) && address % 4 == 0)
            read_notes(at(address), segment->p_memsz, segment->p_align == 8 ? 8 : 4, module);
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const ElfW(Dyn) *)at(address);
    }
    if (dynamic)
        read_dynamic(walk->arena, dynamic, info->dlpi_addr, module);
    if (dynamic && module->needs_shim && !module->noted[NOTE_CUDA])
        read_imports(walk->arena, dynamic, info->dlpi_addr, module);
    list_add(walk->arena, &walk->modules, module);
    return 0;
}

struct list os_modules(struct arena *arena) {
    struct walk walk = {.arena = arena};
    dl_iterate_phdr(add_module, &walk);
    return walk.modules;
}

static int read_load_count(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    *(unsigned long long *)count = info->dlpi_adds;
    return 1;
}

unsigned long long os_load_count(void) {
    unsigned long long count = 0;
    dl_iterate_phdr(read_load_count, &count);
    return count;
}

struct list os_modules_beside(struct arena *arena, const void *link_map, struct module **its_own) {
    struct list modules = {0};
    const struct link_map *map = link_map;
    while (map->l_prev)
        map = map->l_prev;
    for (struct module *module; map && (module = new_module(arena, map->l_name)); map = map->l_next) {
        if (map->l_ld)
            read_dynamic(arena, map->l_ld, map->l_addr, module);
        if (map == link_map)
            *its_own = module;
        list_add(arena, &modules, module);
    }
    return modules;
}

/* dladdr would take the lock that constructors run under. */
static int find_own_path(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct walk *walk = context;
    if (!is_mapped(info, (ElfW(Addr))find_own_path, 1))
        return 0;
    walk->own_path = arena_copy(walk->arena, info->dlpi_name);
    return 1;
}

/* The loader keeps a relative name as it got it, and the program may have changed directory since. */
static const char *mapped_file(struct arena *arena, uintptr_t address) {
    struct list ranges = os_list_directory(arena, "/proc/self/map_files", "*");
    for (size_t i = 0; i < ranges.count; i++) {
        char *rest = NULL;
        uintptr_t start = strtoull(ranges.items[i], &rest, 16);
        if (address >= start && address < strtoull(rest + 1, NULL, 16))
            return os_real_path(arena, "", path_join(arena, "/proc/self/map_files", ranges.items[i]));
    }
    return NULL;
}

const char *os_program_path(struct arena *arena) {
    /* After "ld.so PROGRAM" the process's own file is the loader, and there is no interpreter. */
    const char *path = getauxval(AT_BASE) ? NULL : mapped_file(arena, getauxval(AT_ENTRY));
    path = path ? path : os_real_path(arena, "", "/proc/self/exe");
    if (!path && os_program_as_started())
        path = os_real_path(arena, "", os_program_as_started());
    return path ? path : "";
}

const char *os_own_path(struct arena *arena) {
    struct walk walk = {.arena = arena, .own_path = ""};
    dl_iterate_phdr(find_own_path, &walk);
    if (walk.own_path[0] == '\0')
        return os_program_path(arena);
    const char *path = walk.own_path[0] == '/' ? NULL : mapped_file(arena, (uintptr_t)find_own_path);
    path = path ? path : os_real_path(arena, "", walk.own_path);
    return path ? path : walk.own_path;
}

void *os_load(const char *path, struct text *error) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const char *reason = handle ? NULL : dlerror();
    if (!handle && error)
        text_add(error, reason ? reason : "the loader gave no reason");
    return handle;
}

void *os_symbol(void *handle, const char *name) {
    void *address = dlsym(handle, name);
    if (!address)
        dlerror(); /* Or the host's next dlerror() would get it. */
    return address;
}
