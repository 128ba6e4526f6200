/* Looks through directories for NVIDIA's libraries. sources.c says which directories. */
#ifndef CUDASHIM_DISCOVER_SCAN_H
#define CUDASHIM_DISCOVER_SCAN_H

#include "discover/loader_search.h"

struct scan {
    struct plan *plan;
    struct loader_search *loader;
    enum source source;
    int rank, serial;
    size_t sightings; /* of libraries, new or not */
    const char *last_directory, *last_real_directory;
    struct set excluded, overridden, directories, directories_with_libraries, files;
};

void scan_file(struct scan *scan, const char *path);
void scan_directory(struct scan *scan, const char *directory);
void scan_never(struct scan *scan, const char *directory); /* leaves it out from now on */

/* Visits what a relative path with wildcards, such as "targets/<any>/lib", matches under a directory. */
void scan_matching(struct scan *scan, const char *directory, const char *pattern,
                   void (*visit)(struct scan *, const char *));

void scan_each(struct scan *scan, const char *directory, const char *const *patterns,
               void (*visit)(struct scan *, const char *));

void scan_wheels(struct scan *scan, const char *directory); /* site-packages/nvidia */
void scan_site_packages(struct scan *scan, const char *directory);
void scan_python_prefix(struct scan *scan, const char *directory);
void scan_toolkit(struct scan *scan, const char *directory);

/* Fills plan->candidates from the sources of the settings. */
void discover_candidates(struct plan *plan, struct loader_search *loader, const char *private_dir);

/* The real path of the nvcc on PATH, or NULL. */
const char *nvcc_on_path(struct arena *arena);

bool is_in_stubs(const char *path);

#endif
