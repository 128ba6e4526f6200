#include "cpu/kernel/renaming.h"

#include <string.h>

static const char *const variables[VARIABLES] = {
    "r0", "r1", "r2", "r3", "r4", "r5",      "r6",   "r7",  "w0",     "w1", "w2", "f0",
    "f1", "f2", "d0", "d1", "p0", "p1",      "p2",   "u0",  "u1",     "u2", "h",  "x",
    "y",  "l",  "a",  "q",  "t",  "threads", "turn", "row", "column", "tx"};
static const char kinds[] = "rrrrrrrrwwwfffddppprrrrrrrwprrrwwr";

static size_t word_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_%.");
}

static int variable_at(const char *text) {
    for (int i = 0; i < VARIABLES; i++)
        if (strlen(variables[i]) == word_length(text) && starts_with(text, variables[i]))
            return i;
    return -1;
}

static void renew(struct renaming *renaming, int variable, bool keeps_value) {
    char kind = kinds[variable];
    unsigned old = renaming->names.numbers[variable];
    if (renaming->names.pinned >> variable & 1)
        return;
    renaming->names.numbers[variable] = ++renaming->registers;
    if (keeps_value)
        text_format(renaming->out, "mov.%s %%%c%u, %%%c%u; ",
                    kind == 'p'          ? "pred"
                    : strchr("rf", kind) ? "b32"
                                         : "b64",
                    kind, renaming->registers, kind, old);
}

void pin_variable(struct renaming *renaming, int variable) {
    renew(renaming, variable, true);
    renaming->names.pinned |= (uint64_t)1 << variable;
}

static void write_words(struct text *out, const struct names *names, const char *start, const char *end) {
    for (size_t length; start < end; start += length) {
        int variable = variable_at(start);
        length = word_length(start) ? word_length(start) : 1;
        if (variable < 0)
            text_add_bytes(out, start, length);
        else
            text_format(out, "%%%c%u", kinds[variable], names->numbers[variable]);
    }
}

static const char *after_word(const char *text) {
    text += strcspn(text, " ;");
    return text + strspn(text, " ");
}

static void write_instruction(struct renaming *renaming, const char *start, const char *end) {
    const char *guard = start + strspn(start, " \n");
    const char *results = after_word(*guard == '@' ? after_word(guard) : guard);
    const char *sources = results + (*results == '[' ? 0 : strcspn(results, *results == '{' ? "}" : ",;"));
    struct names before = renaming->names;
    for (const char *word = results; word < sources; word += word_length(word) + 1)
        if (variable_at(word) >= 0)
            renew(renaming, variable_at(word), *guard == '@');
    write_words(renaming->out, &before, start, results);
    write_words(renaming->out, &renaming->names, results, sources);
    write_words(renaming->out, &before, sources, end);
}

void write_renamed(struct renaming *renaming, const char *instructions) {
    for (const char *end; (end = strchr(instructions, ';')); instructions = end + 1)
        write_instruction(renaming, instructions, end + 1);
    text_add(renaming->out, instructions);
}
