/* When kernels are compiled, with which LLVM, and what the host sees of it. */
#include "support/machine.h"

#include <string.h>

static struct outcome host(const char *steps) {
    set("SHIM_BACKEND", "cpu");
    set("SHIM_LOG", "info");
    struct outcome outcome = shell("%s %s | cat", KERNEL_HOST, steps);
    assert_contains(outcome.out, "done\n");
    assert_string_equal(outcome.err, "");
    return outcome;
}

static void a_short_program_never_meets_llvm(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    assert_null(strstr(host("short short short untouched").out, "kernel k"));
    assert_string_equal(output_of("find . -name loaded -o -name kernels"), "");
}

static void the_interpreter_can_be_asked_for(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    set("SHIM_KERNELS", "interpret");
    assert_null(strstr(host("long").out, "kernel k"));
    assert_string_equal(read_file("loaded", NULL), "");
}

static void await_end_of_helper(void) {
    output_of("p=$(cat loaded); for i in $(seq 600); do grep -qs '^State:.[^Z]' /proc/$p/status || exit 0; "
              "sleep 0.05;"
              " done; exit 1");
}

static void launches_go_on_while_llvm_works_and_it_ends_with_the_host(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    write_file("hang", "");
    assert_null(strstr(host("until-file=loaded long untouched").out, "kernel k"));
    await_end_of_helper();
}

static void a_module_may_be_unloaded_while_llvm_works(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    write_file("hang", "");
    host("until-file=loaded factor=5 short untouched");
    await_end_of_helper();
}

static void two_threads_have_one_helper_however_long_it_takes(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    set("SHIM_CPU_THREADS", "2");
    write_file("hang", "");
    host("until-file=loaded remove=loaded threads=32 long long long long");
    assert_string_equal(read_file("loaded", NULL), "");
}

static void a_daemon_starts_again_what_its_parent_left_unfinished(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    write_file("hang", "");
    assert_contains(
        host("until-file=loaded remove=loaded daemon until-file=loaded remove=hang until-decided").out,
        "it has no function LLVM");
}

static void a_failing_llvm_leaves_the_kernel_on_the_interpreter(void **state) {
    (void)state;
    set("SHIM_LLVM", FAKE_LLVM);
    const char *said = host("until-decided factor=5 until-decided untouched").out;
    assert_int_equal(occurrences(said, "[llvm-unusable]"), 1);
    assert_int_equal(occurrences(said, "stays on the interpreter"), 2);
    write_file("exit", "");
    assert_contains(host("until-decided short untouched").out, "LLVM failed: it exited");
    write_file("abort", "");
    set("SHIM_KERNELS", "compile");
    assert_contains(host("short untouched").out, "LLVM failed: LLVM ERROR: out of memory\n");
}

static void a_busy_kernel_is_compiled_and_leaves_no_trace(void **state) {
    (void)state;
    assert_contains(host("until-decided long untouched").out, "64x1x1 (just now)");
    assert_contains(host("ignore-children factor=5 until-decided short").out, "(just now)");
}

static void a_long_launch_changes_engine(void **state) {
    (void)state;
    host("until-decided");
    assert_contains(host("long").out, "(from the cache), from block ");
}

static void a_few_blocks_start_on_code_from_the_cache(void **state) {
    (void)state;
    host("until-decided");
    assert_contains(host("short").out, "(from the cache)\n");
}

static void each_shape_and_each_module_has_its_own_code(void **state) {
    (void)state;
    set("SHIM_KERNELS", "compile");
    const char *said = host("short threads=33 short threads=64 short factor=5 short factor=3 short").out;
    assert_int_equal(occurrences(said, "(just now)"), 3);
    assert_int_equal(occurrences(said, "(from the cache)"), 1);
}

static void a_plugin_may_launch_under_the_loaders_lock(void **state) {
    (void)state;
    assert_contains(host("plugin=" KERNEL_PLUGIN).out, "(just now)");
}

static void each_llvm_works_in_a_host_that_has_another(void **state) {
    (void)state;
    struct arena arena = {0};
    struct list llvms = split(&arena, INSTALLED_LLVMS, ":");
    assert_true(llvms.count > 0);
    set("SHIM_KERNELS", "compile");
    for (size_t i = 0; i < llvms.count; i++) {
        const char *own = llvms.items[(i + 1) % llvms.count];
        set("SHIM_LLVM", llvms.items[i]);
        assert_contains(host(format("llvm=%s short llvm=%s", own, own)).out,
                        format("compiled by LLVM %.2s for blocks of 64x1x1 (just now)",
                               strrchr(llvms.items[i], '-') + 1));
    }
    arena_free(&arena);
}

static void shimprobe_names_the_newest_whole_llvm(void **state) {
    (void)state;
    set("SHIM_BACKEND", "cpu");
    set("CONDA_PREFIX", absolute("conda"));
    output_of("mkdir -p conda/lib && cp " FAKE_LLVM " conda/lib && head -c 3000 " FAKE_LLVM
              " > conda/lib/libLLVM-100.so");
    json_t *report = probe("");
    assert_string_equal(text_at(report, "kernels.engine"), "compiler");
    assert_string_equal(text_at(report, "kernels.llvm"), absolute("conda/lib/libLLVM.so.99.1"));
    assert_string_equal(text_at(report, "kernels.version"), "99");
    assert_contains(shell("shimprobe").out, "LLVM 99 ");
    assert_string_equal(read_file("loaded", NULL), "");
}

static void shimprobe_names_the_package_that_is_missing(void **state) {
    (void)state;
    set("SHIM_BACKEND", "cpu");
    write_file("root/etc/debian_version", "12\n");
    json_t *report = probe("--root root");
    assert_string_equal(text_at(report, "kernels.engine"), "interpreter");
    assert_string_equal(text_at(report, "kernels.package"), "llvm-runtime");
    assert_contains(shell("shimprobe --root root").out, "the package llvm-runtime");
}

static void bad_settings_warn_once(void **state) {
    (void)state;
    set("SHIM_KERNELS", "compile,interpret");
    set("SHIM_LLVM", "/dev/null");
    const char *said = host("short short").out;
    assert_int_equal(occurrences(said, "SHIM_KERNELS=compile,interpret is ignored"), 1);
    assert_int_equal(occurrences(said, "SHIM_LLVM=/dev/null is ignored"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(a_short_program_never_meets_llvm),
        MACHINE_TEST(the_interpreter_can_be_asked_for),
        MACHINE_TEST(launches_go_on_while_llvm_works_and_it_ends_with_the_host),
        MACHINE_TEST(a_module_may_be_unloaded_while_llvm_works),
        MACHINE_TEST(two_threads_have_one_helper_however_long_it_takes),
        MACHINE_TEST(a_daemon_starts_again_what_its_parent_left_unfinished),
        MACHINE_TEST(a_failing_llvm_leaves_the_kernel_on_the_interpreter),
        MACHINE_TEST(a_busy_kernel_is_compiled_and_leaves_no_trace),
        MACHINE_TEST(a_long_launch_changes_engine),
        MACHINE_TEST(a_few_blocks_start_on_code_from_the_cache),
        MACHINE_TEST(each_shape_and_each_module_has_its_own_code),
        MACHINE_TEST(a_plugin_may_launch_under_the_loaders_lock),
        MACHINE_TEST(each_llvm_works_in_a_host_that_has_another),
        MACHINE_TEST(shimprobe_names_the_newest_whole_llvm),
        MACHINE_TEST(shimprobe_names_the_package_that_is_missing),
        MACHINE_TEST(bad_settings_warn_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
