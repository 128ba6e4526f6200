#include "os/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char **os_arguments(struct arena *arena, int count, char **words) {
    (void)arena, (void)count;
    return words;
}

bool os_write_output(const char *text) {
    return fputs(text, stdout) >= 0 && fflush(stdout) == 0;
}

bool os_output_takes_colour(void) {
    return isatty(STDOUT_FILENO);
}

bool os_set_variable(struct arena *arena, const char *name, const char *value) {
    return !arena->failed && setenv(name, value, 1) == 0;
}

const char *os_native_path(struct arena *arena, const char *path) {
    return arena_copy(arena, path);
}

const char *os_find_program(struct arena *arena, const char *name) {
    (void)arena, (void)name;
    return NULL;
}

struct launch os_launch(struct arena *arena, char **arguments, const char *first_directory) {
    (void)arena, (void)first_directory;
    execvp(arguments[0], arguments);
    return (struct launch){.error = errno};
}
