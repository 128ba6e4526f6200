/* Between our UTF-8 and Windows' UTF-16, and what else the files of this directory share. */
#ifndef CUDASHIM_OS_WINDOWS_WIDE_H
#define CUDASHIM_OS_WINDOWS_WIDE_H

#include "base/arena.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#include <winternl.h>

/* Without memory these give an empty string. */
wchar_t *widen(struct arena *arena, const char *string);
const char *narrow(struct arena *arena, const wchar_t *string);

/* Absolute and with backslashes; past MAX_PATH, with the prefix that lifts that limit. */
wchar_t *wide_path(struct arena *arena, const char *path);
/* With forward slashes, and without that prefix. */
const char *narrow_path(struct arena *arena, const wchar_t *path);

/* The nearest errno to a code of GetLastError. */
int errno_of(DWORD error);

/* Between these, this thread is shown no dialog about an empty drive or a bad DLL. GetLastError survives. */
DWORD forbid_dialogs(void);
void allow_dialogs(DWORD before);

const PEB *process_block(void);
/* The program's file, as it was started. */
const wchar_t *image_path(void);

/* As characters to a console, and as UTF-8 to anything else. */
bool write_text(HANDLE stream, const char *text);

#endif
