/* The report for people: the verdict first, and one screen unless it is verbose. */
#include "report/names.h"
#include "report/report.h"

enum { MOST_OTHERS_SHOWN = 2, MOST_GPUS_SHOWN = 2 };

static void add_coloured(struct text *text, enum severity severity, const char *words,
                         struct text_style style) {
    static const char *const colours[] = {"\033[1;32m", "\033[1;33m", "\033[1;31m"};
    text_add(text, style.colour ? colours[severity] : "");
    text_add_printable(text, words);
    text_add(text, style.colour ? "\033[0m" : "");
}

void add_verdict_text(struct text *text, enum severity severity, const char *verdict,
                      struct text_style style) {
    add_coloured(text, severity, verdict, style);
    text_add(text, "\n");
}

void add_findings_text(struct text *text, const struct list *findings, struct text_style style) {
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = findings->items[i];
        /* What only explains a candidate that was passed over is detail. */
        if (finding->severity == SEVERITY_INFO && finding->library && !style.verbose)
            continue;
        text_add(text, "\n");
        add_coloured(text, finding->severity, severity_name(finding->severity), style);
        text_add(text, ": ");
        add_notice(text, NULL, finding->diagnostic);
        text_add(text, "\n");
    }
}

static void add_verdict(struct text *text, struct arena *arena, const struct plan *plan,
                        struct text_style style) {
    enum backend backend = overall_backend(plan);
    const char *program =
        arena_format(arena, "A program built for CUDA %s and cuDNN %s",
                     version_string(arena, plan->request.cuda), version_string(arena, plan->request.cudnn));
    bool blas = plan->choices[LIBRARY_CUBLAS].backend == BACKEND_GPU,
         dnn = plan->choices[LIBRARY_CUDNN].backend == BACKEND_GPU;
    const char *outcome =
        backend == BACKEND_GPU   ? "runs on the GPU."
        : backend == BACKEND_CPU ? "runs on the CPU."
        : backend == BACKEND_NONE
            ? "finds no device."
            : arena_format(arena, "runs on the GPU, %s %s.",
                           plan->settings.wish == WISH_GPU ? "without" : "with the CPU serving",
                           blas  ? "cuDNN"
                           : dnn ? "cuBLAS"
                                 : "cuBLAS and cuDNN");
    add_verdict_text(text,
                     backend == BACKEND_GPU    ? SEVERITY_INFO
                     : backend == BACKEND_NONE ? SEVERITY_ERROR
                                               : SEVERITY_WARNING,
                     arena_format(arena, "%s %s", program, outcome), style);
}

static void add_gpus(struct text *text, const struct plan *plan, struct text_style style) {
    const struct list *gpus = plan->started_driver ? &plan->started_driver->start.gpus : &(struct list){0};
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = gpus->items[i];
        if (i == MOST_GPUS_SHOWN && !style.verbose) {
            text_format(text, "  GPUs     and %zu more\n", gpus->count - i);
            return;
        }
        text_format(text, "  GPU %-4zu ", i);
        text_add_printable(text, gpu->name);
        text_format(text, ", compute capability %d.%d\n", gpu->capability / 10, gpu->capability % 10);
    }
}

static void add_candidate(struct text *text, struct arena *arena, const struct candidate *candidate) {
    bool is_driver = candidate->library == LIBRARY_DRIVER;
    const char *version = is_driver ? candidate->release : version_string(arena, candidate->version);
    text_format(text, "%-10s ", version ? version : "");
    text_add_printable(text, candidate->file.path);
    text_format(text, " (%s", source_names[candidate->source]);
    if (candidate->cuda.parts && (is_driver || candidate->library == LIBRARY_CUDNN))
        text_format(text, ", %s CUDA %s", is_driver ? "up to" : "for",
                    version_string(arena, candidate->cuda));
    text_add(text, ")");
    if (candidate->rejection)
        text_format(text, " [%s]", catalogue[candidate->rejection->code].code);
    text_add(text, "\n");
}

static void add_library(struct text *text, struct arena *arena, const struct plan *plan, enum library library,
                        struct text_style style) {
    const struct choice *choice = &plan->choices[library];
    const struct list *candidates = &plan->candidates[library];
    text_format(text, "  %-8s ", abi_libraries[library].name);
    add_coloured(text, choice->backend == BACKEND_GPU ? SEVERITY_INFO : SEVERITY_WARNING,
                 arena_format(arena, "%-9s", backend_name(choice->backend)), style);
    if (choice->candidate)
        add_candidate(text, arena, choice->candidate);
    else
        text_add(text, candidates->count || plan->settings.wish == WISH_CPU ? "\n" : "not found\n");
    for (size_t i = 0; style.verbose && choice->candidate && i + 1 < choice->candidate->parts.count; i++) {
        text_format(text, "%31s", "with ");
        text_add_printable(text, ((const struct part *)choice->candidate->parts.items[i])->path);
        text_add(text, "\n");
    }
    for (size_t i = 0, shown = 0; i < candidates->count; i++) {
        const struct candidate *candidate = candidates->items[i];
        if (candidate == choice->candidate)
            continue;
        if (shown++ == MOST_OTHERS_SHOWN && !style.verbose) {
            text_format(text, "%11sand %zu more: shimprobe -v\n", "",
                        candidates->count - shown + !choice->candidate);
            return;
        }
        text_format(text, "%11s%-9s", "", candidate->rejection ? "rejected" : "unused");
        add_candidate(text, arena, candidate);
    }
}

static void add_kernels(struct text *text, const struct llvm *llvm) {
    text_add(text, "  kernels  cpu      ");
    if (llvm->path) {
        text_format(text, "LLVM %-5d ", llvm->major);
        text_add_printable(text, llvm->path);
    } else {
        text_add(text, "interpreted");
    }
    if (llvm->package)
        text_format(text, "; the package %s (LLVM 14 or newer) makes them faster", llvm->package);
    text_add(text, "\n");
}

void report_text(struct text *text, const struct plan *plan, struct text_style style) {
    struct arena arena = {0};
    struct list findings = plan_findings(&arena, plan);
    add_verdict(text, &arena, plan, style);
    add_findings_text(text, &findings, style);
    text_add(text, "\n");
    add_gpus(text, plan, style);
    for (int library = 0; library < LIBRARY_COUNT; library++)
        if (library != LIBRARY_CUBLASLT)
            add_library(text, &arena, plan, library, style);
    if (overall_backend(plan) == BACKEND_CPU)
        add_kernels(text, &plan->llvm);
    text->failed |= arena.failed;
    arena_free(&arena);
}
