#include "os/system.h"

#include "os/files.h"
#include "os/modules.h"
#include "os/process.h"
#include "os/windows/wide.h"

#include <string.h>

const struct os_system os_system = {
    .is_windows = true,
    .program_suffix = ".exe",
    .shim_name = SHIM_DLL,
    .cpu_module_name = "cudashim_cpu.dll",
    .list_separators = ";",
    .loader_separators = ";",
    .loader_variable = "PATH",
    .quote = '"',
    .python = "python",
    /* In a virtualenv it lies in Scripts. */
    .prefixes_of_python = STRINGS("", ".."),
    .site_packages = STRINGS("Lib/site-packages", "site-packages", "Python3*/site-packages"),
    .wheel_libraries = STRINGS("cu*/bin/x86_64", "cu*/bin"),
    .wheel_nvrtc = STRINGS("../../cuda_nvrtc/bin", "../../cu13/bin/x86_64"),
    /* CUDA 13 moved from bin to bin/x64. cuDNN 9's installer has a directory for each CUDA, such as bin/12.9.
     */
    .toolkit_libraries = STRINGS("bin/x64", "bin/x86_64", "bin", "bin/1*/x64", "bin/1*", "Library/bin/x64",
                                 "Library/bin", "x64", ""),
};

static const char *windows_directory(struct arena *arena, const char *root) {
    wchar_t path[MAX_PATH];
    UINT length = GetSystemWindowsDirectoryW(path, MAX_PATH);
    return *root                         ? path_join(arena, root, "Windows")
           : length && length < MAX_PATH ? narrow(arena, path)
                                         : NULL;
}

static const char *program_files(struct arena *arena, const char *root) {
    return *root ? path_join(arena, root, "Program Files") : os_variable("ProgramFiles");
}

/* CUDA_PATH_V12_4 and the like. */
static void add_versioned_toolkits(struct arena *arena, struct list *places) {
    struct list names = {0};
    wchar_t *block = GetEnvironmentStringsW();
    for (const wchar_t *entry = block; entry && *entry; entry += wcslen(entry) + 1)
        if (_wcsnicmp(entry, L"CUDA_PATH_V", wcslen(L"CUDA_PATH_V")) == 0) {
            const char *both = narrow(arena, entry);
            list_add(arena, &names, arena_slice(arena, both, strcspn(both, "=")));
        }
    if (block)
        FreeEnvironmentStringsW(block);
    os_sort_newest_first(&names);
    for (size_t i = 0; i < names.count; i++)
        add_places(arena, places, os_variable(names.items[i]), STRINGS(""));
}

struct list os_places(struct arena *arena, enum places kind, const char *root) {
    struct list places = {0};
    switch (kind) {
    case PLACES_BEFORE_VARIABLE:
    case PLACES_SYSTEM_LIBRARIES:
        add_places(arena, &places, windows_directory(arena, root), STRINGS("System32", ""));
        break;
    case PLACES_NAMED_TOOLKITS: add_versioned_toolkits(arena, &places); break;
    case PLACES_USER_PYTHONS:
        add_places(arena, &places, os_variable("APPDATA"), STRINGS("Python"));
        add_places(arena, &places, os_variable("LOCALAPPDATA"), STRINGS("Programs/Python/Python3*"));
        break;
    case PLACES_SYSTEM_PYTHONS:
        add_places(arena, &places, program_files(arena, root), STRINGS("Python3*"));
        break;
    case PLACES_SYSTEM_TOOLKITS:
        add_places(arena, &places, program_files(arena, root),
                   STRINGS("NVIDIA GPU Computing Toolkit/CUDA/v*", "NVIDIA/CUDNN/v*"));
        break;
    case PLACES_COMPAT_DRIVERS: break;
    }
    return places;
}

const char *os_cache_directory(struct arena *arena) {
    struct list places = {0};
    add_places(arena, &places, os_variable("LOCALAPPDATA"), STRINGS(""));
    return places.count ? ((const struct place *)places.items[0])->directory : NULL;
}
