#include "base/text.h"

#include "base/shortage.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(struct text *text, size_t more) {
    if (!text->failed && more >= text->capacity - text->length) {
        size_t capacity = 2 * (text->length + more) + 64;
        char *data = realloc(text->data, capacity);
        if (data) {
            text->data = data;
            text->capacity = capacity;
        } else {
            note_shortage(ENOMEM);
            text->failed = true;
        }
    }
    return !text->failed;
}

void text_add_bytes(struct text *text, const char *bytes, size_t length) {
    if (!reserve(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_format(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !reserve(text, length))
        return;
    va_start(arguments, format);
    text->length += vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

/* The length of the UTF-8 character here; 0 if it is malformed or a control character. */
static size_t visible_character(const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    size_t length = bytes[0] >= 0xf8   ? 0
                    : bytes[0] >= 0xf0 ? 4
                    : bytes[0] >= 0xe0 ? 3
                    : bytes[0] >= 0xc0 ? 2
                                       : 0;
    unsigned point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    static const unsigned lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point >= lowest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

void text_add_printable(struct text *text, const char *string) {
    while (*string) {
        size_t length = visible_character(string);
        if (length)
            text_add_bytes(text, string, length);
        else
            text_format(text, "\\x%02x", (unsigned char)*string);
        string += length ? length : 1;
    }
}

void text_add_json(struct text *text, const char *string) {
    if (!string) {
        text_add(text, "null");
        return;
    }
    text_add(text, "\"");
    while (*string) {
        size_t length = visible_character(string);
        unsigned char byte = *string;
        if (byte == '"' || byte == '\\')
            text_add(text, "\\");
        if (length)
            text_add_bytes(text, string, length);
        else
            text_format(text, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
        string += length ? length : 1;
    }
    text_add(text, "\"");
}

void text_add_shell(struct text *text, const char *string) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@";
    if (*string && string[strspn(string, plain)] == '\0') {
        text_add(text, string);
        return;
    }
    text_add(text, "'");
    for (; *string; string++)
        text_add_bytes(text, *string == '\'' ? "'\\''" : string, *string == '\'' ? 4 : 1);
    text_add(text, "'");
}

const char *text_string(const struct text *text) {
    return text->data ? text->data : "";
}

void text_free(struct text *text) {
    free(text->data);
    *text = (struct text){0};
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
