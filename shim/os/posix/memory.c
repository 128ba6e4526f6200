#include "os/memory.h"

#include "os/posix/key_files.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define RESERVATION_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t cgroup_memory_limit(void) {
    size_t limit = key_file_number("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", 1, SIZE_MAX);
    char group[1024] = "", path[sizeof group + 32];
    key_file_text("/proc/self/cgroup", "0::", group, sizeof group);
    for (;;) {
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group);
        limit = least(limit, key_file_number(path, "", 1, SIZE_MAX));
        char *slash = strrchr(group, '/');
        if (!slash)
            return limit;
        *slash = '\0';
    }
}

struct memory_facts os_memory_facts(void) {
    size_t total = least((size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_memory_limit());
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0)
        total = least(total, address_space.rlim_cur);
    return (struct memory_facts){
        total, least(total, key_file_number("/proc/meminfo", "MemAvailable", 1024, SIZE_MAX))};
}

static void *map(void *base, size_t size, int protection, int flags) {
    void *mapped = mmap(base, size, protection, flags, -1, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

void *os_map_pages(size_t size) {
    return map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}

void os_prefer_huge_pages(void *base, size_t size) {
    size_t skipped = -(uintptr_t)base % HUGE_PAGE_BYTES;
    if (size >= 2 * HUGE_PAGE_BYTES)
        madvise((char *)base + skipped, (size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

bool os_range_is_mapped(const void *base, size_t size) {
    size_t offset = (uintptr_t)base % (uintptr_t)getpagesize();
    /* With MS_ASYNC Linux only checks that the range is mapped. msync is a point of cancellation. */
    int saved_errno = errno;
    bool mapped =
        syscall(SYS_msync, (uintptr_t)base - offset, size + offset, MS_ASYNC) == 0 || errno != ENOMEM;
    errno = saved_errno;
    return mapped;
}

void *os_reserve_addresses(void *wish, size_t size, size_t alignment) {
    char *wide =
        size > SIZE_MAX - alignment ? NULL : map(wish, size + alignment, PROT_NONE, RESERVATION_FLAGS);
    if (!wide)
        return NULL;
    size_t skipped = -(uintptr_t)wide % alignment;
    if (skipped)
        munmap(wide, skipped);
    munmap(wide + skipped + size, alignment - skipped);
    return wide + skipped;
}

void os_release_addresses(void *base, size_t size) {
    munmap(base, size);
}

/* Pages are an anonymous shared mapping, of which mremap makes further views, so that thousands need no file
 * descriptor. Where mremap cannot, as under qemu-user, they are a file in memory, and the pointer is odd. */
static bool can_repeat(void *mapping, size_t size) {
    void *again = mremap(mapping, 0, size, MREMAP_MAYMOVE);
    return again != MAP_FAILED && munmap(again, size) == 0;
}

static int descriptor_of(const void *pages) {
    return (uintptr_t)pages & 1 ? (int)((uintptr_t)pages / 2) : -1;
}

void *os_create_pages(size_t size) {
    void *mapping = map(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    if (!mapping || can_repeat(mapping, (size_t)getpagesize()))
        return mapping;
    munmap(mapping, size);
    int file = memfd_create("cudashim", MFD_CLOEXEC);
    if (file >= 0 && ftruncate(file, (off_t)size) == 0)
        return (void *)((uintptr_t)file * 2 + 1); /* NOLINT(performance-no-int-to-ptr) */
    if (file >= 0)
        close(file);
    return NULL;
}

void os_close_pages(void *pages, size_t size) {
    if (descriptor_of(pages) < 0)
        munmap(pages, size);
    else
        close(descriptor_of(pages));
}

bool os_open_view(void *pages, void *base, size_t size) {
    if (descriptor_of(pages) < 0)
        return mremap(pages, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, base) != MAP_FAILED;
    return mmap(base, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor_of(pages), 0) == base;
}

bool os_close_view(void *base, size_t size) {
    return map(base, size, PROT_NONE, RESERVATION_FLAGS | MAP_FIXED);
}
