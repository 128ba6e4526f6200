/* Installs, settings and machines that are rare but real. */
#include "support/machine.h"

#include <string.h>

static void put_bare(const char *soname, const char *name, const char *behaviour) {
    put_as(format("bare-%s", soname), format("cuda/%s", name), behaviour);
}

static void function_that_a_library_lacks_is_not_asked(void **state) {
    (void)state;
    static const char *const sonames[] = {"libcuda.so.1", "libcudart.so.13", "libcublas.so.13",
                                          "libcudnn.so.9"};
    for (size_t i = 0; i < COUNT(sonames); i++)
        put_bare(sonames[i], sonames[i], "");
    json_t *report = probe("");
    assert_string_equal(text_at(report, "backend"), "gpu");
    assert_string_equal(text_at(report, "gpus.0.name"), "the GPU");
    assert_string_equal(text_at(report, "libraries.cublasLt.backend"), "none");
    put_all("cuda");
    put_bare("libcuda.so.1", "libcuda.so.1", "");
    put("cuda", "libcublas.so.13", "create=3");
    assert_diagnosed(probe(""), "start-failed", "cublasCreate_v2 gave 3");
}

static void curand_is_placed_by_its_own_version(void **state) {
    (void)state;
    put_all("cuda");
    put_bare("libcurand.so.10", "libcurand.so.10", "major=10 minor=4 patch=1");
    json_t *report = probe("");
    assert_chosen(report, "curand", "cuda/libcurand.so.10");
    assert_string_equal(text_at(report, "libraries.curand.cuda"), "13");
    output_of("rm cuda/libcurand*");
    put_bare("libcurand.so.10", "libcurand.so.10.3.5.147", "");
    assert_string_equal(text_at(probe(""), "libraries.curand.cuda"), "12");
    for (int property = 0; property < 2; property++) {
        put_bare("libcurand.so.10", "libcurand.so.10.3.5.147", property ? "patch=-1" : "minor=-1");
        assert_diagnosed(probe(""), "start-failed", "curandGetProperty gave 1");
    }
}

static void soname_decides_and_the_name_only_stands_in(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        /* SONAME, file name, library, and the code that rejects it */
        {"libcudart.so.99", "libcudart.so.99", "cudart", "unknown-generation"},
        {"libcudart.so.13", "libcublas.so.13", "cublas", "unknown-generation"},
        {"libcudart.so.99", "libcuda.so.1", "driver", ""},
        {"libcudart.so.13", "libcudart.so", "cudart", ""},
        {"libcudart.so.13", "libcudart.so.12.4.127", "cudart", ""},
        {"libcublas.so.10", "libcublas.so.10.0", "cublas", ""},
        {"libcublas.so.10", "libcublas.so.10.2.2.89", "cublas", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        output_of("rm -rf cuda");
        put_bare(cases[i][0], cases[i][1], "");
        json_t *candidate = json_at(probe(""), format("libraries.%s.candidates.0", cases[i][2]));
        assert_non_null(candidate);
        assert_string_equal(text_at(candidate, "code"), cases[i][3]);
    }
}

static void drop_in_is_never_taken_for_the_real_library(void **state) {
    (void)state;
    put_all("cuda");
    output_of("cp " LIB_DIR "/cudashim/drop-in/libcudart.so.13 cuda");
    assert_diagnosed(probe(""), "damaged-file", "own drop-in");
    set("SHIM_SEARCH", "environment");
    set("CUDA_HOME", "cuda");
    assert_diagnosed(probe(""), "library-not-found", "libcudart.so.13");
    put("cuda", "libcudart.so.12", "");
    assert_int_equal(occurrences(text_at(diagnostic_of(probe(""), "bridged"), "message"), "drop-in"), 0);
}

static void parts_with_full_names_must_be_of_one_release(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "");
    put("cuda", "libcudart.so.13", "");
    put_as("libcublas.so.13", "cuda/libcublas.so.13.0.2", "");
    put_as("libcublasLt.so.13", "cuda/libcublasLt.so.13.1.0", "");
    assert_diagnosed(probe(""), "mixed-parts", "libcublasLt.so.13.1.0");
    output_of("mv cuda/libcublasLt.so.13.1.0 cuda/libcublasLt.so.13.0.2");
    assert_chosen(probe(""), "cublas", "cuda/libcublas.so.13.0.2");
}

static void links_under_a_root_stay_under_it(void **state) {
    (void)state;
    put_all("root/usr/lib64");
    output_of("cd root/usr/lib64 && mv libcuda.so.1 libcuda.so.580.65 && ln -s ./../lib64/libcuda.so.580.65 "
              "libcuda.so.1 && "
              "ln -s libcudart.so libcudart.so && ln -s /../../usr/lib64 ../lib");
    write_file("root/proc/driver/nvidia/version",
               "NVRM version: NVIDIA UNIX x86_64 Kernel Module 1.0 580.65 Tue\n");
    set("SHIM_SEARCH", "system,system");
    json_t *report = probe("--root root");
    assert_chosen(report, "driver", "root/usr/lib64/libcuda.so.580.65");
    assert_string_equal(text_at(report, "kernel_driver"), "580.65");
    assert_string_equal(text_at(report, "backend"), "gpu");
}

static void every_sign_of_a_container_or_wsl_counts(void **state) {
    (void)state;
    static const char *const signs[][3] = {
        {"run/.containerenv", "", "container-without-gpu"},
        {".singularity.d/x", "", "container-without-gpu"},
        {"run/secrets/kubernetes.io/x", "", "container-without-gpu"},
        {"usr/lib/wsl/x", "", "wsl-driver-missing"},
        {"dev/dxg", "", "wsl-driver-missing"},
        {"proc/version", "Linux 5.15-microsoft-standard", "wsl-driver-missing"},
        {"proc/sys/kernel/osrelease", "4.4.0-Microsoft", "wsl-driver-missing"},
        {"sys/bus/pci/devices/0/vendor", "0x10de\n", "no-driver"},
    };
    for (size_t i = 0; i < COUNT(signs); i++) {
        write_file(format("%zu/%s", i, signs[i][0]), signs[i][1]);
        assert_non_null(diagnostic_of(probe(format("--root %zu", i)), signs[i][2]));
    }
}

static void python_and_conda_are_found_from_the_program(void **state) {
    (void)state;
    const char *path =
        format("path %s\n", absolute("env/lib/python3.11/site-packages/nvidia/cu13/lib/libcudart.so.13"));
    put_all("env/lib/python3.11/site-packages/nvidia/cu13/lib");
    put("env/lib/python3.11/site-packages/mine", "libnvrtc.so", "");
    put("env/lib/python3.11/site-packages/mine", "libnvrtc.so.13", "");
    output_of("mkdir env/bin env/conda-meta && cp " PROGRAMS_DIR "/client env/bin/python3");
    set("SHIM_SEARCH", "python");
    assert_string_equal(output_of("env/bin/python3 path"), path);
    assert_string_equal(output_of("client $(printf 'load:%%s ' $PWD/env/lib/*/*/mine/*) path"), path);
    set("SHIM_SEARCH", "conda");
    assert_string_equal(output_of("env/bin/python3 path"), path);
    set("SHIM_SEARCH", "override");
    assert_string_equal(output_of("HOME=$PWD/env SHIM_CUDA_PATH='~' client path"), path);
    assert_contains(shell("SHIM_CUDA_PATH='~other:/ ' client path").err, "~other does not exist");
}

static void settings_at_their_limits(void **state) {
    (void)state;
    assert_string_equal(
        output_of("client SHIM_CPU_THREADS=0 SHIM_CPU_THREADS=1025 SHIM_CPU_THREADS=1024 SHIM_SEARCH=pip "
                  "SHIM_KERNELS=fast SHIM_KERNELS=auto,compile SHIM_KERNELS=compile,unchecked SHIM_LOG="),
        "set 2\nset 2\nset 0\nset 2\nset 2\nset 2\nset 0\nset 0\n");
    assert_string_equal(output_of(HARDENING_DIR
                                  "/caller libcudart.so.13 'cudashim_set 0 0' 'cudashim_set SHIM_LOG 0' "
                                  "'cudashim_library_backend 99'"),
                        "1;0;0;");
    put_all("cuda");
    output_of("XDG_CACHE_HOME=$PWD/caches SHIM_LOG= client count && test -d caches/cudashim && "
              "XDG_CACHE_HOME=relative HOME=relative client count && test ! -e relative");
}

static void named_llvm_that_is_none_gets_a_warning(void **state) {
    (void)state;
    write_file("llvm/lib/libLLVM-99.so", "not a library");
    put_as("libnvrtc.so", "llvm/libLLVM-98.so", "");
    set("SHIM_LLVM", "llvm");
    assert_diagnosed(probe(""), "bad-setting", "SHIM_LLVM=llvm");
    set("SHIM_KERNELS", "interpret");
    assert_null(diagnostic_of(probe(""), "bad-setting"));
}

static void program_of_the_driver_api_alone_needs_no_runtime(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "");
    struct outcome host =
        shell(HARDENING_DIR "/caller libcuda.so.1 cuInit 'cuDeviceGetCount &1' 'cudashim_library_backend 0'");
    assert_string_equal(host.out, "0;0 1;1;");
    assert_string_equal(host.err, "");
}

/* The environment is read from /proc, up to a limit. */
static void huge_environment_keeps_the_loaders_path(void **state) {
    (void)state;
    put_all("cuda");
    const char *maps = output_of("A=$(seq 20000) LD_LIBRARY_PATH=cuda client cudnn maps");
    assert_contains(maps, "libcudnn_cnn.so.9");
    assert_int_equal(occurrences(maps, "engines"), 0);
}

static void helper_that_misbehaves_is_cut_off(void **state) {
    (void)state;
    put_all("cuda");
    write_file("lib/cudashim/trial", "#!/bin/sh\necho step chatter; exec yes\n");
    output_of("chmod +x lib/cudashim/trial && cp " LIB_DIR "/libcudashim.so.1 lib && "
              "ln -s " LIB_DIR "/cudashim/libcudashim_cpu.so lib/cudashim");
    struct outcome host = shell("LD_LIBRARY_PATH=lib client count");
    assert_string_equal(host.out, "count 0 1\n");
    assert_contains(host.err, "[trial-timeout]");
    assert_int_equal(shell(LIB_DIR "/cudashim/trial").status, 2);
}

static void cpu_module_of_another_release_is_refused(void **state) {
    (void)state;
    put_as("libnvrtc.so", "lib/cudashim/libcudashim_cpu.so", "");
    struct outcome host = shell("cp " LIB_DIR "/libcudashim.so.1 lib && LD_LIBRARY_PATH=lib client count");
    assert_string_equal(host.out, "count 100 0\n");
    assert_contains(host.err, "is of another release of cudashim");
}

static void cgroups_quota_bounds_the_threads(void **state) {
    (void)state;
    /* cudaDevAttrMultiProcessorCount is the number of threads. */
    static const char in_cgroup[] =
        "unshare --mount sh -ec 'mount --bind cgroup /sys/fs/cgroup; " HARDENING_DIR
        "/caller libcudart.so.13 \"cudaDeviceGetAttribute &1 16 0\"'";
    write_file("cgroup/cpu.max", "max 100000\n");
    struct outcome unlimited = shell(in_cgroup);
    if (unlimited.status != 0 || strcmp(unlimited.out, "0 1;") == 0)
        skip();
    static const char *const harmless[] = {"100000 0\n", "100000\n", "900000000 100000\n"};
    for (size_t i = 0; i < COUNT(harmless); i++) {
        write_file("cgroup/cpu.max", harmless[i]);
        assert_string_equal(output_of(in_cgroup), unlimited.out);
    }
    write_file("cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    write_file("cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_string_equal(output_of(in_cgroup), "0 1;");
    write_file("cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    write_file("cgroup/cpu.max", "100000 100000\n");
    assert_string_equal(output_of(in_cgroup), "0 1;");
}

static void driver_of_the_kernel_modules_version_needs_no_rival_tried(void **state) {
    (void)state;
    static const char on_kernel[] = "unshare --mount sh -ec 'mount --bind driver /proc/driver; "
                                    "FAKE_TRACE=trace client count count'";
    put_all("cuda");
    output_of("mv cuda/libcuda.so.1 cuda/libcuda.so.580.65 && ln -s libcuda.so.580.65 cuda/libcuda.so.1");
    put_as("libcuda.so.1", "cuda/libcuda.so.550.54", "");
    write_file("driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module 580.65 Tue\n");
    if (shell(on_kernel).status != 0)
        skip();
    for (int matches = 1; matches >= 0; matches--) {
        write_file("trace", "");
        output_of(on_kernel);
        assert_int_equal(occurrences(read_file("trace", NULL), "trial cuInit"), !matches);
        write_file("driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module 575.57 Tue\n");
    }
}

static void part_may_lie_elsewhere_unless_it_is_anothers(void **state) {
    (void)state;
    put_all("cuda");
    put_cublas("other", 13, "");
    output_of("ln -sf ../other/libcublasLt.so.13 cuda");
    assert_diagnosed(probe(""), "mixed-parts", "other/libcublasLt.so.13");
    output_of("ln -sf ../cuda/libcublas.so.13 other");
    assert_chosen(probe(""), "cublas", "cuda/libcublas.so.13");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(function_that_a_library_lacks_is_not_asked),
        MACHINE_TEST(curand_is_placed_by_its_own_version),
        MACHINE_TEST(soname_decides_and_the_name_only_stands_in),
        MACHINE_TEST(drop_in_is_never_taken_for_the_real_library),
        MACHINE_TEST(parts_with_full_names_must_be_of_one_release),
        MACHINE_TEST(links_under_a_root_stay_under_it),
        MACHINE_TEST(every_sign_of_a_container_or_wsl_counts),
        MACHINE_TEST(python_and_conda_are_found_from_the_program),
        MACHINE_TEST(settings_at_their_limits),
        MACHINE_TEST(named_llvm_that_is_none_gets_a_warning),
        MACHINE_TEST(program_of_the_driver_api_alone_needs_no_runtime),
        MACHINE_TEST(huge_environment_keeps_the_loaders_path),
        MACHINE_TEST(helper_that_misbehaves_is_cut_off),
        MACHINE_TEST(cpu_module_of_another_release_is_refused),
        MACHINE_TEST(cgroups_quota_bounds_the_threads),
        MACHINE_TEST(driver_of_the_kernel_modules_version_needs_no_rival_tried),
        MACHINE_TEST(part_may_lie_elsewhere_unless_it_is_anothers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
