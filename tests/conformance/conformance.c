/* A recording has one line a case: its name, a tab, then its observations with spaces between them.
 * They are an integer, `#hash`, or `~norm,sum,sum` with `#hash` of the places of any non-finite values. */
#include "conformance.h"

#include "isolation.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CASES 65536
#define MAX_RECORDING_BYTES (4 << 20)
#define HASH_START 0x811c9dc5u

/* Shared with isolated children. */
static struct tally {
    int failures, observations;
    bool ran[MAX_CASES];
} * tally;

static FILE *output;
static char *recorded[MAX_CASES];
static size_t recorded_count;

static char case_name[256];
static const char *expected; /* the rest of the case's line; NULL if it has none */
static const char *separator;
static uint64_t random_state;

CONFORMANCE_PRINTF static void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "FAIL [%s] ", case_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    tally->failures++;
}

static const char *file_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static uint32_t hash_bytes(uint32_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x01000193u;
    return hash;
}

static uint64_t split_mix(uint64_t *state) {
    uint64_t value = *state += 0x9e3779b97f4a7c15ULL;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
    return value ^ value >> 31;
}

static double next_uniform(uint64_t *state) {
    return (double)(split_mix(state) >> 11) * 0x1p-52 - 1;
}

uint64_t conformance_random(void) {
    return split_mix(&random_state);
}

double conformance_uniform(void) {
    return next_uniform(&random_state);
}

static void end_case(void) {
    if (expected && *expected)
        fail("was recorded with more observations: %s", expected);
    expected = NULL;
}

void conformance_case(const char *format, ...) {
    end_case();
    va_list arguments;
    va_start(arguments, format);
    size_t length = vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
    if (length >= sizeof case_name || case_name[strcspn(case_name, "\t\n")]) {
        fail("is not a valid name");
        return;
    }
    random_state = hash_bytes(HASH_START, case_name, length);
    separator = "";
    if (output) {
        fprintf(output, "\n%s\t", case_name);
        return;
    }
    static size_t next; /* Cases mostly come in the recorded order. */
    for (size_t tried = 0; tried < recorded_count; tried++) {
        size_t i = next++ % recorded_count;
        if (!tally->ran[i] && strncmp(recorded[i], case_name, length) == 0 && recorded[i][length] == '\t') {
            tally->ran[i] = true;
            expected = recorded[i] + length + 1;
            return;
        }
    }
    fail("is not in the recording");
}

/* Compares up to three leading numbers of two checksums within `slack`, and the rest exactly. */
static bool checksums_agree(const char *actual, const char *wanted, double slack) {
    for (const char *mark = "~,,"; *mark; mark++) {
        if (*actual != *mark || *wanted != *mark)
            return false;
        char *actual_end, *wanted_end;
        if (!(fabs(strtod(actual + 1, &actual_end) - strtod(wanted + 1, &wanted_end)) <= slack))
            return false;
        actual = actual_end;
        wanted = wanted_end;
    }
    return strcmp(actual, wanted) == 0;
}

static void observe(const char *file, int line, const char *what, const char *actual, double slack) {
    tally->observations++;
    if (!*case_name) {
        fail("%s:%d: an observation outside any case", file, line);
    } else if (output) {
        fprintf(output, "%s%s", separator, actual);
        separator = " ";
    } else if (expected) {
        char wanted[128];
        size_t length = strcspn(expected, " ");
        snprintf(wanted, sizeof wanted, "%.*s", (int)length, expected);
        expected += length + (expected[length] == ' ');
        if (strcmp(actual, wanted) != 0 && !checksums_agree(actual, wanted, slack))
            fail("%s:%d: %s is %s, recorded %s", file_name(file), line, what, actual,
                 length ? wanted : "nothing");
    }
}

void observe_integer(const char *file, int line, const char *what, long long value) {
    char text[32];
    snprintf(text, sizeof text, "%lld", value);
    observe(file, line, what, text, 0);
}

void observe_bytes(const char *file, int line, const char *what, const void *data, size_t size) {
    char text[32];
    snprintf(text, sizeof text, "#%08x", hash_bytes(HASH_START, data, size));
    observe(file, line, what, text, 0);
}

static double from_16_bits(uint16_t bits, int fraction_bits) {
    int top = 0x7fff >> fraction_bits, exponent = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    double magnitude = exponent == top ? (fraction ? NAN : INFINITY)
                       : exponent ? ldexp(fraction | 1 << fraction_bits, exponent - top / 2 - fraction_bits)
                                  : ldexp(fraction, 1 - top / 2 - fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static double real_at(const void *data, size_t i, enum real_type type) {
    switch (type) {
    case REAL_F16: return from_16_bits(((const uint16_t *)data)[i], 10);
    case REAL_BF16: return from_16_bits(((const uint16_t *)data)[i], 7);
    case REAL_F32: return ((const float *)data)[i];
    default: return ((const double *)data)[i];
    }
}

/* The weights have random signs and lie in [1/2, 1], so every value counts and so does its place. */
void observe_reals(const char *file, int line, const char *what, const void *data, size_t count,
                   enum real_type type, double tolerance, double scale) {
    long double squares = 0, sums[2] = {0, 0};
    uint64_t weights = 0;
    uint32_t non_finite = HASH_START;
    for (size_t i = 0; i < count; i++) {
        long double value = real_at(data, i, type);
        if (!isfinite(value)) {
            uint64_t place = i * 3 + (isnan(value) ? 0 : value > 0 ? 1 : 2);
            non_finite = hash_bytes(non_finite, &place, sizeof place);
            value = 0;
        }
        squares += value * value;
        for (int j = 0; j < 2; j++) {
            double random = next_uniform(&weights);
            sums[j] += value * (random + copysign(1, random)) / 2;
        }
    }
    double norm = (double)sqrtl(squares);
    int digits = tolerance > 1e-15 ? (int)ceil(-log10(tolerance) - 1e-9) + 2 : 17;
    char text[128];
    int length = snprintf(text, sizeof text, "~%.*g,%.*g,%.*g", digits, norm, digits, (double)sums[0], digits,
                          (double)sums[1]);
    if (non_finite != HASH_START)
        snprintf(text + length, sizeof text - length, "#%08x", non_finite);
    observe(file, line, what, text, tolerance * fmax(norm, scale));
}

void require_success(const char *file, int line, const char *what, long long status) {
    if (status) {
        fail("%s:%d: %s gave %lld", file_name(file), line, what, status);
        exit(EXIT_FAILURE);
    }
}

static void (*isolated_cases)(void);

static void run_isolated_cases(void) {
    isolated_cases();
    end_case();
}

void conformance_isolate(void (*cases)(void)) {
    end_case();
    *case_name = '\0';
    fflush(NULL);
    isolated_cases = cases;
    int status = isolation_run(run_isolated_cases);
    if (status != 0)
        fail("an isolated process ended with status %d", status);
}

static bool load_recording(const char *path) {
    static char text[MAX_RECORDING_BYTES];
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    bool whole = fread(text, 1, sizeof text - 1, file) < sizeof text - 1 && !ferror(file);
    fclose(file);
    char *line = strtok(text, "\n");
    for (; line && recorded_count < MAX_CASES; line = strtok(NULL, "\n"))
        if (strchr(line, '\t'))
            recorded[recorded_count++] = line;
    return whole && !line;
}

/* Every process appends to it, and unbuffered, so that what came before a crash is kept. */
static bool open_output(const char *path) {
    if (!isolation_was_restarted()) {
        FILE *file = fopen(path, "w");
        if (!file || fputs("# Written by --record; do not edit.", file) == EOF || fclose(file) != 0)
            return false;
    }
    return (output = fopen(path, "a")) && setvbuf(output, NULL, _IONBF, 0) == 0;
}

static void check_all_ran(void) {
    for (size_t i = 0; i < recorded_count; i++) {
        snprintf(case_name, sizeof case_name, "%.*s", (int)strcspn(recorded[i], "\t"), recorded[i]);
        if (!tally->ran[i])
            fail("was recorded, but did not run");
    }
    if (!tally->observations)
        fail("nothing was observed");
}

int main(int argc, char **argv) {
    bool records = argc == 3 && strcmp(argv[1], "--record") == 0;
    if (!records && argc != 2) {
        fprintf(stderr, "usage: %s [--record] FILE\n", argv[0]);
        return 2;
    }
    tally = isolation_share(sizeof *tally);
    if (!tally || !(records ? open_output(argv[2]) : load_recording(argv[1]))) {
        perror(argv[argc - 1]);
        return 2;
    }
    conformance_run();
    end_case();
    if (output && (fputc('\n', output) == EOF || ferror(output)))
        fail("the recording could not be written");
    check_all_ran();
    printf("%s: %d observations, %d failures\n", file_name(argv[argc - 1]), tally->observations,
           tally->failures);
    return tally->failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
