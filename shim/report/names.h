/* The words for things, as reports and settings spell them. */
#ifndef CUDASHIM_REPORT_NAMES_H
#define CUDASHIM_REPORT_NAMES_H

#include "base/facts.h"

extern const char *const source_names[SOURCE_COUNT];

const char *backend_name(enum backend backend);
const char *library_title(enum library library); /* "cuBLAS" */

/* How to install a library for a CUDA major version; for cuDNN, of the given version or a newer minor. */
const char *install_command(struct arena *arena, enum library library, struct version cuda,
                            struct version cudnn);
/* Quoted for this system's shell. */
const char *pip_install(struct arena *arena, const char *requirement);

#endif
