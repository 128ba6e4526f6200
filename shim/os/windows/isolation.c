#include "os/isolation.h"

#include "os/process.h"
#include "os/windows/child.h"

#include <stdlib.h>

/* Tells the child that it is one, and which handle takes its answers. */
#define CHILD_VARIABLE "CUDASHIM_ANSWER_HANDLE"

/* Exit statuses that no library would choose. */
enum { FINISHED = 0x5EED0001, TOO_LATE = 0x5EED0002, MOST_OUTPUT = 64 << 10 };

static HANDLE answers, progress;
static _Atomic DWORD limit = INFINITE;

/* Runs no library's clean-up, which could crash or hang in its turn. */
static void end_with(DWORD status) {
    TerminateProcess(GetCurrentProcess(), status);
}

void os_answer(const char *text) {
    if (!write_text(answers, text))
        end_with(1);
}

void os_set_time_limit(unsigned seconds) {
    limit = seconds * 1000;
    SetEvent(progress);
}

static DWORD WINAPI watch(void *running) {
    SetEvent(running);
    while (WaitForSingleObject(progress, limit) != WAIT_TIMEOUT) {
    }
    end_with(TOO_LATE);
    return 0;
}

static LONG WINAPI end_at_exception(EXCEPTION_POINTERS *exception) {
    end_with(exception->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

static void be_child(void (*work)(void *), void *context) {
    HANDLE running = CreateEventW(NULL, FALSE, FALSE, NULL);
    progress = CreateEventW(NULL, FALSE, FALSE, NULL);
    /* A thread cannot start while a library hangs in its initialisation, so this one must be running first.
     */
    if (running && progress && CreateThread(NULL, 0, watch, running, 0, NULL))
        WaitForSingleObject(running, INFINITE);
    SetUnhandledExceptionFilter(end_at_exception);
    _set_error_mode(_OUT_TO_STDERR);
    work(context);
    end_with(FINISHED);
}

struct ending os_isolate(struct arena *arena, void (*work)(void *), void *context) {
    const char *inherited = os_variable(CHILD_VARIABLE);
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    answers = inherited ? LongToHandle(strtol(inherited, NULL, 10)) : GetStdHandle(STD_OUTPUT_HANDLE);
    if (inherited)
        be_child(work, context);
    struct child child;
    struct text output = {0};
    const char *variable = arena_format(arena, CHILD_VARIABLE "=%ld", HandleToLong(answers));
    if (!SetHandleInformation(answers, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) ||
        !child_start(arena, os_program_path(arena), GetCommandLineW(), STRINGS(variable), answers, &child))
        return (struct ending){.how = NEVER_BEGAN};
    while (child_read(&child, &output))
        if (output.length > MOST_OUTPUT)
            text_free(&output);
    DWORD status = child_end(&child);
    return (struct ending){status == FINISHED   ? ENDED_WELL
                           : status == TOO_LATE ? ENDED_TOO_LATE
                                                : ENDED_EARLY,
                           status > 0xffff ? arena_format(arena, "exception 0x%lX", status)
                                           : arena_format(arena, "exit status %lu", status),
                           arena_take(arena, &output)};
}
