#include "bind/registration.h"

#include "binary/fatbin.h"
#include "bind/log.h"
#include "os/per_thread.h"
#include "os/threads.h"
#include "os/workers.h"
#include "select/kernels.h"

#include <stdlib.h>
#include <string.h>

/* A replaying thread that makes no progress for this long is taken to wait for the loader's lock, which the
 * thread that waits for it may hold. */
enum { STALL_NANOSECONDS = 2000000000 };

struct registered {
    void *wrapper; /* first, as in the runtime's own handles */
    void **handle; /* the runtime's, once it has one */
    struct registration_call *calls;
    size_t count, capacity, replayed;
    bool is_opened, has_kernels, lacks_end, is_claimed, is_closed;
    int users; /* the program until it closes the module, and each thread whose replay has got this far */
    struct registered *next, *previous;
};

/* Never held across a call into the runtime. */
static os_lock lock = OS_LOCK_INITIALIZER;
static struct registered modules = {.next = &modules, .previous = &modules};
static struct registered lost; /* stands for a module that there was no memory for */
static void *runtime;
static unsigned long progress;
static _Atomic bool unsettled;
OS_PER_THREAD(bool, replaying)

typedef void *registration_function(void *, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                                    uintptr_t, uintptr_t, uintptr_t);

void registration_before_fork(void) {
    os_acquire(&lock);
}

void registration_after_fork(bool in_child) {
    for (struct registered *module = modules.next; in_child && module != &modules; module = module->next)
        module->is_claimed = false;
    os_release(&lock);
}

static bool is_pending(const struct registered *module) {
    return !module->is_closed && (!module->is_opened || module->replayed < module->count);
}

static void let_go(struct registered *module) {
    if (--module->users > 0)
        return;
    module->previous->next = module->next;
    module->next->previous = module->previous;
    free(module->calls);
    free(module);
}

/* Entered and left with the lock held. A runtime without one of the functions has no use for the call. */
static void replay(struct registered *module) {
    void *library = runtime;
    const char *name = NULL;
    registration_function *function = NULL;
    bool outer = *replaying();
    module->is_claimed = *replaying() = true;
    while (is_pending(module)) {
        bool opening = !module->is_opened;
        struct registration_call call = opening ? (struct registration_call){"__cudaRegisterFatBinary", {0}}
                                                : module->calls[module->replayed++];
        void *first = opening ? module->wrapper : module->handle, *result = NULL;
        const uintptr_t *a = call.arguments;
        module->is_opened = true;
        os_release(&lock);
        if (call.function != name)
            function = os_symbol(library, name = call.function);
        if (function && first)
            result = function(first, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
        os_acquire(&lock);
        module->handle = opening ? result : module->handle;
        progress++;
    }
    free(module->calls);
    module->calls = NULL;
    module->count = module->capacity = module->replayed = 0;
    module->is_claimed = false;
    *replaying() = outer;
}

/* With the lock held. False: whoever claimed it is stuck. */
static bool wait_for(const struct registered *module) {
    /* By the clock: on Windows the shortest sleep is 16 ms. */
    for (int64_t idle = 0; module->is_claimed && idle < STALL_NANOSECONDS && !*replaying();) {
        int64_t start = os_steady_nanoseconds();
        unsigned long before = progress;
        os_release(&lock);
        os_sleep_a_millisecond();
        os_acquire(&lock);
        idle = progress == before ? idle + os_steady_nanoseconds() - start : 0;
    }
    return !module->is_claimed;
}

void *registration_open(void *wrapper, int caller) {
    struct registered *module = calloc(1, sizeof *module);
    if (!module) {
        log_problem(CODE_OUT_OF_MEMORY, (struct details){0});
        return &lost;
    }
    module->wrapper = wrapper;
    module->users = 1;
    module->lacks_end = caller == 1000;
    os_acquire(&lock);
    module->next = &modules;
    module->previous = modules.previous;
    modules.previous = modules.previous->next = module;
    unsettled |= module->lacks_end;
    os_release(&lock);
    return module;
}

static bool append(struct registered *module, struct registration_call call) {
    if (module->count == module->capacity) {
        struct registration_call *calls = realloc(module->calls, (2 * module->capacity + 4) * sizeof *calls);
        if (!calls)
            return false;
        module->calls = calls;
        module->capacity = 2 * module->capacity + 4;
    }
    module->calls[module->count++] = call;
    return true;
}

void registration_record(void *handle, struct registration_call call) {
    struct registered *module = handle;
    if (!module || module == &lost)
        return;
    os_acquire(&lock);
    bool recorded = append(module, call);
    module->has_kernels |= strcmp(call.function, "__cudaRegisterFunction") == 0;
    /* The constructor may go on to launch a kernel through a slot that is long bound. */
    if (runtime && wait_for(module))
        replay(module);
    os_release(&lock);
    if (!recorded)
        log_problem(CODE_OUT_OF_MEMORY, (struct details){0});
}

static const struct registration_call end_call = {"__cudaRegisterFatBinaryEnd", {0}};

void registration_end(void *module) {
    registration_record(module, end_call);
}

void registration_close(void *handle) {
    struct registered *module = handle;
    if (!module || module == &lost)
        return;
    os_acquire(&lock);
    module->is_closed = true;
    bool released = wait_for(module);
    void *library = runtime, **theirs = released ? module->handle : NULL;
    let_go(module);
    os_release(&lock);
    void (*unregister)(void **) = theirs ? os_symbol(library, "__cudaUnregisterFatBinary") : NULL;
    if (unregister)
        unregister(theirs);
}

bool registration_replay(void *library) {
    bool complete = true;
    os_acquire(&lock);
    runtime = library;
    unsettled = false;
    for (struct registered *module = modules.next, *next; module != &modules; module = next) {
        module->users++;
        if (module->lacks_end)
            module->lacks_end = !append(module, end_call);
        if (!wait_for(module))
            complete = false;
        else if (is_pending(module))
            replay(module);
        next = module->next;
        let_go(module);
    }
    os_release(&lock);
    return complete;
}

void registration_settle(void) {
    if (!unsettled)
        return;
    os_acquire(&lock);
    void *library = runtime;
    os_release(&lock);
    if (library)
        registration_replay(library);
}

char registration_init_module(void *handle) {
    const struct registered *module = handle;
    registration_settle();
    os_acquire(&lock);
    void *library = runtime, **theirs = module ? module->handle : NULL;
    os_release(&lock);
    char (*init)(void **) = theirs ? os_symbol(library, "__cudaInitModule") : NULL;
    return (char)(init ? init(theirs) : 0);
}

static void add_needs(struct kernel_needs *needs, const void *wrapper, const struct list *gpus) {
    struct device_code code = {0};
    struct fatbin_range entries;
    size_t position = 0;
    while (fatbin_wrapper_next(wrapper, &position, &entries) == FATBIN_FOUND)
        device_code_add(&code, entries);
    needs->lacks_ptx |= code.cubin_count && !code.ptx_count;
    for (size_t i = 0; i < gpus->count; i++) {
        struct version compiler = {0};
        if (device_code_runs_on(&code, ((const struct gpu *)gpus->items[i])->capability, &compiler) &&
            version_compare(compiler, needs->compiler) > 0)
            needs->compiler = compiler;
    }
}

struct kernel_needs registration_kernel_needs(const struct list *gpus) {
    struct kernel_needs needs = {0};
    os_acquire(&lock);
    for (const struct registered *module = modules.next; module != &modules; module = module->next)
        if (module->has_kernels && !module->is_closed && module->wrapper &&
            fatbin_is_wrapper(module->wrapper))
            add_needs(&needs, module->wrapper, gpus);
    os_release(&lock);
    return needs;
}
