/* The helper process and the cache of its successes. */
#include "support/machine.h"

static size_t helper_steps(const char *command) {
    write_file("trace", "");
    assert_contains(output_of("FAKE_TRACE=trace %s", command), "backend gpu");
    return occurrences(read_file("trace", NULL), "trial ");
}

#define WORK "client count cublas cudnn backend"

static void warm_start_spawns_nothing(void **state) {
    (void)state;
    put_all("cuda");
    assert_true(helper_steps(WORK) > 0);
    assert_int_equal(helper_steps(WORK), 0);
    assert_contains(read_file("trace", NULL), "client cuInit");
}

static void change_to_any_part_is_a_miss(void **state) {
    (void)state;
    put_all("cuda");
    helper_steps(WORK);
    output_of("cp -p cuda/libcudnn_adv.so.9 saved");
    put_as("libcudnn_adv.so.9", "bad", "abort_in_load=1");
    output_of("cat bad > cuda/libcudnn_adv.so.9 && touch -r saved cuda/libcudnn_adv.so.9");
    /* qemu has the last word about a signal. */
    assert_falls_back("mixed", "trial-crashed", is_emulated() ? "(Aborted)" : "It said: giving up in load");
}

static void failures_and_gpus_are_not_remembered(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudart.so.13", "count_status=100");
    for (int round = 0; round < 2; round++) {
        write_file("trace", "");
        shell("FAKE_TRACE=trace shimprobe");
        assert_contains(read_file("trace", NULL), "trial cuInit");
        assert_contains(read_file("trace", NULL), "trial cudaGetDeviceCount");
    }
}

static void damaged_cache_is_ignored(void **state) {
    (void)state;
    static const char *const damage[] = {"sed -i 's/^cuda 13.0$/cuda 10.0/'", "truncate -s -9",
                                         "truncate -s 0"};
    put_all("cuda");
    helper_steps(WORK);
    for (size_t i = 0; i < COUNT(damage); i++) {
        output_of("%s .cache/cudashim/trials/*", damage[i]);
        assert_true(helper_steps(WORK) > 0);
    }
}

static void cache_is_bounded(void **state) {
    (void)state;
    put_all("cuda");
    output_of("mkdir -p c/trials && cd c/trials && touch keep-this-other-file $(seq 1000000000000000 "
              "1000000000000600)");
    helper_steps("SHIM_CACHE_DIR=c " WORK);
    assert_in_range(occurrences(output_of("ls c/trials"), "\n"), 2, 20);
    assert_contains(output_of("ls c/trials"), "keep-this-other-file");
}

static void no_writable_home_costs_only_time(void **state) {
    (void)state;
    put_all("cuda");
    write_file("file", "");
    static const char *const prefixes[] = {"HOME=/proc/none", "HOME=$PWD/file", "env -u HOME"};
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        struct outcome host = shell("%s " WORK, prefixes[i]);
        assert_contains(host.out, "backend gpu");
        assert_string_equal(host.err, "");
    }
    assert_contains(output_of("(ulimit -f 0; " WORK ") | cat"), "backend gpu");
}

static void verdicts_arrive_with_children_ignored(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcublas.so.13", "abort_in_cublasCreate=1");
    struct outcome host = shell("client ignore-children count cublas cudnn backend");
    assert_string_equal(host.out, "count 0 1\ncublas 0\ncudnn 0\nbackend mixed\n");
    assert_contains(host.err, "(Aborted) during cublasCreate_v2");
}

static void closed_descriptors_do_no_harm(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudart.so.13", "abort_in_load=1");
    assert_int_equal(shell("client count <&- >&- 2>&-").status, 0);
    assert_string_equal(output_of("client break-stderr count"), "count 0 1\n");
}

static void sixty_four_processes_start_at_once(void **state) {
    (void)state;
    put_all("cuda");
    set("SHIM_TRIAL_SECONDS", "120");
    struct outcome all =
        shell("for i in $(seq 64); do client count cublas backend >> results & done; wait; cat results");
    assert_int_equal(occurrences(all.out, "backend gpu"), 64);
    assert_string_equal(all.err, "");
    assert_int_equal(helper_steps(WORK), 0);
}

static void file_checks_decide_where_nothing_can_be_spawned(void **state) {
    (void)state;
    put_all("cuda");
    output_of("mkdir -p lib/cudashim && cp " LIB_DIR "/libcudashim.so.1 lib && "
              "ln -s " LIB_DIR "/cudashim/libcudashim_cpu.so lib/cudashim");
    set("LD_LIBRARY_PATH", "lib");
    assert_int_equal(helper_steps(WORK), 0);
    output_of("rm cuda/libcudnn_*");
    assert_contains(shell("client cudnn").err, "[part-missing]");
    put_as("lt-lacking-a-symbol", "cuda/libcublasLt.so.13", "");
    struct outcome host = shell("client cublas");
    assert_string_equal(host.out, "cublas 0\n");
    assert_contains(host.err, "[unloadable]");
    /* The core was loaded by a relative name, and still finds its CPU module from elsewhere. */
    assert_string_equal(output_of("client leave count"), "count 0 1\n");
    output_of("rm lib/cudashim/* cuda/*");
    host = shell("client count");
    assert_string_equal(host.out, "count 100 0\n");
    assert_contains(host.err, "[cpu-module-missing]");
}

static void driver_that_dies_in_its_start_takes_only_the_helper(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcuda.so.1", "abort_in_cuInit=1");
    assert_falls_back("cpu", "trial-crashed", "during cuInit");
}

static void change_to_a_dependency_is_a_miss(void **state) {
    (void)state;
    put_all("cuda");
    output_of("rm cuda/libcudnn*");
    put_as("cudnn7-needing-nvrtc", "cuda/libcudnn.so.7", "");
    put("other", "libnvrtc.so", "");
    set("LD_LIBRARY_PATH", absolute("other"));
    helper_steps(WORK);
    assert_int_equal(helper_steps(WORK), 0);
    output_of("truncate -s 5000 other/libnvrtc.so");
    assert_falls_back("mixed", "trial-crashed", "during the loading of libcudnn.so.7");
}

static void loaders_path_is_the_one_that_the_process_started_with(void **state) {
    (void)state;
#ifdef CUDASHIM_SANITIZED
    skip(); /* Python cannot load a sanitized library. */
#endif
    if (is_emulated())
        skip();
    put_all("cuda");
    assert_string_equal(
        output_of("python3 -c 'import ctypes, os; os.environ[\"LD_LIBRARY_PATH\"] = \"cuda\"; "
                  "ctypes.CDLL(\"" LIB_DIR "/libcudashim.so\").cudnnGetVersion(); "
                  "print(\"engines\" in open(\"/proc/self/maps\").read())'"),
        "True\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(warm_start_spawns_nothing),
        MACHINE_TEST(change_to_any_part_is_a_miss),
        MACHINE_TEST(failures_and_gpus_are_not_remembered),
        MACHINE_TEST(damaged_cache_is_ignored),
        MACHINE_TEST(cache_is_bounded),
        MACHINE_TEST(no_writable_home_costs_only_time),
        MACHINE_TEST(verdicts_arrive_with_children_ignored),
        MACHINE_TEST(closed_descriptors_do_no_harm),
        MACHINE_TEST(sixty_four_processes_start_at_once),
        MACHINE_TEST(file_checks_decide_where_nothing_can_be_spawned),
        MACHINE_TEST(driver_that_dies_in_its_start_takes_only_the_helper),
        MACHINE_TEST(change_to_a_dependency_is_a_miss),
        MACHINE_TEST(loaders_path_is_the_one_that_the_process_started_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
