/* lib/cudashim/trial LIBRARY load|start SECONDS FILE...
 *
 * A child does the loading. This process reports how it ended, since a host that ignores SIGCHLD cannot know.
 */
#include "discover/helper/helper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int answers = -1;
static unsigned seconds;

void answer_lines(const char *lines) {
    if (write(answers, lines, strlen(lines)) < 0)
        _exit(1);
}

void answer(const char *key, const char *format, ...) {
    char value[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    for (char *newline; (newline = strchr(value, '\n'));)
        *newline = ' ';
    if (dprintf(answers, "%s %s\n", key, value) < 0)
        _exit(1);
}

void begin_step(const char *name) {
    answer("step", "%s", name);
    alarm(seconds);
}

static void report_last_words(int output) {
    static char said[64 << 10];
    ssize_t length = read(output, said, sizeof said - 1);
    while (length > 0 && said[length - 1] == '\n')
        length--;
    said[length > 0 ? length : 0] = '\0';
    const char *newline = strrchr(said, '\n');
    answer("said", "%.300s", newline ? newline + 1 : said);
}

static void report_end(int status, bool finished, int output) {
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
        answer("timeout", "%u", seconds);
    } else if (!finished) {
        report_last_words(output);
        if (WIFSIGNALED(status))
            answer("crashed", "%s", strsignal(WTERMSIG(status)));
        else
            answer("crashed", "exit status %d", WEXITSTATUS(status));
    }
}

int main(int count, char **arguments) {
    if (count < 5) {
        fputs("This is cudashim's helper for trial loads. To examine a machine, run shimprobe.\n", stderr);
        return 2;
    }
    syscall(SYS_close_range, 3, ~0U, 0); /* what the host left open */
    prctl(PR_SET_DUMPABLE, 0);           /* A crash here is an answer, not a core file. */
    answers = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    seconds = strtoul(arguments[3], NULL, 10);
    int output[2], finished[2], status = 0;
    bool ready = pipe2(output, O_NONBLOCK) == 0 && pipe2(finished, O_NONBLOCK | O_CLOEXEC) == 0;
    pid_t child = ready ? fork() : -1;
    if (child == 0) {
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        if (exercise(arguments[1], strcmp(arguments[2], "load") == 0 ? TRIAL_LOAD : TRIAL_START,
                     arguments + 4, count - 4))
            answer("passed", "yes");
        _exit(write(finished[1], "", 1) != 1); /* A library that calls exit(0) has not passed. */
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        answer("impossible", "cannot fork");
    else
        report_end(status, read(finished[0], &(char){0}, 1) == 1, output[0]);
    answer_lines(TRIAL_LAST_LINE);
    return 0;
}
