#include "os/log_file.h"

#include <fcntl.h>
#include <unistd.h>

bool os_open_log(struct os_log_file *log, const char *path) {
    int opened = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666), kept = -1;
    if (opened < 0)
        return false;
    if (atomic_compare_exchange_strong(&log->descriptor, &kept, opened))
        return true;
    bool replaced = dup3(opened, kept, O_CLOEXEC) >= 0;
    close(opened);
    return replaced;
}

void os_write_log(const struct os_log_file *log, const char *text) {
    dprintf(log->descriptor, "%s", text);
}

bool os_can_write_stream(const FILE *stream) {
    (void)stream;
    return true;
}
