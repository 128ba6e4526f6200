/* shimprobe diff. The changes are built as JSON, and the text is a view of that. */
#include "dll_search.h"
#include "shimprobe.h"
#include "snapshot.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES_SHOWN = 8 };

struct diff {
    struct arena arena;
    struct loader_search loader;
    struct dll_search dlls;
    struct set members; /* of the newer side's archives, as "a.jar!b.dll" wherever in it b.dll lies */
    const struct options *options;
    enum snapshot_kind kind;
    json_t *changes;
};

static json_t *only_in(struct arena *arena, const json_t *first, const json_t *second) {
    json_t *result = json_array(), *item;
    struct set others = {0};
    size_t i;
    json_array_foreach(second, i, item) {
        set_add(arena, &others, json_string_value(item));
    }
    json_array_foreach(first, i, item) {
        if (!set_has(&others, json_string_value(item)))
            json_array_append(result, item);
    }
    return result;
}

static void add_changed_facts(json_t *list, json_t *before, json_t *after) {
    json_t *all = json_object(), *value;
    const char *name;
    json_object_update(all, before);
    json_object_update(all, after);
    json_object_foreach(all, name, value) {
        json_t *old = json_object_get(before, name), *new = json_object_get(after, name);
        if (json_is_string(value) && !json_equal(old, new))
            json_array_append_new(list, json_pack("{ss sO? sO?}", "name", name, "before", old, "after", new));
    }
    json_decref(all);
}

static const char *member_key(struct arena *arena, const char *subject, const char *name) {
    const char *bang = strrchr(subject, '!');
    return arena_format(arena, "%.*s!%s", bang ? (int)(bang - subject) : 0, subject, dll_key(arena, name));
}

static void note_members(struct diff *diff, json_t *subjects) {
    const char *subject;
    json_t *facts;
    json_object_foreach(subjects, subject, facts) {
        const char *name = base_name(subject), *bang = strrchr(name, '!');
        if (json_object_get(facts, FACT_OF_WINDOWS))
            set_add(&diff->arena, &diff->members, member_key(&diff->arena, subject, bang ? bang + 1 : name));
    }
}

static bool finds_dll(struct diff *diff, const char *subject, const char *path, const char *machine,
                      const char *key) {
    bool is_member = !os_exists(path);
    dll_search_from(&diff->dlls, path, is_member, machine, !ends_with(path, ".exe"), &(struct list){0});
    return (is_member && set_has(&diff->members, member_key(&diff->arena, subject, key))) ||
           dll_taken_on_trust(&diff->dlls, key) || dll_copies(&diff->dlls, key).count;
}

/* Of the libraries that a file newly needs, those that it would not find on this machine. */
static json_t *not_found(struct diff *diff, const char *subject, const json_t *facts, const json_t *needs) {
    const char *operand = diff->options->operands[1];
    struct part file = {
        .path = diff->kind == SNAPSHOT_FILE ? operand : path_join(&diff->arena, operand, subject),
        .runpath = json_string_value(json_object_get(facts, "run path")),
    };
    const char *machine = json_string_value(json_object_get(facts, FACT_OF_WINDOWS));
    json_t *missing = json_array(), *need;
    size_t i;
    json_array_foreach(diff->kind == SNAPSHOT_REPORT ? NULL : needs, i, need) {
        const char *name = json_string_value(need);
        if (machine ? !finds_dll(diff, subject, file.path, machine, name)
                    : image_native_format() == FORMAT_ELF && !loader_find(&diff->loader, name, &file, NULL))
            json_array_append(missing, need);
    }
    return missing;
}

/* Either side may be NULL. */
static void compare(struct diff *diff, const char *old_name, json_t *before, const char *name,
                    json_t *after) {
    struct arena *arena = &diff->arena;
    if (json_equal(before, after) && strcmp(old_name, name) == 0)
        return;
    json_t *facts = json_array(), *old_needs = json_object_get(before, "needs"),
           *needs = json_object_get(after, "needs");
    json_t *new_needs = only_in(arena, needs, old_needs);
    json_t *old_exports = after ? json_object_get(before, "exports") : NULL;
    add_changed_facts(facts, before, after);
    json_array_append_new(
        diff->changes,
        json_pack("{ss ss ss? so so so so so so so}", "subject", name, "change",
                  !before  ? "added"
                  : !after ? "removed"
                           : "changed",
                  "replaces", strcmp(old_name, name) == 0 ? NULL : old_name, "facts", facts, "not_found_here",
                  not_found(diff, name, after, new_needs), "now_needs", new_needs, "no_longer_needs",
                  only_in(arena, after ? old_needs : NULL, needs), "now_needs_versions",
                  only_in(arena, before ? json_object_get(after, "needs_versions") : NULL,
                          json_object_get(before, "needs_versions")),
                  "now_imports",
                  only_in(arena, before ? json_object_get(after, "imports") : NULL,
                          json_object_get(before, "imports")),
                  "no_longer_exports", only_in(arena, old_exports, json_object_get(after, "exports"))));
}

/* An update often changes the version in a file's name. */
static const char *without_digits(struct arena *arena, const char *name) {
    struct text text = {0};
    for (; *name; name++)
        text_add_bytes(&text, name, strchr("0123456789.", *name) ? 0 : 1);
    return arena_take(arena, &text);
}

static void compare_all(struct diff *diff, json_t *before, json_t *after) {
    json_t *gone = json_object(), *replaced = json_object(), *facts;
    const char *name;
    json_object_foreach(before, name, facts) {
        if (!json_object_get(after, name))
            json_object_set_new(gone, without_digits(&diff->arena, name), json_string(name));
    }
    json_object_foreach(after, name, facts) {
        const char *stem = without_digits(&diff->arena, name);
        const char *old_name =
            json_object_get(before, name) ? NULL : json_string_value(json_object_get(gone, stem));
        old_name = old_name && !json_object_get(replaced, old_name) ? old_name : name;
        json_object_set_new(replaced, old_name, json_true());
        compare(diff, old_name, json_object_get(before, old_name), name, facts);
    }
    json_object_foreach(before, name, facts) {
        if (!json_object_get(replaced, name))
            compare(diff, name, facts, name, NULL);
    }
    json_decref(gone);
    json_decref(replaced);
}

static const char *member(const json_t *object, const char *key, const char *otherwise) {
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : otherwise;
}

static void add_line(struct text *text, const char *indent, const char *line) {
    text_add(text, indent);
    text_add_printable(text, line);
    text_add(text, "\n");
}

static void add_names(struct text *text, struct diff *diff, const json_t *change, const char *key,
                      const char *label) {
    const json_t *names = json_object_get(change, key);
    struct text line = {0};
    size_t count = json_array_size(names),
           shown = count > MOST_NAMES_SHOWN && !diff->options->style.verbose ? MOST_NAMES_SHOWN : count;
    for (size_t i = 0; i < shown; i++)
        text_format(&line, "%s %s", i ? "," : label, json_string_value(json_array_get(names, i)));
    if (shown < count)
        text_format(&line, " and %zu more", count - shown);
    if (count)
        add_line(text, "  ", arena_take(&diff->arena, &line));
}

static void add_change_text(struct text *text, struct diff *diff, const json_t *change) {
    struct arena *arena = &diff->arena;
    const char *kind = member(change, "change", ""), *replaces = member(change, "replaces", NULL);
    bool changed = strcmp(kind, "changed") == 0;
    add_line(text, "\n",
             arena_format(arena, "%s %s%s", member(change, "subject", ""), replaces ? "replaces " : kind,
                          replaces ? replaces : ""));
    size_t i;
    json_t *fact;
    json_array_foreach(strcmp(kind, "removed") == 0 ? NULL : json_object_get(change, "facts"), i, fact) {
        add_line(text, "  ",
                 arena_format(arena, "%s: %s%s%s", member(fact, "name", ""),
                              changed ? member(fact, "before", "none") : "", changed ? " -> " : "",
                              member(fact, "after", "none")));
    }
    add_names(text, diff, change, "now_needs", "now needs");
    add_names(text, diff, change, "not_found_here", "not found on this machine:");
    add_names(text, diff, change, "no_longer_needs", "no longer needs");
    add_names(text, diff, change, "now_needs_versions", "now needs the symbol versions");
    add_names(text, diff, change, "now_imports", "now imports");
    add_names(text, diff, change, "no_longer_exports", "no longer exports");
}

static int append_json(const char *bytes, size_t size, void *text) {
    text_add_bytes(text, bytes, size);
    return 0;
}

static int answer(struct diff *diff, const struct snapshot *before, const struct snapshot *after,
                  struct text *output) {
    const struct options *options = diff->options;
    if (before->kind != after->kind)
        return complain(
            "diff", "compare two reports, two libraries, or two directories or archives, not one of each");
    diff->kind = after->kind;
    note_members(diff, after->subjects);
    if (diff->kind == SNAPSHOT_FILE) {
        text_add_printable(output, options->operands[1]);
        const char *name = arena_take(&diff->arena, output);
        compare(diff, name, json_object_get(before->subjects, ""), name,
                json_object_get(after->subjects, ""));
    } else {
        compare_all(diff, before->subjects, after->subjects);
    }
    size_t count = json_array_size(diff->changes);
    if (options->json) {
        text_add(output, "{\"schema\": 1, \"changes\": ");
        json_dump_callback(diff->changes, append_json, output, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        text_add(output, "}\n");
    } else {
        add_verdict_text(output, count ? SEVERITY_WARNING : SEVERITY_INFO,
                         count ? arena_format(&diff->arena, "%zu change%s.", count, count > 1 ? "s" : "")
                               : "Nothing changed.",
                         options->style);
        for (size_t i = 0; i < count; i++)
            add_change_text(output, diff, json_array_get(diff->changes, i));
    }
    return count ? EXIT_PROBLEM : EXIT_WELL;
}

/* Jansson drops what it has no memory for, and a fact that is dropped would show as a change. */
static void *allocate_or_exit(size_t size) {
    void *memory = malloc(size);
    if (!memory)
        _Exit(complain(NULL, "out of memory"));
    return memory;
}

int command_diff(const struct options *options, struct text *output) {
    json_set_alloc_funcs(allocate_or_exit, free);
    struct diff diff = {.loader = {.arena = &diff.arena, .root = options->root},
                        .dlls = {.arena = &diff.arena, .root = options->root},
                        .options = options,
                        .changes = json_array()};
    struct snapshot snapshots[2];
    int status = EXIT_WELL;
    for (int i = 0; i < 2; i++) {
        const char *problem = snapshot_take(&diff.arena, options->operands[i], &snapshots[i]);
        status = problem ? complain(options->operands[i], problem) : status;
    }
    if (status == EXIT_WELL)
        status = answer(&diff, &snapshots[0], &snapshots[1], output);
    output->failed |= diff.arena.failed;
    json_decref(snapshots[0].subjects);
    json_decref(snapshots[1].subjects);
    json_decref(diff.changes);
    dll_search_end(&diff.dlls);
    arena_free(&diff.arena);
    return status;
}
