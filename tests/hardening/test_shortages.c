/* The Nth allocation, open, spawn or thread creation fails, once or from then on. */
#include "hardening/sweep.h"

#define ON_FAKES "workload SHIM_LOG=info version count launch handles path backend overall"

static void sweep_selection(const char *command, int warm_runs, int cold_runs) {
    SWEEP(command, FAULT_ALLOCATION, .runs = warm_runs);
    SWEEP(command, FAULT_OPEN, .runs = warm_runs);
    SWEEP(command, FAULT_SPAWN, .is_cold = true, .runs = cold_runs);
    SWEEP(command, FAULT_ALLOCATION, .is_cold = true, .runs = cold_runs);
    SWEEP(command, FAULT_OPEN, .is_cold = true, .runs = cold_runs);
}

static void put_runtime(const char *directory, int major, const char *behaviour) {
    put_as(format("sturdy-cudart-%d", major), format("%s/libcudart.so.%d", directory, major), behaviour);
}

/* A second install waits behind the first, for a search that overlooks a failure to take it. */
static void put_two_installs(void) {
    put_all("cuda");
    put_all("other");
    put_runtime("cuda", 13, "");
    put_runtime("other", 13, "version=13010");
    set("SHIM_SEARCH", "override,environment");
    set("CUDA_HOME", "other");
    set("PATH", BIN_DIR ":" HARDENING_DIR);
}

static void on_a_gpu(void **state) {
    (void)state;
    put_two_installs();
    sweep_selection(ON_FAKES, 0, 8);
}

static void in_the_helpers(void **state) {
    (void)state;
    put_two_installs();
    SWEEP(ON_FAKES, FAULT_ALLOCATION, .is_cold = true, .in_helpers = true, .runs = 8);
    SWEEP(ON_FAKES, FAULT_OPEN, .is_cold = true, .in_helpers = true, .runs = 4);
    SWEEP(ON_FAKES, FAULT_SPAWN, .is_cold = true, .in_helpers = true, .runs = 2);
}

static void put_cuda_12(void) {
    put_runtime("cuda", 12, "");
    put_cublas("cuda", 12, "");
    put_cudnn("cuda", 8, "cuda=12090");
    set("PATH", BIN_DIR ":" HARDENING_DIR);
}

static void over_a_bridge(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "version=12090");
    put_cuda_12();
    assert_contains(shell(ON_FAKES).err, "[bridged]");
    sweep_selection(ON_FAKES, 20, 2);
}

static void for_a_program_known_by_its_imports(void **state) {
    (void)state;
    put_all("cuda");
    put_cuda_12();
    assert_string_equal(output_of("workload_12 version"), "version: 12090\n");
    SWEEP("workload_12 version count path", FAULT_ALLOCATION, .runs = 20);
    SWEEP("workload_12 version count path", FAULT_OPEN, .runs = 10);
}

static void with_the_cpu_behind_a_gpu(void **state) {
    (void)state;
    static const char command[] = "workload count gemm convolution backend";
    put("cuda", "libcuda.so.1", "");
    put_runtime("cuda", 13, "");
    set("PATH", HARDENING_DIR);
    set("SHIM_CPU_THREADS", "3");
    assert_string_equal(output_of(command), "count: right\ngemm: right\nconvolution: right\nbackend: cpu\n");
    SWEEP(command, FAULT_ALLOCATION);
    SWEEP(command, FAULT_OPEN);
    SWEEP(command, FAULT_THREAD);
}

static void on_the_cpu(void **state) {
    (void)state;
    static const char command[] =
        "workload version count gemm convolution kernel graph report backend overall";
    write_file("cuda/libcuda.so.1", "not a library");
    set("PATH", HARDENING_DIR);
    set("SHIM_CPU_THREADS", "3");
    assert_int_equal(occurrences(output_of(command), ": right\n"), 6);
    SWEEP(command, FAULT_ALLOCATION);
    SWEEP(command, FAULT_OPEN);
    SWEEP(command, FAULT_THREAD);
}

/* Here the core itself comes by dlopen. */
static void inside_a_plugin(void **state) {
    (void)state;
    set("PATH", HARDENING_DIR);
    SWEEP("plugin_host " HARDENING_DIR "/libplugin_1.so kernel", FAULT_ALLOCATION, .runs = 30);
}

static void notice_that_cannot_be_written_is_no_harm(void **state) {
    (void)state;
    assert_string_equal(output_of("client count 2>/dev/full"), "count 0 1\n");
    assert_string_equal(output_of("(ulimit -f 0; client count 2>log) | cat"), "count 0 1\n");
}

static void in_shimprobe(void **state) {
    (void)state;
    put_two_installs();
    SWEEP("shimprobe --json", FAULT_ALLOCATION, .runs = 10);
    SWEEP("shimprobe -v", FAULT_OPEN, .runs = 10);
    SWEEP("shimprobe --json", FAULT_SPAWN, .is_cold = true, .runs = 4);
    set("SHIM_BACKEND", "cpu");
    SWEEP("shimprobe selftest", FAULT_ALLOCATION);
}

static void in_shimprobe_check(void **state) {
    (void)state;
    put_all("cuda");
    SWEEP("shimprobe check --json " PROGRAMS_DIR "/cuda10", FAULT_ALLOCATION, .runs = 10);
    SWEEP("shimprobe check " PROGRAMS_DIR "/cuda10", FAULT_OPEN, .runs = 10);
}

static void in_shimprobe_diff(void **state) {
    (void)state;
    put_all("cuda");
    output_of("shimprobe --json > before");
    put("other", "libcudart.so.13", "version=13010");
    put("old", "libcudart.so.12", "");
    output_of("SHIM_CUDA_PATH=other:cuda shimprobe --json > after");
    SWEEP("shimprobe diff before after", FAULT_ALLOCATION, .runs = 15);
    SWEEP("shimprobe diff --json old other", FAULT_ALLOCATION, .runs = 15);
    SWEEP("shimprobe diff old other", FAULT_OPEN);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        SWEEP_TEST(on_a_gpu),
        SWEEP_TEST(in_the_helpers),
        SWEEP_TEST(over_a_bridge),
        SWEEP_TEST(for_a_program_known_by_its_imports),
        SWEEP_TEST(with_the_cpu_behind_a_gpu),
        SWEEP_TEST(on_the_cpu),
        SWEEP_TEST(inside_a_plugin),
        SWEEP_TEST(notice_that_cannot_be_written_is_no_harm),
        SWEEP_TEST(in_shimprobe),
        SWEEP_TEST(in_shimprobe_check),
        SWEEP_TEST(in_shimprobe_diff),
    };
    cmocka_set_test_filter(count > 1 ? words[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
