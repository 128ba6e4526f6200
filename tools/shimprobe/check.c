/* The command, and its answer as text and JSON. */
#include "check.h"
#include "archive.h"
#include "dll_search.h"

#include <string.h>
#include <strings.h>

static void add_member(void *context, const char *name, struct input member) {
    struct check *check = context;
    struct arena scratch = {0};
    struct image image;
    /* A jar holds the libraries of several platforms. */
    enum image_status status = image_read_for(&scratch, member, check->format, check->machine, &image);
    arena_free(&scratch);
    if (status == IMAGE_WRONG_FORMAT) /* data that begins with "MZ" */
        return;
    check->members++;
    if (status == IMAGE_FOREIGN || (check->format == FORMAT_ELF && strstr(name, "android"))) {
        check->foreign_members++;
        check->foreign_machine = image.machine;
    } else {
        check_read(check, arena_format(check->arena, "%s!%s", check->path, name), member, true);
    }
}

/* Windows runs 32-bit programs too, and from elsewhere its processor is not known. */
static bool may_run_on_windows(const char *machine) {
    return image_native_format() != FORMAT_PE || strcmp(machine, "32-bit x86") == 0;
}

static enum image_format preferred_format(const struct check *check) {
    struct dll_search search = {check->arena, check->options->root, .listings = NULL};
    bool has_windows = windows_directory(&search);
    dll_search_end(&search);
    return has_windows ? FORMAT_PE : image_native_format();
}

static const char *read_members(struct check *check, const struct input *input, enum image_format format) {
    check->format = format;
    check->machine = format == FORMAT_PE ? "x86-64" : image_native_machine();
    const char *problem = archive_visit(input, format, add_member, check);
    if (problem || format != FORMAT_PE || !check->members || check->members > check->foreign_members ||
        !may_run_on_windows(check->foreign_machine))
        return problem;
    check->machine = check->foreign_machine;
    return archive_visit(input, format, add_member, check);
}

/* An archive is judged for one system: that which was asked for, or this one unless it has only the other's.
 */
static const char *read_archive(struct check *check, const struct input *input) {
    enum image_format first = check->options->system ? check->options->system : preferred_format(check);
    const char *problem = read_members(check, input, first);
    if (!problem && !check->members && !check->options->system)
        problem = read_members(check, input, first == FORMAT_PE ? FORMAT_ELF : FORMAT_PE);
    check->format = check->members ? check->format : first;
    return problem;
}

static const char *read_program(struct check *check, struct input input) {
    struct arena scratch = {0};
    struct image image;
    enum image_status status = image_read_any(&scratch, input, &image);
    arena_free(&scratch);
    if (status == IMAGE_WRONG_FORMAT || input.size < 4)
        return "not an ELF program or library, an EXE or a DLL, a jar or a wheel";
    if (check->options->system && image.format != check->options->system)
        return "it is for the other system than --system names";
    bool has_its_own = image.format == FORMAT_PE && image.machine && may_run_on_windows(image.machine);
    const char *real = os_real_path(check->arena, "", check->path);
    check->format = image.format;
    check->machine = has_its_own ? image.machine : image_native_machine();
    check_read(check, real ? real : check->path, input, true);
    return NULL;
}

/* NULL, or why it is no input for this command. */
static const char *read_input(struct check *check) {
    struct file file;
    int error = os_open(check->path, &file);
    if (error)
        return os_error_text(check->arena, error);
    struct input input = {&file, NULL, file.info.size};
    const char *problem = is_archive(&input) ? read_archive(check, &input) : read_program(check, input);
    os_close(&file);
    if (check->foreign_members && !check->objects.count && !check->has_load_error)
        check_fail(check, NULL, CODE_WRONG_ARCHITECTURE,
                   (struct details){.path = check->path,
                                    .found = check->foreign_machine,
                                    .needed = image_native_machine(),
                                    .install = "its package for this platform"});
    return problem;
}

static const char *system_name(const struct check *check) {
    return check->format == FORMAT_PE ? "Windows" : "Linux";
}

static void check_dependencies(struct check *check) {
    read_request(check, (int[LIBRARY_COUNT]){0}); /* for the commands in the fixes */
    (check->format == FORMAT_PE ? check_dlls : check_shared_objects)(check);
    if (is_too_large(check))
        check_fail(
            check, NULL, CODE_DAMAGED_FILE,
            (struct details){.path = check->path, .detail = "involves more libraries than can be followed"});
    if (check->is_system_unseen && check->needs.count)
        check_find(
            check, SEVERITY_INFO, CODE_SYSTEM_NOT_SEEN,
            (struct details){.name = system_name(check),
                             .path = check->path,
                             .install = check->format == FORMAT_PE
                                            ? ", or name its drive with --root and its PATH in WINEPATH"
                                            : ""});
}

static enum severity worst_finding(const struct check *check) {
    enum severity worst = SEVERITY_INFO;
    for (size_t i = 0; i < check->findings.count; i++) {
        enum severity severity = ((const struct finding *)check->findings.items[i])->severity;
        worst = severity > worst ? severity : worst;
    }
    return worst;
}

static bool run_would_cure(const struct check *check) {
    return check->has_load_error && !check->run_cannot_cure;
}

static bool has_device_code(const struct object *object) {
    return object->all_code.cubin_count + object->all_code.ptx_count > 0;
}

static void add_needs_text(struct text *text, const struct check *check) {
    for (size_t i = 0; i < check->needs.count; i++) {
        const struct need *need = check->needs.items[i];
        bool is_routine = !need->by->is_asked_about || (need->by->is_member && need->trusted_to) ||
                          strncasecmp(need->name, "api-ms-", 7) == 0;
        if ((need->path || need->trusted_to) && is_routine && !check->options->style.verbose)
            continue;
        const char *where = need->path         ? need->path
                            : need->trusted_to ? arena_format(check->arena, "left to %s", need->trusted_to)
                                               : "not found";
        text_add(text, "  ");
        text_add_printable(text, arena_format(check->arena, "%s => %s%s", need->name, where,
                                              need->is_late ? " (late)" : ""));
        if (!need->by->is_asked_about || need->by->is_member)
            text_add_printable(text,
                               arena_format(check->arena, " (needed by %s)", base_name(need->by->file.path)));
        text_add(text, "\n");
    }
}

static const char *verdict_of(const struct check *check) {
    struct arena *arena = check->arena;
    if (!check->has_load_error && !check->objects.count)
        return arena_format(arena, "holds no native library for %s", system_name(check));
    bool is_native =
        check->format == image_native_format() && strcmp(check->machine, image_native_machine()) == 0;
    const char *where =
        is_native ? "here" : arena_format(arena, "on %s (%s)", system_name(check), check->machine);
    where =
        check->is_system_unseen ? arena_format(arena, "%s, as far as can be seen from here", where) : where;
    if (!check->has_load_error)
        return arena_format(arena, "will load %s%s", where,
                            check->has_late_error ? ", but a DLL that it loads later will not" : "");
    return run_would_cure(check)
               ? arena_format(arena, "will not load %s%s, but will under shimprobe run", where,
                              check->is_system_unseen ? "" : " as it is")
               : arena_format(arena, "will not load %s, and shimprobe run would not cure that", where);
}

static void add_text(struct text *text, const struct check *check) {
    const char *verdict = verdict_of(check);
    add_verdict_text(text, worst_finding(check), arena_format(check->arena, "%s %s.", check->path, verdict),
                     check->options->style);
    add_needs_text(text, check);
    for (size_t i = 0; i < check->objects.count; i++) {
        const struct object *object = check->objects.items[i];
        if (!has_device_code(object))
            continue;
        text_add(text, "  ");
        text_add_printable(text, base_name(object->file.path));
        text_format(text, " has %s; %zu of its %zu kernels could run on the CPU\n",
                    describe_device_code(check->arena, &object->all_code), object->survey.runnable,
                    object->survey.kernels);
    }
    for (size_t i = 0; i < check->unserved.count; i++) {
        text_add(text, i ? ", " : "  Imports that the shim could not serve here: ");
        text_add_printable(text, check->unserved.items[i]);
        text_add(text, i + 1 == check->unserved.count ? "\n" : "");
    }
    add_findings_text(text, &check->findings, check->options->style);
}

static void add_device_code_json(struct text *text, const struct object *object) {
    text_add(text, "\n    {\"path\": ");
    text_add_json(text, object->file.path);
    for (int ptx = 0; ptx < 2; ptx++) {
        text_add(text, ptx ? "], \"ptx\": [" : ", \"machine_code\": [");
        for (int architecture = 0, count = 0; architecture < MOST_ARCHITECTURES; architecture++)
            if (ptx ? object->all_code.ptx_isa[architecture] != 0 : object->all_code.has_cubin[architecture])
                text_format(text, "%s\"%s_%d\"", count++ ? ", " : "", ptx ? "compute" : "sm", architecture);
    }
    text_format(text, "], \"kernels\": %zu, \"kernels_for_cpu\": %zu}", object->survey.kernels,
                object->survey.runnable);
}

static void add_json(struct text *text, const struct check *check) {
    text_add(text, "\n  {\"path\": ");
    text_add_json(text, check->path);
    text_format(text, ", \"system\": \"%s\", \"processor\": \"%s\"", system_name(check), check->machine);
    text_format(text, ", \"loads\": %s, \"run_would_cure\": %s, \"needs\": [",
                check->has_load_error ? "false" : "true", run_would_cure(check) ? "true" : "false");
    for (size_t i = 0; i < check->needs.count; i++) {
        const struct need *need = check->needs.items[i];
        text_format(text, "%s\n    {\"name\": ", i ? "," : "");
        text_add_json(text, need->name);
        text_add(text, ", \"needed_by\": ");
        text_add_json(text, need->by->file.path);
        text_add(text, ", \"path\": ");
        text_add_json(text, need->path);
        text_format(text, ", \"late\": %s, \"left_to\": ", need->is_late ? "true" : "false");
        text_add_json(text, need->trusted_to);
        text_add(text, "}");
    }
    text_add(text, "], \"device_code\": [");
    for (size_t i = 0, count = 0; i < check->objects.count; i++)
        if (has_device_code(check->objects.items[i])) {
            text_add(text, count++ ? "," : "");
            add_device_code_json(text, check->objects.items[i]);
        }
    text_add(text, "], \"unserved_imports\": ");
    add_strings_json(text, &check->unserved);
    text_add(text, "}");
}

int command_check(const struct options *options, struct text *output) {
    struct arena arena = {0};
    struct list findings = {0};
    int status = EXIT_WELL, answered = 0;
    text_add(output, options->json ? "{\"schema\": 1, \"files\": [" : "");
    for (int i = 0; i < options->operand_count; i++) {
        struct check check = {
            .options = options, .arena = &check.planner.plan.arena, .path = options->operands[i]};
        start_planner(&check.planner, options);
        for (int j = 0; j < options->operand_count; j++)
            list_add(check.arena, &check.planner.untouchable, options->operands[j]);
        const char *problem = read_input(&check);
        if (problem) {
            status = complain(check.path, problem);
        } else {
            check_dependencies(&check);
            check_cuda(&check);
            text_add(output, answered++ == 0 ? "" : options->json ? "," : "\n");
            (options->json ? add_json : add_text)(output, &check);
            status = status == EXIT_WELL && worst_finding(&check) > SEVERITY_INFO ? EXIT_PROBLEM : status;
        }
        for (size_t j = 0; !problem && j < check.findings.count; j++) {
            const struct finding *finding = check.findings.items[j];
            struct diagnostic *copy = arena_alloc(&arena, sizeof *copy);
            if (copy)
                *copy = (struct diagnostic){finding->diagnostic->code,
                                            arena_copy(&arena, finding->diagnostic->message),
                                            arena_copy(&arena, finding->diagnostic->fix)};
            add_finding(&arena, &findings, copy, finding->severity, NULL);
        }
        output->failed |= check.arena->failed || arena.failed;
        arena_free(check.arena);
    }
    if (options->json) {
        text_add(output, "],\n  ");
        add_findings_json(output, &findings);
        text_add(output, "}\n");
    }
    arena_free(&arena);
    return status;
}
