#include "base/arena.h"

#include "base/shortage.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns show. */
#ifdef CUDASHIM_SANITIZED
enum { BLOCK_SIZE = 0, GRAIN = 1 };
#else
enum { BLOCK_SIZE = 16 << 10, GRAIN = 16 };
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    _Alignas(16) char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size) {
    struct arena_block *block = arena->blocks;
    size = size > SIZE_MAX / 2 ? SIZE_MAX / 2 : (size + GRAIN - 1) / GRAIN * GRAIN;
    if (!block || BLOCK_SIZE == 0 || block->size - block->used < size) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = calloc(1, sizeof *block + room);
        if (!block) {
            note_shortage(ENOMEM);
            arena->failed = true;
            return NULL;
        }
        block->size = room;
        block->next = arena->blocks;
        arena->blocks = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void arena_free(struct arena *arena) {
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->failed = false;
}

const char *arena_slice(struct arena *arena, const char *bytes, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, bytes, length) : "";
}

const char *arena_copy(struct arena *arena, const char *string) {
    return string ? arena_slice(arena, string, strlen(string)) : NULL;
}

const char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *string = length < 0 ? NULL : arena_alloc(arena, (size_t)length + 1);
    if (!string)
        return "";
    va_start(arguments, format);
    vsnprintf(string, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return string;
}

const char *arena_take(struct arena *arena, struct text *text) {
    const char *string = arena_copy(arena, text_string(text));
    arena->failed |= text->failed;
    text_free(text);
    return string;
}

const char *path_join(struct arena *arena, const char *directory, const char *name) {
    return arena_format(arena, "%s%s%s", directory, ends_with(directory, "/") ? "" : "/", name);
}

const char *path_parent(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    bool is_drive = path[0] && path[1] == ':' && !path[2];
    return !slash ? (is_drive ? path : ".") : slash == path ? "/" : arena_slice(arena, path, slash - path);
}

void list_add(struct arena *arena, struct list *list, const void *item) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 4;
        void **items = arena_alloc(arena, capacity * sizeof *items);
        if (!items)
            return;
        for (size_t i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = (void *)item;
}

bool list_has_string(const struct list *list, const char *string) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], string) == 0)
            return true;
    return false;
}

struct list split(struct arena *arena, const char *string, const char *separators) {
    struct list pieces = {0};
    while (string && *string) {
        size_t length = strcspn(string, separators);
        if (length)
            list_add(arena, &pieces, arena_slice(arena, string, length));
        string += length ? length : 1;
    }
    return pieces;
}

uint64_t hash_string(const char *string) {
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *string; string++)
        hash = (hash ^ (unsigned char)*string) * 0x100000001b3;
    return hash;
}

static const char **slot_for(const struct set *set, const char *string) {
    size_t i = hash_string(string) % set->capacity;
    while (set->slots[i] && strcmp(set->slots[i], string) != 0)
        i = (i + 1) % set->capacity;
    return &set->slots[i];
}

bool set_has(const struct set *set, const char *string) {
    return set->capacity && *slot_for(set, string);
}

bool set_add(struct arena *arena, struct set *set, const char *string) {
    if (set_has(set, string))
        return false;
    if (2 * set->count >= set->capacity) {
        struct set larger = {.count = set->count, .capacity = 2 * set->capacity + 31};
        larger.slots = arena_alloc(arena, larger.capacity * sizeof *larger.slots);
        if (!larger.slots)
            return false;
        for (size_t i = 0; i < set->capacity; i++)
            if (set->slots[i])
                *slot_for(&larger, set->slots[i]) = set->slots[i];
        *set = larger;
    }
    *slot_for(set, string) = string;
    set->count++;
    return true;
}
