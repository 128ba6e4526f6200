/* Where NVIDIA's DLLs are found on Windows. R40 to R44 are reports of failures in the field. */
#include "os/command.h"
#include "os/files.h"
#include "support/system.h"

#include <string.h>

static const char *native(const char *path) {
    return os_native_path(&test_arena, absolute(path));
}

/* The driver stays pinned; the rest is searched for. */
static void search_with_path(const char *directories) {
    put("cuda", "nvcuda.dll", "");
    set("SHIM_SEARCH", NULL);
    set("PATH", format("%s;Z:%s;Z:%s", directories, BIN_DIR, PROGRAMS_DIR));
}

static void r44_cuda_13_lies_in_bin_x64(void **state) {
    (void)state;
    search_with_path(native("toolkit/bin"));
    put("toolkit/bin/x64", "cudart64_13.dll", "");
    put_cublas("toolkit/bin/x64", 13, "");
    set("CUDA_PATH", format("\"%s\\\"", native("toolkit")));
    assert_string_equal(
        output_of("client count cublas path"),
        format("count 0 1\ncublas 0\npath %s\n", absolute("toolkit/bin/x64/cudart64_13.dll")));
}

static void every_layout_is_known(void **state) {
    (void)state;
    static const char *const rows[][4] = {
        {"PATH", "on path", "on path", "environment"},
        {"CUDNN_PATH", "cudnn", "cudnn/bin/13.0/x64", "environment"},
        {"CUDA_PATH_V13_0", "v13.0", "v13.0/bin", "environment"},
        {"VIRTUAL_ENV", "venv", "venv/Lib/site-packages/nvidia/cu13/bin/x86_64", "python"},
        {"PYTHONPATH", "packages", "packages/nvidia/cuda_runtime/bin", "python"},
        {"APPDATA", "roaming", "roaming/Python/Python312/site-packages/torch/lib", "python"},
        {"CONDA_PREFIX", "conda", "conda/Library/bin", "conda"},
        {NULL, NULL, "root/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v13.0/bin/x64", "system"},
        {NULL, NULL, "root/Program Files/NVIDIA/CUDNN/v9.19/bin/13.1", "system"},
    };
    search_with_path(native("on path"));
    for (size_t i = 0; i < COUNT(rows); i++) {
        /* Empty, so that none needs a trial; in capitals, as some installers leave them. */
        write_file(format("%s/CUDART64_13.DLL", rows[i][2]), "");
        if (i > 0 && rows[i][0])
            set(rows[i][0], native(rows[i][1]));
    }
    json_t *found = json_at(probe("--root root"), "libraries.cudart.candidates");
    assert_int_equal(json_array_size(found), COUNT(rows));
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_string_equal(text_at(found, format("%zu.path", i)),
                            absolute(format("%s/CUDART64_13.DLL", rows[i][2])));
        assert_string_equal(text_at(found, format("%zu.source", i)), rows[i][3]);
    }
}

static void lists_use_semicolons_and_paths_may_be_long(void **state) {
    (void)state;
    const char *deep = format("%0150d/%0150d", 1, 2);
    put("driver", "nvcuda.dll", "");
    put(deep, "cudart64_13.dll", "");
    set("SHIM_CUDA_PATH", format("%s;%s", native("driver"), native(deep)));
    assert_string_equal(output_of("client count path"),
                        format("count 0 1\npath %s/cudart64_13.dll\n", absolute(deep)));
}

static void path_in_the_code_page_is_understood(void **state) {
    (void)state;
    write_file("é", "");
    assert_true(os_exists("\xe9"));
}

static void put_cudnn_needing_zlib(const char *directory) {
    put("cuda", "nvcuda.dll", "");
    put("cuda", "cudart64_13.dll", "");
    put_cudnn(directory, 8, "");
    put_as("cudnn-8.5", format("%s/cudnn_cnn_infer64_8.dll", directory), "");
}

static void r40_missing_dependency_is_named(void **state) {
    (void)state;
    put_cudnn_needing_zlib("cuda");
    put_cublas("cuda", 13, "");
    assert_falls_back("mixed", "missing-dependency", "cudnn_cnn_infer64_8.dll needs zlibwapi.dll");
}

static void r41_dependency_of_32_bits_is_named_or_passed_over(void **state) {
    (void)state;
    size_t size = 0;
    put_cudnn_needing_zlib("cuda");
    put("wide", "zlibwapi.dll", "");
    char *bytes = (char *)read_file("wide/zlibwapi.dll", &size);
    const uint16_t i386_machine = 0x14c;
    memcpy((char *)memmem(bytes, size, "PE\0\0", 4) + 4, &i386_machine, sizeof i386_machine);
    write_bytes("narrow/zlibwapi.dll", bytes, size);
    search_with_path(native("narrow"));
    assert_diagnosed(probe(""), "wrong-architecture", "narrow/zlibwapi.dll is built for");
    search_with_path(format("%s;%s", native("narrow"), native("wide")));
    assert_string_equal(output_of("guest cudnn"), "cudnn 0 1\n");
}

static void r42_host_that_does_not_search_path_is_served(void **state) {
    (void)state;
    put_cudnn_needing_zlib("on path");
    put("elsewhere", "zlibwapi.dll", "");
    put_cublas("toolkit/bin", 13, "");
    search_with_path(format("%s;%s", native("on path"), native("elsewhere")));
    set("CUDA_PATH", native("toolkit"));
    assert_string_equal(output_of("guest forget-path cudnn"), "cudnn 0 1\n");
}

static void advice_is_for_windows(void **state) {
    (void)state;
    set("SHIM_CUDA_PATH", NULL);
    write_file("root/Windows/System32/other.dll", "");
    assert_diagnosed(probe("--root root --cuda 12"), "no-driver",
                     "install driver 527.41 or newer from NVIDIA");
    set("SHIM_SEARCH", "system");
    put("root/Windows/System32", "nvcuda.dll", "init=100");
    assert_diagnosed(probe("--root root"), "no-device", "Device Manager");
    put("root/Windows/System32", "nvcuda.dll", "version=12040");
    assert_diagnosed(probe("--root root"), "library-not-found", "pip install \"nvidia-cuda-runtime==13.*\"");
    put("root/Windows", "cudart64_13.dll", "");
    assert_diagnosed(probe("--root root"), "driver-too-old", "551.23 (for CUDA 12.4) is installed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(r44_cuda_13_lies_in_bin_x64),
        MACHINE_TEST(every_layout_is_known),
        MACHINE_TEST(lists_use_semicolons_and_paths_may_be_long),
        MACHINE_TEST(path_in_the_code_page_is_understood),
        MACHINE_TEST(r40_missing_dependency_is_named),
        MACHINE_TEST(r41_dependency_of_32_bits_is_named_or_passed_over),
        MACHINE_TEST(r42_host_that_does_not_search_path_is_served),
        MACHINE_TEST(advice_is_for_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
