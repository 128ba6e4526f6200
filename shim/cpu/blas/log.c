#include "cpu/blas/log.h"

#include "cpu/blas/plan.h"
#include "cpu/module.h"
#include "os/log_file.h"

#include <cublasLt.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* cuBLASLt's levels; level n is bit n - 1 of its mask. */
enum { LEVEL_ERROR = 1, LEVEL_TRACE = 2, LEVEL_API = 5 };

struct log_file {
    struct os_log_file log;
    atomic_bool in_use;
};

static struct {
    atomic_bool on, to_stdout, to_stderr;
    struct log_file file;
    _Atomic cublasLogCallback callback;
} blas_log = {.file.log.descriptor = -1};

static struct {
    atomic_int mask;
    atomic_bool disabled;
    struct log_file file;
    FILE *_Atomic stream;
    _Atomic cublasLtLoggerCallback_t callback;
} lt_log = {.file.log.descriptor = -1};

static cublasStatus_t open_log(const char *function, struct log_file *file, const char *path) {
    if (!path || !os_open_log(&file->log, path))
        return refuse_argument(function, "the log file cannot be opened");
    file->in_use = true;
    return CUBLAS_STATUS_SUCCESS;
}

static void log_message(int level, const char *function, const char *message) {
    bool is_lt = strncmp(function, "cublasLt", 8) == 0;
    if (is_lt ? lt_log.disabled || !(lt_log.mask >> (level - 1) & 1) : !blas_log.on || level == LEVEL_TRACE)
        return;
    char line[256];
    snprintf(line, sizeof line, "%s: %s\n", function, message);
    const struct log_file *file = is_lt ? &lt_log.file : &blas_log.file;
    if (file->in_use)
        os_write_log(&file->log, line);
    if (is_lt) {
        cublasLtLoggerCallback_t callback = lt_log.callback;
        FILE *stream = lt_log.stream;
        if (callback)
            callback(level, function, message);
        if (!file->in_use && (stream || !callback))
            fputs(line, stream ? stream : stderr);
        return;
    }
    cublasLogCallback callback = blas_log.callback;
    if (callback)
        callback(line);
    if (blas_log.to_stdout)
        fputs(line, stdout);
    if (blas_log.to_stderr)
        fputs(line, stderr);
}

void log_call(const char *function) {
    if (!blas_log.on && !lt_log.mask)
        return;
    log_message(LEVEL_API, function, "called");
    log_message(LEVEL_TRACE, function, "served by the CPU");
}

void log_error(const char *function, const char *complaint) {
    log_message(LEVEL_ERROR, function, complaint);
}

cublasStatus_t cublasLoggerConfigure(int on, int to_stdout, int to_stderr, const char *path) {
    blas_log.file.in_use = false;
    blas_log.to_stdout = to_stdout;
    blas_log.to_stderr = to_stderr;
    blas_log.on = on;
    return on && path ? open_log(__func__, &blas_log.file, path) : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetLoggerCallback(cublasLogCallback callback) {
    blas_log.callback = callback;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetLoggerCallback(cublasLogCallback *callback) {
    if (!callback)
        return refuse_argument(__func__, "the callback's pointer is NULL");
    *callback = blas_log.callback;
    return CUBLAS_STATUS_SUCCESS;
}

void cublasXerbla(const char *routine, int position) {
    char complaint[64];
    snprintf(complaint, sizeof complaint, "parameter number %d had an illegal value", position);
    refuse_argument(routine ? routine : __func__, complaint);
}

cublasStatus_t cublasLtLoggerSetCallback(cublasLtLoggerCallback_t callback) {
    lt_log.callback = callback;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtLoggerSetFile(FILE *file) {
    if (file && !os_can_write_stream(file)) {
        cpu_report(CPU_REPORT_UNSUPPORTED, __func__,
                   "a FILE that may be of another C library; use cublasLtLoggerOpenFile");
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    lt_log.stream = file;
    lt_log.file.in_use = false;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtLoggerOpenFile(const char *path) {
    return open_log(__func__, &lt_log.file, path);
}

cublasStatus_t cublasLtLoggerSetMask(int mask) {
    lt_log.mask = mask & ((1 << LEVEL_API) - 1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtLoggerSetLevel(int level) {
    if (level < 0 || level > LEVEL_API)
        return refuse_argument(__func__, "the level is not 0 to 5");
    return cublasLtLoggerSetMask((1 << level) - 1);
}

cublasStatus_t cublasLtLoggerForceDisable(void) {
    lt_log.disabled = true;
    return CUBLAS_STATUS_SUCCESS;
}
