/* cuBLAS as a guest in a process: forks, threads, memory limits, exit, graphs, wrong pointers and logs. */
#include "cpu/blas/operands.h"
#include "cpu/process.h"
#include "os/floating_point.h"

#include <cublasLt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A sanitizer and an emulator need address space of their own. */
#if !defined _WIN32 && !defined CUDASHIM_SANITIZED && !defined CUDASHIM_EMULATED
#define CAN_LIMIT_MEMORY
#include <sys/resource.h>
#endif

enum { ORDER = 160, WRONG_ANSWER = 100 };

struct square {
    double *a, *c;
};

static struct square new_square(void) {
    struct square s = {0};
    if (cudaMalloc((void **)&s.a, sizeof(double[2][ORDER][ORDER])) == cudaSuccess)
        s.c = s.a + ORDER * ORDER;
    return s;
}

/* Squares a matrix of one value. No cmocka here: it runs in children and threads. */
static int square_status(cublasHandle_t own, struct square s, double value) {
    for (int i = 0; i < ORDER * ORDER; i++)
        s.a[i] = value, s.c[i] = -1;
    int status = cublasDgemm(own, CUBLAS_OP_T, CUBLAS_OP_N, ORDER, ORDER, ORDER, &(double){1}, s.a, ORDER,
                             s.a, ORDER, &(double){0}, s.c, ORDER);
    for (int i = 0; i < ORDER * ORDER; i++)
        if (s.c[i] != (status ? -1 : ORDER * value * value))
            return WRONG_ANSWER;
    return status;
}

static int square_once(size_t value) {
    return square_status(handle, new_square(), (double)value);
}

#ifdef CAN_LIMIT_MEMORY
/* Fails while only `room` bytes of address space are free, or not; then must work once the limit is lifted.
 */
static int square_within(size_t room) {
    struct square s = new_square();
    struct rlimit old;
    size_t pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%zu", &pages) != 1 || fclose(statm) || getrlimit(RLIMIT_AS, &old) ||
        setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + room, old.rlim_max}))
        return WRONG_ANSWER;
    int status = square_status(handle, s, 2);
    return setrlimit(RLIMIT_AS, &old) || square_status(handle, s, 3) ? WRONG_ANSWER : status;
}

/* It comes first, while the process has no workspace to hand down. */
static void a_memory_limit_gives_an_error_or_fewer_threads(void **state) {
    (void)state;
    for (size_t megabytes = 0; megabytes <= 20; megabytes += 5)
        assert_int_equal(status_of_child(square_within, megabytes << 20), CUBLAS_STATUS_ALLOC_FAILED);
    for (size_t megabytes = 40; megabytes <= 100; megabytes += 15)
        assert_ok(status_of_child(square_within, megabytes << 20));
}
#endif

static void *square_often(void *result) {
    cublasHandle_t own;
    cudaStream_t stream;
    struct square s = new_square();
    int *status = result, value = *status;
    *status = !s.c || cublasCreate(&own) || cudaStreamCreate(&stream) || cublasSetStream(own, stream);
    for (int round = 0; round < 2 && !*status; round++)
        *status = square_status(round % 2 ? own : handle, s, value + round);
    *status = *status || cublasDestroy(own) || cudaStreamDestroy(stream) || cudaFree(s.a);
    return NULL;
}

static void more_threads_than_openblas_has_room_for(void **state) {
    (void)state;
    pthread_t threads[64];
    int results[COUNT(threads)];
    assert_ok(square_once(1));
    for (size_t i = 0; i < COUNT(threads); i++) {
        results[i] = 10 * (int)i;
        assert_ok(pthread_create(&threads[i], NULL, square_often, &results[i]));
    }
    for (size_t i = 0; i < COUNT(threads); i++) {
        assert_ok(pthread_join(threads[i], NULL));
        assert_ok(results[i]);
    }
}

static void a_forked_child_multiplies(void **state) {
    (void)state;
    skip_without_fork();
    assert_ok(status_of_child(square_once, 5));
}

static void a_graph_keeps_host_scalars_and_rereads_device_ones(void **state) {
    (void)state;
    struct operand x = new_operand(CUDA_R_64F, 9, 1), on_device = new_operand(CUDA_R_64F, 1, 1);
    double on_host = 2;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    assert_ok(cudaStreamCreate(&stream));
    assert_ok(cublasSetStream(handle, stream));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(cublasDscal(handle, 9, &on_host, x.device, 1));
    assert_ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    assert_ok(cublasDscal(handle, 9, on_device.device, x.device, 1));
    assert_ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    assert_ok(cudaStreamEndCapture(stream, &graph));
    assert_ok(cudaGraphInstantiate(&executable, graph, 0));
    assert_device_matches(&x, 0);
    for (int launch = 3; launch < 5; launch++) {
        on_host = 100, *on_device.host = launch;
        upload(&on_device);
        assert_ok(cudaGraphLaunch(executable, stream));
        assert_ok(cudaStreamSynchronize(stream));
        for (int i = 0; i < 9; i++)
            x.host[i] *= 2 * launch;
        assert_device_matches(&x, 0);
    }
    assert_ok(cublasSetStream(handle, NULL));
    assert_ok(cudaGraphExecDestroy(executable) || cudaGraphDestroy(graph) || cudaStreamDestroy(stream));
}

static void wrong_pointers_and_sizes_are_refused(void **state) {
    (void)state;
    struct operand x = new_operand(CUDA_R_32F, 64, 1), pointers = new_operand(CUDA_R_64F, 2, 1);
    float one = 1, **items = pointers.device, *v = x.device;
    items[0] = v, items[1] = NULL;
    assert_int_equal(cublasSscal(handle, 64, &one, NULL, 1), CUBLAS_STATUS_EXECUTION_FAILED);
    assert_int_equal(cublasSscal(handle, 64, &one, v, 1000), CUBLAS_STATUS_EXECUTION_FAILED);
    assert_int_equal(cublasSscal(handle, 64, NULL, v, 1), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSnrm2(handle, 64, v, 1, NULL), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSaxpy_64(handle, 3, &one, v, INT64_MIN, v, 1), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSspr_64(handle, CUBLAS_FILL_MODE_LOWER, 1LL << 32, &one, v, 1, v),
                     CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(
        cublasSgemm_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 5, 1, &one, v, 1, v, 1, &one, v, 1LL << 62),
        CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, v, 1,
                                               INT64_MIN, v, 1, 0, &one, v, 1, 1, 3),
                     CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, (void *)items, 2,
                                        (void *)items, 2, &one, items, 2, 2),
                     CUBLAS_STATUS_EXECUTION_FAILED);
    assert_int_equal(cublasSetVector(1 << 20, 4, x.host, 1, v, 1), CUBLAS_STATUS_MAPPING_ERROR);
    assert_device_matches(&x, 0);
}

static void geam_needs_no_term_whose_factor_on_the_device_is_zero(void **state) {
    (void)state;
    struct operand x = new_operand(CUDA_R_64F, 4, 1), factors = new_operand(CUDA_R_64F, 2, 1);
    double *v = x.device, *two = factors.device, *zero = two + 1;
    factors.host[0] = 2, factors.host[1] = 0;
    upload(&factors);
    assert_ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    assert_ok(cublasDgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, two, v, 2, zero, NULL, 2, v, 2));
    assert_int_equal(cublasDgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, two, NULL, 2, two, v, 2, v, 2),
                     CUBLAS_STATUS_EXECUTION_FAILED);
    assert_ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    for (int i = 0; i < 4; i++)
        x.host[i] *= 2;
    assert_device_matches(&x, 0);
}

/* On a GPU they are a fault; in OpenBLAS they may be one. */
static void misaligned_operands_are_refused(void **state) {
    (void)state;
    struct operand x = new_operand(CUDA_R_64F, 64, 1), pointers = new_operand(CUDA_R_64F, 1, 1);
    double two = 2, **items = pointers.device, *v = x.device, *askew = (double *)((char *)v + 4);
    items[0] = askew;
    assert_int_equal(cublasDscal(handle, 40, &two, askew, 1), CUBLAS_STATUS_EXECUTION_FAILED);
    assert_int_equal(cublasDgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &two, (void *)items, 2,
                                        (void *)items, 2, &two, items, 2, 1),
                     CUBLAS_STATUS_EXECUTION_FAILED);
    assert_ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    assert_int_equal(cublasIdamax_64(handle, 4, v, 1, (int64_t *)askew), CUBLAS_STATUS_EXECUTION_FAILED);
    assert_ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    assert_device_matches(&x, 0);
}

/* As Fortran and Delphi programs do, it traps overflows, where the processor can. */
static void the_hosts_floating_point_mode_is_ignored_and_kept(void **state) {
    (void)state;
    float *x;
    assert_ok(cudaMalloc((void **)&x, sizeof(float[3])));
    x[0] = 0x1p127f, x[1] = 0x1p-140f, x[2] = 1 + 0x1p-23f;
    os_float_mode usual = os_get_float_mode(), unusual = usual;
#ifdef __x86_64__
    enum { OVERFLOW_MASK = 0x400, ROUND_UP = 0x4000, FLUSH = 0x8040 };
    unusual.sse = (usual.sse & ~OVERFLOW_MASK) | ROUND_UP | FLUSH;
#else
    enum { ROUND_UP = 1 << 22, FLUSH = 1 << 24 };
    unusual.control |= ROUND_UP | FLUSH;
#endif
    os_set_float_mode(unusual);
    int status = cublasSscal(handle, 3, &(float){2.5f}, x, 1);
    volatile float sum = 1, tiny = 0x1p-30f;
    sum += tiny;
    os_set_float_mode(usual);
    assert_ok(status);
    assert_true(isinf(x[0]) && x[1] == 0x2.8p-140f && x[2] == 2.5f + 0x1p-22f);
    assert_true(sum > 1);
    assert_ok(cudaFree(x));
}

#undef cublasGetVersion
cublasStatus_t cublasGetVersion(int *version);

static void the_legacy_version_is_the_headers(void **state) {
    (void)state;
    int version = 0;
    assert_ok(cublasGetVersion(&version));
    assert_int_equal(version, CUBLAS_VERSION);
}

static char logged[256];

static void keep_line(const char *line) {
    snprintf(logged, sizeof logged, "%s", line);
}

static void keep_message(int level, const char *function, const char *message) {
    snprintf(logged, sizeof logged, "%d %s: %s", level, function, message);
}

static void assert_first_line(FILE *file, const char *wanted) {
    char line[256];
    assert_non_null(file);
    rewind(file);
    assert_non_null(fgets(line, sizeof line, file));
    assert_ok(fclose(file));
    assert_string_equal(line, wanted);
}

static void the_log_names_calls_and_errors(void **state) {
    (void)state;
    const char *path = "blas.log";
    cublasLogCallback callback = NULL;
    assert_ok(cublasSetLoggerCallback(keep_line) || cublasGetLoggerCallback(&callback));
    assert_true(callback == keep_line);
    assert_ok(cublasLoggerConfigure(1, 0, 0, path));
    assert_ok(cublasSscal(handle, 0, NULL, NULL, 1));
    cublasXerbla("SGEMM", 8);
    assert_ok(cublasLoggerConfigure(0, 0, 0, NULL));
    assert_ok(cublasSscal(handle, 0, NULL, NULL, 1));
    assert_string_equal(logged, "SGEMM: parameter number 8 had an illegal value\n");
    assert_first_line(fopen(path, "r"), "cublasSscal_v2: called\n");
}

static void the_lt_log_obeys_its_level(void **state) {
    (void)state;
    const char *path = "lt.log";
    FILE *given = fopen("given.log", "w+");
    assert_int_equal(cublasLtLoggerSetLevel(6), CUBLAS_STATUS_INVALID_VALUE);
    assert_ok(cublasLtLoggerSetLevel(1) || cublasLtLoggerSetCallback(keep_message) ||
              cublasLtLoggerOpenFile(path));
    cublasLtCreate(NULL);
    assert_first_line(fopen(path, "r"), "cublasLtCreate: the handle's pointer is NULL\n");
#ifdef _WIN32
    assert_int_equal(cublasLtLoggerSetFile(given), CUBLAS_STATUS_NOT_SUPPORTED);
    cublasLtHeuristicsCacheGetCapacity(NULL);
#else
    assert_ok(cublasLtLoggerSetFile(given));
    cublasLtHeuristicsCacheGetCapacity(NULL);
    assert_ok(cublasLtLoggerSetFile(NULL));
    assert_first_line(given, "cublasLtHeuristicsCacheGetCapacity: the result's pointer is NULL\n");
#endif
    assert_ok(cublasLtLoggerSetMask(2));
    cublasLtCreate(NULL);
    assert_ok(cublasLtLoggerSetMask(1) || cublasLtLoggerForceDisable());
    cublasLtCreate(NULL);
    assert_string_equal(logged, "1 cublasLtHeuristicsCacheGetCapacity: the result's pointer is NULL");
}

/* A GPU strays from the manual here, so the recordings cannot hold these. */
static void the_manual_holds_where_a_gpu_does_not(void **state) {
    (void)state;
    struct operand x = new_operand(CUDA_R_32F, 4, 1);
    float zero = 0, two = 2, *v = x.device;
    assert_int_equal(cublasSgemv(handle, 5, 1, 1, &two, v, 1, v, 1, &two, v, 1), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSgemv(handle, CUBLAS_OP_N, -1, 1, &two, v, 1, v, 1, &two, v, 1),
                     CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSgemv(handle, CUBLAS_OP_N, 1, 1, &two, v, 1, v, 0, &two, v, 1),
                     CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(
        cublasSgemvStridedBatched(NULL, CUBLAS_OP_N, 1, 1, &two, v, 1, 0, v, 1, 0, &two, v, 1, 0, 1),
        CUBLAS_STATUS_NOT_INITIALIZED);
    assert_ok(cublasSsymv(handle, CUBLAS_FILL_MODE_LOWER, 4, &zero, NULL, 4, NULL, 1, &two, v, 1));
    assert_ok(cublasSsymm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, 2, 2, &zero, NULL, 2, NULL, 2,
                          &two, v, 2));
    assert_ok(cublasStrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 1,
                          1, &zero, NULL, 1, v, 1));
    for (int i = 0; i < 4; i++)
        x.host[i] *= i ? 4 : 0;
    assert_device_matches(&x, 0);

    struct operand a = new_operand(CUDA_C_8I, 1, 5), c = new_operand(CUDA_C_32F, 1, 1);
    assert_ok(cublasCherkEx(handle, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, 1, 5, &two, a.device, a.type, a.ld,
                            &zero, c.device, c.type, c.ld));
    reference_gemm(2, &a, CUBLAS_OP_N, &a, CUBLAS_OP_C, 0, &c);
    assert_device_matches(&c, 0);
}

/* As the destructor of a static C++ object would. */
__attribute__((destructor)) static void multiply_at_exit(void) {
    cublasHandle_t own;
    if (cublasCreate(&own) || square_status(own, new_square(), 7) || cublasDestroy(own))
        _exit(WRONG_ANSWER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef CAN_LIMIT_MEMORY
        cmocka_unit_test(a_memory_limit_gives_an_error_or_fewer_threads),
#endif
        cmocka_unit_test(more_threads_than_openblas_has_room_for),
        cmocka_unit_test(a_forked_child_multiplies),
        cmocka_unit_test(a_graph_keeps_host_scalars_and_rereads_device_ones),
        cmocka_unit_test(wrong_pointers_and_sizes_are_refused),
        cmocka_unit_test(geam_needs_no_term_whose_factor_on_the_device_is_zero),
        cmocka_unit_test(misaligned_operands_are_refused),
        cmocka_unit_test(the_hosts_floating_point_mode_is_ignored_and_kept),
        cmocka_unit_test(the_legacy_version_is_the_headers),
        cmocka_unit_test(the_log_names_calls_and_errors),
        cmocka_unit_test(the_lt_log_obeys_its_level),
        cmocka_unit_test(the_manual_holds_where_a_gpu_does_not),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
