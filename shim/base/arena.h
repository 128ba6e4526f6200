/* Memory that is freed all at once, and the few containers built on it. */
#ifndef CUDASHIM_BASE_ARENA_H
#define CUDASHIM_BASE_ARENA_H

#include "base/text.h"

#include <stdint.h>

/* Starts zeroed. Without memory the string functions give "", and `failed` says that results are not whole.
 */
struct arena {
    struct arena_block *blocks;
    bool failed;
};

void *arena_alloc(struct arena *arena, size_t size); /* zeroed, or NULL */
void arena_free(struct arena *arena);

const char *arena_copy(struct arena *arena, const char *string); /* NULL stays NULL */
const char *arena_slice(struct arena *arena, const char *bytes, size_t length);
const char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
const char *arena_take(struct arena *arena, struct text *text); /* and frees the text */

const char *path_join(struct arena *arena, const char *directory, const char *name);
const char *path_parent(struct arena *arena, const char *path);

/* Starts zeroed. */
struct list {
    void **items;
    size_t count, capacity;
};

void list_add(struct arena *arena, struct list *list, const void *item);
bool list_has_string(const struct list *list, const char *string);

/* The pieces of a string between any of the separators, without the empty ones. NULL has none. */
struct list split(struct arena *arena, const char *string, const char *separators);

/* A set of strings. Starts zeroed. */
struct set {
    const char **slots;
    size_t count, capacity;
};

bool set_has(const struct set *set, const char *string);
bool set_add(struct arena *arena, struct set *set, const char *string); /* false: it was there */

uint64_t hash_string(const char *string);

#endif
