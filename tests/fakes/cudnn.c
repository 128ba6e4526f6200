/* MAJOR is its major version. From 8 on it is a dispatcher, which opens its parts by name and aborts without.
 */
#include "fake.h"

#include <dlfcn.h>

enum {
    BAD_PARAM = MAJOR < 9 ? 3 : 2000,
    NOT_SUPPORTED = MAJOR < 9 ? 9 : 3003,
    MISMATCH = MAJOR < 9 ? 14 : 1002
};

const char fake_optional_engine[] = "libcudnn_engines_tensor_ir.so";

static long from_part(const char *part, const char *name, long otherwise) {
    long (*ask)(const char *, long) =
        MAJOR == 7 ? (void *)behaviour : dlsym(open_or_abort(part), "fake_part_behaviour");
    return ask ? ask(name, otherwise) : -1;
}

#define FIRST_PART (MAJOR == 8 ? "libcudnn_ops_infer.so.8" : "libcudnn_graph.so.9")
#define CNN_PART (MAJOR == 8 ? "libcudnn_cnn_infer.so.8" : "libcudnn_cnn.so.9")
#define DEFAULT_VERSION (MAJOR == 7 ? 7605 : MAJOR == 8 ? 8907 : 91900)

size_t cudnnGetVersion(void) {
    reach("cudnnGetVersion");
    return from_part(FIRST_PART, "version", DEFAULT_VERSION);
}

size_t cudnnGetCudartVersion(void) {
    return from_part(FIRST_PART, "cuda", 13000);
}

size_t cudnnGetMaxDeviceVersion(void) {
    return from_part(FIRST_PART, "newest", 1200);
}

#if MAJOR == 8
#define cudnnCnnVersionCheck cudnnCnnInferVersionCheck
#endif
int cudnnCnnVersionCheck(void) {
    if (behaviour("opens_unversioned_driver", 0) && !dlsym(open_or_abort("libcuda.so"), "cuInit"))
        return MISMATCH;
    if (behaviour("opens_versioned_part", 0))
        dlopen("libcudnn_cnn.so.9.19.0", RTLD_NOW);
    return from_part(CNN_PART, "version", DEFAULT_VERSION) == (long)cudnnGetVersion() ? 0 : MISMATCH;
}

int cudnnCreate(void **handle) {
    reach("cudnnCreate");
    if (!handle)
        return BAD_PARAM;
    *handle = handle;
    return (int)behaviour("create", 0);
}

struct result {
    int algorithm, status;
    float time;
    size_t memory;
    int rest[5];
};

/* Algorithm 7 is refused, 6 is the fastest and needs 6000 bytes, 2 needs 2000, and 0 needs none. */
int cudnnGetConvolutionForwardAlgorithm_v7(void *handle, void *x, void *w, void *convolution, void *y,
                                           int requested, int *returned, struct result *results) {
    (void)handle, (void)x, (void)w, (void)convolution, (void)y;
    static const int order[] = {7, 6, 2, 0};
    for (*returned = 0; *returned < requested && *returned < 4; ++*returned)
        results[*returned] =
            (struct result){.algorithm = order[*returned], .status = *returned ? 0 : NOT_SUPPORTED};
    return 0;
}

int cudnnGetConvolutionForwardWorkspaceSize(void *handle, void *x, void *w, void *convolution, void *y,
                                            int algorithm, size_t *size) {
    (void)handle, (void)x, (void)w, (void)convolution, (void)y;
    *size = algorithm * 1000L;
    return 0;
}
