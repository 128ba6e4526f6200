#include "os/memory.h"

#include <stdint.h>
#include <windows.h>

enum { RESERVE_ATTEMPTS = 8 };

struct memory_facts os_memory_facts(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    if (!GlobalMemoryStatusEx(&status))
        return (struct memory_facts){SIZE_MAX, SIZE_MAX};
    size_t total = status.ullTotalPhys;
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL);
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_PROCESS_MEMORY)
        total = min(total, job.ProcessMemoryLimit);
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY)
        total = min(total, job.JobMemoryLimit);
    return (struct memory_facts){total, min(total, status.ullAvailPhys)};
}

void *os_map_pages(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

/* Windows gives large pages only to privileged processes, and only when memory is allocated. */
void os_prefer_huge_pages(void *base, size_t size) {
    (void)base, (void)size;
}

bool os_range_is_mapped(const void *base, size_t size) {
    MEMORY_BASIC_INFORMATION region;
    for (const char *next = base, *end = next + size; next < end;
         next = (char *)region.BaseAddress + region.RegionSize)
        if (!VirtualQuery(next, &region, sizeof region) || region.State != MEM_COMMIT)
            return false;
    return true;
}

static bool reserve_at(char *base, size_t size) {
    return !size || VirtualAlloc(base, size, MEM_RESERVE, PAGE_NOACCESS);
}

/* A view can only go where nothing is reserved, so for a moment its addresses are free for any thread to
 * take. Reservations lie at the top of the address space, where others do not look. */
void *os_reserve_addresses(void *wish, size_t size, size_t alignment) {
    if (wish && (uintptr_t)wish % alignment == 0 && reserve_at(wish, size))
        return wish;
    for (int attempt = 0; attempt < RESERVE_ATTEMPTS && size <= SIZE_MAX - alignment; attempt++) {
        char *wide = VirtualAlloc(NULL, size + alignment, MEM_RESERVE | MEM_TOP_DOWN, PAGE_NOACCESS);
        if (!wide)
            break;
        VirtualFree(wide, 0, MEM_RELEASE);
        char *aligned = wide + -(uintptr_t)wide % alignment;
        if (reserve_at(aligned, size))
            return aligned;
    }
    return NULL;
}

/* Windows frees only whole reservations, so what lies on either side is reserved anew. */
void os_release_addresses(void *base, size_t size) {
    MEMORY_BASIC_INFORMATION region;
    for (char *next = base, *end = next + size; next < end && VirtualQuery(next, &region, sizeof region);) {
        char *first = region.AllocationBase, *last = next + region.RegionSize;
        if (region.State == MEM_RESERVE && region.AllocationProtect == PAGE_NOACCESS &&
            VirtualFree(first, 0, MEM_RELEASE)) {
            reserve_at(first, next - first);
            reserve_at(end, last > end ? last - end : 0);
        }
        next = last;
    }
}

void *os_create_pages(size_t size) {
    return CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, (DWORD)(size >> 32), (DWORD)size,
                              NULL);
}

void os_close_pages(void *pages, size_t size) {
    (void)size;
    CloseHandle(pages);
}

bool os_open_view(void *pages, void *base, size_t size) {
    os_release_addresses(base, size);
    if (MapViewOfFileEx(pages, FILE_MAP_WRITE, 0, 0, size, base))
        return true;
    reserve_at(base, size);
    return false;
}

bool os_close_view(void *base, size_t size) {
    if (!UnmapViewOfFile(base))
        return false;
    reserve_at(base, size);
    return true;
}
