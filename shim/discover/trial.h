/* Trials: a helper process loads a library, so that only the helper dies of a bad one.
 *
 * The helper answers in lines of "key value", and the last is "end". The driver's start gives the same lines
 * when it runs in this process. */
#ifndef CUDASHIM_DISCOVER_TRIAL_H
#define CUDASHIM_DISCOVER_TRIAL_H

#include "base/facts.h"

#define TRIAL_LAST_LINE "\nend\n"

enum trial_kind {
    TRIAL_LOAD,  /* load it and ask for its versions; touches no GPU */
    TRIAL_START, /* cuInit, cudaGetDeviceCount or the creation of a handle */
};

/* `private_dir` is lib/cudashim. */
void trial_run(struct plan *plan, const char *private_dir, struct candidate *candidate, enum trial_kind kind);

/* Whether a helper has come back from this very file's cuInit, whatever that said. */
bool driver_has_survived_start(struct plan *plan, const char *private_dir, const struct candidate *driver);

/* Takes in the lines of a trial. */
void trial_record(struct plan *plan, struct candidate *candidate, enum trial_kind kind, const char *lines);

/* All the files to load for a candidate, in order: the driver first. The host is spared those that
 * may load late. */
struct list files_to_load(struct plan *plan, const char *private_dir, const struct candidate *candidate,
                          bool for_host);

/* Calls cuInit and lists the GPUs. */
void driver_start(void *driver, struct text *lines);

/* Successes, by the identity of every file involved. */
const char *trial_cache_get(struct arena *arena, const char *cache_dir, const char *key);
void trial_cache_put(struct arena *arena, const char *cache_dir, const char *key, const char *lines);

#endif
