/* dlclose of a plugin that used the shim. The two plugins differ in one byte of a kernel, so the second takes
 * the first one's addresses. */
#include "support/machine.h"

#include <stdlib.h>
#include <string.h>

#define ONE HARDENING_DIR "/libplugin_1.so"
#define TWO HARDENING_DIR "/libplugin_2.so"

static const char *host(const char *steps, size_t right_answers) {
    set("PATH", HARDENING_DIR ":/usr/bin:/bin");
    const char *output = output_of("SHIM_CPU_THREADS=${SHIM_CPU_THREADS:-3} plugin_host %s", steps);
    if (strstr(output, "error") || occurrences(output, ": right\n") != right_answers)
        fail_msg("%s", output);
    return output;
}

static void next_plugin_at_the_same_address_gets_its_own_kernel(void **state) {
    (void)state;
    host(ONE " kernel graph close " TWO " kernel graph close " ONE " kernel", 5);
    set("SHIM_KERNELS", "compile");
    host(ONE " kernel close " TWO " kernel close " ONE " kernel", 3);
}

static void threads_and_forks_outlive_the_plugin(void **state) {
    (void)state;
    host(ONE " thread:gemm convolution kernel close fork end-thread " TWO " gemm close", 4);
}

static void kernel_may_still_be_running(void **state) {
    (void)state;
    host(ONE " abandon close " TWO " kernel abandon close", 3);
}

static void plugin_that_never_called_leaves_nothing_to_replay(void **state) {
    (void)state;
    put_all("cuda");
    set("FAKE_TRACE", "trace");
    host(ONE " close " TWO " launch handles close fork", 2);
    assert_int_equal(occurrences(read_file("trace", NULL), "plugin_host register\n"), 1);
    assert_int_equal(occurrences(read_file("trace", NULL), "plugin_host unregister\n"), 1);
}

static void rounds_do_not_add_up(void **state) {
    (void)state;
#ifdef CUDASHIM_SANITIZED
    skip(); /* Its allocator keeps no such count. */
#endif
    enum { ROUNDS = 50, SETTLING = 10, BYTES_OF_NOISE = 16 };
    set("SHIM_CPU_THREADS", "1"); /* Each worker takes memory whenever it first joins in. */
    set("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    const char *output =
        host(format("$(yes " ONE " version kernel close heap | head -n %d)", SETTLING + ROUNDS),
             SETTLING + ROUNDS);
    long heap[SETTLING + ROUNDS];
    for (int round = 0; round < SETTLING + ROUNDS; round++)
        heap[round] = strtol(output = strstr(output, "heap: ") + strlen("heap: "), NULL, 10);
    assert_in_range(heap[SETTLING + ROUNDS - 1], 1, heap[SETTLING] + ROUNDS * BYTES_OF_NOISE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(next_plugin_at_the_same_address_gets_its_own_kernel),
        MACHINE_TEST(threads_and_forks_outlive_the_plugin),
        MACHINE_TEST(kernel_may_still_be_running),
        MACHINE_TEST(plugin_that_never_called_leaves_nothing_to_replay),
        MACHINE_TEST(rounds_do_not_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
