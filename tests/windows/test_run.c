/* "The specified procedure could not be found", explained and cured. */
#include "os/files.h"
#include "support/system.h"

#include <string.h>

static void copy(const char *from, const char *to) {
    size_t size = 0;
    const char *bytes = os_read_file(&test_arena, from, 128 << 20, &size);
    assert_non_null(bytes);
    write_bytes(to, bytes, size);
}

static void install_program_and_old_runtime(const char *directory) {
    copy(PROGRAMS_DIR "/unchanged.exe", "app/unchanged.exe");
    put_as("cudart-12.0", format("%s/cudart64_12.dll", directory), "version=12000");
    set("PATH", format("%s;%s;Z:%s", absolute("old"), absolute("cuda"), BIN_DIR));
    set("SHIM_SEARCH", NULL);
    set("SHIM_CUDA_PATH", NULL);
}

static void missing_procedure_is_explained_and_runs_on_a_runtime_that_has_it(void **state) {
    (void)state;
    install_program_and_old_runtime("old");
    put("cuda", "nvcuda.dll", "");
    put_as("cudart-12.9", "cuda/cudart64_12.dll", "");
    assert_int_not_equal(shell("app\\unchanged").status, 0);
    json_t *report = probe("check app\\unchanged.exe");
    assert_contains(text_at(report, ""), "procedure-not-found");
    assert_contains(text_at(report, ""), "cudaGraphGetEdges_v2");
    assert_contains(text_at(report, ""), absolute("old/cudart64_12.dll"));

    set("SHIM_CUDA_PATH", "driver");
    put("driver", "nvcuda.dll", "");
    struct outcome cured = shell("shimprobe run -- app\\unchanged");
    assert_string_equal(cured.out, "count 0 1, edges 0 7\n");
    assert_string_equal(cured.err, "");
    assert_int_equal(cured.status, 0);
}

static void without_a_driver_it_runs_on_the_cpu_with_its_arguments_and_status(void **state) {
    (void)state;
    install_program_and_old_runtime("old");
    struct outcome cured =
        shell("shimprobe run -- app\\unchanged 42 \"a b\\\\\" \"\" q\\\"q c:\\d\\ &|%%PATH%%");
    assert_string_equal(cured.out, "count 0 1, edges 0 0\n[a b\\][][q\"q][c:\\d\\][&|%PATH%]");
    assert_contains(cured.err, "running on the CPU");
    assert_null(strstr(cured.err, "drop-in"));
    assert_int_equal(cured.status, 42);
}

static void dll_beside_the_program_is_named_and_a_drop_in_can_replace_it(void **state) {
    (void)state;
    install_program_and_old_runtime("app");
    put("cuda", "nvcuda.dll", "");
    put_as("cudart-12.9", "cuda/cudart64_12.dll", "");
    struct outcome beyond_reach = shell("shimprobe run -- app\\unchanged");
    assert_contains(beyond_reach.err, "app/cudart64_12.dll: lies beside the program");
    assert_int_not_equal(beyond_reach.status, 0);

    copy(LIB_DIR "/cudashim/drop-in/cudart64_12.dll", "app/cudart64_12.dll");
    copy(BIN_DIR "/cudashim.dll", "app/cudashim.dll");
    copy(LIB_DIR "/cudashim/trial.exe", "app/cudashim/trial.exe");
    set("PATH", absolute("cuda"));
    struct outcome cured = shell("app\\unchanged");
    assert_string_equal(cured.out, "count 0 1, edges 0 7\n");
    assert_string_equal(cured.err, "");
}

static void commands_that_cannot_run_are_refused(void **state) {
    (void)state;
    set("SHIM_BACKEND", "cpu");
    assert_int_equal(shell("shimprobe run -- absent").status, 127);
    write_file("script.bat", "echo ran > ran");
    assert_int_equal(shell("shimprobe run -- script.bat").status, 126);
    assert_false(os_exists("ran"));
    assert_contains(output_of("shimprobe run --print-env"), "lib\\cudashim\\drop-in;");
}

static void self_test_passes_on_the_cpu(void **state) {
    (void)state;
    assert_string_equal(text_at(parse_json(output_of("shimprobe selftest --json")), "backend"), "cpu");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(missing_procedure_is_explained_and_runs_on_a_runtime_that_has_it),
        MACHINE_TEST(without_a_driver_it_runs_on_the_cpu_with_its_arguments_and_status),
        MACHINE_TEST(dll_beside_the_program_is_named_and_a_drop_in_can_replace_it),
        MACHINE_TEST(commands_that_cannot_run_are_refused),
        MACHINE_TEST(self_test_passes_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
