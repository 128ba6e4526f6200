/* The native libraries inside jars and wheels. Nothing is written to disk. */
#ifndef CUDASHIM_SHIMPROBE_ARCHIVE_H
#define CUDASHIM_SHIMPROBE_ARCHIVE_H

#include "binary/image.h"

/* An archive is refused, before anything is unpacked, if its directory goes beyond these. */
enum {
    ARCHIVE_MOST_MEMBERS = 500000,
    ARCHIVE_MOST_NESTING = 2,      /* a jar in a jar */
    ARCHIVE_MOST_EXPANSION = 100,  /* times its own size, */
    ARCHIVE_FREE_BYTES = 32 << 20, /* plus this */
};
#define ARCHIVE_LARGEST_MEMBER ((uint64_t)2 << 30)

bool is_archive(const struct input *input);

/* `name` is "lib/a.so", or "inner.jar!lib/a.so"; it and the bytes last for the call. */
typedef void archive_visitor(void *context, const char *name, struct input member);

/* Visits each member that begins as a file of this format does; with FORMAT_UNKNOWN, of either. Gives NULL,
 * or why the archive cannot be read. */
const char *archive_visit(const struct input *input, enum image_format format, archive_visitor *visit,
                          void *context);

#endif
