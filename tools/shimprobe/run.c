/* shimprobe run. Children inherit it with the environment. */
#include "run.h"

#include "os/command.h"
#include "os/files.h"
#include "os/system.h"

#include <errno.h>

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

static int print_environment(const struct interception *how, bool json, struct text *output) {
    if (json) {
        text_format(output, "{\"schema\": 1, \"environment\": {\"%s\": ", how->variable);
        text_add_json(output, how->own_value);
    }
    text_format(output, "%s\n", json ? "}}" : how->line);
    return EXIT_WELL;
}

static int run(struct arena *arena, const struct options *options, struct text *output) {
    struct interception how = {0};
    if (options->print_env ? options->operand_count > 0 : options->operand_count == 0)
        return complain("run", "give either -- and a command, or --print-env");
    int status = (os_system.is_windows ? intercept_by_path : intercept_by_audit)(arena, options, &how);
    if (status != EXIT_WELL || arena->failed)
        return arena->failed ? complain(NULL, "out of memory") : status;
    if (options->print_env)
        return print_environment(&how, options->json, output);
    if (!os_set_variable(arena, how.variable, how.value))
        return complain(how.variable, "cannot be set");
    struct launch launch = os_launch(arena, options->operands, how.first_directory);
    if (launch.did_not_load)
        complain(options->operands[0], "Windows could not load a DLL or procedure; shimprobe check names it");
    if (!launch.error)
        return launch.status;
    complain(options->operands[0],
             os_system.is_windows && launch.error == ENOEXEC
                 ? "is not a program for this machine; for a batch file, put cmd /c before it"
                 : os_error_text(arena, launch.error));
    return launch.error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int command_run(const struct options *options, struct text *output) {
    struct arena arena = {0};
    int status = run(&arena, options, output);
    arena_free(&arena);
    return status;
}
