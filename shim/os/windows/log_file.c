#include "os/log_file.h"

#include <fcntl.h>
#include <io.h>
#include <string.h>
#include <sys/stat.h>
#include <windows.h>

enum { LONGEST_PATH = 4096 };

bool os_open_log(struct os_log_file *log, const char *path) {
    /* Programs built for NVIDIA's libraries may pass a path in the ANSI code page. */
    wchar_t wide[LONGEST_PATH];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH) &&
        !MultiByteToWideChar(CP_ACP, 0, path, -1, wide, LONGEST_PATH))
        return false;
    int flags = _O_WRONLY | _O_CREAT | _O_TRUNC | _O_APPEND | _O_NOINHERIT | _O_BINARY;
    int opened = _wopen(wide, flags, _S_IREAD | _S_IWRITE), kept = -1;
    if (opened < 0)
        return false;
    if (atomic_compare_exchange_strong(&log->descriptor, &kept, opened))
        return true;
    bool replaced = _dup2(opened, kept) == 0;
    SetHandleInformation((HANDLE)_get_osfhandle(kept), HANDLE_FLAG_INHERIT, 0);
    _close(opened);
    return replaced;
}

void os_write_log(const struct os_log_file *log, const char *text) {
    _write(log->descriptor, text, (unsigned)strlen(text));
}

bool os_can_write_stream(const FILE *stream) {
    return stream == stdout || stream == stderr;
}
