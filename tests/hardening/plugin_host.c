/* A program that knows nothing of CUDA, and loads and unloads plugins that do. Its arguments are steps: a
 * plugin's path, "close", one of those below, or one for the plugin. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *plugin;
static const char *path;
static pthread_t thread;
static sem_t has_worked, may_end;

static bool ask_plugin(const char *step) {
    void (*do_step)(const char *) = plugin ? dlsym(plugin, "do_step") : NULL;
    if (do_step)
        do_step(step);
    return do_step != NULL;
}

static void *work_and_linger(void *step) {
    ask_plugin(step);
    sem_post(&has_worked);
    sem_wait(&may_end);
    return NULL;
}

static bool act(char *step) {
    int status = 0;
    if (strchr(step, '/'))
        return (plugin = dlopen(path = step, RTLD_NOW)) != NULL;
    if (strcmp(step, "close") == 0)
        return plugin && dlclose(plugin) == 0 && !(plugin = dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    if (strncmp(step, "thread:", 7) == 0)
        return pthread_create(&thread, NULL, work_and_linger, step + 7) == 0 && sem_wait(&has_worked) == 0;
    if (strcmp(step, "end-thread") == 0)
        return sem_post(&may_end) == 0 && pthread_join(thread, NULL) == 0;
    if (strcmp(step, "fork") == 0) {
        if (fork() == 0)
            _exit(0);
        return wait(&status) > 0 && status == 0;
    }
    if (strcmp(step, "adopt") == 0) /* as the first process of a container does */
        return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    if (strcmp(step, "children") == 0)
        return printf("children: %s\n", wait(&status) < 0 ? "right" : "wrong") > 0;
    if (strcmp(step, "heap") == 0)
        return printf("heap: %zu\n", mallinfo2().uordblks + mallinfo2().hblkhd) > 0;
    return ask_plugin(step);
}

int main(int count, char **steps) {
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    sem_init(&has_worked, 0, 0);
    sem_init(&may_end, 0, 0);
    for (int i = 1; i < count; i++)
        if (!act(steps[i]))
            printf("%s: error\n", strchr(steps[i], '/') ? "loading" : steps[i]);
    return 0;
}
