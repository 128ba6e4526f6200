#include "abi.h"

#include <stdlib.h>
#include <string.h>

static int compare_name(const void *name, const void *symbol) {
    return strcmp(name, abi_names + ((const struct abi_symbol *)symbol)->name);
}

const struct abi_symbol *abi_find(const char *name) {
    return bsearch(name, abi_symbols, abi_symbol_count, sizeof *abi_symbols, compare_name);
}

const struct abi_generation *abi_generation(enum library library, int number) {
    for (size_t i = 0; i < abi_libraries[library].generation_count; i++)
        if (abi_libraries[library].generations[i].number == number)
            return &abi_libraries[library].generations[i];
    return NULL;
}

unsigned abi_generation_bit(enum library library, int number) {
    const struct abi_generation *generation = abi_generation(library, number);
    return generation ? 1U << (generation - abi_libraries[library].generations) : 0;
}

int abi_newest(enum library library) {
    return abi_newest_in(library, ~0U);
}

int abi_newest_in(enum library library, unsigned generations) {
    for (size_t i = abi_libraries[library].generation_count; i-- > 0;)
        if (generations & 1U << i)
            return abi_libraries[library].generations[i].number;
    return 0;
}

bool abi_same_soname(enum library library, int first, int second) {
    const struct abi_generation *one = abi_generation(library, first),
                                *other = abi_generation(library, second);
    return one && other && strcmp(one->soname, other->soname) == 0;
}

struct abi_passage abi_passage(const struct abi_symbol *symbol, int caller, int provider) {
    enum library library = symbol->library;
    unsigned caller_bit = abi_generation_bit(library, caller);
    unsigned provider_bit = provider ? abi_generation_bit(library, provider) : PROVIDER_CPU;
    for (size_t i = 0; i < symbol->route_count; i++) {
        const struct abi_route *route = &abi_routes[symbol->first_route + i];
        if ((route->callers & caller_bit) && (route->providers == 0 || (route->providers & provider_bit)))
            return (struct abi_passage){
                route->target == NO_SYMBOL ? NULL : abi_names + abi_symbols[route->target].name,
                route->wrapper, route->providers == 0};
    }
    /* A library may export more than its table knows, but only its own callers may rely on that. */
    int generation = provider ? provider : abi_newest(library);
    bool compared =
        (symbol->generations & caller_bit) && (symbol->generations & abi_generation_bit(library, generation));
    return (struct abi_passage){
        compared || abi_same_soname(library, caller, generation) ? abi_names + symbol->name : NULL, 0, false};
}

int abi_status_value(enum library library, int generation, const char *name, int otherwise) {
    const struct abi_generation *table = abi_generation(library, generation);
    for (size_t i = 0; table && i < table->status_count; i++)
        if (strcmp(abi_names + table->statuses[i].name, name) == 0)
            return table->statuses[i].value;
    return otherwise;
}

const char *abi_status_name(enum library library, int generation, int status) {
    const struct abi_generation *table = abi_generation(library, generation);
    for (size_t i = 0; table && i < table->status_count; i++)
        if (table->statuses[i].value == status)
            return abi_names + table->statuses[i].name;
    return NULL;
}

/* Tries each name of the status, since cuDNN 9 keeps the old names as aliases. */
static bool by_name(const struct abi_generation *from, const struct abi_generation *to, int status,
                    int *result) {
    for (size_t i = 0; i < from->status_count; i++)
        for (size_t j = 0; from->statuses[i].value == status && j < to->status_count; j++)
            if (to->statuses[j].name == from->statuses[i].name) {
                *result = to->statuses[j].value;
                return true;
            }
    return false;
}

static const char *nearest_name(enum library library, const char *name) {
    static const char *const nearest[][2] = {
        {"cudaErrorStubLibrary", "cudaErrorInsufficientDriver"},
        {"cudaErrorSystemDriverMismatch", "cudaErrorInsufficientDriver"},
        {"cudaErrorCallRequiresNewerDriver", "cudaErrorInsufficientDriver"},
        {"cudaErrorSymbolNotFound", "cudaErrorInvalidSymbol"},
        {"cudaErrorUnsupportedPtxVersion", "cudaErrorInvalidPtx"},
        {"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "CUDNN_STATUS_ALLOC_FAILED"},
        {"CUDNN_STATUS_DEPRECATED", "CUDNN_STATUS_NOT_SUPPORTED"},
    };
    for (size_t i = 0; name && i < sizeof nearest / sizeof *nearest; i++)
        if (strcmp(name, nearest[i][0]) == 0)
            return nearest[i][1];
    return library == LIBRARY_CUDNN ? NULL : "cudaErrorUnknown";
}

int abi_convert_status(enum library library, int from, int to, int status) {
    if (status == 0 || from == to || (library != LIBRARY_CUDART && library != LIBRARY_CUDNN))
        return status;
    const struct abi_generation *source = abi_generation(library, from),
                                *target = abi_generation(library, to);
    int result = status;
    if (!source || !target || by_name(source, target, status, &result))
        return result;
    const char *nearest = nearest_name(library, abi_status_name(library, from, status));
    if (nearest)
        return abi_status_value(library, to, nearest, status);
    /* The thousands of a cuDNN 9 status are its category. */
    if (status >= 2000 && by_name(source, target, status / 1000 * 1000, &result))
        return result;
    return abi_status_value(library, to, "CUDNN_STATUS_INTERNAL_ERROR", status);
}
