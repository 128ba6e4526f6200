#include "os/processor.h"

#include <string.h>
#include <windows.h>

static bool read_value(const wchar_t *name, DWORD type, void *value, DWORD size) {
    return RegGetValueW(HKEY_LOCAL_MACHINE, L"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0", name, type,
                        NULL, value, &size) == ERROR_SUCCESS;
}

static size_t second_level_cache(void) {
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[512];
    DWORD size = sizeof parts;
    if (!GetLogicalProcessorInformation(parts, &size))
        return 0;
    for (size_t i = 0; i < size / sizeof *parts; i++)
        if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == 2)
            return parts[i].Cache.Size;
    return 0;
}

struct processor_facts os_processor_facts(void) {
    struct processor_facts facts = {.cache_bytes = second_level_cache()};
    DWORD megahertz;
    if (read_value(L"~MHz", RRF_RT_REG_DWORD, &megahertz, sizeof megahertz))
        facts.kilohertz = (size_t)megahertz * 1000;
    wchar_t name[sizeof facts.name];
    if (read_value(L"ProcessorNameString", RRF_RT_REG_SZ, name, sizeof name))
        WideCharToMultiByte(CP_UTF8, 0, name, -1, facts.name, sizeof facts.name - 1, NULL, NULL);
    for (size_t length = strlen(facts.name); length && facts.name[length - 1] == ' ';)
        facts.name[--length] = '\0';
    return facts;
}

int os_current_cpu(void) {
    PROCESSOR_NUMBER cpu;
    GetCurrentProcessorNumberEx(&cpu);
    return cpu.Group * 64 + cpu.Number;
}
