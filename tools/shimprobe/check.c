/* The command, and its answer as text and JSON. */
#include "check.h"
#include "archive.h"

#include <string.h>

static void add_member(void *context, const char *name, struct input member) {
    struct check *check = context;
    struct arena scratch = {0};
    struct image image;
    /* A jar holds the libraries of several platforms. */
    if (image_read(&scratch, member, &image) == IMAGE_FOREIGN || strstr(name, "android")) {
        check->foreign_members++;
        check->foreign_machine = image.machine;
    } else {
        check_read(check, arena_format(check->arena, "%s!%s", check->path, name), member, true);
    }
    arena_free(&scratch);
}

/* NULL, or why it is no input for this command. */
static const char *read_input(struct check *check) {
    struct file file;
    int error = os_open(check->path, &file);
    if (error)
        return os_error_text(check->arena, error);
    struct input input = {&file, NULL, file.info.size};
    const char *problem = NULL, *real = os_real_path(check->arena, "", check->path);
    char magic[4];
    if (is_archive(&input))
        problem = archive_visit(&input, add_member, check);
    else if (input_read(&input, 0, magic, 4) && memcmp(magic, "\177ELF", 4) == 0)
        check_read(check, real ? real : check->path, input, true);
    else
        problem = "not an ELF program or library, a jar or a wheel";
    os_close(&file);
    if (check->foreign_members && !check->objects.count && !check->has_load_error)
        check_fail(check, NULL, CODE_WRONG_ARCHITECTURE,
                   (struct details){.path = check->path,
                                    .found = check->foreign_machine,
                                    .needed = image_native_machine(),
                                    .install = "its package for this platform"});
    return problem;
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
        if (need->path && !need->by->is_asked_about && !check->options->style.verbose)
            continue;
        text_add(text, "  ");
        text_add_printable(
            text, arena_format(check->arena, "%s => %s", need->name, need->path ? need->path : "not found"));
        if (!need->by->is_asked_about || need->by->is_member)
            text_add_printable(text,
                               arena_format(check->arena, " (needed by %s)", base_name(need->by->file.path)));
        text_add(text, "\n");
    }
}

static void add_text(struct text *text, const struct check *check) {
    const char *verdict =
        !check->has_load_error && !check->objects.count ? "holds no native library for Linux"
        : !check->has_load_error                        ? "will load here"
        : run_would_cure(check) ? "will not load here as it is, but will under shimprobe run"
                                : "will not load here, and shimprobe run would not cure that";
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
