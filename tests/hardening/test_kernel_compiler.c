/* Shortages, a full disk and kills around the kernel compiler and its cache. */
#include "hardening/sweep.h"

#include <string.h>

#define COMPILED "workload kernel"

static void need_llvm(void) {
    set("PATH", HARDENING_DIR ":/usr/bin:/bin");
    set("SHIM_BACKEND", "cpu");
    set("SHIM_CPU_THREADS", "1");
    set("SHIM_KERNELS", "compile");
    const char *log = shell("SHIM_LOG=info " COMPILED).err;
    if (!strstr(log, "kernel add: "))
        skip();
    assert_contains(log, "compiled by LLVM");
}

static void shortages_in_the_host(void **state) {
    (void)state;
    need_llvm();
    SWEEP(COMPILED, FAULT_ALLOCATION, .runs = 20);
    SWEEP(COMPILED, FAULT_OPEN, .is_cold = true, .runs = 3);
    SWEEP(COMPILED, FAULT_SPAWN, .is_cold = true);
}

/* LLVM aborts when it has no memory. */
static void shortages_in_the_helper(void **state) {
    (void)state;
    need_llvm();
    SWEEP(COMPILED, FAULT_ALLOCATION, .is_cold = true, .in_helpers = true, .runs = 2, .most_runs = 100);
    SWEEP(COMPILED, FAULT_OPEN, .is_cold = true, .in_helpers = true, .runs = 1);
    SWEEP(COMPILED, FAULT_SPAWN, .is_cold = true, .in_helpers = true);
}

static void writing_the_cache_is_cut_short(void **state) {
    (void)state;
    need_llvm();
    SWEEP(COMPILED, FAULT_FULL_DISK, .is_cold = true, .in_helpers = true, .runs = 2);
    SWEEP(COMPILED, FAULT_KILL, .is_cold = true, .in_helpers = true, .runs = 2);
}

/* The helper is left to whoever adopts orphans, and in a container that is often the host. */
static void host_that_adopts_orphans_is_left_no_child(void **state) {
    (void)state;
    need_llvm();
    set("SHIM_KERNELS", "auto");
    struct outcome host =
        shell("SHIM_LOG=info plugin_host adopt " HARDENING_DIR "/libplugin_2.so until-compiled children");
    assert_contains(host.err, "(just now)");
    assert_contains(host.out, "children: right");
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        SWEEP_TEST(shortages_in_the_host),
        SWEEP_TEST(shortages_in_the_helper),
        SWEEP_TEST(writing_the_cache_is_cut_short),
        SWEEP_TEST(host_that_adopts_orphans_is_left_no_child),
    };
    cmocka_set_test_filter(count > 1 ? words[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
