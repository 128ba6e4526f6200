#include "support/machine.h"

#include "fakes/fake.h"
#include "os/files.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct arena arena;
static struct list variables, documents;
static char scratch[64];

const char *format(const char *pattern, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    assert_true(vasprintf(&text, pattern, arguments) >= 0);
    va_end(arguments);
    const char *copy = arena_copy(&arena, text);
    free(text);
    return copy;
}

void set(const char *name, const char *value) {
    list_add(&arena, &variables, name);
    list_add(&arena, &variables, value);
}

int machine_begin(void **state) {
    (void)state;
    strcpy(scratch, "/tmp/cudashim-test-XXXXXX");
    if (!mkdtemp(scratch) || chmod(scratch, 0755) != 0 || chdir(scratch) != 0)
        return -1;
    set("PATH", BIN_DIR ":" PROGRAMS_DIR ":/usr/bin:/bin");
    set("HOME", scratch);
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

int machine_end(void **state) {
    (void)state;
    for (size_t i = 0; i < documents.count; i++)
        json_decref(documents.items[i]);
    arena_free(&arena);
    variables = documents = (struct list){0};
    return chdir("/") || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *absolute(const char *path) {
    return path_join(&arena, os_real_path(&arena, "", scratch), path);
}

const char *read_file(const char *path, size_t *size) {
    const char *content = os_read_file(&arena, path, 4 << 20, size);
    return content ? content : "";
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(arena_slice(&arena, path, slash - path), 0755);
    unlink(path);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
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
    put(directory, format("libcublas.so.%d", major), behaviour);
    put(directory, format("libcublasLt.so.%d", major), behaviour);
}

void put_cudnn(const char *directory, int major, const char *behaviour) {
    const char *names = major == 8 ? "ops_infer ops_train cnn_infer cnn_train adv_infer adv_train"
                        : major == 9
                            ? "graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled"
                            : "";
    struct list parts = split(&arena, names, " ");
    put(directory, format("libcudnn.so.%d", major), behaviour);
    for (size_t i = 0; i < parts.count; i++)
        put(directory, format("libcudnn_%s.so.%d", (const char *)parts.items[i], major), behaviour);
}

void put_all(const char *directory) {
    put(directory, "libcuda.so.1", "");
    put(directory, "libcudart.so.13", "");
    put_cublas(directory, 13, "");
    put_cudnn(directory, 9, "");
}

static struct outcome run(const char *pattern, va_list arguments) {
    char line[8192];
    vsnprintf(line, sizeof line, pattern, arguments);
    pid_t child = fork();
    if (child == 0) {
        clearenv();
        for (size_t i = 0; i < variables.count; i += 2)
            (void)(variables.items[i + 1] ? setenv(variables.items[i], variables.items[i + 1], 1)
                                          : unsetenv(variables.items[i]));
        if (freopen(".out", "w", stdout) && freopen(".err", "w", stderr) && freopen("/dev/null", "r", stdin))
            execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            read_file(".out", NULL), read_file(".err", NULL)};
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
    list_add(&arena, &documents, document);
    return document;
}

json_t *probe(const char *arguments) {
    struct outcome outcome = shell("shimprobe --json %s", arguments);
    assert_string_equal(outcome.err, "");
    assert_in_range(outcome.status, 0, 1);
    return parse_json(outcome.out);
}

json_t *json_at(json_t *value, const char *path) {
    struct list keys = split(&arena, path, ".");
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
    const char *copy = arena_copy(&arena, dump);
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
