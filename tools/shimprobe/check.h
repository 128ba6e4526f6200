/* shimprobe check: one file, all that it needs, and what is wrong. Nothing here loads or runs the file. */
#ifndef CUDASHIM_SHIMPROBE_CHECK_H
#define CUDASHIM_SHIMPROBE_CHECK_H

#include "binary/image.h"
#include "cpu/kernel/survey.h"
#include "select/kernels.h"
#include "shimprobe.h"

enum { MOST_OBJECTS = 4096, MOST_NEEDS = 16384 };

struct object {
    struct part file; /* a member's path is "app.jar!lib/a.so" */
    bool is_asked_about, is_member, is_library, has_static_runtime;
    bool is_of_the_system;   /* one of Windows' own DLLs, whose imports are not followed */
    const char *version;     /* of a DLL, or NULL */
    struct list opened_late; /* the names of DLLs that it delay-loads, or is known to open */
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
    const char *trusted_to;      /* who is taken to provide what could not be looked at, or NULL */
    bool is_late;                /* not needed to load */
};

struct check {
    const struct options *options;
    struct arena *arena; /* the planner's */
    struct planner planner;
    const char *path;
    enum image_format format; /* with `machine`: the platform for which it is judged */
    const char *machine;
    struct list objects, needs, findings;
    struct set names; /* that have been looked for */
    size_t members, foreign_members;
    const char *foreign_machine;

    bool has_load_error, has_late_error, is_system_unseen, run_cannot_cure, uses_shim, uses_nvidia;
    struct list unserved; /* names */
};

/* Adds a file to check->objects if it is one for the check's platform. `image` says what is wrong otherwise.
 */
enum image_status read_object(struct check *check, const char *path, struct input input, struct image *image,
                              struct object **object);
/* The same; NULL, with a finding, if it cannot be used. */
struct object *check_read(struct check *check, const char *path, struct input input, bool is_asked_about);
bool is_too_large(const struct check *check);
const char *file_name_of(const struct object *object);
/* " That is needed by ...", or "". */
const char *describe_chain(struct arena *arena, const struct object *object);
/* The command that installs exactly this one of NVIDIA's libraries, or NULL. */
const char *install_command_for(struct check *check, const char *soname);
void check_find(struct check *check, enum severity severity, enum code code, struct details details);
/* A finding that keeps the file from loading. `soname` is the library at fault, or NULL. */
void check_fail(struct check *check, const char *soname, enum code code, struct details details);

void check_shared_objects(struct check *check);
void check_dlls(struct check *check);
void read_dlls_opened_by_name(struct arena *arena, struct object *object, const struct image *image);

void read_device_code(struct check *check, struct object *object, const struct image *image);
/* Sets the planner's request from the libraries named so far, and gives the generation of each, or 0. */
void read_request(struct check *check, int generations[LIBRARY_COUNT]);
void check_cuda(struct check *check);
const char *describe_device_code(struct arena *arena, const struct device_code *code);

#endif
