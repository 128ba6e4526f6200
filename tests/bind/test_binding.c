/* First calls at awkward moments, and calls that cannot be served. */
#include "support/machine.h"

static void loading_the_shim_touches_nothing(void **state) {
    (void)state;
    put_all("cuda");
    output_of("FAKE_TRACE=trace host");
    assert_string_equal(read_file("trace", NULL), "");
    assert_int_equal(occurrences(output_of("client maps"), "/libcu"), 1);
    output_of("FAKE_TRACE=trace SHIM_BACKEND=cpu client count cublas cudnn report");
    assert_string_equal(read_file("trace", NULL), "");
}

static void each_library_loads_at_its_own_first_call(void **state) {
    (void)state;
    put_all("cuda");
    const char *maps = output_of("client count maps");
    assert_contains(maps, "libcudart.so.13");
    assert_int_equal(
        occurrences(maps, "libcublas") + occurrences(maps, "libcudnn") + occurrences(maps, "_cpu"), 0);
}

static void threads_race_for_the_first_call(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudart.so.13", "load_milliseconds=20");
    for (int round = 0; round < 5; round++) {
        write_file("trace", "");
        output_of("FAKE_TRACE=trace host threads");
        assert_int_equal(occurrences(read_file("trace", NULL), "host register"), 1);
    }
}

static void constructor_calls_cuda_beside_the_first_call(void **state) {
    (void)state;
    put_all("cuda");
    output_of("PLUGIN_IS_SLOW=1 timeout 60 host plugin-first");
    for (int round = 0; round < 10; round++)
        output_of("timeout 60 host plugin-at-once");
    put("cuda", "libcudart.so.13", "dlopen_in_register=1");
    output_of("timeout 60 host plugin-in-replay");
}

static void modules_come_and_go_before_and_after_first_use(void **state) {
    (void)state;
    put_all("cuda");
    output_of("FAKE_TRACE=trace host plugin launch plugin plugin launch");
    assert_int_equal(occurrences(read_file("trace", NULL), "host register"), 4);
    assert_int_equal(occurrences(read_file("trace", NULL), "host unregister"), 4);
}

static void first_call_from_a_destructor(void **state) {
    (void)state;
    put_all("cuda");
    set("CALL_FROM_DESTRUCTOR", "1");
    assert_string_equal(output_of("host"), "destructor 0\n");
    assert_string_equal(output_of("host launch"), "destructor 0\n");
    assert_string_equal(output_of("SHIM_BACKEND=cpu host"), "destructor 0\n");
}

static void every_argument_survives_an_unbound_slot(void **state) {
    (void)state;
    static const char once[] =
        "1 2 3 4 5.5 6.25\nN 1 2 3.5 4.5 5 0 7 8.5 9.5 0 11\n"
        "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 68 22\n1 2 3, 4 5 6, 7 0\n";
    put_all("cuda");
    set("SHIM_LOG", "debug"); /* so that the resolver does a lot with the registers */
    assert_string_equal(output_of("host arguments"), format("%s%s", once, once));
}

/* R37 */
static void asking_leaves_the_program_free_to_fork(void **state) {
    (void)state;
    put_all("cuda");
    assert_string_equal(output_of("client fork count"), "count 0 1\n");
    struct outcome host =
        shell("client version cudnn-version backend path report last fork count cublas cudnn");
    assert_contains(host.out, "version 0 13000\ncudnn-version 91900\nbackend gpu\n");
    assert_contains(host.out, "count 0 1\ncublas 0\ncudnn 0\n");
    assert_int_equal(occurrences(host.err, "[fork-after-init]"), 0);
}

static void child_of_a_started_program_hears_why_it_fails(void **state) {
    (void)state;
    put_all("cuda");
    struct outcome host = shell("client count fork count count");
    assert_string_equal(host.out, "count 0 1\ncount 3 0\ncount 3 0\n");
    assert_int_equal(occurrences(host.err, "[fork-after-init]"), 1);
    assert_string_equal(output_of("SHIM_BACKEND=cpu client count fork count cublas"),
                        "count 0 1\ncount 0 1\ncublas 0\n");
}

static void missing_function_fails_alone_with_one_diagnostic(void **state) {
    (void)state;
    put_all("cuda");
    struct outcome host = shell("client rare rare last last count legacy");
    assert_string_equal(
        host.out,
        "rare 801\nrare 801\nlast cudaErrorNotSupported\nlast cudaSuccess\ncount 0 1\nlegacy nan 15\n");
    assert_int_equal(occurrences(host.err, "cudaIpcCloseMemHandle is not in"), 1);
    host = shell("SHIM_BACKEND=cpu client rare rare last");
    assert_string_equal(host.out, "rare 801\nrare 801\nlast cudaErrorNotSupported\n");
    assert_int_equal(occurrences(host.err, "cudashim:"), 1);
    assert_contains(host.err, "[cpu-unsupported]\n  cudaIpcCloseMemHandle");
}

static void gpu_or_nothing_returns_the_librarys_own_errors(void **state) {
    (void)state;
    set("SHIM_BACKEND", "gpu");
    put("cuda", "libcudart.so.13", "");
    assert_string_equal(
        output_of("client count last cublas cudnn init backend"),
        "count 35 0\nlast cudaErrorInsufficientDriver\ncublas 1\ncudnn 1001\ninit 100\nbackend none\n");
    put("cuda", "libcuda.so.1", "init=802");
    assert_string_equal(output_of("client count init"), "count 802 0\ninit 802\n");
    put("cuda", "libcuda.so.1", "");
    assert_string_equal(output_of("client count cudnn"), "count 0 1\ncudnn 1001\n");
}

static void uncovered_library_means_no_device(void **state) {
    (void)state;
    put("cuda", "libcufft.so.12", "");
    set("SHIM_CUDA_PATH", NULL);
    struct outcome host = shell("client load:cuda/libcufft.so.12 count backend");
    assert_string_equal(host.out, "count 100 0\nbackend none\n");
    assert_contains(host.err, "libcufft.so.12 is loaded and has no CPU path");
    assert_string_equal(output_of("SHIM_BACKEND=cpu client load:cuda/libcufft.so.12 count"), "count 0 1\n");
}

static void log_levels_and_the_callback(void **state) {
    (void)state;
    put_all("cuda");
    assert_contains(shell("SHIM_LOG=info client count").err, "cudart: /");
    assert_contains(shell("SHIM_LOG=debug client count").err, "bound cudaGetDeviceCount");
    put("cuda", "libcuda.so.1", "version=12000");
    assert_int_equal(occurrences(shell("client count cublas cudnn").err, "\n"), 3);
    assert_string_equal(shell("SHIM_LOG=off client count rare").err, "");
    struct outcome host = shell("client listen count");
    assert_string_equal(host.out, "heard 1 driver-too-old cudashim: 2\ncount 0 1\n");
    assert_string_equal(host.err, "");
}

static void settings_as_calls(void **state) {
    (void)state;
    put_all("cuda");
    assert_string_equal(
        output_of("SHIM_BACKEND=gpu client SHIM_BACKEND=cpu SHIM_OTHER=1 SHIM_LOG=loud path SHIM_LOG=off"),
        "set 0\nset 1\nset 2\npath none\nset 3\n");
}

static void fork_waits_for_another_threads_first_call(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudart.so.13", "load_milliseconds=200");
    set("TSAN_OPTIONS", "report_thread_leaks=0"); /* The child cannot join its parent's thread. */
    output_of("timeout 60 host fork-in-load");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(loading_the_shim_touches_nothing),
        MACHINE_TEST(each_library_loads_at_its_own_first_call),
        MACHINE_TEST(threads_race_for_the_first_call),
        MACHINE_TEST(constructor_calls_cuda_beside_the_first_call),
        MACHINE_TEST(modules_come_and_go_before_and_after_first_use),
        MACHINE_TEST(first_call_from_a_destructor),
        MACHINE_TEST(every_argument_survives_an_unbound_slot),
        MACHINE_TEST(asking_leaves_the_program_free_to_fork),
        MACHINE_TEST(child_of_a_started_program_hears_why_it_fails),
        MACHINE_TEST(missing_function_fails_alone_with_one_diagnostic),
        MACHINE_TEST(gpu_or_nothing_returns_the_librarys_own_errors),
        MACHINE_TEST(uncovered_library_means_no_device),
        MACHINE_TEST(log_levels_and_the_callback),
        MACHINE_TEST(settings_as_calls),
        MACHINE_TEST(fork_waits_for_another_threads_first_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
