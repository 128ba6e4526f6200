/* Intact libraries that do not fit the driver, the GPUs or each other. */
#include "support/machine.h"

static void put_cuda_12(const char *directory) {
    put(directory, "libcudart.so.12", "version=12040");
    put_cublas(directory, 12, "minor=4");
    put_cudnn(directory, 9, "version=91002 cuda=12090");
}

/* R16 */
static void old_driver_gets_the_cuda_that_it_runs(void **state) {
    (void)state;
    put_all("cuda");
    output_of("rm cuda/libcuda.so.1");
    put_as("libcuda.so.1", "cuda/libcuda.so.570.86.10", "version=12080");
    assert_falls_back("cpu", "driver-too-old", "(CUDA 13) needs driver 580 or newer; 570.86.10");
    put_cuda_12("twelve");
    set("SHIM_CUDA_PATH", "cuda:twelve");
    assert_falls_back("gpu", "bridged", "[driver-too-old]");
    assert_chosen(probe(""), "cublas", "twelve/libcublas.so.12");
    assert_chosen(probe(""), "cudnn", "twelve/libcudnn.so.9");
}

static void before_cuda_11_each_minor_needs_its_driver(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "version=10010 capability=75");
    put("cuda", "libcudart.so.10.2", "");
    assert_diagnosed(probe("--cuda 10.2"), "driver-too-old", "needs driver 440.33");
    put("cuda", "libcudart.so.10.0", "");
    assert_chosen(probe("--cuda 10.2"), "cudart", "cuda/libcudart.so.10.0");
}

/* R17 */
static void older_driver_minor_only_warns(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "version=12010");
    put_cuda_12("cuda");
    json_t *report = probe("--cuda 12.4");
    assert_string_equal(text_at(report, "backend"), "gpu");
    assert_diagnosed(report, "driver-minor-older", "is CUDA 12.4 and the driver goes up to CUDA 12.1");
}

/* R01 */
static void other_generation_is_bridged_and_both_are_named(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "");
    put_cuda_12("cuda");
    json_t *report = probe("--cuda 11.8");
    assert_string_equal(text_at(report, "backend"), "gpu");
    assert_diagnosed(report, "bridged",
                     format("built for CUDA 11.8; %s is CUDA 12.4", absolute("cuda/libcudart.so.12")));
    assert_diagnosed(report, "bridged", "pip install nvidia-cuda-runtime-cu11");
}

static void missing_library_names_its_package(void **state) {
    (void)state;
    put_all("cuda");
    output_of("rm cuda/libcudnn*");
    assert_falls_back("mixed", "library-not-found", "pip install 'nvidia-cudnn-cu13>=9.0,<10'");
    output_of("rm cuda/libcudart*");
    assert_falls_back("cpu", "library-not-found", "libcudart.so.13");
}

static void every_visible_gpu_must_fit(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcuda.so.1", "gpus=2 second_capability=61");
    assert_falls_back("cpu", "gpu-too-old", "needs compute capability 7.5 or newer; Fake GPU 1 has 6.1");
    put_cuda_12("twelve");
    put_cudnn("new", 9, "version=91700 cuda=12090");
    put_cudnn("doubtful", 9, "version=91200 cuda=12090");
    set("SHIM_CUDA_PATH", "cuda:new:doubtful:twelve");
    assert_chosen(probe(""), "cudart", "twelve/libcudart.so.12");
    assert_chosen(probe(""), "cudnn", "twelve/libcudnn.so.9");
    /* NVIDIA's documents do not confirm where 9.11 to 9.16 stand, so that rule only warns. */
    output_of("rm twelve/libcudnn*");
    assert_chosen(probe(""), "cudnn", "doubtful/libcudnn.so.9");
    assert_falls_back("gpu", "gpu-may-be-too-old", "nvidia-cudnn-cu12<9.11");
}

static void gpu_newer_than_the_library(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "capability=120");
    put_cuda_12("cuda");
    put_cudnn("cuda", 9, "version=90100 cuda=12040 newest=900");
    json_t *report = probe("--cuda 12");
    assert_string_equal(text_at(report, "libraries.cudart.backend"), "gpu");
    assert_string_equal(text_at(report, "libraries.cublas.backend"), "cpu");
    assert_diagnosed(report, "gpu-too-new", "needs CUDA 12.8 or newer");
    assert_diagnosed(report, "gpu-needs-jit", "can take minutes");
    put_cublas("cuda", 12, "minor=8 cuda=12060");
    assert_string_equal(text_at(probe("--cuda 12"), "backend"), "gpu");
}

static void unconfirmed_driver_floor_only_warns(void **state) {
    (void)state;
    put_all("cuda");
    put_cudnn("cuda", 9, "version=92600");
    output_of("mv cuda/libcuda.so.1 cuda/libcuda.so.580.65.06");
    assert_falls_back("gpu", "driver-may-be-too-old", "reported to need driver 615");
}

/* R07 */
static void cudnn_minor_must_reach_the_programs(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "");
    put("cuda", "libcudart.so.11.0", "");
    put_cudnn("cuda", 8, "version=8500 cuda=11070");
    put_cudnn("second", 8, "version=8600 cuda=11080");
    json_t *report = probe("--cuda 11.8 --cudnn 8.6");
    assert_string_equal(text_at(report, "libraries.cudnn.backend"), "cpu");
    assert_diagnosed(report, "cudnn-too-old", "is cuDNN 8.5.0; the program was built with 8.6");
    set("SHIM_CUDA_PATH", "cuda:second");
    assert_chosen(probe("--cuda 11.8 --cudnn 8.6"), "cudnn", "second/libcudnn.so.8");
}

static void cudnn_must_be_for_the_runtimes_major(void **state) {
    (void)state;
    put_all("cuda");
    put_cudnn("cuda", 9, "cuda=13010");
    assert_string_equal(text_at(probe(""), "backend"), "gpu");
    put_cudnn("cuda", 9, "cuda=12090");
    assert_falls_back("mixed", "cudnn-wrong-cuda", "is for CUDA 12.9; the runtime in use is CUDA 13.0");
}

/* R12 */
static void bridged_set_does_not_span_majors(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "");
    put_cublas("cuda", 13, "");
    put_cuda_12("twelve");
    set("SHIM_CUDA_PATH", "cuda:twelve");
    assert_chosen(probe("--cuda 11"), "cublas", "twelve/libcublas.so.12");
}

/* R21 */
static void several_drivers_are_tried_outside_the_host(void **state) {
    (void)state;
    put_all("cuda");
    put("toolkit/compat", "libcuda.so.1", "version=13020 init=804");
    set("SHIM_CUDA_PATH", "toolkit/compat:cuda");
    assert_chosen(probe(""), "driver", "cuda/libcuda.so.1");
    assert_diagnosed(probe(""), "forward-compatibility-unsupported", "compat/libcuda.so.1");
    const char *output = output_of("client count backend maps");
    assert_contains(output, "count 0 1\nbackend gpu\n");
    assert_int_equal(occurrences(output, "/compat/"), 0);
}

static void forward_compatibility_is_used_only_when_needed(void **state) {
    (void)state;
    put_all("root/usr/lib64");
    put("root/usr/local/cuda-13.2/compat", "libcuda.so.1", "version=13020");
    set("SHIM_SEARCH", "system");
    assert_chosen(probe("--root root"), "driver", "root/usr/lib64/libcuda.so.1");
    put("root/usr/lib64", "libcuda.so.1", "version=12020");
    assert_chosen(probe("--root root"), "driver", "root/usr/local/cuda-13.2/compat/libcuda.so.1");
}

static void driver_that_failed_in_the_host_is_not_followed_by_another(void **state) {
    (void)state;
    put_all("cuda");
    put("toolkit/compat", "libcuda.so.1", "version=13020");
    set("SHIM_CUDA_PATH", "cuda:toolkit/compat");
    output_of("client count && FAKE_TRACE=trace client count");
    assert_int_equal(occurrences(read_file("trace", NULL), "trial "), 0);
    put("cuda", "libcuda.so.1", "init=100");
    for (int warm = 0; warm < 2; warm++) {
        const char *output = output_of("client count backend maps");
        assert_contains(output, "count 0 1\nbackend cpu\n");
        assert_int_equal(occurrences(output, "/compat/"), 0);
        assert_int_equal(occurrences(output, "/cuda/libcuda.so.1"), warm);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(old_driver_gets_the_cuda_that_it_runs),
        MACHINE_TEST(before_cuda_11_each_minor_needs_its_driver),
        MACHINE_TEST(older_driver_minor_only_warns),
        MACHINE_TEST(other_generation_is_bridged_and_both_are_named),
        MACHINE_TEST(missing_library_names_its_package),
        MACHINE_TEST(every_visible_gpu_must_fit),
        MACHINE_TEST(gpu_newer_than_the_library),
        MACHINE_TEST(unconfirmed_driver_floor_only_warns),
        MACHINE_TEST(cudnn_minor_must_reach_the_programs),
        MACHINE_TEST(cudnn_must_be_for_the_runtimes_major),
        MACHINE_TEST(bridged_set_does_not_span_majors),
        MACHINE_TEST(several_drivers_are_tried_outside_the_host),
        MACHINE_TEST(forward_compatibility_is_used_only_when_needed),
        MACHINE_TEST(driver_that_failed_in_the_host_is_not_followed_by_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
