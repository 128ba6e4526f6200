/* support/system.h for Linux. A line is for /bin/sh. */
#include "support/system.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[64];

int scratch_begin(void) {
    strcpy(scratch, "/tmp/cudashim-test-XXXXXX");
    set("PATH", BIN_DIR ":" PROGRAMS_DIR ":/usr/bin:/bin");
    set("HOME", scratch);
    return !mkdtemp(scratch) || chmod(scratch, 0755) != 0 || chdir(scratch) != 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

int scratch_end(void) {
    return chdir("/") || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_slice(&test_arena, path, slash - path), 0755);
    unlink(path);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

int run_line(const char *line, const struct list *variables) {
    pid_t child = fork();
    if (child == 0) {
        clearenv();
        for (size_t i = 0; i < variables->count; i += 2)
            (void)(variables->items[i + 1] ? setenv(variables->items[i], variables->items[i + 1], 1)
                                           : unsetenv(variables->items[i]));
        if (freopen(".out", "w", stdout) && freopen(".err", "w", stderr) && freopen("/dev/null", "r", stdin))
            execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
