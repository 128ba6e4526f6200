/* Windows' loader can only be told where to look. The drop-ins come first, so that the program starts and the
 * core chooses. The chosen libraries come next, for their neighbours that the shim does not cover. */
#include "discover/inspect.h"
#include "os/command.h"
#include "os/process.h"
#include "os/system.h"
#include "run.h"

#include <string.h>

/* The loader looks beside the program before all else. */
static void warn_of_neighbours(struct arena *arena, const char *program) {
    const char *directory = path_parent(arena, program);
    struct list names = os_list_directory(arena, directory, library_pattern());
    for (size_t i = 0; i < names.count; i++) {
        struct part file = {.path = path_join(arena, directory, names.items[i])};
        if (identify_soname(names.items[i], &(enum library){0}, &(int){0}) &&
            (read_part(arena, (struct details){0}, &file, LIBRARY_COUNT) || !file.is_drop_in))
            complain(file.path, "lies beside the program, so Windows takes it whatever cudashim chooses; if "
                                "it fails, rename it");
    }
}

/* Gives the last library that the program imports, since choosing that chooses those before it. */
static enum library learn_from_program(struct planner *planner, const char *program) {
    struct arena *arena = &planner->plan.arena;
    struct part file = {.path = program};
    enum library last = LIBRARY_CUDART, library = LIBRARY_DRIVER;
    int generation = 0;
    read_part(arena, (struct details){0}, &file, LIBRARY_COUNT);
    for (size_t i = 0; i < file.needed.count; i++) {
        if (!identify_soname(file.needed.items[i], &library, &generation))
            continue;
        if (library == LIBRARY_CUDNN)
            planner->plan.request.cudnn = version_of_generation(generation);
        if (library == LIBRARY_CUDART || library == LIBRARY_CUBLAS)
            planner->plan.request.cuda = version_of_generation(generation);
        last = library > last && !abi_libraries[library].is_extra ? library : last;
    }
    return last;
}

static void add_directory(struct arena *arena, struct list *directories, const char *directory) {
    const char *native = os_native_path(arena, directory);
    if (!list_has_string(directories, native) && !strchr(native, ';'))
        list_add(arena, directories, native);
}

static void add_chosen(struct arena *arena, const struct options *options, struct list *directories) {
    const char *program = options->operand_count ? os_find_program(arena, options->operands[0]) : NULL;
    struct planner planner;
    start_planner(&planner, options);
    if (program && planner.plan.settings.log >= LOG_WARN)
        warn_of_neighbours(arena, program);
    planner_choose(&planner, program ? learn_from_program(&planner, program) : LIBRARY_CUDART, false);
    for (int library = LIBRARY_CUDART; library < LIBRARY_COUNT; library++)
        if (planner.plan.choices[library].candidate)
            add_directory(arena, directories,
                          path_parent(arena, planner.plan.choices[library].candidate->file.path));
    arena_free(&planner.plan.arena);
}

int intercept_by_path(struct arena *arena, const struct options *options, struct interception *how) {
    const char *drop_ins = path_join(arena, options->private_dir, "drop-in"), *others = os_variable("PATH");
    if (!os_exists(drop_ins) || strchr(drop_ins, ';'))
        return complain(drop_ins, strchr(drop_ins, ';') ? "the loader cannot take a path with a semicolon"
                                                        : "is missing; install all of cudashim");
    struct list directories = {0};
    add_directory(arena, &directories, drop_ins);
    /* Only on PATH, so that a real driver in System32 wins: NVIDIA's libraries accept no other. */
    add_directory(arena, &directories, path_join(arena, drop_ins, "driver"));
    add_directory(arena, &directories, path_parent(arena, os_program_path(arena))); /* for the core */
    add_chosen(arena, options, &directories);
    struct text ours = {0};
    for (size_t i = 0; i < directories.count; i++)
        text_format(&ours, "%s;", (const char *)directories.items[i]);
    const char *first = arena_take(arena, &ours);
    *how = (struct interception){
        .variable = "PATH",
        /* A first directory takes the place that the current one had in the search. */
        .value = arena_format(arena, "%s.;%s", first, others ? others : ""),
        .own_value = arena_format(arena, "%s%s", first, others ? others : ""),
        .line = arena_format(arena, "set \"PATH=%s%%PATH%%\"", first),
        .first_directory = drop_ins,
    };
    return EXIT_WELL;
}
