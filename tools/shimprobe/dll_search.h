/* Where Windows' loader would look for a DLL, worked out on any system and without loading anything. */
#ifndef CUDASHIM_SHIMPROBE_DLL_SEARCH_H
#define CUDASHIM_SHIMPROBE_DLL_SEARCH_H

#include "binary/image.h"

#include <jansson.h>

/* Starts zeroed but for the first two. */
struct dll_search {
    struct arena *arena;
    const char *root;
    json_t *listings;

    const char *system;        /* System32; NULL where there is no Windows to see */
    const char *own_directory; /* NULL for a member of an archive */
    const char *site_packages; /* that holds the file, or NULL */
    bool is_library, is_for_python;
    struct list order, other_places;
    size_t before_path; /* how many of `order` */
};

/* Sets the search up for one program or DLL. A member of an archive has a path such as "a.whl!b.pyd". */
void dll_search_from(struct dll_search *search, const char *path, bool is_member, const char *machine,
                     bool is_library, const struct list *needed);
void dll_search_end(struct dll_search *search);

/* In lower case, and with the extension that the loader would add. */
const char *dll_key(struct arena *arena, const char *name);

/* The files that have this key, in the loader's order. */
struct list dll_copies(struct dll_search *search, const char *key);
/* The same in places that the loader does not search, but where such files are often put. */
struct list dll_copies_elsewhere(struct dll_search *search, const char *key, const char *needed_by);

bool is_found_on_path(const struct dll_search *search, const char *path);

/* Who provides a DLL that is not to be missed: "Windows", say. Otherwise NULL. */
const char *dll_taken_on_trust(const struct dll_search *search, const char *key);
/* Who puts a DLL into System32, or NULL. */
const char *dll_installer(const char *key);
bool is_of_windows(const char *key);

/* The directory Windows under `root`, or this system's, or NULL. */
const char *windows_directory(struct dll_search *search);

#endif
