/* What a command needs and the library must never do: arguments, standard output, becoming another program.
 */
#ifndef CUDASHIM_OS_COMMAND_H
#define CUDASHIM_OS_COMMAND_H

#include "base/arena.h"

/* main's arguments in UTF-8, as many of them and then NULL. Gives NULL without memory. */
char **os_arguments(struct arena *arena, int count, char **words);

bool os_write_output(const char *text);
bool os_output_takes_colour(void);

bool os_set_variable(struct arena *arena, const char *name, const char *value);

/* As other programs of this system expect it. */
const char *os_native_path(struct arena *arena, const char *path);

/* On Windows: the file that a command's first word means, or NULL. */
const char *os_find_program(struct arena *arena, const char *name);

struct launch {
    int error;         /* an errno, if it could not be started */
    bool did_not_load; /* the loader refused it, and said nothing */
    int status;
};

/* Becomes the command. Windows cannot, so there it waits for it, and has its loader try `first_directory`
 * before the system's. */
struct launch os_launch(struct arena *arena, char **arguments, const char *first_directory);

#endif
