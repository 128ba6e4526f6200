/* What the compiling stages share: a way to give up, memory that is freed together, and a hash table.
 * A stage gives up by a long jump, so all that it allocates must come from a pool. */
#ifndef CUDASHIM_CPU_KERNEL_SUPPORT_H
#define CUDASHIM_CPU_KERNEL_SUPPORT_H

#include "base/text.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum problem_kind { PROBLEM_NONE, PROBLEM_INVALID, PROBLEM_UNSUPPORTED, PROBLEM_NO_PTX, PROBLEM_NO_MEMORY };

struct problem {
    enum problem_kind kind;
    char text[256];
};

/* Runs the stage. False: it gave up, for the reason now in *problem. Attempts may nest. */
bool attempt(void (*stage)(void *context), void *context, struct problem *problem);

/* Ends this thread's innermost attempt. */
_Noreturn void give_up(enum problem_kind kind, const char *format, ...) PRINTF_LIKE(2);

struct pool {
    struct allocation *newest;
};

/* Zeroed memory. These give up when there is none. */
void *pool_array(struct pool *pool, size_t count, size_t size);
char *pool_string(struct pool *pool, const char *text, size_t length);
void *pool_copy(struct pool *pool, const void *items, size_t count, size_t size);
void *pool_make_room(struct pool *pool, void *items, size_t count, size_t size);
void pool_empty(struct pool *pool);

/* Gives the new, zeroed last element of an array that grows only by this. Older elements may move. */
#define APPEND(pool, items, count)                                                                           \
    ((items) = pool_make_room(pool, items, count, sizeof *(items)), &(items)[(count)++])

/* Maps a number and a text, which must outlive the table, to a pointer. */
struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

struct key {
    uint64_t number;
    const char *text;
    size_t length;
};

uint64_t key_hash(struct key key);
void *table_find(const struct table *table, struct key key);

/* Gives the place of the key's value, which is NULL if the key is new. */
void **table_place(struct pool *pool, struct table *table, struct key key);

static inline uint64_t round_up(uint64_t value, uint64_t power_of_two) {
    return (value + power_of_two - 1) & -power_of_two;
}

static inline uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

#endif
