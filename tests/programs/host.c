/* A program with a kernel, which uses the shim at awkward moments. Its argument names one. */
#include "module.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct complex_double {
    double x, y;
};

int cudaFree(void *memory);
void cublasSrot(int n, char *text, int incx, float *y, int incy, float c, float s);
void cublasZgemv(char trans, int m, int n, struct complex_double alpha, char *text, int lda, const char *x,
                 int incx, struct complex_double beta, const char *y, int incy);
int cublasGemmStridedBatchedEx(char *text, int, int, int, int, int, size_t, size_t, int, int, long long,
                               size_t, int, int, long long, size_t, size_t, int, int, long long, int, int,
                               int);

enum { THREADS = 64 };

static void **module;
static pthread_barrier_t start_line;
static _Atomic int failures;

static void unregister(void) {
    __cudaUnregisterFatBinary(module);
}

__attribute__((constructor)) static void before_main(void) {
    module = register_kernel();
    atexit(unregister);
}

__attribute__((destructor)) static void after_main(void) {
    if (getenv("CALL_FROM_DESTRUCTOR"))
        printf("destructor %d\n", cudaFree(NULL));
}

static void *race(void *unused) {
    pthread_barrier_wait(&start_line);
    failures += launch_kernel() != 0;
    return unused;
}

static void run_threads(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start_line, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, race, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *use_plugin(void *unused) {
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    const int *status = plugin ? dlsym(plugin, "plugin_status") : NULL;
    failures += !status || *status != 0 || dlclose(plugin) != 0;
    return unused;
}

/* The delay decides which of the two threads is inside the shim first. */
static void launch_beside_plugin(int microseconds) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_plugin, NULL);
    usleep(microseconds);
    failures += launch_kernel() != 0;
    pthread_join(thread, NULL);
}

static void *launch(void *unused) {
    failures += launch_kernel() != 0;
    return unused;
}

/* The fake runtime says when the replay has begun, and then calls dlopen. */
static void load_plugin_during_replay(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, launch, NULL);
    while (access("replaying", F_OK) != 0)
        usleep(1000);
    use_plugin(NULL);
    pthread_join(thread, NULL);
}

/* The fake runtime's constructor is slow. The child needs a loader that is at rest. */
static void fork_during_load(void) {
    pthread_t thread;
    int status = 0;
    pthread_create(&thread, NULL, launch, NULL);
    while (access("loading-in-host", F_OK) != 0)
        usleep(1000);
    if (fork() == 0)
        _exit(access("loaded-in-host", F_OK) != 0 || launch_kernel() != 0);
    failures += wait(&status) < 0 || status != 0;
    pthread_join(thread, NULL);
}

static void pass_arguments(void) {
    char text[256];
    for (int round = 0; round < 2; round++) {
        cublasSrot(1, text, 2, &(float){3}, 4, 5.5F, 6.25F);
        puts(text);
        cublasZgemv('N', 1, 2, (struct complex_double){3.5, 4.5}, text, 5, NULL, 7,
                    (struct complex_double){8.5, 9.5}, NULL, 11);
        puts(text);
        cublasGemmStridedBatchedEx(text, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,
                                   20, 68, 22);
        puts(text);
        cudaLaunchKernel(kernel, (struct dim3){1, 2, 3}, (struct dim3){4, 5, 6}, (void *[]){text}, 7, NULL);
        puts(text);
    }
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (strcmp(words[i], "launch") == 0)
            launch(NULL);
        if (strcmp(words[i], "threads") == 0)
            run_threads();
        if (strcmp(words[i], "plugin") == 0)
            use_plugin(NULL);
        if (strcmp(words[i], "plugin-first") == 0 || strcmp(words[i], "plugin-at-once") == 0)
            launch_beside_plugin(strcmp(words[i], "plugin-first") == 0 ? 100000 : 0);
        if (strcmp(words[i], "plugin-in-replay") == 0)
            load_plugin_during_replay();
        if (strcmp(words[i], "fork-in-load") == 0)
            fork_during_load();
        if (strcmp(words[i], "arguments") == 0)
            pass_arguments();
    }
    return failures;
}
