/* On Windows OpenBLAS is a DLL, which must leave no mark on the host. */
#include "cpu/process.h"

#include <windows.h>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <tlhelp32.h>

enum { ORDER = 200 };

static int count_threads(void) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    int count = 0;
    for (BOOL more = Thread32First(snapshot, &thread); more; more = Thread32Next(snapshot, &thread))
        count += thread.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(snapshot);
    return count;
}

static size_t private_megabytes(void) {
    MEMORY_BASIC_INFORMATION region;
    size_t bytes = 0;
    for (char *next = NULL; VirtualQuery(next, &region, sizeof region); next += region.RegionSize)
        bytes += region.State == MEM_COMMIT && region.Type == MEM_PRIVATE ? region.RegionSize : 0;
    return bytes >> 20;
}

static void it_starts_no_thread_and_maps_no_memory(void **state) {
    (void)state;
    cublasHandle_t handle;
    double *a;
    char value[8] = "";
    assert_true(SetEnvironmentVariableA("OPENBLAS_NUM_THREADS", "2"));
    assert_success(cudaMalloc((void **)&a, sizeof(double[2][ORDER][ORDER])));
    assert_success(cublasCreate(&handle));
    int threads = count_threads();
    size_t megabytes = private_megabytes();
    a[0] = 3;
    assert_success(cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, ORDER, ORDER, ORDER, &(double){1}, a, ORDER,
                               a, ORDER, &(double){0}, a + ORDER * ORDER, ORDER));
    assert_true(a[ORDER * ORDER] == 9);
    assert_in_range(count_threads(), 1, threads);
    assert_in_range(private_megabytes() - megabytes, 28, 32); /* one workspace */
    GetEnvironmentVariableA("OPENBLAS_NUM_THREADS", value, sizeof value);
    assert_string_equal(value, "2");
    assert_null(GetModuleHandleA("libscipy_openblas.dll"));
}

#define FUNCTION(module, name) ((__typeof__(name) *)(void (*)(void))GetProcAddress(module, #name))

static void a_module_without_it_returns_errors(void **state) {
    (void)state;
    cublasHandle_t handle;
    float *x;
    assert_true(CopyFileA(CPU_MODULE, "lone_module.dll", FALSE));
    HMODULE module = LoadLibraryA(".\\lone_module.dll");
    assert_non_null(module);
    assert_success(FUNCTION(module, cudaMalloc)((void **)&x, sizeof *x));
    assert_success(FUNCTION(module, cublasCreate_v2)(&handle));
    assert_int_equal(FUNCTION(module, cublasSscal_v2)(handle, 1, &(float){2}, x, 1),
                     CUBLAS_STATUS_NOT_INITIALIZED);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_starts_no_thread_and_maps_no_memory),
                                       cmocka_unit_test(a_module_without_it_returns_errors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
