#include "report/diagnostic.h"

#include <string.h>

static const char *value_of(const struct details *details, const char *name, size_t length) {
    const struct {
        const char *name, *value;
    } values[] = {
        {"path", details->path},       {"directory", details->directory},
        {"library", details->library}, {"version", details->version},
        {"name", details->name},       {"found", details->found},
        {"needed", details->needed},   {"status", details->status},
        {"other", details->other},     {"detail", details->detail ? details->detail : ""},
        {"install", details->install},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (strlen(values[i].name) == length && memcmp(values[i].name, name, length) == 0 && values[i].value)
            return values[i].value;
    return "unknown";
}

static const char *expand(struct arena *arena, const char *template, const struct details *details) {
    struct text text = {0};
    for (const char *brace; (brace = strchr(template, '{'));) {
        text_add_bytes(&text, template, brace - template);
        size_t length = strcspn(brace + 1, ":}");
        const char *value = value_of(details, brace + 1, length);
        (brace[1 + length] == ':' ? text_add_shell : text_add)(&text, value);
        template = brace + strcspn(brace, "}") + 1;
    }
    text_add(&text, template);
    return arena_take(arena, &text);
}

const struct diagnostic *diagnose(struct arena *arena, enum code code, struct details details) {
    static const struct diagnostic no_memory = {CODE_OUT_OF_MEMORY, "cudashim could not allocate memory.",
                                                "free some memory, or raise ulimit -v."};
    struct diagnostic *diagnostic = arena_alloc(arena, sizeof *diagnostic);
    if (diagnostic)
        *diagnostic = (struct diagnostic){code, expand(arena, catalogue[code].message, &details),
                                          expand(arena, catalogue[code].fix, &details)};
    return diagnostic && !arena->failed ? diagnostic : &no_memory;
}

const char *severity_name(enum severity severity) {
    static const char *const names[] = {"info", "warning", "error"};
    return names[severity];
}

bool is_quiet(enum code code) {
    return catalogue[code].severity == SEVERITY_INFO || code == CODE_DRIVER_MINOR_OLDER ||
           code == CODE_TRIAL_IMPOSSIBLE;
}

void add_notice(struct text *text, const char *consequence, const struct diagnostic *diagnostic) {
    const struct catalogue_entry *entry = &catalogue[diagnostic->code];
    if (consequence)
        text_format(text, "%s: ", consequence);
    text_format(text, "%s [%s]\n  ", entry->title, entry->code);
    text_add_printable(text, diagnostic->message);
    text_add(text, "\n  Fix: ");
    text_add_printable(text, diagnostic->fix);
}
