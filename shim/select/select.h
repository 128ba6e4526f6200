/* Selection: pure functions from facts to verdicts. They read no file and change nothing. */
#ifndef CUDASHIM_SELECT_SELECT_H
#define CUDASHIM_SELECT_SELECT_H

#include "base/facts.h"
#include "report/diagnostic.h"

struct verdict {
    const struct diagnostic *rejection, *doubt, *remark;
};

/* Judges by what is known so far, so it is asked again after each trial. */
struct verdict judge(struct arena *arena, const struct plan *plan, const struct candidate *candidate);

/* Negative if the first is to be tried first; 0 if only their versions can tell. */
int compare_standing(const struct plan *plan, const struct candidate *first, const struct candidate *second);

bool driver_runs(struct version driver_cuda, struct version cuda);
const char *oldest_driver_for(struct version cuda, const struct machine *machine);

/* Why there is no driver, and why one did not start. Both need all of plan->machine. */
const struct diagnostic *explain_missing_driver(struct arena *arena, const struct plan *plan);
const struct diagnostic *explain_failed_driver(struct arena *arena, const struct plan *plan,
                                               const struct candidate *driver);

/* The path, names, version and install command that most diagnostics about a candidate mention. */
struct details details_of(struct arena *arena, const struct plan *plan, const struct candidate *candidate);
const char *install_for(struct arena *arena, const struct plan *plan, enum library library);
const struct diagnostic *explain_loader_error(struct arena *arena, const struct plan *plan,
                                              const struct candidate *candidate, const char *error);

#endif
