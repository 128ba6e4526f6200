/* The conventions of this system: what files are called, and where NVIDIA's are put. */
#ifndef CUDASHIM_OS_SYSTEM_H
#define CUDASHIM_OS_SYSTEM_H

#include "base/arena.h"

/* Lists end in NULL. Patterns are relative paths with wildcards; "" is the directory itself. */
struct os_system {
    bool is_windows;
    const char *program_suffix;
    const char *shim_name, *cpu_module_name;
    const char *list_separators;   /* in SHIM_CUDA_PATH and PATH */
    const char *loader_separators; /* in the loader's variable */
    const char *loader_variable;
    const char *loader_cache;         /* or NULL */
    const char *standard_directories; /* where the loader looks last, as a run path; or NULL */
    const char *const *names_of_lib;  /* what $LIB may mean; NULL if the loader is not glibc's */
    /* False where a host can change the search, and a failed load does not name the missing file. */
    bool loader_is_predictable;
    char quote; /* around a word of a command */

    const char *python;
    const char *const *prefixes_of_python; /* from the directory of its program */
    const char *const *site_packages;      /* under a prefix */
    const char *const *wheel_libraries;    /* under site-packages/nvidia */
    const char *const *wheel_nvrtc;        /* from the directory of another wheel's library */
    const char *const *toolkit_libraries;  /* under a toolkit or a conda prefix */
};

extern const struct os_system os_system;

enum places {
    PLACES_BEFORE_VARIABLE, /* library directories that the loader prefers to its variable */
    PLACES_NAMED_TOOLKITS,  /* toolkits that installers announce in the environment */
    PLACES_USER_PYTHONS,    /* prefixes */
    PLACES_SYSTEM_PYTHONS,
    PLACES_SYSTEM_LIBRARIES,
    PLACES_SYSTEM_TOOLKITS,
    PLACES_COMPAT_DRIVERS,
};

struct place {
    const char *directory, *pattern;
};

/* A list of struct place, the best first. The system's own lie under `root` if that is not "". */
struct list os_places(struct arena *arena, enum places kind, const char *root);

/* For the files that implement os_places. A NULL or relative directory adds nothing. */
void add_places(struct arena *arena, struct list *places, const char *directory, const char *const *patterns);

/* Where a user's caches go, or NULL. */
const char *os_cache_directory(struct arena *arena);

/* The directory `cudashim` that holds the CPU module and the helpers, given the path of the core or of
 * shimprobe. */
const char *os_private_directory(struct arena *arena, const char *path);

#endif
