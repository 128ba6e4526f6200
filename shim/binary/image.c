#include "binary/image.h"

#include "binary/elf.h"
#include "binary/pe.h"

#include <string.h>

enum image_format image_native_format(void) {
#ifdef _WIN32
    return FORMAT_PE;
#else
    return FORMAT_ELF;
#endif
}

const char *image_native_machine(void) {
#if defined(__x86_64__)
    return "x86-64";
#elif defined(__aarch64__)
    return "aarch64";
#endif
}

/* A file that ends within the magic is one cut short, and an empty one is taken for this system's. */
enum image_format image_format_of(const void *head, size_t size) {
    if (size == 0)
        return image_native_format();
    if (memcmp(head, "\177ELF", size < 4 ? size : 4) == 0)
        return FORMAT_ELF;
    return memcmp(head, "MZ", size < 2 ? size : 2) == 0 ? FORMAT_PE : FORMAT_UNKNOWN;
}

const char *image_format_name(enum image_format format) {
    return format == FORMAT_PE ? "a PE file" : "an ELF file";
}

enum image_status image_read_for(struct arena *arena, struct input input, enum image_format format,
                                 const char *machine, struct image *image) {
    char head[4];
    size_t size = input.size < sizeof head ? input.size : sizeof head;
    *image = (struct image){.input = input, .soname = ""};
    if (!input_read(&input, 0, head, size))
        return IMAGE_DAMAGED;
    image->format = image_format_of(head, size);
    if (image->format == FORMAT_UNKNOWN || (format && image->format != format))
        return IMAGE_WRONG_FORMAT;
    enum image_status status =
        (image->format == FORMAT_PE ? pe_read_headers : elf_read_headers)(arena, image);
    if (machine && image->machine && strcmp(image->machine, machine) != 0)
        return IMAGE_FOREIGN;
    if (status == IMAGE_OK)
        status = (image->format == FORMAT_PE ? pe_read_names : elf_read_segments)(arena, image);
    return status;
}

enum image_status image_read(struct arena *arena, struct input input, struct image *image) {
    return image_read_for(arena, input, image_native_format(), image_native_machine(), image);
}

enum image_status image_read_any(struct arena *arena, struct input input, struct image *image) {
    return image_read_for(arena, input, FORMAT_UNKNOWN, NULL, image);
}

bool image_read_symbols(struct arena *arena, const struct image *image, struct image_symbols *symbols) {
    *symbols = (struct image_symbols){0};
    return (image->format == FORMAT_PE ? pe_read_symbols : elf_read_dynamic_symbols)(arena, image, symbols);
}

bool image_find_section(struct arena *arena, const struct image *image, const char *name, uint64_t *offset,
                        uint64_t *size) {
    return image->format == FORMAT_PE ? pe_find_section(image, name, offset, size)
                                      : elf_find_section(arena, image, name, offset, size);
}
