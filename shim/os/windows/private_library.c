#include "os/windows/private_library.h"

#include "base/text.h"
#include "os/modules.h"
#include "os/threads.h"
#include "os/windows/wide.h"

#include <string.h>

/* Threads may load side by side, as no lock can be held meanwhile: the first sets, and the last restores. */
static void override_variable(const char *variable, const char *value) {
    static os_lock lock = OS_LOCK_INITIALIZER;
    static int loaders;
    static bool was_set;
    static char original[256];
    os_acquire(&lock);
    if (value && loaders++ == 0) {
        was_set = GetEnvironmentVariableA(variable, original, sizeof original) > 0;
        SetEnvironmentVariableA(variable, value);
    } else if (!value && --loaders == 0) {
        SetEnvironmentVariableA(variable, was_set ? original : NULL);
    }
    os_release(&lock);
}

void *private_load(const char *name, const char *variable, const char *value) {
    struct arena arena = {0};
    struct text error = {0};
    const char *path = path_join(&arena, path_parent(&arena, os_own_path(&arena)), name);
    override_variable(variable, value);
    void *library = arena.failed ? NULL : os_load(path, &error);
    override_variable(variable, NULL);
    text_free(&error);
    arena_free(&arena);
    return library;
}

void (*private_symbol(void *library, const char *name))(void) {
    return (void (*)(void))GetProcAddress(library, name);
}

static void overwrite(ULONGLONG *slot, ULONGLONG value) {
    DWORD protection;
    if (VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &protection)) {
        *slot = value;
        VirtualProtect(slot, sizeof *slot, protection, &protection);
    }
}

/* The loader has checked these tables. */
void private_redirect(void *library, const char *import, void (*replacement)(void)) {
    char *base = library;
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)library)->e_lfanew);
    DWORD imports = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *from = (void *)(base + imports); imports && from->Name; from++) {
        const ULONGLONG *names = (void *)(base + from->OriginalFirstThunk);
        for (size_t i = 0; from->OriginalFirstThunk && names[i]; i++)
            if (!IMAGE_SNAP_BY_ORDINAL(names[i]) &&
                strcmp((char *)((IMAGE_IMPORT_BY_NAME *)(base + names[i]))->Name, import) == 0)
                overwrite((ULONGLONG *)(base + from->FirstThunk) + i, (ULONGLONG)replacement);
    }
}
