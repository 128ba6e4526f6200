#include "fake.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile char words[FAKE_ROOM] = FAKE_MARKER;

long behaviour(const char *name, long otherwise) {
    char key[128];
    snprintf(key, sizeof key, " %s=", name);
    const char *found = strstr((const char *)words, key);
    return found ? strtol(found + strlen(key), NULL, 10) : otherwise;
}

static bool is_told_to(const char *what, const char *step) {
    char name[128];
    snprintf(name, sizeof name, "%s_in_%s", what, step);
    return behaviour(name, 0);
}

void reach(const char *step) {
    const char *path = getenv("FAKE_TRACE");
    FILE *trace = path ? fopen(path, "a") : NULL;
    if (trace) {
        fprintf(trace, "%s %s\n", program_invocation_short_name, step);
        fclose(trace);
    }
    if (is_told_to("abort", step)) {
        fprintf(stderr, "giving up in %s\n", step);
        abort();
    }
    if (is_told_to("exit", step)) {
        reach("exiting");
        exit(0);
    }
    if (is_told_to("fault", step))
        *(volatile char *)"read-only" = 0;
    while (is_told_to("hang", step))
        pause();
}

void *open_or_abort(const char *name) {
    void *library = dlopen(name, RTLD_NOW);
    if (!library) {
        fprintf(stderr, "Could not load library %s\n", name);
        abort();
    }
    return library;
}

static void leave_mark(const char *state) {
    char name[128];
    snprintf(name, sizeof name, "%s-in-%s", state, program_invocation_short_name);
    close(creat(name, 0600));
}

__attribute__((constructor)) static void on_load(void) {
    if (behaviour("load_milliseconds", 0)) {
        leave_mark("loading");
        usleep(behaviour("load_milliseconds", 0) * 1000);
        leave_mark("loaded");
    }
    reach("load");
}
