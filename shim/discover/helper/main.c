/* lib/cudashim/trial LIBRARY load|start SECONDS FILE...
 *
 * A child does the loading, and this process reports how it ended. */
#include "base/shortage.h"
#include "discover/helper/helper.h"
#include "os/command.h"
#include "os/isolation.h"
#include "os/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned seconds;

void answer(const char *key, const char *format, ...) {
    char line[4096];
    size_t start = snprintf(line, sizeof line, "%s ", key);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - start - 1, format, arguments);
    va_end(arguments);
    for (char *newline; (newline = strchr(line, '\n'));)
        *newline = ' ';
    memcpy(line + strlen(line), "\n", 2);
    os_answer(line);
}

void begin_step(const char *name) {
    answer("step", "%s", name);
    os_set_time_limit(seconds);
}

static void try_files(void *context) {
    char **arguments = context;
    int count = 0;
    while (arguments[4 + count])
        count++;
    bool loaded = exercise(arguments[1], strcmp(arguments[2], "load") == 0 ? TRIAL_LOAD : TRIAL_START,
                           arguments + 4, count);
    if (shortage_count())
        answer("impossible", "no memory");
    else if (loaded)
        answer("passed", "yes");
    answer("leaving", "yes");
    os_set_time_limit(seconds);
}

int main(int count, char **words) {
    static struct arena arena;
    char **arguments = os_arguments(&arena, count, words);
    if (count < 5 || !arguments) {
        os_write_error("This is cudashim's helper for trial loads. To examine a machine, run shimprobe.\n");
        return 2;
    }
    seconds = strtoul(arguments[3], NULL, 10);
    struct ending ending = os_isolate(&arena, try_files, arguments);
    if (ending.how == NEVER_BEGAN)
        answer("impossible", "cannot start a process");
    if (ending.how == ENDED_TOO_LATE)
        answer("timeout", "%u", seconds);
    if (ending.how == ENDED_EARLY) {
        struct list lines = split(&arena, ending.output, "\r\n");
        answer("said", "%.300s", lines.count ? (const char *)lines.items[lines.count - 1] : "");
        answer("crashed", "%s", ending.reason);
    }
    os_answer(TRIAL_LAST_LINE);
    return 0;
}
