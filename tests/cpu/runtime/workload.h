/* A little of everything that the CPU path does, for running under hard conditions. */
#ifndef CUDASHIM_TESTS_CPU_RUNTIME_WORKLOAD_H
#define CUDASHIM_TESTS_CPU_RUNTIME_WORKLOAD_H

enum outcome { OUTCOME_RIGHT, OUTCOME_NO_MEMORY, OUTCOME_WRONG };

/* Squares a random matrix, fetches it through a captured graph, and checks the result.
 * It releases all that it made. */
enum outcome run_workload(int order);

#endif
