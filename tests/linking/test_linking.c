/* Programs built as the manual says, against an installed tree that has been moved. */
#include "support/machine.h"

#include <unistd.h>

#define SHIM "$(PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig pkg-config --cflags --libs cudashim)"
#define PROGRAM SOURCE_DIR "/tests/programs/generations.c"

static void install(void) {
    output_of(CMAKE " --install " BUILD_DIR " --prefix first && mv first moved");
}

static void need(const char *path) {
    if (access(path, F_OK) != 0)
        skip();
}

static const char *headers(const char *cuda, const char *cudnn) {
    need(format(HEADERS_DIR "/cuda-%s", cuda));
    need(format(HEADERS_DIR "/cudnn-%s", cudnn));
    return format("-I" HEADERS_DIR "/cuda-%s -I" HEADERS_DIR "/cudnn-%s", cuda, cudnn);
}

static const char *right_answers(int cuda, int cudnn) {
    return format("cuda %d, cudnn %d, properties agree\ngemm 23 34 31 46 in device memory\n"
                  "convolution 37 47 67 77; a bad size gives %d, CUDNN_STATUS_BAD_PARAM\n",
                  cuda, cudnn, cudnn < 9 ? 3 : 2000);
}

static void current_headers_and_the_installed_tools(void **state) {
    (void)state;
    install();
    struct outcome outcome = shell("cc " PROGRAM " " SHIM " " CURRENT_HEADERS " && ./a.out");
    assert_string_equal(outcome.out, right_answers(13, 9));
    assert_int_equal(occurrences(outcome.err, "cudashim: running on the CPU"), 1);
    assert_contains(outcome.err, "Fix: ");
    assert_contains(output_of("moved/bin/shimprobe selftest"), "passed");
    assert_contains(output_of("moved/bin/shimprobe run -- cuda10"), "status 0");
    if (!is_emulated())
        assert_string_equal(
            output_of("python3 " SOURCE_DIR "/examples/python/scale.py moved/lib/libcudashim.so"),
            "[10.0, 20.0, 30.0] on the cpu\n");
    /* The note carries the minor: this cuDNN is older than any headers that the build accepts. */
    put_all("cuda");
    put_cudnn("cuda", 9, "version=90100");
    assert_contains(shell("./a.out").err, "[cudnn-too-old]");
}

static void every_linker_and_option_keeps_the_generation(void **state) {
    (void)state;
    static const char *const compilers[] = {
        "cc", "cc -O2 -flto -s -ffunction-sections -fdata-sections -Wl,--gc-sections,--as-needed",
        "cc -fuse-ld=gold -Wl,--gc-sections", "cc -fuse-ld=lld -Wl,--gc-sections"};
    const char *twelve = headers("12.9", "8.9");
    install();
    for (size_t i = 0; i < COUNT(compilers); i++)
        if (i == 0 || shell("echo 'int main(){}' | %s -xc -", compilers[i]).status == 0) {
            assert_string_equal(output_of("%s " PROGRAM " " SHIM " %s && ./a.out", compilers[i], twelve),
                                right_answers(12, 8));
            assert_contains(output_of("readelf -n a.out"), "3a 2f 00 00"); /* 12090 */
            assert_string_equal(
                output_of("%s " PROGRAM " " SHIM " " CURRENT_HEADERS " && ./a.out", compilers[i]),
                right_answers(13, 9));
        }
}

static void cuda_11_with_cudnn_7(void **state) {
    (void)state;
    const char *old = headers("11.8", "7.6");
    install();
    assert_string_equal(output_of("cc " PROGRAM " " SHIM " %s && ./a.out", old), right_answers(11, 7));
}

static void module_without_a_note_is_judged_by_its_imports(void **state) {
    (void)state;
    const char *twelve = headers("12.9", "8.9");
    install();
    const char *output = output_of("cc %s " PROGRAM " " SHIM " && ./a.out", twelve);
    assert_contains(output, "cuda 12, ");
    assert_contains(output, "properties agree");
}

static void two_generations_in_one_process(void **state) {
    (void)state;
    const char *old = headers("11.8", "8.9");
    install();
    /* No C++ compiler comes with the cross toolchain. */
    write_file("both.cc", "#ifdef __cplusplus\nextern \"C\"\n#endif\nint old(), current();\nint main() { "
                          "return old() + current() + old(); }\n");
    output_of("cc -shared -fPIC -Dmain=old " PROGRAM " " SHIM " %s -o libold.so", old);
    output_of("cc -c -Dmain=current " PROGRAM " " SHIM " " CURRENT_HEADERS);
    assert_string_equal(output_of("%s both.cc -xnone generations.o ./libold.so " SHIM " && ./a.out",
                                  is_emulated() ? "cc -xc" : "c++"),
                        format("%s%s%s", right_answers(11, 8), right_answers(13, 9), right_answers(11, 8)));
}

static void cmake_package_puts_the_wrappers_first(void **state) {
    (void)state;
    headers("12.9", "8.9");
    install();
    write_file("app/CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nfind_package(CudaShim REQUIRED)\n"
               "add_executable(app " PROGRAM ")\n"
               "target_include_directories(app PRIVATE " HEADERS_DIR "/cuda-12.9 " HEADERS_DIR "/cudnn-8.9)\n"
               "target_link_libraries(app PRIVATE CudaShim::cudashim)\n");
    output_of(CMAKE " -S app -B out -DCMAKE_PREFIX_PATH=$PWD/moved && " CMAKE " --build out");
    assert_string_equal(output_of("out/app"), right_answers(12, 8));
}

static void nvcc_programs(void **state) {
    (void)state;
    need(PROGRAMS_DIR "/kernels");
    assert_string_equal(output_of("kernels"), "launch 0, run 0, total 1503507\n");
    assert_string_equal(output_of("kernels_rdc"), "launch 0, run 0, total 1503507\n");
    struct outcome outcome = shell("kernels_without_ptx");
    assert_string_equal(outcome.out, "no device; the launch gave cudaErrorNoDevice\n");
    assert_contains(outcome.err, "[cpu-cannot-serve]");
    /* R17: the GPU would need the PTX, which this driver is too old to compile. */
    put("cuda", "libcuda.so.1", "version=12040");
    put("cuda", "libcudart.so.12", "version=12040");
    outcome = shell("kernels");
    assert_string_equal(outcome.out, "launch 0, run 0, total 1503507\n");
    assert_contains(outcome.err, "[ptx-too-new]");
}

static void java_fails_and_is_cured_both_ways(void **state) {
    (void)state;
    if (is_emulated())
        skip();
    need("/usr/bin/javac");
    need(HEADERS_DIR "/cuda-11.8");
    const char *output =
        output_of(SOURCE_DIR "/examples/java/demo.sh " BUILD_DIR " " HEADERS_DIR "/cuda-11.8");
    assert_contains(output, "== Under shimprobe run\n[10.0, 20.0, 30.0]\n== Relinked\n[10.0, 20.0, 30.0]\n");
    if (shell("/sbin/ldconfig -p | grep -q libcudart.so.11.0").status != 0)
        assert_contains(output, "UnsatisfiedLinkError");
    /* Trials work under a JVM, which reaps children and owns the signals. */
    put("cuda", "libcuda.so.1", "");
    put("cuda", "libcudart.so.13", "abort_in_load=1");
    set("SHIM_CUDA_PATH", absolute("cuda"));
    struct outcome outcome =
        shell(SOURCE_DIR "/examples/java/demo.sh " BUILD_DIR " " HEADERS_DIR "/cuda-11.8");
    assert_int_equal(outcome.status, 0);
    assert_int_equal(occurrences(outcome.err, "[trial-crashed]"), 2);
}

static void core_needs_only_libc_and_exports_every_public_name(void **state) {
    (void)state;
    assert_string_equal(
        shell("readelf -d " LIB_DIR
              "/libcudashim.so.1 | grep NEEDED | grep -vE 'libc\\.|libdl|libpthread|ld-linux'")
            .out,
        "");
    output_of("nm -D --defined-only " LIB_DIR
              "/libcudashim.so.1 | sed -n 's/.* T \\(.*\\)@@CUDASHIM_1/\\1/p' | sort > ours");
    output_of(
        "cd " SOURCE_DIR
        "/stubs; (grep -h ^function abi/*.tsv | cut -f2; cut -f1 exports/cudart-* exports/driver.tsv) | "
        "grep -v '^#' | sort -u > $HOME/theirs");
    assert_true(occurrences(read_file("theirs", NULL), "\n") > 2000);
    assert_string_equal(output_of("comm -13 ours theirs"), "");
}

static void generated_pages_are_current(void **state) {
    (void)state;
    output_of("cd " SOURCE_DIR " && python3 -B tools/catalogue.py $HOME/diagnostics.md && python3 -B -m "
              "tools.abi.emit_matrix $HOME/abi-matrix.md");
    output_of("diff diagnostics.md " SOURCE_DIR "/docs && diff abi-matrix.md " SOURCE_DIR "/docs");
}

static void two_generations_in_one_module_are_diagnosed(void **state) {
    (void)state;
    const char *old = headers("11.8", "8.9");
    install();
    write_file("new.c", "#include <cuda_runtime_api.h>\n");
    output_of("cc -c new.c " SHIM " " CURRENT_HEADERS " && cc new.o " PROGRAM " " SHIM " %s", old);
    assert_int_equal(occurrences(shell("./a.out").err, "[mixed-generations]"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(current_headers_and_the_installed_tools),
        MACHINE_TEST(every_linker_and_option_keeps_the_generation),
        MACHINE_TEST(cuda_11_with_cudnn_7),
        MACHINE_TEST(module_without_a_note_is_judged_by_its_imports),
        MACHINE_TEST(two_generations_in_one_process),
        MACHINE_TEST(cmake_package_puts_the_wrappers_first),
        MACHINE_TEST(nvcc_programs),
        MACHINE_TEST(java_fails_and_is_cured_both_ways),
        MACHINE_TEST(core_needs_only_libc_and_exports_every_public_name),
        MACHINE_TEST(generated_pages_are_current),
        MACHINE_TEST(two_generations_in_one_module_are_diagnosed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
