/* Handles and their settings. */
#include "cpu/blas/handle.h"

#include "cpu/blas/plan.h"

#include <stdlib.h>

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    if (!handle)
        return refuse_argument(__func__, "the handle's pointer is NULL");
    *handle = malloc(sizeof **handle);
    if (!*handle)
        return CUBLAS_STATUS_ALLOC_FAILED;
    **handle = (struct cublasContext){.magic = HANDLE_MAGIC,
                                      .special_values = CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    if (!handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *(volatile unsigned *)&handle->magic = 0;
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check(const char *name, cublasHandle_t handle, bool is_valid) {
    if (!handle_is_valid(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return is_valid ? CUBLAS_STATUS_SUCCESS
                    : refuse_argument(name, "the value is out of range, or its pointer is NULL");
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` cannot stand in parentheses. */
#define SETTING(name, type, field, is_valid)                                                                 \
    cublasStatus_t cublasSet##name(cublasHandle_t handle, type value) {                                      \
        cublasStatus_t status = check(__func__, handle, is_valid);                                           \
        if (status == CUBLAS_STATUS_SUCCESS)                                                                 \
            handle->field = value;                                                                           \
        return status;                                                                                       \
    }                                                                                                        \
    cublasStatus_t cublasGet##name(cublasHandle_t handle, type *value) {                                     \
        cublasStatus_t status = check(__func__, handle, value);                                              \
        if (status == CUBLAS_STATUS_SUCCESS)                                                                 \
            *value = handle->field;                                                                          \
        return status;                                                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
SETTING(Stream_v2, cudaStream_t, stream, true)
SETTING(PointerMode_v2, cublasPointerMode_t, pointer_mode, (unsigned)value <= CUBLAS_POINTER_MODE_DEVICE)
SETTING(AtomicsMode, cublasAtomicsMode_t, atomics_mode, (unsigned)value <= CUBLAS_ATOMICS_ALLOWED)
SETTING(MathMode, cublasMath_t, math_mode, (int)value >= 0)
SETTING(SmCountTarget, int, sm_count, value >= 0)
SETTING(EmulationStrategy, cublasEmulationStrategy_t, emulation_strategy,
        (unsigned)value <= CUBLAS_EMULATION_STRATEGY_EAGER)
SETTING(EmulationSpecialValuesSupport, cudaEmulationSpecialValuesSupport, special_values, (int)value >= 0)
SETTING(FixedPointEmulationMantissaControl, cudaEmulationMantissaControl, mantissa_control,
        (unsigned)value <= CUDA_EMULATION_MANTISSA_CONTROL_FIXED)
SETTING(FixedPointEmulationMaxMantissaBitCount, int, most_mantissa_bits, value >= 0)
SETTING(FixedPointEmulationMantissaBitOffset, int, mantissa_offset, true)
SETTING(FixedPointEmulationMantissaBitCountPointer, int *, mantissa_bit_count, true)
/* clang-format on */

/* The CPU has workspaces of its own. */
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    (void)workspace, (void)bytes;
    return check(__func__, handle, true);
}
