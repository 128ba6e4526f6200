/* Calls across generations. A drop-in is the caller, and a fake of another generation the provider. */
#include "fakes/layouts.h"
#include "support/machine.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const runtimes[] = {"libcudart.so.10.0", "libcudart.so.10.1", "libcudart.so.10.2",
                                       "libcudart.so.11.0", "libcudart.so.12",   "libcudart.so.13"};
static const char *provider;

/* Every function here takes integers and pointers only. */
typedef int any_function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

static void *function(const char *soname, const char *name) {
    void *address = dlsym(dlopen(format(LIB_DIR "/cudashim/drop-in/%s", soname), RTLD_NOW), name);
    assert_non_null(address);
    return address;
}

static int call_with(const char *soname, const char *name, const intptr_t a[8]) {
    return ((any_function *)function(soname, name))(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}

#define CALL(soname, name, ...) call_with(soname, name, (const intptr_t[8]){__VA_ARGS__})
#define AT(object) (intptr_t)(&(object))

/* A process chooses once, so each machine gets a child. There a failed assertion aborts. */
static void in_child(void (*body)(void)) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setenv("SHIM_CUDA_PATH", "cuda", 1);
        setenv("SHIM_SEARCH", "override", 1);
        setenv("SHIM_CACHE_DIR", "cache", 1);
        setenv("SHIM_LOG", "off", 1);
        body();
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void on_runtime(const char *soname, void (*body)(void)) {
    output_of("rm -rf cuda");
    put("cuda", "libcuda.so.1", "");
    put("cuda", soname, "");
    provider = soname;
    in_child(body);
}

static const struct struct_use *use_in_provider(const char *name, int argument) {
    for (const struct struct_use *use = struct_uses; use < struct_uses + struct_use_count; use++)
        if (strcmp(use->soname, provider) == 0 && strcmp(use->function, name) == 0 &&
            use->argument == argument)
            return use;
    fail_msg("%s has no %s", provider, name);
    return NULL;
}

/* The struct lies between guard bytes. */
static void cross_with_struct(const struct struct_use *ours) {
    enum { GUARD = 1024 };
    static unsigned char structs[MOST_STRUCT_ARGUMENTS][GUARD + LARGEST_STRUCT + GUARD];
    void *fake = dlopen(format("cuda/%s", provider), RTLD_NOW);
    unsigned char(*theirs)[LARGEST_STRUCT] = dlsym(fake, "fake_structs"),
             *mine = structs[ours->argument] + GUARD;
    const char **called = dlsym(fake, "fake_called");
    intptr_t arguments[8] = {0};
    memset(structs, 0xee, sizeof structs);
    for (int i = 0; i < MOST_STRUCT_ARGUMENTS; i++)
        arguments[i] = (intptr_t)(structs[i] + GUARD);
    for (size_t i = 0; i < ours->size || (!ours->is_input && i < LARGEST_STRUCT); i++)
        (ours->is_input ? mine : theirs[ours->argument])[i] = (unsigned char)(1 + (i * 7 + i / 200) % 200);

    assert_int_equal(call_with(ours->soname, ours->function, arguments), 0);

    for (size_t i = 0; i < GUARD; i++)
        assert_true(structs[ours->argument][i] == 0xee && mine[ours->size + i] == 0xee);
    size_t compared = 0;
    for (const struct member *other = use_in_provider(*called, ours->argument)->members; other->name; other++)
        for (const struct member *member = ours->members; member->name; member++)
            if (strcmp(member->name, other->name) == 0 && ++compared)
                assert_memory_equal(mine + member->offset, theirs[ours->argument] + other->offset,
                                    member->size);
    assert_true(compared >= 2);
}

static void cross_with_every_struct(void) {
    assert_true(struct_use_count > 80);
    for (size_t i = 0; i < struct_use_count; i++)
        cross_with_struct(&struct_uses[i]);
}

static void every_struct_crosses_whole_and_stays_within_its_layout(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(runtimes); i++)
        on_runtime(runtimes[i], cross_with_every_struct);
}

static void read_dropped_properties(void) {
    enum { CLOCK_RATE_OFFSET = 348, CLOCK_RATE_ATTRIBUTE = 13 };
    int properties[1032 / 4];
    assert_int_equal(CALL("libcudart.so.12", "cudaGetDeviceProperties_v2", AT(properties)), 0);
    assert_int_equal(properties[CLOCK_RATE_OFFSET / 4], 1000 + CLOCK_RATE_ATTRIBUTE);
}

static void properties_that_13_dropped_come_from_attributes(void **state) {
    (void)state;
    on_runtime("libcudart.so.13", read_dropped_properties);
}

static void keep_status(void *stream, int status, void *kept) {
    (void)stream;
    *(int *)kept = status;
}

static void fail_in_every_numbering(void) {
    for (size_t i = 0; i < COUNT(runtimes); i++) {
        int invalid_value = i == 0 ? 11 : 1, not_supported = i == 0 ? 71 : 801, status = 0, version = 0;
        assert_int_equal(CALL(runtimes[i], "cudaMalloc", 0), invalid_value);
        assert_int_equal(CALL(runtimes[i], "cudaGetLastError", 0), invalid_value);
        assert_int_equal(CALL(runtimes[i], "cudaIpcCloseMemHandle", 0), not_supported);
        assert_int_equal(CALL(runtimes[i], "cudaGetLastError", 0), not_supported);
        assert_int_equal(CALL(runtimes[i], "cudaGetLastError", 0), 0);
        assert_int_equal(CALL(runtimes[i], "cudaStreamAddCallback", 0, AT(keep_status), AT(status)), 0);
        assert_int_equal(status, invalid_value);
        assert_int_equal(CALL(runtimes[i], "cudaRuntimeGetVersion", AT(version)), 0);
        assert_int_equal(version, ((int[]){10000, 10010, 10020, 11080, 12090, 13000})[i]);
    }
}

static void statuses_and_versions_are_the_callers(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(runtimes); i++)
        on_runtime(runtimes[i], fail_in_every_numbering);
}

static void call_what_13_removed(void) {
    size_t asked = 0;
    assert_int_equal(CALL("libcudart.so.10.0", "cudaThreadSynchronize", 0), 34);
    assert_int_equal(CALL("libcudart.so.12", "cudaThreadSynchronize", 0), 600);
    assert_int_equal(CALL("libcudart.so.11.0", "cudaBindTexture", 0), 801);
    assert_int_equal(CALL("libcudart.so.12", "cudaGetDriverEntryPoint_ptsz", (intptr_t) "cuInit", AT(asked)),
                     0);
    assert_int_equal(asked, 12000 * 10 + 2);
    assert_int_equal(CALL("libcudart.so.11.0", "cudaGetDriverEntryPoint", (intptr_t) "none", AT(asked)), 500);
}

static void removed_calls_are_made_from_others_or_refused(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "echo=1");
    put("cuda", "libcudart.so.13", "synchronize_status=600");
    in_child(call_what_13_removed);
}

static void choose_algorithms(void) {
    int algorithm = -1, count = 0, results[5][12];
    for (int preference = 0; preference < 3; preference++) {
        assert_int_equal(CALL("libcudnn.so.7", "cudnnGetConvolutionForwardAlgorithm", 0, 0, 0, 0, 0,
                              preference, 2500, AT(algorithm)),
                         0);
        assert_int_equal(algorithm, ((int[]){0, 6, 2})[preference]);
    }
    for (int major = 7; major <= 9; major++) {
        const char *soname = format("libcudnn.so.%d", major);
        results[4][1] = 3003;
        assert_int_equal(
            CALL(soname, "cudnnGetConvolutionForwardAlgorithm_v7", 0, 0, 0, 0, 0, 5, AT(count), AT(results)),
            0);
        assert_int_equal(major < 9 ? results[0][1] : results[0][1] / 1000 * 1000, major < 9 ? 9 : 3000);
        assert_int_equal(results[4][1], 3003);
        assert_int_equal(CALL(soname, "cudnnCreate", 0), major < 9 ? 3 : 2000);
        assert_int_equal(CALL(soname, "cudnnGetVersion", 0), ((int[]){7605, 8907, 91900})[major - 7]);
    }
}

static void cudnn_crosses_in_both_directions(void **state) {
    (void)state;
    for (int major = 8; major <= 9; major++) {
        put_all("cuda");
        output_of("rm cuda/libcudnn*");
        put_cudnn("cuda", major, "");
        in_child(choose_algorithms);
    }
}

static void compute_type_is_translated(void **state) {
    (void)state;
    put("cuda", "libcuda.so.1", "capability=75");
    put("cuda", "libcudart.so.10.2", "");
    put_cublas("cuda", 10, "minor=2");
    assert_contains(output_of("host arguments"), " 19 20 0 22\n"); /* CUBLAS_COMPUTE_32F became CUDA_R_32F */
    output_of("rm cuda/*");
    put_all("cuda");
    assert_contains(output_of("host_of_10_0 arguments"), " 19 20 -1 22\n"); /* 68 is no cudaDataType */
}

static void registration_of_10_0_is_ended_for_it(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(runtimes); i++) {
        output_of("rm -rf cuda");
        put("cuda", "libcuda.so.1", "");
        put("cuda", runtimes[i], "");
        output_of("host_of_10_0 launch && host launch");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(every_struct_crosses_whole_and_stays_within_its_layout),
        MACHINE_TEST(properties_that_13_dropped_come_from_attributes),
        MACHINE_TEST(statuses_and_versions_are_the_callers),
        MACHINE_TEST(removed_calls_are_made_from_others_or_refused),
        MACHINE_TEST(cudnn_crosses_in_both_directions),
        MACHINE_TEST(compute_type_is_translated),
        MACHINE_TEST(registration_of_10_0_is_ended_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
