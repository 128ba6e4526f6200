/* A growing string, and the ways to put somebody else's text into ours. */
#ifndef CUDASHIM_BASE_TEXT_H
#define CUDASHIM_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#ifdef __clang__
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#else /* To MinGW's gcc, "printf" is Microsoft's. */
#define PRINTF_LIKE(position) __attribute__((format(gnu_printf, position, (position) + 1)))
#endif

/* Starts zeroed. After a failed allocation it stays `failed` and takes no more, so check once at the end. */
struct text {
    char *data;
    size_t length, capacity;
    bool failed;
};

void text_add_bytes(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2);

/* Control characters and bytes that are not UTF-8 become \xNN, so that a terminal shows them. */
void text_add_printable(struct text *text, const char *string);
/* A quoted JSON string, or null. Bytes that are not UTF-8 become U+FFFD. */
void text_add_json(struct text *text, const char *string);
/* One word for a POSIX shell. */
void text_add_shell(struct text *text, const char *string);

const char *text_string(const struct text *text);
void text_free(struct text *text);

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
const char *base_name(const char *path);

#endif
