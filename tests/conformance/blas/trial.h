/* Runs one problem on fresh operands and keeps what came of it. */
#ifndef CUDASHIM_TESTS_CONFORMANCE_BLAS_TRIAL_H
#define CUDASHIM_TESTS_CONFORMANCE_BLAS_TRIAL_H

#include "conformance/blas/problem.h"

/* Every operand has room for MOST_ITEMS of ITEM_ELEMENTS, all of which are watched for changes. */
enum { MOST_ITEMS = 3, ITEM_ELEMENTS = 64, MOST_ORDER = 6 };

bool is_listed(const char *list, const char *word);

/* Returns the status. With $CONFORMANCE_TRACE it also prints each change, to be compared between backends. */
int trial_run(const struct function *function, struct problem problem, const char *label);

/* Observes the statuses and changes of the trials since the last call of either. */
void trials_observe(const struct function *function);
void trials_forget(void);

#endif
