/* The C face of the ABI tables. tools/abi/emit.py generates its data at build time. */
#ifndef CUDASHIM_ABI_H
#define CUDASHIM_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Programs carry these numbers in their slots: only append. */
enum library {
    LIBRARY_DRIVER,
    LIBRARY_CUDART,
    LIBRARY_CUBLAS,
    LIBRARY_CUBLASLT,
    LIBRARY_CUDNN,
    LIBRARY_CURAND,
    LIBRARY_COUNT
};

/* A generation is one ABI: 1000, 1001, 1002, 1100, 1200 or 1300 for CUDA, and 700, 800 or 900 for cuDNN.
 * In a set of them, bit N stands for abi_libraries[library].generations[N], and this bit for the CPU module.
 */
enum { MOST_GENERATIONS = 7, PROVIDER_CPU = 1 << MOST_GENERATIONS };

struct abi_status {
    uint32_t name; /* in abi_names; equal names have equal offsets */
    int32_t value;
};

struct abi_generation {
    int number;
    const char *soname, *dll;
    const struct abi_status *statuses;
    size_t status_count;
};

/* Library in tools/abi/model.py explains these. */
struct abi_library {
    const char *name, *title, *package;
    bool is_extra;
    int not_supported, not_initialized;
    size_t generation_count;
    struct abi_generation generations[MOST_GENERATIONS]; /* oldest first */
};

enum abi_result {
    RESULT_STATUS,
    RESULT_STRING,
    RESULT_REAL,
    RESULT_OTHER,
    RESULT_FLOAT_PAIR,
    RESULT_DOUBLE_PAIR
};

struct abi_symbol {
    uint32_t name;
    uint8_t library;
    uint8_t generations; /* those that export it */
    uint8_t result;
    uint8_t route_count;
    uint16_t first_route;
};

enum { MOST_SYMBOLS = 4096, NO_SYMBOL = 0xffff };

/* Stands only where a call does not simply go to the provider's function of the same name.
 * With neither target nor wrapper, the call is unavailable. */
struct abi_route {
    uint8_t callers;
    uint8_t providers; /* 0: the core serves it, and no library is chosen for it */
    uint16_t target;   /* in abi_symbols, or NO_SYMBOL */
    uint16_t wrapper;  /* in abi_wrappers, or 0 */
};

extern const char abi_names[];
extern const struct abi_library abi_libraries[LIBRARY_COUNT];
extern const struct abi_symbol abi_symbols[]; /* sorted by name */
extern const size_t abi_symbol_count;
extern const struct abi_route abi_routes[];

const struct abi_symbol *abi_find(const char *name);

/* NULL, and 0, for a generation that the library does not have. */
const struct abi_generation *abi_generation(enum library library, int number);
unsigned abi_generation_bit(enum library library, int number);

int abi_newest(enum library library);
int abi_newest_in(enum library library, unsigned generations);

/* Whether two generations are one file name, and so one ABI. */
bool abi_same_soname(enum library library, int first, int second);

/* With neither target nor wrapper, the call is unavailable. */
struct abi_passage {
    const char *target; /* the provider's function that is needed, or NULL */
    int wrapper;        /* or 0 */
    bool needs_no_provider;
};

/* `provider` is a generation, or 0 for the CPU module. */
struct abi_passage abi_passage(const struct abi_symbol *symbol, int caller, int provider);

int abi_status_value(enum library library, int generation, const char *name, int otherwise);
const char *abi_status_name(enum library library, int generation, int status);
int abi_convert_status(enum library library, int from, int to, int status);

#endif
