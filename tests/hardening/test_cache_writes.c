/* A disk that fills up, or a kill, at each step of writing a cache. */
#include "hardening/sweep.h"

#define ON_FAKES HARDENING_DIR "/workload count handles backend"

static void full_disk_costs_only_time(void **state) {
    (void)state;
    put_all("cuda");
    SWEEP(ON_FAKES, FAULT_FULL_DISK, .is_cold = true, .runs = 12);
}

static void kill_leaves_nothing_that_misleads_the_next_run(void **state) {
    (void)state;
    put_all("cuda");
    SWEEP(ON_FAKES, FAULT_KILL, .is_cold = true, .runs = 12);
}

/* Each entry takes a page, so the disk fills part-way. */
static void really_full_disk(void **state) {
    (void)state;
    static const char mount[] = "unshare --mount sh -ec 'mount -t tmpfs -o size=12k none disk; %s'";
    put_all("cuda");
    output_of("mkdir disk");
    if (shell(mount, "true").status != 0)
        skip();
    set("SHIM_CACHE_DIR", "disk");
    struct outcome both = shell(mount, ON_FAKES "; " ON_FAKES "; ! echo more > disk/more; ls disk/trials");
    assert_int_equal(both.status, 0);
    assert_int_equal(occurrences(both.out, "count: right\nhandles: right\nbackend: gpu\n"), 2);
    assert_int_equal(occurrences(both.out, "."), 0); /* no temporary file */
    assert_int_equal(occurrences(both.err, "cudashim"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SWEEP_TEST(full_disk_costs_only_time),
        SWEEP_TEST(kill_leaves_nothing_that_misleads_the_next_run),
        SWEEP_TEST(really_full_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
