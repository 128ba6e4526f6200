/* The keys are a contract: add to them, never change one. docs/shimprobe.md lists them. */
#include "report/names.h"
#include "report/report.h"

static void add_member(struct text *text, const char *key, const char *value) {
    text_format(text, ", \"%s\": ", key);
    text_add_json(text, value);
}

void add_strings_json(struct text *text, const struct list *strings) {
    text_add(text, "[");
    for (size_t i = 0; i < strings->count; i++) {
        text_add(text, i ? ", " : "");
        text_add_json(text, strings->items[i]);
    }
    text_add(text, "]");
}

static void add_file(struct text *text, const struct part *file) {
    text_add(text, "{\"path\": ");
    text_add_json(text, file->path);
    add_member(text, "soname", *file->soname ? file->soname : NULL);
    text_format(text, ", \"size\": %llu, \"modified\": %lld, \"needs\": ", (unsigned long long)file->size,
                (long long)file->modified);
    add_strings_json(text, &file->needed);
}

static void add_candidate(struct text *text, struct arena *arena, const struct candidate *candidate,
                          bool chosen) {
    add_file(text, &candidate->file);
    add_member(text, "found_as", candidate->found_as);
    add_member(text, "source", source_names[candidate->source]);
    add_member(text, "version",
               candidate->library == LIBRARY_DRIVER ? candidate->release
                                                    : version_string(arena, candidate->version));
    add_member(text, "cuda", version_string(arena, candidate->cuda));
    text_format(text, ", \"accepted\": %s, \"chosen\": %s", candidate->rejection ? "false" : "true",
                chosen ? "true" : "false");
    add_member(text, "code", candidate->rejection ? catalogue[candidate->rejection->code].code : NULL);
    text_add(text, ", \"parts\": [");
    for (size_t i = 0; i + 1 < candidate->parts.count; i++) {
        text_add(text, i ? ",\n        " : "\n        ");
        add_file(text, candidate->parts.items[i]);
        text_add(text, "}");
    }
    text_add(text, "]}");
}

static void add_library(struct text *text, struct arena *arena, const struct plan *plan,
                        enum library library) {
    const struct choice *choice = &plan->choices[chosen_with(library)];
    const struct part *file = serving_file(plan, library);
    const char *version = !file                        ? NULL
                          : library != LIBRARY_DRIVER  ? version_string(arena, choice->candidate->version)
                          : choice->candidate->release ? choice->candidate->release
                                                       : version_string(arena, choice->candidate->cuda);
    text_format(text, "    \"%s\": {\"backend\": \"%s\"", abi_libraries[library].name,
                backend_name(choice->backend == BACKEND_GPU && !file ? BACKEND_NONE : choice->backend));
    add_member(text, "path", file ? file->path : NULL);
    add_member(text, "version", version);
    add_member(text, "cuda", file ? version_string(arena, choice->candidate->cuda) : NULL);
    text_add(text, ", \"candidates\": [");
    for (size_t i = 0; i < plan->candidates[library].count; i++) {
        text_add(text, i ? ",\n      " : "\n      ");
        add_candidate(text, arena, plan->candidates[library].items[i],
                      plan->candidates[library].items[i] == choice->candidate);
    }
    text_add(text, "]}");
}

static void add_kernels(struct text *text, struct arena *arena, const struct llvm *llvm) {
    text_format(text, "\"kernels\": {\"engine\": \"%s\"", llvm->path ? "compiler" : "interpreter");
    add_member(text, "llvm", llvm->path);
    add_member(text, "version", llvm->path ? arena_format(arena, "%d", llvm->major) : NULL);
    add_member(text, "package", llvm->package);
    text_add(text, "},\n  ");
}

void add_findings_json(struct text *text, const struct list *findings) {
    text_add(text, "\"diagnostics\": [");
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = findings->items[i];
        const struct catalogue_entry *entry = &catalogue[finding->diagnostic->code];
        text_format(text, "%s\n    {\"code\": \"%s\"", i ? "," : "", entry->code);
        add_member(text, "severity", severity_name(finding->severity));
        add_member(text, "library", finding->library);
        add_member(text, "title", entry->title);
        add_member(text, "message", finding->diagnostic->message);
        add_member(text, "fix", finding->diagnostic->fix);
        text_add(text, "}");
    }
    text_add(text, "]");
}

void report_json(struct text *text, const struct plan *plan) {
    struct arena arena = {0};
    text_format(text, "{\n  \"schema\": 1,\n  \"backend\": \"%s\",\n  \"built_for\": {\"cuda\": ",
                backend_name(overall_backend(plan)));
    text_add_json(text, version_string(&arena, plan->request.cuda));
    add_member(text, "cudnn", version_string(&arena, plan->request.cudnn));
    text_add(text, "},\n  \"kernel_driver\": ");
    text_add_json(text, plan->machine.kernel_driver);
    text_add(text, ",\n  \"gpus\": [");
    for (size_t i = 0; plan->started_driver && i < plan->started_driver->start.gpus.count; i++) {
        const struct gpu *gpu = plan->started_driver->start.gpus.items[i];
        text_format(text, "%s{\"capability\": \"%d.%d\"", i ? ", " : "", gpu->capability / 10,
                    gpu->capability % 10);
        add_member(text, "name", gpu->name);
        text_add(text, "}");
    }
    text_add(text, "],\n  \"libraries\": {\n");
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        add_library(text, &arena, plan, library);
        text_add(text, library + 1 < LIBRARY_COUNT ? ",\n" : "\n  },\n  ");
    }
    add_kernels(text, &arena, &plan->llvm);
    struct list findings = plan_findings(&arena, plan);
    add_findings_json(text, &findings);
    text_add(text, "\n}\n");
    text->failed |= arena.failed;
    arena_free(&arena);
}
