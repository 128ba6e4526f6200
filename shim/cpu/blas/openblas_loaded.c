/* OpenBLAS as a DLL beside the module. Windows has no static build that needs nothing else. */
#include "cpu/blas/openblas.h"

#include "cpu/module.h"
#include "os/memory.h"
#include "os/threads.h"
#include "os/windows/private_library.h"

#include <stdatomic.h>

#define LIBRARY "cudashim_openblas.dll"
#define QUOTE(text) #text
#define NAME_OF(symbol) QUOTE(symbol)

struct openblas openblas;

static os_lock lock = OS_LOCK_INITIALIZER;
static atomic_bool started;
static void *spare_areas; /* each begins with the address of the next */

void openblas_add_area(void *area) {
    os_acquire(&lock);
    *(void **)area = spare_areas;
    spare_areas = area;
    os_release(&lock);
}

/* It keeps the areas that it has been given, and shares them out itself. */
void openblas_hold_area(void *area) {
    (void)area;
}

/* Takes the place of VirtualAlloc, on whose failure OpenBLAS ends the process. */
static void *give_area(void *address, size_t size, unsigned type, unsigned protection) {
    (void)address, (void)type, (void)protection;
    os_acquire(&lock);
    void *area = spare_areas;
    if (area)
        spare_areas = *(void **)area;
    os_release(&lock);
    return area ? area : os_map_pages(size);
}

static bool find_routines(void *library, struct openblas *table) {
    bool complete = true;
#define FIND(routine)                                                                                        \
    table->routine = (__typeof__(table->routine))private_symbol(library, NAME_OF(OPENBLAS_SYMBOL(routine))); \
    complete = complete && table->routine;
    OPENBLAS_ROUTINES(FIND)
#undef FIND
    return complete;
}

bool openblas_start(const char *function) {
    if (os_is_last_thread()) /* it was loaded last, so it has shut down first */
        return false;
    if (started)
        return true;
    /* Left to itself it starts a thread for each CPU as it loads. */
    void *library = private_load(LIBRARY, "OPENBLAS_NUM_THREADS", "1");
    struct openblas table = {.most_threads = 48}; /* with more than 50 it prints a warning */
    if (!library || !find_routines(library, &table)) {
        cpu_report(CPU_REPORT_UNSUPPORTED, function,
                   "arithmetic without " LIBRARY ", which is missing or damaged; reinstall cudashim");
        return false;
    }
    os_acquire(&lock);
    if (!started) {
        private_redirect(library, "VirtualAlloc", (void (*)(void))give_area);
        openblas = table;
        started = true;
    }
    os_release(&lock);
    return true;
}
