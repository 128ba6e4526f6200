#include "cpu/kernel/jit/image.h"

#include "os/code.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define IMPORT_ADDRESS(name) (void (*)(void))(name),

static int digit_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

struct image image_load(const char *digits) {
    struct image image = {.size = strspn(digits, "0123456789abcdef") / 2};
    struct image_header header = {.imports = {IMAGE_IMPORTS(IMPORT_ADDRESS)}};
    unsigned char *bytes = image.size > sizeof header && !digits[2 * image.size] ? malloc(image.size) : NULL;
    if (!bytes)
        return image;
    for (size_t i = 0; i < image.size; i++)
        bytes[i] = digit_value(digits[2 * i]) << 4 | digit_value(digits[2 * i + 1]);
    memcpy(&header.entry, bytes, sizeof header.entry);
    memcpy(bytes, &header, sizeof header);
    if (header.entry < image.size && (image.code = os_code_create(bytes, image.size)))
        image.entry = (char *)image.code + header.entry;
    free(bytes);
    return image;
}

void image_free(struct image *image) {
    if (image->code)
        os_code_free(image->code, image->size);
    image->code = NULL;
}
