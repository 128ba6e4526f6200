#include "os/machine.h"

#include "os/files.h"
#include "os/modules.h"
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *rooted(struct plan *plan, const char *path) {
    return arena_format(&plan->arena, "%s%s", plan->settings.root, path);
}

static bool exists(struct plan *plan, const char *path) {
    return os_exists(rooted(plan, path));
}

static const char *content(struct plan *plan, const char *path, size_t limit) {
    const char *text = os_read_file(&plan->arena, rooted(plan, path), limit, NULL);
    return text ? text : "";
}

/* "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build ..." */
static const char *kernel_driver_version(struct plan *plan) {
    const char *text = content(plan, "/proc/driver/nvidia/version", 512);
    struct list words = split(&plan->arena, arena_slice(&plan->arena, text, strcspn(text, "\n")), " \t\r");
    for (size_t i = 0; i < words.count; i++) {
        struct version version = version_parse(words.items[i]);
        if (version.parts >= 2 && version.major >= 100)
            return words.items[i];
    }
    return NULL;
}

void os_glance_at_machine(struct plan *plan) {
    plan->machine.kernel_driver = kernel_driver_version(plan);
    plan->machine.is_tegra = exists(plan, "/etc/nv_tegra_release") || exists(plan, "/dev/nvmap");
}

static void look_at_pci(struct plan *plan) {
    struct list devices = os_list_directory(&plan->arena, rooted(plan, "/sys/bus/pci/devices"), "*");
    plan->machine.pci = devices.count ? PCI_NO_NVIDIA : PCI_UNKNOWN;
    for (size_t i = 0; i < devices.count && plan->machine.pci != PCI_NVIDIA; i++) {
        const char *path =
            arena_format(&plan->arena, "/sys/bus/pci/devices/%s/vendor", (char *)devices.items[i]);
        if (starts_with(content(plan, path, 16), "0x10de"))
            plan->machine.pci = PCI_NVIDIA;
    }
}

static int try_device(const char *path) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return errno;
    close(descriptor);
    return 0;
}

static void try_devices(struct plan *plan) {
    static const char *const devices[] = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvmap", "/dev/dxg",
                                          "/dev/nvidia0"};
    for (size_t i = 0; i < COUNT_OF(devices) && !plan->machine.denied_device; i++) {
        int error = try_device(rooted(plan, devices[i]));
        /* A job scheduler blocks the GPUs of other jobs in just this way. */
        if (error == EACCES || (error == EPERM && strcmp(devices[i], "/dev/nvidia0") != 0)) {
            plan->machine.denied_device = devices[i];
            plan->machine.denied_by_cgroup = error == EPERM;
        }
    }
}

void os_examine_machine(struct plan *plan) {
    struct machine *machine = &plan->machine;
    if (machine->is_examined)
        return;
    const char *modules = content(plan, "/proc/modules", 64 << 10);
    machine->is_examined = true;
    machine->in_container = exists(plan, "/.dockerenv") || exists(plan, "/run/.containerenv") ||
                            exists(plan, "/.singularity.d") || exists(plan, "/run/secrets/kubernetes.io");
    machine->in_wsl = exists(plan, "/dev/dxg") || exists(plan, "/usr/lib/wsl") ||
                      strcasestr(content(plan, "/proc/version", 512), "microsoft") ||
                      strcasestr(content(plan, "/proc/sys/kernel/osrelease", 512), "microsoft");
    machine->has_wsl_dxgdmal = exists(plan, "/usr/lib/wsl/lib/libnvdxgdmal.so.1");
    machine->has_nouveau = strstr(modules, "nouveau ");
    machine->has_control_device = exists(plan, "/dev/nvidiactl");
    machine->has_uvm = exists(plan, "/dev/nvidia-uvm");
    machine->visible_devices = arena_copy(&plan->arena, os_variable("CUDA_VISIBLE_DEVICES"));
    machine->driver_capabilities = arena_copy(&plan->arena, os_variable("NVIDIA_DRIVER_CAPABILITIES"));
    struct rlimit limit;
    machine->limits_address_space = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    for (size_t i = 0; i < plan->modules.count; i++)
        machine->has_asan |= strstr(((const struct module *)plan->modules.items[i])->soname, "asan") != NULL;
    look_at_pci(plan);
    try_devices(plan);
}
