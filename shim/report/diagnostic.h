/* Diagnostics: an entry of catalogue.tsv, filled in with the facts of one case. */
#ifndef CUDASHIM_REPORT_DIAGNOSTIC_H
#define CUDASHIM_REPORT_DIAGNOSTIC_H

#include "base/arena.h"
#include "catalogue_codes.h"

enum severity { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_ERROR };

struct catalogue_entry {
    const char *code;
    enum severity severity;
    const char *title, *message, *fix;
};

extern const struct catalogue_entry catalogue[];

/* What the templates can mention. One that is NULL reads as "unknown", except `detail`, which is left out. */
struct details {
    const char *path, *directory, *library, *version, *name, *found, *needed, *status, *other, *detail,
        *install;
};

/* The texts hold paths as they are: whoever shows them escapes them. */
struct diagnostic {
    enum code code;
    const char *message, *fix;
};

/* Never NULL: without memory it gives the diagnostic that says so. */
const struct diagnostic *diagnose(struct arena *arena, enum code code, struct details details);
#define DIAGNOSE(arena, code, ...) diagnose(arena, code, (struct details){__VA_ARGS__})

const char *severity_name(enum severity severity);

/* Whether a program that works all the same hears of it only with SHIM_LOG=info. */
bool is_quiet(enum code code);

/* The three lines of a notice. `consequence` is what happens because of it, or NULL. */
void add_notice(struct text *text, const char *consequence, const struct diagnostic *diagnostic);

#endif
