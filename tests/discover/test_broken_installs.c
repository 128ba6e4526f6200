/* Damaged and mixed libraries. R-numbers are public failure reports, listed in docs/selection.md. */
#include "support/machine.h"

#include <elf.h>
#include <string.h>

static void change_file(const char *path, size_t offset, const void *bytes, size_t length) {
    size_t size = 0;
    char *content = (char *)read_file(path, &size);
    assert_true(offset + length <= size);
    memcpy(content + offset, bytes, length);
    write_bytes(path, content, size);
}

static void truncated_files_are_never_loaded(void **state) {
    (void)state;
    static const int sizes[] = {0, 3, 40, 200, 5000, 9000};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        put_all("cuda");
        output_of("truncate -s %d cuda/libcudart.so.13", sizes[i]);
        assert_falls_back("cpu", "truncated-file", format("libcudart.so.13 has %d bytes", sizes[i]));
    }
    put_all("cuda");
    output_of("truncate -s 5000 cuda/libcudnn_cnn.so.9");
    assert_falls_back("mixed", "truncated-file", "libcudnn_cnn.so.9");
    assert_string_equal(text_at(probe(""), "libraries.cudnn.candidates.0.accepted"), "false");
    assert_string_equal(text_at(probe(""), "libraries.cudnn.candidates.0.code"), "truncated-file");
}

static void losing_only_the_section_table_is_harmless(void **state) {
    (void)state;
    put_all("cuda");
    output_of("truncate -s -1000 cuda/libcudart.so.13");
    assert_string_equal(text_at(probe(""), "backend"), "gpu");
}

static void zeroed_code_crashes_only_the_helper(void **state) {
    (void)state;
    static const char zeros[4096];
    put_all("cuda");
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)read_file("cuda/libcublasLt.so.13", NULL);
    const Elf64_Shdr *sections = (const Elf64_Shdr *)((const char *)header + header->e_shoff);
    for (size_t i = 0; i < header->e_shnum; i++)
        if (sections[i].sh_flags & SHF_EXECINSTR)
            change_file("cuda/libcublasLt.so.13", sections[i].sh_offset, zeros,
                        sections[i].sh_size < sizeof zeros ? sections[i].sh_size : sizeof zeros);
    assert_falls_back("mixed", "trial-crashed", "during the loading of libcublasLt.so.13");
}

/* R41 */
static void files_for_other_processors_are_named_as_such(void **state) {
    (void)state;
    put_all("cuda");
    bool on_arm = ((const Elf64_Ehdr *)read_file("cuda/libcudart.so.13", NULL))->e_machine == EM_AARCH64;
    change_file("cuda/libcudart.so.13", offsetof(Elf64_Ehdr, e_machine),
                &(Elf64_Half){on_arm ? EM_X86_64 : EM_AARCH64}, 2);
    assert_falls_back("cpu", "wrong-architecture", on_arm ? "built for x86-64" : "built for aarch64");
    put_all("cuda");
    change_file("cuda/libcublas.so.13", EI_CLASS, &(char){ELFCLASS32}, 1);
    assert_falls_back("mixed", "wrong-architecture", "32-bit");
}

static void what_is_no_library_is_refused_without_blocking(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"echo '<html>404</html>' >", "damaged-file", "not an ELF file"},
        {"mkfifo", "unreadable-file", "not a regular file"},
        {"mkdir", "unreadable-file", "directory"},
        {"ln -s gone", "unreadable-file", "leads nowhere"},
        {"ln -s libcudart.so.13", "unreadable-file", "symbolic links"},
        {"cp cuda/libcudnn_ops.so.9", "damaged-file", "exports none"},
        {"cp " PROGRAMS_DIR "/by_name", "damaged-file", "not a shared library"},
    };
    put_all("cuda");
    for (size_t i = 0; i < COUNT(cases); i++) {
        output_of("rm -r cuda/libcudart.so.13 && %s cuda/libcudart.so.13", cases[i][0]);
        assert_falls_back("cpu", cases[i][1], cases[i][2]);
    }
}

static void a_broken_candidate_gives_way_to_the_next(void **state) {
    (void)state;
    put_all("good");
    put("bad", "libcudart.so.13", "abort_in_load=1");
    put_cublas("bad", 13, "create=1");
    put_cudnn("bad", 9, "exit_in_cudnnGetVersion=1");
    set("SHIM_CUDA_PATH", "bad:good");
    json_t *report = probe("");
    assert_chosen(report, "cudart", "good/libcudart.so.13");
    assert_chosen(report, "cublas", "good/libcublas.so.13");
    assert_chosen(report, "cudnn", "good/libcudnn.so.9");
    assert_diagnosed(report, "start-failed", "cublasCreate_v2 gave 1");
    struct outcome host = shell("client count cublas cudnn maps");
    assert_string_equal(host.err, "");
    assert_int_equal(occurrences(host.out, "/bad/"), 0);
}

static void each_missing_part_of_cudnn_is_named(void **state) {
    (void)state;
    static const char *const parts[] = {"graph.so.9", "ops.so.9", "adv.so.9", "heuristic.so.9",
                                        "engines_precompiled.so.9"};
    for (size_t i = 0; i < COUNT(parts); i++) {
        put_all("cuda");
        output_of("rm cuda/libcudnn_%s", parts[i]);
        assert_falls_back("mixed", "part-missing", parts[i]);
    }
    output_of("rm cuda/libcudnn*");
    put_cudnn("cuda", 8, "");
    output_of("rm cuda/libcudnn_cnn_train.so.8");
    assert_falls_back("mixed", "part-missing", "libcudnn_cnn_train.so.8");
}

/* R02 */
static void lone_dispatcher_that_aborts_leaves_the_host_alive(void **state) {
    (void)state;
    put_all("cuda");
    output_of("rm cuda/libcudnn*");
    put("cuda", "libcudnn.so.9", "abort_in_cudnnGetVersion=1");
    assert_falls_back("mixed", "part-missing", "libcudnn_graph.so.9");
    put_cudnn("cuda", 8, "");
    assert_chosen(probe(""), "cudnn", "cuda/libcudnn.so.8");
    assert_contains(shell("client cudnn").err, "[bridged]");
}

static void parts_are_never_borrowed(void **state) {
    (void)state;
    put_all("cuda");
    put_cudnn("other", 9, "version=91002");
    set("LD_LIBRARY_PATH", absolute("other"));
    output_of("rm cuda/libcudnn_*");
    assert_falls_back("mixed", "part-missing", "libcudnn_graph.so.9");
    assert_int_equal(occurrences(output_of("client cudnn maps"), "/other/"), 0);
}

/* R03, R05: the parts are opened by bare name, and another install is on the loader's path. */
static void own_parts_win_over_the_loaders_path(void **state) {
    (void)state;
    put_all("cuda");
    put_cudnn("other", 9, "version=91002");
    put_as("lt-lacking-a-symbol", "other/libcublasLt.so.13", "");
    set("LD_LIBRARY_PATH", absolute("other"));
    const char *output = output_of("client cublas cudnn cudnn-version maps");
    assert_contains(output, "cublas 0\ncudnn 0\ncudnn-version 91900\n");
    assert_int_equal(occurrences(output, "/other/"), 0);
}

static void engines_load_late_only_where_their_name_leads_to_them(void **state) {
    (void)state;
    put_all("cuda");
    assert_int_equal(occurrences(output_of("client cudnn maps"), "/cuda/libcudnn_engines"), 2);
    set("LD_LIBRARY_PATH", absolute("cuda"));
    assert_int_equal(occurrences(output_of("client cudnn maps"), "libcudnn_engines"), 0);
    put("cuda", "libcudnn_engines_precompiled.so.9", "abort_in_load=1");
    assert_falls_back("mixed", "trial-crashed", "libcudnn_engines_precompiled.so.9");
}

static void link_in_another_directory_leads_to_the_parts(void **state) {
    (void)state;
    put_all("cuda");
    output_of("mkdir real && mv cuda/libcudnn* real && ln -s ../real/libcudnn.so.9 cuda");
    assert_chosen(probe(""), "cudnn", "real/libcudnn.so.9");
    assert_contains(output_of("client cudnn backend"), "backend gpu");
}

static void second_copy_of_a_part_under_its_full_name_is_seen(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudnn.so.9", "opens_versioned_part=1");
    set("LD_LIBRARY_PATH", absolute("other"));
    assert_string_equal(text_at(probe(""), "backend"), "gpu");
    put_as("libcudnn_cnn.so.9", "other/libcudnn_cnn.so.9.19.0", "");
    assert_falls_back("mixed", "mixed-parts", "other/libcudnn_cnn.so.9.19.0");
}

/* R04 */
static void optional_engine_of_another_install_is_refused(void **state) {
    (void)state;
    put_all("cuda");
    put_cudnn("other", 9, "version=92300");
    put("other", "libcudnn_engines_tensor_ir.so.9", "");
    set("LD_LIBRARY_PATH", absolute("other"));
    assert_falls_back("mixed", "mixed-parts",
                      format("%s would run with %s", absolute("cuda/libcudnn.so.9"),
                             absolute("other/libcudnn_engines_tensor_ir.so.9")));
    set("SHIM_CUDA_PATH", "cuda:other");
    assert_chosen(probe(""), "cudnn", "other/libcudnn.so.9");
}

static void parts_of_another_version_are_refused(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudnn_cnn.so.9", "version=91002");
    assert_falls_back("mixed", "mixed-parts", "cudnnCnnVersionCheck gave 1002");
    put_all("cuda");
    output_of("cd cuda && mv libcublas.so.13 libcublas.so.13.1.0.3 && mv libcublasLt.so.13 "
              "libcublasLt.so.13.3.0.5");
    assert_falls_back("mixed", "mixed-parts", "libcublasLt.so.13.3.0.5");
    output_of("rm cuda/libcublas*");
    put_cublas("other", 13, "minor=3");
    put("cuda", "libcublas.so.13", "");
    output_of("ln -s ../other/libcublasLt.so.13 cuda");
    assert_falls_back("mixed", "mixed-parts", "other/libcublasLt.so.13");
}

/* R05, R15 */
static void missing_symbols_and_versions_mean_present_but_unloadable(void **state) {
    (void)state;
    put_all("cuda");
    put_as("lt-lacking-a-symbol", "cuda/libcublasLt.so.13", "");
    assert_falls_back("mixed", "unloadable", "undefined symbol: fake_lt_minor");
    output_of("rm cuda/libcublasLt.so.13");
    assert_falls_back("mixed", "part-missing", "libcublasLt.so.13");
    put_all("cuda");
    output_of("sed -i s/GLIBC_2/GLIBC_9/ cuda/libcudart.so.13");
    assert_falls_back("cpu", "unloadable", "GLIBC_9.");
    put_all("cuda");
    output_of("sed -i s/libc.so.6/libq.so.1/ cuda/libcudnn_graph.so.9");
    assert_falls_back("mixed", "missing-dependency", "needs libq.so.1");
}

static void impostor_that_is_already_loaded_is_noticed(void **state) {
    (void)state;
    put_all("cuda");
    put_as("lt-lacking-a-symbol", "other/libsmall.so", "");
    struct outcome host = shell("client load:other/libsmall.so cublas backend");
    assert_string_equal(host.out, "cublas 0\nbackend mixed\n");
    assert_contains(host.err, "[already-loaded]");
    /* One with the dispatcher's name does no harm: the real one is opened by its path. */
    put_as("libcudnn.so.9", "other/libimpostor.so", "create=77");
    assert_string_equal(output_of("client load:other/libimpostor.so cudnn"), "cudnn 0\n");
}

/* R19 */
static void stubs_are_passed_over_wherever_they_lie(void **state) {
    (void)state;
    put_all("cuda");
    put("toolkit/stubs", "libcuda.so.1", "abort_in_load=1");
    put("copied", "libcuda.so.1", "stub=1");
    set("SHIM_CUDA_PATH", "toolkit/stubs:copied:cuda");
    assert_chosen(probe(""), "driver", "cuda/libcuda.so.1");
    assert_contains(output_of("client count backend"), "backend gpu");
    put_cublas("cuda", 13, "stub=1");
    assert_falls_back("mixed", "stub-library", "cuda/libcublas.so.13");
    put_cublas("cuda", 13, "");
    put("cuda", "libcublasLt.so.13", "You are running using the stub version");
    assert_falls_back("mixed", "stub-library", "cuda/libcublasLt.so.13");
    output_of("rm cuda/libcuda.so.1");
    assert_falls_back("cpu", "stub-library", "libcuda.so.1");
}

/* R14 */
static void renamed_library_is_what_its_soname_says(void **state) {
    (void)state;
    put_all("cuda");
    put_as("libcudart.so.12", "cuda/libcudart.so.13", "");
    put_cudnn("cuda", 9, "cuda=12090");
    assert_falls_back("gpu", "misnamed-file", "calls itself libcudart.so.12");
    assert_diagnosed(probe(""), "bridged", "built for CUDA 13; ");
    put_all("cuda");
    put("cuda", "libcudart.so.13", "version=12040");
    assert_falls_back("cpu", "version-mismatch", "reports version 12.4");
}

/* R09 */
static void unversioned_name_of_the_driver_is_answered(void **state) {
    (void)state;
    put_all("cuda");
    output_of("rm cuda/libcudnn*");
    put_cudnn("cuda", 8, "opens_unversioned_driver=1");
    assert_chosen(probe("--cudnn 8"), "cudnn", "cuda/libcudnn.so.8");
}

/* R11, R12 */
static void nvrtc_comes_from_the_same_install(void **state) {
    (void)state;
    put_all("cuda");
    output_of("rm cuda/libcudnn*");
    put_as("cudnn7-needing-nvrtc", "cuda/libcudnn.so.7", "");
    put_as("old-nvrtc", "old/libnvrtc.so", "");
    put("old", "libnvrtc.so.13", "");
    set("LD_LIBRARY_PATH", absolute("old"));
    assert_falls_back("mixed", "unloadable", "fake_part_behaviour");
    put("cuda", "libnvrtc.so", "");
    put("cuda", "libnvrtc.so.13", "");
    const char *output = output_of("client cublas cudnn backend maps");
    assert_contains(output, "backend gpu");
    assert_contains(output, "/cuda/libnvrtc.so.13");
    assert_int_equal(occurrences(output, "/old/"), 0);
}

static void cudnn_8_gets_the_cublas_that_it_links(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "");
    put("cuda", "libcudart.so.12", "");
    put_cudnn("dnn", 8, "cuda=12020");
    put_as("cudnn8-needing-cublas", "dnn/libcudnn_ops_infer.so.8", "cuda=12020");
    set("SHIM_CUDA_PATH", "cuda:dnn");
    assert_diagnosed(probe("--cuda 12 --cudnn 8"), "missing-dependency", "libcublas.so.12");
    put_cublas("cuda", 12, "");
    assert_string_equal(text_at(probe("--cuda 12 --cudnn 8"), "backend"), "gpu");
}

/* R35 */
static void hanging_library_times_out_and_the_step_is_named(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudnn.so.9", "hang_in_cudnnCreate=1");
    set("SHIM_TRIAL_SECONDS", "2");
    assert_falls_back("mixed", "trial-timeout", "more than 2 s in cudnnCreate");
}

/* R36 */
static void full_gpu_is_blamed_and_not_the_library(void **state) {
    (void)state;
    put_all("cuda");
    put("cuda", "libcudnn.so.9", "create=4000");
    assert_falls_back("mixed", "start-failed", "cudnnCreate gave 4000");
    put("cuda", "libcuda.so.1", "free_mebibytes=12");
    assert_diagnosed(probe(""), "gpu-memory-low", "only 12 MiB");
    assert_string_equal(output_of("client cudnn backend"), "cudnn 4000\nbackend gpu\n");
    /* In exclusive mode the helper gets no context, which says nothing against the library. */
    put("cuda", "libcuda.so.1", "context=46");
    assert_string_equal(text_at(probe(""), "backend"), "gpu");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(truncated_files_are_never_loaded),
        MACHINE_TEST(losing_only_the_section_table_is_harmless),
        MACHINE_TEST(zeroed_code_crashes_only_the_helper),
        MACHINE_TEST(files_for_other_processors_are_named_as_such),
        MACHINE_TEST(what_is_no_library_is_refused_without_blocking),
        MACHINE_TEST(a_broken_candidate_gives_way_to_the_next),
        MACHINE_TEST(each_missing_part_of_cudnn_is_named),
        MACHINE_TEST(lone_dispatcher_that_aborts_leaves_the_host_alive),
        MACHINE_TEST(parts_are_never_borrowed),
        MACHINE_TEST(own_parts_win_over_the_loaders_path),
        MACHINE_TEST(engines_load_late_only_where_their_name_leads_to_them),
        MACHINE_TEST(link_in_another_directory_leads_to_the_parts),
        MACHINE_TEST(second_copy_of_a_part_under_its_full_name_is_seen),
        MACHINE_TEST(optional_engine_of_another_install_is_refused),
        MACHINE_TEST(parts_of_another_version_are_refused),
        MACHINE_TEST(missing_symbols_and_versions_mean_present_but_unloadable),
        MACHINE_TEST(impostor_that_is_already_loaded_is_noticed),
        MACHINE_TEST(stubs_are_passed_over_wherever_they_lie),
        MACHINE_TEST(renamed_library_is_what_its_soname_says),
        MACHINE_TEST(unversioned_name_of_the_driver_is_answered),
        MACHINE_TEST(nvrtc_comes_from_the_same_install),
        MACHINE_TEST(cudnn_8_gets_the_cublas_that_it_links),
        MACHINE_TEST(hanging_library_times_out_and_the_step_is_named),
        MACHINE_TEST(full_gpu_is_blamed_and_not_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
