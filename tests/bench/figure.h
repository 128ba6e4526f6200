/* The line that tools/benchmark reads from a benchmark; tools/bench/figures.py describes the format. */
#ifndef CUDASHIM_BENCH_FIGURE_H
#define CUDASHIM_BENCH_FIGURE_H

#include <stdio.h>

/* Both values are costs, so lower is better. `peer_name` is NULL for a figure that has no peer. */
static inline void print_figure(const char *name, const char *unit, double ours, double peer,
                                const char *peer_name) {
    if (peer_name)
        printf("figure\t%s\t%s\t%g\t%g\t%s\n", name, unit, ours, peer, peer_name);
    else
        printf("figure\t%s\t%s\t%g\t\t\n", name, unit, ours);
    fflush(stdout);
}

#endif
