/* cudashim's own interface. A program needs none of it to run; it needs no NVIDIA header.
 * Every function may be called from any thread. */
#ifndef CUDASHIM_H
#define CUDASHIM_H

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(cudashim_EXPORTS)
#define CUDASHIM_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CUDASHIM_API __attribute__((visibility("default")))
#else
#define CUDASHIM_API
#endif

/* Later releases may add values to each of these enums. */
typedef enum cudashim_library {
    CUDASHIM_DRIVER,
    CUDASHIM_CUDART,
    CUDASHIM_CUBLAS,
    CUDASHIM_CUBLASLT,
    CUDASHIM_CUDNN,
    CUDASHIM_CURAND
} cudashim_library;

typedef enum cudashim_backend {
    CUDASHIM_BACKEND_NONE, /* calls return an error */
    CUDASHIM_BACKEND_GPU,
    CUDASHIM_BACKEND_CPU,
    CUDASHIM_BACKEND_MIXED /* only of the whole process: the runtime is on the GPU, cuBLAS or cuDNN is not */
} cudashim_backend;

typedef enum cudashim_result {
    CUDASHIM_OK,
    CUDASHIM_UNKNOWN_SETTING,
    CUDASHIM_BAD_VALUE,
    CUDASHIM_TOO_LATE,
    CUDASHIM_NO_MEMORY
} cudashim_result;

typedef enum cudashim_format { CUDASHIM_TEXT, CUDASHIM_JSON } cudashim_format;

typedef enum cudashim_log_level {
    CUDASHIM_LOG_WARN = 1,
    CUDASHIM_LOG_INFO,
    CUDASHIM_LOG_DEBUG
} cudashim_log_level;

/* "0.1.0" */
CUDASHIM_API const char *cudashim_version(void);

/* Gives a SHIM_ variable a value for this process, in place of the environment's:
 * cudashim_set("SHIM_BACKEND", "gpu"). NULL returns it to the environment. Too late after the first CUDA
 * call, or the first of the four questions below. */
CUDASHIM_API cudashim_result cudashim_set(const char *name, const char *value);

/* Receives what SHIM_LOG lets through, in place of stderr; NULL returns it to stderr. `code` is that of a
 * diagnostic, or NULL. The strings last for the call, which may come from any thread and holds no lock. */
typedef void (*cudashim_log_callback)(void *context, cudashim_log_level level, const char *code,
                                      const char *message);
CUDASHIM_API void cudashim_set_log_callback(cudashim_log_callback callback, void *context);

/* These make the choice if no call has yet. They do not start CUDA in this process, so it may still fork. */

CUDASHIM_API cudashim_backend cudashim_process_backend(void);
CUDASHIM_API cudashim_backend cudashim_library_backend(cudashim_library library);

/* NVIDIA's file that serves the library, or NULL if it is not on the GPU. It lasts as long as the process. */
CUDASHIM_API const char *cudashim_library_path(cudashim_library library);

/* What shimprobe prints, for this program. Give it to cudashim_free. NULL without memory. */
CUDASHIM_API char *cudashim_report(cudashim_format format);
CUDASHIM_API void cudashim_free(char *report);

#ifdef __cplusplus
}
#endif

#endif
