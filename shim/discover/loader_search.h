/* Where the dynamic loader would look for a library, worked out without loading anything. */
#ifndef CUDASHIM_DISCOVER_LOADER_SEARCH_H
#define CUDASHIM_DISCOVER_LOADER_SEARCH_H

#include "base/facts.h"

/* Starts zeroed but for the first two. */
struct loader_search {
    struct arena *arena;
    const char *root;
    const char *variable;    /* os_loader_path() */
    const char *passed_over; /* the first file met that is for another processor */
    const char *program;     /* which $ORIGIN in that stands for; NULL for this one */
    bool cache_is_read;
    struct list cache;
};

/* A list of struct loader_cache_entry. */
const struct list *loader_cache(struct loader_search *search);

/* Replaces $ORIGIN and $LIB. A NULL `owner` is this program. */
const char *expand_tokens(struct loader_search *search, const char *text, const char *owner);

/* Adds the directories of an RPATH or RUNPATH of the file at `owner`. Some may be relative. */
void add_run_path(struct loader_search *search, struct list *directories, const char *run_path,
                  const char *owner);

/* The file that `requester` gets when it asks for a name, or NULL. `inherited` holds the directories of the
 * RPATHs of what loaded it. */
const char *loader_find(struct loader_search *search, const char *name, const struct part *requester,
                        const struct list *inherited);

#endif
