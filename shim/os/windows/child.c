#include "os/windows/child.h"

#include <string.h>

enum { PIPE_SIZE = 64 << 10, POLL_MILLISECONDS = 5, DYING_MILLISECONDS = 2000 };

static void add_word(struct text *line, const char *word) {
    bool quoted = !*word || strpbrk(word, " \t\n\v\"");
    text_add(line, quoted ? "\"" : "");
    for (; *word; word++) {
        const char *after = word + strspn(word, "\\");
        /* Backslashes are special only before a quote. */
        if (*word == '"' || (*word == '\\' && (*after == '"' || (!*after && quoted))))
            text_add(line, "\\");
        text_add_bytes(line, word, 1);
    }
    text_add(line, quoted ? "\"" : "");
}

wchar_t *command_line(struct arena *arena, const char *const *arguments) {
    struct text line = {0};
    for (size_t i = 0; arguments[i]; i++) {
        text_add(&line, i ? " " : "");
        add_word(&line, arguments[i]);
    }
    return widen(arena, arena_take(arena, &line));
}

static void add_entry(struct text *block, const wchar_t *entry) {
    text_add_bytes(block, (const char *)entry, (wcslen(entry) + 1) * sizeof *entry);
}

static struct text environment_with(struct arena *arena, const char *const *variables) {
    struct text block = {0};
    struct list changes = {0};
    for (; *variables; variables++)
        list_add(arena, &changes, widen(arena, *variables));
    wchar_t *ours = GetEnvironmentStringsW();
    for (const wchar_t *entry = ours; entry && *entry; entry += wcslen(entry) + 1) {
        bool replaced = false;
        for (size_t i = 0; i < changes.count; i++)
            replaced |= _wcsnicmp(entry, changes.items[i], wcscspn(changes.items[i], L"=") + 1) == 0;
        if (!replaced)
            add_entry(&block, entry);
    }
    if (ours)
        FreeEnvironmentStringsW(ours);
    for (size_t i = 0; i < changes.count; i++)
        add_entry(&block, changes.items[i]);
    add_entry(&block, L"");
    block.failed |= !ours;
    return block;
}

/* Gives the process, which is not running yet. */
static bool create(struct arena *arena, const char *program, wchar_t *line, const char *const *variables,
                   HANDLE inherited[static 2], PROCESS_INFORMATION *created) {
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    STARTUPINFOEXW startup = {
        .StartupInfo = {.cb = sizeof startup,
                        .dwFlags = STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK,
                        .hStdOutput = inherited[0],
                        .hStdError = inherited[0]},
        .lpAttributeList = arena_alloc(arena, size),
    };
    if (!startup.lpAttributeList || !InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size))
        return false;
    struct text environment = environment_with(arena, variables);
    const wchar_t *file = wide_path(arena, program);
    DWORD mode = forbid_dialogs();
    bool made =
        !environment.failed && !arena->failed &&
        UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited,
                                  (inherited[1] ? 2 : 1) * sizeof *inherited, NULL, NULL) &&
        CreateProcessW(file, line, NULL, NULL, TRUE,
                       CREATE_SUSPENDED | DETACHED_PROCESS | CREATE_UNICODE_ENVIRONMENT |
                           EXTENDED_STARTUPINFO_PRESENT,
                       environment.data, NULL, &startup.StartupInfo, created);
    allow_dialogs(mode);
    DeleteProcThreadAttributeList(startup.lpAttributeList);
    text_free(&environment);
    return made;
}

bool child_start(struct arena *arena, const char *program, wchar_t *line, const char *const *variables,
                 HANDLE extra, struct child *child) {
    HANDLE inherited[2] = {NULL, extra};
    PROCESS_INFORMATION created;
    if (!CreatePipe(&child->output, &inherited[0], NULL, PIPE_SIZE))
        return false;
    bool made = SetHandleInformation(inherited[0], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
                create(arena, program, line, variables, inherited, &created);
    CloseHandle(inherited[0]);
    if (!made) {
        CloseHandle(child->output);
        return false;
    }
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                       JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION};
    child->process = created.hProcess;
    child->job = CreateJobObjectW(NULL, NULL);
    if (child->job &&
        SetInformationJobObject(child->job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        AssignProcessToJobObject(child->job, child->process);
    ResumeThread(created.hThread);
    CloseHandle(created.hThread);
    return true;
}

/* A pipe cannot be waited for, and a thread could not start while the caller holds the loader's lock. */
bool child_read(const struct child *child, struct text *output) {
    char buffer[4096];
    DWORD available = 0, count = 0;
    for (bool has_waited = false, has_ended = false;; has_waited = true) {
        if (PeekNamedPipe(child->output, NULL, 0, NULL, &available, NULL) && available &&
            ReadFile(child->output, buffer, available < sizeof buffer ? available : sizeof buffer, &count,
                     NULL)) {
            text_add_bytes(output, buffer, count);
            return true;
        }
        if (has_waited)
            return !has_ended;
        has_ended = WaitForSingleObject(child->process, POLL_MILLISECONDS) != WAIT_TIMEOUT;
    }
}

DWORD child_end(const struct child *child) {
    DWORD status = 1;
    TerminateProcess(child->process, status);
    if (child->job)
        CloseHandle(child->job);
    WaitForSingleObject(child->process, DYING_MILLISECONDS);
    GetExitCodeProcess(child->process, &status);
    CloseHandle(child->process);
    CloseHandle(child->output);
    return status;
}
