/* Where the real library is of another generation, or there is none, a program is told its own version. */
#include "base/shortage.h"
#include "bind/adapters.h"
#include "bind/guard.h"

enum { INVALID_VALUE = 1, SYMBOL_NOT_FOUND = 500 };

/* A caller with no note gets the last release of its generation, since programs insist on at least their own.
 */
static const struct release {
    int generation;
    long versions[NOTE_COUNT];
} last_releases[] = {
    {700, {[NOTE_CUDNN] = 7605}},
    {800, {[NOTE_CUDNN] = 8907}},
    {900, {[NOTE_CUDNN] = 91900}},
    {1000, {[NOTE_CUDA] = 10000, [NOTE_CUBLAS] = 100000}},
    {1001, {[NOTE_CUDA] = 10010, [NOTE_CUBLAS] = 100201}},
    {1002, {[NOTE_CUDA] = 10020, [NOTE_CUBLAS] = 100202}},
    {1100, {[NOTE_CUDA] = 11080, [NOTE_CUBLAS] = 111103}},
    {1200, {[NOTE_CUDA] = 12090, [NOTE_CUBLAS] = 120901}},
    {1300, {[NOTE_CUDA] = 13000, [NOTE_CUBLAS] = 130100}},
};

static int generation_noted(const struct module *module, enum note note) {
    return note == NOTE_CUDNN ? version_of_cudnn(module->noted[NOTE_CUDNN]).major * 100
                              : generation_of_cuda(version_of_cuda(module->noted[NOTE_CUDA]));
}

static long highest_noted(enum note note, int generation) {
    struct arena arena = {0};
    struct list modules = os_modules(&arena);
    long highest = 0;
    for (size_t i = 0; i < modules.count; i++) {
        const struct module *module = modules.items[i];
        if (generation_noted(module, note) == generation && module->noted[note] > highest)
            highest = module->noted[note];
    }
    arena_free(&arena);
    return highest;
}

static int built_for(enum note note, int generation) {
    static _Atomic long known[COUNT_OF(last_releases)][NOTE_COUNT];
    size_t row = 0;
    while (row + 1 < COUNT_OF(last_releases) && last_releases[row].generation != generation)
        row++;
    if (known[row][note])
        return (int)known[row][note];
    unsigned shortages = shortage_count();
    long noted = highest_noted(note, generation), version = noted ? noted : last_releases[row].versions[note];
    if (shortage_count() == shortages)
        known[row][note] = version;
    return (int)version;
}

int built_for_cuda(int caller) {
    return built_for(NOTE_CUDA, caller ? caller : requested_cuda_generation());
}

int built_for_cudnn(int caller) {
    return built_for(NOTE_CUDNN, caller);
}

/* The note always has major * 10000; cuBLAS 10 itself said major * 1000. */
int built_for_cublas(int caller) {
    int version = built_for(NOTE_CUBLAS, caller);
    return caller < 1100 ? version - 90000 : version;
}

int store_int(int *destination, int value, enum library library) {
    static const int invalid_value[LIBRARY_COUNT] = {[LIBRARY_CUBLAS] = 7, [LIBRARY_CUDNN] = 2000};
    if (!destination)
        return library == LIBRARY_CUDART ? note_runtime_error(INVALID_VALUE) : invalid_value[library];
    *destination = value;
    return 0;
}

int version_property(enum library library, int caller, int property, int *value) {
    struct version version =
        version_of_cudnn(built_for(library == LIBRARY_CUDNN ? NOTE_CUDNN : NOTE_CUBLAS, caller));
    int number = property == 0 ? version.major : property == 1 ? version.minor : version.patch;
    return store_int(property >= 0 && property <= 2 ? value : NULL, number, library);
}

int driver_entry_point(const char *symbol, void **function, int caller, uint64_t flags, int *result,
                       bool per_thread) {
    enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2, FIRST_WITH_ENTRY_POINTS = 11030 };
    static void *_Atomic cache;
    struct guard guard = guard_enter();
    const struct provider *driver = provider_for(LIBRARY_DRIVER, 0, true);
    guard_leave(guard);
    /* Without a note the oldest is the safe guess: a later minor may mean another prototype by the same name.
     */
    long version = highest_noted(NOTE_CUDA, caller),
         ceiling = driver->driver_cuda.major * 1000L + driver->driver_cuda.minor * 10L;
    version = version ? version : caller == 1100 ? FIRST_WITH_ENTRY_POINTS : caller * 10L;
    version = driver->backend == BACKEND_GPU && ceiling && ceiling < version ? ceiling : version;
    int (*get)(const char *, void **, int, uint64_t, int *) =
        bound_function(&cache, LIBRARY_DRIVER, abi_newest(LIBRARY_DRIVER), "cuGetProcAddress_v2");
    return note_runtime_error(get(symbol, function, (int)version,
                                  flags        ? flags
                                  : per_thread ? PER_THREAD_STREAM
                                               : LEGACY_STREAM,
                                  result));
}

int driver_entry_point_or_error(const char *symbol, void **function, int caller, uint64_t flags,
                                bool per_thread) {
    int result = 0, status = driver_entry_point(symbol, function, caller, flags, &result, per_thread);
    return status == 0 && result != 0 ? note_runtime_error(SYMBOL_NOT_FOUND) : status;
}
