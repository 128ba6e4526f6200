/* Holds each form of each instruction to what a GPU gave. The argument is a file from record_instructions. */
#include "cpu/kernel/instruction_case.h"
#include "os/files.h"
#include "support/unit.h"

#include <cuda.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *recording;

/* Floats in their order, one apart. */
static int64_t position_of(uint64_t bits, int width) {
    uint64_t sign = (uint64_t)1 << (width - 1);
    return bits & sign ? -(int64_t)(bits - sign) : (int64_t)bits;
}

static float f32_of(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static bool is_close(const struct instruction_case *test, uint64_t got, uint64_t wanted) {
    if (got == wanted || case_is_exact(test))
        return got == wanted;
    int width = test->result->bits;
    int64_t a = position_of(got, width), b = position_of(wanted, width);
    uint64_t apart = a > b ? (uint64_t)a - b : (uint64_t)b - a,
             allowed = strtoull(strchr(test->error, ':') + 1, NULL, 10);
    if (strncmp(test->error, "ulps:", 5) == 0)
        return apart <= allowed;
    return fabs((double)f32_of(got) - f32_of(wanted)) <=
               ldexp(fmax(1, fabsf(f32_of(wanted))), -(int)allowed) &&
           isfinite(f32_of(wanted));
}

static bool agrees(const struct instruction_case *test) {
    if (test->recorded[0] == '#')
        return strtoull(test->recorded + 1, NULL, 16) == case_digest(test);
    size_t wrong = 0;
    char *next = (char *)test->recorded;
    for (size_t point = 0; point < test->points; point++) {
        uint64_t wanted = strtoull(next, &next, 16);
        if (is_close(test, test->results[point], wanted) || wrong++ >= 4)
            continue;
        for (size_t i = 0; i < test->input_count; i++)
            print_error("  %" PRIx64, test->arguments[point][i]);
        print_error(" gives %" PRIx64 ", not %" PRIx64 "\n", test->results[point], wanted);
    }
    return !wrong;
}

/* A form that the compiler leaves to the interpreter must not take others with it. */
static size_t batch_at(const struct list *lines, size_t first) {
    size_t count = 0;
    while (count < CASE_MAX_BATCH && first + count < lines->count &&
           !strstr(lines->items[first + count], "alloca"))
        count++;
    return count ? count : 1;
}

static void every_form_agrees_with_the_gpu(void **state) {
    (void)state;
    CUcontext context;
    assert_int_equal(cuInit(0), CUDA_SUCCESS);
    assert_int_equal(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    assert_int_equal(cuCtxSetCurrent(context), CUDA_SUCCESS);
    struct arena arena = {0};
    struct list lines = split(&arena, os_read_file(&arena, recording, 64 << 20, NULL), "\r\n");
    assert_true(lines.count > 0);
    static struct instruction_case tests[CASE_MAX_BATCH];
    size_t wrong = 0;
    for (size_t first = 0, count = 0; first < lines.count; first += count) {
        count = batch_at(&lines, first);
        for (size_t i = 0; i < count; i++)
            assert_true(case_read(lines.items[first + i], &tests[i]) && tests[i].recorded);
        int status = case_run(tests, count);
        for (size_t i = 0; i < count; i++)
            if (status || !agrees(&tests[i])) {
                print_error("differs (status %d): %s\n", status, tests[i].ptx);
                wrong++;
            }
    }
    arena_free(&arena);
    assert_int_equal(wrong, 0);
}

int main(int argc, char **argv) {
    recording = argc > 1 ? argv[1] : RECORDING;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_form_agrees_with_the_gpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
