/* Trampolines, registration and bridges under the Win64 calling convention and Windows' loader lock. */
#include "support/system.h"

static void arguments_survive_the_resolver_and_the_stack_unwinds(void **state) {
    (void)state;
    const char *round = "1 2 3 4 5.5 6.25\nN 1 2 3.5 4.5 5 0 7 8.5 9.5 0 11\n"
                        "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 68 22\n1 2 3, 4 5 6, 7 0\n";
    put_all("cuda");
    assert_string_equal(output_of("host arguments"), format("%s%s", round, round));
    assert_string_equal(output_of("guest state"), "kept 1 0\n");
    assert_string_equal(output_of("guest unwind"), "unwound 1\n");
}

static void first_calls_may_race_and_come_under_the_loaders_lock(void **state) {
    (void)state;
    put("cuda", "nvcuda.dll", "");
    put("cuda", "cudart64_13.dll", "dlopen_in_register=1");
    output_of("host plugin launch plugin"); /* with the cache cold, so that helpers start under the lock */
    output_of("host threads");
    output_of("host plugin-at-once");
    set("PLUGIN_IS_SLOW", "1");
    output_of("host plugin-first");
}

static void generations_are_bridged(void **state) {
    (void)state;
    put("cuda", "nvcuda.dll", "");
    put("cuda", "cudart64_12.dll", "");
    struct outcome host = shell("guest attributes");
    assert_string_equal(host.out, "attributes 0 56\n");
    assert_contains(host.err, "[bridged]");
    put_all("cuda");
    assert_contains(output_of("host_of_10_0 launch arguments"), " 19 20 -1 22\n");
}

static void refusals_return_as_the_function_would(void **state) {
    (void)state;
    set("SHIM_BACKEND", "gpu");
    assert_string_equal(output_of("guest nans"), "nans 1\n");
    assert_string_equal(output_of("client count legacy last"),
                        "count 35 0\nlegacy nan 1\nlast cudaErrorInsufficientDriver\n");
}

static void each_module_gets_the_generation_and_minor_of_its_headers(void **state) {
    (void)state;
#ifndef HAS_OLDER_HEADERS
    skip();
#endif
    set("SHIM_BACKEND", "cpu");
    assert_string_equal(output_of("generation"), "1 32 1\n1 32 1\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(arguments_survive_the_resolver_and_the_stack_unwinds),
        MACHINE_TEST(first_calls_may_race_and_come_under_the_loaders_lock),
        MACHINE_TEST(generations_are_bridged),
        MACHINE_TEST(refusals_return_as_the_function_would),
        MACHINE_TEST(each_module_gets_the_generation_and_minor_of_its_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
