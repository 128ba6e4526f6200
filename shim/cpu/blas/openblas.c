/* Makes the private OpenBLAS a library of plain kernels, through the linker's --wrap: it starts no thread,
 * maps no memory, prints nothing and ignores the variables meant for the program's own OpenBLAS. */
#include "cpu/blas/workspace.h"

#include <string.h>

char *__real_getenv(const char *name);

/* Old releases take a CPU that they do not know for a Pentium 4. NULL leaves the choice to OpenBLAS. */
static char *core_type(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return "SkylakeX";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_is("amd") ? "Zen" : "Haswell";
#endif
    return NULL;
}

char *__wrap_getenv(const char *name) {
    if (strcmp(name, "OPENBLAS_NUM_THREADS") == 0)
        return "1";
    if (strcmp(name, "OPENBLAS_CORETYPE") == 0)
        return core_type();
    if (strncmp(name, "OPENBLAS_", 9) == 0 || strncmp(name, "GOTO", 4) == 0)
        return NULL;
    return __real_getenv(name);
}

/* The original maps 128 MB and retries for ever when it cannot. */
void *__wrap_blas_memory_alloc(int position) {
    (void)position;
    return workspace_packing_area();
}

void __wrap_blas_memory_free(void *area) {
    (void)area;
}

/* The original forgets the kernels at exit, while destructors and other threads may still call. */
void __wrap_gotoblas_dynamic_quit(void) {}

/* Its warnings are about guessed cache sizes. */
void __wrap_openblas_warning(int level, const char *message) {
    (void)level, (void)message;
}

/* The original prints to stdout. Arguments are checked before they reach OpenBLAS. */
int __wrap_xerbla_(const char *routine, const int *argument, int length) {
    (void)routine, (void)argument, (void)length;
    return 0;
}
