/* Adapters and refusals with unusual arguments. A drop-in is the caller; caller.c explains the notation. */
#include "support/machine.h"

#define RUNTIME_10 "libcudart.so.10.2 "
#define RUNTIME_11 "libcudart.so.11.0 "
#define RUNTIME_12 "libcudart.so.12 "
#define RUNTIME_13 "libcudart.so.13 "

#define assert_calls(calls, answers)                                                                         \
    assert_string_equal(output_of(HARDENING_DIR "/caller %s", calls), answers)

static void on_runtime(const char *generation) {
    output_of("rm -rf cuda");
    put("cuda", "libcuda.so.1", "capability=75 echo=1 version=13000");
    put_as(format("echo-cudart-%s", generation), format("cuda/libcudart.so.%s", generation), "");
}

static void memory_kinds_cross_between_10_and_later(void **state) {
    (void)state;
    on_runtime("13");
    assert_calls(RUNTIME_10 "'cudaPointerGetAttributes &3 1' 'cudaPointerGetAttributes &3 3' "
                            "'cudaPointerGetAttributes &1 0' cudaGetLastError 'cudaPointerGetAttributes 0 2' "
                            "'cudaPointerGetAttributes &1 100'",
                 "0 1 1 5;0 2 3 5;1 -1;1;1;100 -1;");
    on_runtime("10.2");
    assert_calls(RUNTIME_13
                 "'cudaPointerGetAttributes &2 3' 'cudaPointerGetAttributes &2 0' cudaGetLastError "
                 "'cudaPointerGetAttributes 0 2' 'cudaPointerGetAttributes &0 100' "
                 "cudaIpcCloseMemHandle 'cudaPointerGetAttributes &2 0' cudaGetLastError",
                 "0 3 5;0 0 -2;0;1;100;801;0 0 -2;801;");
}

static void graph_calls_cross_between_11_and_later(void **state) {
    (void)state;
    on_runtime("13");
    assert_calls(RUNTIME_11 "'cudaGraphInstantiate &0 4 &1 &1 8' 'cudaGraphInstantiate &0 4 0 &1 0' "
                            "'cudaGraphInstantiate &0 4 0 0 8' 'cudaGraphExecUpdate 0 0 &1 &1' "
                            "'cudaGraphExecUpdate 0 0 0 0'",
                 "4 0: 0 0 -256;4 0: 0 -1;4 0: 0;910 7 2;1;");
    on_runtime("10.2");
    assert_calls(RUNTIME_12
                 "'cudaGraphExecUpdate 0 0 &5' 'cudaGraphExecUpdate 0 0 0' 'cudaGraphInstantiate &0 4 0' "
                 "'cudaGraphInstantiate &0 4 1' cudaGetLastError",
                 "910 2 -1 7 0 0;1;0;801;801;");
}

static void devices_become_locations_and_back(void **state) {
    (void)state;
    on_runtime("13");
    assert_calls(RUNTIME_12
                 "'cudaMemAdvise 0 0 0 3' 'cudaMemAdvise 0 0 0 -1' 'cudaMemcpy3DBatchAsync 2 0 &1 3 4' "
                 "'cudaMemcpy3DBatchAsync 2 0 0 3 4'",
                 "at 1 3: 0;at 2 0: 0;2 3 4: 0 -1;2 3 4: 0;");
    on_runtime("10.2");
    assert_calls(RUNTIME_13
                 "'cudaMemAdvise 0 0 0 0x300000001' 'cudaMemAdvise 0 0 0 2' 'cudaMemAdvise 0 0 0 0' "
                 "'__cudaGetKernel &1 9' '__cudaGetKernel 0 9'",
                 "on 3: 0;on -1: 0;on -2: 0;0 9;1;");
}

static void compute_types_cross_between_10_and_later(void **state) {
    (void)state;
    /* What the caller asks for, the type of the result, and what the library gets. */
    static const int to_10[][3] = {{64, 2, 2}, {65, 2, 2}, {68, 4, 4},   {77, 0, 0},
                                   {70, 1, 1}, {71, 5, 5}, {72, 10, 10}, {78, 0, -1}};
    static const int from_10[][3] = {{2, 2, 64}, {0, 0, 68}, {4, 4, 68},
                                     {1, 1, 70}, {5, 5, 70}, {10, 10, 72}};
    for (int is_to_10 = 0; is_to_10 < 2; is_to_10++) {
        const char *calls = is_to_10 ? "libcublas.so.13" : "libcublas.so.10", *answers = "";
        const char *library = is_to_10 ? "libcublas.so.10" : "libcublas.so.13";
        for (size_t i = 0; i < (is_to_10 ? COUNT(to_10) : COUNT(from_10)); i++) {
            const int *row = is_to_10 ? to_10[i] : from_10[i];
            calls = format("%s 'cublasGemmEx 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 %d 0 %d'", calls, row[1], row[0]);
            answers = format("%s%d;", answers, row[2]);
        }
        on_runtime(is_to_10 ? "10.2" : "13");
        put_as(format("bare-%s", library), format("cuda/%s", library), "");
        assert_calls(calls, answers);
    }
}

static void old_choice_of_algorithm_checks_its_arguments(void **state) {
    (void)state;
    put_all("cuda");
    assert_calls("libcudnn.so.7 'cudnnGetConvolutionForwardAlgorithm 0 0 0 0 0 0 0 0' "
                 "'cudnnGetConvolutionForwardAlgorithm 0 0 0 0 0 -1 0 &1' "
                 "'cudnnGetConvolutionForwardAlgorithm 0 0 0 0 0 3 0 &1'",
                 "3;3 -1;3 -1;");
    set("SHIM_BACKEND", "cpu");
    assert_calls("libcudnn.so.7 'cudnnGetConvolutionForwardAlgorithm 0 0 0 0 0 0 0 &1'", "3 -1;");
}

static void versions_are_the_callers_in_every_form(void **state) {
    (void)state;
    set("SHIM_BACKEND", "cpu");
    assert_calls(
        "libcublas.so.10 'cublasGetVersion &1' 'cublasGetProperty 0 &1' "
        "libcublas.so.11 'cublasGetVersion &1' 'cublasGetProperty 1 &1' 'cublasGetProperty 2 &1' "
        "'cublasGetProperty 3 &1' 'cublasGetProperty -1 &1' "
        "libcudnn.so.8 'cudnnGetProperty 2 &1' 'cudnnGetProperty 0 0' cudnnGetCudartVersion " RUNTIME_11
        "'cudaRuntimeGetVersion 0' cudaGetLastError",
        "0 10202;0 10;0 111103;0 11;0 3;7 -1;7 -1;0 7;3;10020;1;1;");
}

/* The fake driver gives back ten times the version that asked, plus the flags. */
static void entry_points_are_asked_for_as_the_callers_version(void **state) {
    (void)state;
    on_runtime("12");
    put("cuda", "libcuda.so.1", "echo=1 version=12040");
    assert_calls(RUNTIME_13
                 "'cudaGetDriverEntryPoint cuInit &1 0 0' 'cudaGetDriverEntryPoint cuInit &1 2 0' " RUNTIME_11
                 "'cudaGetDriverEntryPoint cuInit &1 0'",
                 "0 120401;0 120402;0 110301;");
    put("cuda", "libcuda.so.1", "version=12040");
    assert_calls(RUNTIME_11 "'cudaGetDriverEntryPoint cuInit &1 0' cudaGetLastError", "500 0;500;");
}

static void without_a_device_a_program_can_still_say_so(void **state) {
    (void)state;
    set("SHIM_BACKEND", "gpu");
    put("cuda", "libcuda.so.1", "init=100 version=12040");
    assert_calls(RUNTIME_13
                 "cudaPeekAtLastError 'cudaGetDeviceCount 0' cudaPeekAtLastError cudaGetLastError "
                 "cudaGetLastError 'cudaDriverGetVersion 0' libcuda.so.1 'cuDeviceGetCount &1' "
                 "'cuGetErrorName 100 &0' 'cuGetErrorName 12345 &2' 'cuGetErrorString 100 0' "
                 "libcublas.so.13 cublasIsamax cublasGetError libcurand.so.10 curandCreateGenerator",
                 "0;100;100;100;0;1;100 0;0;1 0 0;1;0;1;203;");
}

static void private_names_pass_only_to_their_own_generation(void **state) {
    (void)state;
    put_all("cuda");
    const char *name =
        output_of("grep -m1 ^undeclared " SOURCE_DIR "/stubs/abi/cublasLt-12.tsv | cut -f2 | tr -d '\\n'");
    struct outcome bridged = shell(HARDENING_DIR "/caller libcublasLt.so.12 %s", name);
    assert_string_equal(bridged.out, "15;");
    assert_contains(bridged.err, "[function-not-bridged]");
    put_cublas("cuda", 12, "");
    struct outcome own = shell(HARDENING_DIR "/caller libcublasLt.so.12 %s", name);
    assert_string_equal(own.out, "15;");
    assert_contains(own.err, format("%s is not in %s", name, absolute("cuda/libcublasLt.so.12")));
}

static void registration_calls_survive_a_null_module(void **state) {
    (void)state;
    on_runtime("13");
    assert_contains(output_of(HARDENING_DIR "/caller " RUNTIME_13
                                            "__cudaRegisterFunction __cudaUnregisterFatBinary "
                                            "__cudaRegisterFatBinaryEnd 'cudaGetDeviceCount &1'"),
                    ";0 1;");
}

static void stream_callback_of_10_0_may_be_null(void **state) {
    (void)state;
    set("SHIM_BACKEND", "cpu");
    assert_calls("libcudart.so.10.0 'cudaStreamAddCallback 0 0 0 0' 'cudaStreamAddCallback 12345 8 0 0'",
                 "11;33;");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(memory_kinds_cross_between_10_and_later),
        MACHINE_TEST(graph_calls_cross_between_11_and_later),
        MACHINE_TEST(devices_become_locations_and_back),
        MACHINE_TEST(compute_types_cross_between_10_and_later),
        MACHINE_TEST(old_choice_of_algorithm_checks_its_arguments),
        MACHINE_TEST(versions_are_the_callers_in_every_form),
        MACHINE_TEST(entry_points_are_asked_for_as_the_callers_version),
        MACHINE_TEST(without_a_device_a_program_can_still_say_so),
        MACHINE_TEST(private_names_pass_only_to_their_own_generation),
        MACHINE_TEST(registration_calls_survive_a_null_module),
        MACHINE_TEST(stream_callback_of_10_0_may_be_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
