/* Splits PTX into tokens. The text ends with a NUL. */
#ifndef CUDASHIM_CPU_KERNEL_PTX_LEXER_H
#define CUDASHIM_CPU_KERNEL_PTX_LEXER_H

#include "cpu/kernel/support.h"

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_DOTTED, TOKEN_NUMBER, TOKEN_STRING, TOKEN_MARK };

struct token {
    enum token_kind kind;
    const char *text;
    size_t length;
};

/* A copy is a position to come back to. */
struct lexer {
    struct token token; /* the next to be taken */
    uint32_t line;
};

enum literal_kind { LITERAL_INTEGER, LITERAL_SINGLE, LITERAL_DOUBLE };

struct literal {
    enum literal_kind kind;
    uint64_t bits;
};

struct lexer lexer_start(const char *text);
struct token lexer_take(struct lexer *lexer);

bool token_is(struct token token, const char *text);

/* The token's place in a list like ".lo .hi", or -1. */
int token_among(struct token token, const char *list);

/* A length for "%.*s" that keeps a message short. */
int token_width(struct token token);

bool lexer_accept(struct lexer *lexer, const char *text);
void lexer_expect(struct lexer *lexer, const char *text);
struct token lexer_name(struct lexer *lexer);
bool lexer_at_literal(const struct lexer *lexer);
struct literal lexer_literal(struct lexer *lexer);
uint64_t lexer_count(struct lexer *lexer, uint64_t limit);

/* Takes any "+ 4", "+ -4" or "- 4". */
int64_t lexer_displacement(struct lexer *lexer);

void lexer_skip_line(struct lexer *lexer);

/* Moves past the next `end` that is outside braces, without forming tokens on the way. */
void lexer_skip_past(struct lexer *lexer, char end);

_Noreturn void lexer_reject(const struct lexer *lexer, const char *expected);

#endif
