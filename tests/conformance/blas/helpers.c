/* The functions of cuBLAS that compute nothing: settings, transfers, names. */
#include "conformance.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <string.h>

/* cublas.h, which declares these, cannot be included with cublas_v2.h. */
cublasStatus_t cublasInit(void), cublasShutdown(void), cublasGetError(void),
    cublasSetKernelStream(cudaStream_t stream), cublasAlloc(int n, int size, void **pointer),
    cublasFree(void *pointer);

#define OBSERVE_SETTING(name, type)                                                                          \
    do {                                                                                                     \
        conformance_case(#name);                                                                             \
        type value = 77;                                                                                     \
        OBSERVE(cublasGet##name(NULL, &value));                                                              \
        OBSERVE(cublasSet##name(NULL, 0));                                                                   \
        OBSERVE(cublasGet##name(handle, &value));                                                            \
        OBSERVE(value);                                                                                      \
        for (int wanted = -1; wanted < 30; wanted++) {                                                       \
            OBSERVE(cublasSet##name(handle, wanted));                                                        \
            REQUIRE(cublasGet##name(handle, &value));                                                        \
            OBSERVE(value);                                                                                  \
        }                                                                                                    \
    } while (0)

static void observe_settings(void) {
    cublasHandle_t handle;
    REQUIRE(cublasCreate(&handle));
    OBSERVE_SETTING(PointerMode, cublasPointerMode_t);
    OBSERVE_SETTING(AtomicsMode, cublasAtomicsMode_t);
    OBSERVE_SETTING(MathMode, cublasMath_t);
    OBSERVE_SETTING(SmCountTarget, int);
    OBSERVE_SETTING(EmulationStrategy, cublasEmulationStrategy_t);
    OBSERVE_SETTING(EmulationSpecialValuesSupport, cudaEmulationSpecialValuesSupport);
    OBSERVE_SETTING(FixedPointEmulationMantissaControl, cudaEmulationMantissaControl);
    OBSERVE_SETTING(FixedPointEmulationMaxMantissaBitCount, int);
    OBSERVE_SETTING(FixedPointEmulationMantissaBitOffset, int);

    conformance_case("pointers of the handle");
    cudaStream_t stream, stream_again;
    int *memory, *memory_again;
    REQUIRE(cudaStreamCreate(&stream));
    REQUIRE(cudaMalloc((void **)&memory, 1 << 16));
    OBSERVE(cublasSetStream(handle, stream));
    OBSERVE(cublasGetStream(handle, &stream_again));
    OBSERVE(stream == stream_again);
    OBSERVE(cublasSetFixedPointEmulationMantissaBitCountPointer(handle, memory));
    OBSERVE(cublasGetFixedPointEmulationMantissaBitCountPointer(handle, &memory_again));
    OBSERVE(memory == memory_again);
    OBSERVE(cublasSetWorkspace(handle, memory, 1 << 16));
    OBSERVE(cublasSetWorkspace(handle, memory + 1, 1 << 15));
    OBSERVE(cublasSetWorkspace(handle, NULL, 0));
    OBSERVE(cublasSetWorkspace(NULL, memory, 1 << 16));
    OBSERVE(cublasDestroy(handle));
    OBSERVE(cublasDestroy(NULL));
    REQUIRE(cudaStreamDestroy(stream));
    REQUIRE(cudaFree(memory));
}

static void observe_names(void) {
    conformance_case("names");
    for (int status = 0; status < 18; status++) {
        OBSERVE_BYTES(cublasGetStatusName(status), strlen(cublasGetStatusName(status)));
        OBSERVE_BYTES(cublasGetStatusString(status), strlen(cublasGetStatusString(status)));
    }
    conformance_case("versions");
    int version = 0, major = 0;
    OBSERVE(cublasGetVersion(NULL, &version));
    OBSERVE(cublasGetProperty(MAJOR_VERSION, &major));
    OBSERVE(cublasGetProperty(7, &major));
    OBSERVE(major);
    OBSERVE(version / 10000);
    OBSERVE(cublasGetCudartVersion() / 1000);
}

enum { BYTES = 512 };

/* Forms 0 to 3 are blocking, asynchronous, and the same with 64-bit sizes. A vector has `rows` elements. */
#define TRANSFER(name, form, ...)                                                                            \
    ((form) == 0   ? name(__VA_ARGS__)                                                                       \
     : (form) == 1 ? name##Async(__VA_ARGS__, NULL)                                                          \
     : (form) == 2 ? name##_64(__VA_ARGS__)                                                                  \
                   : name##Async_64(__VA_ARGS__, NULL))

static void observe_transfer(void *device, bool is_matrix, int form, const int shape[5]) {
    unsigned char sent[BYTES], received[BYTES] = {0};
    int rows = shape[0], columns = shape[1], size = shape[2], host_ld = shape[3], device_ld = shape[4];
    for (int i = 0; i < BYTES; i++)
        sent[i] = (unsigned char)conformance_random();
    REQUIRE(cudaMemset(device, 1, BYTES));
    OBSERVE(is_matrix ? TRANSFER(cublasSetMatrix, form, rows, columns, size, sent, host_ld, device, device_ld)
                      : TRANSFER(cublasSetVector, form, rows, size, sent, host_ld, device, device_ld));
    OBSERVE(is_matrix
                ? TRANSFER(cublasGetMatrix, form, rows, columns, size, device, device_ld, received, host_ld)
                : TRANSFER(cublasGetVector, form, rows, size, device, device_ld, received, host_ld));
    REQUIRE(cudaMemcpy(sent, device, BYTES, cudaMemcpyDeviceToHost));
    OBSERVE_BYTES(sent, BYTES);
    OBSERVE_BYTES(received, BYTES);
    cudaGetLastError();
}

static void observe_transfers(void) {
    static const int shapes[][5] = {{3, 4, 8, 5, 4},  {1, 5, 3, 1, 1},  {4, 3, 4, 4, 4}, {0, 3, 4, 4, 4},
                                    {3, 0, 4, 4, 4},  {3, -1, 4, 4, 4}, {3, 3, 0, 4, 4}, {3, 3, 4, 0, 4},
                                    {3, 3, 4, 4, -1}, {3, 3, 4, 2, 4},  {0, 0, 4, 0, 0}};
    void *device;
    REQUIRE(cudaMalloc(&device, BYTES));
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        for (int form = 0; form < (shape ? 1 : 4); form++) {
            conformance_case("transfer %zu form %d", shape, form);
            observe_transfer(device, false, form, shapes[shape]);
            observe_transfer(device, true, form, shapes[shape]);
        }
    }
    REQUIRE(cudaFree(device));
}

static void observe_legacy(void) {
    conformance_case("legacy");
    void *memory = NULL;
    struct cudaPointerAttributes attributes;
    OBSERVE(cublasInit());
    OBSERVE(cublasAlloc(0, 4, &memory));
    OBSERVE(cublasGetError());
    OBSERVE(cublasAlloc(4, -1, &memory));
    OBSERVE(cublasAlloc(100, 4, &memory));
    REQUIRE(cudaPointerGetAttributes(&attributes, (char *)memory + 399));
    OBSERVE(attributes.type);
    OBSERVE(cublasSetKernelStream(NULL));
    OBSERVE(cublasFree(memory));
    OBSERVE(cublasFree(memory));
    OBSERVE(cublasFree(NULL));
    OBSERVE(cublasGetError());
    OBSERVE(cublasShutdown());
    cudaGetLastError();
}

void conformance_run(void) {
    observe_settings();
    observe_names();
    observe_transfers();
    observe_legacy();
}
