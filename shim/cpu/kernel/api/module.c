#include "cpu/kernel/api/module.h"

#include "cpu/kernel/unpack.h"
#include "cpu/module.h"

#include <stdlib.h>
#include <string.h>

enum { STORAGE_ALIGNMENT = 256 };

static void publish(void *module) {
    registry_add(module, HANDLE_MODULE, module, module);
}

struct module *module_create(const void *wrapper) {
    struct module *module = malloc(sizeof *module);
    if (!module)
        return NULL;
    *module = (struct module){.wrapper = wrapper, .references = 1, .mutex = OS_LOCK_INITIALIZER};
    if (module_attempt(module, publish, module, NULL) == cudaSuccess)
        return module;
    free(module);
    return NULL;
}

void module_release(struct module *module) {
    if (--module->references)
        return;
    for (struct kernel *kernel = module->kernels; kernel; kernel = kernel->next) {
        tiers_free(&kernel->tiers);
        pool_empty(&kernel->pool);
    }
    for (size_t i = 0; i < LENGTH(module->storage); i++) {
        if (module->storage[i].allocation)
            runtime_remove_region(module->storage[i].region.base);
        free(module->storage[i].allocation);
    }
    pool_empty(&module->ptx.pool);
    pool_empty(&module->pool);
    free(module);
}

bool module_close(const void *handle) {
    struct module *module = registry_find(HANDLE_MODULE, handle);
    if (!module)
        return false;
    bool closed = registry_withdraw(module);
    module->references -= closed;
    module_release(module);
    return closed;
}

cudaError_t report_problem(const struct problem *problem, const char *subject) {
    static const cudaError_t errors[] = {[PROBLEM_INVALID] = cudaErrorInvalidPtx,
                                         [PROBLEM_UNSUPPORTED] = cudaErrorNotSupported,
                                         [PROBLEM_NO_PTX] = cudaErrorNoKernelImageForDevice,
                                         [PROBLEM_NO_MEMORY] = cudaErrorMemoryAllocation};
    if (subject && problem->kind != PROBLEM_NO_MEMORY)
        cpu_report(problem->kind == PROBLEM_NO_PTX ? CPU_REPORT_KERNEL_NO_PTX : CPU_REPORT_KERNEL_UNSUPPORTED,
                   subject, "%s", problem->text);
    return errors[problem->kind];
}

cudaError_t module_attempt(struct module *module, void (*stage)(void *), void *context, const char *subject) {
    struct problem problem;
    os_acquire(&module->mutex);
    bool done = attempt(stage, context, &problem);
    os_release(&module->mutex);
    return done ? cudaSuccess : report_problem(&problem, subject);
}

void module_add_container(struct module *module, struct fatbin_range entries) {
    struct fatbin_entry entry;
    if (choose_ptx(entries, &entry))
        ptx_add_text(&module->ptx, (const char *)unpack(&module->ptx.pool, &entry).data);
    else if (!module->without_ptx.size)
        module->without_ptx = entries;
}

static void index_wrapper(void *context) {
    struct module *module = context;
    struct fatbin_range entries;
    enum fatbin_step step;
    for (size_t position = 0;
         (step = fatbin_wrapper_next(module->wrapper, &position, &entries)) != FATBIN_END;) {
        if (step == FATBIN_DAMAGED)
            give_up(PROBLEM_INVALID, "the fat binary is damaged");
        module_add_container(module, entries);
    }
    if (!module->ptx.unit_count)
        give_up_without_ptx(module->without_ptx);
}

static void index_module(struct module *module) {
    if (!module->problem.kind && !attempt(index_wrapper, module, &module->problem)) {
        pool_empty(&module->ptx.pool);
        module->ptx = (struct ptx_module){0};
    }
    enum problem_kind kind = module->problem.kind;
    if (kind == PROBLEM_NO_MEMORY) /* worth another try */
        module->problem.kind = PROBLEM_NONE;
    if (kind)
        give_up(kind, "%s", module->problem.text);
    module->indexed = true;
}

static bool is_stored(const struct module *module, const struct symbol *symbol, bool managed) {
    return symbol_is_device_variable(symbol) && symbol->managed == managed &&
           ptx_is_chosen(&module->ptx, symbol);
}

/* Gives the variables addresses from `base` on, and returns their size. */
static uint64_t arrange(struct module *module, bool managed, uint64_t base) {
    uint64_t size = 0;
    for (size_t i = 0; i < module->ptx.symbol_count; i++) {
        struct symbol *symbol = module->ptx.symbols[i];
        if (!is_stored(module, symbol, managed))
            continue;
        size = round_up(size, larger(symbol->alignment, 16));
        symbol->address = base + size;
        if ((size += larger(symbol->bytes, 1)) > MAX_VARIABLE_BYTES)
            give_up(PROBLEM_NO_MEMORY, "out of memory");
    }
    return round_up(size, STORAGE_ALIGNMENT);
}

static void allocate_storage(struct module *module, bool managed) {
    uint64_t size = arrange(module, managed, 0);
    if (!size)
        return;
    char *allocation = calloc(size + MAX_ALIGNMENT, 1);
    struct region region = {.size = size, .type = managed ? cudaMemoryTypeManaged : cudaMemoryTypeDevice};
    if (allocation)
        region.base = allocation + -(uintptr_t)allocation % MAX_ALIGNMENT;
    if (!allocation || runtime_add_region(region)) {
        free(allocation);
        give_up(PROBLEM_NO_MEMORY, "out of memory");
    }
    module->storage[managed] = (struct storage){allocation, region};
    arrange(module, managed, (uintptr_t)region.base);
}

static void initialise_variables(struct module *module, bool managed) {
    for (size_t i = 0; i < module->ptx.symbol_count; i++) {
        const struct symbol *symbol = module->ptx.symbols[i];
        if (is_stored(module, symbol, managed))
            ptx_initialise(&module->ptx, symbol, (unsigned char *)(uintptr_t)symbol->address);
    }
}

static void create_variables(struct module *module) {
    for (int managed = 0; managed < 2; managed++)
        if (!module->storage[managed].allocation)
            allocate_storage(module, managed);
    for (int managed = 0; managed < 2; managed++)
        initialise_variables(module, managed);
    for (size_t i = 0; i < module->ptx.symbol_count; i++)
        if (module->ptx.symbols[i]->kind == SYMBOL_CONSTANT &&
            is_stored(module, module->ptx.symbols[i], false))
            module->constant_bytes += module->ptx.symbols[i]->bytes;
    module->initialised = true;
}

/* A reset is noticed only here, when the host may have written to managed variables since. So they are kept.
 */
void module_open(struct module *module) {
    if (!module->indexed)
        index_module(module);
    unsigned resets = runtime_reset_count();
    if (!module->initialised) {
        create_variables(module);
    } else if (module->resets != resets && module->storage[false].allocation) {
        memset(module->storage[false].region.base, 0, module->storage[false].region.size);
        initialise_variables(module, false);
    }
    module->resets = resets;
}

struct kernel *module_add_kernel(struct module *module, const char *name) {
    struct kernel *kernel = pool_array(&module->pool, 1, sizeof *kernel);
    *kernel = (struct kernel){
        .module = module, .name = name, .max_dynamic_shared = -1, .carveout = -1, .next = module->kernels};
    registry_add(module, HANDLE_KERNEL, kernel, kernel);
    return module->kernels = kernel;
}
