#include "cpu/kernel/support.h"

#include "os/per_thread.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct attempt {
    jmp_buf escape;
    struct problem *problem;
    struct attempt *outer;
};

OS_PER_THREAD(struct attempt *, innermost)

bool attempt(void (*stage)(void *context), void *context, struct problem *problem) {
    struct attempt this = {.problem = problem, .outer = *innermost()};
    *innermost() = &this;
    if (setjmp(this.escape)) {
        *innermost() = this.outer;
        return false;
    }
    stage(context);
    *innermost() = this.outer;
    return true;
}

void give_up(enum problem_kind kind, const char *format, ...) {
    struct problem *problem = (*innermost())->problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    for (char *at = problem->text; *at; at++) /* it quotes the input, and ends on a terminal */
        if (*at < ' ' || *at > '~')
            *at = ' ';
    problem->kind = kind;
    longjmp((*innermost())->escape, 1);
}

struct allocation {
    struct allocation *older;
    max_align_t bytes[];
};

void *pool_array(struct pool *pool, size_t count, size_t size) {
    struct allocation *allocation = NULL;
    if (count <= PTRDIFF_MAX / 2 / size)
        allocation = calloc(1, sizeof *allocation + count * size);
    if (!allocation)
        give_up(PROBLEM_NO_MEMORY, "out of memory");
    allocation->older = pool->newest;
    pool->newest = allocation;
    return allocation->bytes;
}

char *pool_string(struct pool *pool, const char *text, size_t length) {
    return memcpy(pool_array(pool, length + 1, 1), text, length);
}

void *pool_copy(struct pool *pool, const void *items, size_t count, size_t size) {
    void *copy = pool_array(pool, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

/* The capacity is implied: the count rounded up to a power of two, and at least the first capacity. */
void *pool_make_room(struct pool *pool, void *items, size_t count, size_t size) {
    enum { FIRST_CAPACITY = 8 };
    if (!count)
        return pool_array(pool, FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return items;
    return memcpy(pool_array(pool, 2 * count, size), items, count * size);
}

void pool_empty(struct pool *pool) {
    for (struct allocation *next = pool->newest, *this; (this = next); free(this))
        next = this->older;
    pool->newest = NULL;
}

struct table_entry {
    struct key key;
    void *value;
};

uint64_t key_hash(struct key key) {
    uint64_t hash = (key.number ^ key.number >> 32 ^ 0xCBF29CE484222325) * 0x9E3779B97F4A7C15;
    for (size_t i = 0; i < key.length; i++)
        hash = (hash ^ (unsigned char)key.text[i]) * 0x100000001B3;
    hash = (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9;
    return hash ^ hash >> 32;
}

static struct table_entry *entry_for(const struct table *table, struct key key) {
    for (size_t index = key_hash(key);; index++) {
        struct table_entry *entry = &table->entries[index & (table->capacity - 1)];
        if (!entry->value || (entry->key.number == key.number && entry->key.length == key.length &&
                              (!key.length || memcmp(entry->key.text, key.text, key.length) == 0)))
            return entry;
    }
}

void *table_find(const struct table *table, struct key key) {
    return table->capacity ? entry_for(table, key)->value : NULL;
}

void **table_place(struct pool *pool, struct table *table, struct key key) {
    if (2 * table->count >= table->capacity) {
        struct table grown = {.count = table->count, .capacity = larger(16, 2 * table->capacity)};
        grown.entries = pool_array(pool, grown.capacity, sizeof *grown.entries);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->entries[i].value)
                *entry_for(&grown, table->entries[i].key) = table->entries[i];
        *table = grown;
    }
    struct table_entry *entry = entry_for(table, key);
    if (!entry->value) {
        entry->key = key;
        table->count++;
    }
    return &entry->value;
}
