#include "archive.h"

#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>

static const char damaged[] = "the archive is damaged or cut short";

struct stream {
    const struct input *input;
    uint64_t position;
};

static voidpf open_stream(voidpf stream, const void *name, int mode) {
    (void)name, (void)mode;
    return stream;
}

static uLong read_stream(voidpf unused, voidpf opaque, void *buffer, uLong size) {
    (void)unused;
    struct stream *stream = opaque;
    uint64_t left = stream->position < stream->input->size ? stream->input->size - stream->position : 0;
    size = size < left ? size : left;
    if (!input_read(stream->input, stream->position, buffer, size))
        return 0;
    stream->position += size;
    return size;
}

static ZPOS64_T tell_stream(voidpf unused, voidpf stream) {
    (void)unused;
    return ((struct stream *)stream)->position;
}

static long seek_stream(voidpf unused, voidpf opaque, ZPOS64_T offset, int origin) {
    (void)unused;
    struct stream *stream = opaque;
    stream->position = offset + (origin == ZLIB_FILEFUNC_SEEK_CUR   ? stream->position
                                 : origin == ZLIB_FILEFUNC_SEEK_END ? stream->input->size
                                                                    : 0);
    return 0;
}

/* As the error callback it makes every short read an error, where minizip would read zeros. */
static int always_an_error(voidpf unused, voidpf stream) {
    (void)unused, (void)stream;
    return 1;
}

bool is_archive(const struct input *input) {
    char magic[4];
    return input_read(input, 0, magic, 4) &&
           (memcmp(magic, "PK\3\4", 4) == 0 || memcmp(magic, "PK\5\6", 4) == 0);
}

struct walk {
    enum image_format format;
    archive_visitor *visit;
    void *context;
    uint64_t bytes_left, members_left; /* shared by nested archives */
};

static const char *visit_archive(struct walk *walk, const struct input *input, const char *prefix, int depth);

static const char *weigh(struct walk *walk, unzFile zip) {
    int status = unzGoToFirstFile(zip);
    for (unz_file_info64 info; status == UNZ_OK; status = unzGoToNextFile(zip)) {
        if (unzGetCurrentFileInfo64(zip, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK)
            return damaged;
        if (walk->members_left-- == 0)
            return "the archive has more than 500000 members";
        /* Members can overlap, so the packed sizes count too. */
        uint64_t cost =
            info.uncompressed_size > info.compressed_size ? info.uncompressed_size : info.compressed_size;
        if (cost > walk->bytes_left)
            return "the archive unpacks to more than 100 times its size, as a zip bomb does";
        walk->bytes_left -= cost;
    }
    return status == UNZ_END_OF_LIST_OF_FILE ? NULL : damaged;
}

/* Entered with the member open and its first four bytes read. */
static const char *visit_whole(struct walk *walk, unzFile zip, const char *name, const char *head,
                               uint64_t size, int depth) {
    if (size > ARCHIVE_LARGEST_MEMBER)
        return "a member of the archive is larger than 2 GiB";
    unsigned char *bytes = malloc(size);
    if (!bytes)
        return "out of memory";
    memcpy(bytes, head, 4);
    struct input member = {.memory = bytes, .size = size};
    bool whole =
        unzReadCurrentFile(zip, bytes + 4, size - 4) == (int)(size - 4) && unzCloseCurrentFile(zip) == UNZ_OK;
    const char *problem = whole ? NULL : damaged;
    if (whole && is_archive(&member))
        problem = visit_archive(walk, &member, name, depth + 1);
    else if (whole)
        walk->visit(walk->context, name, member);
    free(bytes);
    return problem;
}

static const char *visit_member(struct walk *walk, unzFile zip, const char *prefix, int depth) {
    char name[4096] = "", head[4];
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(zip, &info, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return damaged;
    if (info.uncompressed_size < sizeof head || ends_with(name, ".class") || ends_with(name, ".py"))
        return NULL;
    if (info.flag & 1 || (info.compression_method != 0 && info.compression_method != Z_DEFLATED))
        return "the archive is encrypted, or packed by another method than deflate";
    if (unzOpenCurrentFile(zip) != UNZ_OK || unzReadCurrentFile(zip, head, sizeof head) != sizeof head)
        return damaged;
    bool nested = memcmp(head, "PK\3\4", 4) == 0 && (ends_with(name, ".jar") || ends_with(name, ".whl"));
    enum image_format format = image_format_of(head, sizeof head);
    if (!nested && (!format || (walk->format && format != walk->format)))
        return NULL;
    struct arena arena = {0};
    const char *full_name = arena_format(&arena, "%s%s%s", prefix, *prefix ? "!" : "", name);
    const char *problem = visit_whole(walk, zip, full_name, head, info.uncompressed_size, depth);
    arena_free(&arena);
    return problem;
}

static const char *visit_archive(struct walk *walk, const struct input *input, const char *prefix,
                                 int depth) {
    if (depth > ARCHIVE_MOST_NESTING)
        return "archives are nested more than 2 deep";
    struct stream stream = {input, 0};
    zlib_filefunc64_def functions = {open_stream,     read_stream,     NULL,   tell_stream, seek_stream,
                                     always_an_error, always_an_error, &stream};
    char magic[4];
    /* An archive with no member starts with its closing record, where minizip does not find it. */
    if (input_read(input, 0, magic, sizeof magic) && memcmp(magic, "PK\5\6", sizeof magic) == 0)
        return NULL;
    unzFile zip = unzOpen2_64("", &functions);
    if (!zip)
        return damaged;
    const char *problem = weigh(walk, zip);
    for (int status = unzGoToFirstFile(zip); !problem && status == UNZ_OK; status = unzGoToNextFile(zip))
        problem = visit_member(walk, zip, prefix, depth);
    unzClose(zip);
    return problem;
}

const char *archive_visit(const struct input *input, enum image_format format, archive_visitor *visit,
                          void *context) {
    struct walk walk = {format, visit, context, input->size * ARCHIVE_MOST_EXPANSION + ARCHIVE_FREE_BYTES,
                        ARCHIVE_MOST_MEMBERS};
    return visit_archive(&walk, input, "", 1);
}
