/* Files that a program asks a library to log to. Any thread may write while another opens. */
#ifndef CUDASHIM_OS_LOG_FILE_H
#define CUDASHIM_OS_LOG_FILE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

/* It is never closed, only pointed at another file. */
struct os_log_file {
    atomic_int descriptor; /* starts at -1 */
};

/* Creates or empties the file. On failure the log stays as it was. */
bool os_open_log(struct os_log_file *log, const char *path);
void os_write_log(const struct os_log_file *log, const char *text);

/* On Windows the program may have another C library, whose FILE ours cannot write to. */
bool os_can_write_stream(const FILE *stream);

#endif
