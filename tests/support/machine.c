#include "support/machine.h"

#include "binary/library_name.h"
#include "fakes/fake.h"
#include "os/files.h"
#include "support/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct arena test_arena;
static struct list variables, documents;
static const char *scratch;

const char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    size_t size = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc(&test_arena, size);
    assert_non_null(text);
    va_start(arguments, pattern);
    vsnprintf(text, size, pattern, arguments);
    va_end(arguments);
    return text;
}

void set(const char *name, const char *value) {
    list_add(&test_arena, &variables, name);
    list_add(&test_arena, &variables, value);
}

int machine_begin(void **state) {
    (void)state;
    if (scratch_begin() != 0)
        return -1;
    scratch = os_real_path(&test_arena, "", ".");
    set("SHIM_SEARCH", "override");
    set("SHIM_CUDA_PATH", "cuda");
    set("ASAN_OPTIONS", "detect_leaks=0"); /* The fakes and the programs leave memory to exit. */
    set("QEMU_LD_PREFIX", getenv("QEMU_LD_PREFIX"));
    set("QEMU_CPU", getenv("QEMU_CPU"));
    return 0;
}

bool is_emulated(void) {
    return getenv("QEMU_LD_PREFIX");
}

int machine_end(void **state) {
    (void)state;
    int status = scratch_end();
    for (size_t i = 0; i < documents.count; i++)
        json_decref(documents.items[i]);
    arena_free(&test_arena);
    variables = documents = (struct list){0};
    return status;
}

const char *absolute(const char *path) {
    return path_join(&test_arena, scratch, path);
}

const char *read_file(const char *path, size_t *size) {
    const char *content = os_read_file(&test_arena, path, 4 << 20, size);
    return content ? content : "";
}

void write_file(const char *path, const char *content) {
    write_bytes(path, content, strlen(content));
}

void put_as(const char *fake, const char *path, const char *behaviour) {
    size_t size = 0;
    const char *bytes = read_file(format(FAKES_DIR "/%s", fake), &size);
    char *words = memmem(bytes, size, FAKE_MARKER, sizeof FAKE_MARKER);
    assert_non_null(words);
    snprintf(words, FAKE_ROOM, FAKE_MARKER " %s", behaviour);
    write_bytes(path, bytes, size);
}

void put(const char *directory, const char *fake, const char *behaviour) {
    put_as(fake, format("%s/%s", directory, fake), behaviour);
}

void put_cublas(const char *directory, int major, const char *behaviour) {
    put(directory, soname_of(&test_arena, "cublas", major), behaviour);
    put(directory, soname_of(&test_arena, "cublasLt", major), behaviour);
}

void put_cudnn(const char *directory, int major, const char *behaviour) {
    const char *names = major == 8 ? "ops_infer ops_train cnn_infer cnn_train adv_infer adv_train"
                        : major == 9
                            ? "graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled"
                            : "";
    struct list parts = split(&test_arena, names, " ");
    put(directory, soname_of(&test_arena, "cudnn", major), behaviour);
    for (size_t i = 0; i < parts.count; i++)
        put(directory, soname_of(&test_arena, format("cudnn_%s", (const char *)parts.items[i]), major),
            behaviour);
}

void put_all(const char *directory) {
    put(directory, native_soname(abi_libraries[LIBRARY_DRIVER].generations), "");
    put(directory, soname_of(&test_arena, "cudart", 13), "");
    put_cublas(directory, 13, "");
    put_cudnn(directory, 9, "");
}

static struct outcome run(const char *pattern, va_list arguments) {
    char line[8192];
    vsnprintf(line, sizeof line, pattern, arguments);
    int status = run_line(line, &variables);
    return (struct outcome){status, read_file(".out", NULL), read_file(".err", NULL)};
}

struct outcome shell(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    struct outcome outcome = run(pattern, arguments);
    va_end(arguments);
    return outcome;
}

const char *output_of(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    struct outcome outcome = run(pattern, arguments);
    va_end(arguments);
    if (outcome.status != 0)
        fail_msg("'%s' gave %d:\n%s%s", pattern, outcome.status, outcome.out, outcome.err);
    return outcome.out;
}

json_t *parse_json(const char *text) {
    json_error_t error;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!document)
        fail_msg("not JSON (%s):\n%s", error.text, text);
    list_add(&test_arena, &documents, document);
    return document;
}

json_t *probe(const char *arguments) {
    struct outcome outcome = shell("shimprobe --json %s", arguments);
    assert_string_equal(outcome.err, "");
    assert_in_range(outcome.status, 0, 1);
    return parse_json(outcome.out);
}

json_t *json_at(json_t *value, const char *path) {
    struct list keys = split(&test_arena, path, ".");
    for (size_t i = 0; i < keys.count; i++)
        value = json_is_array(value) ? json_array_get(value, strtoul(keys.items[i], NULL, 10))
                                     : json_object_get(value, keys.items[i]);
    return value;
}

const char *text_at(json_t *value, const char *path) {
    value = json_at(value, path);
    if (!value || json_is_null(value) || json_is_string(value))
        return json_is_string(value) ? json_string_value(value) : "";
    char *dump = json_dumps(value, JSON_ENCODE_ANY);
    const char *copy = arena_copy(&test_arena, dump);
    free(dump);
    return copy;
}

json_t *diagnostic_of(json_t *report, const char *code) {
    json_t *diagnostics = json_at(report, "diagnostics");
    for (size_t i = 0; i < json_array_size(diagnostics); i++)
        if (strcmp(text_at(json_array_get(diagnostics, i), "code"), code) == 0)
            return json_array_get(diagnostics, i);
    return NULL;
}

size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!strstr(text, part)) {
        print_error("'%s' is not in:\n%s\n", part, text);
        _fail(file, line);
    }
}

void check_diagnosed(json_t *report, const char *code, const char *part, const char *file, int line) {
    json_t *diagnostic = diagnostic_of(report, code);
    check_contains(text_at(report, "diagnostics"), format("\"code\": \"%s\"", code), file, line);
    check_contains(format("%s %s", text_at(diagnostic, "message"), text_at(diagnostic, "fix")), part, file,
                   line);
}

void check_fallback(const char *backend, const char *code, const char *part, const char *file, int line) {
    json_t *report = probe("");
    check_diagnosed(report, code, part, file, line);
    _assert_string_equal(text_at(report, "backend"), backend, file, line);
    struct outcome host = shell("client count cublas cudnn backend");
    _assert_string_equal(host.out, format("count 0 1\ncublas 0\ncudnn 0\nbackend %s\n", backend), file, line);
    _assert_int_equal(host.status, 0, file, line);
    check_contains(host.err, format("[%s]", code), file, line);
}
