/* Opens a library on a second thread, as a JVM does, and says which file answers cudaRuntimeGetVersion. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *open_runtime(void *name) {
    void *library = dlopen(name, RTLD_NOW);
    int (*get)(int *) = library ? dlsym(library, "cudaRuntimeGetVersion") : NULL, version = 0;
    Dl_info where;
    if (get && dladdr(get, &where) && get(&version) == 0)
        printf("%d from %s\n", version, where.dli_fname);
    else
        printf("%s\n", library ? "no version" : dlerror());
    return NULL;
}

int main(int count, char **words) {
    pthread_t thread;
    return count != 2 || pthread_create(&thread, NULL, open_runtime, words[1]) || pthread_join(thread, NULL);
}
