/* shimprobe run. The work is the audit module's; children inherit it with the environment. */
#include "os/files.h"
#include "shimprobe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

static int run(struct arena *arena, const struct options *options, struct text *output) {
    const char *module = path_join(arena, options->private_dir, "libcudashim_audit.so"),
               *others = getenv("LD_AUDIT");
    if (options->print_env ? options->operand_count > 0 : options->operand_count == 0)
        return complain("run", "give either -- and a command, or --print-env");
    if (!os_exists(module) || strchr(module, ':'))
        return complain(module, strchr(module, ':') ? "the loader cannot take a path with a colon"
                                                    : "is missing; install all of cudashim");
    if (options->print_env) {
        text_add(output, options->json ? "{\"schema\": 1, \"environment\": {\"LD_AUDIT\": " : "LD_AUDIT=");
        (options->json ? text_add_json : text_add_shell)(output, module);
        text_add(output, options->json ? "}}\n" : "\n");
        return EXIT_WELL;
    }
    others = others ? others : "";
    struct list audits = split(arena, others, ":");
    const char *value = list_has_string(&audits, module) ? others
                        : audits.count                   ? arena_format(arena, "%s:%s", others, module)
                                                         : module;
    if (arena->failed || setenv("LD_AUDIT", value, 1) != 0)
        return complain(NULL, "out of memory");
    execvp(options->operands[0], options->operands);
    int error = errno;
    complain(options->operands[0], os_error_text(arena, error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int command_run(const struct options *options, struct text *output) {
    struct arena arena = {0};
    int status = run(&arena, options, output);
    arena_free(&arena);
    return status;
}
