/* OpenBLAS as a static archive, tamed through the linker's --wrap. It also prints nothing, and ignores the
 * variables meant for the program's own OpenBLAS. */
#include "cpu/blas/openblas.h"

#include "os/per_thread.h"
#include "os/processor.h"

#include <stdint.h>
#include <string.h>

#define ROUTINE(routine) .routine = OPENBLAS_SYMBOL(routine),
struct openblas openblas = {.most_threads = SIZE_MAX, OPENBLAS_ROUTINES(ROUTINE)};

OS_PER_THREAD(void *, held_area)

bool openblas_start(const char *function) {
    (void)function;
    return true;
}

void openblas_add_area(void *area) {
    (void)area;
}

void openblas_hold_area(void *area) {
    *held_area() = area;
}

char *__real_getenv(const char *name);

/* Old releases take a CPU that they do not know for a Pentium 4. NULL leaves the choice to OpenBLAS. */
static char *core_type(void) {
#ifdef __x86_64__
    if (os_vector_level() == VECTORS_AVX512)
        return "SkylakeX";
    if (os_vector_level() == VECTORS_AVX2)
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
    return *held_area();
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
