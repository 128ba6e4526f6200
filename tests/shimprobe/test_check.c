#include "support/machine.h"

#include <string.h>
#include <unistd.h>

static json_t *check(const char *arguments, int status) {
    struct outcome outcome = shell("shimprobe check --json %s", arguments);
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, status);
    return parse_json(outcome.out);
}

static void zip(const char *archive, const char *members) {
    output_of("python3 -m zipfile -c %s %s", archive, members);
}

static void healthy_program_loads(void **state) {
    (void)state;
    json_t *answer = check(PROGRAMS_DIR "/by_name", 0);
    assert_string_equal(text_at(answer, "files.0.loads"), "true");
    assert_string_equal(text_at(answer, "diagnostics"), "[]");
    assert_contains(text_at(answer, "files.0.needs"), "libc.so.6");
}

static void missing_cuda_is_named_and_run_would_cure_it(void **state) {
    (void)state;
    json_t *answer = check(PROGRAMS_DIR "/cuda10", 1);
    assert_diagnosed(answer, "needed-not-found", "libcudart.so.10.2, needed by " PROGRAMS_DIR "/cuda10");
    assert_string_equal(text_at(answer, "files.0.run_would_cure"), "true");
    assert_string_equal(text_at(answer, "files.0.unserved_imports"), "[]");
    put_all("cuda"); /* The fake has neither of these. */
    assert_contains(text_at(check(PROGRAMS_DIR "/cuda10", 1), "files.0.unserved_imports"), "cudaMemcpy");
    assert_contains(shell("shimprobe check " PROGRAMS_DIR "/cuda10").out, "cudaSetDevice");
}

static void the_fix_installs_the_very_library(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"libcudnn.so.7", "cudnn=7"},
        {"libcudnn.so.8", "'nvidia-cudnn-cu12>=8.0,<9'"},
        {"libcudnn.so.8 -l:libcudart.so.11.0", "'nvidia-cudnn-cu11>=8.0,<9'"},
        {"libcudnn.so.9", "'nvidia-cudnn-cu13>=9.0,<10'"},
        {"libcurand.so.10.0", "cudatoolkit=10.0"},
        {"libcurand.so.10 -l:libcudart.so.12", "nvidia-curand-cu12"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        output_of("cc -shared -nostdlib -Wl,--no-as-needed -L" LIB_DIR "/cudashim/drop-in -l:%s -o a.so",
                  cases[i][0]);
        assert_contains(shell("shimprobe check --root . a.so").out, cases[i][1]);
    }
}

static void chain_versions_and_symbols(void **state) {
    (void)state;
    set("LD_LIBRARY_PATH", absolute("lib"));
    put_as("cudnn8-needing-cublas", "top.so", "");
    put("lib", "libcublas.so.12", "");
    assert_diagnosed(check("top.so", 1), "needed-not-found",
                     format("needed by %s, is nowhere that the loader looks. That is needed by %s.",
                            absolute("lib/libcublas.so.12"), absolute("top.so")));
    put_as("libcublasLt.so.13", "lib/libcublasLt.so.12", "");
    assert_diagnosed(check("top.so", 1), "needed-version-missing", "needs version libcublasLt.so.12");
    put("lib", "libcublasLt.so.12", "");
    check("top.so", 0);
    output_of("truncate -s 5000 lib/libcublasLt.so.12");
    assert_diagnosed(check("top.so", 1), "truncated-file", "libcublasLt.so.12");

    put_as("cudnn7-needing-nvrtc", "top.so", "");
    put_as("old-nvrtc", "lib/libnvrtc.so", "");
    json_t *answer = check("top.so", 1);
    assert_diagnosed(answer, "needed-symbol-missing", "imports fake_part_behaviour");
    assert_string_equal(text_at(answer, "files.0.run_would_cure"), "false");
}

static void the_file_is_never_executed(void **state) {
    (void)state;
    put_all("cuda");
    output_of("cp " PROGRAMS_DIR "/cuda10 .");
    shell("FAKE_TRACE=trace shimprobe check cuda10 cuda/libcuda.so.1 cuda/libcudart.so.13");
    assert_string_equal(read_file("trace", NULL), "");
    /* Nor as something that a candidate needs. */
    output_of("rm cuda/libcudnn*");
    put_as("cudnn7-needing-nvrtc", "cuda/libcudnn.so.7", "");
    put("other", "libnvrtc.so", "exit_in_load=1");
    set("LD_LIBRARY_PATH", absolute("other"));
    write_file("a.c", "int cudnnCreate(void *); int f(void) { return cudnnCreate(0); }");
    output_of("cc -shared -fPIC a.c cuda/libcudnn.so.7 -o a.so && FAKE_TRACE=trace shimprobe check a.so "
              "other/libnvrtc.so; true");
    assert_int_equal(occurrences(read_file("trace", NULL), "exiting"), 0);
}

static void jars_and_wheels_are_read_in_place(void **state) {
    (void)state;
    put("linux", "libcublas.so.12", "");
    write_file("linux/Main.class", "code");
    zip("inner.jar", "linux");
    zip("app.jar", "inner.jar");
    assert_diagnosed(check("app.jar", 1), "needed-not-found",
                     "libcublasLt.so.12, needed by app.jar!inner.jar!linux/libcublas.so.12");
    put("linux", "libcublasLt.so.12", "");
    output_of("printf '\\177ELF\\1\\1\\1%%057d' 0 > linux/lib32.so");
    zip("app.whl", "linux");
    assert_contains(text_at(check("app.whl", 0), "files.0.needs"), "app.whl!linux/libcublasLt.so.12");
    zip("foreign.jar", "linux/lib32.so");
    assert_diagnosed(check("foreign.jar", 1), "wrong-architecture", "foreign.jar");
}

static void bad_archives_are_refused(void **state) {
    (void)state;
    output_of("printf '\\177ELF' > big.so && truncate -s 60M big.so");
    zip("bomb.jar", "big.so");
    put(".", "libcuda.so.1", "");
    zip("1.jar", "libcuda.so.1");
    zip("2.jar", "1.jar");
    zip("deep.jar", "2.jar");
    output_of("head -c 2000 1.jar > cut.jar && echo text > text.jar");
    static const char *const cases[][2] = {
        {"bomb", "zip bomb"}, {"deep", "nested"}, {"cut", "damaged"}, {"text", "not an ELF"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct outcome outcome = shell("shimprobe check %s.jar", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.err, cases[i][1]);
    }
}

static void earlier_runtime_bypasses_the_shim(void **state) {
    (void)state;
    write_file("a.c", "int cudaFree(void *); int f(void) { return cudaFree(0); }");
    output_of("cc -shared -fPIC a.c -Wl,--no-as-needed,-rpath," FAKES_DIR ":" LIB_DIR " -L" FAKES_DIR
              " -L" LIB_DIR " -l:libcudart.so.13 -lcudashim -o a.so");
    assert_diagnosed(check("a.so", 1), "shim-bypassed", "links libcudart.so.13 before the shim");
}

static void kernels_are_held_against_the_gpus(void **state) {
    (void)state;
    if (access(PROGRAMS_DIR "/kernels", X_OK) != 0)
        skip();
    json_t *answer = check(PROGRAMS_DIR "/kernels", 0);
    assert_contains(
        text_at(answer, "files.0.device_code.0"),
        "\"machine_code\": [\"sm_75\"], \"ptx\": [\"compute_75\"], \"kernels\": 1, \"kernels_for_cpu\": 1");
    assert_diagnosed(check(PROGRAMS_DIR "/kernels_without_ptx", 1), "kernel-no-ptx", "code=compute_75");
    assert_diagnosed(check(PROGRAMS_DIR "/kernels_static", 0), "shim-bypassed", "statically");
    put_all("cuda");
    assert_diagnosed(check(PROGRAMS_DIR "/kernels_without_ptx", 1), "no-kernel-image",
                     "sm_75 and no PTX; none of that runs on Fake GPU 0");
    put("cuda", "libcuda.so.1", "version=12040");
    assert_diagnosed(check(PROGRAMS_DIR "/kernels_static", 1), "ptx-too-new",
                     "this one goes up to CUDA 12.4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(healthy_program_loads),
        MACHINE_TEST(missing_cuda_is_named_and_run_would_cure_it),
        MACHINE_TEST(the_fix_installs_the_very_library),
        MACHINE_TEST(chain_versions_and_symbols),
        MACHINE_TEST(the_file_is_never_executed),
        MACHINE_TEST(jars_and_wheels_are_read_in_place),
        MACHINE_TEST(bad_archives_are_refused),
        MACHINE_TEST(earlier_runtime_bypasses_the_shim),
        MACHINE_TEST(kernels_are_held_against_the_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
