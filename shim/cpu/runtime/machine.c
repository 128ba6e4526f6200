#include "cpu/runtime/machine.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static struct machine facts = {.cpu_name = "unknown model", .kilohertz = 2000000, .cache_bytes = 1 << 20};

/* Copies the rest of the first line that starts with `key`, less the padding before the value. */
static bool read_value(const char *path, const char *key, char *value, size_t size) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[PATH_MAX];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (found) {
        const char *start = line + strlen(key);
        start += strspn(start, " \t:");
        snprintf(value, size, "%.*s", (int)strcspn(start, "\n"), start);
    }
    return found;
}

static size_t read_number(const char *path, const char *key, size_t unit, size_t otherwise) {
    char text[32];
    size_t number = read_value(path, key, text, sizeof text) ? strtoull(text, NULL, 10) : 0;
    return number && number <= SIZE_MAX / unit ? number * unit : otherwise;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t cgroup_memory_limit(void) {
    size_t limit = read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", 1, SIZE_MAX);
    char group[1024] = "", path[sizeof group + 32];
    read_value("/proc/self/cgroup", "0::", group, sizeof group);
    for (;;) {
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group);
        limit = least(limit, read_number(path, "", 1, SIZE_MAX));
        char *slash = strrchr(group, '/');
        if (!slash)
            return limit;
        *slash = '\0';
    }
}

static void read_facts(void) {
    read_value("/proc/cpuinfo", "model name", facts.cpu_name, sizeof facts.cpu_name);
    facts.kilohertz = (int)least(read_number("/proc/cpuinfo", "cpu MHz", 1000, facts.kilohertz), INT_MAX);
    facts.cache_bytes =
        (int)least(read_number("/proc/cpuinfo", "cache size", 1024, facts.cache_bytes), INT_MAX);
    facts.total_memory =
        least((size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_memory_limit());
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0)
        facts.total_memory = least(facts.total_memory, address_space.rlim_cur);
    facts.free_memory =
        least(facts.total_memory, read_number("/proc/meminfo", "MemAvailable", 1024, SIZE_MAX));
}

const struct machine *machine(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_facts);
    return &facts;
}
