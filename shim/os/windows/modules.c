/* The loader's list is read as a debugger would read it. The calls that list modules may take the loader's
 * lock, and a module may go while it is being read. */
#include "os/modules.h"

#include "os/files.h"
#include "os/windows/wide.h"

#include <string.h>

enum {
    MOST_MODULES = 1 << 16,
    MOST_SECTIONS = 512,
    MOST_IMPORTS = 1 << 16,
    MOST_NOTES = 1 << 20,
    PAGE = 4096
};

extern const IMAGE_DOS_HEADER __ImageBase; /* The linker's name for the start of this module. */

/* Slots and handles point into this module for as long as the process lives. */
__attribute__((constructor)) static void stay_loaded(void) {
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const wchar_t *)&__ImageBase, &(HMODULE){NULL});
}

static bool peek(const void *address, void *buffer, size_t size) {
    return ReadProcessMemory(GetCurrentProcess(), address, buffer, size, NULL);
}

/* A mapped module, a page at a time. */
struct view {
    const char *base;
    size_t start; /* of the page that is held, or SIZE_MAX */
    char page[PAGE];
};

static bool read_view(struct view *view, size_t offset, void *buffer, size_t size) {
    for (size_t done = 0; done < size; done++, offset++) {
        if (view->start != offset - offset % PAGE) {
            view->start = SIZE_MAX;
            if (!peek(view->base + offset - offset % PAGE, view->page, PAGE))
                return false;
            view->start = offset - offset % PAGE;
        }
        ((char *)buffer)[done] = view->page[offset % PAGE];
    }
    return true;
}

/* "" if it is longer than any name of CUDA's. */
static const char *read_name(struct view *view, size_t offset, char name[static MAX_PATH]) {
    for (size_t i = 0; i < MAX_PATH && read_view(view, offset + i, &name[i], 1); i++)
        if (!name[i])
            return name;
    return "";
}

static void read_names(struct arena *arena, struct view *view, size_t thunks, const char *library,
                       struct module *module) {
    struct view names = {.base = view->base, .start = SIZE_MAX};
    char name[MAX_PATH];
    uint64_t thunk = 0;
    for (size_t i = 0;
         i < MOST_IMPORTS && read_view(view, thunks + i * sizeof thunk, &thunk, sizeof thunk) && thunk; i++)
        if (!IMAGE_SNAP_BY_ORDINAL64(thunk))
            module_add_import(arena, module, read_name(&names, (DWORD)thunk + sizeof(WORD), name), library);
}

static void read_imports(struct arena *arena, struct view *view, size_t table, struct module *module) {
    IMAGE_IMPORT_DESCRIPTOR entry;
    char name[MAX_PATH];
    for (size_t i = 0; table && i < MOST_IMPORTS &&
                       read_view(view, table + i * sizeof entry, &entry, sizeof entry) && entry.Name;
         i++) {
        const char *library = arena_copy(arena, read_name(view, entry.Name, name));
        bool is_shim = os_same_name(library, SHIM_DLL);
        module->needs_shim |= is_shim;
        list_add(arena, &module->needed, library);
        if (entry.OriginalFirstThunk && _strnicmp(library, "cu", 2) == 0)
            read_names(arena, view, entry.OriginalFirstThunk, is_shim ? NULL : library, module);
    }
}

/* Pairs of a kind and a value, from stubs/headers/cudashim_note.h. */
static void read_notes(struct view *view, const IMAGE_SECTION_HEADER *section, struct module *module) {
    uint32_t note[2];
    for (size_t i = 0; i < section->Misc.VirtualSize / sizeof note && i < MOST_NOTES &&
                       read_view(view, section->VirtualAddress + i * sizeof note, note, sizeof note);
         i++)
        module_add_note(module, note[0], note[1]);
}

static void read_image(struct arena *arena, const void *base, struct module *module) {
    struct view view = {.base = base, .start = SIZE_MAX};
    IMAGE_DOS_HEADER start;
    IMAGE_NT_HEADERS64 headers;
    IMAGE_SECTION_HEADER section;
    if (!read_view(&view, 0, &start, sizeof start) ||
        !read_view(&view, (DWORD)start.e_lfanew, &headers, sizeof headers) ||
        headers.OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC)
        return;
    size_t sections = (DWORD)start.e_lfanew + offsetof(IMAGE_NT_HEADERS64, OptionalHeader) +
                      headers.FileHeader.SizeOfOptionalHeader;
    for (size_t i = 0; i < headers.FileHeader.NumberOfSections && i < MOST_SECTIONS; i++)
        if (read_view(&view, sections + i * sizeof section, &section, sizeof section) &&
            memcmp(section.Name, ".cushim", IMAGE_SIZEOF_SHORT_NAME) == 0)
            read_notes(&view, &section, module);
    if (headers.OptionalHeader.NumberOfRvaAndSizes > IMAGE_DIRECTORY_ENTRY_IMPORT)
        read_imports(arena, &view,
                     headers.OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress,
                     module);
}

struct cursor {
    const LIST_ENTRY *head, *next;
    size_t steps;
    LDR_DATA_TABLE_ENTRY entry;
};

static struct cursor first_cursor(void) {
    const LIST_ENTRY *head = &process_block()->Ldr->InMemoryOrderModuleList;
    return (struct cursor){.head = head, .next = head->Flink};
}

static bool advance(struct cursor *cursor) {
    const char *start = (const char *)cursor->next - offsetof(LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks);
    if (cursor->next == cursor->head || cursor->steps++ == MOST_MODULES ||
        !peek(start, &cursor->entry, sizeof cursor->entry))
        return false;
    cursor->next = cursor->entry.InMemoryOrderLinks.Flink;
    return true;
}

static const char *path_at(struct arena *arena, const struct cursor *cursor) {
    const UNICODE_STRING *name = &cursor->entry.FullDllName;
    wchar_t *path = arena_alloc(arena, name->Length + 2 * sizeof *path);
    return path && peek(name->Buffer, path, name->Length) ? narrow_path(arena, path) : "";
}

struct list os_modules(struct arena *arena) {
    struct list modules = {0};
    struct module *module = NULL;
    for (struct cursor cursor = first_cursor();
         advance(&cursor) && (module = arena_alloc(arena, sizeof *module));) {
        module->path = path_at(arena, &cursor);
        module->soname = base_name(module->path);
        module->is_program = modules.count == 0;
        /* Most modules are Windows' own, and know nothing of CUDA. */
        if (module->is_program || !strcasestr(module->path, ":/windows/system32/") ||
            _strnicmp(module->soname, "cu", 2) == 0)
            read_image(arena, cursor.entry.DllBase, module);
        list_add(arena, &modules, module);
    }
    return modules;
}

unsigned long long os_load_count(void) {
    unsigned long long sum = 0;
    for (struct cursor cursor = first_cursor(); advance(&cursor);)
        sum += (uintptr_t)cursor.entry.DllBase;
    return sum;
}

const char *os_own_path(struct arena *arena) {
    for (struct cursor cursor = first_cursor(); advance(&cursor);)
        if (cursor.entry.DllBase == &__ImageBase)
            return path_at(arena, &cursor);
    return "";
}

static const char *reason_for(DWORD error) {
    switch (error) {
    case ERROR_ACCESS_DENIED: return "access is denied";
    case ERROR_NOT_ENOUGH_MEMORY: return "there is not enough memory";
    case ERROR_MOD_NOT_FOUND: return "it, or a DLL that it needs, could not be found";
    case ERROR_PROC_NOT_FOUND: return "a procedure that it needs could not be found";
    case ERROR_BAD_EXE_FORMAT: return "it, or a DLL that it needs, is not a valid 64-bit DLL";
    case ERROR_DLL_INIT_FAILED: return "its initialisation failed";
    default: return "Windows refused it";
    }
}

void *os_load(const char *path, struct text *error) {
    struct arena scratch = {0};
    const wchar_t *wide = wide_path(&scratch, path);
    DWORD mode = forbid_dialogs();
    /* Neither the current directory nor PATH: the caller has loaded what is needed from elsewhere. */
    HMODULE handle =
        LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    DWORD code = scratch.failed ? ERROR_NOT_ENOUGH_MEMORY : GetLastError();
    allow_dialogs(mode);
    if (!handle && error)
        text_format(error, "%s: %s (error %lu)", base_name(path), reason_for(code), code);
    arena_free(&scratch);
    return handle;
}

void *os_symbol(void *handle, const char *name) {
    return (void *)GetProcAddress(handle, name);
}
