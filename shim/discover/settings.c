#include "discover/settings.h"

#include "os/files.h"
#include "os/process.h"
#include "os/system.h"
#include "report/diagnostic.h"
#include "report/names.h"

#include <string.h>
#include <strings.h>

enum { DEFAULT_TRIAL_SECONDS = 20 };

static int position_in(const char *const *words, size_t count, const char *word) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(words[i], word) == 0)
            return (int)i;
    return -1;
}

/* Batch files and unit files leave quotes, spaces and carriage returns in values. */
static struct list words_of(struct arena *arena, const char *value) {
    return split(arena, value, ", \t\r\n\"'");
}

static int one_of(struct arena *arena, const char *value, const char *const *words, size_t count) {
    struct list given = words_of(arena, value);
    return given.count == 1 ? position_in(words, count, given.items[0]) : -1;
}

static bool read_number(struct arena *arena, const char *value, int highest, int *number) {
    struct list given = words_of(arena, value);
    if (given.count != 1 || strspn(given.items[0], "0123456789") != strlen(given.items[0]))
        return false;
    int parsed = version_parse(given.items[0]).major;
    if (parsed >= 1 && parsed <= highest)
        *number = parsed;
    return parsed >= 1 && parsed <= highest;
}

static bool read_cuda_path(struct arena *arena, const char *value, struct settings *settings) {
    settings->cuda_path = arena_copy(arena, value);
    return true;
}

static bool read_backend(struct arena *arena, const char *value, struct settings *settings) {
    int wish = one_of(arena, value, (const char *const[]){"auto", "gpu", "cpu"}, 3);
    settings->wish = wish < 0 ? WISH_AUTO : (enum wish)wish;
    return wish >= 0;
}

static bool read_search(struct arena *arena, const char *value, struct settings *settings) {
    struct list given = words_of(arena, value);
    struct settings changed = *settings;
    unsigned seen = 0;
    changed.source_count = 0;
    for (size_t i = 0; i < given.count; i++) {
        int source = position_in(source_names, SOURCE_COUNT, given.items[i]);
        if (source < 0)
            return false;
        if (!(seen & 1U << source))
            changed.sources[changed.source_count++] = source;
        seen |= 1U << source;
    }
    if (seen)
        *settings = changed;
    return seen;
}

static bool read_log(struct arena *arena, const char *value, struct settings *settings) {
    int level = one_of(arena, value, (const char *const[]){"off", "warn", "info", "debug"}, 4);
    settings->log = level < 0 ? LOG_WARN : (enum log_level)level;
    return level >= 0;
}

static bool read_cache_dir(struct arena *arena, const char *value, struct settings *settings) {
    settings->cache_dir = os_path(arena, arena_copy(arena, value));
    return true;
}

static bool read_threads(struct arena *arena, const char *value, struct settings *settings) {
    return read_number(arena, value, 1024, &settings->cpu_threads);
}

static bool read_trial_seconds(struct arena *arena, const char *value, struct settings *settings) {
    return read_number(arena, value, 3600, &settings->trial_seconds);
}

static bool read_kernels(struct arena *arena, const char *value, struct settings *settings) {
    struct list given = words_of(arena, value);
    struct kernel_wishes wishes = {0};
    size_t timings = 0;
    for (size_t i = 0; i < given.count; i++) {
        int word = position_in((const char *const[]){"auto", "interpret", "compile", "unchecked"}, 4,
                               given.items[i]);
        if (word < 0 || (word <= KERNELS_COMPILE && ++timings > 1))
            return false;
        if (word <= KERNELS_COMPILE)
            wishes.timing = word;
        else
            wishes.unchecked = true;
    }
    settings->kernels = wishes;
    return given.count > 0;
}

static bool read_llvm(struct arena *arena, const char *value, struct settings *settings) {
    settings->llvm = arena_copy(arena, value);
    return true;
}

static const struct {
    const char *name, *good_values;
    bool (*read)(struct arena *, const char *, struct settings *);
} variables[SETTING_COUNT] = {
    {"SHIM_CUDA_PATH", NULL, read_cuda_path},
    {"SHIM_BACKEND", "auto, gpu or cpu", read_backend},
    {"SHIM_SEARCH", "a comma list of override, loaded, program, environment, python, conda and system",
     read_search},
    {"SHIM_LOG", "off, warn, info or debug", read_log},
    {"SHIM_CACHE_DIR", NULL, read_cache_dir},
    {"SHIM_CPU_THREADS", "a number from 1 to 1024", read_threads},
    {"SHIM_TRIAL_SECONDS", "a number from 1 to 3600", read_trial_seconds},
    {"SHIM_KERNELS", "auto, interpret, compile, unchecked or compile,unchecked", read_kernels},
    {"SHIM_LLVM", NULL, read_llvm},
};

int setting_index(const char *name) {
    for (int i = 0; i < SETTING_COUNT; i++)
        if (strcmp(variables[i].name, name) == 0)
            return i;
    return -1;
}

bool setting_is_valid(int index, const char *value) {
    struct arena arena = {0};
    bool valid = !*value || variables[index].read(&arena, value, &(struct settings){0});
    arena_free(&arena);
    return valid;
}

static const char *default_cache_dir(struct arena *arena) {
    const char *caches = os_cache_directory(arena);
    return caches ? path_join(arena, caches, "cudashim") : NULL;
}

void settings_read(struct plan *plan, const char *const *given) {
    struct arena *arena = &plan->arena;
    plan->settings = (struct settings){
        .source_count = SOURCE_COUNT,
        .log = LOG_WARN,
        .cache_dir = default_cache_dir(arena),
        .trial_seconds = DEFAULT_TRIAL_SECONDS,
        .root = "",
    };
    for (int source = 0; source < SOURCE_COUNT; source++)
        plan->settings.sources[source] = source;
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *value = given && given[i] ? given[i] : os_variable(variables[i].name);
        if (value && *value && !variables[i].read(arena, value, &plan->settings))
            list_add(arena, &plan->warnings,
                     DIAGNOSE(arena, CODE_BAD_SETTING, .name = variables[i].name, .found = value,
                              .needed = variables[i].good_values));
    }
}
