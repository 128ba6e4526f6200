/* Holds a backend to the answers that a real GPU gave.
 *
 * A program defines conformance_run(), which names cases and states what it observes in each.
 * `PROGRAM --record FILE` writes the observations; `PROGRAM FILE` fails unless they agree with FILE. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_H
#define CUDASHIM_TESTS_CONFORMANCE_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32 /* To MinGW's gcc, "printf" is Microsoft's. */
#define CONFORMANCE_PRINTF __attribute__((format(gnu_printf, 1, 2)))
#else
#define CONFORMANCE_PRINTF __attribute__((format(printf, 1, 2)))
#endif

#ifdef __cplusplus
extern "C" {
#endif

void conformance_run(void);

/* Starts a case, which is one line of the recording, and seeds the random numbers from its unique name. */
void conformance_case(const char *format, ...) CONFORMANCE_PRINTF;

/* Runs cases in a child process, for those that may crash or leave a sticky error.
 * A GPU does not survive a fork, so these come before any use of CUDA and any other case. */
void conformance_isolate(void (*cases)(void));

/* Draw only once in a statement: compilers differ in the order of arguments and operands. */
uint64_t conformance_random(void);
/* In [-1, 1). */
double conformance_uniform(void);

enum real_type { REAL_F16, REAL_BF16, REAL_F32, REAL_F64 };

/* A status, or any other integer. */
#define OBSERVE(value) observe_integer(__FILE__, __LINE__, #value, (long long)(value))
/* Host memory that must be the same to the bit. */
#define OBSERVE_BYTES(data, size) observe_bytes(__FILE__, __LINE__, #data, data, size)
/* Host reals (a complex number is two). They agree if the error is within about `tolerance` times their
 * 2-norm, and NaNs and infinities are in the same places. */
#define OBSERVE_REALS(data, count, type, tolerance) OBSERVE_REALS_NEAR(data, count, type, tolerance, 0)
/* For results that may cancel: the norm counts as at least `scale`. */
#define OBSERVE_REALS_NEAR(data, count, type, tolerance, scale)                                              \
    observe_reals(__FILE__, __LINE__, #data, data, count, type, tolerance, scale)
/* A step of the set-up, which is not recorded: the run ends unless its status is 0. */
#define REQUIRE(status) require_success(__FILE__, __LINE__, #status, (long long)(status))

void observe_integer(const char *file, int line, const char *what, long long value);
void observe_bytes(const char *file, int line, const char *what, const void *data, size_t size);
void observe_reals(const char *file, int line, const char *what, const void *data, size_t count,
                   enum real_type type, double tolerance, double scale);
void require_success(const char *file, int line, const char *what, long long status);

#ifdef __cplusplus
}
#endif

#endif
