/* Where the loader takes an audit module, the work is that module's: shim/run/audit.c. */
#include "os/files.h"
#include "os/process.h"
#include "run.h"

#include <string.h>

int intercept_by_audit(struct arena *arena, const struct options *options, struct interception *how) {
    const char *module = path_join(arena, options->private_dir, "libcudashim_audit.so"),
               *others = os_variable("LD_AUDIT");
    if (!os_exists(module) || strchr(module, ':'))
        return complain(module, strchr(module, ':') ? "the loader cannot take a path with a colon"
                                                    : "is missing; install all of cudashim");
    struct list audits = split(arena, others, ":");
    struct text line = {0};
    text_add(&line, "LD_AUDIT=");
    text_add_shell(&line, module);
    *how = (struct interception){
        .variable = "LD_AUDIT",
        .value = list_has_string(&audits, module) ? others
                 : audits.count                   ? arena_format(arena, "%s:%s", others, module)
                                                  : module,
        .own_value = module,
        .line = arena_take(arena, &line),
    };
    return EXIT_WELL;
}
