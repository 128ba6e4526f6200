/* What diff compares: a JSON object that maps each subject, a file or a library, to an object of its facts.
 * A fact is a string, except "needs", "needs_versions", "imports" and "exports", which are arrays of them. */
#ifndef CUDASHIM_SHIMPROBE_SNAPSHOT_H
#define CUDASHIM_SHIMPROBE_SNAPSHOT_H

#include "binary/image.h"

#include <jansson.h>

enum { LARGEST_REPORT = 16 << 20, MOST_DIRECTORY_ENTRIES = 200000, DEEPEST_DIRECTORY = 32 };

#define FACT_OF_WINDOWS "for Windows on" /* only an EXE or a DLL has it: its processor */

enum snapshot_kind { SNAPSHOT_REPORT, SNAPSHOT_FILE, SNAPSHOT_TREE };

struct snapshot {
    enum snapshot_kind kind;
    json_t *subjects;
};

/* Each gives NULL, or why it cannot be read. The caller releases `subjects` either way. */
const char *snapshot_take(struct arena *arena, const char *path, struct snapshot *snapshot);
const char *snapshot_of_report(struct arena *arena, const char *bytes, size_t size, json_t *subjects);

#endif
