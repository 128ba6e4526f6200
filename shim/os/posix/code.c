#include "os/code.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *os_code_create(const void *bytes, size_t size) {
    char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return NULL;
    memcpy(code, bytes, size);
    __builtin___clear_cache(code, code + size);
    if (mprotect(code, size, PROT_READ | PROT_EXEC) == 0)
        return code;
    munmap(code, size);
    return NULL;
}

void os_code_free(void *code, size_t size) {
    munmap(code, size);
}

bool os_may_hold_code(const struct file *file) {
    struct stat status;
    return file->info.is_mine && fstat(file->descriptor, &status) == 0 &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}
