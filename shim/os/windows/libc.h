/* What glibc has and Windows' C library lacks. The build puts this before every source file. */
#ifndef CUDASHIM_OS_WINDOWS_LIBC_H
#define CUDASHIM_OS_WINDOWS_LIBC_H

#include <stddef.h>

void *memmem(const void *bytes, size_t size, const void *sought, size_t length);
char *strcasestr(const char *string, const char *sought);
int strverscmp(const char *first, const char *second);
void qsort_r(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
             void *context);

#endif
