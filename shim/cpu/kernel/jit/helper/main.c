/* lib/cudashim/compile LLVM [CACHE_DIR]    answers the CPU module's question
 * lib/cudashim/compile LLVM ir|asm FILE    shows what becomes of an entry of the cache */
#include "cpu/kernel/jit/helper/helper.h"

#include "cpu/kernel/jit/cache.h"
#include "cpu/kernel/jit/image.h"
#include "os/errand.h"
#include "os/files.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SECONDS_ALLOWED = 120 };

static struct arena arena;

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _Exit(1);
}

static const char *line_after(const char *question, const char *label) {
    const char *start = strstr(question, label);
    if (!start)
        fail("the question lacks its %s", label + strlen("\n; "));
    start += strlen(label);
    return arena_slice(&arena, start, strcspn(start, "\n"));
}

static struct bytes make(const char *library, const char *question, enum product product) {
    struct order order = {library, question, line_after(question, QUESTION_FEATURES),
                          line_after(question, QUESTION_PASSES), product};
    if (arena.failed)
        fail("out of memory");
    return run_llvm(&order);
}

static const char *compile(const char *question, void *context) {
    char *const *arguments = context;
    if (!strstr(question, QUESTION_INTERFACE))
        fail(LLVM_UNUSABLE "%s is of another release of cudashim", arguments[0]);
    struct bytes image =
        link_image(make(arguments[1], question, PRODUCT_OBJECT), line_after(question, QUESTION_ENTRY));
    char *digits = arena_alloc(&arena, 2 * image.size + 1);
    if (!digits)
        fail("out of memory");
    for (size_t i = 0; i < 2 * image.size; i++)
        digits[i] = "0123456789abcdef"[image.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    if (arguments[2])
        kernel_cache_put(&arena, arguments[2], question, digits);
    return digits;
}

int main(int count, char **arguments) {
    if ((count == 2 || count == 3) && os_errand_serve(compile, arguments, SECONDS_ALLOWED))
        _Exit(0);
    bool shows = count == 4 && (strcmp(arguments[2], "ir") == 0 || strcmp(arguments[2], "asm") == 0);
    const char *entry = shows ? os_read_file(&arena, arguments[3], MOST_CACHED_BYTES, NULL) : NULL;
    if (!entry) {
        fputs(
            "This is cudashim's helper for compiling kernels. To see what it makes of a file in the cache:\n"
            "  compile /path/to/libLLVM.so ir|asm FILE\n",
            stderr);
        return 2;
    }
    struct bytes shown = make(arguments[1], entry, arguments[2][0] == 'i' ? PRODUCT_IR : PRODUCT_ASSEMBLY);
    _Exit(fwrite(shown.data, 1, shown.size, stdout) != shown.size || fflush(stdout) != 0);
}
