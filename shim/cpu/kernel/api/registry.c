/* Finds what the program means by an address, so that no handle is ever trusted. */
#include "cpu/kernel/api/module.h"

#include <stdlib.h>

static os_lock mutex = OS_LOCK_INITIALIZER;
static struct handle *first_buckets[256], **buckets = first_buckets;
static size_t bucket_count = LENGTH(first_buckets), handle_count;

static void lock(void) {
    os_acquire(&mutex);
}

static void unlock(void) {
    os_release(&mutex);
}

__attribute__((constructor)) static void survive_forks(void) {
    os_on_fork(lock, unlock, unlock);
}

static struct handle **bucket_of(const void *address) {
    return &buckets[key_hash((struct key){.number = (uintptr_t)address}) & (bucket_count - 1)];
}

static void insert(struct handle *handle) {
    struct handle **bucket = bucket_of(handle->address);
    handle->next_in_bucket = *bucket;
    *bucket = handle;
}

/* Without memory the chains just get longer. */
static void grow(void) {
    struct handle **old = buckets, **grown = calloc(4 * bucket_count, sizeof *grown);
    if (!grown)
        return;
    size_t old_count = bucket_count;
    buckets = grown;
    bucket_count *= 4;
    for (size_t i = 0; i < old_count; i++)
        for (struct handle *next = old[i], *handle; (handle = next); insert(handle))
            next = handle->next_in_bucket;
    if (old != first_buckets)
        free(old);
}

void registry_add(struct module *module, enum handle_kind kind, const void *address, void *object) {
    struct handle *handle = pool_array(&module->pool, 1, sizeof *handle);
    lock();
    if (module->handles || kind == HANDLE_MODULE) { /* else it has just been withdrawn */
        *handle = (struct handle){address, kind, object, module, NULL, module->handles};
        module->handles = handle;
        if (++handle_count > bucket_count)
            grow();
        insert(handle);
    }
    unlock();
}

static struct handle *find(enum handle_kind kind, const void *address) {
    lock();
    struct handle *handle = *bucket_of(address);
    while (handle && (handle->address != address || handle->kind != kind))
        handle = handle->next_in_bucket;
    if (handle)
        handle->module->references++;
    unlock();
    return handle;
}

void *registry_find(enum handle_kind kind, const void *address) {
    struct handle *handle = find(kind, address);
    return handle ? handle->object : NULL;
}

struct module *registry_find_variable(const void *address, struct variable **variable) {
    struct handle *handle = find(HANDLE_VARIABLE, address);
    *variable = handle ? handle->object : NULL;
    return handle ? handle->module : NULL;
}

bool registry_withdraw(struct module *module) {
    lock();
    bool present = module->handles;
    for (struct handle *handle = module->handles; handle; handle = handle->next_of_module) {
        struct handle **link = bucket_of(handle->address);
        while (*link != handle)
            link = &(*link)->next_in_bucket;
        *link = handle->next_in_bucket;
        handle_count--;
    }
    module->handles = NULL;
    unlock();
    return present;
}
