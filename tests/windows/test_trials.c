/* Bad DLLs cost the host nothing but its GPU. */
#include "os/files.h"
#include "support/system.h"

#include <string.h>

static void whole_install_is_used_in_silence_and_tried_once(void **state) {
    (void)state;
    put_all("cuda");
    struct outcome cold = shell("client count cublas cudnn backend");
    assert_string_equal(cold.out, "count 0 1\ncublas 0\ncudnn 0\nbackend gpu\n");
    assert_string_equal(cold.err, "");
    set("FAKE_TRACE", "trace");
    assert_string_equal(output_of("client count cublas cudnn backend"), cold.out);
    assert_contains(read_file("trace", NULL), "client cudnnCreate");
    assert_int_equal(occurrences(read_file("trace", NULL), "trial"), 0);
    assert_contains(output_of("shimprobe"), absolute("cuda/cudnn64_9.dll"));
}

static void runtime_that_dies_or_hangs_is_passed_over(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"abort_in_load=1", "trial-crashed", "It said: "},
        {"exit_in_cudaGetDeviceCount=1", "trial-crashed", "(exit status 0) during cudaGetDeviceCount"},
        {"fault_in_cudaGetDeviceCount=1", "trial-crashed", "(exception 0xC0000005)"},
        {"hang_in_load=1", "trial-timeout", "more than 2 s in the loading of cudart64_13.dll"},
    };
    put("cuda", "nvcuda.dll", "");
    for (size_t i = 0; i < COUNT(rows); i++) {
        put("cuda", "cudart64_13.dll", rows[i][0]);
        set("SHIM_TRIAL_SECONDS", strstr(rows[i][0], "hang") ? "2" : NULL);
        struct outcome host = shell("client count backend");
        assert_string_equal(host.out, "count 0 1\nbackend cpu\n");
        assert_contains(host.err, rows[i][1]);
        assert_contains(host.err, rows[i][2]);
    }
}

static void bad_files_are_refused_unloaded(void **state) {
    (void)state;
    size_t size = 0;
    put("cuda", "nvcuda.dll", "");
    put_as("cudart64_12.dll", "cuda/cudart64_13.dll", "");
    const char *bytes = read_file("cuda/cudart64_13.dll", &size);
    write_bytes("cuda/cudart64_110.dll", bytes, 2000);
    write_file("cuda/cudart64_102.dll", "<html>404</html>");
    put("cuda", "cublas64_13.dll", "");
    put_cudnn("cuda", 9, "");
    os_remove_file("cuda/cudnn_cnn64_9.dll");
    json_t *report = probe("");
    assert_diagnosed(report, "misnamed-file", "calls itself cudart64_12.dll");
    assert_diagnosed(report, "truncated-file", "cudart64_110.dll has 2000 bytes");
    assert_diagnosed(report, "damaged-file", "cudart64_102.dll is not a PE file");
    assert_contains(text_at(report, "diagnostics"), "needs cublasLt64_13.dll, which is not beside it");
    assert_contains(text_at(report, "diagnostics"), "needs cudnn_cnn64_9.dll, which is not beside it");
    assert_string_equal(text_at(report, "backend"), "mixed");
}

static void parts_are_not_borrowed_from_path(void **state) {
    (void)state;
    put_all("cuda");
    put_cudnn("other", 9, "version=90100");
    set("PATH", format("%s;Z:%s;Z:%s", absolute("other"), BIN_DIR, PROGRAMS_DIR));
    assert_string_equal(output_of("client cudnn cudnn-version backend"),
                        "cudnn 0\ncudnn-version 91900\nbackend gpu\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(whole_install_is_used_in_silence_and_tried_once),
        MACHINE_TEST(runtime_that_dies_or_hangs_is_passed_over),
        MACHINE_TEST(bad_files_are_refused_unloaded),
        MACHINE_TEST(parts_are_not_borrowed_from_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
