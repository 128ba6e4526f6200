/* A DLL that uses CUDA in its destructor. Windows has by then ended a thread that was in the middle of a
 * call, and has shut OpenBLAS down. The program fails unless this ends it with status 0. */
#include <windows.h>

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>

enum { ORDER = 200 };

static cublasHandle_t handle;
static float *matrices;
static volatile bool working;

static cublasStatus_t multiply(void) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, ORDER, ORDER, ORDER, &(float){1}, matrices, ORDER,
                       matrices, ORDER, &(float){0}, matrices + ORDER * ORDER, ORDER);
}

static void work_for_ever(void *unused) {
    (void)unused;
    working = true;
    Sleep(INFINITE);
}

static DWORD WINAPI submit_work(void *unused) {
    return cudaLaunchHostFunc(NULL, work_for_ever, unused);
}

__declspec(dllexport) void start_work(void) {
    if (cudaMalloc((void **)&matrices, sizeof(float[2][ORDER][ORDER])) || cublasCreate(&handle) ||
        multiply() || !CreateThread(NULL, 0, submit_work, NULL, 0, NULL))
        return;
    while (!working)
        Sleep(1);
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved) {
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_DETACH && working && multiply() == CUBLAS_STATUS_NOT_INITIALIZED &&
        cudaDeviceSynchronize() == cudaErrorCudartUnloading &&
        cudaFree(matrices) == cudaErrorCudartUnloading && cudaDeviceReset() == cudaErrorCudartUnloading &&
        cuDevicePrimaryCtxReset(0) == CUDA_ERROR_DEINITIALIZED &&
        cublasDestroy(handle) == CUBLAS_STATUS_SUCCESS)
        TerminateProcess(GetCurrentProcess(), 0);
    return TRUE;
}
