#include "isolation.h"

#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

/* Holds the number of the part to run, and the inherited handle of the shared memory. */
#define VARIABLE "CONFORMANCE_ISOLATED"

static int wanted_part;
static HANDLE shared;

void *isolation_share(size_t size) {
    const char *given = getenv(VARIABLE);
    if (!given || sscanf(given, "%d %p", &wanted_part, &shared) != 2)
        shared = CreateFileMappingW(INVALID_HANDLE_VALUE,
                                    &(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), NULL, TRUE},
                                    PAGE_READWRITE, 0, (DWORD)size, NULL);
    return MapViewOfFile(shared, FILE_MAP_WRITE, 0, 0, size);
}

bool isolation_was_restarted(void) {
    return wanted_part;
}

int isolation_run(void (*part)(void)) {
    static int number;
    if (++number == wanted_part) {
        part();
        exit(EXIT_SUCCESS);
    }
    if (wanted_part)
        return 0;
    char value[64];
    snprintf(value, sizeof value, "%d %p", number, shared);
    SetEnvironmentVariableA(VARIABLE, value);
    PROCESS_INFORMATION child;
    DWORD status = (DWORD)-1;
    if (CreateProcessW(NULL, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL,
                       &(STARTUPINFOW){.cb = sizeof(STARTUPINFOW)}, &child)) {
        WaitForSingleObject(child.hProcess, INFINITE);
        GetExitCodeProcess(child.hProcess, &status);
        CloseHandle(child.hThread);
        CloseHandle(child.hProcess);
    }
    return (int)status;
}
