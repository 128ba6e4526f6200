/* What nvcc's generated code calls to announce a module. None of it reads the fat binary. These calls cannot
 * fail, so whatever could not be recorded is unknown to the later call that names it. */
#include "cpu/kernel/api/module.h"

#include <string.h>

struct announcement {
    struct module *module;
    const void *address;
    struct variable variable;
};

static _Atomic bool has_lost_one;

cudaError_t unless_lost(cudaError_t otherwise) {
    return has_lost_one ? cudaErrorMemoryAllocation : otherwise;
}

static void announce(void **handle, void (*stage)(void *), struct announcement announcement) {
    if (!announcement.variable.name || !(announcement.module = registry_find(HANDLE_MODULE, handle)))
        return;
    if (module_attempt(announcement.module, stage, &announcement, NULL) != cudaSuccess)
        has_lost_one = true;
    module_release(announcement.module);
}

/* A graph may keep a kernel after its library has been unloaded, and its name with it. */
static const char *own_name(const struct announcement *announcement) {
    return pool_string(&announcement->module->pool, announcement->variable.name,
                       strlen(announcement->variable.name));
}

static void add_kernel(void *context) {
    const struct announcement *announcement = context;
    struct kernel *kernel = module_add_kernel(announcement->module, own_name(announcement));
    registry_add(announcement->module, HANDLE_KERNEL, announcement->address, kernel);
}

static void add_variable(void *context) {
    const struct announcement *announcement = context;
    struct module *module = announcement->module;
    struct variable *variable = pool_copy(&module->pool, &announcement->variable, 1, sizeof *variable);
    variable->name = own_name(announcement);
    variable->next = module->variables;
    module->variables = variable;
    registry_add(module, HANDLE_VARIABLE, announcement->address, variable);
}

void **__cudaRegisterFatBinary(void *fatCubin) {
    struct module *module = module_create(fatCubin);
    if (!module)
        has_lost_one = true;
    return (void **)module;
}

void __cudaRegisterFatBinaryEnd(void **fatCubinHandle) {
    (void)fatCubinHandle;
}

void __cudaUnregisterFatBinary(void **fatCubinHandle) {
    module_close(fatCubinHandle);
}

void __cudaRegisterFunction(void **fatCubinHandle, const char *hostFun, char *deviceFun,
                            const char *deviceName, int thread_limit, uint3 *tid, uint3 *bid, dim3 *bDim,
                            dim3 *gDim, int *wSize) {
    (void)deviceFun, (void)thread_limit, (void)tid, (void)bid, (void)bDim, (void)gDim, (void)wSize;
    announce(fatCubinHandle, add_kernel,
             (struct announcement){.address = hostFun, .variable.name = deviceName});
}

void __cudaRegisterVar(void **fatCubinHandle, char *hostVar, char *deviceAddress, const char *deviceName,
                       int ext, size_t size, int constant, int global) {
    (void)deviceAddress, (void)ext, (void)constant, (void)global;
    announce(fatCubinHandle, add_variable,
             (struct announcement){.address = hostVar, .variable = {.name = deviceName, .bytes = size}});
}

void __cudaRegisterManagedVar(void **fatCubinHandle, void **hostVarPtrAddress, char *deviceAddress,
                              const char *deviceName, int ext, size_t size, int constant, int global) {
    (void)deviceAddress, (void)ext, (void)constant, (void)global;
    announce(fatCubinHandle, add_variable,
             (struct announcement){.address = hostVarPtrAddress,
                                   .variable = {deviceName, size, hostVarPtrAddress, NULL}});
}

static void open_module(void *module) {
    module_open(module);
}

/* The host's code uses these pointers unchecked, so without PTX they lead to zeros that no kernel sees. */
static void point_at_managed_variables(void *context) {
    struct module *module = context;
    for (struct variable *variable = module->variables; variable; variable = variable->next) {
        if (!variable->managed_pointer)
            continue;
        const struct symbol *symbol = ptx_find(&module->ptx, 0, variable->name, strlen(variable->name));
        if (module->initialised && symbol && symbol_is_device_variable(symbol))
            *variable->managed_pointer = (void *)(uintptr_t)symbol->address;
        else
            *variable->managed_pointer = pool_array(&module->pool, variable->bytes, 1);
        registry_add(module, HANDLE_VARIABLE, *variable->managed_pointer, variable);
        variable->managed_pointer = NULL;
    }
}

char __cudaInitModule(void **fatCubinHandle) {
    struct module *module = registry_find(HANDLE_MODULE, fatCubinHandle);
    if (!module)
        return false;
    cudaError_t opening = module_attempt(module, open_module, module, "a module with managed variables");
    cudaError_t pointing = module_attempt(module, point_at_managed_variables, module, NULL);
    module_release(module);
    return runtime_result(opening ? opening : pointing) == cudaSuccess;
}
