#include "os/windows/libc.h"

#include <stdlib.h>
#include <string.h>

void *memmem(const void *bytes, size_t size, const void *sought, size_t length) {
    const char *at = bytes, *end = at + size;
    while (length && (size_t)(end - at) >= length &&
           (at = memchr(at, *(const char *)sought, end - at - length + 1))) {
        if (memcmp(at, sought, length) == 0)
            return (void *)at;
        at++;
    }
    return length ? NULL : (void *)bytes;
}

char *strcasestr(const char *string, const char *sought) {
    for (size_t length = strlen(sought); _strnicmp(string, sought, length) != 0; string++)
        if (!*string)
            return NULL;
    return (char *)string;
}

/* A longer run of digits is a larger number. */
int strverscmp(const char *first, const char *second) {
    static const char digits[] = "0123456789";
    for (; *first && *first == *second; first++)
        second++;
    size_t one = strspn(first, digits), other = strspn(second, digits);
    return one != other ? (one < other ? -1 : 1) : (unsigned char)*first - (unsigned char)*second;
}

struct ordering {
    int (*compare)(const void *, const void *, void *);
    void *context;
};

static int compare_with_context(void *how, const void *first, const void *second) {
    const struct ordering *ordering = how;
    return ordering->compare(first, second, ordering->context);
}

void qsort_r(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
             void *context) {
    qsort_s(items, count, size, compare_with_context, &(struct ordering){compare, context});
}
