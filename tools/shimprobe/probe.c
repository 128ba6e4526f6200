/* The bare command. */
#include "discover/scan.h"
#include "os/process.h"
#include "shimprobe.h"

#include <string.h>

static struct version nvcc_version(struct arena *arena, const char *nvcc) {
    struct text output = {0};
    os_run_helper(arena, (const char *const[]){nvcc, "--version", NULL}, (const char *const[]){NULL}, "\n\n",
                  5, &output);
    const char *release = strstr(arena_take(arena, &output), "release ");
    return version_parse(release ? release + strlen("release ") : "");
}

/* The two numbers that people compare, and take for a fault. */
static void compare_toolkit_with_driver(struct plan *plan) {
    struct arena *arena = &plan->arena;
    const struct list *drivers = &plan->candidates[LIBRARY_DRIVER];
    const struct candidate *driver = plan->started_driver ? plan->started_driver
                                     : drivers->count     ? drivers->items[0]
                                                          : NULL;
    const char *nvcc = driver && driver->cuda.parts ? nvcc_on_path(arena) : NULL;
    struct version toolkit = nvcc ? nvcc_version(arena, nvcc) : (struct version){0};
    if (nvcc && toolkit.parts && version_compare(toolkit, driver->cuda) != 0)
        list_add(arena, &plan->warnings,
                 DIAGNOSE(arena, CODE_TOOLKIT_AND_DRIVER_DIFFER,
                          .path = path_parent(arena, path_parent(arena, nvcc)),
                          .version = version_string(arena, toolkit),
                          .found = version_string(arena, driver->cuda)));
}

int command_probe(const struct options *options, struct text *output) {
    struct planner planner;
    start_planner(&planner, options);
    planner_survey(&planner);
    compare_toolkit_with_driver(&planner.plan);
    if (options->json)
        report_json(output, &planner.plan);
    else
        report_text(output, &planner.plan, options->style);
    output->failed |= planner.plan.arena.failed;
    int status = overall_backend(&planner.plan) == BACKEND_GPU ? EXIT_WELL : EXIT_PROBLEM;
    arena_free(&planner.plan.arena);
    return status;
}
