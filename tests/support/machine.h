/* A made-up machine in a scratch directory, which is also the current one, and programs run on it. */
#ifndef CUDASHIM_TESTS_MACHINE_H
#define CUDASHIM_TESTS_MACHINE_H

#include "base/arena.h"
#include "support/unit.h"

#include <jansson.h>

/* cmocka's set-up and tear-down. Strings and JSON from here last until the latter. */
int machine_begin(void **state);
int machine_end(void **state);
#define MACHINE_TEST(function) cmocka_unit_test_setup_teardown(function, machine_begin, machine_end)

/* Under tools/cross/qemu, where the system's programs (sh, Python, Java) are for another processor. */
bool is_emulated(void);

const char *format(const char *pattern, ...) PRINTF_LIKE(1);
const char *absolute(const char *path);
const char *read_file(const char *path, size_t *size);              /* "" if it is absent */
void write_bytes(const char *path, const void *bytes, size_t size); /* makes the directories */
void write_file(const char *path, const char *content);

/* Copies a fake (tests/fakes) to a path, with words such as "version=12080". */
void put_as(const char *fake, const char *path, const char *behaviour);
void put(const char *directory, const char *fake, const char *behaviour);
void put_cublas(const char *directory, int major, const char *behaviour);
void put_cudnn(const char *directory, int major, const char *behaviour);
/* A driver, and all of CUDA 13 and cuDNN 9 but cuRAND. */
void put_all(const char *directory);

/* A variable for the programs run from now on; NULL removes it. They start with SHIM_SEARCH=override,
 * SHIM_CUDA_PATH=cuda, and HOME in the scratch directory. */
void set(const char *name, const char *value);

struct outcome {
    int status; /* 128 + N after signal N */
    const char *out, *err;
};

/* A line for /bin/sh, in which shimprobe and the programs of tests/programs are on PATH. */
struct outcome shell(const char *pattern, ...) PRINTF_LIKE(1);
/* The same, and it must succeed; gives its output. */
const char *output_of(const char *pattern, ...) PRINTF_LIKE(1);

json_t *parse_json(const char *text);
/* shimprobe --json ARGUMENTS */
json_t *probe(const char *arguments);
/* The value at a dotted path, such as "libraries.cudart.path"; as text, "" for null or none. */
json_t *json_at(json_t *value, const char *path);
const char *text_at(json_t *value, const char *path);
json_t *diagnostic_of(json_t *report, const char *code); /* or NULL */

size_t occurrences(const char *text, const char *part);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);
/* The report has this diagnostic, and its message or fix has that text. */
#define assert_diagnosed(report, code, part) check_diagnosed(report, code, part, __FILE__, __LINE__)
void check_diagnosed(json_t *report, const char *code, const char *part, const char *file, int line);
#define assert_chosen(report, library, path)                                                                 \
    assert_string_equal(text_at(report, "libraries." library ".path"), absolute(path))

/* shimprobe and a real host agree on the backend and the cause, and the host lives and gets its answers. */
#define assert_falls_back(backend, code, part) check_fallback(backend, code, part, __FILE__, __LINE__)
void check_fallback(const char *backend, const char *code, const char *part, const char *file, int line);

#endif
