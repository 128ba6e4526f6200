/* A whole plan as text or JSON. */
#ifndef CUDASHIM_REPORT_REPORT_H
#define CUDASHIM_REPORT_REPORT_H

#include "base/facts.h"
#include "report/diagnostic.h"

/* cuRAND does not count: few programs need it, and few machines would be called healthy. */
enum backend overall_backend(const struct plan *plan);

/* What a diagnostic means on this machine can be less than it means in the catalogue. */
struct finding {
    const struct diagnostic *diagnostic;
    enum severity severity;
    const char *library; /* or NULL */
};

/* A list of struct finding, the weightiest first. */
struct list plan_findings(struct arena *arena, const struct plan *plan);
void add_finding(struct arena *arena, struct list *findings, const struct diagnostic *diagnostic,
                 enum severity severity, const char *library);

struct text_style {
    bool verbose, colour;
};

void report_text(struct text *text, const struct plan *plan, struct text_style style);
void add_findings_text(struct text *text, const struct list *findings, struct text_style style);
void add_verdict_text(struct text *text, enum severity severity, const char *verdict,
                      struct text_style style);

void report_json(struct text *text, const struct plan *plan);
void add_findings_json(struct text *text, const struct list *findings);
void add_strings_json(struct text *text, const struct list *strings);

/* The file that serves a library on the GPU, or NULL. */
const struct part *serving_file(const struct plan *plan, enum library library);

#endif
