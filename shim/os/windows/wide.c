#include "os/windows/wide.h"

#include "os/files.h"

#include <errno.h>
#include <string.h>
#include <wchar.h>

static wchar_t nothing[1];

wchar_t *widen(struct arena *arena, const char *string) {
    /* A path that a host gives to a CUDA function may be in its code page. */
    UINT page = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, string, -1, NULL, 0) ? CP_UTF8 : CP_ACP;
    int count = MultiByteToWideChar(page, 0, string, -1, NULL, 0);
    wchar_t *wide = count > 0 ? arena_alloc(arena, count * sizeof *wide) : NULL;
    return wide && MultiByteToWideChar(page, 0, string, -1, wide, count) ? wide : nothing;
}

const char *narrow(struct arena *arena, const wchar_t *string) {
    int size = WideCharToMultiByte(CP_UTF8, 0, string, -1, NULL, 0, NULL, NULL);
    char *bytes = size > 0 ? arena_alloc(arena, size) : NULL;
    return bytes && WideCharToMultiByte(CP_UTF8, 0, string, -1, bytes, size, NULL, NULL) ? bytes : "";
}

wchar_t *wide_path(struct arena *arena, const char *path) {
    static const wchar_t for_drive[] = L"\\\\?\\", for_share[] = L"\\\\?\\UNC";
    /* Directories must leave room for a short name. */
    enum { LONGEST_PLAIN = MAX_PATH - 12, PREFIX_ROOM = COUNT_OF(for_share) };
    /* "C:" alone would mean the current directory of that drive. */
    const wchar_t *given =
        widen(arena, strlen(path) == 2 && path[1] == ':' ? path_join(arena, path, "") : path);
    DWORD room = *given ? GetFullPathNameW(given, 0, NULL, NULL) : 0;
    wchar_t *buffer = room ? arena_alloc(arena, (room + PREFIX_ROOM) * sizeof *buffer) : NULL;
    DWORD length = buffer ? GetFullPathNameW(given, room, buffer + PREFIX_ROOM, NULL) : 0;
    if (length == 0 || length >= room)
        return nothing;
    wchar_t *full = buffer + PREFIX_ROOM;
    if (length < LONGEST_PLAIN || wcsncmp(full, for_drive, wcslen(for_drive)) == 0)
        return full;
    bool is_share = full[0] == L'\\';
    const wchar_t *prefix = is_share ? for_share : for_drive;
    return wmemcpy(full + is_share - wcslen(prefix), prefix, wcslen(prefix));
}

const char *narrow_path(struct arena *arena, const wchar_t *path) {
    return os_path(arena, narrow(arena, path));
}

int errno_of(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_NOT_READY: return ENOENT;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return EBUSY;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_NO_SYSTEM_RESOURCES: return ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    case ERROR_BAD_EXE_FORMAT:
    case ERROR_EXE_MACHINE_TYPE_MISMATCH: return ENOEXEC;
    default: return EIO;
    }
}

DWORD forbid_dialogs(void) {
    DWORD before = GetThreadErrorMode();
    SetThreadErrorMode(before | SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, NULL);
    return before;
}

void allow_dialogs(DWORD before) {
    DWORD error = GetLastError();
    SetThreadErrorMode(before, NULL);
    SetLastError(error);
}

const PEB *process_block(void) {
    const PEB *block = NULL;
    __asm__("mov %%gs:0x60, %0" : "=r"(block)); /* gcc 12 takes NtCurrentTeb() for a null pointer. */
    return block;
}

const wchar_t *image_path(void) {
    return process_block()->ProcessParameters->ImagePathName.Buffer;
}

bool write_text(HANDLE stream, const char *text) {
    struct arena scratch = {0};
    DWORD written = 0;
    bool is_console = GetConsoleMode(stream, &(DWORD){0});
    const wchar_t *wide = is_console ? widen(&scratch, text) : L"";
    bool whole =
        *wide ? WriteConsoleW(stream, wide, (DWORD)wcslen(wide), &written, NULL)
              : WriteFile(stream, text, (DWORD)strlen(text), &written, NULL) && written == strlen(text);
    arena_free(&scratch);
    return whole;
}
