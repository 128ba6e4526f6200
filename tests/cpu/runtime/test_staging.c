/* The `mixed` backend: libraries on the CPU, with their operands on a GPU. */
#include "cpu/process.h"
#include "fake_gpu.h"

#include "cpu/host.h"

#include <cublas_v2.h>
#include <curand.h>

static const float one = 1, zero = 0;
static const float a_values[] = {1, 2, 3, 4}, b_values[] = {5, 6, 7, 8}, product[] = {23, 34, 31, 46};

static cublasHandle_t handle;
static float *a, *b, *c;
static int reports[CPU_REPORT_KERNEL_FAULT + 1];

static int set_up(void **state) {
    (void)state;
    fake_gpu_reset();
    a = fake_gpu_upload(a_values, sizeof a_values);
    b = fake_gpu_upload(b_values, sizeof b_values);
    c = fake_gpu_upload(a_values, sizeof a_values);
    return cublasCreate(&handle) || cublasSetStream(handle, FAKE_GPU_STREAM);
}

static int tear_down(void **state) {
    (void)state;
    return cublasDestroy(handle);
}

static cublasStatus_t multiply(const float *left, float *result) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, left, 2, b, 2, &zero, result, 2);
}

static void works_in_stream_order_and_copies_back_only_results(void **state) {
    (void)state;
    assert_success(multiply(a, c));
    assert_memory_equal(fake_gpu_peek(c), product, sizeof product);
    assert_int_equal(fake_gpu.bytes_to_device, sizeof product);
    assert_int_equal(fake_gpu.last_error, cudaSuccess);
}

static void keeps_the_gaps_of_interleaved_outputs(void **state) {
    (void)state;
    assert_success(cublasSswap(handle, 2, a, 2, a + 1, 2));
    assert_memory_equal(fake_gpu_peek(a), ((float[]){2, 1, 4, 3}), sizeof a_values);
    assert_int_equal(fake_gpu.copies, 2);
}

static void follows_arrays_of_pointers(void **state) {
    (void)state;
    static const float zeros[8];
    float *results = fake_gpu_upload(zeros, sizeof zeros);
    const float *lefts[] = {a, a}, *rights[] = {b, a}, *outputs[] = {results + 4, results};
    void *device_lefts = fake_gpu_upload(lefts, sizeof lefts),
         *device_rights = fake_gpu_upload(rights, sizeof rights);
    void *device_outputs = fake_gpu_upload(outputs, sizeof outputs);
    assert_success(cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, device_lefts, 2,
                                      device_rights, 2, &zero, device_outputs, 2, 2));
    assert_memory_equal(fake_gpu_peek(results), ((float[]){7, 10, 15, 22, 23, 34, 31, 46}), sizeof zeros);
    assert_memory_equal(fake_gpu_peek(device_outputs), outputs, sizeof outputs);
}

static void serves_both_pointer_modes(void **state) {
    (void)state;
    float dot = 0;
    assert_success(cublasSdot(handle, 4, a, 1, b, 1, &dot));
    assert_true(dot == 70);
    assert_success(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    assert_success(cublasSdot(handle, 4, a, 1, b, 1, c + 1));
    assert_memory_equal(fake_gpu_peek(c), ((float[]){1, 70, 3, 4}), sizeof a_values);
}

static void generates_the_same_numbers_as_on_the_host(void **state) {
    (void)state;
    curandGenerator_t on_device, on_host;
    float expected[4];
    assert_success(curandCreateGenerator(&on_device, CURAND_RNG_PSEUDO_DEFAULT));
    assert_success(curandCreateGeneratorHost(&on_host, CURAND_RNG_PSEUDO_DEFAULT));
    assert_success(curandSetStream(on_device, FAKE_GPU_STREAM));
    assert_success(curandGenerateUniform(on_device, c, 4));
    assert_success(curandGenerateUniform(on_host, expected, 4));
    assert_memory_equal(fake_gpu_peek(c), expected, sizeof expected);
    assert_int_equal(fake_gpu.bytes_to_host, 0);
}

static void refuses_bad_operands_and_leaves_the_programs_error_alone(void **state) {
    (void)state;
    assert_int_not_equal(multiply(a_values, c), CUBLAS_STATUS_SUCCESS);
    assert_int_not_equal(multiply(a, c + 1), CUBLAS_STATUS_SUCCESS);
    assert_int_not_equal(multiply(a + 1, c), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(reports[CPU_REPORT_BAD_ARGUMENT], 3);
    assert_int_equal(fake_gpu.bytes_to_device, 0);
    assert_int_equal(fake_gpu.last_error, cudaSuccess);
    fake_gpu.last_error = cudaErrorInvalidConfiguration;
    assert_success(cublasSscal(handle, 4, &one, a, 1));
    assert_int_equal(fake_gpu.last_error, cudaErrorInvalidConfiguration);
    fake_gpu.fault = cudaErrorIllegalAddress;
    assert_int_equal(multiply(a, c), CUBLAS_STATUS_EXECUTION_FAILED);
}

static void refuses_during_capture(void **state) {
    (void)state;
    fake_gpu.capturing = true;
    assert_int_not_equal(multiply(a, c), CUBLAS_STATUS_SUCCESS);
    assert_int_equal(reports[CPU_REPORT_UNSUPPORTED], 1);
    assert_int_equal(fake_gpu.copies, 0);
}

static void count_report(enum cpu_report kind, const char *subject, const char *detail) {
    (void)subject, (void)detail;
    reports[kind]++;
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    static const struct cpu_host host = {.interface_version = CPU_INTERFACE_VERSION,
                                         .threads = 2,
                                         .report = count_report,
                                         .gpu_function = fake_gpu_function};
    const struct CMUnitTest tests[] = {
        TEST(works_in_stream_order_and_copies_back_only_results),
        TEST(keeps_the_gaps_of_interleaved_outputs),
        TEST(follows_arrays_of_pointers),
        TEST(serves_both_pointer_modes),
        TEST(generates_the_same_numbers_as_on_the_host),
        TEST(refuses_bad_operands_and_leaves_the_programs_error_alone),
        TEST(refuses_during_capture),
    };
    return !cudashim_cpu_start(&host) || cmocka_run_group_tests(tests, NULL, NULL);
}
