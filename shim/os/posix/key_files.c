#include "os/posix/key_files.h"

#include "os/threads.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool key_file_text(const char *path, const char *key, char *value, size_t size) {
    char text[4096] = "";
    int cancellation = os_forbid_cancellation(), file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        ssize_t length = read(file, text, sizeof text - 1);
        text[length > 0 ? length : 0] = '\0';
        close(file);
    }
    os_restore_cancellation(cancellation);
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        const char *start = line + strlen(key);
        start += strspn(start, " \t:");
        snprintf(value, size, "%.*s", (int)strcspn(start, "\n"), start);
        return true;
    }
    return false;
}

size_t key_file_number(const char *path, const char *key, size_t unit, size_t otherwise) {
    char text[32];
    size_t number = key_file_text(path, key, text, sizeof text) ? strtoull(text, NULL, 10) : 0;
    return number && number <= SIZE_MAX / unit ? number * unit : otherwise;
}
