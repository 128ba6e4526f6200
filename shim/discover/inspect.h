/* What a candidate's files say before anything is loaded. */
#ifndef CUDASHIM_DISCOVER_INSPECT_H
#define CUDASHIM_DISCOVER_INSPECT_H

#include "binary/image.h"
#include "discover/loader_search.h"
#include "report/diagnostic.h"

/* Reads the candidate's own file: enough to rank it. */
void inspect_file(struct plan *plan, struct candidate *candidate);

/* Finds and reads the files that would be loaded with it. */
void inspect_parts(struct plan *plan, struct loader_search *loader, struct candidate *candidate);

/* The last step of that, where the loader cannot be left to it. */
void inspect_dependencies(struct plan *plan, struct loader_search *loader, struct candidate *candidate);

/* Fills in a part from the file at part->path, or says what is wrong with it. With `library` below
 * LIBRARY_COUNT, the file must also export some of that library's functions. */
const struct diagnostic *read_part(struct arena *arena, struct details details, struct part *part,
                                   enum library library);

enum code explain_image_status(struct arena *arena, enum image_status status, const struct image *image,
                               struct details *details);

bool file_mentions(const char *path, const char *text, size_t largest_file);

#endif
