/* Windows gets no code made at run time: kernels stay on the interpreter. */
#include "os/code.h"

void *os_code_create(const void *bytes, size_t size) {
    (void)bytes, (void)size;
    return NULL;
}

void os_code_free(void *code, size_t size) {
    (void)code, (void)size;
}

bool os_may_hold_code(const struct file *file) {
    (void)file;
    return false;
}
