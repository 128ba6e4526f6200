/* support/system.h for Windows. A line is one command, with no shell. */
#include "support/system.h"

#include "os/command.h"
#include "os/files.h"
#include "os/process.h"
#include "os/windows/wide.h"
#include "support/machine.h"

#include <string.h>

enum { LONGEST_RUN_MILLISECONDS = 120000 };

static const char *scratch;

int scratch_begin(void) {
    static int serial;
    /* Its name is in no single code page. */
    scratch = format("%s/cudashim é日本 %lu-%d", os_path(&test_arena, os_variable("TEMP")),
                     GetCurrentProcessId(), serial++);
    os_make_directory(scratch);
    set("PATH", format("Z:%s;Z:%s", BIN_DIR, PROGRAMS_DIR));
    set("LOCALAPPDATA", scratch);
    return !SetCurrentDirectoryW(wide_path(&test_arena, scratch));
}

static void remove_tree(const char *path) {
    struct list names = os_list_directory(&test_arena, path, "*");
    for (size_t i = 0; i < names.count; i++)
        remove_tree(path_join(&test_arena, path, names.items[i]));
    os_remove_file(path);
    RemoveDirectoryW(wide_path(&test_arena, path));
}

int scratch_end(void) {
    os_remove_file(".out");
    os_remove_file(".err");
    SetCurrentDirectoryW(L"C:\\");
    remove_tree(scratch);
    return os_exists(scratch);
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    assert_true(os_replace_bytes(&test_arena, path, bytes, size));
}

static HANDLE new_output(const wchar_t *name) {
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    return CreateFileW(name, GENERIC_WRITE, FILE_SHARE_READ, &inherited, CREATE_ALWAYS, 0, NULL);
}

static void change_variable(const char *name, const char *value) {
    SetEnvironmentVariableW(widen(&test_arena, name), value ? widen(&test_arena, value) : NULL);
}

/* C's text mode ends lines with two characters. */
static void drop_returns(const char *path) {
    struct text text = {0};
    for (const char *at = read_file(path, NULL); *at; at++)
        text_add_bytes(&text, at, *at != '\r');
    write_file(path, text_string(&text));
    text_free(&text);
}

int run_line(const char *line, const struct list *variables) {
    struct list before = {0};
    for (size_t i = 0; i < variables->count; i += 2) {
        list_add(&test_arena, &before, os_variable(variables->items[i]));
        change_variable(variables->items[i], variables->items[i + 1]);
    }
    STARTUPINFOW startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = new_output(L".out"),
                            .hStdError = new_output(L".err")};
    PROCESS_INFORMATION created;
    bool started = CreateProcessW(NULL, widen(&test_arena, line), NULL, NULL, TRUE, DETACHED_PROCESS, NULL,
                                  NULL, &startup, &created);
    for (size_t i = before.count; i-- > 0;)
        change_variable(variables->items[2 * i], before.items[i]);
    CloseHandle(startup.hStdOutput);
    CloseHandle(startup.hStdError);
    assert_true(started);
    DWORD status = 0, waited = WaitForSingleObject(created.hProcess, LONGEST_RUN_MILLISECONDS);
    GetExitCodeProcess(created.hProcess, &status);
    TerminateProcess(created.hProcess, 1);
    CloseHandle(created.hProcess);
    CloseHandle(created.hThread);
    assert_int_equal(waited, WAIT_OBJECT_0);
    drop_returns(".out");
    drop_returns(".err");
    return (int)status;
}
