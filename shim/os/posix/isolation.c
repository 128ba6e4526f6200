#include "os/isolation.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int answers = -1;

#ifdef CUDASHIM_SANITIZED
/* What a library leaves allocated at exit is no crash. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void) {
    return 1;
}
#endif

void os_answer(const char *text) {
    if (write(answers, text, strlen(text)) < 0)
        _exit(1);
}

void os_set_time_limit(unsigned seconds) {
    alarm(seconds);
}

static struct ending ending_of(struct arena *arena, int status, bool finished, int output) {
    static char said[64 << 10];
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return (struct ending){.how = ENDED_TOO_LATE};
    if (finished && status == 0)
        return (struct ending){.how = ENDED_WELL};
    return (struct ending){ENDED_EARLY,
                           WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                               : arena_format(arena, "exit status %d", WEXITSTATUS(status)),
                           read(output, said, sizeof said - 1) > 0 ? said : ""};
}

struct ending os_isolate(struct arena *arena, void (*work)(void *), void *context) {
    syscall(SYS_close_range, 3, ~0U, 0); /* what the host left open */
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGXFSZ, SIG_IGN); /* A limit of the host's is no fault of the library. */
    answers = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    int output[2], finished[2], status = 0;
    bool ready = pipe2(output, O_NONBLOCK) == 0 && pipe2(finished, O_NONBLOCK | O_CLOEXEC) == 0;
    /* Here too: what a preloaded library prints at exit must not follow the last answer. */
    ready = ready && dup2(output[1], STDOUT_FILENO) >= 0 && dup2(output[1], STDERR_FILENO) >= 0;
    pid_t child = ready ? fork() : -1;
    if (child == 0) {
        work(context);
        /* A library that calls exit(0) has not finished. Destructors run, as they would in a host. */
        exit(write(finished[1], "", 1) != 1);
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        return (struct ending){.how = NEVER_BEGAN};
    return ending_of(arena, status, read(finished[0], &(char){0}, 1) == 1, output[0]);
}
