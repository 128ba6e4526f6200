/* Reads a report that shimprobe --json wrote, however it was saved since. */
#include "snapshot.h"

#include <string.h>

struct encoding {
    size_t width; /* of a unit: 1 for UTF-8 */
    bool is_big_endian;
};

/* PowerShell's > writes UTF-16. JSON starts with an ASCII character, which shows the encoding without a mark.
 */
static struct encoding encoding_of(const char *bytes, size_t size) {
    if (size < 4)
        return (struct encoding){1, false};
    if (memcmp(bytes, "\xff\xfe\0\0", 4) == 0 || memcmp(bytes, "\0\0\xfe\xff", 4) == 0)
        return (struct encoding){4, bytes[0] == '\0'};
    if (memcmp(bytes, "\xfe\xff", 2) == 0 || bytes[0] == '\0')
        return (struct encoding){2, true};
    return (struct encoding){memcmp(bytes, "\xff\xfe", 2) == 0 || bytes[1] == '\0' ? 2 : 1, false};
}

static uint32_t unit_at(const char *bytes, struct encoding encoding) {
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.width; i++)
        unit = unit << 8 | (unsigned char)bytes[encoding.is_big_endian ? i : encoding.width - 1 - i];
    return unit;
}

/* Windows has no iconv. What is not ASCII can only stand in a string, so it becomes JSON's own escape, which
 * is UTF-16 too: the parser pairs the surrogates, and refuses those that are alone. */
static void add_unit(struct text *text, uint32_t unit) {
    if (unit < 0x80)
        text_add_bytes(text, &(char){(char)unit}, 1);
    else if (unit < 0x10000)
        text_format(text, "\\u%04x", unit);
    else
        text_format(text, "\\u%04x\\u%04x", 0xd7c0 + (unit >> 10), 0xdc00 + (unit & 0x3ff));
}

static bool to_utf8(struct arena *arena, const char **bytes, size_t *size) {
    enum { BYTE_ORDER_MARK = 0xfeff, LAST_CHARACTER = 0x10ffff };
    struct encoding encoding = encoding_of(*bytes, *size);
    if (encoding.width > 1) {
        struct text text = {0};
        bool is_text = *size % encoding.width == 0;
        for (size_t at = 0; is_text && at < *size; at += encoding.width) {
            uint32_t unit = unit_at(*bytes + at, encoding);
            is_text = unit && unit <= LAST_CHARACTER;
            if (at || unit != BYTE_ORDER_MARK)
                add_unit(&text, unit);
        }
        *bytes = arena_take(arena, &text);
        *size = strlen(*bytes);
        return is_text;
    }
    if (*size >= 3 && memcmp(*bytes, "\xef\xbb\xbf", 3) == 0) {
        *bytes += 3;
        *size -= 3;
    }
    return true;
}

/* A fact of any JSON type becomes text; one that is absent or null is left out. */
static void copy_fact(json_t *facts, const char *name, const json_t *value) {
    if (json_is_string(value))
        json_object_set(facts, name, (json_t *)value);
    else if (json_is_number(value))
        json_object_set_new(facts, name, json_sprintf("%.0f", json_number_value(value)));
}

static json_t *subject(json_t *subjects, const char *name) {
    json_t *facts = json_object();
    return json_object_set_new(subjects, name, facts) == 0 ? facts : NULL;
}

static void add_file(json_t *subjects, const json_t *file) {
    const char *path = json_string_value(json_object_get(file, "path"));
    json_t *facts = path ? subject(subjects, path) : NULL, *needs = json_array(), *need;
    size_t i;
    copy_fact(facts, "version", json_object_get(file, "version"));
    copy_fact(facts, "CUDA version", json_object_get(file, "cuda"));
    copy_fact(facts, "SONAME", json_object_get(file, "soname"));
    copy_fact(facts, "size", json_object_get(file, "size"));
    copy_fact(facts, "modification time", json_object_get(file, "modified"));
    copy_fact(facts, "rejection", json_object_get(file, "code"));
    json_array_foreach(json_object_get(file, "needs"), i, need) {
        if (json_is_string(need))
            json_array_append(needs, need);
    }
    json_object_set_new(facts, "needs", needs);
}

static void add_library(struct arena *arena, json_t *subjects, const char *name, const json_t *library) {
    json_t *facts = subject(subjects, arena_format(arena, "library %s", name)), *candidate, *part;
    size_t i, j;
    copy_fact(facts, "backend", json_object_get(library, "backend"));
    copy_fact(facts, "file", json_object_get(library, "path"));
    copy_fact(facts, "version", json_object_get(library, "version"));
    json_array_foreach(json_object_get(library, "candidates"), i, candidate) {
        add_file(subjects, candidate);
        json_array_foreach(json_object_get(candidate, "parts"), j, part) {
            add_file(subjects, part);
        }
    }
}

static void add_machine(struct arena *arena, json_t *subjects, const json_t *report) {
    json_t *facts = subject(subjects, "machine"), *item;
    const json_t *gpus = json_object_get(report, "gpus"), *built_for = json_object_get(report, "built_for");
    size_t i;
    copy_fact(facts, "backend", json_object_get(report, "backend"));
    json_object_set_new(facts, "GPU count", json_string(arena_format(arena, "%zu", json_array_size(gpus))));
    copy_fact(facts, "kernel driver", json_object_get(report, "kernel_driver"));
    copy_fact(facts, "CUDA asked for", json_object_get(built_for, "cuda"));
    copy_fact(facts, "cuDNN asked for", json_object_get(built_for, "cudnn"));
    json_array_foreach(gpus, i, item) {
        copy_fact(facts, arena_format(arena, "GPU %zu", i), json_object_get(item, "name"));
    }
    json_array_foreach(json_object_get(report, "diagnostics"), i, item) {
        const char *code = json_string_value(json_object_get(item, "code"));
        const char *name = arena_format(arena, "diagnostic %s", code ? code : "");
        facts = code && !json_object_get(subjects, name) ? subject(subjects, name) : NULL;
        copy_fact(facts, "message", json_object_get(item, "message"));
        copy_fact(facts, "fix", json_object_get(item, "fix"));
    }
}

const char *snapshot_of_report(struct arena *arena, const char *bytes, size_t size, json_t *subjects) {
    if (size > LARGEST_REPORT)
        return "larger than 16 MiB, so it is no report";
    if (!to_utf8(arena, &bytes, &size))
        return "neither UTF-8 nor UTF-16 text";
    json_error_t error;
    json_t *report = json_loadb(bytes, size, 0, &error), *libraries = json_object_get(report, "libraries"),
           *library;
    if (!report)
        return arena_format(arena, "neither a library nor a report from shimprobe --json (line %d: %s)",
                            error.line, error.text);
    const char *name, *problem = NULL;
    if (json_is_number(json_object_get(report, "schema")) && json_is_object(libraries)) {
        add_machine(arena, subjects, report);
        json_object_foreach(libraries, name, library) {
            add_library(arena, subjects, name, library);
        }
    } else {
        problem = "JSON, but not a report from shimprobe --json: \"schema\" or \"libraries\" is missing";
    }
    json_decref(report);
    return problem;
}
