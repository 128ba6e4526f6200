/* Where libraries are found, and which of several wins. */
#include "support/machine.h"

#include <string.h>
#include <sys/utsname.h>

static void healthy_machine_is_silent_and_on_the_gpu(void **state) {
    (void)state;
    put_all("cuda/lib64");
    json_t *report = probe("");
    assert_string_equal(text_at(report, "backend"), "gpu");
    assert_chosen(report, "cublasLt", "cuda/lib64/libcublasLt.so.13");
    assert_string_equal(text_at(report, "libraries.cudnn.version"), "9.19.0");
    assert_string_equal(text_at(report, "libraries.cudart.candidates.0.source"), "override");
    assert_string_equal(text_at(report, "gpus.0.capability"), "8.6");
    assert_int_equal(shell("shimprobe").status, 0);
    struct outcome host = shell("client count cublas cudnn path");
    assert_string_equal(
        host.out, format("count 0 1\ncublas 0\ncudnn 0\npath %s\n", absolute("cuda/lib64/libcudart.so.13")));
    assert_string_equal(host.err, "");
}

static void override_takes_every_layout(void **state) {
    (void)state;
    static const char *const layouts[][2] = {
        {"a", "a"},
        {"b", "b/lib"},
        {"c", "c/targets/x86_64-linux/lib"},
        {"d", "d/nvidia/cu13/lib"},
        {"e", "e/lib/python3.12/site-packages/nvidia/cuda_runtime/lib"},
        {"f/nvidia", "f/nvidia/cu13/lib"},
        {"g", "g/lib/python3/dist-packages/nvidia/cu13/lib"},
    };
    put("driver", "libcuda.so.1", "");
    for (size_t i = 0; i < COUNT(layouts); i++) {
        put(layouts[i][1], "libcudart.so.13", "");
        set("SHIM_CUDA_PATH", format("driver:%s", layouts[i][0]));
        assert_chosen(probe(""), "cudart", format("%s/libcudart.so.13", layouts[i][1]));
    }
}

static void override_works_as_people_type_it(void **state) {
    (void)state;
    static const char *const spellings[] = {"my cuda/",
                                            "\"my cuda\"",
                                            "'my cuda'//",
                                            "~/my cuda",
                                            " my cuda \r",
                                            "::my cuda:: ",
                                            "my cuda/lib/libcudart.so.13",
                                            "my cuda/bin",
                                            "my cuda/bin/nvcc",
                                            "\"my cuda:my cuda/lib\""};
    put_all("my cuda/lib");
    write_file("my cuda/bin/nvcc", "");
    for (size_t i = 0; i < COUNT(spellings); i++) {
        set("SHIM_CUDA_PATH", spellings[i]);
        json_t *report = probe("");
        assert_chosen(report, "cudnn", "my cuda/lib/libcudnn.so.9");
        assert_null(diagnostic_of(report, "override-empty"));
    }
    set("SHIM_CUDA_PATH", "typo:my cuda");
    assert_diagnosed(probe(""), "override-empty", "typo does not exist");
    assert_contains(shell("client count").err, "[override-empty]");
}

static void override_pins_what_it_has_and_nothing_else(void **state) {
    (void)state;
    put_all("elsewhere");
    write_file("cuda/lib/libcudnn.so.9", "broken");
    put("cuda/lib/stubs", "libcuda.so.1", "stub=1");
    put("cuda/compat", "libcuda.so.1", "init=804");
    set("SHIM_SEARCH", "override,environment");
    set("LD_LIBRARY_PATH", absolute("elsewhere"));
    assert_chosen(probe(""), "driver", "elsewhere/libcuda.so.1");
    assert_falls_back("mixed", "damaged-file", "cuda/lib/libcudnn.so.9");
}

static void every_source_is_searched(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"environment", "LD_LIBRARY_PATH", "1", "1"},
        {"environment", "CUDA_HOME", "2", "2/lib64"},
        {"environment", "CUDA_PATH", "3", "3/lib"},
        {"environment", "CUDNN_PATH", "4", "4/lib"},
        {"python", "VIRTUAL_ENV", "5", "5/lib/python3.11/site-packages/nvidia/cu13/lib"},
        {"python", "PYTHONPATH", "6", "6/nvidia/cuda_runtime/lib"},
        {"python", "HOME", "7", "7/.local/lib/python3.9/site-packages/torch/lib"},
        {"conda", "CONDA_PREFIX", "8", "8/targets/x86_64-linux/lib"},
    };
    put("cuda", "libcuda.so.1", "");
    for (size_t i = 0; i < COUNT(cases); i++) {
        put(cases[i][3], "libcudart.so.13", "");
        set("SHIM_SEARCH", format("override,%s", cases[i][0]));
        set(cases[i][1], absolute(cases[i][2]));
        json_t *report = probe("");
        assert_chosen(report, "cudart", format("%s/libcudart.so.13", cases[i][3]));
        assert_string_equal(text_at(report, "libraries.cudart.candidates.0.source"), cases[i][0]);
        set(cases[i][1], NULL);
    }
}

static void nvcc_leads_to_its_toolkit_and_its_version_is_explained(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "version=13020");
    put("toolkit/lib64", "libcudart.so.13", "");
    write_file("toolkit/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 13.0, V13.0.88'\n");
    output_of("chmod +x toolkit/bin/nvcc");
    set("SHIM_SEARCH", "override,environment");
    json_t *report = parse_json(shell("PATH=$PWD/toolkit/bin:$PATH shimprobe --json").out);
    assert_chosen(report, "cudart", "toolkit/lib64/libcudart.so.13");
    assert_diagnosed(report, "toolkit-and-driver-differ",
                     "nvidia-smi shows 13.2: that is the driver's ceiling");
}

static void loaded_and_neighbouring_libraries_count(void **state) {
    (void)state;
    put_all("app");
    put("other", "libcudart.so.13", "");
    put("other", "libcuda.so.1", "");
    output_of("cp " PROGRAMS_DIR "/client app/");
    set("SHIM_CUDA_PATH", NULL);
    set("SHIM_SEARCH", "loaded,program");
    assert_contains(output_of("app/client path"), "/app/libcudart.so.13");
    assert_contains(output_of("app/client load:other/libcudart.so.13 path"), "/other/libcudart.so.13");
    /* A driver that is loaded is final, whatever the settings say. */
    set("SHIM_CUDA_PATH", "app");
    set("SHIM_SEARCH", "override");
    assert_chosen(parse_json(output_of("client load:other/libcuda.so.1 report")), "driver",
                  "other/libcuda.so.1");
}

static void current_directory_is_not_searched_unless_named(void **state) {
    (void)state;
    put_all(".");
    set("SHIM_SEARCH", "override,environment");
    set("SHIM_CUDA_PATH", "::");
    set("LD_LIBRARY_PATH", ":");
    assert_string_equal(text_at(probe(""), "libraries.driver.candidates"), "[]");
    set("SHIM_CUDA_PATH", ".");
    assert_string_equal(text_at(probe(""), "backend"), "gpu");
}

static void system_directories_are_known(void **state) {
    (void)state;
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    const char *const places[] = {format("usr/lib/%s-linux-gnu", system.machine),
                                  "usr/lib64",
                                  "usr/lib/wsl/lib",
                                  "usr/local/nvidia/lib64",
                                  "usr/local/cuda-13.0/lib64",
                                  "opt/cuda/lib64",
                                  "usr/lib/aarch64-linux-gnu/tegra"};
    set("SHIM_SEARCH", "system");
    for (size_t i = 0; i < COUNT(places); i++) {
        put(format("root%zu/%s", i, places[i]), "libcuda.so.1", "");
        put_as("libcudart.so.13", format("root%zu/%s/libcudart.so.13.0.96", i, places[i]), "");
        json_t *report = probe(format("--root root%zu", i));
        assert_chosen(report, "cudart", format("root%zu/%s/libcudart.so.13.0.96", i, places[i]));
        assert_string_equal(text_at(report, "libraries.cudart.version"), "13.0.96");
    }
}

/* R26 */
static void nixos_driver_is_found_behind_absolute_links(void **state) {
    (void)state;
    put_all("root/nix/store/abc-nvidia/lib");
    output_of("mkdir -p root/run root/nix/store/def/lib && ln -s /nix/store/def root/run/opengl-driver && "
              "for f in root/nix/store/abc-nvidia/lib/*; do ln -s ${f#root} root/nix/store/def/lib; done");
    set("SHIM_SEARCH", "system");
    json_t *report = probe("--root root");
    assert_chosen(report, "driver", "root/nix/store/abc-nvidia/lib/libcuda.so.1");
    assert_string_equal(text_at(report, "backend"), "gpu");
}

static void loader_cache_leads_anywhere(void **state) {
    (void)state;
    static const char path[] = "/odd/libcuda.so.1";
    const uint32_t header[7] = {1, sizeof path}, entry[6] = {0x303, 72 + 5, 72};
    char cache[72 + sizeof path] = "glibc-ld.so.cache1.1";
    memcpy(cache + 20, header, sizeof header);
    memcpy(cache + 48, entry, sizeof entry);
    memcpy(cache + 72, path, sizeof path);
    put("root/odd", "libcuda.so.1", "");
    set("SHIM_SEARCH", "system");
    write_bytes("root/etc/ld.so.cache", cache, sizeof cache);
    assert_string_equal(text_at(probe("--root root"), "libraries.driver.candidates.0.path"),
                        absolute("root/odd/libcuda.so.1"));
    write_bytes("root/etc/ld.so.cache", cache, sizeof cache - 1);
    assert_string_equal(text_at(probe("--root root"), "libraries.driver.candidates"), "[]");
}

static void generation_beats_source_beats_version(void **state) {
    (void)state;
    put("root/usr/lib64", "libcuda.so.1", "version=13020");
    put("root/usr/local/cuda-a/lib", "libcudart.so.13", "version=13020");
    put("root/usr/local/cuda-b/lib", "libcudart.so.13", "version=13010");
    put("first", "libcudart.so.12", "");
    set("SHIM_SEARCH", "environment,system");
    set("LD_LIBRARY_PATH", absolute("first"));
    assert_chosen(probe("--root root"), "cudart", "root/usr/local/cuda-a/lib/libcudart.so.13");
    assert_chosen(probe("--root root --cuda 12.4"), "cudart", "first/libcudart.so.12");
    put("first", "libcudart.so.13", "");
    assert_chosen(probe("--root root"), "cudart", "first/libcudart.so.13");
    set("SHIM_SEARCH", "system, environment");
    assert_chosen(probe("--root root"), "cudart", "root/usr/local/cuda-a/lib/libcudart.so.13");
}

static void bad_settings_get_one_warning_that_lists_the_good_values(void **state) {
    (void)state;
    put_all("cuda");
    set("SHIM_BACKEND", "cuda");
    set("SHIM_CPU_THREADS", "-3");
    struct outcome host = shell("client count cublas backend");
    assert_contains(host.out, "backend gpu");
    assert_int_equal(occurrences(host.err, "auto, gpu or cpu"), 1);
    assert_int_equal(occurrences(host.err, "[bad-setting]"), 2);
    set("SHIM_BACKEND", " \"CPU\"\r");
    assert_contains(output_of("client backend"), "backend cpu");
}

static void odd_paths_stay_text(void **state) {
    (void)state;
    put_all("a\"b\\c\033[2J\xff$(x)'");
    put("a\"b\\c\033[2J\xff$(x)'", "libcuda.so.1", "stub=1");
    set("SHIM_CUDA_PATH", "a\"b\\c\033[2J\xff$(x)'");
    assert_contains(text_at(probe(""), "libraries.driver.candidates.0.path"),
                    "a\"b\\c\033[2J\xef\xbf\xbd$(x)'/");
    const char *text = shell("shimprobe -v").out;
    assert_null(strchr(text, '\033'));
    assert_contains(text, "take 'a\"b\\c\\x1b[2J\\xff$(x)'\\'''");
    assert_null(strchr(shell("client count").err, '\033'));
}

static void override_pins_files_that_an_earlier_source_found(void **state) {
    (void)state;
    put_all("stubs/lib64");
    put("twelve", "libcudart.so.12", "");
    set("SHIM_SEARCH", "environment,override");
    set("LD_LIBRARY_PATH", absolute("stubs/lib64"));
    set("SHIM_CUDA_PATH", "stubs:twelve");
    assert_chosen(probe(""), "cudart", "stubs/lib64/libcudart.so.13");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(healthy_machine_is_silent_and_on_the_gpu),
        MACHINE_TEST(override_takes_every_layout),
        MACHINE_TEST(override_works_as_people_type_it),
        MACHINE_TEST(override_pins_what_it_has_and_nothing_else),
        MACHINE_TEST(every_source_is_searched),
        MACHINE_TEST(nvcc_leads_to_its_toolkit_and_its_version_is_explained),
        MACHINE_TEST(loaded_and_neighbouring_libraries_count),
        MACHINE_TEST(current_directory_is_not_searched_unless_named),
        MACHINE_TEST(system_directories_are_known),
        MACHINE_TEST(nixos_driver_is_found_behind_absolute_links),
        MACHINE_TEST(loader_cache_leads_anywhere),
        MACHINE_TEST(generation_beats_source_beats_version),
        MACHINE_TEST(bad_settings_get_one_warning_that_lists_the_good_values),
        MACHINE_TEST(odd_paths_stay_text),
        MACHINE_TEST(override_pins_files_that_an_earlier_source_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
