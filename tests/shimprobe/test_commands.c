/* The command line, the bare command, selftest and run. */
#include "support/machine.h"

#include <string.h>

static void wrong_usage_is_status_2_with_a_reason(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"--bogus", "no such option"},
        {"explain", "no such command"},
        {"--cuda 9", "--cuda takes"},
        {"--cuda 12.x", "--cuda takes"},
        {"--cudnn", "needs a value"},
        {"--root missing", "needs a directory"},
        {"check", "number of arguments"},
        {"diff a", "number of arguments"},
        {"run", "a command"},
        {"selftest --cuda 12", "mean nothing"},
        {"check missing", "No such file"},
        {"> /dev/full", "cannot write"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct outcome outcome = shell("shimprobe %s", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.err, cases[i][1]);
    }
    assert_contains(output_of("shimprobe --help"), "shimprobe check");
}

static void verdict_comes_first_and_fits_a_screen(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "version=12040 gpus=8");
    for (int i = 0; i < 9; i++)
        put(format("cuda/targets/%d/lib", i), "libcudart.so.13", "");
    struct outcome brief = shell("shimprobe");
    assert_int_equal(brief.status, 1);
    assert_true(starts_with(
        brief.out,
        "A program built for CUDA 13 and cuDNN 9 runs on the CPU.\n\nerror: the NVIDIA driver is too old"));
    assert_contains(brief.out, "and 7 more");
    assert_in_range(occurrences(brief.out, "\n"), 10, 24);
    assert_int_equal(occurrences(shell("shimprobe -v").out, "rejected"), 9);
}

static void colour_only_on_a_terminal_that_wants_it(void **state) {
    (void)state;
    assert_null(strchr(shell("shimprobe").out, '\033'));
    assert_contains(shell("script -qc shimprobe /dev/null").out, "\033[1;33mA program");
    assert_null(strchr(shell("NO_COLOR=1 script -qc shimprobe /dev/null").out, '\033'));
}

static void selftest_checks_numbers_and_can_fail(void **state) {
    (void)state;
    json_t *result = parse_json(output_of("shimprobe selftest --json"));
    assert_string_equal(
        text_at(result, "tests.2"),
        "{\"name\": \"convolution\", \"backend\": \"cpu\", \"passed\": true, \"problem\": null}");
    put_all("cuda");
    struct outcome outcome = shell("shimprobe selftest");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.out, "cudaMemcpy gave 801");
}

static void completion_offers_commands_and_versions(void **state) {
    (void)state;
    static const char complete[] =
        "bash -c '. " SOURCE_DIR "/tools/shimprobe/completion.bash; COMP_WORDS=(shimprobe %s); "
        "COMP_CWORD=%d; _shimprobe; echo ${COMPREPLY[*]}'";
    assert_string_equal(output_of(complete, "ch", 1), "check\n");
    assert_string_equal(output_of(complete, "--cuda 10", 2), "10.0 10.1 10.2\n");
}

/* An audit module cannot bring a sanitizer's runtime with it. */
static void need_plain_build(void) {
#ifdef CUDASHIM_SANITIZED
    skip();
#endif
}

#define CUDA10_OUTPUT                                                                                        \
    "status 0, version 10020, there and back, properties agree, guard intact, a bad device gives 101\n"

static void run_cures_a_program_and_its_children(void **state) {
    (void)state;
    need_plain_build();
    assert_contains(shell("cuda10").err, "libcudart.so.10.2: cannot open shared object file");
    assert_string_equal(output_of("shimprobe run -- cuda10"), CUDA10_OUTPUT);
    assert_string_equal(output_of("shimprobe run shimprobe run sh -c 'cd /; cuda10'"), CUDA10_OUTPUT);
    assert_string_equal(output_of("env $(shimprobe run --print-env) cuda10"), CUDA10_OUTPUT);
    assert_int_equal(shell("shimprobe run -- sh -c 'exit 42'").status, 42);
    assert_int_equal(shell("shimprobe run -- no-such-program").status, 127);
}

static void run_beats_rpath(void **state) {
    (void)state;
    need_plain_build();
    output_of("cp " PROGRAMS_DIR "/cuda10 .");
    put_as("libcudart.so.10.0", "rpath/libcudart.so.10.2", "");
    assert_contains(shell("./cuda10").err, "version `libcudart.so.10.2' not found");
    assert_string_equal(output_of("shimprobe run -- ./cuda10"), CUDA10_OUTPUT);
}

static void run_goes_straight_to_an_exact_match(void **state) {
    (void)state;
    need_plain_build();
    put("cuda", "libcuda.so.1", "");
    put("cuda", "libcudart.so.12", "version=12040");
    const char *exact = format("12040 from %s\n", absolute("cuda/libcudart.so.12"));
    struct outcome outcome = shell("shimprobe run -- by_name libcudart.so.12");
    assert_string_equal(outcome.out, exact);
    assert_string_equal(outcome.err, "");
    assert_contains(shell("SHIM_BACKEND=gpuu shimprobe run -- by_name libcudart.so.12").err, "[bad-setting]");
    assert_string_equal(output_of("shimprobe run -- by_name /gone/libcudart.so.12.4.127"), exact);
    outcome = shell("shimprobe run -- by_name libcudart.so.11.0");
    assert_contains(outcome.out, "11080 from " LIB_DIR "/cudashim/drop-in/libcudart.so.11.0");
    assert_contains(outcome.err, "[bridged]");
    put("cuda", "libcuda.so.1", "init=100");
    assert_contains(output_of("shimprobe run -- by_name libcudart.so.12"), "/drop-in/libcudart.so.12");
}

static void run_brings_a_librarys_own_parts(void **state) {
    (void)state;
    need_plain_build();
    if (is_emulated())
        skip(); /* This Python would load this machine's own libraries. */
    put_all("cuda");
    put_cudnn("other", 9, "version=91002");
    put_as("lt-lacking-a-symbol", "other/libcublasLt.so.13", "");
    set("LD_LIBRARY_PATH", absolute("other"));
    assert_string_equal(output_of("shimprobe run -- /usr/bin/env python3 -c 'from ctypes import CDLL; "
                                  "print(CDLL(\"libcudnn.so.9\").cudnnGetVersion(), "
                                  "CDLL(\"libcublas.so.13\").cublasGetCudartVersion())'"),
                        "91900 13000\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(wrong_usage_is_status_2_with_a_reason),
        MACHINE_TEST(verdict_comes_first_and_fits_a_screen),
        MACHINE_TEST(colour_only_on_a_terminal_that_wants_it),
        MACHINE_TEST(selftest_checks_numbers_and_can_fail),
        MACHINE_TEST(completion_offers_commands_and_versions),
        MACHINE_TEST(run_cures_a_program_and_its_children),
        MACHINE_TEST(run_beats_rpath),
        MACHINE_TEST(run_goes_straight_to_an_exact_match),
        MACHINE_TEST(run_brings_a_librarys_own_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
