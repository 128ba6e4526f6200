/* Preloaded into a program and its helpers: fails the Nth call of one kind, and looks for leaks at exit. */
#include "faults.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_UNTIL_HUNG = 120, DESCRIPTORS_EXAMINED = 64, MOST_VARIABLES = 64 };

static struct faults *faults;
static int descriptors_at_start;
static _Thread_local int exemptions, loads;

static void *next_definition(void *_Atomic *cache, const char *name) {
    if (!*cache)
        *cache = dlsym(RTLD_NEXT, name);
    return *cache;
}

static void print_stack(void) {
    void *frames[24];
    exemptions++;
    int trace = open("stack", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    backtrace_symbols_fd(frames, backtrace(frames, 24), trace);
    close(trace);
    exemptions--;
}

static bool fails(enum fault_kind kind, int error) {
    if (!faults || exemptions || faults->fault.kind != kind ||
        faults->fault.in_helpers == (getpid() == faults->program))
        return false;
    long number = ++faults->seen, nth = faults->fault.nth;
    if (!nth || number < nth || (number > nth && !faults->fault.lasts))
        return false;
    if (number == nth && faults->fault.is_traced)
        print_stack();
    faults->struck_loader |= loads > 0;
    errno = error;
    return true;
}

static bool no_memory(void) {
    return fails(FAULT_ALLOCATION, ENOMEM);
}

static bool no_descriptor(void) {
    return fails(FAULT_OPEN, EMFILE);
}

static bool no_space(void) {
    if (fails(FAULT_KILL, 0))
        raise(SIGKILL);
    return fails(FAULT_FULL_DISK, ENOSPC);
}

#define REAL(name) ((__typeof__(name) *)next_definition(&real, #name))
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define INTERPOSE(type, name, parameters, arguments, condition, failure)                                     \
    type name parameters {                                                                                   \
        static void *_Atomic real;                                                                           \
        return (condition) ? (failure) : REAL(name) arguments;                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
INTERPOSE(void *, malloc, (size_t size), (size), no_memory(), NULL)
INTERPOSE(void *, calloc, (size_t count, size_t size), (count, size), no_memory(), NULL)
INTERPOSE(void *, realloc, (void *old, size_t size), (old, size), size && no_memory(), NULL)
INTERPOSE(void *, aligned_alloc, (size_t grain, size_t size), (grain, size), no_memory(), NULL)
INTERPOSE(int, posix_memalign, (void **block, size_t grain, size_t size), (block, grain, size), no_memory(), ENOMEM)
INTERPOSE(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
          (at, size, access, flags, file, offset), no_memory(), MAP_FAILED)
INTERPOSE(int, mprotect, (void *at, size_t size, int access), (at, size, access), no_memory(), -1)
INTERPOSE(DIR *, opendir, (const char *path), (path), no_descriptor(), NULL)
INTERPOSE(FILE *, fopen, (const char *path, const char *mode), (path, mode), no_descriptor(), NULL)
INTERPOSE(int, pipe2, (int ends[2], int flags), (ends, flags), no_descriptor(), -1)
INTERPOSE(int, memfd_create, (const char *name, unsigned flags), (name, flags), no_descriptor(), -1)
INTERPOSE(int, mkostemp, (char *name, int flags), (name, flags), no_descriptor() || no_space(), -1)
INTERPOSE(int, mkdir, (const char *path, mode_t mode), (path, mode), access(path, F_OK) && no_space(), -1)
INTERPOSE(int, rename, (const char *old, const char *new), (old, new), no_space(), -1)
INTERPOSE(pid_t, fork, (void), (), fails(FAULT_SPAWN, EAGAIN), -1)
INTERPOSE(int, pthread_create, (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data),
          (thread, attributes, run, data), fails(FAULT_THREAD, EAGAIN), EAGAIN)
/* clang-format on */

/* A helper that is given an environment of its own must still get the injector. */
int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {
    static void *_Atomic real;
    char *both[MOST_VARIABLES + 1] = {0};
    size_t count = 0;
    for (char *const *variable = variables; *variable && count < MOST_VARIABLES; variable++)
        both[count++] = *variable;
    for (char **variable = environ; *variable && count < MOST_VARIABLES; variable++)
        if (strstr(*variable, "SAN_OPTIONS=") || strstr(*variable, "LD_PRELOAD=") ||
            strstr(*variable, "FAULTS_FILE="))
            both[count++] = *variable;
    return fails(FAULT_SPAWN, EAGAIN) ? EAGAIN
                                      : REAL(posix_spawn)(child, path, actions, attributes, words, both);
}

int open(const char *path, int flags, ...) {
    static void *_Atomic real;
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return no_descriptor() || (flags & O_CREAT && no_space()) ? -1 : REAL(open)(path, flags, mode);
}

/* The fault comes between two halves, as a short write. */
ssize_t write(int descriptor, const void *bytes, size_t size) {
    static void *_Atomic real;
    struct stat status;
    if (!faults || faults->fault.kind < FAULT_FULL_DISK || descriptor <= STDERR_FILENO ||
        fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return REAL(write)(descriptor, bytes, size);
    ssize_t half = REAL(write)(descriptor, bytes, size / 2);
    if (half < 0 || no_space())
        return half > 0 ? half : -1;
    ssize_t rest = REAL(write)(descriptor, (const char *)bytes + half, size - half);
    return half + (rest > 0 ? rest : 0);
}

/* The loader opens files by system calls of its own, so it gets a real shortage. NVIDIA's libraries, and the
 * fakes, abort if they cannot open each other by name: no caller can help that, so those loads are exempt. */
void *dlopen(const char *path, int flags) {
    static void *_Atomic real;
    struct rlimit limit;
    bool is_nvidias = path && strncmp(path, "libcu", 5) == 0;
    exemptions += is_nvidias;
    bool starved = no_descriptor() && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
                   setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0;
    loads++;
    void *library = REAL(dlopen)(path, flags);
    loads--;
    if (starved)
        setrlimit(RLIMIT_NOFILE, &limit);
    exemptions -= is_nvidias;
    return library;
}

/* AddressSanitizer calls this as each thread starts, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    static void *_Atomic real;
    exemptions++;
    int error = REAL(pthread_getattr_np)(thread, attributes);
    exemptions--;
    return error;
}

static int open_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS_EXAMINED; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

#ifdef CUDASHIM_COVERAGE
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *owner);

/* The counters are written by destructors, and exit() runs a thread's own before those. */
static void spare_the_counters(void *unused) {
    (void)unused;
    exemptions++;
}
#endif

__attribute__((constructor)) static void attach(void) {
    const char *path = getenv("FAULTS_FILE");
    int file = path ? open(path, O_RDWR) : -1;
    struct faults *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED)
        abort();
    close(file);
    if (atomic_compare_exchange_strong(&shared->program, &(int){0}, getpid()))
        alarm(SECONDS_UNTIL_HUNG);
    free(realloc(calloc(1, 1), 2)); /* A later dlsym for these could free the text of a dlerror. */
    descriptors_at_start = open_descriptors();
#ifdef CUDASHIM_COVERAGE
    __cxa_thread_atexit_impl(spare_the_counters, NULL, &faults);
#endif
    faults = shared;
}

__attribute__((destructor)) static void look_for_leaks(void) {
    exemptions++;
    if (getpid() != faults->program)
        return;
    faults->leaked_descriptors = open_descriptors() - descriptors_at_start;
    faults->leaked_child = waitpid(-1, NULL, WNOHANG | __WALL) >= 0;
}
