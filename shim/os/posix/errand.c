/* The helper's first process exits at once, so that the host's own wait() never meets it. The second
 * supervises, and the third works. */
#include "os/errand.h"

#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GLANCES_PER_SECOND = 100, LAST_WORDS = 300 };

struct errand {
    size_t size;
    pid_t host, group;
    bool waits;
    atomic_bool is_accepted, is_unwanted, is_complete;
    _Atomic enum errand_state state;
    char answer[LONGEST_ERRAND_ANSWER];
    char question[];
};

/* In a process group of its own, out of reach of the terminal. Of the environment it needs only what leads to
 * libraries. */
static int spawn(struct arena *arena, const char *const *arguments, int memory, pid_t *child) {
    const char *variables[] = {arena_format(arena, "LD_LIBRARY_PATH=%s", os_loader_path(arena)), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    int error = arena->failed ? ENOMEM : 0;
    for (int standard = 0; !error && standard <= STDERR_FILENO; standard++)
        error = posix_spawn_file_actions_adddup2(&actions, memory, standard);
    if (!error)
        error = posix_spawn(child, arguments[0], &actions, &attributes, (char *const *)arguments,
                            (char *const *)variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static struct errand *map(int memory, size_t size) {
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    return address == MAP_FAILED ? NULL : address;
}

/* What the helper prints lands in the answer. The question is written, since a store to a page that cannot be
 * had is a signal. */
static struct errand *prepare(int memory, const char *question, size_t size) {
    size_t length = strlen(question);
    errno = ENOSPC;
    if (ftruncate(memory, (off_t)size) != 0 || pwrite(memory, &size, sizeof size, 0) != sizeof size ||
        pwrite(memory, question, length, offsetof(struct errand, question)) != (ssize_t)length ||
        lseek(memory, offsetof(struct errand, answer), SEEK_SET) < 0)
        return NULL;
    return map(memory, size);
}

int os_errand_start(struct arena *arena, const char *const *arguments, const char *question, bool waits,
                    struct errand **errand) {
    size_t size = sizeof **errand + strlen(question) + 1;
    struct rlimit limit; /* Growing a file past it raises a signal that kills the host. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return EFBIG;
    int memory = memfd_create("cudashim", MFD_CLOEXEC);
    struct errand *new = memory < 0 ? NULL : prepare(memory, question, size);
    int error = errno;
    pid_t child = 0;
    if (new) {
        new->host = getpid();
        new->waits = waits;
        error = spawn(arena, arguments, memory, &child);
        new->group = error ? 0 : child;
    }
    if (memory >= 0)
        close(memory);
    if (!new)
        return error ? error : ENOMEM;
    while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    if (!error && (!new->is_accepted || (waits && new->state == ERRAND_RUNNING)))
        error = ECHILD;
    if (error)
        os_errand_close(new);
    else
        *errand = new;
    return error;
}

enum errand_state os_errand_state(const struct errand *errand) {
    return errand->state;
}

const char *os_errand_answer(const struct errand *errand) {
    return errand->answer;
}

void os_errand_close(struct errand *errand) {
    if (errand->host == getpid()) {
        errand->is_unwanted = true;
        /* The first process of a container adopts every orphan, and so has the supervisor for a child. */
        while (errand->group && (waitpid(-errand->group, NULL, 0) > 0 || errno == EINTR)) {
        }
    }
    munmap(errand, errand->size);
}

static enum errand_state failure(struct errand *errand, const char *otherwise) {
    errand->answer[LAST_WORDS] = '\0';
    if (!errand->answer[0])
        snprintf(errand->answer, LAST_WORDS, "%s", otherwise);
    errand->answer[strcspn(errand->answer, "\n")] = '\0';
    return ERRAND_FAILED;
}

static enum errand_state supervise(struct errand *errand, pid_t worker, const sigset_t *ended, int seconds) {
    int status = 0;
    for (int glances = 0; waitpid(worker, &status, WNOHANG) == 0; glances++) {
        bool abandoned = errand->is_unwanted || (kill(errand->host, 0) != 0 && errno == ESRCH);
        if (abandoned || glances > seconds * GLANCES_PER_SECOND) {
            kill(worker, SIGKILL);
            waitpid(worker, NULL, 0);
            return abandoned ? ERRAND_ABANDONED : failure(errand, "it took too long");
        }
        sigtimedwait(ended, NULL, &(struct timespec){.tv_nsec = 1000000000 / GLANCES_PER_SECOND});
    }
    if (errand->is_complete)
        return ERRAND_ANSWERED;
    return failure(errand, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

static _Noreturn void answer(struct errand *errand, const char *text) {
    size_t size = strlen(text) + 1;
    if (size > sizeof errand->answer) {
        fputs("its answer is too long", stderr);
        _exit(1);
    }
    memcpy(errand->answer, text, size);
    errand->is_complete = true;
    _exit(0);
}

bool os_errand_serve(const char *(*work)(const char *question, void *context), void *context, int seconds) {
    struct stat status;
    bool is_asked = fstat(STDIN_FILENO, &status) == 0 && (size_t)status.st_size > sizeof(struct errand);
    struct errand *errand = is_asked ? map(STDIN_FILENO, status.st_size) : NULL;
    if (!errand || errand->size != (size_t)status.st_size ||
        errand->size != sizeof *errand + strnlen(errand->question, errand->size - sizeof *errand) + 1)
        return false;
    syscall(SYS_close_range, 3, ~0U, 0); /* what the host left open */
    prctl(PR_SET_DUMPABLE, 0);           /* A crash here is an answer, not a core file. */
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_SETMASK, &ended, NULL);
    pid_t supervisor = errand->waits ? 0 : fork();
    errand->is_accepted = supervisor >= 0;
    if (supervisor)
        return true;
    pid_t worker = fork();
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        answer(errand, work(errand->question, context));
    }
    errand->state =
        worker < 0 ? failure(errand, strerror(errno)) : supervise(errand, worker, &ended, seconds);
    return true;
}
