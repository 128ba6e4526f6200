/* The settings of a cublasXt handle. */
#include "conformance.h"

#include <cublasXt.h>

void conformance_run(void) {
    conformance_case("xt");
    cublasXtHandle_t handle;
    cublasXtPinnedMemMode_t mode = 9;
    int value = 0;
    REQUIRE(cublasXtCreate(&handle));

    OBSERVE(cublasXtDeviceSelect(handle, 1, (int[]){0}));
    OBSERVE(cublasXtGetNumBoards(1, (int[]){0}, &value));
    OBSERVE(value);
    value = 0;
    OBSERVE(cublasXtMaxBoards(&value));
    OBSERVE(value > 0);
    for (int order = -1; order < 200; order += 65) {
        OBSERVE(cublasXtSetBlockDim(handle, order));
        OBSERVE(cublasXtGetBlockDim(handle, &value));
        OBSERVE(value);
    }
    for (int wanted = 2; wanted >= 0; wanted--) {
        OBSERVE(cublasXtSetPinningMemMode(handle, wanted));
        OBSERVE(cublasXtGetPinningMemMode(handle, &mode));
        OBSERVE(mode);
    }
    OBSERVE(cublasXtSetCpuRoutine(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, &value));
    OBSERVE(cublasXtSetCpuRatio(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, 0.5f));
    OBSERVE(cublasXtSetCpuRatio(handle, CUBLASXT_GEMM, CUBLASXT_FLOAT, 1.5f));
    OBSERVE(cublasXtDestroy(handle));
}
