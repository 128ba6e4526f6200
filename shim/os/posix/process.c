#include "os/process.h"

#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_HELPER_OUTPUT = 1 << 20, LARGEST_ENVIRONMENT = 64 << 10 };

const char *os_variable(const char *name) {
    return secure_getenv(name);
}

bool os_is_privileged(void) {
    return getauxval(AT_SECURE) != 0;
}

const char *os_loader_path(struct arena *arena) {
    static const char prefix[] = "LD_LIBRARY_PATH=";
    struct arena scratch = {0};
    size_t size = 0;
    const char *start =
        os_is_privileged() ? NULL : os_read_file(&scratch, "/proc/self/environ", LARGEST_ENVIRONMENT, &size);
    const char *value = start && size < LARGEST_ENVIRONMENT ? NULL : os_variable("LD_LIBRARY_PATH");
    for (const char *entry = start; entry && entry < start + size; entry += strlen(entry) + 1)
        value = starts_with(entry, prefix) ? entry + strlen(prefix) : value;
    value = arena_copy(arena, value ? value : "");
    arena_free(&scratch);
    return value;
}

const char *os_program_as_started(void) {
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

static int quota_cpus(const char *quota, const char *period) {
    long used = quota ? strtol(quota, NULL, 10) : 0, whole = period ? strtol(period, NULL, 10) : 0;
    return used > 0 && whole > 0 && used / whole < CPU_SETSIZE ? (int)((used - 1) / whole + 1) : CPU_SETSIZE;
}

static int cgroup_cpus(struct arena *arena) {
    int cpus = quota_cpus(os_read_file(arena, "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 64, NULL),
                          os_read_file(arena, "/sys/fs/cgroup/cpu/cpu.cfs_period_us", 64, NULL));
    const char *groups = os_read_file(arena, "/proc/self/cgroup", 4096, NULL);
    const char *own = groups ? strstr(groups, "0::/") : NULL;
    /* Every ancestor's quota applies too. */
    for (const char *group = own ? arena_slice(arena, own + 3, strcspn(own + 3, "\n")) : "/";;) {
        const char *limit =
            os_read_file(arena, arena_format(arena, "/sys/fs/cgroup%s/cpu.max", group), 64, NULL);
        int allowed = quota_cpus(limit, limit ? strchr(limit, ' ') : NULL);
        cpus = allowed < cpus ? allowed : cpus;
        if (strlen(group) <= 1)
            return cpus;
        group = path_parent(arena, group);
    }
}

int os_usable_cpus(struct arena *arena) {
    cpu_set_t set;
    long cpus = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    int quota = cgroup_cpus(arena);
    return cpus < 1 ? 1 : cpus < quota ? (int)cpus : quota;
}

void os_write_error(const char *text) {
    sigset_t signals, before, pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    sigpending(&pending);
    ssize_t result = 0;
    while ((result = write(STDERR_FILENO, text, strlen(text))) < 0 && errno == EINTR) {
    }
    int raised = result >= 0 ? 0 : errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) {
        sigdelset(&signals, raised == SIGPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static char **environment_with(struct arena *arena, const char *const *variables) {
    struct list entries = {0};
    for (char **entry = environ; entry && *entry && !os_is_privileged(); entry++) {
        bool replaced = false;
        for (const char *const *variable = variables; *variable; variable++)
            replaced |= strncmp(*entry, *variable, strcspn(*variable, "=") + 1) == 0;
        if (!replaced)
            list_add(arena, &entries, *entry);
    }
    do
        list_add(arena, &entries, *variables);
    while (*variables++);
    return arena->failed ? NULL : (char **)entries.items;
}

/* In a process group of its own, so that what it starts can be killed with it. */
static pid_t start(const char *const *arguments, char **environment, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    pid_t child = 0;
    int error =
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) ||
        posix_spawn(&child, arguments[0], &actions, &attributes, (char *const *)arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -1 : child;
}

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* False: the helper is still running. */
static bool collect(int input, const char *last_line, int seconds, struct text *output) {
    long deadline = milliseconds() + seconds * 1000L;
    while (!ends_with(text_string(output), last_line)) {
        struct pollfd event = {.fd = input, .events = POLLIN};
        long left = deadline - milliseconds();
        if (left <= 0 || output->length > MOST_HELPER_OUTPUT || output->failed)
            return false;
        if (poll(&event, 1, (int)left) <= 0)
            continue;
        char buffer[1024];
        ssize_t count = read(input, buffer, sizeof buffer);
        if (count == 0 || (count < 0 && errno != EINTR))
            return count == 0;
        text_add_bytes(output, buffer, count > 0 ? (size_t)count : 0);
        deadline = milliseconds() + seconds * 1000L;
    }
    return true;
}

bool os_run_helper(struct arena *arena, const char *const *arguments, const char *const *variables,
                   const char *last_line, int seconds, struct text *output) {
    int ends[2];
    char **environment = environment_with(arena, variables);
    if (!environment || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = start(arguments, environment, ends[1]);
    close(ends[1]);
    if (child > 0) {
        if (!collect(ends[0], last_line, seconds, output))
            kill(-child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    close(ends[0]);
    return child > 0;
}
