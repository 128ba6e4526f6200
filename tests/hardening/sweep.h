/* Runs a command again and again with the Nth call of a kind failing, and holds each run to the first. */
#ifndef CUDASHIM_TESTS_SWEEP_H
#define CUDASHIM_TESTS_SWEEP_H

#include "hardening/faults.h"
#include "support/machine.h"

struct sweep {
    const char *command; /* one program and its arguments */
    enum fault_kind kind;
    bool is_cold; /* each run starts with an empty cache, and must leave only sound entries */
    bool in_helpers;
    int runs;      /* N is spread over about this many values; 0 is every N. HARDENING_VALUES replaces it */
    int most_runs; /* a bound on that too, or 0 */
};

void run_sweep(struct sweep sweep);
#define SWEEP(...) run_sweep((struct sweep){.command = __VA_ARGS__})

/* A test goes on after a bad run, and fails at its end. */
int sweeps_end(void **state);
#define SWEEP_TEST(function) cmocka_unit_test_setup_teardown(function, machine_begin, sweeps_end)

#endif
