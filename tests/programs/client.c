/* A host of the shim that makes the calls named by its arguments and prints what came back.
 * It is built without NVIDIA's headers, so it leaves no version note. */
#include "cudashim.h"

#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int cuInit(unsigned flags);
int cudaGetDeviceCount(int *count);
int cudaRuntimeGetVersion(int *version);
int cudaGetLastError(void);
const char *cudaGetErrorName(int status);
int cudaIpcCloseMemHandle(void *memory);
int cublasCreate_v2(void **handle);
float cublasSasum(int count, const float *values, int step);
int cublasGetError(void);
size_t cublasGetCudartVersion(void);
int cudnnCreate(void **handle);
size_t cudnnGetVersion(void);

static void print_log(void *context, cudashim_log_level level, const char *code, const char *message) {
    /* A callback may call back in. */
    printf("%s %d %s %.9s %d\n", (const char *)context, level, code, message,
           cudashim_library_backend(CUDASHIM_CUDART));
}

static bool call_cuda(const char *word) {
    void *handle = NULL;
    int value = -1, status = 0;
    if (strcmp(word, "count") == 0) {
        status = cudaGetDeviceCount(&value);
        printf("count %d %d\n", status, value);
    } else if (strcmp(word, "version") == 0) {
        errno = EDOM;
        status = cudaRuntimeGetVersion(&value);
        printf("version %d %d%s\n", status, value, errno == EDOM ? "" : ", and errno changed");
    } else if (strcmp(word, "init") == 0) {
        printf("init %d\n", cuInit(0));
    } else if (strcmp(word, "cublas") == 0) {
        printf("cublas %d\n", cublasCreate_v2(&handle));
    } else if (strcmp(word, "cudnn") == 0) {
        printf("cudnn %d\n", cudnnCreate(&handle));
    } else if (strcmp(word, "cublas-version") == 0) {
        printf("cublas-version %zu\n", cublasGetCudartVersion());
    } else if (strcmp(word, "cudnn-version") == 0) {
        printf("cudnn-version %zu\n", cudnnGetVersion());
    } else if (strcmp(word, "rare") == 0) {
        printf("rare %d\n", cudaIpcCloseMemHandle(NULL));
    } else if (strcmp(word, "legacy") == 0) {
        float sum = cublasSasum(0, NULL, 1);
        printf("legacy %s %d\n", isnan(sum) ? "nan" : "number", cublasGetError());
    } else if (strcmp(word, "last") == 0) {
        printf("last %s\n", cudaGetErrorName(cudaGetLastError()));
    } else {
        return false;
    }
    return true;
}

static bool ask_shim(const char *word) {
    static const char *const backends[] = {"none", "gpu", "cpu", "mixed"};
    const char *equals = strchr(word, '=');
    if (strcmp(word, "backend") == 0) {
        printf("backend %s\n", backends[cudashim_process_backend()]);
    } else if (strcmp(word, "path") == 0) {
        const char *path = cudashim_library_path(CUDASHIM_CUDART);
        printf("path %s\n", path ? path : "none");
    } else if (strcmp(word, "report") == 0) {
        char *report = cudashim_report(CUDASHIM_JSON);
        fputs(report, stdout);
        cudashim_free(report);
    } else if (strcmp(word, "listen") == 0) {
        cudashim_set_log_callback(print_log, "heard");
    } else if (equals) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)(equals - word), word);
        printf("set %d\n", cudashim_set(name, equals + 1));
    } else {
        return false;
    }
    return true;
}

static bool act(const char *word) {
    int status = 0;
    if (strcmp(word, "fork") == 0) { /* The child does the rest. */
        if (fork() > 0)
            exit(wait(&status) < 0 || status != 0);
    } else if (strcmp(word, "ignore-children") == 0) {
        signal(SIGCHLD, SIG_IGN);
    } else if (strcmp(word, "break-stderr") == 0) {
        int ends[2];
        return pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0;
    } else if (strcmp(word, "leave") == 0) {
        return chdir("/") == 0;
    } else if (strcmp(word, "maps") == 0) {
        char line[4096];
        FILE *maps = fopen("/proc/self/maps", "r");
        while (maps && fgets(line, sizeof line, maps))
            if (strstr(line, "r-xp") && strchr(line, '/'))
                fputs(strchr(line, '/'), stdout);
        return maps && fclose(maps) == 0;
    } else {
        return strncmp(word, "load:", 5) == 0 && dlopen(word + 5, RTLD_NOW);
    }
    return true;
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (!call_cuda(words[i]) && !ask_shim(words[i]) && !act(words[i]))
            return 99;
        fflush(stdout);
    }
    return 0;
}
