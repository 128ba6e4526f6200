/* A library whose constructor and destructor call CUDA, under the loader's lock. */
#include "module.h"

#include <stdlib.h>
#include <unistd.h>

static void **module;
int plugin_status = -1;

__attribute__((constructor)) static void start(void) {
    module = register_kernel();
    if (getenv("PLUGIN_IS_SLOW"))
        usleep(300000);
    plugin_status = launch_kernel();
}

__attribute__((destructor)) static void stop(void) {
    __cudaUnregisterFatBinary(module);
}
