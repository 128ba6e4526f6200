#include "bind/refusal.h"

#include "bind/log.h"
#include "os/per_thread.h"
#include "report/names.h"

#include <complex.h>
#include <string.h>

enum { INVALID_VALUE = 1, INSUFFICIENT_DRIVER = 35, NO_DEVICE = 100 };

struct errors {
    int runtime, cublas;
    /* Of the refusal that is about to be called. */
    int status;
    enum library library;
    int caller;
};

OS_PER_THREAD(struct errors, errors)

int note_runtime_error(int status) {
    errors()->runtime = status ? status : errors()->runtime;
    return status;
}

static int providers_error(enum library library, void *_Atomic *cache, const char *name) {
    const struct provider *provider = published_provider(library);
    if (!provider || !provider->handle)
        return 0;
    if (!*cache)
        *cache = os_symbol(provider->handle, name);
    int (*get)(void) = *cache;
    return get ? abi_convert_status(library, provider->generation, abi_newest(library), get()) : 0;
}

int last_error(bool reset) {
    static void *_Atomic get, *_Atomic peek;
    int theirs = providers_error(LIBRARY_CUDART, reset ? &get : &peek,
                                 reset ? "cudaGetLastError" : "cudaPeekAtLastError");
    int ours = errors()->runtime;
    errors()->runtime = reset ? 0 : ours;
    return ours ? ours : theirs;
}

int last_cublas_error(void) {
    static void *_Atomic get;
    int theirs = providers_error(LIBRARY_CUBLAS, &get, "cublasGetError"), ours = errors()->cublas;
    errors()->cublas = 0;
    return ours ? ours : theirs;
}

static int give_status(void) {
    return errors()->status;
}

static const char *give_status_name(int status) {
    const char *name = abi_status_name(errors()->library, errors()->caller, status);
    return name ? name : "unrecognized error code";
}

/* All ones is a NaN whether it is read as float or as double. */
static double give_nan(void) {
    double nan = 0;
    memset(&nan, 0xff, sizeof nan);
    return nan;
}

/* Each ABI returns pairs in a way of its own. */
static float complex give_float_nans(void) {
    float complex nans = 0;
    memset(&nans, 0xff, sizeof nans);
    return nans;
}

static double complex give_double_nans(void) {
    double complex nans = 0;
    memset(&nans, 0xff, sizeof nans);
    return nans;
}

static size_t give_zero(void) {
    return 0;
}

static int give_zero_count(int *count) {
    if (count)
        *count = 0;
    return errors()->status;
}

static int give_driver_version(int *version) {
    const struct provider *driver = provider_for(LIBRARY_DRIVER, 0, false);
    if (version)
        *version = driver->driver_cuda.major * 1000 + driver->driver_cuda.minor * 10;
    return version ? 0 : INVALID_VALUE;
}

static int give_driver_status_name(int status, const char **name) {
    if (name)
        *name = abi_status_name(LIBRARY_DRIVER, abi_newest(LIBRARY_DRIVER), status);
    return name && *name ? 0 : INVALID_VALUE;
}

static int give_last_error(void) {
    return abi_convert_status(LIBRARY_CUDART, abi_newest(LIBRARY_CUDART), errors()->caller, last_error(true));
}

static int peek_last_error(void) {
    return abi_convert_status(LIBRARY_CUDART, abi_newest(LIBRARY_CUDART), errors()->caller,
                              last_error(false));
}

static void *prepare_refusal(const struct call *call, int status, bool is_remembered) {
    static void *const by_result[] = {give_status, give_status_name, give_nan,
                                      give_zero,   give_float_nans,  give_double_nans};
    errors()->status = abi_convert_status(call->library, abi_newest(call->library), call->caller, status);
    errors()->library = call->library;
    errors()->caller = call->caller;
    if (is_remembered && call->library == LIBRARY_CUDART && call->result != RESULT_STRING)
        errors()->runtime = status;
    /* The legacy cuBLAS functions return their result, and leave the status for cublasGetError. */
    if (call->library == LIBRARY_CUBLAS && call->result != RESULT_STATUS && call->result != RESULT_STRING)
        errors()->cublas = status;
    return by_result[call->result];
}

void *refuse_for_no_backend(const struct call *call, const struct provider *provider) {
    /* A program needs these to find out that there is no device, and to say so. */
    static const struct {
        const char *name;
        void *function;
    } answers[] = {
        {"cudaGetDeviceCount", give_zero_count},       {"cuDeviceGetCount", give_zero_count},
        {"cudaDriverGetVersion", give_driver_version}, {"cuDriverGetVersion", give_driver_version},
        {"cuGetErrorName", give_driver_status_name},   {"cuGetErrorString", give_driver_status_name},
        {"cudaGetLastError", give_last_error},         {"cudaPeekAtLastError", peek_last_error},
    };
    int status = abi_libraries[call->library].not_initialized;
    if (call->library == LIBRARY_CUDART ||
        (call->library == LIBRARY_DRIVER && provider->failure != INSUFFICIENT_DRIVER))
        status = provider->failure;
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (strcmp(call->name, answers[i].name) == 0) {
            prepare_refusal(call, status, answers[i].function == give_zero_count);
            return answers[i].function;
        }
    return prepare_refusal(call, status, true);
}

void *refuse_as_unsupported(const struct call *call, const struct provider *provider) {
    struct arena arena = {0};
    const struct candidate *candidate = provider->candidate;
    struct details details = {.name = call->name, .library = library_title(call->library)};
    enum code code = CODE_CPU_UNSUPPORTED;
    if (candidate) {
        struct version caller = version_of_generation(call->caller);
        bool is_cudnn = call->library == LIBRARY_CUDNN;
        code = abi_same_soname(call->library, call->caller, provider->generation) ? CODE_FUNCTION_MISSING
                                                                                  : CODE_FUNCTION_NOT_BRIDGED;
        details.path = provider->path ? provider->path : candidate->file.path;
        details.version = version_string(&arena, candidate->version);
        details.needed = version_string(&arena, caller);
        details.install = install_command(&arena, call->library, is_cudnn ? candidate->cuda : caller, caller);
    }
    log_problem(code, details);
    arena_free(&arena);
    return prepare_refusal(call, abi_libraries[call->library].not_supported, true);
}
