/* One status of cuInit has many causes. The state of the machine tells them apart. */
#include "select/arm.h"
#include "select/select.h"

#include <string.h>

enum {
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NOT_FOUND = 500,
    SYSTEM_NOT_READY = 802,
    DRIVER_MISMATCH = 803,
    COMPAT_NOT_SUPPORTED = 804,
};

static const char *nouveau_hint(const struct machine *machine) {
    return machine->has_nouveau ? " The nouveau driver, which has no CUDA, is loaded." : NULL;
}

const struct diagnostic *explain_missing_driver(struct arena *arena, const struct plan *plan) {
    const struct machine *machine = &plan->machine;
    const char *capabilities = machine->driver_capabilities;
    if (machine->in_container && machine->has_control_device && capabilities &&
        !strstr(capabilities, "compute") && !strstr(capabilities, "all"))
        return DIAGNOSE(arena, CODE_CONTAINER_WITHOUT_COMPUTE, .found = capabilities);
    if (machine->in_container && !machine->has_control_device && machine->pci != PCI_NO_NVIDIA)
        return DIAGNOSE(arena, CODE_CONTAINER_WITHOUT_GPU, .detail = "It has no driver (libcuda.so.1)");
    if (machine->in_wsl)
        return DIAGNOSE(arena, CODE_WSL_DRIVER_MISSING, 0);
    if (machine->is_tegra)
        return DIAGNOSE(arena, CODE_NO_DRIVER, .needed = oldest_jetson_linux_for(plan->request.cuda),
                        .detail =
                            " On a Jetson it is in nvidia-l4t-cuda; a desktop's driver does not work there.");
    if (machine->pci == PCI_NO_NVIDIA && !machine->has_control_device)
        return DIAGNOSE(arena, CODE_NO_GPU, 0);
    return DIAGNOSE(arena, CODE_NO_DRIVER, .needed = oldest_driver_for(plan->request.cuda, machine),
                    .detail = nouveau_hint(machine));
}

/* A list that starts with 0 shows the first GPU whatever follows, unless an entry is repeated. */
static bool list_hides_all(const char *visible_devices, int status) {
    return visible_devices && strcmp(visible_devices, "0") != 0 &&
           (status == INVALID_DEVICE || !starts_with(visible_devices, "0,"));
}

static enum code cause_in_status(const struct machine *machine, int status, struct details *details) {
    if (status == NOT_INITIALIZED) {
        details->detail = "the likely reason why cuInit gave 3";
        return CODE_FORK_AFTER_INIT;
    }
    if (status == OUT_OF_MEMORY) {
        details->detail = machine->has_asan ? "AddressSanitizer's shadow gap is probably in the way"
                          : machine->limits_address_space
                              ? "ulimit -v is set, and is probably too low"
                              : "AddressSanitizer or ulimit -v is the usual cause";
        details->other = machine->has_asan ? "export ASAN_OPTIONS=protect_shadow_gap=0"
                         : machine->limits_address_space
                             ? "ulimit -v unlimited"
                             : "ulimit -v unlimited; export ASAN_OPTIONS=protect_shadow_gap=0";
        return CODE_ADDRESS_SPACE;
    }
    if (status == SYSTEM_NOT_READY)
        return CODE_FABRIC_MANAGER_MISSING;
    if (status == NOT_FOUND && machine->in_wsl && !machine->has_wsl_dxgdmal)
        return CODE_WSL_CONTAINER_INCOMPLETE;
    return CODE_COUNT;
}

static enum code cause_in_machine(const struct machine *machine, const struct candidate *driver, int status,
                                  struct details *details) {
    bool differs =
        machine->kernel_driver && driver->release && strcmp(machine->kernel_driver, driver->release) != 0;
    bool finds_none = status == NO_DEVICE || status == INVALID_DEVICE;
    if (driver->is_compat && (status == COMPAT_NOT_SUPPORTED || status == DRIVER_MISMATCH))
        return CODE_FORWARD_COMPATIBILITY_UNSUPPORTED;
    if (differs && !driver->is_compat)
        return CODE_DRIVER_MISMATCH;
    if (status == COMPAT_NOT_SUPPORTED || status == DRIVER_MISMATCH)
        return status == DRIVER_MISMATCH ? CODE_DRIVER_MISMATCH : CODE_FORWARD_COMPATIBILITY_UNSUPPORTED;
    if (machine->denied_device) {
        details->path = machine->denied_device;
        return machine->denied_by_cgroup ? CODE_CONTAINER_LOST_GPU : CODE_DEVICE_PERMISSION;
    }
    if (finds_none && list_hides_all(machine->visible_devices, status)) {
        details->found = machine->visible_devices;
        return CODE_GPUS_HIDDEN;
    }
    if (machine->in_wsl && !strstr(driver->file.path, "/wsl/") && !machine->in_container)
        return CODE_WSL_LINUX_DRIVER;
    bool uses_kernel_module = !machine->in_wsl && !machine->is_tegra && !machine->is_windows;
    if (uses_kernel_module && machine->has_control_device && !machine->has_uvm && !finds_none)
        return CODE_UVM_MISSING;
    if (uses_kernel_module && !machine->has_control_device && machine->in_container && finds_none) {
        details->detail = "It has a driver library but no /dev/nvidiactl";
        return CODE_CONTAINER_WITHOUT_GPU;
    }
    details->detail = nouveau_hint(machine);
    if (uses_kernel_module && !machine->has_control_device && !machine->kernel_driver && finds_none)
        return CODE_KERNEL_MODULE_MISSING;
    return finds_none ? CODE_NO_DEVICE : CODE_DRIVER_FAILED;
}

const struct diagnostic *explain_failed_driver(struct arena *arena, const struct plan *plan,
                                               const struct candidate *driver) {
    int status = driver->start.status ? driver->start.status : driver->load.status;
    const char *name = abi_status_name(LIBRARY_DRIVER, abi_newest(LIBRARY_DRIVER), status);
    struct details details = {
        .path = driver->file.path,
        .version = driver->release,
        .found = plan->machine.kernel_driver,
        .status = arena_format(arena, "%d%s%s", status, name ? ", " : "", name ? name : ""),
    };
    enum code code = cause_in_status(&plan->machine, status, &details);
    if (code == CODE_COUNT)
        code = cause_in_machine(&plan->machine, driver, status, &details);
    return diagnose(arena, code, details);
}
