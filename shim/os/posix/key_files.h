/* Files of /proc and /sys that have a key and a value on each line. Nothing is allocated. */
#ifndef CUDASHIM_OS_POSIX_KEY_FILES_H
#define CUDASHIM_OS_POSIX_KEY_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* Copies the rest of the first line that starts with `key`, less the padding before the value.
 * Only the first 4 KB are searched. */
bool key_file_text(const char *path, const char *key, char *value, size_t size);

/* The value times `unit`, unless it is missing, 0 or too large. */
size_t key_file_number(const char *path, const char *key, size_t unit, size_t otherwise);

#endif
