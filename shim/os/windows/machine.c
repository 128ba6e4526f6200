#include "os/machine.h"

#include "os/process.h"
#include "os/windows/wide.h"

#include <string.h>

void os_glance_at_machine(struct plan *plan) {
    plan->machine.is_windows = true;
}

/* The list also holds devices that were once there, so only "none" is certain. */
static void look_at_pci(struct machine *machine) {
    HKEY devices = NULL;
    if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, L"SYSTEM\\CurrentControlSet\\Enum\\PCI", 0, KEY_ENUMERATE_SUB_KEYS,
                      &devices) != ERROR_SUCCESS)
        return;
    wchar_t name[256];
    for (DWORD i = 0;
         machine->pci != PCI_NVIDIA && RegEnumKeyW(devices, i, name, COUNT_OF(name)) == ERROR_SUCCESS; i++)
        machine->pci = _wcsnicmp(name, L"VEN_10DE", wcslen(L"VEN_10DE")) == 0 ? PCI_NVIDIA : PCI_NO_NVIDIA;
    RegCloseKey(devices);
}

void os_examine_machine(struct plan *plan) {
    struct machine *machine = &plan->machine;
    if (machine->is_examined)
        return;
    machine->is_examined = true;
    machine->visible_devices = os_variable("CUDA_VISIBLE_DEVICES");
    if (!*plan->settings.root)
        look_at_pci(machine);
}
