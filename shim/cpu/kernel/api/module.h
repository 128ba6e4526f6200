/* Modules and their kernels and variables, whether nvcc's code registered them or the program loaded them.
 * A module is unpacked at its first use, and a kernel is translated at its own. */
#ifndef CUDASHIM_CPU_KERNEL_API_MODULE_H
#define CUDASHIM_CPU_KERNEL_API_MODULE_H

#include "binary/fatbin.h"
#include "cpu/kernel/jit/tiers.h"
#include "cpu/kernel/ptx/module.h"
#include "cpu/runtime/runtime.h"
#include "os/threads.h"

/* The program names things by addresses: of its own functions and variables, or of ours as handles. */
enum handle_kind { HANDLE_MODULE, HANDLE_KERNEL, HANDLE_VARIABLE };

struct handle {
    const void *address;
    enum handle_kind kind;
    void *object;
    struct module *module;
    struct handle *next_in_bucket, *next_of_module;
};

struct kernel {
    struct module *module;
    const char *name;
    struct symbol *symbol; /* NULL until its signature is known */
    struct signature signature;
    struct program program;
    const struct steps *steps;               /* NULL until it is translated */
    struct problem *problem;                 /* why it never will be */
    atomic_int max_dynamic_shared, carveout; /* -1 until set */
    struct tiers tiers;
    struct pool pool;
    struct kernel *next;
};

struct variable {
    const char *name;
    size_t bytes;
    void **managed_pointer; /* the program's, for a managed variable */
    struct variable *next;
};

struct storage {
    void *allocation;
    struct region region;
};

struct module {
    const void *wrapper; /* NULL if the program loaded it. First, as in cudart's handle. */
    atomic_size_t references;
    struct handle *handles; /* under the registry's lock; the rest is under the mutex */
    os_lock mutex;
    struct pool pool;
    struct ptx_module ptx;
    bool indexed, initialised;
    struct problem problem;          /* why it cannot be indexed */
    struct fatbin_range without_ptx; /* a container that has none */
    struct storage storage[2];       /* of device and of managed variables */
    uint64_t constant_bytes;
    unsigned resets;
    struct kernel *kernels;
    struct variable *variables;
};

/* registry.c. A handle that is found has its module retained. */
void registry_add(struct module *module, enum handle_kind kind, const void *address,
                  void *object); /* may give up */
void *registry_find(enum handle_kind kind, const void *address);
struct module *registry_find_variable(const void *address, struct variable **variable);
/* The error for a kernel or variable that is unknown: `otherwise`, unless there was no memory to register
 * one. */
cudaError_t unless_lost(cudaError_t otherwise);
bool registry_withdraw(struct module *module); /* false if another thread was first */

/* module.c */
struct module *module_create(const void *wrapper); /* NULL: out of memory */
void module_release(struct module *module);
bool module_close(const void *handle);

/* Runs a stage with the module locked. A problem is reported under the subject, if there is one. */
cudaError_t module_attempt(struct module *module, void (*stage)(void *), void *context, const char *subject);
cudaError_t report_problem(const struct problem *problem, const char *subject);

/* For such stages: */
void module_add_container(struct module *module, struct fatbin_range entries);
void module_open(struct module *module); /* afterwards its variables have addresses and values */
struct kernel *module_add_kernel(struct module *module, const char *name);

/* kernel.c. Both open the module. A kernel can be described even if it cannot run. */
cudaError_t kernel_describe(struct kernel *kernel);
cudaError_t kernel_prepare(struct kernel *kernel);

/* attributes.c, for a described kernel */
uint32_t kernel_max_threads(const struct kernel *kernel);
uint32_t kernel_max_dynamic_shared(const struct kernel *kernel);
uint32_t kernel_blocks_per_processor(const struct kernel *kernel, uint64_t threads, uint64_t dynamic_shared);

#endif
