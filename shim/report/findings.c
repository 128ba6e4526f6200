#include "report/report.h"

enum backend overall_backend(const struct plan *plan) {
    enum backend runtime = plan->choices[LIBRARY_CUDART].backend;
    enum backend blas = plan->choices[LIBRARY_CUBLAS].backend, dnn = plan->choices[LIBRARY_CUDNN].backend;
    if (runtime != BACKEND_GPU || (blas == BACKEND_GPU && dnn == BACKEND_GPU))
        return runtime;
    return BACKEND_MIXED;
}

const struct part *serving_file(const struct plan *plan, enum library library) {
    const struct choice *choice = &plan->choices[chosen_with(library)];
    if (choice->backend != BACKEND_GPU)
        return NULL;
    if (library != LIBRARY_CUBLASLT)
        return &choice->candidate->file;
    return choice->candidate->parts.count > 1 ? choice->candidate->parts.items[0] : NULL;
}

void add_finding(struct arena *arena, struct list *findings, const struct diagnostic *diagnostic,
                 enum severity severity, const char *library) {
    struct finding *finding = diagnostic ? arena_alloc(arena, sizeof *finding) : NULL;
    if (finding) {
        enum severity most = catalogue[diagnostic->code].severity;
        *finding = (struct finding){diagnostic, severity < most ? severity : most, library};
        list_add(arena, findings, finding);
    }
}

struct list plan_findings(struct arena *arena, const struct plan *plan) {
    struct list findings = {0};
    const struct diagnostic *shared = plan->choices[LIBRARY_CUDART].cause;
    add_finding(arena, &findings, shared, SEVERITY_ERROR, NULL);
    add_finding(arena, &findings, plan->obstacle, SEVERITY_ERROR, NULL);
    for (int library = 0; library < LIBRARY_COUNT; library++) {
        const struct choice *choice = &plan->choices[library];
        const char *name = abi_libraries[library].name;
        enum severity severity = abi_libraries[library].is_extra ? SEVERITY_INFO : SEVERITY_ERROR;
        add_finding(arena, &findings, choice->cause == shared ? NULL : choice->cause, severity, name);
        add_finding(arena, &findings, choice->candidate ? choice->candidate->doubt : NULL, severity, name);
        add_finding(arena, &findings, choice->candidate ? choice->candidate->remark : NULL, severity, name);
    }
    for (size_t i = 0; i < plan->warnings.count; i++)
        add_finding(arena, &findings, plan->warnings.items[i], SEVERITY_WARNING, NULL);
    for (int library = 0; library < LIBRARY_COUNT; library++)
        for (size_t i = 0; i < plan->candidates[library].count; i++) {
            const struct diagnostic *rejection =
                ((const struct candidate *)plan->candidates[library].items[i])->rejection;
            if (rejection != plan->choices[library].cause)
                add_finding(arena, &findings, rejection, SEVERITY_INFO, abi_libraries[library].name);
        }
    return findings;
}
