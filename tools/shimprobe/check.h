/* shimprobe check: one file, all that it needs, and what is wrong. Nothing here loads or runs the file. */
#ifndef CUDASHIM_SHIMPROBE_CHECK_H
#define CUDASHIM_SHIMPROBE_CHECK_H

#include "binary/image.h"
#include "cpu/kernel/survey.h"
#include "select/kernels.h"
#include "shimprobe.h"

struct object {
    struct part file; /* a member's path is "app.jar!lib/a.so" */
    bool is_asked_about, is_member, is_library, has_static_runtime;
    struct image_symbols symbols;
    struct list inherited; /* RPATH directories of what needs it */
    const struct object *needed_by;

    struct device_code all_code;
    struct kernel_survey survey;
};

struct need {
    const char *name;
    const struct object *by;
    const char *path;            /* NULL if it is not found */
    const struct object *object; /* NULL if it is not readable either */
};

struct check {
    const struct options *options;
    struct arena *arena; /* the planner's */
    struct planner planner;
    const char *path;
    struct list objects, needs, findings;
    struct set names; /* that have been looked for */
    size_t foreign_members;
    const char *foreign_machine;

    bool has_load_error, run_cannot_cure, uses_shim, uses_nvidia;
    struct list unserved; /* names */
};

/* Adds an ELF file to check->objects; NULL, with a finding, if it cannot be used. */
struct object *check_read(struct check *check, const char *path, struct input input, bool is_asked_about);
void check_dependencies(struct check *check);
void check_find(struct check *check, enum severity severity, enum code code, struct details details);
/* A finding that keeps the file from loading. `soname` is the library at fault, or NULL. */
void check_fail(struct check *check, const char *soname, enum code code, struct details details);

void read_device_code(struct check *check, struct object *object, const struct image *image);
void check_cuda(struct check *check);
const char *describe_device_code(struct arena *arena, const struct device_code *code);

#endif
