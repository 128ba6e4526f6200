#include "os/process.h"

#include "os/files.h"
#include "os/system.h"
#include "os/threads.h"
#include "os/windows/child.h"

#include <string.h>

enum { MOST_HELPER_OUTPUT = 1 << 20 };

/* Callers keep what they get, so each distinct value is kept too. */
static const char *kept(const wchar_t *wide, bool is_path) {
    static os_lock lock = OS_LOCK_INITIALIZER;
    static struct arena arena;
    static struct list values;
    struct arena scratch = {0};
    const char *value = is_path ? narrow_path(&scratch, wide) : narrow(&scratch, wide);
    os_acquire(&lock);
    size_t i = 0;
    while (i < values.count && strcmp(values.items[i], value) != 0)
        i++;
    if (i == values.count)
        list_add(&arena, &values, arena_copy(&arena, value));
    value = i < values.count && !scratch.failed ? values.items[i] : NULL;
    os_release(&lock);
    arena_free(&scratch);
    return value;
}

const char *os_variable(const char *name) {
    struct arena scratch = {0};
    const wchar_t *wide_name = widen(&scratch, name);
    DWORD room = GetEnvironmentVariableW(wide_name, NULL, 0);
    wchar_t *wide = room ? arena_alloc(&scratch, room * sizeof *wide) : NULL;
    const char *value =
        wide && GetEnvironmentVariableW(wide_name, wide, room) < room ? kept(wide, false) : NULL;
    arena_free(&scratch);
    return value;
}

bool os_is_privileged(void) {
    return false; /* An elevated program gets its environment from the system, not from who started it. */
}

const char *os_loader_path(struct arena *arena) {
    struct text list = {0};
    struct list system = os_places(arena, PLACES_BEFORE_VARIABLE, ""),
                entries = split(arena, os_variable("PATH"), ";\"");
    text_add(&list, path_parent(arena, os_program_path(arena)));
    for (size_t i = 0; i < system.count; i++) {
        const struct place *place = system.items[i];
        text_format(&list, ";%s", path_join(arena, place->directory, place->pattern));
    }
    for (size_t i = 0; i < entries.count; i++)
        if (os_is_absolute(os_path(arena, entries.items[i])))
            text_format(&list, ";%s", os_path(arena, entries.items[i]));
    return arena_take(arena, &list);
}

const char *os_program_as_started(void) {
    return kept(image_path(), true);
}

const char *os_program_path(struct arena *arena) {
    const char *started = narrow_path(arena, image_path()), *real = os_real_path(arena, "", started);
    return real ? real : started;
}

int os_usable_cpus(struct arena *arena) {
    (void)arena;
    DWORD_PTR mask = 0, all = 0;
    int cpus = GetProcessAffinityMask(GetCurrentProcess(), &mask, &all) && mask
                   ? __builtin_popcountll(mask)
                   : (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    /* A container's limit: hundredths of a per cent of the machine. */
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate = {0};
    const DWORD capped = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
    if (QueryInformationJobObject(NULL, JobObjectCpuRateControlInformation, &rate, sizeof rate, NULL) &&
        (rate.ControlFlags & capped) == capped) {
        int quota = (int)((GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) * rate.CpuRate + 9999) / 10000);
        cpus = quota < cpus ? quota : cpus;
    }
    return cpus < 1 ? 1 : cpus;
}

void os_write_error(const char *text) {
    write_text(GetStdHandle(STD_ERROR_HANDLE), text);
}

bool os_run_helper(struct arena *arena, const char *const *arguments, const char *const *variables,
                   const char *last_line, int seconds, struct text *output) {
    struct child child;
    if (!child_start(arena, arguments[0], command_line(arena, arguments), variables, NULL, &child))
        return false;
    ULONGLONG last_heard = GetTickCount64();
    for (size_t length = 0;
         !ends_with(text_string(output), last_line) && output->length <= MOST_HELPER_OUTPUT &&
         !output->failed && GetTickCount64() - last_heard < seconds * 1000ULL && child_read(&child, output);
         length = output->length)
        if (output->length > length)
            last_heard = GetTickCount64();
    child_end(&child);
    return true;
}
