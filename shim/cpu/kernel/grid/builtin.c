/* printf, assert, malloc and free for kernels. Every byte that they read is checked like a load. */
#include "cpu/kernel/grid/grid.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELD_WIDTH = 1 << 16 };

struct caller {
    struct block *block;
    uint32_t thread, frame;
    struct window guess;
    uint64_t next_argument; /* of printf */
    int arguments_taken;
};

static char *slot(struct caller *caller, int index) {
    struct access access = {SPACE_LOCAL, caller->frame + index * FRAME_SLOT, 8, 1, "passes"};
    return reach(caller->block, caller->thread, access, &(struct window){0});
}

static uint64_t parameter(struct caller *caller, int index) {
    uint64_t bits = 0;
    const char *memory = slot(caller, index);
    if (memory)
        memcpy(&bits, memory, sizeof bits);
    return bits;
}

static void give_result(struct caller *caller, uint64_t bits) {
    char *memory = slot(caller, 0);
    if (memory)
        memcpy(memory, &bits, sizeof bits);
}

/* 0 after a fault, which also ends any string. */
static uint64_t fetch(struct caller *caller, uint64_t address, int bytes) {
    uint64_t bits = 0;
    struct access access = {SPACE_GENERIC, address, bytes, 1, "prints"};
    const char *memory = reach(caller->block, caller->thread, access, &caller->guess);
    if (memory)
        memcpy(&bits, memory, bytes);
    return bits;
}

/* A copy to be freed. NULL: out of memory. */
static char *fetch_string(struct caller *caller, uint64_t address, size_t most) {
    if (!address)
        return strdup("(null)");
    size_t length = 0;
    while (length < most && fetch(caller, address + length, 1))
        length++;
    char *text = calloc(length + 1, 1);
    for (size_t i = 0; text && i < length; i++)
        text[i] = fetch(caller, address + i, 1);
    return text;
}

static uint64_t next_argument(struct caller *caller, int bytes) {
    uint64_t address = round_up(caller->next_argument, bytes);
    caller->next_argument = address + bytes;
    caller->arguments_taken++;
    return fetch(caller, address, bytes);
}

static int read_width(struct caller *caller, const char **at) {
    int64_t width = 0;
    if (**at == '*') {
        ++*at;
        width = (int32_t)next_argument(caller, 4);
    } else {
        for (; **at >= '0' && **at <= '9'; ++*at)
            width = smaller(width * 10 + (**at - '0'), MAX_FIELD_WIDTH);
    }
    return width > MAX_FIELD_WIDTH ? MAX_FIELD_WIDTH : width < -MAX_FIELD_WIDTH ? -MAX_FIELD_WIDTH : width;
}

/* Prints the conversion that starts at `start`, and gives its end. The host's printf sees only a checked
 * form. */
static const char *print_conversion(struct caller *caller, struct text *out, const char *start) {
    const char *at = start + 1;
    int flags = strspn(at, "-+ #0");
    at += flags;
    int width = read_width(caller, &at), precision = *at == '.' ? (at++, read_width(caller, &at)) : -1;
    size_t shorter = strspn(at, "h"), longer = shorter ? 0 : strspn(at, "lLzjt");
    char letter = at[shorter + longer], form[32];
    at += shorter + longer + (letter != 0);
    bool is_integer = letter && strchr("diouxX", letter);
    const char *size = !is_integer ? "" : longer ? "ll" : shorter > 1 ? "hh" : shorter ? "h" : "";
    snprintf(form, sizeof form, "%%%.*s*.*%s%c", (int)smaller(flags, 16), start + 1, size, letter);
    if (is_integer && longer) {
        text_format(out, form, width, precision, (long long)next_argument(caller, 8));
    } else if (is_integer || letter == 'c') {
        text_format(out, form, width, precision, (int)next_argument(caller, 4));
    } else if (letter && strchr("aAeEfFgG", letter)) {
        double number;
        memcpy(&number, &(uint64_t){next_argument(caller, 8)}, sizeof number);
        text_format(out, form, width, precision, number);
    } else if (letter == 'p') {
        text_format(out, form, width, precision, (void *)(uintptr_t)next_argument(caller, 8));
    } else if (letter == 's') {
        char *text =
            fetch_string(caller, next_argument(caller, 8), precision < 0 ? SIZE_MAX : (size_t)precision);
        text_format(out, form, width, precision, text ? text : "");
        free(text);
    } else {
        text_add_bytes(out, start, letter == '%' ? 1 : at - start);
    }
    return at;
}

/* Gives the number of arguments, or as CUDA does, -1 for no format and -2 for an internal error. */
static int print(struct caller *caller) {
    enum { FORMAT = 1, ARGUMENTS };
    if (!parameter(caller, FORMAT))
        return -1;
    char *format = fetch_string(caller, parameter(caller, FORMAT), SIZE_MAX);
    struct text out = {0};
    caller->next_argument = parameter(caller, ARGUMENTS);
    for (const char *at = format; at && *at;)
        if (*at == '%')
            at = print_conversion(caller, &out, at);
        else
            text_add_bytes(&out, at++, 1);
    bool whole = format && !out.failed && !has_faulted(caller->block);
    if (whole)
        fwrite(text_string(&out), 1, out.length, stdout);
    text_free(&out);
    free(format);
    return whole ? caller->arguments_taken : -2;
}

static void fail_assertion(struct caller *caller) {
    enum { CONDITION, FILE_NAME, LINE, FUNCTION, PARAMETERS };
    char *texts[PARAMETERS] = {0};
    for (int i = 0; i < PARAMETERS; i++)
        texts[i] = i == LINE ? NULL : fetch_string(caller, parameter(caller, i), 4096);
    struct block *block = caller->block;
    uint32_t thread = caller->thread, line = parameter(caller, LINE);
    if (texts[CONDITION] && texts[FILE_NAME] && texts[FUNCTION])
        fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                texts[FILE_NAME], line, texts[FUNCTION], block->index[0], block->index[1], block->index[2],
                thread_coordinate(block, thread, 0), thread_coordinate(block, thread, 1),
                thread_coordinate(block, thread, 2), texts[CONDITION]);
    fault(block, thread, cudaErrorAssert, "failed an assertion");
    for (int i = 0; i < PARAMETERS; i++)
        free(texts[i]);
}

void call_builtin(struct block *block, uint32_t thread, enum builtin builtin, uint32_t frame) {
    struct caller caller = {.block = block, .thread = thread, .frame = frame};
    if (builtin == BUILTIN_PRINTF) {
        give_result(&caller, print(&caller));
    } else if (builtin == BUILTIN_ASSERT) {
        fail_assertion(&caller);
    } else if (builtin == BUILTIN_MALLOC) {
        give_result(&caller, (uintptr_t)heap_allocate(parameter(&caller, 1)));
    } else {
        uint64_t address = parameter(&caller, 0);
        if (address && !heap_release(address))
            fault(block, thread, cudaErrorIllegalAddress, "frees %#" PRIx64 ", which is not from malloc",
                  address);
    }
}
