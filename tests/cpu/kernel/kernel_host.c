/* kernel_host STEP...
 *
 * A program with one kernel, whose every result it checks. The library's messages go to stdout. As a plugin,
 * it takes the step "until-decided" while it is being loaded. */
#include <cuda_runtime_api.h>
#include <cudashim.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 50, MOST_THREADS = 1 << 21 };

static unsigned threads = 64, factor = 3;
static cudaLibrary_t library;
static bool is_decided;

#define REQUIRE(condition) require(condition, #condition)
static void require(bool holds, const char *condition) {
    if (!holds) {
        printf("not so: %s\n", condition);
        exit(1);
    }
}

static void print_message(void *context, cudashim_log_level level, const char *code, const char *message) {
    (void)context, (void)level, (void)code;
    is_decided |= strstr(message, "kernel k: ") != NULL;
    puts(message);
    fflush(stdout);
}

static cudaKernel_t kernel(void) {
    char ptx[1000];
    snprintf(ptx, sizeof ptx,
             ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 out) {\n"
             ".reg .pred p; .reg .b32 t, b, n, i; .reg .b64 a; mov.u32 t, %%tid.x; mov.u32 b, %%ctaid.x;\n"
             "mov.u32 n, %%ntid.x; mad.lo.u32 t, b, n, t; ld.param.u64 a, [out]; mad.wide.u32 a, t, 4, a; "
             "mov.u32 i, 0;\n"
             "again: mad.lo.u32 t, t, %u, i; add.u32 i, i, 1; setp.lt.u32 p, i, %d; @p bra again;\n"
             "ld.global.u32 n, [a]; add.u32 t, t, n; st.global.u32 [a], t; }",
             factor, ROUNDS);
    cudaKernel_t found = NULL;
    cudashim_set_log_callback(print_message, NULL);
    REQUIRE(library || !cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    REQUIRE(!cudaLibraryGetKernel(&found, library, "k"));
    return found;
}

/* The kernel adds to its output, so a block that ran twice shows as one that never ran does. */
static void launch(unsigned blocks) {
    static uint32_t *out;
    cudaKernel_t function = kernel();
    REQUIRE(out || !cudaMallocManaged((void **)&out, MOST_THREADS * sizeof *out, cudaMemAttachGlobal));
    memset(out, 0, sizeof *out * blocks * threads);
    REQUIRE(
        !cudaLaunchKernel(function, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, (void *[]){&out}, 0, NULL));
    REQUIRE(!cudaDeviceSynchronize());
    uint32_t slope = 1, offset = 0;
    for (uint32_t i = 0; i < ROUNDS; i++) {
        slope *= factor;
        offset = offset * factor + i;
    }
    for (uint32_t thread = 0; thread < blocks * threads; thread++)
        REQUIRE(out[thread] == thread * slope + offset);
}

static void launch_until_decided(void) {
    for (is_decided = false; !is_decided;)
        launch(256);
}

#ifdef AS_PLUGIN
__attribute__((constructor)) static void launch_under_the_loaders_lock(void) {
    launch_until_decided();
}
#else
static int open_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static unsigned long caught_signals(void) {
    unsigned long caught = 0;
    struct sigaction action;
    for (int number = 1; number < 32; number++)
        caught |= (unsigned long)(!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL)
                  << number;
    return caught;
}

static bool has_llvm_mapped(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    bool found = false;
    for (char line[1000]; fgets(line, sizeof line, maps);)
        found |= strstr(line, "libLLVM") != NULL;
    fclose(maps);
    return found;
}

static void use_own_llvm(const char *path) {
    void *llvm = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    REQUIRE(llvm);
    void *(*create)(void) = dlsym(llvm, "LLVMContextCreate");
    void (*dispose)(void *) = dlsym(llvm, "LLVMContextDispose");
    dispose(create());
}

/* The parent ends at once, as a daemon's does. */
static void go_on_in_child(void) {
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child)
        _exit(0);
}

static const char *operand(const char *step, const char *name) {
    return strncmp(step, name, strlen(name)) == 0 ? step + strlen(name) : NULL;
}

int main(int count, char **steps) {
    int descriptors = open_descriptors();
    unsigned long signals = caught_signals();
    for (int i = 1; i < count; i++) {
        const char *step = steps[i], *given = NULL;
        alarm(120);
        if (operand(step, "short"))
            launch(2);
        else if (operand(step, "long"))
            launch(MOST_THREADS / threads);
        else if (operand(step, "until-decided"))
            launch_until_decided();
        else if ((given = operand(step, "until-file=")))
            while (access(given, F_OK) != 0)
                launch(256);
        else if ((given = operand(step, "threads=")))
            threads = strtoul(given, NULL, 10);
        else if ((given = operand(step, "factor="))) {
            REQUIRE(!library || !cudaLibraryUnload(library));
            library = NULL;
            factor = strtoul(given, NULL, 10);
        } else if ((given = operand(step, "llvm=")))
            use_own_llvm(given);
        else if ((given = operand(step, "plugin=")))
            REQUIRE(dlopen(given, RTLD_NOW));
        else if ((given = operand(step, "remove=")))
            REQUIRE(remove(given) == 0);
        else if (operand(step, "daemon"))
            go_on_in_child();
        else if (operand(step, "ignore-children"))
            signal(SIGCHLD, SIG_IGN);
        else
            REQUIRE(operand(step, "untouched") && open_descriptors() == descriptors &&
                    caught_signals() == signals && !has_llvm_mapped() && waitpid(-1, NULL, WNOHANG) < 0 &&
                    errno == ECHILD);
    }
    puts("done");
    return 0;
}
#endif
