/* NVIDIA's own cuDNN and cuBLAS, mixed and damaged. A fake driver with no context to give stands in for the
 * GPU, so they are loaded and asked for their versions but create no handle. */
#include "support/machine.h"

#include <string.h>

static const char *const parts[] = {
    "", "_graph", "_ops", "_cnn", "_adv", "_heuristic", "_engines_precompiled", "_engines_runtime_compiled"};

static const char *cudnn(const char *version) {
    return format(REAL_DIR "/%s/nvidia/cudnn/lib", version);
}

static const char *cublas(const char *version) {
    return format(REAL_DIR "/%s/nvidia/cu13/lib", version);
}

static void start_with(const char *directory) {
    output_of("rm -rf cuda; mkdir cuda; cp -l %s/lib* cuda 2>/dev/null || cp %s/lib* cuda", directory,
              directory);
    put("cuda", "libcuda.so.1", "context=46 capability=90");
    put("cuda", "libcudart.so.13", "");
}

/* The host lives, and whatever it maps of cuDNN is from ./cuda. Gives the notice. */
static const char *run_host(const char *version) {
    struct outcome host = shell("client cudnn-version maps");
    assert_int_equal(host.status, 0);
    assert_contains(host.out, format("cudnn-version %s\n", version));
    assert_int_equal(occurrences(host.out, "/libcudnn"), occurrences(host.out, absolute("cuda/libcudnn")));
    return host.err;
}

static void assert_refused(const char *code) {
    assert_contains(run_host("91900"), format("[%s]", code));
    assert_int_equal(occurrences(output_of("client cudnn-version maps"), "/libcudnn"), 0);
}

static void intact_builds_load_whole_with_another_on_the_path(void **state) {
    (void)state;
    static const char *const builds[][2] = {
        {"9.14.0.64", "91400"}, {"9.19.0.56", "91900"}, {"9.29.0.40", "92900"}};
    for (size_t i = 0; i < COUNT(builds); i++) {
        start_with(cudnn(builds[i][0]));
        set("LD_LIBRARY_PATH", cudnn(builds[(i + 2) % COUNT(builds)][0]));
        assert_string_equal(run_host(builds[i][1]), "");
    }
}

static void builds_for_cuda_12_are_refused_beside_13(void **state) {
    (void)state;
    start_with(cudnn("9.10.2.21"));
    assert_refused("cudnn-wrong-cuda");
    start_with(cudnn("8.9.7.29"));
    assert_refused("cudnn-wrong-cuda");
}

static void each_part_missing(void **state) {
    (void)state;
    set("LD_LIBRARY_PATH", cudnn("9.19.0.56"));
    for (size_t i = 1; i < COUNT(parts); i++) {
        start_with(cudnn("9.14.0.64"));
        output_of("rm cuda/libcudnn%s.so.9", parts[i]);
        assert_refused("part-missing");
    }
    output_of("rm cuda/libcudnn_*");
    assert_refused("part-missing");
}

static void each_part_cut_or_zeroed(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(parts); i++) {
        const char *path = format("cuda/libcudnn%s.so.9", parts[i]);
        start_with(cudnn("9.14.0.64"));
        output_of("size=$(stat -c %%s %s); head -c $((size / 3)) %s > cut; mv cut %s; echo $size > size",
                  path, path, path);
        assert_refused("truncated-file");
        output_of("truncate -s $(cat size) %s", path);
        assert_refused(text_at(probe(""), "libraries.cudnn.candidates.0.code"));
    }
}

/* The dispatcher, the heuristics and the precompiled engines hold no version: a copy of one is told from its
 * twin only if it fails to link. A link to the other install, or a versioned name, always is. */
static void each_part_from_another_release(void **state) {
    (void)state;
    static const char *const others[] = {"9.19.0.56", "9.10.2.21"};
    for (size_t i = 0; i < COUNT(parts) * COUNT(others); i++) {
        const char *part = parts[i % COUNT(parts)], *name = format("libcudnn%s.so.9", part);
        const char *other = cudnn(others[i / COUNT(parts)]);
        start_with(cudnn("9.14.0.64"));
        output_of("rm cuda/%s; cp %s/%s cuda", name, other, name);
        const char *maps = output_of("client cudnn-version maps");
        if (*part && strcmp(part, "_heuristic") != 0 && strcmp(part, "_engines_precompiled") != 0)
            assert_int_equal(occurrences(maps, "/libcudnn"), 0);
        if (*part) {
            output_of("ln -sf %s/%s cuda", other, name);
            assert_refused("mixed-parts");
        }
    }
}

static void cublas_keeps_its_own_lt(void **state) {
    (void)state;
    start_with(cublas("13.1.0.3"));
    set("LD_LIBRARY_PATH", cublas("13.3.0.5"));
    assert_string_equal(text_at(probe(""), "libraries.cublas.version"), "13.1.0");
    assert_int_equal(occurrences(output_of("client cublas-version maps"), REAL_DIR), 0);
    output_of("rm cuda/libcublasLt.so.13");
    assert_falls_back("mixed", "part-missing", "libcublasLt.so.13");
    output_of("ln -s %s/libcublasLt.so.13 cuda", cublas("13.3.0.5"));
    assert_falls_back("mixed", "mixed-parts", "13.3.0.5");
    output_of("rm cuda/libcublasLt.so.13; head -c 100M %s/libcublasLt.so.13 > cuda/libcublasLt.so.13",
              cublas("13.1.0.3"));
    assert_falls_back("mixed", "truncated-file", "libcublasLt.so.13");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(intact_builds_load_whole_with_another_on_the_path),
        MACHINE_TEST(builds_for_cuda_12_are_refused_beside_13),
        MACHINE_TEST(each_part_missing),
        MACHINE_TEST(each_part_cut_or_zeroed),
        MACHINE_TEST(each_part_from_another_release),
        MACHINE_TEST(cublas_keeps_its_own_lt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
