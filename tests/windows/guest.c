/* A host of the shim that does what only Windows programs do. Its arguments name the steps. */
#include "cudashim.h"

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

int cudaGetDeviceCount(int *count);
int cudnnCreate(void **handle);
float cublasSasum(int count, const float *values, int step);
float complex cublasCdotu(int count, const void *x, int x_step, const void *y, int y_step);
double complex cublasZdotu(int count, const void *x, int x_step, const void *y, int y_step);

static void *sought;

static void walk_stack(void *context, cudashim_log_level level, const char *code, const char *message) {
    (void)level, (void)code;
    void *frames[60];
    for (int i = RtlCaptureStackBackTrace(0, 60, frames, NULL); i-- > 0 && strstr(message, "bound");)
        *(bool *)context |= frames[i] == sought;
}

/* The callback runs under the resolver. */
__attribute__((noinline)) static void unwind(void) {
    static bool found;
    sought = __builtin_return_address(0);
    cudashim_set("SHIM_LOG", "debug");
    cudashim_set_log_callback(walk_stack, &found);
    cudaGetDeviceCount(&(int){0});
    printf("unwound %d\n", found);
}

/* CUDA 13's struct has 56 bytes here and 88 on Linux. */
static void ask_for_pointer_attributes(void) {
    unsigned char attributes[128];
    int (*get)(void *, const void *) =
        (void *)GetProcAddress(GetModuleHandleA("cudashim.dll"), "cudaPointerGetAttributes");
    memset(attributes, 0xee, sizeof attributes);
    int status = get(attributes, NULL);
    printf("attributes %d %d\n", status,
           (int)((unsigned char *)memchr(attributes, 0xee, sizeof attributes) - attributes));
}

static void refuse_results(void) {
    float complex narrow = cublasCdotu(1, NULL, 1, NULL, 1);
    double complex wide = cublasZdotu(1, NULL, 1, NULL, 1);
    printf("nans %d\n", isnan(cublasSasum(1, NULL, 1)) && isnan(crealf(narrow)) && isnan(cimagf(narrow)) &&
                            isnan(creal(wide)) && isnan(cimag(wide)));
}

static void keep_state(void) {
    SetLastError(ERROR_DISK_FULL);
    cudashim_library_backend(CUDASHIM_CUDART);
    printf("kept %d %lu\n", GetLastError() == ERROR_DISK_FULL, GetThreadErrorMode());
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (strcmp(words[i], "forget-path") == 0) /* as Python has done since 3.8 */
            SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
        if (strcmp(words[i], "cudnn") == 0)
            printf("cudnn %d %d\n", cudnnCreate(&(void *){NULL}), cudashim_library_backend(CUDASHIM_CUDNN));
        if (strcmp(words[i], "unwind") == 0)
            unwind();
        if (strcmp(words[i], "attributes") == 0)
            ask_for_pointer_attributes();
        if (strcmp(words[i], "nans") == 0)
            refuse_results();
        if (strcmp(words[i], "state") == 0)
            keep_state();
    }
    return 0;
}
