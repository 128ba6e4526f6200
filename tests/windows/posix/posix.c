#include "dlfcn.h"

#include <stdio.h>
#include <string.h>
#include <windows.h>

void *dlopen(const char *name, int flags) {
    (void)flags;
    char dll[MAX_PATH];
    const char *suffix = strstr(name, ".so.");
    if (suffix)
        snprintf(dll, sizeof dll, "%.*s64_%s.dll", (int)(suffix - name - 3), name + 3, suffix + 4);
    return LoadLibraryA(!suffix                             ? name
                        : strcmp(name, "libcuda.so.1") == 0 ? "nvcuda.dll"
                        : strcmp(name, "libm.so.6") == 0    ? "version.dll"
                                                            : dll);
}

void *dlsym(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

int dlclose(void *library) {
    return !FreeLibrary(library);
}

const char *program_name(void) {
    static char path[MAX_PATH];
    GetModuleFileNameA(NULL, path, sizeof path);
    *strrchr(path, '.') = '\0';
    return strrchr(path, '\\') + 1;
}

int pause(void) {
    Sleep(INFINITE);
    return -1;
}
