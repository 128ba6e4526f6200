#include "os/command.h"

#include "os/files.h"
#include "os/windows/child.h"

#include <errno.h>
#include <string.h>

int __wgetmainargs(int *count, wchar_t ***words, wchar_t ***environment, int expands_wildcards,
                   void *startup);

char **os_arguments(struct arena *arena, int count, char **words) {
    wchar_t **wide = NULL;
    int wide_count = 0;
    char **converted = arena_alloc(arena, (count + 1) * sizeof *converted);
    if (!converted || __wgetmainargs(&wide_count, &wide, &(wchar_t **){NULL}, 0, &(int){0}) < 0)
        return NULL;
    for (int i = 0; i < count; i++)
        converted[i] = i < wide_count ? (char *)narrow(arena, wide[i]) : words[i];
    return arena->failed ? NULL : converted;
}

bool os_write_output(const char *text) {
    return !*text || write_text(GetStdHandle(STD_OUTPUT_HANDLE), text);
}

/* The mode belongs to the console and outlives us, so it is not switched on here. */
bool os_output_takes_colour(void) {
    DWORD mode = 0;
    return GetConsoleMode(GetStdHandle(STD_OUTPUT_HANDLE), &mode) &&
           (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

bool os_set_variable(struct arena *arena, const char *name, const char *value) {
    const wchar_t *wide_name = widen(arena, name), *wide_value = widen(arena, value);
    return !arena->failed && SetEnvironmentVariableW(wide_name, wide_value);
}

const char *os_native_path(struct arena *arena, const char *path) {
    return narrow(arena, wide_path(arena, path));
}

const char *os_find_program(struct arena *arena, const char *name) {
    const wchar_t *wide = widen(arena, name);
    DWORD room = SearchPathW(NULL, wide, L".exe", 0, NULL, NULL);
    wchar_t *path = room ? arena_alloc(arena, room * sizeof *path) : NULL;
    if (path && SearchPathW(NULL, wide, L".exe", room, path, NULL) < room)
        return narrow_path(arena, path);
    /* A dot in the name, as in python3.12, counts as an extension. */
    return strcasestr(name, ".exe") || arena->failed
               ? NULL
               : os_find_program(arena, arena_format(arena, "%s.exe", name));
}

/* The command shares the console, and hears of Ctrl-C itself. */
static BOOL WINAPI keep_waiting(DWORD event) {
    return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

static DWORD wait_for(const PROCESS_INFORMATION *created) {
    /* Killing us kills the command, as if we had become it. What that starts lives on. */
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                       JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (job && SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        AssignProcessToJobObject(job, created->hProcess);
    SetConsoleCtrlHandler(keep_waiting, TRUE);
    DWORD status = 1;
    ResumeThread(created->hThread);
    WaitForSingleObject(created->hProcess, INFINITE);
    GetExitCodeProcess(created->hProcess, &status);
    return status;
}

static bool is_loaders_status(DWORD status) {
    const DWORD invalid_image_format = 0xC000007B;
    return status == STATUS_DLL_NOT_FOUND || status == STATUS_ORDINAL_NOT_FOUND ||
           status == STATUS_ENTRYPOINT_NOT_FOUND || status == invalid_image_format;
}

struct launch os_launch(struct arena *arena, char **arguments, const char *first_directory) {
    const char *program = os_find_program(arena, arguments[0]),
               *extension = program ? strrchr(program, '.') : NULL;
    if (!program)
        return (struct launch){.error = ENOENT};
    /* Windows would hand a batch file to cmd, which reads commands into its arguments. */
    if (extension && (os_same_name(extension, ".bat") || os_same_name(extension, ".cmd")))
        return (struct launch){.error = ENOEXEC};
    STARTUPINFOW startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                            .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION created;
    wchar_t *file = wide_path(arena, program), *line = command_line(arena, (const char *const *)arguments);
    /* Without a console to share, it would open a window. */
    DWORD flags = CREATE_SUSPENDED | (GetConsoleCP() ? 0 : DETACHED_PROCESS);
    /* The command inherits both. */
    SetErrorMode(GetErrorMode() | SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX);
    SetDllDirectoryW(wide_path(arena, first_directory));
    if (arena->failed || !CreateProcessW(file, line, NULL, NULL, TRUE, flags, NULL, NULL, &startup, &created))
        return (struct launch){.error = arena->failed ? ENOMEM : errno_of(GetLastError())};
    DWORD status = wait_for(&created);
    return (struct launch){.did_not_load = is_loaders_status(status), .status = (int)status};
}
