/* Set-uid and set-gid programs. One made-up user owns the program, and another starts it from a directory of
 * traps, at which every variable points. It takes root to set that up; neither user has any privilege. */
#include "support/machine.h"

#include <ftw.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define OWNER "60001"
#define AS_INVOKER "setpriv --reuid=60002 --regid=60002 --clear-groups"

static const char *const traps[] = {"SHIM_CUDA_PATH=$TRAP", "SHIM_LLVM=$TRAP",
                                    "SHIM_CACHE_DIR=$TRAP", "XDG_CACHE_HOME=$TRAP",
                                    "HOME=$TRAP",           "LD_LIBRARY_PATH=$TRAP",
                                    "CUDNN_PATH=$TRAP",     "CUDA_HOME=$TRAP",
                                    "CUDA_PATH=$TRAP",      "VIRTUAL_ENV=$TRAP",
                                    "PYTHONUSERBASE=$TRAP", "CONDA_PREFIX=$TRAP",
                                    "PATH=$TRAP/bin",       "PYTHONPATH=$TRAP/lib/python3.11/site-packages"};

static int watcher;

static int watch(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)where;
    return kind == FTW_D && inotify_add_watch(watcher, path, IN_OPEN | IN_CREATE | IN_MODIFY | IN_DELETE) < 0;
}

/* The first thing among the traps that was opened or written, apart from the program, or NULL. */
static const char *sprung_trap(void) {
    _Alignas(struct inotify_event) static char events[64 << 10];
    const char *sprung = NULL;
    for (ssize_t size; (size = read(watcher, events, sizeof events)) > 0;)
        for (const char *next = events; next < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)next;
            if (!sprung && (!event->len || strcmp(event->name, "python3") != 0))
                sprung = format("%s", event->len ? event->name : "a directory");
            next += sizeof *event + event->len;
        }
    return sprung;
}

/* The program's RUNPATH leads to a copy of the shim, since its users may not be able to read the build. */
static void install(const char *program) {
#ifdef CUDASHIM_SANITIZED
    skip(); /* The leak checker cannot stop such a program's threads, and no variable reaches it. */
#endif
    struct statvfs disk;
    if (geteuid() != 0 || statvfs(".", &disk) != 0 || disk.f_flag & ST_NOSUID ||
        strstr(read_file("/proc/self/status", NULL), "NoNewPrivs:\t1") || shell(AS_INVOKER " true").status)
        skip();
    size_t size = 0;
    const char *bytes = read_file(format(HARDENING_DIR "/%s", program), &size), *lib = absolute("shim");
    char *run_path = memmem(bytes, size, RUN_PATH_ROOM, strlen(RUN_PATH_ROOM));
    assert_true(run_path && strlen(lib) < strlen(RUN_PATH_ROOM));
    memcpy(run_path, lib, strlen(lib) + 1);
    write_bytes("installed/program", bytes, size);
    output_of("mkdir -p shim/cudashim && cp " LIB_DIR "/libcudashim.so.1 shim && "
              "find " LIB_DIR "/cudashim -maxdepth 1 -type f -exec cp -t shim/cudashim {} + && "
              "chmod -R a+rX shim installed && chown " OWNER ":" OWNER " installed/program");
    set("SHIM_SEARCH", NULL);
    set("SHIM_CUDA_PATH", NULL);
    set("HOME", NULL);
}

static void lay_traps(void) {
    static const char *const places[] = {"", "bin", "lib", "lib/python3.11/site-packages/nvidia/cu13/lib"};
    for (size_t i = 0; i < COUNT(places); i++)
        put_all(format("trap/%s", places[i]));
    output_of("cd trap && mkdir conda-meta bin/cudashim cudashim && touch bin/nvcc && "
              "ln ../installed/program bin/python3 && find . -type d -exec chmod 777 {} +");
    set("TRAP", absolute("trap"));
    watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    assert_int_equal(nftw("trap", watch, 16, FTW_PHYS), 0);
}

/* The program's own settings do count. This one keeps a real GPU out. */
static struct outcome start(const char *variables, const char *program, const char *steps) {
    return shell("cd trap && " AS_INVOKER
                 " env %s %s SHIM_SEARCH=override,loaded,program,environment,python,conda %s",
                 variables, program, steps);
}

static void check_mode(mode_t mode) {
    install("workload_to_install");
    lay_traps();
    put("shim", "libcuda.so.1", "init=100");
    const char *all = "SHIM_BACKEND=gpu SHIM_LOG=debug SHIM_CPU_THREADS=nonsense SHIM_TRIAL_SECONDS=nonsense "
                      "SHIM_KERNELS=nonsense";
    assert_int_equal(chmod("installed/program", 0755), 0);
    for (size_t i = 0; i < COUNT(traps); i++) {
        start(traps[i], "../installed/program", "count");
        if (!sprung_trap())
            fail_msg("%s does not lead even an ordinary program to the traps", traps[i]);
        all = format("%s %s", all, traps[i]);
    }
    assert_contains(start(all, "../installed/program", "count").err, "[bad-setting]");
    sprung_trap();

    assert_int_equal(chmod("installed/program", mode), 0);
    struct outcome plain = start("", "../installed/program", "count");
    struct outcome lured = start(all, "$TRAP/bin/python3", "SHIM_KERNELS=compile count gemm kernel backend");
    const char *sprung = sprung_trap();
    close(watcher);
    if (sprung)
        fail_msg("it touched %s", sprung);
    assert_contains(lured.out, "count: right\ngemm: right\nkernel: right\nbackend: cpu\n");
    assert_string_equal(lured.err, plain.err);
}

static void set_uid_program_ignores_its_invoker(void **state) {
    (void)state;
    check_mode(04755);
}

static void set_gid_program_ignores_its_invoker(void **state) {
    (void)state;
    check_mode(02755);
}

static void trials_protect_it_and_see_what_only_its_owner_may(void **state) {
    (void)state;
    install("workload_to_install");
    put_all("private/cuda");
    put("private/cuda", "libcublas.so.13", "abort_in_load=1");
    output_of("mv shim private && ln -s private/shim shim && chown " OWNER " private && chmod 700 private && "
              "chmod 4755 installed/program");
    struct outcome host =
        shell(AS_INVOKER " installed/program SHIM_SEARCH=override SHIM_CUDA_PATH=%s handles path",
              absolute("private/cuda"));
    assert_contains(host.out, format("handles: right\npath: %s\n", absolute("private/cuda/libcudart.so.13")));
    assert_contains(host.err, "[trial-crashed]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(set_uid_program_ignores_its_invoker),
        MACHINE_TEST(set_gid_program_ignores_its_invoker),
        MACHINE_TEST(trials_protect_it_and_see_what_only_its_owner_may),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
