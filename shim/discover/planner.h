/* Gathers facts as selection asks for them, and keeps the plan. It loads nothing into this process, so it can
 * run under a lock. The library, shimprobe and the module behind `shimprobe run` all decide through it. */
#ifndef CUDASHIM_DISCOVER_PLANNER_H
#define CUDASHIM_DISCOVER_PLANNER_H

#include "discover/loader_search.h"
#include "discover/program.h"

/* What the kernels that a program has registered demand. */
struct kernel_needs {
    bool lacks_ptx;
    struct version compiler; /* the newest CUDA whose PTX the driver would have to compile, or no version */
};

struct planner {
    struct plan plan;
    struct program program;
    struct loader_search loader;
    const char *private_dir;                                      /* lib/cudashim */
    struct kernel_needs (*kernel_needs)(const struct list *gpus); /* may be NULL */
    struct list untouchable;                                      /* paths that no trial may load */
    bool runtime_is_own; /* the program brings its cudart, or needs none */
    bool assumes_gpu;    /* the CPU could not stand in anyway, so the driver is not started to find out */
    const struct candidate
        *loaded_driver; /* the caller has loaded it, so every library would get it by name */
    bool has_searched;
    bool is_committed; /* the program has been given a GPU library, so memory lives there for good */
};

/* Reads the settings and the loaded modules, which the caller may then adjust. It searches nothing yet. */
void planner_start(struct planner *planner, const char *private_dir, const char *const *given_settings);

/* Decides plan.choices[library] and gives NULL. With `may_start_driver` it may instead give a driver that the
 * caller must load and start here; after trial_record() of the outcome, ask again. */
struct candidate *planner_choose(struct planner *planner, enum library library, bool may_start_driver);

/* The chosen files failed in this process after all. */
void planner_give_up(struct planner *planner, enum library library, const struct diagnostic *why);

/* Forgets all but what it knows of the drivers, for a new request or new modules. */
void planner_reconsider(struct planner *planner);

/* For reports: decides every library, and judges the candidates that were not needed. */
void planner_survey(struct planner *planner);

#endif
