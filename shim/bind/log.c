#include "bind/log.h"

#include "os/process.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* After this many a program has been told enough. */
enum { MOST_NOTICES = 251 };

struct sink {
    cudashim_log_callback callback;
    void *context;
    const struct sink *previous; /* Another thread may still be using it, so it is kept. */
};

static _Atomic enum log_level threshold = LOG_WARN;
static const struct sink *_Atomic current_sink;
static _Atomic uint64_t said[MOST_NOTICES];

void log_set_level(enum log_level level) {
    threshold = level;
}

void log_set_callback(cudashim_log_callback callback, void *context) {
    struct sink *sink = malloc(sizeof *sink);
    if (sink)
        *sink = (struct sink){callback, context, current_sink};
    current_sink = sink;
}

static void emit(enum log_level level, const char *code, struct text *text) {
    const struct sink *sink = current_sink;
    if (sink && sink->callback) {
        sink->callback(sink->context, (cudashim_log_level)level, code, text_string(text));
    } else {
        text_add(text, "\n");
        os_write_error(text->failed ? "cudashim: there is no memory left [out-of-memory]\n"
                                    : text_string(text));
    }
    text_free(text);
}

static bool is_news(const char *message) {
    uint64_t hash = hash_string(message) | 1;
    for (size_t i = 0; i < MOST_NOTICES; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&said[(hash + i) % MOST_NOTICES], &found, hash))
            return true;
        if (found == hash)
            break;
    }
    return false;
}

void log_notice(enum log_level level, const char *consequence, const struct diagnostic *diagnostic) {
    level = diagnostic && is_quiet(diagnostic->code) ? LOG_INFO : level;
    if (!diagnostic || level > threshold || !is_news(diagnostic->message))
        return;
    struct text text = {0};
    text_add(&text, "cudashim: ");
    add_notice(&text, consequence, diagnostic);
    if (consequence)
        text_add(&text, ends_with(diagnostic->fix, ".") ? " Details: shimprobe" : "  (details: shimprobe)");
    emit(level, catalogue[diagnostic->code].code, &text);
}

void log_problem(enum code code, struct details details) {
    enum log_level level = is_quiet(code) ? LOG_INFO : LOG_WARN;
    struct arena arena = {0};
    if (level <= threshold)
        log_notice(level, NULL, diagnose(&arena, code, details));
    arena_free(&arena);
}

void log_line(enum log_level level, const char *format, ...) {
    if (level > threshold)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct text text = {0};
    text_add(&text, "cudashim: ");
    text_add_printable(&text, line);
    emit(level, NULL, &text);
}
