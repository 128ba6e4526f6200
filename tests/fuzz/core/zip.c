#include "archive.h"

#include <string.h>

static void touch(void *bytes, const char *name, struct input member) {
    *(volatile size_t *)bytes += strlen(name) + member.memory[member.size - 1];
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    archive_visit(&(struct input){.memory = data, .size = size}, FORMAT_UNKNOWN, touch, &(size_t){0});
    return 0;
}
